package trend

import (
	"math"
	"slices"
)

// piece is a straight part of the trend, over these bins, and the step that led up to it.
type piece struct {
	first, last int
	slope, jump float64
}

// curve is a fit, taken apart for reading.
type curve struct {
	*fit
	level, profile []float64
	pieces         []piece
	noise, memory  float64
}

func newCurve(f *fit) *curve {
	c := &curve{fit: f, noise: f.noise(), memory: f.memory(), pieces: []piece{{}}}
	c.level, c.profile = f.parts()
	weights := f.weights()
	for i := range f.t {
		for j, change := range f.terms {
			if change.at != i {
				continue
			}
			if last := c.pieces[len(c.pieces)-1]; last.first < i {
				c.pieces = append(c.pieces, piece{first: i, slope: last.slope})
			}
			if p := &c.pieces[len(c.pieces)-1]; change.step {
				p.jump = weights[j]
			} else {
				p.slope += weights[j]
			}
		}
		c.pieces[len(c.pieces)-1].last = i
	}
	return c
}

func (c *curve) now() float64 { return c.level[len(c.level)-1] }

// seconds runs to the start of the next piece.
func (c *curve) seconds(p piece) float64 { return c.t[min(p.last+1, len(c.t)-1)] - c.t[p.first] }

// slopeError is the standard error of a slope that was measured from one bin to another.
func (c *curve) slopeError(first, last int) float64 {
	independent := max(float64(last-first+1)/c.memory, 1)
	return c.noise * math.Sqrt(12/independent) / max(c.t[last]-c.t[first], c.step)
}

// rises reports whether a slope over these bins is more than noise.
func (c *curve) rises(slope float64, first, last int) bool {
	return last-first >= FewestPoints-2 && slope > math.Sqrt(c.price())*c.slopeError(first, last)
}

// adjusted is the series without its cycle.
func (c *curve) adjusted(values []float64) []float64 {
	adjusted := make([]float64, len(values))
	for i, v := range values {
		adjusted[i] = v - c.profile[c.phase[i]]
	}
	return adjusted
}

// notable is the least change in level that is worth a word.
func (c *curve) notable() float64 { return max(2*leastGrowth, 0.04*math.Abs(c.now()), 3*c.noise) }

// cycle starts a result with the cycle, if there is one to speak of.
func (c *curve) cycle() Result {
	if swing := slices.Max(c.profile) - slices.Min(c.profile); c.period > 0 && swing > max(leastGrowth, 0.005*math.Abs(c.now())) {
		return Result{Shape: Cycle, Period: c.period, Swing: swing}
	}
	return Result{}
}

func describe(f *fit, restarts []float64) Result {
	// Where a few terms show growth far beyond all that they leave out, the rest is detail.
	if len(f.terms) > fewTerms+1 {
		for _, most := range []int{1, fewTerms + 1} {
			simple := newCurve(fitTerms(f.grid, f.season, most))
			if result, _ := simple.growth(restarts); result.Shape == Growing && result.Bytes > 12*simple.noise && simple.keepsToItsPace(f) {
				if s, rising := newCurve(f).risingStretch(); rising && simple.noise > 3*s.noise {
					result.Wavers = s.wavers()
				}
				return result
			}
		}
	}
	c := newCurve(f)
	result, growing := c.growth(restarts)
	// A little drift, or some unevenness, is not the story of a level that has risen by far more.
	if growing && (result.Shape != Cycle && result.Bytes >= c.notable() || c.now()-c.level[0] < max(c.notable(), 4*max(result.Bytes, result.Swing))) {
		return result
	}
	result = c.cycle()
	switch change := c.now() - c.level[0]; {
	case change >= c.notable():
		c.describeRise(&result)
	case c.describeBurst(&result):
	case -change >= max(c.notable(), result.Swing/2):
		result.Shape, result.Began, result.Ended, result.Bytes = Falling, c.start, c.end, -change
	case result.Shape == Steady && slices.Max(c.level)-slices.Min(c.level) >= 2*c.notable() && c.span() >= 3*hour:
		result.Shape, result.Swing = Cycle, slices.Max(c.level)-slices.Min(c.level)
	}
	return result
}

// describeRise tells how the level came to be higher than it was, now that it no longer grows.
func (c *curve) describeRise(r *Result) {
	gain := c.now() - c.level[0]
	last := slices.IndexFunc(c.level, func(level float64) bool { return level >= c.now()-0.04*gain })
	first := last
	for first > 0 && c.level[first] > c.level[0]+0.02*gain {
		first--
	}
	r.Began, r.Ended, r.Bytes, r.Underway = c.t[first], c.t[last], gain, first <= len(c.t)/30
	// Sudden is what would have made the whole rise in a twentieth of the time.
	var sudden, steepest float64
	steepestAt := last
	for i := first + 1; i <= last; i++ {
		if rise := c.level[i] - c.level[i-1]; rise >= gain*min(c.step/(c.span()/20), 0.3) {
			if sudden += rise; rise > 1.01*steepest {
				steepest, steepestAt = rise, i
			}
		}
	}
	switch half := c.level[(first+last)/2] - c.level[first]; {
	case half > 0.65*gain && steepest < gain/2 && last-first > max(len(c.t)/20, 4):
		r.Shape = Levelled
	case sudden >= 0.7*gain:
		r.Shape, r.Began, r.Underway = Step, c.t[steepestAt], false
	default:
		r.Shape, r.Rate = Stopped, gain/(r.Ended-r.Began)
	}
}

// describeBurst finds the highest peak, if it stood far above the rest and has passed.
func (c *curve) describeBurst(r *Result) bool {
	peaks := c.adjusted(c.peak)
	usual := max(median(peaks), c.now())
	top := slices.Index(peaks, slices.Max(peaks))
	height := peaks[top] - usual
	if height < max(4*leastGrowth, 0.1*usual, 8*scatter(peaks), r.Swing/2) || height < 1.1*r.Swing && c.peak[top] < quantile(c.peak, 0.99)+height/4 {
		return false
	}
	first, last := top, top
	for first > 0 && peaks[first-1] > usual+height/5 {
		first--
	}
	for last < len(peaks)-1 && peaks[last] > usual+height/5 {
		last++
	}
	if first == 0 || peaks[last] > usual+height/5 {
		return false
	}
	r.Shape, r.Began, r.Ended, r.Bytes = Burst, c.t[first], c.t[last], height
	return true
}

// keepsToItsPace reports whether growth neither fades nor ends, by the latest third of a fuller fit.
func (c *curve) keepsToItsPace(fuller *fit) bool {
	level, _ := fuller.parts()
	last := len(level) - 1
	first := max(2*last/3, c.pieces[len(c.pieces)-1].first)
	ratio := (level[last] - level[first]) / (c.level[last] - c.level[first])
	return ratio > 0.65 && ratio < 1.6
}
