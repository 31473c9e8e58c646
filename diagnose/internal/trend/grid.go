package trend

import (
	"cmp"
	"math"
	"slices"
)

// mostBins bounds the work of a fit, whatever the length of the series.
const mostBins = 750

// grid is a series in bins of equal length, so that a densely read part weighs no more than the rest.
// Empty bins are left out.
type grid struct {
	// t and y are each bin's means, and peak its highest point.
	t, y, peak []float64
	// slot is each bin's number.
	slot             []int
	start, end, step float64
	// grain is the least difference that means anything.
	grain, rounding float64
}

func newGrid(in Input) *grid {
	points := in.Points
	g := &grid{start: points[0].T, end: points[len(points)-1].T, rounding: in.Rounding}
	g.step = binLength(points)
	count := 0.0
	for _, p := range points {
		slot, last := int((p.T-g.start)/g.step+0.5), len(g.t)-1
		if last < 0 || slot != g.slot[last] {
			g.t, g.y, g.peak, g.slot, count = append(g.t, p.T), append(g.y, p.Y), append(g.peak, p.Y), append(g.slot, slot), 1
			continue
		}
		count++
		g.t[last] += (p.T - g.t[last]) / count
		g.y[last] += (p.Y - g.y[last]) / count
		g.peak[last] = max(g.peak[last], p.Y)
	}
	g.grain = max(4<<10, 0.4*in.Rounding, 0.0015*(slices.Max(g.y)-slices.Min(g.y)))
	return g
}

func (g *grid) span() float64 { return g.end - g.start }

// binLength is the step in which most of the time was read, or a round one that gives few enough bins.
func binLength(points []Point) float64 {
	steps := make([]float64, len(points)-1)
	for i := range steps {
		steps[i] = points[i+1].T - points[i].T
	}
	span := sum(steps)
	slices.SortFunc(steps, func(a, b float64) int { return cmp.Compare(b, a) })
	// The few longest steps may be gaps.
	steps = steps[min(len(steps)/3, 20):]
	half, usual := sum(steps)/2, 0.0
	for _, usual = range steps {
		if half -= usual; half <= 0 {
			break
		}
	}
	least := max(0.9*usual, span/mostBins)
	for _, round := range []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, hour, 2 * hour, 3 * hour, 4 * hour, 6 * hour} {
		if round >= least && round <= 3*least {
			return round
		}
	}
	return max(usual, span/mostBins, 1e-3)
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func mean(values []float64) float64 { return sum(values) / float64(max(len(values), 1)) }

func dot(a, b []float64) (total float64) {
	for i, v := range a {
		total += v * b[i]
	}
	return total
}

func quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	at := share * float64(len(sorted)-1)
	below := int(at)
	return sorted[below] + (at-float64(below))*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// scatter estimates a standard deviation, and is not swayed by outliers.
func scatter(values []float64) float64 {
	middle, distances := median(values), make([]float64, len(values))
	for i, v := range values {
		distances[i] = math.Abs(v - middle)
	}
	return 1.4826 * median(distances)
}

// variation is the standard deviation as a share of the mean.
func variation(values []float64) float64 {
	m, squares := mean(values), 0.0
	for _, v := range values {
		squares += (v - m) * (v - m)
	}
	return math.Sqrt(squares/float64(max(len(values)-1, 1))) / m
}

func differences(values []float64) []float64 {
	d := make([]float64, len(values)-1)
	for i := range d {
		d[i] = values[i+1] - values[i]
	}
	return d
}
