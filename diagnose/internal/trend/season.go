package trend

import "math"

// season puts each bin in a phase of a cycle. Without a cycle all are in one.
type season struct {
	period float64
	// slots divides the period evenly, and gives the phase of each part. Like days share their phases.
	slots []int
	// phase is that of each bin, and counts the bins in each phase.
	phase  []int
	counts []float64
}

func newSeason(g *grid, period float64) *season {
	slots := make([]int, max(int(math.Round(period/g.step)), 1))
	for i := range slots {
		slots[i] = i
	}
	return seasonOf(g, period, slots, len(slots))
}

// workingWeek has one kind of day for five days, and another for the two from weekend on.
func workingWeek(g *grid, weekend float64) *season {
	perDay := int(math.Round(day / g.step))
	slots := make([]int, 7*perDay)
	for i := range slots {
		if slots[i] = i % perDay; math.Mod(float64(i)*day/float64(perDay)-weekend+week, week) < 2*day {
			slots[i] += perDay
		}
	}
	return seasonOf(g, week, slots, 2*perDay)
}

func seasonOf(g *grid, period float64, slots []int, phases int) *season {
	s := &season{period, slots, make([]int, len(g.t)), make([]float64, phases)}
	for i, t := range g.t {
		if period > 0 {
			s.phase[i] = slots[min(int(math.Mod(t-g.start+g.step/2, period)/period*float64(len(slots))), len(slots)-1)]
		}
		s.counts[s.phase[i]]++
	}
	return s
}

// means returns the mean of each phase.
func (s *season) means(values []float64) []float64 {
	means := make([]float64, len(s.counts))
	for i, v := range values {
		means[s.phase[i]] += v / s.counts[s.phase[i]]
	}
	return means
}

// centre takes from each value the mean of its phase.
func (s *season) centre(values []float64) []float64 {
	means, centred := s.means(values), make([]float64, len(values))
	for i, v := range values {
		centred[i] = v - means[s.phase[i]]
	}
	return centred
}
