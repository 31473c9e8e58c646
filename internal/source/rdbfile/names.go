package rdbfile

import (
	"math"
	"math/bits"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/cluster"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/source/references"
)

const (
	// The filter takes 4 MiB, and holds filterNames with under 1% of false matches.
	filterWordBits = 19
	filterNames    = 2 << 20
)

// nameFilter remembers which names a file holds: a Bloom filter with one word for each name. Of a
// database too large for it, it takes the names whose hashes lie below a bound, and knows nothing of the rest.
type nameFilter struct {
	words []uint64
	// bounds is by database, and bound is that of db.
	bounds map[int]uint32
	db     int
	bound  uint32
	// names counts those that earlier databases have put in, and admitted those that db has offered.
	names    float64
	admitted int64
	// storing guards words, which the lanes fill.
	storing sync.Mutex
}

func hashName(db int, name []byte) (hash uint64, rank uint32) {
	hash = xxh3.Hash(name) + uint64(db)*0x9e3779b97f4a7c15
	return hash, uint32(hash * 0xd6e8feb86659fd93 >> 32)
}

// store adds a batch's names. It works out their places first, so that the cache misses overlap.
func (f *nameFilter) store(b *batch) {
	var words [batchKeys]uint32
	var masks [batchKeys]uint64
	n := 0
	for _, i := range b.order[:len(b.entries)] {
		e := &b.entries[i]
		hash, rank := hashName(int(e.db), b.name(e))
		words[n], masks[n] = place(hash)
		n += bit(e.filterBound > 0) & bit(rank <= e.filterBound)
	}
	f.storing.Lock()
	defer f.storing.Unlock()
	for i, word := range words[:n] {
		f.words[word] |= masks[i]
	}
}

// place gives a name's word, and its five bits there.
func place(hash uint64) (word uint32, mask uint64) {
	return uint32(hash >> (64 - filterWordBits)), 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

// admit takes a name's database, and the number of keys announced for it. It returns the bound with
// which to store the name.
func (f *nameFilter) admit(db int, announced int64) uint32 {
	if db != f.db || f.words == nil {
		f.enter(db, announced)
	}
	f.admitted++
	return f.bound
}

func (f *nameFilter) enter(db int, announced int64) {
	if f.words == nil {
		f.words, f.bounds = make([]uint64, 1<<filterWordBits), map[int]uint32{}
	}
	f.names += float64(f.admitted) * float64(f.bound) / math.MaxUint32
	if _, seen := f.bounds[db]; !seen {
		room := max(filterNames-f.names, filterNames/16)
		f.bounds[db] = uint32(min(room/float64(max(announced, 1)), 1) * math.MaxUint32)
	}
	f.db, f.bound, f.admitted = db, f.bounds[db], 0
}

// keys answers lookups. A node of a cluster answers only for the slots in which it has keys.
func (f *nameFilter) keys(isShard bool, filled *cluster.Filled) references.Keys {
	// A cluster has no other database than 0.
	isShard = isShard || len(f.bounds) == 1 && lacksSlots(filled)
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
			switch word, mask := place(hash); {
			case rank > f.bounds[db]:
			case f.words[word]&mask == mask:
				results[i] = references.Present
			case isShard && !filled[keyslot.Of(name)]:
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
func lacksSlots(filled *cluster.Filled) bool {
	var used, run, longest float64
	for _, isUsed := range filled {
		if run++; isUsed {
			used, run = used+1, 0
		}
		longest = max(longest, run)
	}
	const enough, margin = 50, 16
	return used >= enough && longest > keyslot.Count/used*(math.Log(used)+margin)
}

// findReferences tests the sampled members against the names.
func (f *file) findReferences(e *diagnose.Evidence) {
	if f.names.words != nil {
		// The filter's lookups cannot fail.
		_ = references.Find(e.Keyspace, f.loader.members.members(), f.names.keys(e.Source.Cluster, f.filled))
	}
}
