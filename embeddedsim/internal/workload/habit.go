package workload

import (
	"cmp"
	"math"
	"slices"
)

// habit is one way for keys to be used: every gap seconds, either at random or by the clock. With an
// infinite gap they are used once. Any traffic is taken to be a mixture of habits.
type habit struct {
	gap     float64
	regular bool
}

var once = habit{gap: math.Inf(1)}

// unusedAt is the chance that a key goes unused for so many seconds after a use.
func (h habit) unusedAt(age float64) float64 {
	const wobble = 0.06
	if h.regular {
		return min(max(0.5+(1-age/h.gap)/(2*wobble), 0), 1)
	}
	return math.Exp(-age / h.gap)
}

// unusedOver is the integral of unusedAt.
func (h habit) unusedOver(from, to float64) float64 {
	const points = 8
	switch {
	case h == once:
		return to - from
	case !h.regular:
		return h.gap * h.unusedAt(from) * -math.Expm1((from-to)/h.gap)
	}
	var sum float64
	for i := range points {
		sum += h.unusedAt(from + (to-from)*(float64(i)+0.5)/points)
	}
	return sum * (to - from) / points
}

// stay is what takes a key out of memory. Sampled LRU spares it until it has been idle for safe seconds,
// and from then on takes a share of such keys each second, the hazard.
type stay struct {
	safe, hazard float64
	// ttls are equally likely, and infinite for none. They run from the write, or if renewed from the last use.
	ttls    []float64
	renewed bool
}

func stayOf(g *Group, safe, hazard float64) stay {
	s := stay{safe: safe, hazard: hazard, ttls: []float64{math.Inf(1)}, renewed: g.Renewed}
	if g.HasTTL() {
		s.ttls = evenly(g.ShortestTTL, g.LongestTTL).Slices(4)
	}
	return s
}

func (s stay) evictionAge() float64 { return s.safe + 1/s.hazard }

func (s stay) spared(age float64) float64 {
	if age <= s.safe {
		return 1
	}
	return math.Exp(-s.hazard * (age - s.safe))
}

// present is the chance that a key is still in memory, when it has gone unused for so many seconds.
func (s stay) present(h habit, age float64) float64 {
	// Each write is followed by the hits that fit in its TTL, and only the early ones leave time for this age.
	var early, all float64
	for _, ttl := range s.ttls {
		uses := func(seconds float64) float64 {
			switch {
			case s.renewed:
				return 1
			case h.regular:
				return 1 + math.Floor(seconds/h.gap)
			}
			return 1 + seconds/h.gap
		}
		if math.IsInf(ttl, 1) {
			return s.spared(age)
		}
		if all += uses(ttl); age < ttl {
			early += uses(ttl - age)
		}
	}
	return s.spared(age) * early / all
}

// turnover is what comes of one request a second.
type turnover struct {
	// absent of the requests find no key, and evicted of them since it was evicted. held keys are in memory.
	absent, evicted, held float64
}

func (t turnover) plus(other turnover, requests float64) turnover {
	return turnover{t.absent + other.absent*requests, t.evicted + other.evicted*requests, t.held + other.held*requests}
}

func (s stay) turnover(h habit) turnover {
	var uses, seconds, evictions float64
	for _, ttl := range s.ttls {
		used, lasted, evicted := s.life(h, min(ttl, endless))
		uses, seconds, evictions = uses+used, seconds+lasted, evictions+evicted
	}
	return turnover{float64(len(s.ttls)) / uses, evictions / uses, seconds / uses}
}

// life gives a written key's mean uses and seconds in memory, and the chance that eviction ends it.
func (s stay) life(h habit, ttl float64) (uses, seconds, evicted float64) {
	if s.renewed && h.gap < ttl && h.regular {
		ttl = endless
	} else if s.renewed && !h.regular {
		return s.renewedLife(h, ttl)
	}
	if h.regular {
		lost, turns := max(1-s.spared(h.gap), 1/endless), 1+math.Floor(ttl/h.gap)
		evicted = -math.Expm1(turns * math.Log1p(-lost))
		uses = evicted / lost
		if seconds = (uses-1)*h.gap + min(h.gap, s.evictionAge(), ttl); ttl <= s.safe {
			evicted = 0
		}
		return uses, min(seconds, ttl), evicted
	}
	seconds = ttl
	if ttl > s.safe {
		unlimited := s.evictionAge()
		if h != once {
			unlimited = min(h.gap*math.Expm1(s.safe/h.gap+math.Log1p(1/(h.gap*s.hazard))), endless*endless)
		}
		// What follows the safe time is near enough exponential.
		rest := max(unlimited-s.safe, 1/endless)
		evicted = -math.Expm1((s.safe - ttl) / rest)
		seconds = s.safe + rest*evicted
	}
	return 1 + seconds/h.gap, seconds, evicted
}

// renewedLife is life for keys that are used at random, and last until one gap is too long.
func (s stay) renewedLife(h habit, ttl float64) (uses, seconds, evicted float64) {
	held := h.unusedOver(0, min(s.safe, ttl))
	if ttl > s.safe {
		leaving := 1/h.gap + s.hazard
		atRisk := h.unusedAt(s.safe) * -math.Expm1(leaving*(s.safe-ttl)) / leaving
		held, evicted = held+atRisk, s.hazard*atRisk
	}
	lost := max(evicted+h.unusedAt(ttl)*s.spared(ttl), 1/endless)
	return 1 / lost, held / lost, evicted / lost
}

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
