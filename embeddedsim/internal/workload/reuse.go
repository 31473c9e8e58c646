package workload

import (
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// youngestShown is the least age that a clock of whole seconds tells from no time at all.
const youngestShown = 1.5

// fitted is a group whose traffic was measured.
type fitted struct {
	group *Group
	*sightings
	mixture
	// evicts is set when eviction is taking the group's keys.
	evicts bool
	// counted holds the keys whose LFU counters have risen, which the mixture leaves out.
	counted []Band
}

func (x *fitted) settles() bool { return x.evicts || x.group.HasTTL() }

// fitReuse works out each group's traffic from its keys' idle times and reuse times. It returns nothing
// where those do not agree with the counters, as just after a bulk load or in a burst.
func (m *Model) fitReuse(f *flow, live []*Group, shares map[*Group]float64) []*fitted {
	trusted := m.idleTimesTellReads()
	if trusted == 0 || f.hits+f.misses == 0 || f.sustained {
		return nil
	}
	var fits []*fitted
	evictions := m.evictions(f)
	for _, g := range live {
		if seen := m.sight(g); seen != nil {
			seen.stay, seen.arrivals = stayOf(g, math.Inf(1), 1), g.Writes
			seen.trusted = min(seen.shownUntil(g), trusted)
			fits = append(fits, &fitted{group: g, sightings: seen, evicts: m.evictable(g) && evictions > f.expired/20})
		}
	}
	if !m.placeEviction(f, fits, trusted) {
		return nil
	}
	// Where a TTL has yet to take its toll, the keys are not yet as the traffic will leave them.
	fits = slices.DeleteFunc(fits, func(x *fitted) bool {
		g := x.group
		return x.trusted < youngestShown || !x.evicts && g.HasTTL() && (g.Writes == 0 || g.WritesAfter > 0 || g.Keys < (settledShare-3/math.Sqrt(g.Writes*f.seconds))*g.Writes*g.meanTTL())
	})
	var uses float64
	for _, x := range fits {
		x.uses = x.arrivals + (f.hits+f.overwrites)*shares[x.group]
		x.fitGroup(f)
		uses += x.reaching(youngestShown)
	}
	const slack = 2
	counted := f.hits + f.overwrites + f.volatile + f.persistent + commandRate(m.Source, collectionWrites)
	if uses > slack*counted+10/max(f.seconds, 1) && !f.atypical || !m.agreeOnArrivals(f, fits) {
		return nil
	}
	return fits
}

func (m *Model) evictable(g *Group) bool {
	policy := m.Source.Settings.Policy.Value
	return policy.AllKeys() || policy.Volatile() && g.HasTTL()
}

// evictions is their rate. For a moment a full cache can evict fewer keys than it takes in, or more, as
// buffers such as our own come and go.
func (m *Model) evictions(f *flow) float64 {
	if e := m.Source; e.Fullness().Value >= nearlyFull && e.Counters.Evicted.Value > 0 && f.refused == 0 && f.seconds < 10 {
		return max(f.volatile+f.persistent-f.expired, 0)
	}
	return f.evicted
}

// placeEviction finds the idle time from which keys are evicted, and shares the new keys among the groups
// as they lose old ones. It reports false when idle times are not believed that far back.
func (m *Model) placeEviction(f *flow, fits []*fitted, trusted float64) bool {
	evicting := slices.DeleteFunc(slices.Clone(fits), func(x *fitted) bool { return !x.evicts })
	if len(evicting) == 0 {
		return true
	}
	var seen []*sightings
	var keys, arrivals float64
	for _, x := range evicting {
		seen, keys, arrivals = append(seen, x.sightings), keys+x.group.Keys, arrivals+x.group.Writes
	}
	// The best of k samples comes from the oldest kth of the keys.
	settings := &m.Source.Settings
	atRisk, safe := 1.0, 0.0
	if strings.HasSuffix(string(settings.Policy.Value), "-lru") && settings.Samples.Or(5) > 1 {
		atRisk = 1 / float64(settings.Samples.Or(5))
		safe = ageOfOldest(atRisk, seen...)
	}
	evictions := m.evictions(f)
	// A recording's rates are those of its last minute, and its panel may have seen a day of other traffic.
	if reuse := m.Source.Reuse; reuse != nil && f.seconds < reuse.Seconds/2 && safe > 0 {
		if usual := turnoverOf(seen); math.Abs(math.Log(evictions/usual)) > 0.3 {
			evictions, f.atypical = usual, true
		}
	}
	hazard, shown := evictions/(keys*atRisk), ageOfOldest(min(atRisk, 0.3), seen...)
	m.evictionAge = safe + 1/hazard

	expiring := func(g *Group) float64 {
		if !g.HasTTL() {
			return 0
		}
		soon := g.LongestTTL / 8
		return g.Keys * g.Left.shareBelow(soon) / soon
	}
	var allExpiring, allLost float64
	for _, x := range evicting {
		allExpiring += expiring(x.group)
	}
	for _, x := range evicting {
		x.stay, x.trusted = stayOf(x.group, safe, hazard), shown
		x.arrivals = hazard*x.olderThan(safe) + min(f.expired, 2*allExpiring)*expiring(x.group)/max(allExpiring, 1/endless)
		if settings.Policy.Value == diagnose.VolatileTTL {
			// The keys that are nearest their end go first, as if their TTL were shorter.
			x.stay, x.arrivals = stay{safe: math.Inf(1), hazard: 1, ttls: []float64{x.group.Keys / max(x.group.Writes, 1/endless)}}, x.group.Writes
		}
		allLost += x.arrivals
	}
	for _, x := range evicting {
		x.arrivals *= arrivals / max(allLost, 1/endless)
	}
	return shown <= trusted && shown >= youngestShown && arrivals > 0 && !hasPaused(seen)
}

func (x *fitted) fitGroup(f *flow) {
	// The counters tell the arrivals of all groups together, and the formulas are a few percent out. Those of
	// a moment say less than the idle times do, which cover an eviction age.
	const surest, surestOfMoment, manyKeys = 1000, 60, 300
	sampled := x.group.Keys / x.weight
	if x.settles() && !f.atypical {
		x.arrivalsSeen = min(x.arrivals*f.seconds, surest, sampled/3)
	}
	if len(x.followed) > 0 {
		x.mixture = x.fit(sampled >= manyKeys)
		return
	}
	sure := x.arrivalsSeen
	x.arrivalsSeen = min(sure, surestOfMoment)
	x.mixture = x.fit(false)
	// Keys that are read in turn leave idle times evenly spread, with every hit among the oldest. A lull
	// would give as few arrivals, but not that number of hits.
	if flow := x.reaching(x.trusted / 2); x.evicts && sampled >= manyKeys && math.Abs(flow/x.uses-1) < 0.1 {
		x.arrivalsSeen = sure
		x.mixture = x.fit(true)
	}
}

// agreeOnArrivals settles on one rate of new keys, between that of the counters and that which would leave
// the idle times. It reports false when the two are far apart.
func (m *Model) agreeOnArrivals(f *flow, fits []*fitted) bool {
	const farApart, idleTimesWorth = 2, 600
	var counted, implied float64
	for _, x := range fits {
		if x.settles() {
			counted, implied = counted+x.arrivals, implied+x.turnover(x.stay).absent
		}
	}
	if counted == 0 {
		return true
	}
	count, agreed := counted*f.seconds, counted
	gap := math.Abs(math.Log(counted/implied)) - 3/math.Sqrt(max(count, 1))
	if !(gap < math.Log(farApart) || f.atypical && implied > 0) {
		return false
	}
	// Where reads come as fast as they always have, the idle times are a longer look at the same traffic.
	if usualReads, steady := m.usualReads(f, 0.02); steady && f.seconds < m.evictionAge {
		share := count / (count + idleTimesWorth)
		agreed = share*counted + (1-share)*implied
		f.misses = min(f.misses*agreed/counted, usualReads)
		f.hits, f.volatile, f.persistent = usualReads-f.misses, f.volatile*agreed/counted, f.persistent*agreed/counted
	}
	for _, x := range fits {
		if x.settles() {
			x.hasten(agreed / implied)
			x.stay.safe, x.stay.hazard = x.stay.safe*implied/agreed, x.stay.hazard*agreed/implied
		}
	}
	m.evictionAge *= implied / agreed
	return true
}
