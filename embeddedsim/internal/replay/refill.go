package replay

import (
	"maps"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/internal/redis/trace"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// MONITOR shows the writes that followed the recorded misses, but not those that would follow a run's
// other misses. This file finds the families that are cache-aside, and lets their other reads write too.

const (
	// A write answers a read when it is the key's next request, within answerTime.
	answerTime = 10_000 * engine.Millisecond
	// A family is cache-aside when fewestAnswers of its writes, and answerShare of them, answer a read.
	fewestAnswers, answerShare = 10, 0.8
)

// history is what a key's requests have been so far. It is small, since there may be 30 million.
type history struct {
	// latest is the place of the latest request plus one, above opShift bits of its operation.
	latest, latestMillis uint32
	// size and ttl, in microseconds, are what a miss writes. There is no size for a key that was never written.
	size int32
	ttl  float32
}

const opShift = 4

func (h history) follows(op trace.Op) bool {
	return h.latest != 0 && trace.Op(h.latest%(1<<opShift)) == op
}

// familyWrites sums up the string writes to one family.
type familyWrites struct {
	all, answers, bytes int64
	latestTTL           engine.Time
}

func (w *familyWrites) cacheAside() bool {
	return w != nil && w.answers >= fewestAnswers && float64(w.answers) >= answerShare*float64(w.all)
}

// recordedWrites is what the writes of a trace say about its keys.
type recordedWrites struct {
	families map[string]*familyWrites
	keys     []history
	// leaveAlone holds the reads that a write answers, and those of a key just deleted.
	leaveAlone bitset
}

func (rec *Recording) surveyWrites() recordedWrites {
	w := recordedWrites{map[string]*familyWrites{}, make([]history, len(rec.kindOf)), newBitset(rec.requests.count)}
	for i, r := range rec.requests.all {
		key, millis := &w.keys[r.key], uint32(r.at/engine.Millisecond)
		before := *key
		key.latest, key.latestMillis = uint32(i+1)<<opShift|uint32(r.op), millis
		switch {
		case r.op == trace.Get && before.follows(trace.Delete):
			w.leaveAlone.add(i)
		case r.op == trace.Expire && before.follows(trace.Set):
			key.ttl, w.families[rec.patternOf(r.key)].latestTTL = float32(r.ttl), r.ttl
		case r.op == trace.Set || r.op == trace.SetIfAbsent:
			pattern := rec.patternOf(r.key)
			if w.families[pattern] == nil {
				w.families[pattern] = &familyWrites{}
			}
			family := w.families[pattern]
			key.size, key.ttl = max(r.size, 1), float32(r.ttl)
			family.all, family.bytes, family.latestTTL = family.all+1, family.bytes+int64(key.size), r.ttl
			if before.follows(trace.Get) && engine.Time(millis-before.latestMillis)*engine.Millisecond <= answerTime {
				family.answers++
				w.leaveAlone.add(int(before.latest>>opShift) - 1)
			}
		}
	}
	return w
}

// inferRefills gives a size to the reads of cache-aside families that no write answers, so that they
// write the key if they miss. With allNames, a key that is neither resident nor written never existed.
func (rec *Recording) inferRefills(allNames bool) {
	writes, refilled, unfilled := rec.surveyWrites(), map[string]bool{}, false
	var filled requestLog
	for i, r := range rec.requests.all {
		if r.op == trace.Get && !writes.leaveAlone.has(i) {
			own, pattern := &writes.keys[r.key], rec.patternOf(r.key)
			switch family := writes.families[pattern]; {
			case !family.cacheAside():
				unfilled = true
			case own.size > 0:
				r.size, r.ttl, refilled[pattern] = own.size, engine.Time(own.ttl), true
			case rec.isHeld.has(int(r.key)) || !allNames:
				r.size, r.ttl, refilled[pattern] = int32(family.bytes/family.all), family.latestTTL, true
			}
		}
		filled.add(r)
	}
	rec.requests = filled
	if len(refilled) > 0 {
		rec.Workload.Guessed = append(rec.Workload.Guessed, "that any read of "+someOf(slices.Sorted(maps.Keys(refilled)))+" that misses writes the key, since nearly every recorded write follows a read")
	}
	if unfilled {
		rec.Notes = append(rec.Notes, "MONITOR does not show what some reads would write after a miss, so a run that loses their keys never gets them back, and its hit ratio can err low.")
	}
}

func someOf(patterns []string) string {
	const most = 3
	var names []string
	for _, pattern := range patterns[:min(most, len(patterns))] {
		names = append(names, units.Name(pattern))
	}
	if len(patterns) > most {
		names = append(names, units.Count(int64(len(patterns)-most))+" more")
	}
	return strings.Join(names, " or ")
}
