package engine

import (
	"math/bits"
	"unsafe"
)

// table is a hash table of slots, in groups of seven cells. The groups are in hash order, as a server's
// buckets are, so that a cursor over them meets keys regardless of their age.
//
// A run's speed is set by cache misses and wrongly guessed branches, so a search looks at one word. Each of
// its first seven bytes is 0 for an empty cell, or else the top bit and seven bits of the key's hash. The
// last counts the keys that found the group full and went on to the next.
type table struct {
	groups []uint64
	slots  []uint32
	count  int
	// reserved keeps the table from shrinking, until it has grown.
	reserved bool
	// expected is a number of groups to grow to in one step once it is near, which leaves less garbage.
	expected int
}

const (
	cellsPerGroup, mostPerGroup = 7, 5
	fewestGroups                = 2
	// sparsest bounds the cells per key, and so the tries that a random draw takes.
	sparsest = 16

	eachCell   = 0x0001010101010101
	cellsTaken = 0x80 * eachCell
	onePassed  = 1 << 56
	// A count that reaches manyPassed stays there.
	manyPassed = 0xff * onePassed
)

func newTable(groups int) table {
	return table{groups: make([]uint64, groups), slots: make([]uint32, groups*cellsPerGroup)}
}

// home uses the low bits. With the high ones, the keys that a sweep has yet to reach would crowd into
// one end of the table as it shrinks.
func (t *table) home(hash uint32) int { return int(hash>>1) & (len(t.groups) - 1) }

func (t *table) after(group int) int { return (group + 1) & (len(t.groups) - 1) }

// prefetch has what a search for the hash will touch fetched meanwhile.
func (t *table) prefetch(hash uint32) {
	group := t.home(hash)
	slots := t.slots[group*cellsPerGroup:][:cellsPerGroup]
	prefetch(unsafe.Pointer(&t.groups[group]), unsafe.Pointer(&slots[0]), unsafe.Pointer(&slots[cellsPerGroup-1]), unsafe.Pointer(&slots[0]))
}

func tagOf(hash uint32) uint64 { return uint64(hash>>25 | 0x80) }

// tagged sets the top bit of each cell that may hold the hash.
func tagged(word uint64, hash uint32) uint64 {
	word ^= tagOf(hash) * eachCell
	return (word - eachCell) &^ word & cellsTaken
}

func firstCell(cells uint64) int { return bits.TrailingZeros64(cells) / 8 }

// find returns the first slot with the hash that is accepted.
func (t *table) find(hash uint32, accept func(slot int) bool) (slot int, found bool) {
	group := t.home(hash)
	for range t.groups {
		word := t.groups[group]
		for cells := tagged(word, hash); cells != 0; cells &= cells - 1 {
			if slot := int(t.slots[group*cellsPerGroup+firstCell(cells)]); accept(slot) {
				return slot, true
			}
		}
		if word < onePassed {
			break
		}
		group = t.after(group)
	}
	return 0, false
}

// locate returns the place of a slot that is present.
func (t *table) locate(hash uint32, slot int) (group, cell int) {
	group = t.home(hash)
	if word := t.groups[group]; word < onePassed {
		// Nearly always one cell alone can be it.
		if cells := tagged(word, hash); cells != 0 && cells&(cells-1) == 0 {
			return group, firstCell(cells)
		}
	}
	for range t.groups {
		for cells := tagged(t.groups[group], hash); cells != 0; cells &= cells - 1 {
			if cell = firstCell(cells); int(t.slots[group*cellsPerGroup+cell]) == slot {
				return group, cell
			}
		}
		group = t.after(group)
	}
	panic("engine: a key is not in its table")
}

// add takes a slot whose hash is in keys, as those of all the table's slots are.
func (t *table) add(slot int, keys []sampledPart) {
	if t.count >= mostPerGroup*len(t.groups) {
		groups := 2 * len(t.groups)
		if 4*groups >= t.expected {
			groups = max(groups, t.expected)
		}
		t.resize(groups, keys)
	}
	t.put(keys[slot].hash, slot)
}

func (t *table) put(hash uint32, slot int) {
	group := t.home(hash)
	for ; t.groups[group]&cellsTaken == cellsTaken; group = t.after(group) {
		if t.groups[group] < manyPassed {
			t.groups[group] += onePassed
		}
	}
	cell := firstCell(cellsTaken &^ t.groups[group])
	t.groups[group] |= tagOf(hash) << (8 * cell & 63)
	t.slots[group*cellsPerGroup+cell] = uint32(slot)
	t.count++
}

func (t *table) move(hash uint32, from, to int) {
	group, cell := t.locate(hash, from)
	t.slots[group*cellsPerGroup+cell] = uint32(to)
}

func (t *table) remove(slot int, keys []sampledPart) {
	hash := keys[slot].hash
	group, cell := t.locate(hash, slot)
	t.groups[group] &^= 0xff << (8 * cell & 63)
	for passed := t.home(hash); passed != group; passed = t.after(passed) {
		if t.groups[passed] < manyPassed {
			t.groups[passed] -= onePassed
		}
	}
	if t.count--; t.count*sparsest < len(t.slots) && len(t.groups) > fewestGroups && !t.reserved {
		t.resize(len(t.groups)/2, keys)
	}
}

func (t *table) resize(groups int, keys []sampledPart) {
	old := *t
	*t = newTable(groups)
	t.expected = old.expected
	for slot := range old.all {
		t.put(keys[slot].hash, slot)
	}
}

// all yields every slot.
func (t *table) all(yield func(slot int) bool) {
	for group, word := range t.groups {
		for cells := word & cellsTaken; cells != 0; cells &= cells - 1 {
			if !yield(int(t.slots[group*cellsPerGroup+firstCell(cells)])) {
				return
			}
		}
	}
}

// draw returns a random slot of a table that is not empty.
func (t *table) draw(random *Random) int {
	// So many tries all miss less than once in ten million draws.
	for range 16 * sparsest {
		if at := random.Below(len(t.slots)); t.groups[at/cellsPerGroup]>>(8*(at%cellsPerGroup))&0x80 != 0 {
			return int(t.slots[at])
		}
	}
	slot, _ := t.next(random.Below(8 * len(t.groups)))
	return slot
}

// next returns the first slot at or after a cursor, and its place. A cursor counts the groups' bytes.
// The table must not be empty.
func (t *table) next(cursor int) (slot, at int) {
	group := cursor / 8 & (len(t.groups) - 1)
	cells := t.groups[group] & cellsTaken &^ (1<<(8*(cursor&7)) - 1)
	for range len(t.groups) + 1 {
		if cells != 0 {
			return int(t.slots[group*cellsPerGroup+firstCell(cells)]), 8*group + firstCell(cells)
		}
		group = t.after(group)
		cells = t.groups[group] & cellsTaken
	}
	panic("engine: a key was sought in an empty table")
}
