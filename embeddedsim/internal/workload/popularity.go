package workload

import (
	"math"
	"slices"
)

const (
	// RequestsPerResidence is how often a key must be asked for within its time in memory for more
	// requests to make no difference to whether it is there.
	RequestsPerResidence = 12
	endless              = 1e12
)

// Popularity is requests over keys that are ranked in bands, from rank 0.
type Popularity struct {
	Bands []Band
	// Residence is the seconds that a key stays without being asked for.
	Residence float64
	// Refills is set when a key that is absent gets written.
	Refills bool
	// Filling is set when fewer keys are resident than will be.
	Filling bool
	// Unread is set when the requests are all writes.
	Unread bool
}

// Band is keys that are asked for alike.
type Band struct {
	// Requests is per second, for all of the Keys. Resident of them are in memory at the start.
	Keys, Requests, Resident float64
	// InTurn is set when the keys are asked for one after another, and not at random.
	InTurn bool
	// Size is the keys' mean size, as a share of their group's.
	Size float64
}

// Keys counts the keys that are ever asked for.
func (p *Popularity) Keys() (keys float64) {
	for _, band := range p.Bands {
		keys += band.Keys
	}
	return keys
}

func (p *Popularity) requests() (rate float64) {
	for _, band := range p.Bands {
		rate += band.Requests
	}
	return rate
}

// Gathering is the seconds in which so many different keys are asked for, which is how long LRU keeps one.
func (p *Popularity) Gathering(keys float64) (seconds float64) {
	solve(&seconds, 1e-3, endless, func() bool {
		var asked float64
		for _, band := range p.Bands {
			if requests := band.Requests * seconds; band.InTurn {
				asked += min(requests, band.Keys)
			} else {
				asked -= band.Keys * math.Expm1(-requests/band.Keys)
			}
		}
		return asked > keys
	})
	return seconds
}

// Residents picks n keys to be in memory, most popular first, and gives their sizes as a share of their
// mean. Each of the numbers returned stands for weight ranks.
func (p *Popularity) Residents(n int, weight float64) (numbers []uint64, sizes []float64) {
	var all, rank, passed, total float64
	for _, band := range p.Bands {
		all += band.Resident
	}
	next := uint64(0)
	for i, band := range p.Bands {
		passed += band.Resident
		next = max(next, uint64(rank/weight))
		for len(numbers) < n && (float64(len(numbers))+0.5 < passed/all*float64(n) || i == len(p.Bands)-1) {
			numbers, sizes = append(numbers, next), append(sizes, band.Size)
			next, total = next+1, total+band.Size
		}
		rank += band.Keys
	}
	for i := range sizes {
		sizes[i] *= float64(n) / total
	}
	return numbers, sizes
}

// Draw is the state of a Popularity in one run.
type Draw struct {
	// Requests is the rate that is left after Limit.
	Requests float64

	bands []Band
	// By band: upTo is the requests of this one and those before, first its first rank, and turn how
	// many of its ranks have had their turn.
	upTo, first, turn []float64
}

// Draw starts a run.
func (p *Popularity) Draw() Draw {
	n := len(p.Bands)
	d := Draw{bands: p.Bands, upTo: make([]float64, n), first: make([]float64, n), turn: make([]float64, n)}
	var rank float64
	for i, band := range p.Bands {
		d.first[i], rank = rank, rank+band.Keys
	}
	return d
}

// Limit drops the requests that would ask for a key more often than rate.
func (d *Draw) Limit(rate float64) {
	d.Requests = 0
	for i, band := range d.bands {
		d.Requests += min(band.Requests, rate*band.Keys)
		d.upTo[i] = d.Requests
	}
}

// Next turns a random number from 0 to 1 into the key that is asked for, which stands for weight ranks,
// and its size.
func (d *Draw) Next(random, weight float64) (number uint64, size float64) {
	at := random * d.Requests
	i, _ := slices.BinarySearch(d.upTo[:len(d.upTo)-1], at)
	band, before := &d.bands[i], 0.0
	if i > 0 {
		before = d.upTo[i-1]
	}
	rank := band.Keys * (at - before) / max(d.upTo[i]-before, math.SmallestNonzeroFloat64)
	if band.InTurn {
		// The turns run from the last rank down, as the first ranks are those that were used last.
		d.turn[i] = math.Mod(d.turn[i]+weight, band.Keys)
		rank = band.Keys - d.turn[i]
	}
	return uint64((d.first[i] + rank) / weight), band.Size
}

// solve leaves in x the value from low to high at which tooHigh starts to hold.
func solve(x *float64, low, high float64, tooHigh func() bool) {
	for high > low*1.002 {
		if *x = math.Sqrt(low * high); tooHigh() {
			high = *x
		} else {
			low = *x
		}
	}
	*x = low
}
