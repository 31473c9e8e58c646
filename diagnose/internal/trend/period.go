package trend

import (
	"math"
	"slices"
)

// bestFit tries the series without a cycle, with those of the calendar, and with any that it shows itself.
func bestFit(g *grid) *fit {
	// A term must cut the variance by about this share, and a cycle costs as much as a few terms.
	const termCost = 0.15
	best := fitTerms(g, newSeason(g, 0), manyTerms)
	cost := func(f *fit, cycle float64) float64 {
		return 2*math.Log(f.noise()) + termCost*(float64(len(f.terms))+cycle)
	}
	least := cost(best, 0)
	try := func(g *grid, s *season, cycleCost float64) *fit {
		// Many terms and a cycle that is seen a few times could fit anything between them.
		most := manyTerms
		if s.period != day && g.span() < 4*s.period && len(s.counts) == len(s.slots) {
			most = fewTerms
		}
		f := fitTerms(g, s, most)
		// Until each part of the cycle has been seen twice, it can also trade a slope for steps.
		if line := fitTerms(g, s, 1); g.span() < 2*s.period && line.noise() < 1.3*f.noise() {
			f = line
		}
		if c := cost(f, cycleCost); c < least && f.freedom() >= float64(len(g.t))/8 && f.repeats() {
			best, least = f, c
		}
		return f
	}
	// What is seen only once or twice could as well be a step, so such a cycle costs more.
	doubt := func(period, enough float64) float64 { return 8 * max(enough-g.span()/period, 0) }
	var tried []float64
	if g.step <= day/4 && g.span() >= leastDays {
		daily := try(g, newSeason(g, day), 0.5+doubt(day, 1.9))
		if best.period == day && g.span() >= 6*day {
			try(g, findWeekend(best), 3)
		}
		if best.period > 0 && g.step <= 2*hour && g.span() >= 3*day {
			try(evenDays(daily), daily.season, 2)
		}
		tried = append(tried, day)
	}
	if g.step <= day && g.span() >= 1.2*week {
		try(g, newSeason(g, week), 4+2*doubt(week, 2))
		tried = append(tried, week)
	}
	line := newFit(g, newSeason(g, 0)).with(term{})
	for _, rough := range []*fit{line, line.extended().extended()} {
		period := findPeriod(rough)
		near := func(other float64) bool { return math.Abs(period/other-1) < 0.04 }
		if period >= 3*g.step && g.span() >= 2*period && !slices.ContainsFunc(tried, near) {
			try(g, newSeason(g, period), 2.5+doubt(period, 2.5))
			tried = append(tried, period)
		}
	}
	return best
}

// repeats is false for a cycle that is seen too seldom to be told from what it may stand in for: the
// bend of a curve, if it is slight, or one sudden change.
func (f *fit) repeats() bool {
	cycles := f.span() / f.period
	if (cycles >= 4 || f.period == day) && len(f.terms) <= 2*fewTerms {
		return true
	}
	_, profile := f.parts()
	swing := slices.Max(profile) - slices.Min(profile)
	if swing < 0.05*(slices.Max(f.y)-slices.Min(f.y)) {
		return false
	}
	if cycles >= 1.9 || f.period == day || len(f.counts) < len(f.slots) {
		return true
	}
	// The daily cycle may have edges of its own, so each slot is set against that of the day before.
	perDay, days := len(profile)/7, make([]float64, len(profile))
	for i := range days {
		days[i] = profile[i] - profile[(i+len(profile)-perDay)%len(profile)]
	}
	edges := differences(days)
	return max(slices.Max(edges), -slices.Min(edges)) < swing/4
}

// findWeekend places the two days that differ most from the other five. The series has no time zone.
func findWeekend(daily *fit) (best *season) {
	least := math.Inf(1)
	for weekend := 0.0; weekend < week; weekend += 2 * hour {
		s := workingWeek(daily.grid, weekend)
		if f := newFit(daily.grid, s).with(term{}); f.noise() < least {
			best, least = s, f.noise()
		}
	}
	return best
}

// findPeriod returns the time after which a fit's residual repeats, or 0.
func findPeriod(f *fit) float64 {
	const clear = 0.35
	likeness := autocorrelation(f)
	first := slices.IndexFunc(likeness, func(l float64) bool { return l < 0 })
	if first < 0 {
		return 0
	}
	// Multiples of the period are as alike as the period itself, so the first good peak is taken.
	highest := slices.Max(likeness[first:])
	lag := first + slices.IndexFunc(likeness[first:], func(l float64) bool { return l >= 0.8*highest })
	if highest < clear {
		return 0
	}
	for next := lag; next < len(likeness) && likeness[next] > highest/2; next++ {
		if likeness[next] > likeness[lag] {
			lag = next
		}
	}
	// An error in the period adds up over the cycles, so it is tuned to a fraction of a bin.
	rough := float64(lag) * f.step
	reach, fine := max(f.step, 0.03*rough), f.step*rough/f.span()/3
	best, least := rough, math.Inf(1)
	for offset := 0.0; offset <= reach; offset += fine {
		for _, period := range []float64{rough - offset, rough + offset} {
			s := newSeason(f.grid, period)
			left := s.centre(f.residual)
			if variance := dot(left, left) / float64(max(len(left)-len(s.counts), 1)); variance < 0.999*least {
				best, least = period, variance
			}
		}
	}
	return best
}

// autocorrelation gives the likeness of the residual to itself at each lag, up to half the series.
func autocorrelation(f *fit) []float64 {
	slots := f.slot[len(f.slot)-1] + 1
	values, present := make([]float64, slots), make([]float64, slots)
	for i, slot := range f.slot {
		values[slot], present[slot] = f.residual[i], 1
	}
	variance := f.squares() / float64(len(f.t))
	likeness := make([]float64, slots/2+1)
	for lag := range likeness {
		if pairs := dot(present[lag:], present); pairs >= float64(len(f.t))/5 {
			likeness[lag] = dot(values[lag:], values) / pairs / variance
		}
	}
	return likeness
}
