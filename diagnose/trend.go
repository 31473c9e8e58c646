package diagnose

import (
	"math"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose/internal/trend"
)

// Shape is what a server's data does over time. Its values are part of the JSON output.
type Shape string

// The shapes.
const (
	ShapeSteady Shape = "steady"
	// ShapeCycle rises and falls about a level that stays.
	ShapeCycle Shape = "cycle"
	// ShapeLeak is growth that nothing is seen to bound, whatever its cause.
	ShapeLeak Shape = "leak"
	// ShapeRising has grown unevenly for some hours, which a leak and a daily cycle can both do.
	ShapeRising Shape = "rising"
	// ShapeFilling grows toward a level, as a cache does, and ShapeFilled has reached it.
	ShapeFilling Shape = "filling"
	ShapeFilled  Shape = "filled"
	// ShapeStopped grew evenly for a while, and no longer does.
	ShapeStopped Shape = "stopped"
	ShapeStep    Shape = "step"
	ShapeBurst   Shape = "burst"
	ShapeFalling Shape = "falling"
)

var shapes = map[trend.Shape]Shape{
	trend.Steady: ShapeSteady, trend.Cycle: ShapeCycle, trend.Growing: ShapeLeak, trend.Slowing: ShapeFilling, trend.Refilling: ShapeFilling,
	trend.Levelled: ShapeFilled, trend.Stopped: ShapeStopped, trend.Step: ShapeStep, trend.Burst: ShapeBurst, trend.Falling: ShapeFalling,
}

// Trend describes the data, which is used memory less the buffers, over all the readings.
type Trend struct {
	Shape Shape
	// Began and Ended bound the growth, step, burst or fall, and Bytes is its size. They are zero for
	// a steady level or a cycle.
	Began, Ended time.Time
	Bytes        int64
	// Underway is set when it may have begun before the first reading.
	Underway bool
	// BytesPerSecond is the latest pace of growth, with any cycle taken out.
	BytesPerSecond float64
	// SwingBytes is the height of a cycle, which any shape can have. One that keeps no time has no CycleSeconds.
	CycleSeconds float64
	SwingBytes   int64
	// Bursts counts those that the growth came in, each of about BurstBytes, BurstSeconds apart.
	Bursts       int
	BurstBytes   int64
	BurstSeconds float64
	// AtLimit is set when the growth ran into the limit.
	AtLimit bool
	// TTLSeconds is the TTL that will end the growth, where it is all in keys that have one.
	TTLSeconds float64
	// Grew lists the families that the growth is in, largest first, and Others the largest of the rest.
	Grew, Others []FamilyChange
	// Displacing is set for a leak that a full server hides, by evicting other keys to make room for it.
	Displacing *Displacement

	result trend.Result
	// data is that of the last reading.
	data int64
}

// Seconds is how long the growth, step, burst or fall was seen for.
func (t *Trend) Seconds() float64 { return t.Ended.Sub(t.Began).Seconds() }

// Growing reports whether the data is still on its way up.
func (t *Trend) Growing() bool {
	return t.Shape == ShapeLeak && !t.AtLimit || t.Shape == ShapeFilling
}

// fitSeries describes one figure of the readings; false when too few have it.
func fitSeries(s Series, figure func(*Reading) Maybe[int64]) (trend.Result, bool) {
	var in trend.Input
	for i := range s {
		value, at := figure(&s[i]), s[i].At.Sub(s[0].At).Seconds()
		if n := len(in.Points); !value.Known || n > 0 && at <= in.Points[n-1].T {
			continue
		}
		if i > 0 && !Between(s[i-1], s[i]).SameProcess() {
			in.Restarts = append(in.Restarts, at)
		}
		in.Points, in.Rounding = append(in.Points, trend.Point{T: at, Y: float64(value.Value)}), max(in.Rounding, float64(s[i].RoundedTo))
	}
	if len(in.Points) < trend.FewestPoints {
		return trend.Result{}, false
	}
	return trend.Of(in), true
}

func (s Series) after(seconds float64) time.Time {
	return s[0].At.Add(time.Duration(seconds * float64(time.Second)))
}

func newTrend(e *Evidence) *Trend {
	s := e.Readings
	r, fitted := fitSeries(s, (*Reading).Data)
	if !fitted {
		return nil
	}
	t := &Trend{
		Shape: shapes[r.Shape], Bytes: int64(r.Bytes), Underway: r.Underway, BytesPerSecond: r.Rate, CycleSeconds: r.Period, SwingBytes: int64(r.Swing),
		Bursts: r.Bursts, BurstBytes: int64(r.BurstBytes), BurstSeconds: r.BurstEvery, result: r, data: s[len(s)-1].Data().Value,
	}
	if t.Shape != ShapeSteady && t.Shape != ShapeCycle {
		t.Began, t.Ended = s.after(r.Began), s.after(r.Ended)
	}
	if t.Shape != ShapeFalling && !t.Began.IsZero() {
		t.findFamilies(e)
	}
	t.meetLimit(e)
	if t.Growing() {
		t.meetTTL(e)
	}
	if r.Wavers && t.Shape == ShapeLeak && !t.AtLimit && t.Displacing == nil && !t.InLastingKeys() && !t.pressing(e) {
		t.Shape = ShapeRising
	}
	return t
}

// InLastingKeys reports whether the growth was seen to be in keys without a TTL.
func (t *Trend) InLastingKeys() bool { return len(t.Grew) > 0 && !t.Grew[0].Expires }

// pressing reports whether the limit is too near to wait and see whether the growth turns.
func (t *Trend) pressing(e *Evidence) bool {
	const soon = 2 * 60 * 60
	f := t.forecast(e)
	return f != nil && f.FullAfterSeconds.Value < soon
}

// meetLimit tells growth that ended by itself from growth that the limit ended.
func (t *Trend) meetLimit(e *Evidence) {
	const full = 0.97
	if e.Fullness().Value < full || e.Replication.IsReplica() {
		return
	}
	s := e.Readings
	lately := s[len(s)-max(len(s)/10, 2):].totals()
	switch rose := t.Growing() || t.Shape == ShapeStopped || t.Shape == ShapeFilled; {
	case !rose:
	case lately.RejectedWrites > 0, !t.Growing() && e.Settings.Policy.Value == NoEviction && e.Fullness().Value >= 0.99:
		t.Shape, t.AtLimit = ShapeLeak, true
		return
	case lately.Evicted > 0, !t.Growing():
		t.Shape, t.AtLimit = ShapeFilled, true
	}
	if lately.Evicted > 0 {
		t.findDisplacement(e)
	}
}

// meetTTL calls growth filling if it is in keys that will begin to expire before the limit is reached.
func (t *Trend) meetTTL(e *Evidence) {
	ttl := t.ttlOfGrowth(e)
	// Growth that has outlasted the TTL is growth in the traffic.
	if ttl == 0 || t.Seconds() > ttl {
		return
	}
	left := ttl - t.Seconds()
	if limit := e.Settings.MaxMemory.Value; limit == 0 || float64(limit-e.Memory.Used.Value) > t.BytesPerSecond*left {
		t.Shape, t.TTLSeconds = ShapeFilling, ttl
	}
}

// SecondsToGrow says when the first peak will stand so far above the last reading; false if nothing
// measured says that it will.
func (t *Trend) SecondsToGrow(room int64) (Estimate, bool) {
	if !t.Growing() || t.TTLSeconds > 0 && float64(room) > t.BytesPerSecond*t.TTLSeconds {
		return Estimate{}, false
	}
	span, reaches := t.result.Reaches(float64(t.data + room))
	return estimateOf(span), reaches
}

func estimateOf(s trend.Span) Estimate {
	return Estimate{int64(math.Round(s.Value)), int64(s.Low), int64(math.Ceil(s.High))}
}

func (t *Trend) forecast(e *Evidence) *Forecast {
	limit, s := e.Settings.MaxMemory.Value, e.Readings
	if limit <= 0 || t.TTLSeconds > 0 || t.Displacing != nil {
		return nil
	}
	f := &Forecast{BytesPerSecond: t.BytesPerSecond, Basis: t.basis(s.Seconds())}
	if t.AtLimit && t.Shape == ShapeLeak {
		return f
	}
	// A buffer that is swollen just now says nothing of the room that there will be.
	buffers := make([]int64, len(s))
	for i := range s {
		buffers[i] = s[i].Buffers().Value
	}
	usual := max(middle(buffers[len(s)/2:])-e.Memory.NotCounted.Value, 0)
	var reaches bool
	if f.FullAfterSeconds, reaches = t.SecondsToGrow(limit - usual - t.data); !reaches {
		return nil
	}
	return f
}
