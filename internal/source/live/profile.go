package live

import (
	"context"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

// A command costs the server much the same whatever it asks. So a census of many keys asks each its
// size and TTL, and leaves out the questions that its family has always answered alike.
const (
	// manyKeys is the size of keyspace from which that is worth it.
	manyKeys = 500_000
	// firstOfFamily keys are asked everything. If all are of one type, under 0.1% of the rest are not.
	firstOfFamily = 3000
	keptUses      = 1024
)

// profile is what the keys of one family have had in common.
type profile struct {
	first    record
	measured int64
	// least and most span the MEMORY USAGE replies seen. A key outside them is asked everything.
	least, most                             int64
	mixedType, mixedEncoding, mixedRefCount bool
	// uses are idle times or LFU counters, which later keys borrow in turn for the family's histogram.
	uses     []int32
	borrowed int
}

// Absorb is called when two families turn out to be one, which then has its profile to form anew.
func (h *profile) Absorb(other *profile) { *h = profile{borrowed: h.borrowed + other.borrowed} }

// Bytes ranks the family, for when there are too many.
func (h *profile) Bytes() float64 { return float64(h.measured * h.most) }

func (h *profile) learn(r *record) {
	if h.measured++; h.measured == 1 {
		h.first, h.least = *r, r.usage
	}
	h.mixedType = h.mixedType || r.kind != h.first.kind || r.kind == "stream"
	h.mixedEncoding = h.mixedEncoding || r.encoding != h.first.encoding
	h.mixedRefCount = h.mixedRefCount || r.refCount != h.first.refCount
	if h.measured <= firstOfFamily {
		h.least, h.most = min(h.least, r.usage), max(h.most, r.usage)
	}
	if r.use != unknown && r.refCount <= 1 && len(h.uses) < keptUses {
		h.uses = append(h.uses, int32(r.use))
	}
}

func (h *profile) isSet() bool { return h.measured >= firstOfFamily && !h.mixedType }

func (h *profile) fits(usage int64) bool { return h.least <= usage && usage <= h.most }

// profiledReader measures keys with as few questions as their families' profiles allow.
type profiledReader struct {
	*keyReader
	profiles family.Table[profile, *profile]
	name     []byte
	// spared holds the records of the keys that were asked little, until the next call of measure.
	spared []record
}

func (m *profiledReader) profileOf(name string) *profile {
	m.name = append(m.name[:0], name...)
	return &m.profiles.Place(m.name, 0).Tally
}

func (m *profiledReader) measure(ctx context.Context, names []string) (records []*record, hidden int64, err error) {
	var unusual []string
	m.spared, records = slices.Grow(m.spared[:0], len(names)), make([]*record, 0, len(names))
	for batch := range slices.Chunk(names, m.pace.keysAtOnce(2)) {
		asked, profiles := make([]*record, 0, len(batch)), make([]*profile, 0, len(batch))
		for _, name := range batch {
			if h := m.profileOf(name); h.isSet() {
				asked, profiles = append(asked, m.askSizeAndTTL(name, h)), append(profiles, h)
			} else {
				unusual = append(unusual, name)
			}
		}
		if err := m.send(ctx); err != nil {
			return nil, 0, err
		}
		if err := m.deepen(ctx, asked, m.usualDepth); err != nil {
			return nil, 0, err
		}
		for i, r := range asked {
			if !r.gone && !r.hidden && profiles[i].fits(r.usage) && r.usage < m.largeKey() {
				records = append(records, r)
			} else if !r.gone {
				unusual = append(unusual, r.name)
			}
		}
	}
	measured, hidden, err := m.keyReader.measure(ctx, unusual, tallying)
	for _, r := range measured {
		m.profileOf(r.name).learn(r)
	}
	return append(records, measured...), hidden, err
}

func (m *profiledReader) askSizeAndTTL(name string, h *profile) *record {
	m.spared = append(m.spared, *newRecord(name))
	r := &m.spared[len(m.spared)-1]
	r.kind, r.encoding, r.refCount = h.first.kind, h.first.encoding, h.first.refCount
	if len(h.uses) > 0 {
		r.use, h.borrowed = int64(h.uses[h.borrowed%len(h.uses)]), h.borrowed+1
	}
	var arg any = name
	m.ask(r, factUsage, "MEMORY", "USAGE", arg)
	m.ask(r, factTTL, m.can.ttl, arg)
	if r.kind == "string" {
		r.encoding = ""
		if h.mixedRefCount {
			m.ask(r, factRefCount, "OBJECT", "REFCOUNT", arg)
		}
		return r
	}
	if h.mixedEncoding {
		m.ask(r, factEncoding, "OBJECT", "ENCODING", arg)
	}
	// Only a compact collection is priced without its length.
	compact := r.encoding == memmodel.Listpack || r.encoding == memmodel.Ziplist || r.encoding == memmodel.Intset
	if command := lengthCommands[r.kind]; m.can.lengths && command != "" && (h.mixedEncoding || !compact) {
		m.ask(r, factLength, command, arg)
	}
	return r
}

// dropBorrowed takes idle times and counters that may be borrowed off the keys that are shown by name.
func (m *profiledReader) dropBorrowed(k *diagnose.Keyspace) {
	lists := [][]diagnose.Key{k.Biggest}
	for _, f := range k.Families {
		lists = append(lists, f.Examples)
	}
	for _, keys := range lists {
		for i := range keys {
			key := &keys[i]
			if h, usage := m.profileOf(string(key.Name)), key.MemoryUsage.Value; h.borrowed > 0 && usage < m.largeKey() {
				key.IdleSeconds, key.Frequency = diagnose.Maybe[int64]{}, diagnose.Maybe[int64]{}
			}
		}
	}
}
