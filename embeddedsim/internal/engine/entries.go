package engine

import "slices"

// Expired reports whether a key is past its expiry time.
func (e *Engine) Expired(entry *stored) bool { return entry.ExpireAt != 0 && entry.ExpireAt < e.now }

func (e *Engine) tallyOf(slot int) *Tally { return &e.Tallies[e.entries[slot].Class] }

func (e *Engine) idAt(slot int) ID { return ID(e.entries[slot].idHigh)<<32 | ID(e.sampled[slot].hash) }

func (e *Engine) find(id ID) (slot int, found bool) {
	if word := e.slots.groups[e.slots.home(uint32(id))]; tagged(word, uint32(id)) == 0 && word < onePassed {
		return 0, false
	}
	return e.slots.find(uint32(id), func(slot int) bool { return e.idAt(slot) == id })
}

// live finds a key as a command does: an expired one is deleted, or on a replica hidden.
func (e *Engine) live(id ID) (slot int, found bool) {
	if slot, found = e.find(id); !found || !e.Expired(&e.entries[slot]) {
		return slot, found
	}
	if !e.replica {
		e.expire(slot)
	}
	return 0, false
}

func (e *Engine) insert(id ID, class Class, bytes int64, expireAt Time, lastUse uint32) (slot int) {
	if slot, e.hole = e.hole, noHole; slot == noHole {
		slot = len(e.entries)
		e.entries, e.sampled = Lengthen(e.entries), Lengthen(e.sampled)
	}
	entry := &e.entries[slot]
	entry.idHigh, entry.Class, entry.Bytes, entry.ExpireAt, entry.counter = uint32(id>>32), class, bytes, 0, newCounter
	e.sampled[slot] = sampledPart{lastUse, uint32(id)}
	e.slots.add(slot, e.sampled)
	tally := &e.Tallies[entry.Class]
	tally.Entries++
	e.Keys += tally.Weight
	e.used += entry.Bytes * tally.Weight
	if e.Keys > e.tables.keys.above {
		e.reprice(&e.tables.keys, e.Keys)
	}
	if expireAt != 0 {
		e.setDeadline(slot, expireAt)
	}
	if e.ranking == exactRecency {
		e.recordUse(slot)
	}
	e.Peak = max(e.Peak, e.used)
	return slot
}

// Lengthen adds one element. It doubles the capacity, where append would copy a large slice far
// more often.
func Lengthen[T any](s []T) []T {
	if len(s) == cap(s) {
		s = slices.Grow(s, len(s)+1)
	}
	return s[:len(s)+1]
}

func (e *Engine) resize(slot int, bytes int64) {
	e.used += (bytes - e.entries[slot].Bytes) * e.tallyOf(slot).Weight
	e.entries[slot].Bytes, e.Peak = bytes, max(e.Peak, e.used)
	e.touch(slot)
}

func (e *Engine) setDeadline(slot int, expireAt Time) {
	entry := &e.entries[slot]
	switch {
	case entry.ExpireAt == 0 && expireAt != 0:
		e.deadlines.add(slot, e.sampled)
		e.WithTTL += e.tallyOf(slot).Weight
	case entry.ExpireAt != 0 && expireAt == 0:
		e.deadlines.remove(slot, e.sampled)
		e.WithTTL -= e.tallyOf(slot).Weight
	}
	if entry.ExpireAt = expireAt; expireAt != 0 {
		e.quietUntil = min(e.quietUntil, expireAt)
	}
	if size := &e.tables.deadlines; e.WithTTL > size.above || e.WithTTL < size.below {
		e.reprice(size, e.WithTTL)
	}
}

func (e *Engine) expire(slot int) {
	tally := e.tallyOf(slot)
	tally.Expired += tally.Weight
	e.remove(slot)
}

const noHole = -1

func (e *Engine) remove(slot int) {
	e.vacate(slot)
	e.closeHole()
}

// vacate removes a key, and leaves its slot as the hole.
func (e *Engine) vacate(slot int) {
	entry, tally := &e.entries[slot], e.tallyOf(slot)
	if entry.ExpireAt != 0 {
		e.setDeadline(slot, 0)
	}
	tally.Entries--
	e.Keys -= tally.Weight
	e.used -= entry.Bytes * tally.Weight
	if e.Keys < e.tables.keys.below {
		e.reprice(&e.tables.keys, e.Keys)
	}
	e.slots.remove(slot, e.sampled)
	e.hole = slot
}

func (e *Engine) closeHole() {
	if e.hole == noHole {
		return
	}
	last := len(e.entries) - 1
	if e.hole != last {
		e.move(last, e.hole)
	}
	e.entries, e.sampled, e.hole = e.entries[:last], e.sampled[:last], noHole
}

// move fills a vacant slot, which keeps the entries dense for sampling.
func (e *Engine) move(from, to int) {
	entry := &e.entries[from]
	e.entries[to], e.sampled[to] = *entry, e.sampled[from]
	e.slots.move(e.sampled[to].hash, from, to)
	if entry.ExpireAt != 0 {
		e.deadlines.move(e.sampled[to].hash, from, to)
	}
	if e.Names != nil {
		e.Names[to] = e.Names[from]
	}
}

// Postpone holds a class's keys still while the clock runs on: their expiry times and last uses move
// later by the delay.
func (e *Engine) Postpone(class Class, delay Time) {
	const fewExpired = 50
	tally, expired, expiredBytes := &e.Tallies[class], 0, int64(0)
	tally.heldUntil = e.now + delay
	for slot := range e.entries {
		entry := &e.entries[slot]
		if entry.Class != class {
			continue
		}
		if e.Expired(entry) {
			expired, expiredBytes = expired+1, expiredBytes+entry.Bytes*tally.Weight
		}
		if entry.ExpireAt != 0 {
			entry.ExpireAt += delay
		}
		if e.ranking != exactRecency {
			e.sampled[slot].lastUse += uint32(tally.heldUntil/Second) - e.second
		}
	}
	if expired*fewExpired > tally.Entries {
		e.holdCursor(tally.heldUntil, expiredBytes)
	}
}
