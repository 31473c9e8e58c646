package trend

import (
	"math"
	"slices"
)

// peaks returns, for each phase, how far the highest points usually stand above the level, and by how
// much those of the highest phase vary.
func (s *stretch) peaks() (peaks []float64, spread float64) {
	const recentCycles = 7
	from := s.t[s.pace]
	if s.period > 0 {
		from = s.end - recentCycles*s.period
	}
	above := make([][]float64, len(s.counts))
	for i, t := range s.t {
		if t >= from {
			above[s.phase[i]] = append(above[s.phase[i]], s.peak[i]-s.level[i])
		}
	}
	if s.period == 0 {
		return []float64{quantile(above[0], 0.9)}, 0
	}
	peaks = make([]float64, len(above))
	for p := range above {
		if peaks[p] = median(above[p]); len(above[p]) == 0 {
			peaks[p] = math.Inf(-1)
		}
	}
	spread = scatter(above[slices.Index(peaks, slices.Max(peaks))])
	lift := firstHighPeak(spread, s.rate*s.period)
	for p := range peaks {
		peaks[p] += lift
	}
	return peaks, spread
}

// firstHighPeak is how far the usual peak is below the limit by the time that one has most likely reached
// it. Where peaks vary by more than the level gains in a cycle, a high one gets there early.
func firstHighPeak(spread, gain float64) (lift float64) {
	for ; lift < 2*spread; lift += spread / 10 {
		none := 1.0
		for cycles := range 30 {
			none *= (1 + math.Erf((lift+float64(cycles)*gain)/spread/math.Sqrt2)) / 2
		}
		if none >= 0.48 {
			break
		}
	}
	return lift
}

// firstPeak is the seconds until the level, with its phase's peak on top, has used up the room.
func (s *stretch) firstPeak(peaks []float64, room, rate float64) float64 {
	if s.period == 0 {
		return max(room-peaks[0], 0) / rate
	}
	return s.firstInCycle(func(phase int) float64 { return max(room-peaks[phase], 0) / rate })
}

// firstInCycle is the seconds until a phase comes round that has been waited for long enough.
func (c *curve) firstInCycle(wait func(phase int) float64) float64 {
	soonest, length := math.Inf(1), c.period/float64(len(c.slots))
	for slot, phase := range c.slots {
		after := wait(phase)
		// A phase that was never read has no peak.
		if math.IsInf(after, 1) {
			continue
		}
		// How far into the cycle that is, counted from the start of this slot.
		into := math.Mod(c.end+after-c.start+c.step/2-float64(slot)*length+c.period, c.period)
		if into >= length {
			after += c.period - into
		}
		soonest = min(soonest, after)
	}
	return soonest
}

// project extends the present pace. The range allows for its error, for the pace over the whole
// stretch, and for peaks that are higher or lower than usual.
func (s *stretch) project(limit float64) Span {
	peaks, spread := s.peaks()
	room := limit - s.now()
	doubt := 3*s.slopeError(s.pace, len(s.t)-1) + 0.04*s.rate
	overall := min(max(s.slopeFrom(s.first), s.rate/2), 2*s.rate)
	fast, slow := max(s.rate+doubt, overall), max(min(s.rate-doubt, overall), s.rate/4)
	above := make([]float64, len(s.t))
	for i := range above {
		above[i] = s.peak[i] - s.level[i] - s.profile[s.phase[i]]
	}
	margin := 2*max(s.noise, spread) + max(median(above), 0)
	return Span{s.firstPeak(peaks, room, s.rate), s.firstPeak(peaks, room-margin, fast), s.firstPeak(peaks, room+margin, slow)}
}

// approach projects growth that slows toward a ceiling, which reaches only a limit well below that.
func (s *stretch) approach(ceiling float64) func(float64) Span {
	return func(limit float64) Span {
		peaks, _ := s.peaks()
		room, left := limit-s.now(), ceiling-s.now()
		if room > 0.7*left {
			return Span{Value: math.Inf(1)}
		}
		soonest := s.firstPeak(peaks, room, s.rate)
		slowed := soonest
		if room > 0 {
			slowed *= -math.Log(1-room/left) * left / room
		}
		return Span{slowed, 0.9 * soonest, 2 * slowed}
	}
}
