package diagnose

// frequentIDs finds the ids that many keys share, such as an expiry second or a hash tag. Ids that fall
// in one slot vote each other out, so a slot ends up with the one that has a majority there.
type frequentIDs []idSlot

// idSlot is small, since most ids are voted out after one key. A second key brings the rest.
type idSlot struct {
	// first is the key that took the slot. It has no family once it is counted in the tally.
	first idKey
	votes float64
	tally *frequentID
}

// idKey is one key's vote for an id.
type idKey struct {
	id     uint64
	family *familyEntry
	bytes  int64
	weight float64
}

type frequentID struct {
	id uint64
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

func (c *frequentIDs) add(slots uint64, key idKey, label []byte) {
	if *c == nil {
		*c = make(frequentIDs, slots)
	}
	slot := &(*c)[key.id&(slots-1)]
	if slot.first.id == key.id && slot.votes > 0 {
		slot.votes += key.weight
		slot.counted().add(key, label)
	} else if slot.votes -= key.weight; slot.votes <= 0 {
		slot.first, slot.votes = key, key.weight
	}
}

// counted returns the tally of an occupied slot.
func (s *idSlot) counted() *frequentID {
	if s.first.family != nil {
		if s.tally == nil {
			s.tally = new(frequentID)
		}
		*s.tally = frequentID{id: s.first.id, label: s.tally.label[:0]}
		s.tally.add(s.first, nil)
		s.first.family = nil
	}
	return s.tally
}

// keys counts the keys of the id that holds the slot.
func (s *idSlot) keys() float64 {
	if s.first.family != nil || s.tally == nil {
		return s.first.weight
	}
	return s.tally.keys.sum
}

func (c *frequentID) add(key idKey, label []byte) {
	const longestLabel = 256
	if len(c.label) == 0 && len(label) > 0 {
		c.label = append(c.label, label[:min(len(label), longestLabel)]...)
	}
	c.keys.add(1, key.weight)
	c.bytes.add(float64(key.bytes), key.weight)
	c.voteFor(key.family.Current(), key.weight)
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
		switch {
		case own.first.id == theirs.first.id && own.votes > 0 && theirs.votes > 0:
			own.votes += theirs.votes
			own.counted().absorb(theirs.counted())
		case theirs.keys() > own.keys():
			*own = *theirs
		}
	}
}

func (c *frequentID) absorb(other *frequentID) {
	if len(c.label) == 0 {
		c.label = other.label
	}
	c.keys.absorb(&other.keys)
	c.bytes.absorb(&other.bytes)
	for _, count := range other.families {
		if count.family != nil {
			c.voteFor(count.family.Current(), count.keys)
		}
	}
}

func (c frequentIDs) redirect(from, to *familyEntry) {
	for i := range c {
		if c[i].first.family == from {
			c[i].first.family = to
		}
		for j := 0; c[i].tally != nil && j < len(c[i].tally.families); j++ {
			if own := &c[i].tally.families[j]; own.family == from {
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
		if slot := &c[i]; slot.first.family == nil && slot.tally != nil && slot.tally.keys.seen >= fewest {
			found = append(found, slot.tally)
		}
	}
	return leading(found, func(c *frequentID) int64 { return round(c.keys.sum) })
}

// expiries finds the seconds in which many keys expire. Its slots outgrow the processor's cache, so
// keys are counted in batches, whose slots can be fetched from memory all at once.
type expiries struct {
	counted frequentIDs
	waiting []idKey
	// fetched keeps the compiler from dropping the loads that fetch the slots.
	fetched float64
}

func (e *expiries) add(next idKey) {
	const batch = 64
	if e.waiting = append(e.waiting, next); len(e.waiting) == batch {
		e.counts()
	}
}

// counts adds the keys that are waiting, and returns the result.
func (e *expiries) counts() *frequentIDs {
	if e.counted != nil {
		var fetched float64
		for i := range e.waiting {
			slot := &e.counted[e.waiting[i].id%stormSlots]
			fetched += slot.votes + float64(int64(slot.first.id))
		}
		e.fetched = fetched
	}
	for _, key := range e.waiting {
		e.counted.add(stormSlots, key, nil)
	}
	e.waiting = e.waiting[:0]
	return &e.counted
}
