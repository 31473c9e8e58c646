package jsonreport

import (
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type history struct {
	From   diagnose.Maybe[string] `json:"from"`
	To     diagnose.Maybe[string] `json:"to"`
	Trend  *course                `json:"trend"`
	Events []event                `json:"events"`
}

type course struct {
	Shape          diagnose.Shape          `json:"shape"`
	Summary        string                  `json:"summary"`
	Began          diagnose.Maybe[string]  `json:"began"`
	Ended          diagnose.Maybe[string]  `json:"ended"`
	Underway       bool                    `json:"underway"`
	Bytes          diagnose.Maybe[int64]   `json:"bytes"`
	BytesPerSecond diagnose.Maybe[float64] `json:"bytes_per_second"`
	CycleSeconds   diagnose.Maybe[float64] `json:"cycle_seconds"`
	SwingBytes     diagnose.Maybe[int64]   `json:"swing_bytes"`
	Bursts         int                     `json:"bursts"`
	Families       []grownFamily           `json:"families"`
}

type grownFamily struct {
	Pattern   string                `json:"pattern"`
	FromBytes diagnose.Maybe[int64] `json:"from_bytes"`
	ToBytes   int64                 `json:"to_bytes"`
}

type event struct {
	Time    diagnose.Maybe[string] `json:"time"`
	Kind    diagnose.EventKind     `json:"kind"`
	Until   diagnose.Maybe[string] `json:"until"`
	Ongoing bool                   `json:"ongoing"`
	Summary string                 `json:"summary"`
	Bytes   diagnose.Maybe[int64]  `json:"bytes"`
	Count   diagnose.Maybe[int64]  `json:"count"`
	Client  *eventClient           `json:"client"`
	Node    diagnose.Maybe[string] `json:"node"`
}

type eventClient struct {
	Name  diagnose.Maybe[string] `json:"name"`
	Addr  string                 `json:"addr"`
	Bytes int64                  `json:"bytes"`
}

type forecast struct {
	FullAfterSeconds diagnose.Estimate      `json:"full_after_seconds"`
	Basis            string                 `json:"basis"`
	BytesPerSecond   float64                `json:"bytes_per_second"`
	Node             diagnose.Maybe[string] `json:"node"`
}

// growthBegan is listed with the events, for a reader who looks there for when a leak began.
const growthBegan = "growth-began"

func newHistory(h *diagnose.History) *history {
	if h == nil {
		return nil
	}
	out := &history{From: timestamp(h.From), To: timestamp(h.To), Events: each(h.Events, newEvent)}
	t := h.Trend
	if t == nil {
		return out
	}
	out.Trend = &course{
		Shape: t.Shape, Summary: h.Describe(), Began: timestamp(t.Began), Ended: timestamp(t.Ended), Underway: t.Underway, Bytes: given(t.Bytes),
		BytesPerSecond: given(t.BytesPerSecond), CycleSeconds: given(t.CycleSeconds), SwingBytes: given(t.SwingBytes), Bursts: t.Bursts,
		Families: each(t.Grew, func(f *diagnose.FamilyChange) grownFamily {
			return grownFamily{f.Pattern, diagnose.Maybe[int64]{Value: f.From, Known: !f.Inferred}, f.To}
		}),
	}
	if t.Shape == diagnose.ShapeLeak && !t.Underway {
		out.Events = append(out.Events, event{Time: timestamp(t.Began), Kind: growthBegan, Until: timestamp(t.Ended), Ongoing: t.Growing(), Summary: "the data began to grow", Bytes: given(t.Bytes)})
		slices.SortStableFunc(out.Events, func(a, b event) int { return strings.Compare(a.Time.Value, b.Time.Value) })
	}
	return out
}

func newEvent(e *diagnose.Event) event {
	out := event{
		Time: timestamp(e.At), Kind: e.Kind, Until: timestamp(e.Until), Ongoing: e.Ongoing, Summary: view.EventText(*e),
		Bytes: given(e.Bytes), Count: given(e.Count), Node: given(e.Node),
	}
	if e.Kind == diagnose.EventGap {
		out.Time = timestamp(e.Before)
	}
	if c := e.Client; c != nil {
		out.Client = &eventClient{given(string(c.Name)), c.Addr, c.TotalBytes}
	}
	return out
}

func newForecast(f *diagnose.Forecast) *forecast {
	if f == nil {
		return nil
	}
	return &forecast{f.FullAfterSeconds, f.Basis, f.BytesPerSecond, given(f.Node)}
}
