package trend

import (
	"math"
	"slices"
)

// rise is a run of bins in which memory went up sharply.
type rise struct {
	first, last int
	// floor is the level before it, size how far it went up, and gain what was left at the next.
	floor, size, gain float64
}

// inBursts describes growth that comes as a staircase, whose steps need keep no time.
func inBursts(f *fit) (Result, bool) {
	c := newCurve(f)
	plain, found := lastingRises(c, c.y)
	var r Result
	if found {
		// What mostly goes again, and on time, is a cycle that the fit has in hand.
		r = describeBursts(c, plain, c.y, nil)
		found = c.period == 0 || math.Abs(overshoot(plain)) < 0.3*r.BurstBytes && (!c.keepsTheCalendar() || c.period < 2.5*r.BurstEvery)
	}
	if c.period == 0 || found && !c.keepsTheCalendar() {
		return r, found
	}
	y := c.adjusted(c.y)
	rises, beneath := lastingRises(c, y)
	// The fit can see bursts that noise hides from one bin to the next.
	if fitted, clear := lastingRises(c, c.level); clear && (found || beneath) && len(fitted) > len(rises) {
		rises, y, beneath = fitted, c.level, true
	}
	// Bursts that come about daily are partly taken for the cycle, and are then more alike with it left in.
	if !beneath || found && (len(rises) < len(plain) || unevenness(rises) > unevenness(plain)+0.05) {
		return r, found
	}
	r, cycle := describeBursts(c, rises, y, c.profile), c.cycle()
	r.Period, r.Swing = cycle.Period, cycle.Swing
	return r, true
}

func (s *season) keepsTheCalendar() bool { return s.period == day || s.period == week }

func gainsOf(rises []rise) (gains []float64) {
	for _, r := range rises {
		gains = append(gains, r.gain)
	}
	return gains
}

func unevenness(rises []rise) float64 { return variation(gainsOf(rises)) }

// sharpRises finds where memory went up by far more than usual within so many bins.
func sharpRises(c *curve, y []float64, within int) (rises []rise) {
	moves := make([]float64, len(y)-within)
	for i := range moves {
		moves[i] = y[i+within] - y[i]
	}
	usual := median(moves)
	// Bursts may fill nearly half of the bins, so the noise is taken from the moves below the median.
	sharp := max(3.2*(usual-quantile(moves, 0.1)), 4*c.grain, 1.5*c.rounding, leastGrowth/8)
	for i, move := range moves {
		if move-usual < sharp || c.t[i+within]-c.t[i] > float64(within+2)*c.step {
			continue
		}
		if n := len(rises); n > 0 && rises[n-1].last >= i {
			rises[n-1].last = i + within
		} else {
			rises = append(rises, rise{first: i + 1, last: i + within})
		}
	}
	for i := range rises {
		r := &rises[i]
		r.size = y[r.last] - y[r.first-1]
	}
	return rises
}

// setGains measures each rise's floor and gain.
func setGains(rises []rise, y []float64) {
	const settled = 5
	level := func(from, to int) float64 { return median(y[max(from+(to-from)/2, to-settled):to]) }
	from := 0
	for i := range rises {
		rises[i].floor, from = level(from, rises[i].first), rises[i].last
	}
	next := level(from, len(y))
	for i := len(rises) - 1; i >= 0; i-- {
		rises[i].gain, next = next-rises[i].floor, rises[i].floor
	}
}

// lastingRises returns the rises that stayed, if they are several and make up most of the growth.
// A burst that takes some bins may stand out from the noise only as a whole, so the look that finds
// the most is taken.
func lastingRises(c *curve, y []float64) (best []rise, found bool) {
	for within := 1; within <= 3; within++ {
		if rises, enough := lasting(c, y, sharpRises(c, y, within)); enough && len(rises) > len(best) {
			best, found = rises, true
		}
	}
	return best, found
}

func lasting(c *curve, y []float64, rises []rise) ([]rise, bool) {
	if len(rises) < 3 {
		return nil, false
	}
	var sizes []float64
	for _, r := range rises {
		sizes = append(sizes, r.size)
	}
	third := slices.Sorted(slices.Values(sizes))[len(sizes)-3]
	rises = slices.DeleteFunc(rises, func(r rise) bool { return r.size < min(third/8, third) })
	setGains(rises, y)
	passed := func(r rise) bool { return r.gain < max(r.size/4, 3*scatter(differences(y))) }
	// The last may yet go, if the one before it did.
	if n := len(rises); n > 1 && passed(rises[n-2]) {
		rises = rises[:n-1]
	}
	all := len(rises)
	if rises = slices.DeleteFunc(rises, passed); len(rises) < 3 {
		return nil, false
	}
	var sharply, gained float64
	var bins int
	for _, r := range rises {
		sharply, gained, bins = sharply+min(r.size, r.gain), gained+r.gain, bins+r.last-r.first+1
	}
	last := rises[len(rises)-1]
	kept := median(y[max(last.last, len(y)-5):]) - rises[0].floor
	evenly := variation(intervals(c, rises)) < 0.3
	return rises, (len(rises) > 3 || evenly && all == 3) && gained >= 2*leastGrowth &&
		sharply >= 0.6*kept && kept >= 0.7*gained && 2*(bins-(last.last-last.first+1)) <= last.first-rises[0].first
}

func intervals(c *curve, rises []rise) []float64 {
	var times []float64
	for _, r := range rises {
		times = append(times, c.t[r.first])
	}
	return differences(times)
}

// overshoot is how much of a typical burst goes again.
func overshoot(rises []rise) float64 {
	var over []float64
	for _, r := range rises[:len(rises)-1] {
		over = append(over, r.size-r.gain)
	}
	return median(over)
}

func describeBursts(c *curve, all []rise, y, profile []float64) Result {
	const recent = 30
	rises := all[max(len(all)-recent, 0):]
	last, over := rises[len(rises)-1], overshoot(rises)
	gains := gainsOf(rises)
	// The last has not had its time if it is still going on, or if bursts change as they settle.
	after := last.floor + last.gain
	if last.last == len(y)-1 || math.Abs(over) > 0.2*median(gains) {
		gains = gains[:len(gains)-1]
		after = last.floor + mean(gains)
	}
	// One load far larger than the rest is a step, and no part of the pace.
	typical := median(gains)
	gains = slices.DeleteFunc(gains, func(gain float64) bool { return gain > 6*typical })

	waits, since := intervals(c, rises), c.end-c.t[last.first]
	r := Result{
		Shape: Growing, Began: c.t[all[0].first], Ended: c.end, Bytes: last.floor + last.gain - all[0].floor,
		Bursts: len(all), BurstBytes: mean(gains), BurstEvery: mean(waits),
	}
	r.Underway, r.Rate = r.Began-c.start <= 1.2*slices.Max(waits), r.BurstBytes/r.BurstEvery
	irregular := variation(waits)
	if since > max(r.BurstEvery*(2+3*irregular), 1.3*slices.Max(waits)) {
		r.Shape, r.Ended = Stopped, c.t[last.last]
		return r
	}
	over += c.crest()
	spread, seen := math.Hypot(irregular, variation(gains)), float64(len(waits))
	r.reaches = func(limit float64) Span {
		// The less they keep time, the less the wait so far says about the next.
		next := max(r.BurstEvery-since, min(irregular, 1)*r.BurstEvery, c.step)
		needed := func(above float64) float64 { return max(math.Ceil((limit-after-over-above)/r.BurstBytes), 1) }
		bursts := needed(0)
		seconds := next + (bursts-1)*r.BurstEvery
		if profile != nil {
			bursts = needed(slices.Max(profile))
			seconds = c.firstInCycle(func(phase int) float64 { return next + (needed(profile[phase])-1)*r.BurstEvery })
		}
		doubt := 1.05 * math.Exp((2+3/seen)*spread*math.Sqrt(1/seen+1/bursts))
		cycle := 0.0
		if profile != nil {
			cycle = c.period
		}
		return Span{seconds, max(seconds/doubt-r.BurstEvery-cycle/2, 0), seconds*doubt + r.BurstEvery + cycle}
	}
	return r
}

// crest is how far the highest points stand above the level between bursts.
func (c *curve) crest() float64 {
	above := make([]float64, len(c.y))
	for i := range above {
		above[i] = c.peak[i] - c.y[i]
	}
	return median(above) + scatter(differences(c.adjusted(c.y)))
}
