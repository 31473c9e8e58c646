package workload

import (
	"math"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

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
