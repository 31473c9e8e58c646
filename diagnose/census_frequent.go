package diagnose

// frequentIDs finds the ids that many keys share, such as an expiry second or a hash tag. Ids that fall
// in one slot vote each other out, so a slot ends up with the one that has a majority there.
type frequentIDs []frequentID

type frequentID struct {
	id    uint64
	votes float64
	// keys and bytes count from when the id took the slot, so they never overstate.
	keys, bytes weightedSum
	label       []byte
	// families holds every family with more than a seventh of the keys (Misra and Gries's summary). The
	// counts are exact while there are no more families than places, and too low after that.
	families [6]familyCount
}

type familyCount struct {
	family *familyEntry
	keys   float64
}

func (c *frequentIDs) add(slots, id uint64, label []byte, entry *familyEntry, bytes int64, weight float64) {
	if *c == nil {
		*c = make(frequentIDs, slots)
	}
	slot := &(*c)[id&(slots-1)]
	if slot.id != id || slot.keys.seen == 0 {
		if slot.votes -= weight; slot.votes > 0 {
			return
		}
		const longestLabel = 256
		*slot = frequentID{id: id, label: append(slot.label[:0], label[:min(len(label), longestLabel)]...)}
	}
	slot.votes += weight
	slot.keys.add(1, weight)
	slot.bytes.add(float64(bytes), weight)
	slot.voteFor(entry, weight)
}

func (c *frequentID) voteFor(entry *familyEntry, keys float64) {
	least := &c.families[0]
	for i := range c.families {
		own := &c.families[i]
		if own.family == nil || own.family.Current() == entry {
			own.family, own.keys = entry, own.keys+keys
			return
		}
		if own.keys < least.keys {
			least = own
		}
	}
	cancelled := min(keys, least.keys)
	for i := range c.families {
		c.families[i].keys -= cancelled
	}
	if keys > cancelled {
		*least = familyCount{entry, keys - cancelled}
	}
}

// parts lists the families with the most keys under the id, largest first. It is never empty.
func (c *frequentID) parts(patternOf map[*familyEntry]string) (parts []StormPart) {
	for _, own := range c.families {
		if own.family != nil {
			parts = addParts(parts, StormPart{patternOf[own.family.Current()], round(own.keys)})
		}
	}
	return parts
}

func (c *frequentIDs) absorb(other frequentIDs) {
	if *c == nil {
		*c = other
		return
	}
	for i := range other {
		own, theirs := &(*c)[i], &other[i]
		if own.id == theirs.id && theirs.keys.seen > 0 {
			own.votes += theirs.votes
			own.keys.absorb(&theirs.keys)
			own.bytes.absorb(&theirs.bytes)
			for _, count := range theirs.families {
				if count.family != nil {
					own.voteFor(count.family.Current(), count.keys)
				}
			}
		} else if theirs.keys.sum > own.keys.sum {
			*own = *theirs
		}
	}
}

func (c frequentIDs) redirect(from, to *familyEntry) {
	for i := range c {
		for j := range c[i].families {
			if own := &c[i].families[j]; own.family == from {
				own.family = to
			}
		}
	}
}

// largest returns the ids with the most keys. A few keys that meet by chance do not count.
func (c frequentIDs) largest() []*frequentID {
	const fewest = 4
	var found []*frequentID
	for i := range c {
		if c[i].keys.seen >= fewest {
			found = append(found, &c[i])
		}
	}
	return leading(found, func(c *frequentID) int64 { return round(c.keys.sum) })
}

// expiries finds the seconds in which many keys expire. Its slots outgrow the processor's cache, so
// keys are counted in batches, whose slots can be fetched from memory all at once.
type expiries struct {
	counted frequentIDs
	waiting []expiry
	// fetched keeps the compiler from dropping the loads that fetch the slots.
	fetched float64
}

type expiry struct {
	second uint64
	family *familyEntry
	bytes  int64
	weight float64
}

func (e *expiries) add(next expiry) {
	const batch = 64
	if e.waiting = append(e.waiting, next); len(e.waiting) == batch {
		e.counts()
	}
}

// counts adds the keys that are waiting, and returns the result.
func (e *expiries) counts() *frequentIDs {
	if e.counted != nil {
		for _, w := range e.waiting {
			slot := &e.counted[w.second%stormSlots]
			e.fetched += slot.votes + slot.bytes.spread + float64(cap(slot.label))
		}
	}
	for _, w := range e.waiting {
		e.counted.add(stormSlots, w.second, nil, w.family, w.bytes, w.weight)
	}
	e.waiting = e.waiting[:0]
	return &e.counted
}
