package diagnose

import (
	"cmp"
	"slices"
)

// largestKeys keeps the largest keys offered to it.
type largestKeys struct {
	keys []Key
	// floor is the size that a key must exceed once the list is full.
	floor int64
}

func (l *largestKeys) offer(name []byte, key *Key) {
	if key.Bytes > l.floor || len(l.keys) < largestKept {
		l.keep(name, key)
	}
}

func (l *largestKeys) keep(name []byte, key *Key) {
	kept := *key
	kept.Name = Name(name)
	l.absorb(largestKeys{keys: []Key{kept}})
}

func (l *largestKeys) absorb(other largestKeys) {
	l.keys = append(l.keys, other.keys...)
	if len(l.keys) >= 2*largestKept {
		l.keys = l.sorted()
		l.floor = l.keys[largestKept-1].Bytes
	}
}

func (l largestKeys) sorted() []Key {
	slices.SortFunc(l.keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name), cmp.Compare(a.DB, b.DB))
	})
	return l.keys[:min(len(l.keys), largestKept)]
}
