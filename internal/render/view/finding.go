package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/shell"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Finding is a finding with what is printed around it.
type Finding struct {
	*diagnose.Finding
	// Number counts from 1.
	Number int
	// Where names the finding's owners and the nodes that share it; empty where that goes without saying.
	Where string
	// Figures describes the main families concerned, a row each.
	Figures *Table
	// Simulation is what the fixes were replayed on; nil without replays.
	Simulation *diagnose.Simulation
	// Best is the fix to recommend; nil when none is. Cure is a fix that ends the finding, where Best
	// only brings relief.
	Best, Cure *diagnose.Fix
}

// Findings prepares a report's findings.
func Findings(r *diagnose.Report) []Finding {
	var findings []Finding
	for i := range r.Findings {
		f := &r.Findings[i]
		finding := Finding{Finding: f, Number: i + 1, Figures: familyFigures(r.Evidence, f.Families)}
		finding.Best, finding.Cure = recommended(f)
		if len(f.Nodes) == 1 {
			// The evidence is about that node, so the figures beside it should be too.
			if own := familyFigures(r.NodeOf(f).Evidence, f.Families); !own.Empty() {
				finding.Figures = own
			}
		}
		if len(f.Nodes) > 1 || len(f.Nodes) == 1 && !strings.Contains(f.Title, f.Nodes[0]) {
			finding.Where = "On " + units.FirstFew(4, f.Nodes) + "."
		}
		finding.Where = joined(" ", FindingOwners(r, f), finding.Where)
		if slices.ContainsFunc(f.Fixes, func(fix diagnose.Fix) bool { return fix.Replay != nil }) {
			if finding.Simulation = r.NodeOf(f).Simulation; finding.Simulation == nil {
				finding.Simulation = r.Simulation
			}
		}
		findings = append(findings, finding)
	}
	return findings
}

func recommended(f *diagnose.Finding) (best, cure *diagnose.Fix) {
	for i := range f.Fixes {
		switch fix := &f.Fixes[i]; {
		case fix.Recommended && cures(fix):
			return fix, nil
		case fix.Recommended:
			best = fix
		case best != nil && cures(fix):
			return best, fix
		}
	}
	return best, nil
}

func cures(fix *diagnose.Fix) bool {
	return fix.Verdict == diagnose.Works || fix.Verdict == diagnose.Conditional
}

// NoRecommendation stands in place of one when a finding has fixes but no best one; it is empty otherwise.
func (f Finding) NoRecommendation() string {
	switch {
	case f.Best != nil || len(f.Fixes) == 0:
		return ""
	case slices.ContainsFunc(f.Fixes, func(fix diagnose.Fix) bool { return fix.Verdict != diagnose.Unsafe && fix.Verdict != diagnose.Fails }):
		return "No fix is recommended: the server has room, and each one could lose data."
	}
	return "No fix is recommended: each one is unsafe or failed its replay."
}

func familyFigures(e *diagnose.Evidence, patterns []string) *Table {
	const most = 3
	keyspace := e.Keyspace
	trusted, _ := e.TrustedIdle()
	t := &Table{Obvious: true, Columns: []Column{{"Family", Name}, {"Memory", Number}, {"Keys", Number}, {"TTL", Label}, {"Use", Words}}}
	if keyspace == nil {
		return t
	}
	for _, pattern := range patterns {
		if f := keyspace.Family(pattern); f != nil && f.Keys.Value > 0 && len(t.Rows) < most {
			t.add(text(FamilyName(f.Pattern)).toned(Strong), text(estimatedBytes(f.Bytes)), text(units.Plural(f.Keys.Value, "key")), text(ttlPhrase(f)), text(idlePhrase(f, trusted)))
		}
	}
	t.dropSilentColumns()
	return t
}

func ttlPhrase(f *diagnose.Family) string {
	switch {
	case f.NoTTLKeys.Value >= f.Keys.Value:
		return "no TTL"
	case f.NoTTLKeys.Value > 0:
		return units.Percent(Share(f.NoTTLKeys.Value, f.Keys.Value)) + " without TTL"
	}
	return "TTL up to " + longestTTL(f).Text
}

// idlePhrase names the longest time for which at least half of the keys are known to have gone unused.
func idlePhrase(f *diagnose.Family, trustedSeconds int64) string {
	for _, span := range []struct {
		seconds int64
		name    string
	}{{30 * day, "a month"}, {7 * day, "a week"}, {day, "a day"}, {hour, "an hour"}} {
		if share := Share(f.Idle.AtLeast(span.seconds).Keys, f.Idle.Total().Keys); share >= 0.5 && span.seconds <= trustedSeconds {
			return units.Percent(share) + " idle over " + span.name
		}
	}
	return ""
}

// FixTable lists the fixes with their verdicts, best first.
func (f Finding) FixTable() *Table {
	t := &Table{Columns: []Column{{"Fix", Words}, {"Verdict", Label}, {f.ReplayCaption(), Words}}}
	for i := range f.Fixes {
		fix := &f.Fixes[i]
		summary := text(fix.Summary)
		if fix == f.Best {
			summary.Tone = Strong
		}
		t.add(summary, Cell{Text: string(fix.Verdict), Tone: VerdictTone(fix.Verdict)}, text(joined(". ", Outcome(fix), onlyIf(fix, 2))))
	}
	t.dropSilentColumns()
	return t
}

// ReplayCaption says how far to trust the outcomes; it is empty when nothing was replayed.
func (f Finding) ReplayCaption() string {
	if f.Simulation == nil {
		return ""
	}
	if f.Simulation.Workload.GuessedRate {
		return "As more keys come (no rate was measured)"
	}
	return "Replayed over " + units.Duration(f.Simulation.Workload.Horizon) + ", " + workloadBasis(f.Simulation.Workload)
}

func workloadBasis(w diagnose.Workload) string {
	switch {
	case w.Kind == diagnose.WorkloadAssumed:
		return "assumed traffic"
	case len(w.Guessed) > 0:
		return "partly guessed"
	case w.Kind == diagnose.WorkloadTrace:
		return "recorded traffic"
	}
	return "measured traffic"
}

// VerdictTone is the tone of a verdict.
func VerdictTone(verdict diagnose.Verdict) Tone {
	return map[diagnose.Verdict]Tone{
		diagnose.Works: Good, diagnose.Conditional: Caution, diagnose.Partial: Caution, diagnose.NotSimulated: Muted, diagnose.Fails: Bad, diagnose.Unsafe: Bad,
	}[verdict]
}

// Outcome backs a fix's verdict: what the replay showed, else the bytes at stake.
func Outcome(fix *diagnose.Fix) string {
	return cmp.Or(fix.Outcome, units.AtStake(fix.Bytes.Value))
}

// Step is one part of applying a fix: shell lines to paste, or a sentence.
type Step struct {
	Label    string
	Commands []string
	Sentence string
}

// Steps lists what there is to know about applying a fix, in the order in which it is needed.
func Steps(fix *diagnose.Fix) []Step {
	advice := Step{Label: "How", Sentence: strings.Join(fix.Advice, " ")}
	if len(fix.Commands) > 0 {
		advice.Label = "Note"
	}
	dryRun := fix.DryRun
	if fix.NeedsPlan() && len(fix.Commands) > 0 {
		// Applying a plan begins with its dry run.
		dryRun = nil
	}
	return slices.DeleteFunc([]Step{
		{Label: "Confirm", Sentence: Condition(fix)},
		{Label: "If so", Sentence: declaration(fix)},
		{Label: "Loses", Sentence: losses(fix)},
		advice,
		{Label: "Dry run", Commands: dryRun},
		{Label: "Apply", Commands: fix.Commands},
		{Label: "Cost", Sentence: fix.Cost},
		{Label: "Undo", Sentence: fix.Undo},
		{Label: "To keep", Sentence: fix.Persist},
	}, func(s Step) bool { return len(s.Commands) == 0 && s.Sentence == "" })
}

func onlyIf(fix *diagnose.Fix, most int) string {
	switch rest := len(fix.Conditions) - most; {
	case len(fix.Conditions) == 0:
		return ""
	case len(fix.Conditions) == 1 && len(fix.Loses) == 0 && fix.Replay != nil && fix.Replay.HitRange != nil:
		// The doubt is whether more room is enough, and not whether it is safe.
		return "Works only if " + fix.Conditions[0]
	case rest <= 1:
		return "Safe only if " + units.List(fix.Conditions...)
	default:
		return fmt.Sprintf("Safe only if %s, and %d more conditions hold", strings.Join(fix.Conditions[:most], ", "), rest)
	}
}

// mostConditions keeps a server with hundreds of families readable. JSON lists them all.
const mostConditions = 10

// Condition says what the user must confirm before applying a fix; it is empty when nothing.
func Condition(fix *diagnose.Fix) string {
	if len(fix.Conditions) == 0 {
		return ""
	}
	return onlyIf(fix, mostConditions) + "."
}

// declaration says how to meet the conditions about roles.
func declaration(fix *diagnose.Fix) string {
	if len(fix.AssumeCache) == 0 {
		return ""
	}
	words := []string{"Run again with"}
	for _, pattern := range fix.AssumeCache[:min(len(fix.AssumeCache), mostConditions+1)] {
		words = append(words, "--assume cache="+shell.Words(pattern))
	}
	if len(fix.AssumeCache) > mostConditions+1 {
		words = append(words, "and so on: --format json lists them all, as assume_cache.")
	}
	return strings.Join(words, " ")
}

func losses(fix *diagnose.Fix) string {
	var parts []string
	for _, loss := range fix.Loses {
		size := ""
		if loss.Keys > 0 {
			size = "up to " + units.Bytes(loss.Bytes)
		}
		parts = append(parts, remark(units.Name(loss.Pattern), joined(", ", roleNames[loss.Role], size)))
	}
	return units.FirstFew(5, parts)
}

var roleNames = map[diagnose.Role]string{diagnose.RoleCache: "cache", diagnose.RoleState: "state", diagnose.RoleUnknown: "role unknown"}

// WaivedNote says that a finding was set aside, and why.
func WaivedNote(w diagnose.Waived) string {
	until := ""
	if !w.Waiver.Until.IsZero() {
		until = " until " + w.Waiver.Until.Format("2006-01-02")
	}
	return fmt.Sprintf("Waived%s: %s (%s). Reason: %s", until, w.Finding.Title, joined(", ", w.Finding.Rule, w.Waiver.Family), w.Waiver.Reason)
}
