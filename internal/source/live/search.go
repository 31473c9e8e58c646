package live

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// These are shares of used_memory that the keys found so far may leave unexplained.
const (
	// A gap that is surely below acceptedGap needs no search, and one surely above modelError does.
	acceptedGap = 0.05
	modelError  = 0.03
	// doubtfulGap decides when the largest sample still cannot tell.
	doubtfulGap = 0.04
	// leastGap is in bytes: a server's own odds and ends come to less.
	leastGap = 512 << 10
	// quickSample is how long to go on sampling when nothing seems to be missing.
	quickSample = 350 * time.Millisecond
)

// findsMemoryMissing samples until it can tell whether the keys account for the memory.
func (s *inspection) findsMemoryMissing(ctx context.Context) (bool, error) {
	if !s.can.usage && !s.can.lengths {
		return false, nil
	}
	used := float64(s.evidence.Memory.Used.Value)
	for len(s.unfinished()) > 0 {
		gap, margin := s.gap()
		switch {
		case s.sumOver(func(db *database) int64 { return int64(len(db.records)) }) < leastFirstSample/2 && s.canGrow():
			// Most of the keys that were drawn had expired.
		case math.Abs(gap)+margin <= max(acceptedGap*used, leastGap):
			return false, nil
		case math.Abs(gap) <= modelError*used && time.Since(s.start) > quickSample:
			return false, nil
		case gap-margin > max(modelError*used, leastGap) && margin < acceptedGap*used:
			return true, nil
		case gap > max(doubtfulGap*used, leastGap) && s.pace.baseline > slowLink && s.pace.timeToSize(s.totalKeys(), s.pace.mostInFlight()) < time.Until(s.deadline):
			// A larger sample would use up the round trips in which every size can be asked.
			return true, nil
		}
		if grew, err := s.growSample(ctx); !grew {
			return gap > max(doubtfulGap*used, leastGap), err
		}
	}
	return false, nil
}

const (
	// mostHeldBySearch bounds the memory that a search adds to the sample's.
	mostHeldBySearch = 4 << 20
)

// searchByName reads every name, and measures the keys of families that the sample hardly saw. A
// giant is nearly always such a key, and a name costs the server a third of what a size does.
//
// With sizesToo it begins by asking every key's size as well, to learn how long that takes. Over a slow
// link it goes on asking while it can end in time, since a second pass would cost as many round trips again.
func (s *inspection) searchByName(ctx context.Context, sizesToo bool) error {
	sampled, found := newSampledFamilies(s), diagnose.NewCensus(s.options.Patterns...)
	limit := s.held + mostHeldBySearch
	measureRare := func(db *database, rare []string) error {
		if s.held < limit {
			return s.measureNew(ctx, db, db.markCertain(rare), true)
		}
		// With no room for them all, keep one key of each new family, and the large ones.
		var wanted []string
		for _, name := range rare {
			if text := []byte(name); s.held < limit+mostHeldBySearch/4 && sampled.census.Peers(text)+found.Peers(text) == 0 {
				found.Add(text, &diagnose.Key{}, 1)
				wanted = append(wanted, name)
			}
		}
		if err := s.measureNew(ctx, db, wanted, true); err != nil || !s.can.usage {
			return err
		}
		return s.keepLarge(ctx, db, rare)
	}
	s.speed.restart()
	walked, err := s.search(ctx, "Reading names", func(db *database, names []string) error {
		s.speed.note(len(names), sizesToo)
		if sizesToo = sizesToo && s.keepsSizing(); sizesToo {
			if err := s.keepLarge(ctx, db, names); err != nil {
				return err
			}
		}
		return measureRare(db, slices.DeleteFunc(names, sampled.isWellSampled))
	})
	for _, db := range walked {
		db.allSized = db.allSized || sizesToo
	}
	return err
}

// keepsSizing reports whether the search by name should go on asking for sizes.
func (s *inspection) keepsSizing() bool {
	const trial = 5000
	sized := s.speed.sizing.keys
	if s.pace.baseline <= slowLink {
		return sized < max(trial, s.totalKeys()/1000)
	}
	// The first flights are short, and tell little of what the link can carry.
	return sized < 10*trial || s.pace.timeToSize(s.totalKeys()-sized, s.pace.inFlight()) < time.Until(s.deadline)
}

// searchBySize asks every key's size, for a giant that hides among the ordinary keys of its family.
func (s *inspection) searchBySize(ctx context.Context) error {
	s.searched = true
	s.speed.restart()
	walked, err := s.search(ctx, "Reading sizes", func(db *database, names []string) error {
		s.speed.note(len(names), true)
		return s.keepLarge(ctx, db, names)
	})
	for _, db := range walked {
		db.allSized = true
	}
	return err
}

// keepLarge measures the keys of a size that at most 10,000 can have.
func (s *inspection) keepLarge(ctx context.Context, db *database, names []string) error {
	large, err := s.namesOfAtLeast(ctx, names, max(s.keyMemory/10_000, 1<<10))
	if err != nil {
		return err
	}
	return s.measureNew(ctx, db, db.markCertain(large), true)
}

// search walks the databases while there is time, and returns those that it walked to the end.
func (s *inspection) search(ctx context.Context, step string, visit func(*database, []string) error) (walked []*database, err error) {
	var done int64
	for _, db := range s.unfinished() {
		if !s.hasTime() {
			break
		}
		w, err := s.walk(ctx, db, nil, s.hasTime, func(names []string) error {
			done += int64(len(names))
			s.progress(step, done, s.totalKeys())
			return visit(db, names)
		})
		if err != nil {
			return nil, err
		}
		if w.complete {
			walked = append(walked, db)
		}
	}
	return walked, nil
}

// sampledLoneGiant reports whether the sample met a giant of no family. Each stands for others that
// it did not meet, however small the gap has become.
func (s *inspection) sampledLoneGiant() (found bool) {
	const shareOfAll = 0.005
	var census *diagnose.Census
	s.eachKey(func(name []byte, key *diagnose.Key, weight float64) {
		if s.isOutlier(key, weight) && float64(key.Bytes) > shareOfAll*float64(s.keyMemory) {
			if census == nil {
				census = s.tally(1, noOthers)
			}
			found = found || census.Peers(name) < wellSampled
		}
	})
	return found
}

// giantLengths gives each type's histogram in INFO keysizes, and the length of a key of about 8 MB.
var giantLengths = []struct {
	kind, histogram string
	least           int64
}{
	{"string", "strings_sizes", 8 << 20},
	{"list", "lists_items", 128 << 10},
	{"set", "sets_items", 128 << 10},
	{"zset", "zsets_items", 64 << 10},
	{"hash", "hashes_items", 128 << 10},
}

// hasUnseenGiants consults INFO keysizes, with which Redis 8 counts keys by length. It shows a giant
// that is too small a part of the memory for a sample to notice its absence.
func (s *inspection) hasUnseenGiants() bool {
	// More than this are an ordinary family.
	const few = 1000
	for _, db := range s.unfinished() {
		for _, giant := range giantLengths {
			unseen := countFrom(s.fields[fmt.Sprintf("db%d_distrib_%s", db.index, giant.histogram)], giant.least)
			for _, r := range db.records {
				if r.kind == giant.kind && (r.elements >= giant.least || r.elements == unknown && r.usage >= giant.least) {
					unseen--
				}
			}
			if unseen > 0 && unseen < few {
				return true
			}
		}
	}
	return false
}

// countFrom sums the bins from least up, of a histogram such as "2=15,4K=3,1M=1".
func countFrom(histogram string, least int64) (keys int64) {
	for bin := range strings.SplitSeq(histogram, ",") {
		label, count, _ := strings.Cut(bin, "=")
		// The labels are powers of two, which "kb" and "mb" are too.
		if from, err := units.ParseBytes(label + "b"); err == nil && from >= least {
			inBin, _ := strconv.ParseInt(count, 10, 64)
			keys += inBin
		}
	}
	return keys
}
