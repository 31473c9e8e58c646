package view

import (
	"fmt"
	"math"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// SeverityTone is the tone of a severity.
func SeverityTone(severity diagnose.Severity) Tone {
	return map[diagnose.Severity]Tone{diagnose.OK: Good, diagnose.Info: Notice, diagnose.Warning: Caution, diagnose.Critical: Bad}[severity]
}

// SourceKind is the kind of source that the user gave.
func SourceKind(source diagnose.Source) diagnose.SourceKind {
	if source.Recording {
		return diagnose.SourceRecording
	}
	if source.Snapshot != "" {
		return diagnose.SourceSnapshot
	}
	return source.Kind
}

// Product says what a source is, such as "Redis 7.2.11, RDB file".
func Product(source diagnose.Source) string {
	kind := map[diagnose.SourceKind]string{
		diagnose.SourceRDB: "RDB file", diagnose.SourceInfo: "pasted", diagnose.SourceSnapshot: "snapshot", diagnose.SourceDemo: "simulated",
		diagnose.SourceHistory: "history", diagnose.SourceRecording: "recording",
	}[SourceKind(source)]
	cluster := ""
	if source.Cluster {
		cluster = "cluster"
	}
	return joined(", ", joined(" ", source.Release().String(), cluster), string(source.Service), kind)
}

// Subject names a source, such as "cache-1:6379 (Redis 7.2.11)".
func Subject(source diagnose.Source) string { return remark(source.Name, Product(source)) }

// State sums a server up, such as "3.9 of 4.0 GiB used, writes are being refused".
func State(r *diagnose.Report) string {
	e := r.Evidence
	if e.Unreachable != "" {
		return "unreachable: " + e.Unreachable
	}
	symptom := ""
	switch {
	case e.Rates.RejectedWrites.Value > 0:
		symptom = "writes are being refused"
	case e.Rates.Evicted.Value >= 1:
		symptom = "evicting " + units.Plural(int64(math.Round(e.Rates.Evicted.Value)), "key") + " a second"
	}
	return joined(", ", usage(e), fullestNode(r), symptom, unreachableNodes(r))
}

func usage(e *diagnose.Evidence) string {
	if !e.Memory.Used.Known {
		return "memory use unknown"
	}
	used, limit := units.Bytes(e.Memory.Used.Value), e.Settings.MaxMemory
	switch {
	case limit.Value > 0:
		amount, unit, _ := strings.Cut(used, " ")
		if most := units.Bytes(limit.Value); strings.HasSuffix(most, " "+unit) {
			used = amount
		}
		return used + " of " + units.Bytes(limit.Value) + " used"
	case e.AtRest():
		return used + " once loaded"
	case limit.Known:
		return used + " used, no limit"
	}
	return used + " used, limit unknown"
}

// fullestNode matters more than the total, because shards cannot use each other's room.
func fullestNode(r *diagnose.Report) string {
	var fullest float64
	for _, node := range r.Nodes {
		fullest = max(fullest, node.Evidence.Fullness().Value)
	}
	if fullest == 0 {
		return ""
	}
	return "fullest node " + units.Percent(fullest)
}

func unreachableNodes(r *diagnose.Report) string {
	down := 0
	for _, node := range r.Nodes {
		if node.Evidence.Unreachable != "" {
			down++
		}
	}
	if down == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d nodes unreachable", down, len(r.Nodes))
}

// Status is the word that heads a report, with its tone. An OK is not green when most rules could not run.
func Status(r *diagnose.Report) Cell {
	status := Cell{Text: strings.ToUpper(r.Status.String()), Tone: SeverityTone(r.Status)}
	if r.Status == diagnose.OK && len(skippedRules(r)) > len(r.Checked)/2 {
		status.Tone = Caution
	}
	return status
}

// Coverage says how much was checked, such as "12 of 34 rules checked"; it is empty when all were.
func Coverage(r *diagnose.Report) string {
	skipped := len(skippedRules(r))
	if skipped == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d rules checked", len(r.Checked), len(r.Checked)+skipped)
}

// Headline names the server of a check, and says how much of it was checked.
func Headline(r *diagnose.Report) string {
	return joined(", ", Subject(r.Evidence.Source), Coverage(r))
}

// AllClear is what stands in place of findings when there are none.
func AllClear(r *diagnose.Report) string {
	if len(r.Checked) == 0 {
		return "No findings, but no rule had the evidence that it needs."
	}
	checked := "No findings from " + units.Plural(int64(len(r.Checked)), "rule")
	if skipped := len(skippedRules(r)); skipped > 0 {
		return fmt.Sprintf("%s; %d more could not run.", checked, skipped)
	}
	return checked + "."
}
