// Package engine expires and evicts keys as Redis does, on a virtual clock. A key can stand for many
// real ones, so that a sample behaves like the whole keyspace.
package engine

import (
	"cmp"
	"math/bits"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Class is an index into an engine's Tallies. The keys of a class have one weight.
type Class uint16

// Entry is one resident key.
type Entry struct {
	ID ID
	// Bytes is the size of one of the real keys that the entry stands for.
	Bytes int64
	// ExpireAt is zero without a TTL.
	ExpireAt Time
	Class    Class
}

// stored is an Entry but for the low half of its ID, which is in its sampledPart.
type stored struct {
	Bytes    int64
	ExpireAt Time
	idHigh   uint32
	Class    Class
	// counter is the LFU counter as of the last use.
	counter uint8
}

// sampledPart is the part of an entry that eviction samples at random, kept apart to be small.
type sampledPart struct {
	// lastUse is a Unix second, or under exact LRU the use's serial number.
	lastUse uint32
	hash    uint32
}

// Counts are events, in real keys.
type Counts struct {
	Expired, Evicted, EvictedBytes, Rejected, Hits, Misses int64
}

// Add adds other's counts, multiplied by a factor.
func (c *Counts) Add(other Counts, factor float64) {
	scaled := func(n int64) int64 { return int64(float64(n) * factor) }
	c.Expired += scaled(other.Expired)
	c.Evicted += scaled(other.Evicted)
	c.EvictedBytes += scaled(other.EvictedBytes)
	c.Rejected += scaled(other.Rejected)
	c.Hits += scaled(other.Hits)
	c.Misses += scaled(other.Misses)
}

// Minus returns the events since an earlier count.
func (c Counts) Minus(earlier Counts) Counts {
	c.Add(earlier, -1)
	return c
}

// Tally is the state of one class.
type Tally struct {
	// Weight is the number of real keys that each entry stands for.
	Weight  int64
	Entries int
	Counts
	// heldUntil is when the class's last postponement ends.
	heldUntil Time
}

// Engine is one database of one server. It is not safe for concurrent use.
type Engine struct {
	Tallies []Tally
	// Keys and WithTTL count the real keys that are resident, expired ones included.
	Keys, WithTTL int64
	Peak          int64
	// FullAt is when memory first passed the limit, and the others when a write was first and last
	// refused. Each is zero until then.
	FullAt, FirstRefusedAt, RefusedAt Time
	// Names is by slot. A caller that fills it has it kept in step as entries move.
	Names []string

	now     Time
	second  uint32
	used    int64
	replica bool
	random  Random

	entries []stored
	sampled []sampledPart
	// slots indexes every entry, and deadlines those with a TTL.
	slots, deadlines table
	// hole is a slot that was just vacated, or noHole. A write that evicts puts its own key there,
	// which spares moving another. No hole outlives the call that made it.
	hole int

	tables tableSizes
	evictor
	expirer
}

// New returns an empty engine with no classes.
func New(config Config) *Engine {
	config.Settings = WithDefaults(config.Settings)
	e := &Engine{hole: noHole, used: config.Overhead, replica: config.Replica, random: Random(NumberID(config.Seed)), slots: newTable(fewestGroups), deadlines: newTable(fewestGroups)}
	e.setClock(config.start())
	e.tables = tableSizes{model: config.Tables}
	e.evictor = newEvictor(&config)
	e.expirer = newExpirer(&config, e.now)
	return e
}

// Reserve makes room for so many entries, which spares copying them as they grow in number.
func (e *Engine) Reserve(entries int) {
	e.entries, e.sampled = append(make([]stored, 0, entries), e.entries...), append(make([]sampledPart, 0, entries), e.sampled...)
	// Nothing is drawn from this table, so it may be sparse.
	groups := 1 << bits.Len(uint(entries/mostPerGroup))
	e.slots.resize(max(groups, len(e.slots.groups)), e.sampled)
	e.slots.reserved, e.deadlines.expected = true, groups
}

// AddClass adds a class whose entries each stand for weight keys.
func (e *Engine) AddClass(weight int64) Class {
	e.Tallies = append(e.Tallies, Tally{Weight: weight})
	return Class(len(e.Tallies) - 1)
}

// Now returns the clock's reading.
func (e *Engine) Now() Time { return e.now }

func (e *Engine) setClock(now Time) { e.now, e.second = now, uint32(now/Second) }

// Used returns the memory that counts against the limit.
func (e *Engine) Used() int64 { return e.used }

// SetUsed adjusts the memory that is not keys so that Used returns bytes.
func (e *Engine) SetUsed(bytes int64) { e.used, e.Peak = bytes, bytes }

// Total sums the counts of every class.
func (e *Engine) Total() Counts {
	var sum Counts
	for i := range e.Tallies {
		sum.Add(e.Tallies[i].Counts, 1)
	}
	return sum
}

// Get reads a key, and reports whether it was there. A miss is counted against class.
func (e *Engine) Get(id ID, class Class) bool {
	e.MakeRoom()
	slot, found := e.live(id)
	if !found {
		e.Tallies[class].Misses += e.Tallies[class].Weight
		return false
	}
	tally := e.tallyOf(slot)
	tally.Hits += tally.Weight
	if !e.writesOnly {
		e.touch(slot)
	}
	return true
}

// Peek returns a key without counting as a use of it, though an expired one is deleted.
func (e *Engine) Peek(id ID) (Entry, bool) {
	if slot, found := e.live(id); found {
		entry := &e.entries[slot]
		return Entry{id, entry.Bytes, entry.ExpireAt, entry.Class}, true
	}
	return Entry{}, false
}

// Set writes a key and returns its slot, or reports that the write was refused for lack of memory.
// An expireAt of zero leaves the key without a TTL.
func (e *Engine) Set(id ID, class Class, bytes int64, expireAt Time) (slot int, accepted bool) {
	if e.used > e.limit {
		e.slots.prefetch(uint32(id))
	}
	if e.used > e.limit && !e.evict() {
		e.Tallies[class].Rejected += e.Tallies[class].Weight
		e.FirstRefusedAt, e.RefusedAt = cmp.Or(e.FirstRefusedAt, e.now), e.now
		return 0, false
	}
	slot, found := e.find(id)
	if found && e.hole != noHole {
		if slot == len(e.entries)-1 {
			slot = e.hole
		}
		e.closeHole()
	}
	if found && e.Expired(&e.entries[slot]) && !e.replica {
		e.expire(slot)
		found = false
	}
	if !found {
		return e.insert(id, class, bytes, expireAt, e.second), true
	}
	e.resize(slot, bytes)
	e.setDeadline(slot, expireAt)
	return slot, true
}

// Load adds a key that was there before the clock started, whatever the limit. Exact LRU needs the
// longest idle first.
func (e *Engine) Load(entry Entry, idle Time, frequency diagnose.Maybe[int64]) {
	if _, found := e.find(entry.ID); found {
		return
	}
	lastUse := e.second - uint32(min(idle/Second, clockMask))
	limit := e.limit
	e.limit = noLimit
	slot := e.insert(entry.ID, entry.Class, entry.Bytes, entry.ExpireAt, lastUse)
	e.limit = limit
	// A reported counter has had its decay, which the engine would otherwise apply again.
	if frequency.Known {
		e.entries[slot].counter = uint8(min(frequency.Value+e.decay(lastUse), fullCounter))
	}
}

// Delete removes a key, and reports whether it was there.
func (e *Engine) Delete(id ID) bool {
	e.MakeRoom()
	_, present := e.live(id)
	if slot, found := e.find(id); found {
		e.remove(slot)
	}
	return present
}

// Expire changes a key's expiry time; zero removes it.
func (e *Engine) Expire(id ID, expireAt Time) {
	if slot, found := e.live(id); found {
		e.setDeadline(slot, expireAt)
		e.touch(slot)
	}
}

// Shrink takes bytes off a key, which a server allows even when it is full. The key goes once it is
// down to its empty size.
func (e *Engine) Shrink(id ID, bytes, empty int64) {
	if slot, found := e.live(id); found && e.entries[slot].Bytes-bytes > empty {
		e.resize(slot, e.entries[slot].Bytes-bytes)
	} else if found {
		e.remove(slot)
	}
}

// Flush removes every key.
func (e *Engine) Flush() {
	for len(e.entries) > 0 {
		e.remove(len(e.entries) - 1)
	}
}
