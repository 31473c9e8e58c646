package diagnose

import (
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose/internal/trend"
)

// History is what the readings of a server show.
type History struct {
	From, To time.Time
	// Events are in the order in which they began.
	Events []Event
	// Trend is nil when the readings are too few, or lack used memory.
	Trend *Trend
}

// Forecast says when memory reaches the limit, from growth that was measured.
type Forecast struct {
	// FullAfterSeconds counts from the last reading, to the first peak that reaches the limit.
	FullAfterSeconds Estimate
	// BytesPerSecond is the growth, with any cycle taken out.
	BytesPerSecond float64
	// Basis says what was measured, as a sentence.
	Basis string
	// Node names the first of several servers to fill.
	Node string
}

// followed reports whether the readings are more than the few that any check takes.
func (s Series) followed() bool { return len(s) > trend.FewestPoints || s.Seconds() >= 60 }

// follow reads the past of the report's server, and projects its growth.
func (r *Report) follow() {
	e, s := *r.Evidence, r.Evidence.Readings
	e.Readings = s.sinceResharding().withLastStatistics()
	if r.trend = newTrend(&e); r.trend != nil {
		r.Forecast = r.trend.forecast(&e)
	}
	if s.followed() || e.Source.Recording && len(s) > 0 {
		r.History = &History{From: s[0].At, To: s[len(s)-1].At, Events: s.Events(), Trend: r.trend}
		r.History.placeJump()
	}
}

// sinceResharding leaves out the time up to the last move of slots, whose keys would pass for a leak.
// A few slots do not matter.
func (s Series) sinceResharding() Series {
	first := len(s)
	for first > 0 && s[first-1].Slots == s[len(s)-1].Slots {
		first--
	}
	if slices.ContainsFunc(s[:first], func(r Reading) bool {
		now := s[first].Slots
		return r.Slots > 0 && max(r.Slots-now, now-r.Slots) > now/100
	}) {
		return s[first:]
	}
	return s
}

// withLastStatistics counts the commands' statistics as if they had been there all along. A first look
// at a server adds a few hundred KiB of them, which is no growth.
func (s Series) withLastStatistics() Series {
	even := slices.Clone(s)
	for i := range even {
		if last := s[len(s)-1].CommandStatistics; last > 0 && s[i].CommandStatistics > 0 {
			even[i].Used.Value += last - s[i].CommandStatistics
		}
	}
	return even
}

// placeJump gives a step or a burst the time of its event, which is not blurred by the fit's bins.
func (h *History) placeJump() {
	t := h.Trend
	if t == nil || t.Shape != ShapeStep && t.Shape != ShapeBurst {
		return
	}
	for _, e := range h.Events {
		if e.Kind == EventJump && e.Bytes > t.Bytes/2 && e.overlaps(Event{Before: t.Began, Until: t.Began}, h.To.Sub(h.From)/200) {
			t.Began = e.At
		}
	}
}

// followNodes gives several servers the events of each, and the forecast of the first to fill, since
// shards cannot use each other's room.
func (r *Report) followNodes() {
	if !r.Unrelated {
		r.follow()
	}
	var events []Event
	r.Forecast = nil
	for _, node := range r.Nodes {
		name := node.Evidence.Source.Name
		if f := node.Forecast; f != nil && (r.Forecast == nil || f.FullAfterSeconds.Value < r.Forecast.FullAfterSeconds.Value) {
			r.Forecast = new(*f)
			r.Forecast.Node = name
		}
		h := node.History
		if h == nil {
			continue
		}
		if r.History == nil {
			r.History = &History{From: h.From, To: h.To}
		}
		r.History.From = slices.MinFunc([]time.Time{r.History.From, h.From}, time.Time.Compare)
		r.History.To = slices.MaxFunc([]time.Time{r.History.To, h.To}, time.Time.Compare)
		for _, event := range h.Events {
			event.Node = name
			events = append(events, event)
		}
	}
	if r.History != nil {
		slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
		r.History.Events = events
	}
}

// Clock gives a moment of the history in UTC, as closely as suits its age.
func (h *History) Clock(t time.Time) string {
	if h.To.Sub(t) > 3*24*time.Hour {
		return t.UTC().Format("Jan 2 15:04 UTC")
	}
	return t.UTC().Format("Jan 2 15:04:05 UTC")
}
