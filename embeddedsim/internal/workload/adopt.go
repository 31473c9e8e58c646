package workload

import (
	"cmp"
	"slices"
)

// adopt gives the group the traffic that was fitted to it.
func (m *Model) adopt(x *fitted, f *flow) {
	g := x.group
	p := &Popularity{Residence: min(x.stay.evictionAge(), endless), Refills: true}
	if x.settles() {
		p.Bands, g.Writes = append(x.counted, x.bands(x.stay)...), x.turnover(x.stay).absent
	} else {
		p.Bands = withinKeys(x.bands(x.stay), g.Keys, g.Writes)
		m.splitOffUnread(g, p.Keys()/g.Keys)
		// A family whose reads have never missed may be data that nothing would write again.
		p.Refills = f.misses > 0 || f.overwrites > 0
	}
	if p.requests() > 0 {
		g.Popular, g.WritesAfter = p, 0
	}
}

// withinKeys fits bands to a group that loses no key. Its new keys explain the requests that are least
// likely to be repeated, and the other requests are for the keys that it has.
func withinKeys(bands []Band, keys, newKeys float64) (kept []Band) {
	for i := range slices.Backward(bands) {
		band := &bands[i]
		taken := min(band.Requests, newKeys)
		band.Keys *= 1 - taken/band.Requests
		band.Requests, newKeys = band.Requests-taken, newKeys-taken
	}
	for _, band := range bands {
		switch {
		case band.Requests <= 0:
		case keys < 1 && len(kept) > 0:
			kept[len(kept)-1].Requests += band.Requests
		default:
			band.InTurn = band.InTurn && band.Keys < 1.2*keys
			band.Keys = min(band.Keys, keys)
			band.Resident, keys = band.Keys, keys-band.Keys
			kept = append(kept, band)
		}
	}
	return kept
}

// markUnread finds the groups that are only written. Idle times cannot tell a write from a read, but
// such groups must account both for the new keys that no miss explains, and for the writes over old ones.
func markUnread(fits []*fitted, f *flow) {
	unexplained := max(f.volatile+f.persistent-f.misses, 0)
	fresh, over := unexplained, f.overwrites
	left := func(x *fitted) (float64, float64) {
		return fresh - x.group.Writes, over - max(x.reaching(1)-x.group.Writes, 0)
	}
	var unread []*fitted
	for _, x := range slices.Backward(slices.SortedFunc(slices.Values(fits), func(a, b *fitted) int { return cmp.Compare(a.reaching(1), b.reaching(1)) })) {
		// The busiest keys can be written far more often than shows.
		if newFresh, newOver := left(x); x.group.Popular != nil && x.group.Writes > 0 && newFresh > -0.25*x.group.Writes && newOver > -0.2*x.reaching(1) {
			unread, fresh, over = append(unread, x), newFresh, newOver
		}
	}
	if len(unread) == len(fits) || fresh > 0.3*unexplained {
		return
	}
	for _, x := range unread {
		x.group.Popular.Unread = true
	}
}
