package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// Options adjusts a run to one team's needs.
type Options struct {
	// Severities replaces the severity of a rule's findings, by rule id.
	Severities map[string]Severity
	// Waivers are those in force; the caller drops any that have ended.
	Waivers []Waiver
	// Unrelated says that the nodes are separate servers and not shards, so no Fleet rule applies.
	Unrelated bool
	// MustKeep and Cache hold the globs of keys that the user declares to be state, and to be a cache.
	MustKeep, Cache []string
}

// Run applies the rules to the evidence of one server, or of several nodes. Each fix gets its losses and
// conditions, and is called unsafe where that follows from its changes.
func Run(rules []*Rule, options Options, nodes ...*Evidence) *Report {
	nodes = slices.Clone(nodes)
	for i, node := range nodes {
		nodes[i] = node.withPresentRates()
	}
	if len(nodes) == 1 && nodes[0].Unreachable == "" {
		report := newReport(nodes[0])
		report.follow()
		report.assignRoles(options.MustKeep, options.Cache)
		report.apply(rules, nodes, EachNode, Total)
		report.conclude(options)
		report.assess()
		return report
	}
	fleet := newReport(Sum(nodes...))
	fleet.Unrelated = options.Unrelated
	for _, node := range nodes {
		report := newReport(node)
		report.follow()
		if !options.Unrelated {
			report.peers = len(nodes) - 1
		}
		fleet.Nodes = append(fleet.Nodes, report)
	}
	fleet.followNodes()
	fleet.assignRoles(options.MustKeep, options.Cache)
	for _, node := range fleet.Nodes {
		if node.Evidence.Unreachable == "" {
			node.apply(rules, nil, EachNode)
		}
		node.conclude(options)
	}
	fleet.Ledger = sumLedgers(fleet.Nodes)
	if !options.Unrelated {
		fleet.apply(rules, nodes, Fleet)
	}
	fleet.apply(rules, nodes, Total)
	fleet.adjust(options)
	fleet.gatherNodes()
	fleet.rank()
	fleet.foldSymptoms(options)
	fleet.rank()
	for _, node := range fleet.Nodes {
		// No waiver lets a fleet pass on a node that was not examined.
		fleet.Status = max(fleet.Status, node.Status)
	}
	fleet.assess()
	return fleet
}

// Rerun applies one rule to the same server at another time, with the roles that this report found.
// Nothing is waived or folded, and the fixes are not assessed.
func (r *Report) Rerun(rule *Rule, evidence *Evidence) []Finding {
	report := newReport(evidence)
	report.Roles, report.peers, report.replayed = r.Roles, r.peers, true
	report.apply([]*Rule{rule}, []*Evidence{evidence}, EachNode, Total)
	return report.Findings
}

func (r *Report) assignRoles(mustKeep, cache []string) {
	r.Roles = NewRoles(r.Evidence, mustKeep, cache)
	var nodes []*Roles
	for _, node := range r.Nodes {
		node.assignRoles(mustKeep, cache)
		nodes = append(nodes, node.Roles)
	}
	if !r.Unrelated {
		r.Roles.shareWith(nodes)
	}
}

func newReport(evidence *Evidence) *Report {
	return &Report{Evidence: evidence, Ledger: NewLedger(evidence)}
}

func (r *Report) apply(rules []*Rule, nodes []*Evidence, scopes ...Scope) {
	for _, rule := range rules {
		if !slices.Contains(scopes, rule.Scope) {
			continue
		}
		pass := &Pass{Evidence: r.Evidence, Ledger: r.Ledger, Roles: r.Roles, Nodes: nodes, Peers: r.peers, rule: rule, report: r}
		pass.Trend, pass.History, pass.Forecast, pass.Replayed = r.trend, r.History, r.Forecast, r.replayed
		skippedBefore := len(r.Skipped)
		if pass.Require(rule.Needs...) {
			rule.Run(pass)
		}
		if len(r.Skipped) == skippedBefore {
			r.Checked = append(r.Checked, rule.ID)
		}
	}
}

func (r *Report) conclude(options Options) {
	// Waivers come before folding, so that waiving a cause never hides a failing server.
	r.adjust(options)
	r.rank()
	r.foldSymptoms(options)
	r.rank()
	if r.Evidence.Unreachable != "" {
		r.Status = Critical
	}
}

func (r *Report) adjust(options Options) {
	var kept []Finding
	for _, finding := range r.Findings {
		if severity, set := options.Severities[finding.Rule]; set {
			finding.Severity = severity
		}
		if waiver, waived := waiverFor(&finding, options.Waivers); waived {
			r.Waived = append(r.Waived, Waived{finding, waiver})
		} else {
			kept = append(kept, finding)
		}
	}
	r.Findings = kept
}

func waiverFor(finding *Finding, waivers []Waiver) (last Waiver, waived bool) {
	open := slices.Clone(finding.Families)
	for _, waiver := range waivers {
		if waiver.Rule != finding.Rule {
			continue
		}
		open = slices.DeleteFunc(open, func(pattern string) bool { return glob.Covers(waiver.Family, pattern) })
		if waiver.Family == "" || len(open) == 0 && len(finding.Families) > 0 {
			return waiver, true
		}
	}
	return Waiver{}, false
}

func (r *Report) rank() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.Bytes.Value, a.Bytes.Value))
	})
	if len(r.Findings) > 0 {
		r.Status = r.Findings[0].Severity
	}
}

// foldSymptoms leaves one finding for each cause, with its symptoms as evidence.
func (r *Report) foldSymptoms(options Options) {
	for {
		symptom, cause := r.nextSymptom(options)
		if symptom < 0 {
			return
		}
		r.Findings[cause].absorb(&r.Findings[symptom])
		r.Findings = slices.Delete(r.Findings, symptom, symptom+1)
	}
}

func (f *Finding) absorb(symptom *Finding) {
	f.Severity = max(f.Severity, symptom.Severity)
	f.Evidence = append(slices.Clip(f.Evidence), fmt.Sprintf("%s (%s).", strings.TrimSuffix(symptom.Title, "."), symptom.Rule))
	// A critical symptom is what hurts now, so its figures and its relief must not be lost.
	if symptom.Severity == Critical {
		f.Evidence = appendNew(f.Evidence, symptom.Evidence[:min(1, len(symptom.Evidence))]...)
		f.Evidence = appendNew(f.Evidence, symptom.symptomLines()...)
	}
	// What helps a node and what helps its fleet are different things.
	if symptom.Severity == Critical || len(f.Nodes) > 0 {
		f.Fixes = appendNewFixes(f.Fixes, symptom.Fixes)
	}
	// Nothing that the cause offers can stand in for taking out only what is dead.
	f.Fixes = appendNewFixes(f.Fixes, slices.DeleteFunc(slices.Clone(symptom.Fixes), func(fix Fix) bool {
		return !slices.ContainsFunc(fix.Changes, func(c Change) bool { return c.Kind == PruneMembers })
	}))
	f.Symptoms = appendNew(appendNew(f.Symptoms, symptom.Rule), symptom.Symptoms...)
	f.Explains = appendNew(f.Explains, symptom.Explains...)
}

// symptomLines are the lines of evidence that name what has been folded into the finding.
func (f *Finding) symptomLines() []string {
	return slices.DeleteFunc(slices.Clone(f.Evidence), func(line string) bool {
		return !slices.ContainsFunc(f.Symptoms, func(rule string) bool { return strings.HasSuffix(line, " ("+rule+").") })
	})
}

// nextSymptom finds the least finding that another explains, and the greatest that explains it.
func (r *Report) nextSymptom(options Options) (symptom, cause int) {
	for symptom = len(r.Findings) - 1; symptom >= 0; symptom-- {
		for cause := range r.Findings {
			// A cause whose severity the user has set cannot take on a worse symptom's.
			_, pinned := options.Severities[r.Findings[cause].Rule]
			if r.Findings[cause].explains(&r.Findings[symptom]) && (!pinned || r.Findings[cause].Severity >= r.Findings[symptom].Severity) {
				return symptom, cause
			}
		}
	}
	return -1, -1
}

func (f *Finding) explains(symptom *Finding) bool {
	// A small finding is not the cause of a serious one.
	if f.Rule == symptom.Rule || f.Severity == Info && symptom.Severity > Info || !slices.Contains(f.Explains, symptom.Rule) {
		return false
	}
	// What other nodes suffer too has a cause that one node does not hold.
	return slices.Equal(f.Nodes, symptom.Nodes) &&
		(len(f.Families) == 0 || len(symptom.Families) == 0 || slices.Contains(f.Families, symptom.Families[0]))
}

func appendNew[T comparable](list []T, items ...T) []T {
	list = slices.Clip(list)
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// appendNewFixes adds the fixes that change something the present ones do not.
func appendNewFixes(fixes, more []Fix) []Fix {
	// The cause knows best how its own memory is to be freed by hand.
	advised := slices.ContainsFunc(fixes, Fix.freesByHand)
	for _, fix := range more {
		if !slices.ContainsFunc(fixes, fix.resembles) && (!advised || !fix.freesByHand()) {
			fixes = append(slices.Clip(fixes), fix)
		}
	}
	return fixes
}

func (f Fix) freesByHand() bool {
	return f.Bytes.Known && !f.Replayable() && !f.all(Change.removesDeadPart)
}

func (f Fix) resembles(other Fix) bool {
	// A rule of another package may describe its fixes in words alone.
	if len(f.Changes) == 0 || len(other.Changes) == 0 {
		return f.Summary == other.Summary
	}
	return f.Changes[0].target() == other.Changes[0].target()
}

// target is the change without the amounts that a rule fits to one node or finding.
func (c Change) target() Change {
	if c.Duration, c.Keep, c.Provided = 0, 0, ""; c.Kind == SetSetting {
		c.Value = ""
	}
	return c
}
