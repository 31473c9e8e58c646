package workload

import (
	"cmp"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// mixture is traffic as requests a second in each habit.
type mixture struct {
	habits   []habit
	requests []float64
	// sizes is the mean size of each habit's keys, as a share of the mean of those in memory.
	sizes []float64
}

func (x *mixture) turnover(s stay) (sum turnover) {
	for i, h := range x.habits {
		sum = sum.plus(s.turnover(h), x.requests[i])
	}
	return sum
}

// reaching is the keys a second that come to have gone unused for so many seconds.
func (x *mixture) reaching(age float64) (rate float64) {
	for i, h := range x.habits {
		rate += x.requests[i] * h.unusedAt(age)
	}
	return rate
}

// hasten makes everything happen so many times as fast.
func (x *mixture) hasten(factor float64) {
	for i := range x.habits {
		x.habits[i].gap /= factor
		x.requests[i] *= factor
	}
}

// bands gives the keys behind each habit that matters, most popular first.
func (x *mixture) bands(s stay) (bands []Band) {
	const negligible = 1e-4
	all := x.turnover(s)
	for i, h := range x.habits {
		own := turnover{}.plus(s.turnover(h), x.requests[i])
		if own.held > negligible*all.held || own.absent > negligible*all.absent {
			bands = append(bands, Band{Keys: min(x.requests[i]*h.gap, endless), Requests: x.requests[i], Resident: own.held, InTurn: h.regular || h == once, Size: x.sizes[i]})
		}
	}
	slices.SortStableFunc(bands, func(a, b Band) int { return cmp.Compare(b.Requests/b.Keys, a.Requests/a.Keys) })
	return bands
}

// sightings is what was seen of one group's keys.
type sightings struct {
	// found is the idle times of a fair sample, in Found. Each of its keys stands for weight.
	found  []sighting
	weight float64
	// meanBytes is the mean size of those found. Ages below trusted are not thinned by anything unknown.
	meanBytes, trusted float64
	// followed is a panel's life table, or empty.
	followed []diagnose.ReuseAge
	stay     stay
	// arrivals is the new keys a second, as sure as a count of arrivalsSeen.
	arrivals, arrivalsSeen float64
	// uses is the group's part of the requests a second that the server counted.
	uses float64
}

type sighting struct {
	from, to float64
	diagnose.Amount
}

// horizon is the longest reuse time that shows.
func (s *sightings) horizon() float64 {
	// A row must have been watched for as long as this many keys take to cross it.
	const fewKeys = 20
	horizon := s.trusted
	for _, row := range s.followed {
		if row.Watched.Keys >= fewKeys*float64(row.To-row.From) {
			horizon = max(horizon, float64(row.To))
		}
	}
	return horizon
}

// likelihood is the sum of count × log(weights · x) over its terms, less expected · x.
type likelihood struct {
	terms    []term
	expected []float64
}

type term struct {
	count   float64
	weights []float64
}

// likelihood scores rates of requests in the habits, in sampled keys a second. count tells a sighting's weight.
func (s *sightings) likelihood(habits []habit, count func(diagnose.Amount) float64, withArrivals bool) *likelihood {
	l := &likelihood{expected: make([]float64, len(habits))}
	add := func(count float64, poisson bool, of func(habit) float64) {
		weights := make([]float64, len(habits))
		for i, h := range habits {
			if weights[i] = of(h); poisson {
				l.expected[i] += weights[i]
			}
		}
		if count != 0 {
			l.terms = append(l.terms, term{count, weights})
		}
	}
	for _, row := range s.found {
		if row.to <= s.trusted {
			add(count(row.Amount), true, func(h habit) float64 {
				return h.unusedOver(row.from, row.to) * s.stay.present(h, (row.from+row.to)/2)
			})
		}
	}
	if withArrivals && s.arrivalsSeen > 0 {
		add(s.arrivalsSeen, true, func(h habit) float64 { return s.stay.turnover(h).absent * s.weight * s.arrivalsSeen / s.arrivals })
	}
	// Of the keys that come to a row, some are used in it and the rest go on. Only the difference between
	// those that go on and those that come to the next row needs a term.
	var passed, passedAt float64
	reach := func(age, keys float64) { add(keys, false, func(h habit) float64 { return h.unusedAt(age) }) }
	for _, row := range s.followed {
		if row.Watched.Keys == 0 {
			continue
		}
		from, to, came, used := crossing(row, count)
		if passedAt != from {
			reach(passedAt, passed)
			passed = 0
		}
		reach(from, passed-came)
		add(used, false, func(h habit) float64 { return h.unusedAt(from) - h.unusedAt(to) })
		passed, passedAt = came-used, to
	}
	reach(passedAt, passed)
	return l
}

// crossing gives the keys that came to a row and those that were used in it, between two ages.
func crossing(row diagnose.ReuseAge, count func(diagnose.Amount) float64) (from, to, came, used float64) {
	const many, nearlyAll = 0.4, 0.8
	from, to, used = float64(row.From), float64(row.To), count(row.Used)
	width := to - from
	if came = count(row.Watched) / width; row.Used.Keys*width < many*row.Watched.Keys {
		// The time watched allows for keys that joined or left the panel within the row.
		return from, to, max(came+used/2, used), used
	}
	// Where many are used, they may all be at about one age, and the time watched tells which.
	share := row.Used.Keys / (row.Used.Keys + row.Passed)
	if mean := (row.Watched.Keys - row.Passed*width) / row.Used.Keys; share > nearlyAll && mean > 0 && mean < width {
		from, to = from+max(2*mean-width, 0), from+min(2*mean, width)
	}
	return from, to, used / share, used
}

// maximise improves x in place, by steps that never lower the likelihood, and returns its logarithm. A
// bounded number of steps from a smooth start leaves alone what the sightings cannot tell apart.
func (l *likelihood) maximise(x []float64, steps int) (score float64) {
	const tiny = 1e-100
	up, down := make([]float64, len(x)), make([]float64, len(x))
	for step := range steps {
		clear(up)
		copy(down, l.expected)
		for _, t := range l.terms {
			sum := max(dot(t.weights, x), tiny)
			side, share := up, t.count/sum
			if t.count < 0 {
				side, share = down, -share
			}
			for i, weight := range t.weights {
				side[i] += share * weight
			}
			if step == steps-1 {
				score += t.count * math.Log(sum)
			}
		}
		if step == steps-1 {
			break
		}
		for i := range x {
			if down[i] > 0 {
				x[i] = max(x[i]*up[i]/down[i], tiny)
			}
		}
	}
	return score - dot(l.expected, x)
}

func dot(a, b []float64) (sum float64) {
	for i, value := range a {
		sum += value * b[i]
	}
	return sum
}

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
		sizes[i] = min(max(sizes[i]/counts[i], 1.0/most), most)
		keys := x.requests[i] * s.stay.turnover(h).held
		held, bytes = held+keys, bytes+keys*sizes[i]
	}
	for i := range sizes {
		sizes[i] *= held / bytes
	}
	return sizes
}
