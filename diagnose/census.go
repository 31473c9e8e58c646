package diagnose

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/rmemdiag/rmemdiag/internal/redis/family"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

const (
	largestKept = 32
	// The families past the largest detailedFamilies keep fewer examples, to keep snapshots small.
	detailedFamilies = 100
	stormSlots       = 8192
	hashTagSlots     = 1024
)

type familyEntry = family.Entry[familyTally]

// Census sorts keys into families and tallies them, in bounded memory and without allocating for
// each key. It is not safe for concurrent use: give each goroutine its own, and Merge them.
type Census struct {
	inferred family.Table[familyTally, *familyTally]
	patterns []string
	// named holds the families that were given and not inferred.
	named map[namedFamily]*familyEntry
	types []string
	// latestType has latestKind.
	latestType string
	latestKind byte
	// claims are the owners' patterns, ranked.
	claims     []string
	claimIndex *glob.Index

	biggest, streams largestKeys
	storms           expiries
	hashTags         frequentIDs
}

type namedFamily struct{ pattern, keyType string }

// NewCensus returns an empty census. A key that matches some of the patterns belongs to the most
// specific of them; the rest are inferred.
func NewCensus(patterns ...string) *Census {
	return &Census{patterns: rankPatterns(patterns), named: map[namedFamily]*familyEntry{}}
}

// Add counts a measured key that stands for weight keys: 1 when it was sure to be seen, else the
// inverse of its chance. The key's Name is ignored in favour of name. Neither is kept past the call.
func (c *Census) Add(name []byte, key *Key, weight float64) {
	if i := firstMatch(c.patterns, name); i >= 0 {
		c.count(c.namedEntry(c.patterns[i], key.Type), name, key, weight)
		return
	}
	if key.Bytes >= family.LargeKey {
		c.count(c.inferred.PlaceLarge(name, c.kindOf(key.Type), key.Bytes), name, key, weight)
		return
	}
	c.count(c.inferred.Place(name, c.kindOf(key.Type)), name, key, weight)
}

// AddTo is Add for a key whose family is already known. It takes the name from the key.
func (c *Census) AddTo(pattern string, key *Key, weight float64) {
	c.count(c.namedEntry(pattern, key.Type), []byte(key.Name), key, weight)
}

// Peers returns how many of the keys added so far are in the family that this name would join.
func (c *Census) Peers(name []byte) int64 {
	i := firstMatch(c.patterns, name)
	if i < 0 {
		return c.inferred.Peers(name, len(c.types))
	}
	var peers int64
	for _, keyType := range c.types {
		if entry := c.named[namedFamily{c.patterns[i], keyType}]; entry != nil {
			peers += entry.Tally.sampled
		}
	}
	return peers
}

// Merge moves another census's keys into this one.
func (c *Census) Merge(other *Census) {
	c.inferred.Merge(&other.inferred, func(kind byte) byte { return c.kindOf(other.types[kind]) })
	for id, entry := range other.named {
		own := c.namedEntry(id.pattern, id.keyType)
		own.Tally.Absorb(&entry.Tally)
		other.storms.counts().redirect(entry, own)
		other.hashTags.redirect(entry, own)
	}
	c.biggest.absorb(other.biggest)
	c.streams.absorb(other.streams)
	c.storms.counts().absorb(*other.storms.counts())
	c.hashTags.absorb(other.hashTags)
	*other = *NewCensus(other.patterns...)
}

func (c *Census) kindOf(keyType string) byte {
	if len(keyType) == 0 || keyType != c.latestType {
		c.latestType, c.latestKind = keyType, c.findKind(keyType)
	}
	return c.latestKind
}

func (c *Census) findKind(keyType string) byte {
	for kind, known := range c.types {
		if known == keyType {
			return byte(kind)
		}
	}
	// Module types past the first few dozen share a kind, so that the table stays bounded.
	if len(c.types) < 32 {
		c.types = append(c.types, strings.Clone(keyType))
	}
	return byte(len(c.types) - 1)
}

func (c *Census) namedEntry(pattern, keyType string) *familyEntry {
	id := namedFamily{pattern, c.types[c.kindOf(keyType)]}
	entry := c.named[id]
	if entry == nil {
		entry = new(familyEntry)
		c.named[id] = entry
	}
	return entry
}

func (c *Census) count(entry *familyEntry, name []byte, key *Key, weight float64) {
	entry.Tally.add(name, key, weight)
	if key.Expired() {
		return
	}
	if len(c.claims) > 0 {
		c.countClaim(&entry.Tally, name, key, weight)
	}
	c.biggest.offer(name, key)
	if key.Type == "stream" {
		c.streams.offer(name, key)
	}
	if key.HasTTL() {
		c.storms.add(idKey{uint64(key.ExpireAt.Value / 1000), entry, key.Bytes, weight})
	}
	if tag := keyslot.Tag(name); len(tag) > 0 {
		c.hashTags.add(hashTagSlots, idKey{xxhash.Sum64(tag), entry, key.Bytes, weight}, tag)
	}
}

// Keyspace returns the tallies. It sets Exact and AllNamesSeen when every weight was 1, and the
// expired totals when it was given expired keys; a source corrects these where it knows better.
// The bounds take the sum of the weights to be the known number of keys.
func (c *Census) Keyspace() *Keyspace {
	patternOf := map[*familyEntry]string{}
	parts := map[string][]*familyTally{}
	mixed := map[string]bool{}
	var total moments
	gather := func(pattern string, entry *familyEntry) {
		patternOf[entry], mixed[pattern] = pattern, mixed[pattern] || entry.Mixed
		parts[pattern] = append(parts[pattern], &entry.Tally)
		total.absorb(&entry.Tally.moments)
	}
	for _, entry := range c.inferred.Entries() {
		gather(entry.Pattern(entry.Tally.complete()), entry)
	}
	for _, id := range slices.SortedFunc(maps.Keys(c.named), func(a, b namedFamily) int {
		return cmp.Or(cmp.Compare(a.pattern, b.pattern), cmp.Compare(a.keyType, b.keyType))
	}) {
		gather(id.pattern, c.named[id])
	}

	spread := total.keys.spread
	keyspace := &Keyspace{
		Exact: total.complete(), AllNamesSeen: total.complete(), Patterns: c.patterns,
		Families: []Family{}, Biggest: c.biggest.sorted(), Streams: c.streams.sorted(),
	}
	keyspace.Keys, keyspace.Bytes, keyspace.NoTTLKeys, keyspace.NoTTLBytes = total.estimates(spread)
	keyspace.Claims = c.claims
	var expired Tally
	for pattern, tallies := range parts {
		f := newFamily(pattern, tallies, spread)
		f.Mixed, f.Claimed = mixed[pattern], c.claimed(tallies, spread)
		keyspace.Families = append(keyspace.Families, f)
		keyspace.Sampled += f.Sampled
		expired = expired.Plus(f.Expired)
	}
	if expired.Keys > 0 {
		keyspace.ExpiredKeys, keyspace.ExpiredBytes = Known(Exactly(expired.Keys)), Known(Exactly(expired.Bytes))
	}
	for _, frequentID := range c.storms.counts().largest() {
		shares := frequentID.parts(patternOf)
		keyspace.Storms = append(keyspace.Storms, Storm{int64(frequentID.id), frequentID.keys.estimate(spread), round(frequentID.bytes.sum), shares[0].Pattern, &shares})
	}
	for _, frequentID := range c.hashTags.largest() {
		keyspace.HashTags = append(keyspace.HashTags, HashTag{Name(frequentID.label), frequentID.keys.estimate(spread), frequentID.bytes.estimate(spread), frequentID.parts(patternOf)[0].Pattern})
	}
	keyspace.order()
	return keyspace
}

// order sorts the lists, and trims them to their bounds.
func (k *Keyspace) order() {
	slices.SortFunc(k.Families, func(a, b Family) int {
		return cmp.Or(cmp.Compare(b.Bytes.Value, a.Bytes.Value), cmp.Compare(a.Pattern, b.Pattern))
	})
	for i := detailedFamilies; i < len(k.Families); i++ {
		k.Families[i].Examples = thinExamples(k.Families[i].Examples, 2)
	}
	k.Biggest, k.Streams = largestKeys{keys: k.Biggest}.sorted(), largestKeys{keys: k.Streams}.sorted()
	k.Storms = leading(k.Storms, func(s Storm) int64 { return s.Keys.Value })
	k.HashTags = leading(k.HashTags, func(t HashTag) int64 { return t.Bytes.Value })
	k.Slots = leading(k.Slots, func(s Slot) int64 { return s.Keys })
}

// leading keeps the largest few items, largest first.
func leading[T any](items []T, size func(T) int64) []T {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return items[:min(len(items), largestKept)]
}

func round(value float64) int64 { return int64(math.Round(value)) }
