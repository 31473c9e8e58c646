package rdbfile

import (
	"math"
	"math/bits"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/source/references"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

const (
	// The filter takes 4 MiB, and holds filterNames with under 1% of false matches.
	filterWordBits = 19
	filterNames    = 2 << 20
	bitsPerName    = 5
	// slotsSeen is how many names show which slots a file holds, where it does not say.
	slotsSeen = 1 << 15
)

// nameFilter remembers which names a file holds: a Bloom filter with one word for each name. Of a
// database too large for it, it takes the names whose hashes lie below a bound, and knows nothing of the rest.
type nameFilter struct {
	words []uint64
	// bounds is by database, and bound is that of db.
	bounds map[int]uint32
	db     int
	bound  uint32
	names  float64
	seen   int64
	slots  [keyslot.Count]bool
	// storing guards words, which the lanes fill.
	storing sync.Mutex
}

func hashName(db int, name []byte) (hash uint64, rank uint32) {
	hash = xxhash.Sum64(name) + uint64(db)*0x9e3779b97f4a7c15
	return hash, uint32(hash * 0xd6e8feb86659fd93 >> 32)
}

// store adds a batch's names. It hashes them all first, so that the cache misses overlap.
func (f *nameFilter) store(b *batch) {
	var all [batchKeys]uint64
	hashes, names := all[:0], b.names
	for i := range b.entries {
		e := &b.entries[i]
		kept := min(e.nameLen, rdbscan.MaxName)
		if hash, rank := hashName(int(e.db), names[:kept]); e.filterBound > 0 && rank <= e.filterBound {
			hashes = append(hashes, hash)
		}
		names = names[kept:]
	}
	f.storing.Lock()
	defer f.storing.Unlock()
	for _, hash := range hashes {
		word, mask := f.place(hash)
		*word |= mask
	}
}

func (f *nameFilter) place(hash uint64) (word *uint64, mask uint64) {
	for i := range bitsPerName {
		mask |= 1 << (hash >> (6 * i) & 63)
	}
	return &f.words[hash>>(64-filterWordBits)], mask
}

// admit takes a name, the number of keys announced for its database, and its slot if the file gives that.
// It returns the bound with which to store the name.
func (f *nameFilter) admit(db int, name []byte, announced int64, slot int) uint32 {
	if f.words == nil {
		f.words, f.bounds, f.db = make([]uint64, 1<<filterWordBits), map[int]uint32{}, -1
	}
	if db != f.db {
		if _, seen := f.bounds[db]; !seen {
			room := max(filterNames-f.names, filterNames/16)
			f.bounds[db] = uint32(min(room/float64(max(announced, 1)), 1) * math.MaxUint32)
		}
		f.db, f.bound = db, f.bounds[db]
	}
	f.names += float64(f.bound) / math.MaxUint32
	if f.seen++; slot >= 0 {
		f.slots[slot%keyslot.Count] = true
	} else if f.seen <= slotsSeen {
		f.slots[keyslot.OfBytes(name)] = true
	}
	return f.bound
}

// keys answers lookups. A node of a cluster answers only for the slots in which it has keys.
func (f *nameFilter) keys(cluster bool) references.Keys {
	cluster = cluster || f.lacksSlots()
	var chance float64
	some := f.words[:len(f.words)/64]
	for _, word := range some {
		set := float64(bits.OnesCount64(word)) / 64
		chance += set * set * set * set * set / float64(len(some))
	}
	return references.Keys{Chance: chance, Lookup: func(db int, names []string) ([]references.Presence, error) {
		results := make([]references.Presence, len(names))
		for i, name := range names {
			hash, rank := hashName(db, []byte(name))
			switch word, mask := f.place(hash); {
			case rank > f.bounds[db]:
			case *word&mask == mask:
				results[i] = references.Present
			case cluster && !f.slots[keyslot.Of(name)]:
				results[i] = references.Elsewhere
			default:
				results[i] = references.Absent
			}
		}
		return results, nil
	}}
}

// lacksSlots reports whether the names avoid a longer run of slots than chance would, as a cluster
// node's do. Before Redis 7.4 nothing else in a file shows that.
func (f *nameFilter) lacksSlots() bool {
	var used, run, longest float64
	for _, isUsed := range f.slots {
		if run++; isUsed {
			used, run = used+1, 0
		}
		longest = max(longest, run)
	}
	const enough, margin = 50, 16
	return used >= enough && longest > keyslot.Count/used*(math.Log(used)+margin)
}

// filterBound is 0 for a key that had expired, which keeps it out of the filter.
func (f *file) filterBound(stored *rdbscan.Key) uint32 {
	if stored.HasTTL && f.pricer.dated && stored.ExpireAt < f.pricer.now {
		return 0
	}
	info, slot := f.scanner.Info(), -1
	if info.Cluster {
		slot = info.Slot.Index
	}
	return f.names.admit(stored.DB, stored.Name.Data, info.Database.Keys, slot)
}

// findReferences tests the sampled members against the names.
func (f *file) findReferences(e *diagnose.Evidence) {
	if f.names.words != nil {
		// The filter's lookups cannot fail.
		_ = references.Find(e.Keyspace, f.loader.members.members(), f.names.keys(e.Source.Cluster))
	}
}
