package workload

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Outcome is how a run ended, as far as that bears on the doubt in its hit ratio.
type Outcome struct {
	Settings *diagnose.Settings
	// Changed is set unless the run is of the server as it is.
	Changed  bool
	HitRatio float64
	// Keys counts the resident keys of each group, and Evicts is set when any key was evicted.
	Keys   map[*Group]float64
	Evicts bool
}

// sure is the error in a hit ratio that needs no range.
const sure = 0.025

// Doubt returns the range of a run's hit ratio, or nil where what was measured settles it.
func (m *Model) Doubt(run Outcome) *diagnose.HitRange {
	var r *diagnose.HitRange
	order := func(s *diagnose.Settings) string {
		_, order, _ := strings.Cut(string(s.Policy.Value), "-")
		return order
	}
	lfu, today := order(run.Settings) == "lfu" && run.Evicts, m.hitRatio(m.lookups.usual)
	switch {
	case m.Workload.Reads == diagnose.ReadsGuessed:
		r = m.doubtOfGuess(run, today, run.Evicts && order(run.Settings) != order(&m.Source.Settings))
	case !run.Changed:
	case m.Source.Settings.Policy.Value.LFU():
		r = m.doubtOfCounters(run, today)
	default:
		if r = cmp.Or(m.doubtOfRefills(run, today), m.doubtBeyondWatch(run)); lfu {
			r = doubtOfLFU(r, run)
		}
	}
	if r == nil {
		return nil
	}
	r.Low, r.High = max(min(r.Low, run.HitRatio), 0), min(max(r.High, run.HitRatio), 1)
	return r
}

// watchFor is how long a watch must last to speak of a run's limit: an eviction age for each time today's memory.
func (m *Model) watchFor(run Outcome) float64 {
	const leastAges = 4
	return m.turnoverSeconds() * max(m.timesToday(run), leastAges)
}

func (m *Model) timesToday(run Outcome) float64 {
	var before, after float64
	for g, keys := range run.Keys {
		if g.Popular != nil {
			before, after = before+g.Keys, after+keys
		}
	}
	return after / max(before, 1)
}

// turnoverSeconds is the eviction age, or the time in which new keys replace the old; 0 when unknown.
func (m *Model) turnoverSeconds() float64 {
	if writes := sum(m.Groups, writesOf); m.EvictionAge() == 0 && writes > 0 && !m.Workload.GuessedRate {
		return sum(m.where(func(g *Group) bool { return g.Writes > 0 }), keysOf) / writes
	}
	return m.EvictionAge()
}

// doubtOfGuess holds whichever keys are read: more room loses no hit, and less gains none.
func (m *Model) doubtOfGuess(run Outcome, today float64, reordered bool) *diagnose.HitRange {
	r := &diagnose.HitRange{Low: 0, High: 1, Why: diagnose.DoubtGuessed, WatchSeconds: m.watchFor(run)}
	limit, before := run.Settings.MaxMemory.Value, m.Source.Settings.MaxMemory.Value
	switch gained := run.HitRatio - today; {
	case reordered:
	case limit != before && m.Source.Counters.Evicted.Value > 0 && (limit > before || limit == 0) && before > 0 && gained > -sure, gained > sure:
		r.Low = today - sure
	case limit != before && run.Evicts, gained < -sure:
		r.High = today + sure
	case !run.Changed || math.Abs(gained) < sure/10:
		return nil
	default:
		r.Low, r.High = run.HitRatio-4*sure, run.HitRatio+4*sure
	}
	return r
}

// doubtOfRefills is for a server on which a miss does not write the key. A read of a key that is gone then
// leaves no trace, and is repeated where a run would have the key back.
func (m *Model) doubtOfRefills(run Outcome, today float64) *diagnose.HitRange {
	const moreMisses, changed = 1.15, 0.02
	l, times := &m.lookups, m.timesToday(run)
	var stopped, followed bool
	for _, x := range m.fits {
		if x.evicts && len(x.followed) > 0 && x.group.Writes > l.arrivals/4 {
			followed, stopped = true, stopped || x.usesStopAtEviction()
		}
	}
	if today > 1-2*sure || m.EvictionAge() == 0 || !stopped && l.misses < moreMisses*l.arrivals {
		return nil
	}
	r := &diagnose.HitRange{Why: diagnose.DoubtNoRefill}
	switch {
	case !stopped && followed:
		// Evicted keys do come back, so the other misses are for keys that never existed.
		return nil
	case times > 1+changed:
		r.Low, r.High = today-sure, 1
	case run.HitRatio < today-sure:
		r.Low, r.High = min(run.HitRatio, today*times)-sure, today+sure
	default:
		return nil
	}
	return r
}

// usesStopAtEviction reports whether keys are still being used as they near eviction, and never after it.
func (s *sightings) usesStopAtEviction() bool {
	const fewUses, stopped = 30, 0.02
	var before, after diagnose.ReuseAge
	for _, row := range s.followed {
		side := &after
		if from := float64(row.From); from < s.stay.evictionAge()+3/s.stay.hazard {
			if side = &before; from < 0.7*s.stay.safe || from > s.stay.safe {
				continue
			}
		}
		side.Used, side.Watched = side.Used.Plus(row.Used), side.Watched.Plus(row.Watched)
	}
	expected := before.Used.Keys / max(before.Watched.Keys, 1) * after.Watched.Keys
	return before.Used.Keys >= fewUses && expected >= 10*fewUses && after.Used.Keys < stopped*expected
}

// doubtBeyondWatch is for a run that keeps keys for longer than they were followed. Those that had gone unused
// until then may never be asked for again, or may all be at once.
func (m *Model) doubtBeyondWatch(run Outcome) *diagnose.HitRange {
	fits := slices.DeleteFunc(slices.Clone(m.fits), func(x *fitted) bool { return !x.evicts || x.group.Popular == nil || x.group.Popular.Unread })
	if len(fits) == 0 {
		return nil
	}
	var seen, keys, arrivals, watched float64
	for _, x := range fits {
		seen, arrivals, keys = seen+x.group.Writes*max(x.horizon(), m.evictionAge), arrivals+x.group.Writes, keys+run.Keys[x.group]
	}
	seen /= max(arrivals, 1/endless)
	keptFor := func(age float64) (sum turnover) {
		for _, x := range fits {
			sum = sum.plus(x.turnover(stayOf(x.group, age, endless)), 1)
		}
		return sum
	}
	reach := endless
	if run.Evicts {
		solve(&reach, 0.1, endless, func() bool { return keptFor(reach).held > keys })
	}
	if m.Source.Reuse != nil {
		watched = m.Source.Reuse.Seconds
	}
	// A watch of an eviction age for each time today's memory would show any cycle of most of the keys, and
	// the trend of the reuse times then holds some way past it. Less will do where evicted keys do come back.
	const hardlyMore, trendHolds = 1.02, 3
	atEnd, times, ages := keptFor(seen), m.timesToday(run), 0.9
	if atEnd.absent < 0.8*arrivals {
		ages = 0.6
	}
	switch {
	case reach < seen, times < hardlyMore && run.Evicts, atEnd.evicted*m.lookups.gain < 2*sure*m.lookups.reads:
		return nil
	case watched > ages*times*m.evictionAge && (reach < trendHolds*seen || !run.Evicts && atEnd.held*trendHolds > keys):
		return nil
	}
	wait := m.watchFor(run)
	if run.Evicts {
		wait = max(wait, min(reach, 20*wait)/trendHolds)
	}
	absent := atEnd.absent + m.lookups.arrivals - arrivals
	return &diagnose.HitRange{
		Low: m.hitRatio(min(absent, m.lookups.usual)) - sure, High: m.hitRatio(max(absent-atEnd.evicted, 0)) + sure,
		Why: diagnose.DoubtShortWatch, WatchSeconds: max(wait, 2*watched),
	}
}

// lfuError is about the most by which real servers under LFU have differed from a run of their own size.
const lfuError = 0.08

// doubtOfLFU is for a change to LFU. Reuse times do not tell keys that stay popular from those that are so
// for a moment, and a run takes them all to stay so.
func doubtOfLFU(r *diagnose.HitRange, run Outcome) *diagnose.HitRange {
	if r == nil {
		r = &diagnose.HitRange{Low: run.HitRatio, High: run.HitRatio, Why: diagnose.DoubtLFU}
	}
	r.Low, r.High = r.Low-lfuError, r.High+lfuError/2
	return r
}

func (m *Model) doubtOfCounters(run Outcome, today float64) *diagnose.HitRange {
	if len(m.fits) == 0 {
		return nil
	}
	if times := m.timesToday(run); times > 1.02 && m.Source.Reuse.Seconds < 0.75*times*m.evictionAge {
		return &diagnose.HitRange{Low: today - sure, High: 1, Why: diagnose.DoubtShortWatch, WatchSeconds: m.watchFor(run)}
	}
	// Counters rank the keys in memory only roughly, so less memory is less sure than more.
	r := &diagnose.HitRange{Low: run.HitRatio - lfuError, High: run.HitRatio + lfuError, Why: diagnose.DoubtLFU}
	if lost := today - run.HitRatio; lost > sure {
		r.Low, r.High = r.Low-lost, min(r.High+lost/3, today+sure)
	} else if lost < -sure {
		r.Low, r.High = max(r.Low+lost/4, today-sure), r.High-lost/4
	}
	return r
}
