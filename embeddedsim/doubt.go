package embeddedsim

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/replay"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// hitRatio words a run's hit ratio, as a range where it is one.
func hitRatio(run *replay.Result) string {
	if r := run.HitRange; r != nil {
		return fmt.Sprintf("between %s and %s", units.Percent(math.Floor(r.Low*100)/100), units.Percent(math.Ceil(r.High*100)/100))
	}
	return units.Percent(run.HitRatio.Value)
}

// observeFlag is the flag that watches for at least so long.
func observeFlag(seconds float64) string {
	switch {
	case seconds > 2*3600:
		return fmt.Sprintf("--observe %.0fh", math.Ceil(seconds/3600))
	case seconds > 50:
		return fmt.Sprintf("--observe %.0fm", math.Ceil(seconds/60))
	}
	return fmt.Sprintf("--observe %.0fs", max(math.Ceil(seconds/10)*10, 10))
}

// remedy says in a few words why a hit ratio is a range, and what would narrow it.
func remedy(r *diagnose.HitRange) string {
	switch {
	case r.Why == diagnose.DoubtLFU:
		return "LFU is only roughly predicted"
	case r.Why == diagnose.DoubtNoRefill:
		return "only a trace shows reads of evicted keys"
	case r.Why == diagnose.DoubtShortWatch:
		return observeFlag(r.WatchSeconds) + " would tell"
	case r.WatchSeconds > 0:
		return "guessed reads; " + observeFlag(r.WatchSeconds) + " on the server would tell"
	}
	return "guessed reads"
}

// noteDoubts explains the hit ratios that are ranges.
func (s *simulator) noteDoubts(results []replay.Result) {
	for _, why := range []diagnose.Doubt{diagnose.DoubtGuessed, diagnose.DoubtShortWatch, diagnose.DoubtNoRefill, diagnose.DoubtLFU} {
		var names []string
		var watch float64
		for i := range results {
			if r := results[i].HitRange; r != nil && r.Why == why {
				names, watch = append(names, results[i].Name), max(watch, r.WatchSeconds)
			}
		}
		advice := "watch the server under load for four times as long as it keeps an unused key, with --observe or the watch command"
		if watch > 0 {
			advice = "watch the server with " + observeFlag(watch) + ", or as long with the watch command"
		}
		switch {
		case why == diagnose.DoubtGuessed && s.workload.Reads == diagnose.ReadsGuessed && results[0].HitRatio.Known:
			s.notes = append(s.notes, "Hit ratios rest on a guess at which keys are read, and only their ranges are sure. To measure them, "+advice+".")
		case len(names) == 0:
		case why == diagnose.DoubtShortWatch:
			s.notes = append(s.notes, fmt.Sprintf("Keys were not followed for as long as %s would keep them, so only the range is sure. To narrow it, %s.", strings.Join(names, " or "), advice))
		case why == diagnose.DoubtNoRefill:
			s.notes = append(s.notes, "Some misses do not seem to write the key again, so reads of evicted keys cannot be seen and only the ranges are sure. Replay a trace to narrow them.")
		case why == diagnose.DoubtLFU:
			s.notes = append(s.notes, "Under LFU a hit ratio is only roughly predicted: it depends on how long keys stay popular, which neither idle times nor LFU counters show. Replay a trace to be sure.")
		}
	}
}

// noteReuse says how soon the largest families are read again, which is what a TTL has to outlast.
func (s *simulator) noteReuse() {
	const largest, nearlyAll = 3, 0.99
	k := s.evidence.Keyspace
	if k == nil || s.workload.Reads != diagnose.ReadsMeasured || s.workload.ReadsPerSecond == 0 {
		return
	}
	for family := range slices.Values(k.Families[:min(len(k.Families), largest)]) {
		if within, known := s.evidence.Reuse.Within(k, nearlyAll, family.Pattern).Get(); known {
			s.notes = append(s.notes, fmt.Sprintf("99%% of reads of %s come within %s of the last.", units.Name(family.Pattern), units.Seconds(within)))
		}
	}
}

// restsOnUnseenReads reports whether only reads that were not seen decide if more room ends a cache's misses.
func (c *comparison) restsOnUnseenReads() bool {
	before, after := &c.before.result, &c.after.result
	r := after.HitRange
	return r != nil && r.Why != diagnose.DoubtLFU && c.finding.Rule == missesRule && c.onlyRaisesLimit() && after.RejectedWrites == 0 &&
		before.RejectedWrites == 0 && 1-r.High < (1-before.HitRatio.Value)/2
}

// missesRule is the rule whose finding goes by the hit ratio alone.
const missesRule = "eviction-pressure"
