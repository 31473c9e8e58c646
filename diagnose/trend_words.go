package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

const secondsInDay = 24 * 60 * 60

// Pace gives the growth per minute, hour or day, whichever is near the time for which it was seen.
func (t *Trend) Pace() string {
	unit, seconds := "day", float64(secondsInDay)
	if t.Seconds() < 30*60 {
		unit, seconds = "min", 60
	} else if t.Seconds() < secondsInDay {
		unit, seconds = "h", 60*60
	}
	return units.Bytes(int64(t.BytesPerSecond*seconds)) + "/" + unit
}

// cycle gives "a daily cycle of 300 MiB", or "" without one.
func (t *Trend) cycle() string {
	swing := units.Bytes(t.SwingBytes)
	switch {
	case t.SwingBytes == 0 || t.Bursts > 0 && t.CycleSeconds == 0:
		return ""
	case t.CycleSeconds == 0:
		return "rises and falls of " + swing
	case math.Abs(t.CycleSeconds/secondsInDay-1) < 0.01:
		return "a daily cycle of " + swing
	case t.CycleSeconds == 7*secondsInDay:
		return "a daily and weekly cycle of " + swing
	}
	return fmt.Sprintf("a cycle of %s every %s", swing, units.Seconds(t.CycleSeconds))
}

// manner says how growth came, as a phrase that begins with a comma, or "".
func (t *Trend) manner() (phrase string) {
	if t.Bursts > 0 {
		phrase = fmt.Sprintf(", in %d bursts of about %s, %s apart", t.Bursts, units.Bytes(t.BurstBytes), units.Seconds(t.BurstSeconds))
	}
	if cycle := t.cycle(); cycle != "" {
		phrase += ", under " + cycle
	}
	return phrase
}

func (t *Trend) basis(watched float64) string {
	basis := fmt.Sprintf("Growth of %s over %s%s.", t.Pace(), units.Seconds(t.Seconds()), t.manner())
	switch {
	case t.AtLimit:
		basis += " It has reached the limit."
	case t.Shape == ShapeFilling:
		basis += " It is slowing, but not enough."
	case watched < 1.3*secondsInDay:
		basis += " That is too short to rule out a daily cycle."
	}
	return basis
}

// Describe says in a sentence what the data did; it is empty without a trend.
func (h *History) Describe() string {
	t := h.Trend
	if t == nil {
		return ""
	}
	bytes, began, ended := units.Bytes(t.Bytes), h.Clock(t.Began), h.Clock(t.Ended)
	if t.Underway {
		began += " or earlier"
	}
	switch {
	case t.Displacing != nil:
		return fmt.Sprintf("A leak is hidden at the limit: since %s, keys without a TTL have been taking the place of those with one, which fell from %s to %s.",
			began, units.Count(t.Displacing.From), units.Count(t.Displacing.To))
	case t.AtLimit:
		return fmt.Sprintf("The data grew by %s from %s%s, and reached the limit by %s.", bytes, began, t.manner(), ended)
	case t.Shape == ShapeLeak:
		return fmt.Sprintf("The data has grown by %s since %s, and goes on at %s%s.", bytes, began, t.Pace(), t.manner())
	case t.Shape == ShapeRising:
		return fmt.Sprintf("The data has risen by %s since %s, unevenly, and lately at %s. That could be a leak or part of a daily cycle; two days of readings would tell.", bytes, began, t.Pace())
	case t.TTLSeconds > 0:
		return fmt.Sprintf("The data has grown by %s since %s, in keys with a TTL of %s. It should level off as they begin to expire.", bytes, began, units.Seconds(t.TTLSeconds))
	case t.Shape == ShapeFilling:
		return fmt.Sprintf("The data is filling up to a level, as a cache does: it has grown by %s since %s, lately at %s.", bytes, began, t.Pace())
	case t.Shape == ShapeFilled:
		return fmt.Sprintf("The data filled up to a level, as a cache does: it grew by %s from %s, ever more slowly.", bytes, began)
	case t.Shape == ShapeStopped:
		return fmt.Sprintf("The data grew by %s from %s%s, and has been level since %s.", bytes, began, t.manner(), ended)
	case t.Shape == ShapeStep:
		return fmt.Sprintf("The data rose by %s in a step at %s, and has stayed there%s.", bytes, began, t.manner())
	case t.Shape == ShapeBurst:
		return fmt.Sprintf("A burst of %s came at %s and had gone by %s. Otherwise the data is level%s.", bytes, began, ended, t.manner())
	case t.Shape == ShapeFalling:
		return fmt.Sprintf("The data has fallen by %s%s.", bytes, t.manner())
	case t.Shape == ShapeCycle && t.CycleSeconds == 0 && h.To.Sub(h.From).Hours() >= 3 && h.To.Sub(h.From).Seconds() < 1.3*secondsInDay:
		return fmt.Sprintf("The data rises and falls by %s. A leak under that would take two days of readings to show.", units.Bytes(t.SwingBytes))
	case t.Shape == ShapeCycle:
		return "The data is steady, with " + t.cycle() + "."
	case slices.ContainsFunc(h.Events, func(e Event) bool { return e.Kind == EventJump || e.Kind == EventDrop }):
		return "Apart from these events, the data shows no lasting growth."
	}
	return "The data is steady."
}

// DescribeFamilies says which families grew and what the others did; it is empty when that is unknown.
func (t *Trend) DescribeFamilies() string {
	if len(t.Grew) == 0 {
		return ""
	}
	if f := t.Grew[0]; f.Inferred {
		return fmt.Sprintf("Only %s (%s) is large enough to hold that growth.", units.Name(f.Pattern), units.Bytes(f.To))
	}
	var grew, others []string
	for _, f := range t.Grew {
		grew = append(grew, fmt.Sprintf("%s grew from %s to %s", units.Name(f.Pattern), units.Bytes(f.From), units.Bytes(f.To)))
	}
	for _, f := range t.Others {
		name, size := units.Name(f.Pattern), units.Bytes(f.To)
		switch {
		case max(f.From, f.To) > min(f.From, f.To)/4*5:
			others = append(others, fmt.Sprintf("%s went from %s to %s", name, units.Bytes(f.From), size))
		case f.Expires:
			others = append(others, fmt.Sprintf("%s, whose keys come and go, stayed near %s", name, size))
		default:
			others = append(others, name+" stayed near "+size)
		}
	}
	if len(others) == 0 {
		return strings.Join(grew, " and ") + "."
	}
	return strings.Join(grew, " and ") + ", while " + strings.Join(others, " and ") + "."
}

// String gives "about 3 days (2.5 days to 4 days)".
func (f *Forecast) String() string { return AboutSeconds(f.FullAfterSeconds) }

// AboutSeconds gives an estimate of a time with its range.
func AboutSeconds(e Estimate) string {
	return fmt.Sprintf("about %s (%s to %s)", units.Seconds(float64(max(e.Value, 1))), units.Seconds(float64(e.Low)), units.Seconds(float64(max(e.High, 1))))
}
