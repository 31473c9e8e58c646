package trend

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const mib, gib = 1 << 20, 1 << 30

var seeds = flag.Uint64("seeds", 8, "how many times to play each scene")

// scene is memory as a function of time, read until span. Its future is the truth for a forecast.
type scene struct {
	memory     func(t float64) float64
	span, step float64
	// noise is the standard deviation of each reading, and wander that of an error that lasts for hours.
	noise, wander float64
	gaps          bool
	restarts      []float64
	// fullAfter is about when the limit is to be reached, and began when the growth or step came.
	fullAfter, began float64
}

type dice struct{ *rand.Rand }

func (d dice) between(low, high float64) float64 { return low + d.Float64()*(high-low) }

func (d dice) oneOf(values ...float64) float64 { return values[d.IntN(len(values))] }

// daily is a cycle of one of the forms that servers have: a wave, office hours, or a nightly job.
func (d dice) daily(swing float64) func(float64) float64 {
	shift, form := d.between(0, day), d.IntN(4)
	return func(t float64) float64 {
		x := math.Mod(t+shift, day) / day
		switch form {
		case 0:
			return swing * math.Pow(math.Sin(math.Pi*x), 6)
		case 1:
			return swing * min(max(min(x-0.3, 0.8-x)*15, 0), 1)
		}
		return swing * (1 + math.Sin(2*math.Pi*x)) / 2
	}
}

// days is a server with a daily cycle and no growth.
func (d dice) days(span float64) scene {
	cycle := d.daily(d.between(0.1, 0.6) * gib)
	return scene{
		memory: func(t float64) float64 { return gib + cycle(t) }, span: span, step: d.oneOf(60, 300, 300, 900, hour),
		noise: d.oneOf(0, 1, 4, 10) * mib, gaps: d.IntN(3) == 0,
	}
}

func (s scene) plus(more func(t float64) float64) scene {
	base := s.memory
	s.memory = func(t float64) float64 { return base(t) + more(t) }
	return s
}

func (s scene) leaking(d dice, began float64) scene {
	rate := d.between(40, 150) * mib / day
	s.began, s.fullAfter = began, d.between(8, 20)*day
	return s.plus(func(t float64) float64 { return rate * max(t-began, 0) })
}

// weekends scales the daily swing down on two days in seven.
func (s scene) weekends(d dice) scene {
	base, shift, share := s.memory, d.between(0, week), d.between(0.3, 0.7)
	s.memory = func(t float64) float64 {
		x := math.Mod(t+shift, week) / day
		return base(t) - (base(t)-gib)*share*min(max(min(x-5, 7-x)*8, 0), 1)
	}
	return s
}

// minutes is a server that is watched for a short while.
func (d dice) minutes() scene {
	return scene{memory: func(float64) float64 { return 60 * mib }, span: d.between(100, 300), step: 1, noise: d.oneOf(0, 10, 60) * 1024}
}

// bursts adds a staircase of which so many steps are seen. Jitter is the share by which they vary.
func (s scene) bursts(d dice, seen int, jitter, until float64) scene {
	every, size, length := s.span/(float64(seen)+0.2), d.between(1, 4)*mib*s.memory(0)/(60*mib), d.oneOf(0.01, 0.1, 0.2)
	var times, sizes []float64
	for t := every * d.between(0.2, 0.6); t < min(until, 8*s.span); t += every * d.between(1-jitter, 1+jitter) {
		times, sizes = append(times, t), append(sizes, size*d.between(1-jitter, 1+jitter))
	}
	s.fullAfter = d.between(1.5, 5) * s.span
	return s.plus(func(t float64) (bytes float64) {
		for i := 0; i < len(times) && times[i] < t; i++ {
			bytes += sizes[i] * min((t-times[i])/(length*every), 1)
		}
		return bytes
	})
}

// teeth is memory that fills and is cleared, at times that vary by the jitter.
func (s scene) teeth(d dice, jitter float64) scene {
	every, height := s.span/d.between(3.2, 12), s.memory(0)*d.between(0.1, 0.4)
	clears := []float64{-every * d.Float64()}
	for t := clears[0]; t < 30*s.span; clears = append(clears, t) {
		t += every * d.between(1-jitter, 1+jitter)
	}
	return s.plus(func(t float64) float64 {
		i, _ := slices.BinarySearch(clears, t)
		return height * (t - clears[max(i-1, 0)]) / every
	})
}

func (d dice) flatDays() scene {
	s := d.days(d.between(4, 14) * day)
	s.memory = func(float64) float64 { return gib }
	return s
}

func (s scene) input(d dice) Input {
	in := Input{Restarts: s.restarts}
	gap, wander, keep := d.between(0.1, 0.8)*s.span, s.wander*d.NormFloat64(), math.Exp(-s.step/(s.span/40))
	for t := 0.0; t <= s.span; t += s.step {
		wander = keep*wander + s.wander*math.Sqrt(1-keep*keep)*d.NormFloat64()
		if t+s.step > s.span || !s.gaps || (t < gap || t > gap+s.span/15) && d.IntN(30) > 0 {
			in.Points = append(in.Points, Point{t, s.memory(t) + wander + s.noise*d.NormFloat64()})
		}
	}
	return in
}

// future chooses a limit, and plays the scene on, with its noise, to the first reading that reaches it.
func (s scene) future(d dice, now float64) (limit, seconds float64) {
	for t := now; t < now+s.fullAfter; t += s.step {
		limit = max(limit, s.memory(t))
	}
	limit *= d.between(1, 1.02)
	for s.memory(now+seconds)+s.noise*d.NormFloat64() < limit {
		seconds += s.step
	}
	return limit, seconds
}

var scenes = []struct {
	name   string
	shapes []Shape
	// tolerance is for the forecast; with none there must be no forecast. The given share must pass.
	tolerance, share float64
	build            func(d dice) scene
}{
	{"leak", []Shape{Growing}, 0.15, 1, func(d dice) scene { return d.flatDays().leaking(d, 0) }},
	{"leak under a daily cycle", []Shape{Growing}, 0.15, 1, func(d dice) scene { return d.days(d.between(3, 15)*day).leaking(d, 0) }},
	{"leak under a daily cycle, for two days", []Shape{Growing}, 0.15, 0.95, func(d dice) scene { return d.days(2*day).leaking(d, 0) }},
	{"leak that began midway", []Shape{Growing}, 0.15, 0.95, func(d dice) scene {
		s := d.days(d.between(7, 15) * day)
		return s.leaking(d, d.between(0.3, 0.7)*s.span)
	}},
	{"leak under a weekly rhythm", []Shape{Growing}, 0.15, 0.9, func(d dice) scene { return d.days(d.between(14, 21)*day).weekends(d).leaking(d, 0) }},
	{"leak under a weekly rhythm, for one week", []Shape{Growing}, 0.3, 0.85, func(d dice) scene { return d.days(week).weekends(d).leaking(d, 0) }},
	{"leak that wanders", []Shape{Growing}, 0.15, 0.9, func(d dice) scene {
		s := d.days(d.between(7, 15)*day).leaking(d, 0)
		s.wander = 12 * mib
		return s
	}},
	{"leak through a step", []Shape{Growing}, 0.15, 0.95, func(d dice) scene {
		s := d.days(d.between(7, 15)*day).leaking(d, 0)
		at, size := d.between(0.2, 0.9)*s.span, d.oneOf(-300, 300)*mib
		return s.plus(func(t float64) float64 { return size * min(max(t-at, 0), 1) })
	}},
	{"leak that a restart clears", []Shape{Growing}, 0.15, 0.9, func(d dice) scene {
		s := d.days(d.between(7, 15) * day)
		at, rate := d.between(0.3, 0.7)*s.span, d.between(40, 150)*mib/day
		s.restarts, s.fullAfter = []float64{at}, 12*day
		return s.plus(func(t float64) float64 {
			if t < at {
				return rate * t
			}
			return rate*(t-at) - 0.9*gib*math.Exp((at-t)/hour)
		})
	}},
	{"leak under a saw-tooth", []Shape{Growing}, 0.25, 0.9, func(d dice) scene { return d.flatDays().teeth(d, 0).leaking(d, 0) }},
	{"leak for minutes", []Shape{Growing}, 0.15, 1, func(d dice) scene {
		s := d.minutes()
		s.fullAfter = 10 * s.span
		return s.plus(func(t float64) float64 { return 50e3 * t })
	}},
	{"leak under a cycle of seconds", []Shape{Growing}, 0.15, 0.95, func(d dice) scene {
		s := d.minutes()
		period := s.span / d.between(3, 8)
		s.fullAfter = 3 * s.span
		return s.plus(func(t float64) float64 { return 50e3*t + 5*mib*math.Sin(2*math.Pi*t/period) })
	}},
	{"five bursts", []Shape{Growing}, 0.2, 1, func(d dice) scene { return d.minutes().bursts(d, 5, 0, math.Inf(1)) }},
	{"five uneven bursts", []Shape{Growing}, 0.2, 0.85, func(d dice) scene { return d.minutes().bursts(d, 5, 0.25, math.Inf(1)) }},
	{"slow bursts amid churn", []Shape{Growing}, 0.2, 0.85, func(d dice) scene {
		s := d.minutes()
		s.noise = 120 * 1024
		return s.bursts(d, 5+d.IntN(4), 0.15, math.Inf(1))
	}},
	{"many uneven bursts", []Shape{Growing}, 0.2, 0.9, func(d dice) scene { return d.minutes().bursts(d, 8+d.IntN(20), 0.4, math.Inf(1)) }},
	{"bursts under a daily cycle", []Shape{Growing}, 0.2, 0.85, func(d dice) scene {
		return d.days(d.between(7, 15)*day).bursts(d, 6+d.IntN(6), 0.2, math.Inf(1))
	}},

	{"flat", []Shape{Steady}, 0, 1, func(d dice) scene { return d.flatDays() }},
	{"daily cycle", []Shape{Cycle}, 0, 1, func(d dice) scene { return d.days(d.between(2, 15) * day) }},
	{"daily cycle, for a day or so", nil, 0, 0.9, func(d dice) scene { return d.days(d.between(1, 2) * day) }},
	{"daily cycle that wanders", nil, 0, 0.98, func(d dice) scene {
		s := d.days(d.between(3, 15) * day)
		s.wander = 15 * mib
		return s
	}},
	{"weekly rhythm", nil, 0, 0.98, func(d dice) scene { return d.days(d.between(7, 21) * day).weekends(d) }},
	{"saw-tooth", []Shape{Cycle}, 0, 1, func(d dice) scene { return d.flatDays().teeth(d, 0) }},
	{"uneven saw-tooth", nil, 0, 0.95, func(d dice) scene { return d.minutes().teeth(d, 0.4) }},
	{"step", []Shape{Step}, 0, 1, func(d dice) scene {
		s := d.days(d.between(3, 15) * day)
		at := d.between(0.1, 0.95) * s.span
		s.began = at
		return s.plus(func(t float64) float64 { return 300 * mib * min(max(t-at, 0)/600, 1) })
	}},
	{"burst", []Shape{Burst}, 0, 0.98, func(d dice) scene {
		s := d.days(d.between(3, 15) * day)
		at, length := d.between(0.1, 0.9)*s.span, d.between(1, 4)*hour
		s.began = at
		return s.plus(func(t float64) float64 { return 700 * mib * min(max(min(t-at, at+length-t), 0)/60, 1) })
	}},
	{"cache that fills", []Shape{Slowing, Levelled}, 0, 0.95, func(d dice) scene {
		s := d.flatDays()
		constant := s.span / d.between(1.5, 12)
		return s.plus(func(t float64) float64 { return -0.95 * gib * math.Exp(-t/constant) })
	}},
	{"cache that refills after a restart", nil, 0, 1, func(d dice) scene {
		s := d.days(d.between(3, 15) * day)
		at, constant := d.between(0.5, 0.99)*s.span, d.between(1, 12)*hour
		s.restarts = []float64{at}
		return s.plus(func(t float64) float64 {
			return -0.95 * gib * math.Exp(-math.Abs(t-at)/constant) * min(max(t-at, 0), 1)
		})
	}},
	{"leak that has stopped", []Shape{Stopped}, 0, 0.98, func(d dice) scene {
		s := d.days(d.between(7, 15) * day)
		until := d.between(0.4, 0.8) * s.span
		return s.plus(func(t float64) float64 { return 100 * mib / day * min(t, until) })
	}},
	{"bursts that have stopped", []Shape{Stopped}, 0, 0.98, func(d dice) scene {
		s := d.minutes()
		return s.bursts(d, 12, 0.1, s.span/2)
	}},
}

// judge returns what is wrong with the result for a scene, the forecast's error, and whether its range held.
func judge(s scene, d dice, shapes []Shape, tolerance float64) (fault string, off float64, held bool) {
	in := s.input(d)
	r := Of(in)
	if shapes != nil && !slices.Contains(shapes, r.Shape) {
		return fmt.Sprintf("shape %d", r.Shape), 0, false
	}
	if s.began > 0 && math.Abs(r.Began-s.began) > max(s.span/12, 2*s.step) {
		return fmt.Sprintf("began at %.0f, not %.0f", r.Began, s.began), 0, false
	}
	if tolerance == 0 {
		if _, forecast := r.Reaches(2.5 * gib); forecast || r.Shape == Growing {
			return "growth", 0, false
		}
		return "", 0, true
	}
	limit, truth := s.future(d, in.Points[len(in.Points)-1].T)
	span, _ := r.Reaches(limit)
	if off, held = span.Value/truth-1, span.Low <= truth && truth <= span.High; math.Abs(off) > tolerance {
		fault = fmt.Sprintf("forecast %+.0f%% out", 100*off)
	}
	return fault, off, held
}

func TestShapesAndForecasts(t *testing.T) {
	if testing.Short() {
		*seeds = 2
	}
	for _, c := range scenes {
		t.Run(c.name, func(t *testing.T) {
			var faults []string
			var errors []float64
			held := 0
			plays := *seeds
			// Bursts that vary miss now and then by chance, and a few plays cannot measure how often.
			if strings.Contains(c.name, "uneven bursts") {
				plays = max(plays, 40)
			}
			for seed := range plays {
				d := dice{rand.New(rand.NewPCG(seed, 13))}
				fault, off, inRange := judge(c.build(d), d, c.shapes, c.tolerance)
				if errors = append(errors, math.Abs(off)); fault != "" {
					faults = append(faults, fmt.Sprintf("seed %d: %s", seed, fault))
				}
				if inRange {
					held++
				}
			}
			n := float64(plays)
			t.Logf("| %s | %d of %d | median error %.1f%% | range held %d | %v", c.name, int(n)-len(faults), int(n), 100*median(errors), held, faults[:min(len(faults), 6)])
			if float64(len(faults)) > math.Ceil((1-c.share)*n-1e-9) || float64(held) < math.Floor(0.85*n) {
				t.Fail()
			}
		})
	}
}
