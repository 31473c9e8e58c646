package live

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rmemdiag/rmemdiag/internal/redis/library"
)

const (
	firstSample = 10_000
	// The nodes of a large cluster start smaller, down to this.
	leastFirstSample = 2_500
	// The sample's growth and mostHeld bound our own memory.
	mostGrowth = 4
	mostHeld   = 20 << 20
	// recordBytes is what a record takes beside its name, with its places in a list and a map.
	recordBytes = 180
	// leastPerDatabase keeps a small database visible beside a large one.
	leastPerDatabase = 1_000
)

func (s *inspection) firstSampleSize() int {
	const unshared = 3
	return max(firstSample*unshared/max(s.options.Shards, unshared), leastFirstSample)
}

func (s *inspection) canGrow() bool {
	return s.sampleSize < mostGrowth*s.firstSampleSize() && s.held < mostHeld && len(s.unfinished()) > 0 && s.hasTime()
}

// growSample draws the first sample, or doubles it. It reports false when it cannot.
func (s *inspection) growSample(ctx context.Context) (bool, error) {
	open := s.unfinished()
	switch {
	case s.sampleSize == 0:
		s.sampleSize = s.firstSampleSize()
	case !s.canGrow():
		return false, nil
	default:
		s.sampleSize *= 2
	}
	var keys int64
	for _, db := range open {
		keys += db.keys
	}
	for i, db := range open {
		if !s.hasTime() && i < len(open)-1 {
			continue
		}
		// Each database leaves the later ones their part of the time.
		until := time.Now().Add(time.Until(s.deadline) / time.Duration(len(open)-i))
		more := func() bool { return (s.options.Full || time.Now().Before(until)) && s.held < mostHeld }
		wanted := max(float64(s.sampleSize)*float64(db.keys)/float64(keys), float64(min(leastPerDatabase, mostGrowth*firstSample/len(open))))
		if err := s.sample(ctx, db, wanted/float64(db.keys), more); err != nil {
			return false, err
		}
	}
	return true, nil
}

// sample measures a share of the database's keys, or all when that is little more.
func (s *inspection) sample(ctx context.Context, db *database, share float64, more func() bool) error {
	if entered, err := s.enter(ctx, db); !entered {
		return err
	}
	visit := func(names []string) error {
		err := s.measureNew(ctx, db, names, false)
		s.progress("Sampling keys", int64(len(db.records)), int64(math.Min(2*share, 1)*float64(db.keys)))
		return err
	}
	if share >= 0.5 {
		return s.sampleAll(ctx, db, more, visit)
	}
	if s.model.TablesPerSlot() && len(db.slots) == 0 {
		return s.sampleByWalk(ctx, db, share, more, visit)
	}
	if db.sampler == nil {
		db.sampler, db.strata = s.chooseSampler(db), make([]stratum, strataCount)
	}
	var drawn []string
	for len(db.records)+len(drawn) == 0 || more() {
		strata, scans := s.nextDraws(db, share)
		if len(scans) == 0 {
			break
		}
		if err := s.scan(ctx, db, scans...); err != nil {
			return err
		}
		for i, scan := range scans {
			names, works := db.sampler.take(strata[i], scan)
			if drawn = append(drawn, names...); works {
				continue
			}
			if _, isLastResort := db.sampler.(*prefixSampler); isLastResort {
				db.refused = true
				return nil
			}
			db.sampler, db.strata = &prefixSampler{keyReader: s.keyReader, db: db}, make([]stratum, strataCount)
			break
		}
		// Measuring takes several round trips, so names wait for a flight's worth.
		if s.pace.narrow || len(drawn) >= commandsPerBatch*(s.pace.mostInFlight()-1)/questionsPerKey {
			if err := s.visitInTime(db, drawn, more, visit); err != nil {
				return err
			}
			drawn = nil
		}
	}
	return s.visitInTime(db, drawn, more, visit)
}

// visitInTime leaves out the names that there is no time for. They come in no order that matters.
func (s *inspection) visitInTime(db *database, names []string, more func() bool, visit func([]string) error) error {
	for len(names) > 0 && (len(db.records) == 0 || more()) {
		n := min(len(names), s.pace.keysAtOnce(questionsPerKey))
		if err := visit(names[:n]); err != nil {
			return err
		}
		names = names[n:]
	}
	return nil
}

// nextDraws makes a flight's scans, for the first strata that have yet to give their share.
func (s *inspection) nextDraws(db *database, share float64) (strata []int, scans []*scan) {
	most := s.pace.inFlight()
	if _, oneCursor := db.sampler.(*prefixSampler); oneCursor {
		most = 1
	}
	for before := -1; before < len(scans); {
		before = len(scans)
		for turn := uint8(0); turn < strataCount && len(scans) < most; turn++ {
			// In this order the strata visited are spread evenly, wherever time runs out.
			stratum := int(bits.Reverse8(turn)) / (256 / strataCount)
			if pages := db.sampler.next(stratum, share); len(pages) > 0 {
				strata, scans = append(strata, stratum), append(scans, &scan{pages: pages})
			}
		}
	}
	return strata, scans
}

func (s *inspection) sampleAll(ctx context.Context, db *database, more func() bool, visit func([]string) error) error {
	hiddenBefore := db.hidden
	db.hidden = 0
	w, err := s.walk(ctx, db, nil, more, visit)
	if db.allMeasured, db.allSized = w.complete, w.complete; !w.complete {
		db.hidden += hiddenBefore
	}
	return err
}

// sampleByWalk reads every name and measures a share of them, where SCAN goes slot by slot and the slots
// could not be counted. Any less would be a sample of the first slots alone.
func (s *inspection) sampleByWalk(ctx context.Context, db *database, share float64, more func() bool, visit func([]string) error) error {
	kept, hidden, wasFair := len(db.records), db.hidden, db.lastWalk.complete
	db.hidden = 0
	w, err := s.walk(ctx, db, nil, more, func(names []string) error {
		return visit(slices.DeleteFunc(names, func(name string) bool { return float64(xxhash.Sum64String(name)*s.salt) > share*math.MaxUint64 }))
	})
	if !w.complete && wasFair {
		for _, r := range db.records[kept:] {
			delete(db.byName, r.name)
		}
		db.records, db.hidden = db.records[:kept], hidden
	}
	return err
}

// sawFirstSlotsOnly reports whether the database's sample comes from a walk, slot by slot, that did not end.
func (s *inspection) sawFirstSlotsOnly(db *database) bool {
	_, bySlot := db.sampler.(*slotSampler)
	return s.model.TablesPerSlot() && !bySlot && !db.lastWalk.complete && !db.refused && s.census == nil
}

func (s *inspection) chooseSampler(db *database) sampler {
	switch {
	case s.model.TablesPerSlot():
		return newSlotSampler(s.keyReader, db, db.slots, s.random)
	case s.isOneProcess():
		return newWindowSampler(s.keyReader, db, s.random)
	}
	return &prefixSampler{keyReader: s.keyReader, db: db}
}

// measureNew measures and keeps those of the keys that are not kept yet.
func (s *inspection) measureNew(ctx context.Context, db *database, names []string, certain bool) error {
	var unseen []string
	for _, name := range names {
		if db.byName[name] == nil {
			unseen = append(unseen, name)
		}
	}
	records, hidden, err := s.measure(ctx, unseen, tallying)
	if !certain {
		db.hidden += hidden
	}
	for _, r := range records {
		r.certain = certain
		db.keep(r)
		s.held += recordBytes + len(r.name)
	}
	return err
}

// probeQueues asks for the well-known queues by name: a queue is one key, which a sample misses.
func (s *inspection) probeQueues(ctx context.Context) error {
	s.probing = true
	defer func() { s.probing = false }()
	for i, db := range s.unfinished() {
		if i > 0 && !s.hasTime() {
			break
		}
		if entered, err := s.enter(ctx, db); !entered {
			return err
		}
		names := db.markCertain(library.QueueNames())
		// MEMORY USAGE finds the few that exist without adding to keyspace_misses.
		if s.can.usage {
			var err error
			if names, err = s.namesOfAtLeast(ctx, names, 0); err != nil {
				return err
			}
		}
		if err := s.measureNew(ctx, db, names, true); err != nil {
			return err
		}
	}
	return nil
}
