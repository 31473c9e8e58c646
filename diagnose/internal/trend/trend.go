// Package trend tells the shape of memory over time, and projects growth to a limit. It knows only
// seconds and bytes.
//
// A series is fitted as straight pieces and steps, on top of a cycle where there is one. A piece is
// added only if it explains more than noise that wanders could. Growth in bursts is counted apart.
package trend

import (
	"math"
	"slices"
)

// Point is the memory Y at the time T.
type Point struct{ T, Y float64 }

// Input is one series, oldest first.
type Input struct {
	Points []Point
	// Rounding is the unit to which the values were rounded, or 0.
	Rounding float64
	// Restarts are the times of the first points after each restart.
	Restarts []float64
}

// Shape is what a series does.
type Shape int

// The shapes.
const (
	Steady Shape = iota
	// Growing goes on at a pace that does not slacken.
	Growing
	// Slowing grows toward a level, and Refilling back toward one that it had before.
	Slowing
	Refilling
	// Levelled slowed until it was flat, and Stopped grew evenly and then no more.
	Levelled
	Stopped
	Step
	Burst
	Cycle
	Falling
)

// Result describes a series. Times are those of its points.
type Result struct {
	Shape Shape
	// Began and Ended bound the growth, step, burst or fall, and Bytes is its size.
	Began, Ended, Bytes float64
	// Underway is set when it may have begun before the series did.
	Underway bool
	// Wavers is set for growth that is as likely the rising part of a daily cycle.
	Wavers bool
	// Rate is in bytes a second.
	Rate float64
	// Period and Swing describe a cycle. One that keeps no time has no Period.
	Period, Swing float64
	// Bursts counts those that growth came in, each of about BurstBytes, BurstEvery seconds apart.
	Bursts                 int
	BurstBytes, BurstEvery float64

	// reaches is nil unless growth goes on.
	reaches func(limit float64) Span
}

// Span is a time in seconds from the last point, with its range.
type Span struct{ Value, Low, High float64 }

// FewestPoints are enough to tell growth from a blip.
const FewestPoints = 6

const (
	hour = 3600.0
	day  = 24 * hour
	week = 7 * day
	// leastDays is the time in which a daily cycle is seen to repeat.
	leastDays = 1.3 * day
	// leastGrowth is more than an idle server's memory wanders, or looking at it adds.
	leastGrowth = 128 << 10
)

// Of describes a series of at least FewestPoints.
func Of(in Input) Result {
	g := newGrid(in)
	if len(g.t) < FewestPoints {
		return g.closerLook(in, Result{})
	}
	f := bestFit(g)
	result, found := inBursts(f)
	switch {
	case !found:
		if result = describe(f, in.Restarts); result.Shape != Steady && result.Shape != Cycle && f.partOfADay() {
			return Result{Shape: Cycle, Swing: slices.Max(g.y) - slices.Min(g.y)}
		}
	case result.Shape == Stopped:
		// The end of the bursts is not the end of growth that goes on beneath them.
		if beneath := describe(f, in.Restarts); beneath.Shape == Growing && beneath.Underway && beneath.Bytes > result.Bytes/2 {
			result = beneath
		}
	}
	if f.risesAtTheEnd() {
		return g.closerLook(in, result)
	}
	return result
}

// closerLook finds growth that is too recent to show among the bins of a long series.
func (g *grid) closerLook(in Input, whole Result) Result {
	const bins = 32
	from := g.end - bins*g.step
	if len(g.t) < FewestPoints {
		from = g.end - g.step
	}
	first := len(in.Points)
	for first > 0 && in.Points[first-1].T >= from {
		first--
	}
	if binned, _ := slices.BinarySearch(g.t, from); first == 0 || len(in.Points)-first < max(FewestPoints, len(g.t)-binned+3) {
		return whole
	}
	in.Points = in.Points[first:]
	recent := Of(in)
	began, _ := slices.BinarySearch(g.t, recent.Began)
	if recent.Shape == Growing && recent.Rate > 3*whole.Rate && g.unusual(recent.Bytes, began, len(g.t)) && (recent.Bytes > whole.Swing || g.atItsHighest()) {
		recent.Wavers = recent.Wavers && g.span() < leastDays
		return recent
	}
	return whole
}

func (g *grid) atItsHighest() bool {
	last := len(g.peak) - 1
	return g.peak[last] > quantile(g.peak[:last*9/10], 1)+leastGrowth
}

// Reaches says when the first peak reaches the limit. It does not look further ahead than a thousand
// times the growth that was seen.
func (r *Result) Reaches(limit float64) (Span, bool) {
	const farthest, years = 1000, 3 * 365 * day
	if r.reaches == nil {
		return Span{}, false
	}
	s, seen := r.reaches(limit), r.Ended-r.Began
	if !(s.Value <= min(farthest*seen, years)) {
		return Span{}, false
	}
	// The pace of a few minutes says less about hours than its own steadiness suggests.
	doubt := 1 + 0.15*math.Log10(max(s.Value/seen, 1))
	return Span{s.Value, min(s.Low, s.Value) / doubt, min(max(s.High, s.Value)*doubt, 10*years)}, true
}
