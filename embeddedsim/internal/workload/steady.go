package workload

import (
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// nearlyFull is the share of its limit from which a server that has evicted is taken to go on.
const nearlyFull = 0.97

// usualReads is the server's reads a second since its start, if they come at about that rate now.
func (m *Model) usualReads(f *flow, within float64) (float64, bool) {
	e, reads := m.Source, f.hits+f.misses
	lookups := e.Lookups()
	usual := float64(lookups.Hits.Value+lookups.Misses.Value) / float64(max(e.Process.UptimeSeconds.Value, 1))
	return usual, reads > 0 && math.Abs(usual/reads-1) < within+2.5/math.Sqrt(reads*max(e.Rates.Seconds, f.seconds, 1))
}

// turnoverOf is about the keys a second that LRU evicts, going by their idle times alone.
func turnoverOf(seen []*sightings) float64 {
	// Some of the keys that pass these ages are used again before they are old enough.
	const evicted = 0.9
	var keys float64
	for _, s := range seen {
		keys += s.olderThan(0)
	}
	return evicted * 0.2 * keys / max(ageOfOldest(0.2, seen...)-ageOfOldest(0.4, seen...), 0.01)
}

// steadied replaces the flow of a moment that is not typical. Real traffic misses in bursts, and a full LRU
// cache's idle times show how fast it has turned over for the last eviction age.
func (m *Model) steadied(f flow) flow {
	const apart, sameReads = 0.3, 0.3
	e := m.Source
	reads, steady := m.usualReads(&f, sameReads)
	if !steady || f.earlier != nil || e.Settings.Policy.Value != diagnose.AllKeysLRU || e.Fullness().Value < nearlyFull || e.Counters.Evicted.Value == 0 {
		return f
	}
	var seen []*sightings
	for _, g := range m.Groups {
		if s := m.sight(g); s != nil {
			seen = append(seen, s)
		}
	}
	if len(seen) == 0 || hasPaused(seen) || e.Rates.Seconds > 0 && !e.Rates.HitRatio().Known {
		return f
	}
	turnover, to := turnoverOf(seen), ageOfOldest(0.2, seen...)
	keys, withTTL := e.KeyCounts()
	c, uptime := e.Lookups(), float64(max(e.Process.UptimeSeconds.Value, 1))
	written := float64(c.Evicted.Value + c.Expired.Value + keys.Value)
	off := func(rate float64) float64 { return math.Abs(math.Log(rate / turnover)) }
	now := f.volatile + f.persistent
	if to > min(m.idleTimesTellReads(), uptime) || f.seconds > to || off(written/uptime) > math.Ln2 || !f.sustained && f.seconds > 0 && off(now) < apart+2/math.Sqrt(now*f.seconds) {
		return f
	}
	// The cyclic loads that miss less than their idle times show do so always, and not only now.
	if f.seconds > 0 && math.Abs(math.Log(now*uptime/written)) < apart {
		return f
	}
	const worth = 100
	left := float64(c.Evicted.Value + c.Expired.Value)
	steadied := flow{evicted: turnover * float64(c.Evicted.Value) / left, expired: turnover * float64(c.Expired.Value) / left, overwrites: f.overwrites, seconds: worth / turnover}
	steadied.volatile = turnover * float64(withTTL.Value) / float64(max(keys.Value, 1))
	steadied.persistent, steadied.misses = turnover-steadied.volatile, min(turnover*float64(c.Misses.Value)/written, reads)
	steadied.hits = reads - steadied.misses
	m.forgetGuesses("(writes)")
	m.Workload.Measured = slices.DeleteFunc(m.Workload.Measured, func(text string) bool { return strings.HasPrefix(text, "the rate of writes") })
	m.measured("the rate of writes and reads over the last %s, from idle times, since the moment watched was not typical", units.Seconds(to))
	m.Workload.Kind, m.Workload.GuessedRate = diagnose.WorkloadMeasured, false
	return steadied
}
