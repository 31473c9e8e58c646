package workload

import (
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// fit finds the mixture that best explains the sightings. With cycles, it may have regular habits.
func (s *sightings) fit(cycles bool) mixture {
	// Regular habits can follow any noise, so they must raise the score by more than chance would.
	const steps, noGain, clearGain = 600, 2.0, 20.0
	const shortestGap, gapRatio, cycleRatio = 0.4, 1.5, 1.07
	horizon := max(s.horizon(), 2)

	// The start is a power law, as most traffic is.
	var x mixture
	for gap := max(shortestGap, horizon/1e5); gap < 40*horizon; gap *= gapRatio {
		x.habits, x.requests = append(x.habits, habit{gap: gap}), append(x.requests, math.Pow(gap/horizon, -0.3))
	}
	x.habits, x.requests = append(x.habits, once), append(x.requests, 1)
	score := s.likelihood(x.habits, byKeys, true).maximise(x.requests, steps)

	smooth := x
	even, evenScore := s.fitEven(&x, horizon)
	// The counters vouch for a single habit when it accounts for all the requests.
	vouched := len(even.requests) > 0 && math.Abs(even.requests[len(even.requests)-1]*s.weight/s.uses-1) < 0.1
	if vouched && evenScore > score-2*noGain || len(s.followed) > 0 && evenScore > score-noGain {
		x = even
	}
	if cycles {
		// One look is tried for a cycle only when the counters suggest one.
		needed := clearGain
		if len(s.followed) == 0 {
			needed = 2 * noGain
		}
		wider, start := mixture{habits: slices.Clone(smooth.habits)}, smooth.reaching(horizon)/50
		for _, rate := range smooth.requests {
			wider.requests = append(wider.requests, rate+start)
		}
		longest := horizon
		if s.arrivalsSeen > 0 && s.stay.safe < horizon*2 {
			longest = max(longest, s.stay.evictionAge())
		}
		for gap := longest; gap > max(3, longest/30); gap /= cycleRatio {
			wider.habits, wider.requests = append(wider.habits, habit{gap, true}), append(wider.requests, start)
		}
		if s.likelihood(wider.habits, byKeys, true).maximise(wider.requests, steps) > score+needed {
			x = wider
		}
	}
	x.sizes = s.fitSizes(&x)
	for i := range x.requests {
		x.requests[i] *= s.weight
	}
	return x
}

// fitEven tries a single habit in the place of all but the hot ones. A mixture can only ever find keys more
// unequal than they are, so one that scores no better would understate what memory gives an evenly read cache.
func (s *sightings) fitEven(x *mixture, horizon float64) (best mixture, score float64) {
	const steps, gapRatio = 25, 1.04
	hot := 1.0
	if len(s.followed) > 0 {
		hot = horizon / 12
	}
	cold := slices.IndexFunc(x.habits, func(h habit) bool { return h.gap > hot })
	others := mixture{habits: x.habits[cold:], requests: x.requests[cold:]}
	mean := horizon / math.Log(others.reaching(0)/others.reaching(horizon))
	score = math.Inf(-1)
	for gap := mean / 1.3; gap < min(mean*1.3, endless); gap *= gapRatio {
		even := mixture{habits: append(x.habits[:cold:cold], habit{gap: gap}), requests: append(x.requests[:cold:cold], others.reaching(0))}
		if own := s.likelihood(even.habits, byKeys, true).maximise(even.requests, steps); own > score {
			best, score = even, own
		}
	}
	return best, score
}

func byKeys(a diagnose.Amount) float64 { return a.Keys }

// fitSizes fits the mixture once more with each key counted by its size. Where hot keys are larger than
// cold ones, their habits then come out larger.
func (s *sightings) fitSizes(x *mixture) []float64 {
	const steps = 100
	counts, sizes := slices.Clone(x.requests), slices.Clone(x.requests)
	s.likelihood(x.habits, byKeys, false).maximise(counts, steps)
	s.likelihood(x.habits, func(a diagnose.Amount) float64 { return a.Bytes / s.meanBytes }, false).maximise(sizes, steps)
	var held, bytes float64
	for i, h := range x.habits {
		const most = 1000
		if sizes[i] = min(max(sizes[i]/counts[i], 1.0/most), most); math.IsNaN(sizes[i]) {
			sizes[i] = 1
		}
		keys := x.requests[i] * s.stay.turnover(h).held
		held, bytes = held+keys, bytes+keys*sizes[i]
	}
	for i := range sizes {
		sizes[i] *= held / bytes
	}
	return sizes
}
