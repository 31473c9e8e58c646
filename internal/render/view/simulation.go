package view

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Workload sums replayed traffic up.
func Workload(w diagnose.Workload) string {
	if w.GuessedRate {
		return "Workload: assumed. Keys like those that are there keep coming, at a rate that is not known."
	}
	return fmt.Sprintf("Workload: %s. Writes %s, reads %s, replayed over %s.",
		w.Kind, perSecond(w.WritesPerSecond), perSecond(w.ReadsPerSecond), units.Duration(w.Horizon))
}

// RunNames returns short names for the runs, and a title for them. In a sweep the title is the
// setting, and each name only its value.
func RunNames(s *diagnose.Simulation) (title string, names []string) {
	var settings []string
	for i, run := range s.Runs {
		names = append(names, run.Name)
		if i > 0 {
			setting, _, _ := strings.Cut(run.Name, "=")
			settings = appendNew(settings, setting)
		}
	}
	if len(settings) != 1 || len(names) < 3 {
		return "Run", names
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, settings[0]+"=")
	}
	return settings[0], names
}

// Runs sets the runs of a simulation side by side.
func Runs(s *diagnose.Simulation) *Table {
	title, names := RunNames(s)
	if s.Workload.GuessedRate {
		return runsAtAnyLoad(s, title, names)
	}
	t := &Table{Title: remark("Runs", workloadBasis(s.Workload)), Columns: []Column{
		{title, Words}, {"Hit ratio", Number}, {"", Bar}, {"Evicted", Number}, {"Expired", Number}, {"Refused", Number},
		{"Peak", Number}, {"At end", Number}, {"Full", Number},
	}}
	// Bars help only where they would differ by enough to see.
	bars := slices.ContainsFunc(s.Runs, func(run diagnose.Replay) bool { return math.Abs(run.HitRatio.Value-s.Runs[0].HitRatio.Value) >= 0.05 })
	// A bar would pass a guess off as a figure.
	bars = bars && !slices.ContainsFunc(s.Runs, func(run diagnose.Replay) bool { return run.HitRange != nil })
	for i, run := range s.Runs {
		hits := blank
		if bars && run.HitRatio.Known {
			hits = bar(int64(run.HitRatio.Value*1000), 1000)
		}
		t.add(text(names[i]), hitRatioOf(run), hits, number(run.EvictedKeys, units.Count), number(run.ExpiredKeys, units.Count),
			alarm(number(run.RejectedWrites, units.Count)), number(run.PeakBytes, units.Bytes), number(run.FinalBytes, units.Bytes), whenFull(run))
	}
	t.dropSilentColumns()
	return t
}

// hitRatioOf never gives a guess without its range.
func hitRatioOf(run diagnose.Replay) Cell {
	r := run.HitRange
	if r == nil {
		return maybe(run.HitRatio, hitPercent)
	}
	return maybe(run.HitRatio, func(guess float64) string {
		return fmt.Sprintf("%.0f-%.0f%% (guess %.0f%%)", math.Floor(100*r.Low), math.Ceil(100*r.High), 100*guess)
	})
}

// runsAtAnyLoad leaves out the times and counts, which would only repeat the guess at the rate of writes.
func runsAtAnyLoad(s *diagnose.Simulation, title string, names []string) *Table {
	t := &Table{Title: remark("Runs", workloadBasis(s.Workload)), Columns: []Column{{title, Words}, {"Hit ratio", Number}, {"At once", Number}, {"As more keys come", Words}}}
	for i, run := range s.Runs {
		t.add(text(names[i]), hitRatioOf(run), number(run.StartBytes, units.Bytes), course(run))
	}
	t.dropSilentColumns()
	return t
}

func course(run diagnose.Replay) Cell {
	const level = 0.02
	switch late := run.Memory[len(run.Memory)*3/4:]; {
	case run.RejectedWrites > 0:
		return text("writes are refused at the limit").toned(Bad)
	case run.EvictedKeys > 0:
		return text("keys are evicted at the limit")
	case len(late) > 0 && float64(run.FinalBytes-late[0]) > level*float64(run.FinalBytes):
		return text("memory keeps growing")
	}
	return text("memory levels off")
}

func whenFull(run diagnose.Replay) Cell {
	switch after, known := run.FullAfterSeconds.Get(); {
	case known && after <= 0:
		return text("already")
	case known:
		return text("in " + units.Seconds(after))
	case run.MaxMemory == 0:
		return text("no limit").toned(Muted)
	}
	return text("no").toned(Muted)
}

// Evictions names the families that each run evicted most; it has no rows when none evicted.
func Evictions(s *diagnose.Simulation) *Table {
	const most = 3
	t := &Table{Title: "What is evicted most", Obvious: true, Columns: []Column{{Kind: Words}, {Kind: Words}}}
	_, names := RunNames(s)
	for i, run := range s.Runs {
		var families []string
		for _, family := range run.Evicted[:min(most, len(run.Evicted))] {
			if s.Workload.GuessedRate {
				families = append(families, family.Pattern)
			} else {
				families = append(families, remark(family.Pattern, units.Bytes(family.Bytes)))
			}
		}
		if len(families) > 0 {
			t.add(text(names[i]), text(strings.Join(families, ", ")))
		}
	}
	return t
}

// Ceiling is the top of a memory scale on which all these runs and their limits fit.
func Ceiling(runs ...diagnose.Replay) int64 {
	top := int64(1)
	for _, run := range runs {
		top = max(top, run.MaxMemory)
		for _, bytes := range run.Memory {
			top = max(top, bytes)
		}
	}
	return top
}
