package contents

import (
	"bytes"
	"math"

	"github.com/klauspost/compress/zstd"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/ratio"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

const (
	// KeptText is how much of a value is compressed, to stand for all of it.
	KeptText = 16 << 10
	// textsPerBlock is how many of a packed block's values stand for the rest.
	textsPerBlock = 3
	// referenceBytes is the length of a digest in hex, by which a duplicate could name its one copy.
	referenceBytes = 32
)

// Values samples a file's long values, by their length. A few are kept to be compressed, and more by
// their sums alone: a value is a duplicate if its sum comes again later in the file.
type Values struct {
	texts *Pool[text]
	sums  *Pool[sum]
	// awaited holds the flags of the sums that have not come again yet. The filters spare most lookups.
	awaited                 map[uint64]*bool
	lengthFilter, sumFilter filter

	// These are about the value or block that is being read.
	textLot, sumLot Lot
	summed          bool
	block           *text
}

// text is one value, or some of those of a block.
type text struct {
	key diagnose.Name
	// length is the whole value's or block's, and long that of the values in it that could be compressed.
	length, long int64
	starts       [][]byte
	packed       bool
}

type sum struct {
	key      diagnose.Name
	length   int64
	repeated *bool
}

type filter [2048]uint64

func (f *filter) add(n uint64)      { f[n>>6%uint64(len(f))] |= 1 << (n & 63) }
func (f *filter) has(n uint64) bool { return f[n>>6%uint64(len(f))]&(1<<(n&63)) != 0 }

// NewValues returns an empty sample.
func NewValues() *Values {
	return &Values{texts: NewPool[text](256, 8, 2), sums: NewPool[sum](4096, 16, 3), awaited: map[uint64]*bool{}}
}

// Before answers [rdbscan.Visitor.Long] for a value of the key. After must follow.
func (v *Values) Before(key *rdbscan.Key, length int64) (keep int, sum bool) {
	v.textLot, v.sumLot = v.texts.Lot(key.Name.Data, uint8(key.Type)), v.sums.Lot(key.Name.Data, uint8(key.Type))
	if v.textLot.Wins(float64(length)) {
		keep = KeptText
	}
	v.summed = v.sumLot.Wins(float64(length)) || v.lengthFilter.has(uint64(length))
	return keep, v.summed
}

// After takes the value that Before was asked about.
func (v *Values) After(key *rdbscan.Key, value *rdbscan.String) {
	size := float64(value.Len)
	if v.textLot.Wins(size) {
		v.texts.Add(v.textLot, size, &text{key: nameOf(key), length: value.Len, long: value.Len, starts: [][]byte{bytes.Clone(value.Data)}})
	}
	if v.summed && v.sumFilter.has(value.Sum) {
		if repeated := v.awaited[value.Sum]; repeated != nil {
			*repeated = true
			delete(v.awaited, value.Sum)
		}
	}
	if v.sumLot.Wins(size) {
		drawn := &sum{nameOf(key), value.Len, new(bool)}
		v.awaited[value.Sum] = drawn.repeated
		v.lengthFilter.add(uint64(value.Len))
		v.sumFilter.add(value.Sum)
		v.sums.Add(v.sumLot, size, drawn)
	}
}

// Block reports whether the values of a packed block are wanted, which InBlock is then to be given.
func (v *Values) Block(key *rdbscan.Key, length int64) bool {
	lot := v.texts.Lot(key.Name.Data, uint8(key.Type))
	if !lot.Wins(float64(length)) {
		return false
	}
	v.block = &text{key: nameOf(key), length: length, packed: true}
	v.texts.Add(lot, float64(length), v.block)
	return true
}

// InBlock takes a value of the block that was last wanted.
func (v *Values) InBlock(value *rdbscan.String) {
	if value.Len < rdbscan.LongValue {
		return
	}
	if v.block.long += value.Len; len(v.block.starts) < textsPerBlock && v.block.long-value.Len < KeptText {
		v.block.starts = append(v.block.starts, bytes.Clone(value.Data))
	}
}

// nameOf keeps as much of a name as tells its family.
func nameOf(key *rdbscan.Key) diagnose.Name {
	const longest = 4 << 10
	return diagnose.Name(key.Name.Data[:min(len(key.Name.Data), longest)])
}

// NewDraw returns the draw of a file's key, whose specimen is yet to be filled in.
func NewDraw(key *rdbscan.Key) *Draw { return &Draw{Name: nameOf(key), DB: key.DB} }

// HoldsLongValues reports whether a packed hash has values that are worth compressing.
func HoldsLongValues(bytes, fields int64) bool { return bytes > 2*rdbscan.LongValue*fields }

// valueTally is what the samples show of one family.
type valueTally struct {
	sampled                int64
	compression            ratio.Sample
	duplicates, duplicated ratio.Sample
	summed                 bool
	// count and own are the values with an allocation of their own and their length; packed is the blocks' length.
	count, own, packed float64
}

// Attach gives the families what the samples show of their values. The groups tell how many there are.
func (v *Values) Attach(k *diagnose.Keyspace, groups []*Group, model *memmodel.Model) {
	tallies := map[*diagnose.Family]*valueTally{}
	for _, g := range groups {
		if tallies[g.Family] == nil {
			tallies[g.Family] = new(valueTally)
		}
		tallies[g.Family].measure(g)
	}
	// These options are valid.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(2*KeptText), zstd.WithLowerEncoderMem(true))
	v.texts.Each(func(drawn *text, weight float64) {
		if t := tallies[k.FamilyOf(drawn.key)]; t != nil {
			t.compression.Add(drawn.saving(encoder, model), float64(drawn.length), weight)
			t.sampled += int64(len(drawn.starts))
		}
	})
	v.sums.Each(func(drawn *sum, weight float64) {
		if t := tallies[k.FamilyOf(drawn.key)]; t != nil {
			var repeated float64
			if t.summed = true; *drawn.repeated {
				repeated = 1
			}
			t.duplicates.Add(repeated, 1, weight)
			t.duplicated.Add(repeated*float64(model.Value(drawn.length)-model.Value(referenceBytes)), float64(drawn.length), weight)
		}
	})
	for f, t := range tallies {
		if t.sampled == 0 || t.own+t.packed == 0 {
			continue
		}
		values := diagnose.Values{Sampled: t.sampled, Bytes: int64(t.own + t.packed), Compression: shareOf(&t.compression, t.own+t.packed)}
		if t.summed {
			values.Duplicates, values.DuplicateBytes = diagnose.Known(shareOf(&t.duplicates, t.count)), diagnose.Known(shareOf(&t.duplicated, t.own))
		}
		f.Values = diagnose.Known(values)
	}
}

func (t *valueTally) measure(g *Group) {
	for _, d := range g.Draws {
		if d.Type == "string" && d.Elements >= rdbscan.LongValue {
			t.count, t.own = t.count+d.Keys, t.own+d.Keys*float64(d.Elements)
		} else if d.InTable() {
			t.count, t.own = t.count+d.Keys*float64(d.long.count), t.own+d.Keys*float64(d.long.bytes)
		}
		if d.Type == "list" || d.Type == "stream" || d.Type == "hash" && !d.InTable() && HoldsLongValues(d.Listpack, d.Elements) {
			t.packed += d.Keys * float64(d.Listpack)
		}
	}
}

func (t *text) saving(encoder *zstd.Encoder, model *memmodel.Model) float64 {
	var before, after int
	var buffer []byte
	for _, start := range t.starts {
		buffer = encoder.EncodeAll(start, buffer[:0])
		before, after = before+len(start), after+min(len(buffer), len(start))
	}
	if before == 0 {
		return 0
	}
	left := int64(float64(t.long) * float64(after) / float64(before))
	if t.packed {
		return float64(t.long - left)
	}
	return float64(model.Value(t.long) - model.Value(left))
}

// shareOf allows a few percent for the total, which is itself from a sample.
func shareOf(sample *ratio.Sample, total float64) diagnose.Estimate {
	const totalError = 0.03
	share, margin := sample.Share()
	margin = math.Hypot(margin, totalError*share)
	return diagnose.Estimate{Value: int64(math.Round(share * total)), Low: int64(max(share-margin, 0) * total), High: int64(math.Ceil((share + margin) * total))}
}
