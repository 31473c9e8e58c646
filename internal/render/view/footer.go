package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Footer says what a check rests on and what it left open, a short paragraph each. Unless it
// is to be complete, a long list of skipped rules is summed up.
func Footer(r *diagnose.Report, complete bool) []string {
	lines := []string{Looked(r.Evidence)}
	for _, f := range Findings(r) {
		if f.Simulation != nil {
			lines = appendNew(lines, guesses(f.Simulation.Workload)...)
			lines = appendNew(lines, f.Simulation.Notes...)
		}
	}
	lines = append(lines, skipped(r, complete)...)
	for _, waived := range r.Waived {
		lines = appendNew(lines, WaivedNote(waived))
	}
	return append(lines, r.Evidence.Notes...)
}

// Looked says what was looked at, what that cost the server, and what the user supplied.
func Looked(e *diagnose.Evidence) string {
	var read, assumed string
	if e.Source.Snapshot != "" {
		read = "Read from " + joined(", taken ", e.Source.Snapshot, Taken(e)) + "."
	} else if e.AtRest() && !e.Taken.IsZero() {
		read = "TTLs count from when the file was written, " + Taken(e) + "."
	}
	if len(e.Assumed) > 0 {
		assumed = "Assumed " + strings.Join(e.Assumed, ", ") + "."
	}
	return joined(" ", coverage(e), footprint(e), read, assumed)
}

// Taken is when the evidence was gathered; empty when unknown.
func Taken(e *diagnose.Evidence) string {
	if e.Taken.IsZero() {
		return ""
	}
	return e.Taken.UTC().Format("2006-01-02 15:04 UTC")
}

func coverage(e *diagnose.Evidence) string {
	k := e.Keyspace
	if s := e.KeySummary; k == nil && s != nil && s.Keys > 0 {
		return "redis-cli looked at " + units.Plural(s.Keys, "key") + "." + summaryByType(s)
	} else if k == nil {
		return "No keys were looked at." + summaryByType(s)
	}
	looked := fmt.Sprintf("Looked at %s of %s", units.Count(k.Sampled), units.Plural(max(k.Keys.Value, k.Sampled), "key"))
	switch {
	case k.Exact:
		looked = remark("Looked at every key", units.Count(k.Sampled))
	case k.AllNamesSeen:
		looked += " and at every name"
	case k.NamesSeen > k.Sampled:
		looked += " and at " + units.Plural(k.NamesSeen, "name")
	}
	if e.Footprint.Seconds > 0 {
		looked += " in " + units.Seconds(e.Footprint.Seconds)
	}
	if k.SizesGuessed {
		return looked + "; their sizes are estimates, not measurements."
	}
	return looked + "."
}

func footprint(e *diagnose.Evidence) string {
	f := e.Footprint
	var effects []string
	if f.Commands > 0 {
		effects = append(effects, "sent "+units.Plural(f.Commands, "command"))
	}
	if f.Reclaimed > 0 {
		effects = append(effects, "freed "+units.Plural(f.Reclaimed, "expired key"))
	}
	if f.Hits > 0 {
		effects = append(effects, "added "+units.Count(f.Hits)+" to keyspace_hits")
	}
	if f.Evicted > 0 {
		effects = append(effects, "may have caused "+units.Plural(f.Evicted, "eviction"))
	}
	if len(effects) == 0 {
		return ""
	}
	if e.Source.Recording {
		return "That look " + strings.Join(effects, ", ") + "."
	}
	return "This run " + strings.Join(effects, ", ") + "."
}

func guesses(w diagnose.Workload) []string {
	if len(w.Guessed) == 0 {
		return nil
	}
	return []string{"Guessed for the replay: " + strings.Join(w.Guessed, "; ") + "."}
}

// NextTitle heads the commands whose output a paste lacks.
const NextTitle = "To settle what is still open, run these"

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
