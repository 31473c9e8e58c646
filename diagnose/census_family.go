package diagnose

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rmemdiag/rmemdiag/internal/redis/family"
)

const examplesKept, longestExampleName = 16, 512

// familyTally accumulates the keys of one family and type.
type familyTally struct {
	moments
	keyType                     string
	sampled                     int64
	expired, inTables           weightedTally
	fieldTTLs                   weightedTally
	databases                   []int
	longestTTL                  int64
	ttl, idle, frequency, sizes bins
	// examples holds the keys whose names hash lowest: a fair draw that no order of reading changes.
	examples []example
	claims   claimTallies
}

type weightedTally struct{ keys, bytes float64 }

func (t *weightedTally) add(other weightedTally) {
	t.keys += other.keys
	t.bytes += other.bytes
}

func (t weightedTally) rounded() Tally { return Tally{round(t.keys), round(t.bytes)} }

type example struct {
	hash uint64
	key  *Key
}

func (f *familyTally) add(name []byte, key *Key, weight float64) {
	size := float64(key.Bytes)
	share := weightedTally{weight, weight * size}
	f.keyType = key.Type
	f.sampled++
	if n := len(f.databases); n == 0 || f.databases[n-1] != key.DB {
		f.databases = appendNew(f.databases, key.DB)
	}
	if key.Expired() {
		f.expired.add(share)
		return
	}
	f.keys.add(1, weight)
	f.bytes.add(size, weight)
	bounded := key.BytesBelow|key.BytesAbove != 0
	if bounded {
		f.sizeError.add(key, weight)
	}
	f.sizes.add(key.Bytes, share)
	if key.HasTTL() {
		f.ttl.add(key.TTLMillis/1000, share)
		f.longestTTL = max(f.longestTTL, key.TTLMillis)
	} else {
		f.noTTLKeys.add(1, weight)
		f.noTTLBytes.add(size, weight)
		if bounded {
			f.noTTLSizeError.add(key, weight)
		}
	}
	if key.FieldTTLs && 2*key.UntimedFields <= key.Elements.Value {
		f.fieldTTLs.add(share)
	}
	if key.IdleSeconds.Known {
		f.idle.add(key.IdleSeconds.Value, share)
	}
	if key.Frequency.Known {
		f.frequency.add(key.Frequency.Value, share)
	}
	if key.Encoding == "hashtable" || key.Encoding == "skiplist" {
		f.inTables.add(share)
	}
	// A replay's keys have no names, and one example of that is enough.
	if hash := xxhash.Sum64(name); f.wants(hash) && (len(name) > 0 || len(f.examples) == 0) {
		kept := *key
		kept.Name = Name(name[:min(len(name), longestExampleName)])
		f.keep(example{hash, &kept})
	}
}

func (f *familyTally) wants(hash uint64) bool {
	return len(f.examples) < examplesKept || hash < f.examples[examplesKept-1].hash
}

func (f *familyTally) keep(kept example) {
	i, _ := slices.BinarySearchFunc(f.examples, kept.hash, func(e example, hash uint64) int { return cmp.Compare(e.hash, hash) })
	f.examples = slices.Insert(f.examples[:min(len(f.examples), examplesKept-1)], i, kept)
}

// Absorb adds the keys of another tally.
func (f *familyTally) Absorb(other *familyTally) {
	f.absorb(&other.moments)
	f.keyType = cmp.Or(f.keyType, other.keyType)
	f.sampled += other.sampled
	f.claims.absorb(other.claims)
	f.expired.add(other.expired)
	f.inTables.add(other.inTables)
	f.fieldTTLs.add(other.fieldTTLs)
	f.databases = appendNew(f.databases, other.databases...)
	f.longestTTL = max(f.longestTTL, other.longestTTL)
	f.ttl.absorb(other.ttl)
	f.idle.absorb(other.idle)
	f.frequency.absorb(other.frequency)
	f.sizes.absorb(other.sizes)
	for _, kept := range other.examples {
		if f.wants(kept.hash) {
			f.keep(kept)
		}
	}
}

// Bytes is the memory that the keys hold.
func (f *familyTally) Bytes() float64 { return f.bytes.sum + f.expired.bytes }

// Traits tell the table of families what these keys are like.
func (f *familyTally) Traits() family.Traits {
	return family.Traits{Size: f.sizes.logMoments(0), TTL: f.ttl.logMoments(f.noTTLKeys.sum)}
}

// newFamily joins the tallies that share a pattern.
func newFamily(pattern string, parts []*familyTally, allSpread float64) Family {
	var sum familyTally
	f := Family{Pattern: pattern}
	for _, part := range parts {
		sum.Absorb(part)
		f.addType(TypeTally{part.keyType, Tally{round(part.keys.sum), round(part.bytes.sum)}, part.inTables.rounded()})
	}
	f.Keys, f.Bytes, f.NoTTLKeys, f.NoTTLBytes = sum.estimates(allSpread)
	f.Sampled, f.Expired, f.LongestTTLMillis = sum.sampled, sum.expired.rounded(), sum.longestTTL
	f.FieldTTLs = sum.fieldTTLs.rounded()
	f.Databases = slices.Sorted(slices.Values(sum.databases))
	f.TTL, f.Idle, f.Frequency, f.Sizes = sum.ttl.histogram(), sum.idle.histogram(), sum.frequency.histogram(), sum.sizes.histogram()
	f.Examples = make([]Key, 0, len(sum.examples)+len(parts))
	for _, kept := range sum.examples {
		f.Examples = append(f.Examples, *kept.key)
	}
	for _, part := range parts {
		if len(part.examples) > 0 {
			f.Examples = append(f.Examples, *part.examples[0].key)
		}
	}
	f.Examples = thinExamples(f.Examples, len(sum.examples))
	return f
}

func (f *Family) addType(part TypeTally) {
	if i := slices.IndexFunc(f.Types, func(t TypeTally) bool { return t.Type == part.Type }); i >= 0 {
		f.Types[i] = TypeTally{part.Type, f.Types[i].Plus(part.Tally), f.Types[i].InTables.Plus(part.InTables)}
	} else {
		f.Types = append(f.Types, part)
	}
	slices.SortFunc(f.Types, func(a, b TypeTally) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Type, b.Type)) })
}

// thinExamples keeps the first n examples, and the first of any type that those lack.
func thinExamples(examples []Key, n int) []Key {
	kept := slices.Clone(examples[:min(n, len(examples))])
	for _, key := range examples {
		if !slices.ContainsFunc(kept, func(k Key) bool { return k.Type == key.Type }) {
			kept = append(kept, key)
		}
	}
	return kept
}

// bins accumulates a Histogram. It spans only the buckets from the least value seen to the greatest.
type bins struct {
	first   int
	tallies []weightedTally
}

func bucketOf(value int64) int {
	if value < 8 {
		return int(max(value, 0))
	}
	value = min(value, 1<<61)
	exponent := bits.Len64(uint64(value)) - 1
	return 4*exponent - 4 + int(value>>(exponent-2))&3
}

func bucketStart(bucket int) int64 {
	if bucket < 8 {
		return int64(bucket)
	}
	return int64(4+bucket&3) << (bucket/4 - 1)
}

func (b *bins) add(value int64, share weightedTally) {
	bucket := bucketOf(value)
	if uint(bucket-b.first) >= uint(len(b.tallies)) {
		b.extend(bucket)
	}
	b.tallies[bucket-b.first].add(share)
}

func (b *bins) extend(bucket int) {
	if len(b.tallies) == 0 {
		b.first = bucket
	}
	first := min(b.first, bucket)
	tallies := make([]weightedTally, max(b.first+len(b.tallies), bucket+1)-first)
	copy(tallies[b.first-first:], b.tallies)
	b.first, b.tallies = first, tallies
}

func (b *bins) absorb(other bins) {
	for i, share := range other.tallies {
		b.add(bucketStart(other.first+i), share)
	}
}

// logMoments describes the base-2 logarithms of the values, and of so many endless ones besides.
func (b *bins) logMoments(endless float64) family.Moments {
	keys, sum, squares := endless, endless*family.NoTTL, endless*family.NoTTL*family.NoTTL
	for i, share := range b.tallies {
		if share.keys > 0 {
			x := math.Log2(float64(bucketStart(b.first+i)) + 1)
			keys, sum, squares = keys+share.keys, sum+share.keys*x, squares+share.keys*x*x
		}
	}
	if keys == 0 {
		return family.Moments{}
	}
	return family.Moments{Mean: sum / keys, Variance: max(squares/keys-sum*sum/keys/keys, 0)}
}

func (b *bins) histogram() Histogram {
	var histogram Histogram
	for i, share := range b.tallies {
		if share.keys > 0 {
			histogram = append(histogram, Bucket{bucketStart(b.first + i), bucketStart(b.first + i + 1), share.rounded()})
		}
	}
	return histogram
}
