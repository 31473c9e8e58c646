package trend

import (
	"math"
	"testing"
)

func read(span float64, memory func(t float64) float64) (in Input) {
	for t := 0.0; t <= span; t += 600 {
		in.Points = append(in.Points, Point{t, memory(t)})
	}
	return in
}

// wave is 0 at midnight, and 1 at noon.
func wave(t float64) float64 { return (1 - math.Cos(2*math.Pi*t/day)) / 2 }

func TestBusyAndQuietDaysDoNotChangeThePace(t *testing.T) {
	heights := []float64{1.1, 0.95, 1, 1.08, 0.9, 0.5, 0.45, 1}
	for _, daily := range []float64{0, 20 * mib} {
		r := Of(read(7.3*day, func(t float64) float64 { return gib + 600*mib*heights[int(t/day)]*wave(t) + daily*t/day }))
		if (r.Shape == Growing) != (daily > 0) || math.Abs(r.Rate*day-daily) > 0.05*daily {
			t.Errorf("%.0f MiB a day gave shape %d and %.1f", daily/mib, r.Shape, r.Rate*day/mib)
		}
	}
}

func TestAMorningIsNoLeak(t *testing.T) {
	for _, from := range []float64{-6, -3, 0} {
		for _, until := range []float64{5, 8, 11} {
			r := Of(read((until-from)*hour, func(t float64) float64 { return gib + 400*mib*wave(t+from*hour) }))
			if r.Shape == Growing && !r.Wavers {
				t.Errorf("the hours from %v to %v of a daily cycle are taken for a leak", from, until)
			}
		}
	}
	for _, began := range []float64{0, 5 * hour} {
		r := Of(read(8*hour, func(t float64) float64 { return gib + 50*mib*max(t-began, 0)/hour }))
		if r.Shape != Growing || r.Wavers {
			t.Errorf("a leak from %v s gave %+v", began, r)
		}
	}
}
