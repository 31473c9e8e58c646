package trend

import (
	"math"
	"slices"
)

// evenDays returns the series as it would be if the daily cycle were as high on each day. Busy and quiet
// days, and weekends, then no longer pass for changes in the level. The peaks stay as they were read.
func evenDays(daily *fit) *grid {
	_, profile := daily.parts()
	cycle, low := daily.smoothed(profile)
	// Days are cut where the cycle is lowest, so that they meet whatever their heights.
	number := func(i int) float64 { return math.Floor((daily.t[i] - daily.start - low) / day) }
	type span struct{ from, to int }
	var partial []span
	var heights, slopes []float64
	even := *daily.grid
	even.y = slices.Clone(daily.y)
	flatten := func(d span, height float64) {
		for i := d.from; i < d.to; i++ {
			even.y[i] -= (height - 1) * cycle[i]
		}
	}
	for from, to := 0, 0; from < len(cycle); from = to {
		for to < len(cycle) && number(to) == number(from) {
			to++
		}
		if float64(to-from)*daily.step < 0.85*day {
			partial = append(partial, span{from, to})
			continue
		}
		height, slope, _ := regress(daily.y[from:to], cycle[from:to], daily.t[from:to])
		heights, slopes = append(heights, height), append(slopes, slope)
		flatten(span{from, to}, height)
	}
	if len(heights) < 2 {
		return daily.grid
	}
	// Part of a day cannot tell a high cycle from new growth, so it gets no height that whole days had not.
	for _, d := range partial {
		c, t, y := centred(cycle[d.from:d.to]), centred(daily.t[d.from:d.to]), daily.y[d.from:d.to]
		slope := slopes[0]
		if d.from > len(cycle)/2 {
			slope = slopes[len(slopes)-1]
		}
		if size := dot(c, c); size > 0 {
			height := (dot(c, y) - slope*dot(c, t)) / size
			flatten(d, min(max(height, 0.9*slices.Min(heights)), 1.1*slices.Max(heights)))
		}
	}
	return &even
}

// smoothed gives each bin's place in the daily cycle, above its lowest point, and the time of that point.
func (f *fit) smoothed(profile []float64) (cycle []float64, low float64) {
	n := len(profile)
	around := func(reach int) []float64 {
		means := make([]float64, n)
		for p := range means {
			var bins float64
			for q := p - reach + n; q <= p+reach+n; q++ {
				means[p], bins = means[p]+profile[q%n]*f.counts[q%n], bins+f.counts[q%n]
			}
			means[p] /= max(bins, 1)
		}
		return means
	}
	near, wide := around(n/72), around(n/8)
	floor := slices.Min(near)
	for _, p := range f.phase {
		cycle = append(cycle, near[p]-floor)
	}
	return cycle, float64(slices.Index(wide, slices.Min(wide))) * day / float64(n)
}

// partOfADay reports whether a series too short to repeat has turned, and bends as a daily wave about
// one level does. Straight growth could be the rising part of such a wave too, but nothing shows it.
func (f *fit) partOfADay() bool {
	if f.period > 0 || f.span() < 3*hour || f.span() >= leastDays {
		return false
	}
	const turn = 2 * math.Pi / day
	sines, cosines := make([]float64, len(f.t)), make([]float64, len(f.t))
	for i, t := range f.t {
		sines[i], cosines[i] = math.Sincos((t - f.start) * turn)
	}
	a, b, squares := regress(f.y, sines, cosines)
	squares += f.freedom() * f.grain * f.grain
	// The wave turns twice a day.
	turned := math.Mod(math.Atan2(a, b)/turn+day, day/2)
	line := newFit(f.grid, f.season).with(term{})
	return turned < f.span() && squares <= 1.15*f.squares() && line.squares() > 1.3*squares
}

// regress fits y as a constant and multiples of u and v, and returns those and the squared error.
func regress(y, u, v []float64) (a, b, squares float64) {
	y, u, v = centred(y), centred(u), centred(v)
	uu, uv, vv, uy, vy := dot(u, u), dot(u, v), dot(v, v), dot(u, y), dot(v, y)
	if size := uu*vv - uv*uv; size > 0 {
		a, b = (uy*vv-vy*uv)/size, (vy*uu-uy*uv)/size
	}
	return a, b, dot(y, y) - a*uy - b*vy
}

func centred(values []float64) []float64 {
	middle, out := mean(values), make([]float64, len(values))
	for i, v := range values {
		out[i] = v - middle
	}
	return out
}

// wavers reports whether a few hours of growth have changed their pace, or follow a slow fall. A leak is
// straight as a rule, and the morning of a daily cycle is not.
func (s *stretch) wavers() bool {
	if s.span() < 2*hour || s.span() >= leastDays || s.end-s.t[s.pace] >= 6*hour {
		return false
	}
	return slices.ContainsFunc(s.curve.pieces, func(p piece) bool {
		pace := p.slope / s.rate
		return p.last-p.first >= 2 && math.Abs(p.slope)*s.seconds(p) > s.gain()/20 && (pace < 0.7 || pace > 1.4)
	})
}
