package trend

import (
	"math"
	"slices"
)

// stretch is the pieces over which the trend has been rising, up to the present.
type stretch struct {
	*curve
	pieces []piece
	// first is its first bin, and pace the first of those over which rate was measured.
	first, pace int
	rate        float64
}

// growth describes a trend that is still rising.
func (c *curve) growth(restarts []float64) (Result, bool) {
	s, found := c.risingStretch()
	if !found {
		return Result{}, false
	}
	r := c.cycle()
	r.Shape, r.Began, r.Ended, r.Rate, r.Bytes = Growing, c.t[s.first], c.end, s.rate, s.gain()
	if r.Underway = s.first <= len(c.t)/20; r.Underway {
		r.Began = c.start
	}
	if r.Bytes < leastGrowth || c.span() > hour && r.Bytes < 0.005*math.Abs(c.now()) || r.Bytes < 2*c.rounding {
		return Result{}, false
	}
	// One day that is a little busier than the one before is no trend.
	if c.period == day && c.span() < 3*day && len(c.terms) > 1 && r.Bytes < r.Swing/12 {
		return Result{}, false
	}
	r.Wavers = s.wavers()
	switch drops := s.drops(restarts); {
	case len(drops) >= 2:
		return s.sawTooth(drops, r), true
	case len(drops) == 1 && c.now()-c.level[s.first] < r.Bytes/2 && r.Bytes < max(r.Swing/2, 8*leastGrowth):
		// A slight slope that one fall undoes is an error in the cycle, or expiry catching up.
		return Result{}, false
	}
	if s.regains() {
		return s.describeRegain(r)
	}
	if ceiling, slowing := s.slows(); slowing {
		r.Shape = Slowing
		if s.rate*(r.Ended-r.Began) < 0.1*r.Bytes {
			r.Shape = Levelled
		} else if ceiling > c.now() {
			r.reaches = s.approach(ceiling)
		}
		return r, true
	}
	r.reaches = s.project
	return r, true
}

func (c *curve) risingStretch() (*stretch, bool) {
	end := len(c.t) - 1
	// A short last piece is as likely a wobble as a change of pace, unless it is clearly faster.
	latest := len(c.pieces) - 1
	for latest >= 0 && !c.climbs(c.pieces[latest]) {
		latest--
	}
	if latest < 0 {
		return c.risingThroughSteps()
	}
	earliest, main := latest, c.pieces[latest]
	for i := latest - 1; i >= 0; i-- {
		p := c.pieces[i]
		if p.slope > main.slope/4 && p.last-p.first >= FewestPoints-2 {
			earliest = i
		} else if c.seconds(p) > (c.end-c.t[p.last])/4 {
			break
		}
	}
	s := &stretch{curve: c, pieces: c.pieces[earliest:], first: c.pieces[earliest].first, pace: main.first}
	s.rate = s.slopeFrom(s.pace)
	if tail := c.end - c.t[main.last]; main.last < end && s.slopeFrom(main.last+1) < main.slope/2 && tail > 0.1*(c.end-c.t[s.first]) {
		return nil, false
	}
	// Pieces with much the same slope are one pace, measured better together.
	for i := latest - 1; i >= earliest; i-- {
		p := c.pieces[i]
		if brief := c.end-c.t[s.pace] < (c.end-c.t[s.first])/4 && s.rate < 3*p.slope && s.rate > p.slope/2; !brief && math.Abs(p.slope-s.rate) > 0.1*s.rate {
			break
		}
		s.pace = p.first
		s.rate = s.slopeFrom(s.pace)
	}
	return s, s.rate > 0
}

// climbs reports whether a piece rises by more than noise, or than the fit's errors about a cycle.
func (c *curve) climbs(p piece) bool {
	rise := p.slope * c.seconds(p)
	if c.seconds(p) < c.span()/10 && c.now() < c.level[p.first]+rise/2 || c.undone(p) || c.lostInTheCycle(p) {
		return false
	}
	if len(c.terms) > fewTerms && c.seconds(p) < min(c.period, day)/2 && rise < c.cycle().Swing/2 {
		return false
	}
	if c.seconds(p) < c.span()/8 && p.first > 0 && c.level[p.first] > c.level[0]+2*rise && !c.unusual(rise, p.first, p.last) {
		return false
	}
	return c.rises(p.slope, p.first, p.last)
}

// lostInTheCycle reports whether a piece is no more than one day differs from another.
func (c *curve) lostInTheCycle(p piece) bool {
	return c.keepsTheCalendar() && c.seconds(p) < day/2 && math.Abs(p.slope)*c.seconds(p) < c.cycle().Swing/10
}

// unusual reports whether a rise over these bins is well above what came before in as many. If not, it
// is one more burst, and no new pace.
func (g *grid) unusual(rise float64, first, last int) bool {
	var climbs []float64
	for i, bins := 0, last-first; i+bins < first; i++ {
		climbs = append(climbs, g.y[i+bins]-g.y[i])
	}
	return rise > 1.6*quantile(climbs, 0.95)
}

// undone reports whether a short piece only leads up to a fall.
func (c *curve) undone(p piece) bool {
	next := min(p.last+1, len(c.t)-1)
	return c.seconds(p) < c.span()/50 && c.level[next] < c.level[p.last]-p.slope*c.seconds(p)/2
}

// risingThroughSteps finds a slope that is clear only over several pieces.
func (c *curve) risingThroughSteps() (*stretch, bool) {
	last := len(c.pieces) - 1
	earliest := last
	for earliest > 0 && c.pieces[earliest-1].slope == c.pieces[last].slope {
		earliest--
	}
	first := c.pieces[earliest].first
	s := &stretch{curve: c, pieces: c.pieces[earliest:], first: first, pace: first, rate: c.pieces[last].slope}
	return s, earliest < last && c.rises(s.rate/float64(len(s.pieces)), first, len(c.t)-1)
}

// slopeFrom is the mean slope from a bin on. Steps, and pieces as steep as steps, are left out.
func (s *stretch) slopeFrom(first int) float64 {
	var rise, seconds float64
	for _, p := range s.pieces {
		if p.first >= first && (p.first == first || p.last-p.first >= FewestPoints-2 && !s.lostInTheCycle(p)) {
			rise, seconds = rise+p.slope*s.seconds(p), seconds+s.seconds(p)
		}
	}
	if seconds == 0 {
		return s.pieces[len(s.pieces)-1].slope
	}
	return rise / seconds
}

// gain is the growth over the stretch, whatever was dropped meanwhile.
func (s *stretch) gain() (bytes float64) {
	for _, p := range s.pieces {
		bytes += p.slope * s.seconds(p)
	}
	return bytes
}

// drops returns the pieces that begin with a fall that no restart explains.
func (s *stretch) drops(restarts []float64) (drops []piece) {
	low := s.level[s.first]
	for _, p := range s.pieces[1:] {
		if n := len(drops); n > 0 && p.first-drops[n-1].first <= 2 {
			// A fall in the middle of a bin is fitted as two.
			p.jump += drops[n-1].jump
			drops[n-1], low = p, s.level[p.first]
			continue
		}
		restarted := slices.ContainsFunc(restarts, func(t float64) bool { return math.Abs(t-s.t[p.first]) <= 3*s.step })
		if p.jump < -max(0.2*(s.level[p.first-1]-low), 3*s.noise) && !restarted {
			drops, low = append(drops, p), s.level[p.first]
		}
	}
	return drops
}

// sawTooth describes memory that is cleared now and then. It grows only if each low is above the last.
func (s *stretch) sawTooth(drops []piece, r Result) Result {
	var lows, teeth []float64
	for _, p := range drops {
		lows, teeth = append(lows, s.level[p.first]), append(teeth, -p.jump)
	}
	first, last := drops[0].first, drops[len(drops)-1].first
	rise, tooth := s.level[last]-s.level[first], mean(teeth)
	if len(drops) < 3 && rise < tooth || rise < max(tooth/2, s.notable()) || rise < 1.5*tooth && !slices.IsSorted(lows) {
		return Result{Shape: Cycle, Swing: slices.Max(teeth)}
	}
	r.Rate, r.Swing = rise/(s.t[last]-s.t[first]), tooth
	r.Bytes = r.Rate * (r.Ended - r.Began)
	r.reaches = func(limit float64) Span {
		room := limit - s.level[last] - r.Rate*(s.end-s.t[last])
		return Span{max((room-tooth)/r.Rate, (limit-s.now())/s.rate, 0), max(room-1.5*slices.Max(teeth), 0) / r.Rate / 1.2, 1.2 * max(room, 0) / r.Rate}
	}
	return r
}

// regains reports whether the level has been as high before. The rising part of a cycle does that, and
// a cache after a restart. Days of even growth since a sudden fall are more than either.
func (s *stretch) regains() bool {
	if s.first == 0 || s.end-s.t[s.first] >= 2*day && s.level[s.first] < s.level[max(s.first-3, 0)]-s.notable() {
		return false
	}
	// A short burst is no level to come back to.
	earlier := quantile(s.level[:s.first], 0.9)
	return earlier > s.level[s.first]+s.gain()/3 && s.now() < earlier+(earlier-s.level[s.first])/2
}

func (s *stretch) describeRegain(r Result) (Result, bool) {
	if s.level[s.first] < s.level[max(s.first-3, 0)]-s.gain()/2 {
		r.Shape = Refilling
		return r, true
	}
	return Result{Shape: Cycle, Period: r.Period, Swing: r.Swing + slices.Max(s.level) - slices.Min(s.level)}, true
}

// slows reports whether growth since the last fall is heading for a ceiling, and how high that is.
func (s *stretch) slows() (ceiling float64, slowing bool) {
	pieces := s.pieces
	for i, p := range s.pieces {
		if p.jump < -s.notable() {
			pieces = s.pieces[i:]
		}
	}
	steepest := 0
	for i, p := range pieces {
		if p.slope*s.seconds(p) > s.gain()/20 && p.slope > pieces[steepest].slope {
			steepest = i
		}
	}
	pieces = pieces[steepest:]
	first := pieces[0].first
	if len(pieces) == 1 || s.rate > 0.6*pieces[0].slope {
		return 0, false
	}
	ceiling, squares := saturation(s.t[first:], s.adjusted(s.y)[first:])
	own := dot(s.residual[first:], s.residual[first:]) + float64(len(s.t)-first)*s.grain*s.grain
	// A warm-up that a leak follows also slows, but then keeps one pace for most of the time.
	keepsSlowing := len(pieces) >= 3 && s.end-s.t[s.pace] < 0.6*(s.end-s.t[first]) &&
		slices.IsSortedFunc(pieces, func(a, b piece) int { return int(math.Copysign(1, b.slope-a.slope)) })
	return ceiling, squares <= 1.15*own || keepsSlowing
}

// saturation fits a curve that closes in on a ceiling at a rate in proportion to the distance left.
func saturation(t, y []float64) (ceiling, squares float64) {
	squares = math.Inf(1)
	span, meanY, left := t[len(t)-1]-t[0], mean(y), make([]float64, len(t))
	for constant := span / 50; constant < 3*span; constant *= 1.04 {
		for i := range t {
			left[i] = math.Exp((t[0] - t[i]) / constant)
		}
		var xx, xy, yy float64
		meanLeft := mean(left)
		for i := range t {
			dx, dy := left[i]-meanLeft, y[i]-meanY
			xx, xy, yy = xx+dx*dx, xy+dx*dy, yy+dy*dy
		}
		if rest := yy - xy*xy/xx; rest < squares {
			ceiling, squares = meanY-xy/xx*meanLeft, rest
		}
	}
	return ceiling, squares
}
