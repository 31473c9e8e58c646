package workload

import (
	"math"
	"slices"
)

// fitCounters is fitReuse under LFU, which keeps no idle times. A panel of new keys shows how soon the keys
// that miss are asked for again. The counters rank the keys that have stayed, and the hits say how steeply.
func (m *Model) fitCounters(f *flow, live []*Group, shares map[*Group]float64) (fits []*fitted) {
	reuse := m.Source.Reuse
	if reuse == nil || !reuse.ByCounter || m.Source.Keyspace == nil || f.hits == 0 || f.evicted <= f.expired {
		return nil
	}
	var keys float64
	for _, g := range live {
		followed := reuse.Of(m.Source.Keyspace, g.Pattern)
		if g.Giant != nil || g.closed || !m.evictable(g) || g.Writes == 0 || len(g.Frequency) == 0 || len(followed) == 0 || followed[0].Found.Keys < fewSighted || followed[0].Found.Bytes == 0 {
			continue
		}
		s := &sightings{followed: followed, weight: 1, meanBytes: followed[0].Found.Bytes / followed[0].Found.Keys, stay: stayOf(g, 0, 1)}
		x := &fitted{group: g, sightings: s, mixture: s.fit(true), evicts: true}
		if !(x.reaching(x.horizon()) > 0 && x.reaching(0) < endless) {
			continue
		}
		x.addCounted(f.hits*shares[g], float64(m.Source.Settings.LFULogFactor.Or(10)))
		fits, keys = append(fits, x), keys+g.Keys
	}
	m.evictionAge = keys / f.evicted
	return fits
}

// addCounted scales the mixture of new keys to the group's arrivals, and makes bands of it and of the keys
// whose counters have risen.
func (x *fitted) addCounted(hits, logFactor float64) {
	const newCounter = 5
	g := x.group
	// The rate of new keys' uses sets that of the lowest counters.
	base := max(math.Log(x.reaching(0)/x.reaching(x.horizon()/8))/(x.horizon()/8), 1/endless)
	risen := g.Frequency.between(g.Frequency.shareBelow(newCounter+1), 1)
	perKey := g.Keys / g.Frequency.keys()
	x.stay = stayOf(g, 0, g.Writes/max(g.Keys-risen.keys()*perKey, 1))
	scale := g.Writes / x.turnover(x.stay).absent
	for i := range x.requests {
		x.requests[i] *= scale
	}
	hits = max(hits+g.Writes-x.reaching(0), hits/2)
	bands := func(steepness float64) (bands []Band, requests float64) {
		for _, s := range slices.Backward(risen) {
			steps := (s.from+s.to)/2 - newCounter - 1
			uses := 1 + logFactor*steps*(steps+1)/2 + steps
			band := Band{Keys: s.keys * perKey, Resident: s.keys * perKey, Size: 1}
			band.Requests = band.Keys * base * math.Pow(uses/(1.5+logFactor*3/8), steepness)
			bands, requests = append(bands, band), requests+band.Requests
		}
		return bands, requests
	}
	var steepness, requests float64
	solve(&steepness, 0.01, 1, func() bool {
		_, requests = bands(steepness)
		return requests > hits
	})
	x.counted, requests = bands(steepness)
	for i := range x.counted {
		x.counted[i].Requests *= hits / requests
	}
}
