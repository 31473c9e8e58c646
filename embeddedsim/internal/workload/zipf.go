package workload

import "math"

// zipf is the guess at a group's traffic, where nothing shows which keys are read.
type zipf struct {
	requests, keys, skew float64
	// residence is the seconds that a key stays without being asked for.
	residence float64
	// expiring is set when keys leave by their TTL, which a request does not renew.
	expiring bool
}

// mass is the integral of rank^-skew from 1.
func (z *zipf) mass(rank float64) float64 {
	if z.skew == 1 {
		return math.Log(rank)
	}
	return (math.Pow(rank, 1-z.skew) - 1) / (1 - z.skew)
}

// bands cuts the ranks into ranges that are each about equally popular.
func (z *zipf) bands() []Band {
	bands := make([]Band, 48)
	from, top, ratio := 1.0, z.requests/z.mass(z.keys+1), math.Pow(z.keys+1, 1/float64(len(bands)))
	for i := range bands {
		bands[i] = Band{Keys: from * (ratio - 1), Requests: top * (z.mass(from*ratio) - z.mass(from)), Size: 1}
		from *= ratio
	}
	z.settle(bands)
	return bands
}

// settle works out the keys in memory, by Che's approximation for LRU, or as a TTL followed by the wait for
// the next request. It returns their number, and the rate of requests for the others.
func (z *zipf) settle(bands []Band) (resident, misses float64) {
	for i := range bands {
		band := &bands[i]
		requests := band.Requests / band.Keys * z.residence
		share := -math.Expm1(-requests)
		if z.expiring {
			requests = min(requests, RequestsPerResidence)
			share = requests / (1 + requests)
		}
		band.Resident = band.Keys * share
		resident, misses = resident+band.Resident, misses+band.Requests*(1-share)
	}
	return resident, misses
}

// fitEvicting finds the number of keys for which a cache of so many misses at the given rate.
func (z *zipf) fitEvicting(keys, missRate float64) {
	solve(&z.keys, keys*1.001, keys*1e6, func() bool {
		bands := z.bands()
		solve(&z.residence, 1e-4, endless, func() bool {
			resident, _ := z.settle(bands)
			return resident > keys
		})
		_, misses := z.settle(bands)
		return misses > missRate
	})
}

// fitExpiring finds the number of keys for which so many per second expire and are asked for again.
func (z *zipf) fitExpiring(ttl, writes float64) {
	z.residence, z.expiring = ttl, true
	solve(&z.keys, max(writes*ttl, 1), max(writes*ttl, 1)*1e6, func() bool {
		resident, _ := z.settle(z.bands())
		return resident > writes*ttl
	})
}

// fitRenewed is fitExpiring for keys that last until they go unused for the TTL.
func (z *zipf) fitRenewed(ttl, writes float64) {
	z.residence = ttl
	solve(&z.keys, max(writes*ttl, 1), max(writes*ttl, 1)*1e6, func() bool {
		_, misses := z.settle(z.bands())
		return misses > writes
	})
}

// guessPopularity fits Zipf's law to the group's size and writes. It reports whether it took keys to be cold.
func (m *Model) guessPopularity(g *Group, z zipf, coldAfter float64, f *flow) (cold bool) {
	var p Popularity
	switch {
	case m.evictable(g) && f.evicted > f.expired && g.Writes > 0:
		z.requests += g.Writes
		z.fitEvicting(g.Keys, g.Writes)
	case g.HasTTL() && g.Writes > 0 && g.WritesAfter < g.meanTTL()/10:
		z.requests += g.Writes
		if g.Renewed {
			z.fitRenewed(g.meanTTL(), g.Writes)
		} else {
			z.fitExpiring(g.meanTTL(), g.Writes)
		}
		p.Filling = g.Keys < settledShare*g.Writes*g.meanTTL()
	case g.HasTTL():
		// No writes were seen, but a key that is being read comes back once it has expired.
		g.Writes, z.keys, z.residence = 0, g.Keys, endless
	default:
		warm := 1.0
		if len(g.Idle) > 0 {
			warm = g.Idle.shareBelow(coldAfter)
		}
		cold = m.splitOffUnread(g, warm)
		z.keys, z.residence = g.Keys, endless
	}
	if g.Keys > 0 {
		// A family whose reads have never missed may be data that nothing would write again.
		p.Refills = g.HasTTL() || g.Writes > 0 || f.misses > 0 || f.overwrites > 0
		p.Bands, p.Residence = z.bands(), z.residence
		g.Popular, g.WritesAfter = &p, 0
	}
	return cold
}
