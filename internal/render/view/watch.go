package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/recorder"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// LogLine is an event as one line of a log. Its time can be given to --at.
func LogLine(e recorder.Event) string {
	return Printable(joined(" ", e.At.UTC().Format(time.RFC3339), e.Node, string(e.Kind)+":", e.Text))
}

// Watching says what is being recorded, and for how long.
func Watching(s *recorder.Status) string {
	text := fmt.Sprintf("Watching %s for %s", s.Name, units.Duration(s.At.Sub(s.Began).Truncate(time.Second)))
	if s.Path != "" {
		text += fmt.Sprintf(", into %s (%s)", s.Path, units.Bytes(s.Size))
	}
	return text + ". It is " + s.At.UTC().Format("15:04:05 UTC") + "; Ctrl-C stops."
}

// WatchedNodes lists so many of the nodes as they are now: first those that do not answer, then the fullest.
func WatchedNodes(s *recorder.Status, most int) *Table {
	t := &Table{Columns: []Column{{"Server", Name}, {"Used", Number}, {"Limit", Number}, {"Full", Number}, {"Buffers", Number}, {"Keys", Number}, {"Hits", Number}, {"Evicted/s", Number}, {"Refused/s", Number}}}
	nodes := slices.Clone(s.Nodes)
	if len(nodes) > most {
		slices.SortStableFunc(nodes, func(a, b recorder.Node) int {
			return cmp.Or(cmp.Compare(b.Now.Unreachable, a.Now.Unreachable), cmp.Compare(b.Now.Fullness().Value, a.Now.Fullness().Value))
		})
		nodes, t.Note = nodes[:most], fmt.Sprintf("And %d more.", len(nodes)-most)
	}
	count := func(rate float64) string { return units.Count(int64(math.Ceil(rate))) }
	for _, node := range nodes {
		e, r := node.Now, node.Now.Reading()
		limit := e.Settings.MaxMemory
		limit.Known = limit.Value > 0
		row := []Cell{
			{Text: e.Source.Name}, watchedFigure(r.Used, units.Bytes), watchedFigure(limit, units.Bytes), watchedFigure(e.Fullness(), units.Percent),
			watchedFigure(r.Buffers(), units.Bytes), watchedFigure(r.Keys, units.Count), watchedFigure(e.Rates.HitRatio(), units.Percent),
			watchedFigure(e.Rates.Evicted, count), watchedFigure(e.Rates.RejectedWrites, count),
		}
		if e.Unreachable != "" {
			row[1] = Cell{Text: "down", Tone: Bad}
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func watchedFigure[T int64 | float64](figure diagnose.Maybe[T], format func(T) string) Cell {
	if !figure.Known {
		return Cell{Text: "-", Tone: Muted}
	}
	return Cell{Text: format(figure.Value)}
}
