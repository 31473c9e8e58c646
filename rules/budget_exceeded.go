package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

const idBudgetExceeded = "budget-exceeded"

func init() {
	register(rule{
		id: idBudgetExceeded, topic: diagnose.TopicCapacity, scope: diagnose.Total, run: checkBudgets,
		summary: "A limit from your own config file is exceeded",
	})
}

func checkBudgets(p *pass) {
	partial := p.Missing(diagnose.NeedAllData)
	if slices.ContainsFunc(p.Nodes, func(node *diagnose.Evidence) bool { return node.Unreachable != "" }) {
		partial = "a node could not be examined"
	}
	var open []string
	for _, entries := range p.config.Budgets.bySubject() {
		budget := entries[0]
		use, subject := budget.measure(p.Evidence), cmp.Or(budget.subject(), "the server")
		if use.none && budget.subject() != "" && partial == "" {
			p.Note(fmt.Sprintf("The budget for %s matches no key.", subject))
		}
		var verdicts, exceeded []budgetVerdict
		for _, entry := range entries {
			verdicts, budget = append(verdicts, p.config.Budgets.judge(entry, p.Evidence, use)...), budget.withDemandsOf(entry)
		}
		for _, verdict := range verdicts {
			if verdict.over != "" {
				exceeded = append(exceeded, verdict)
			} else if reason := cmp.Or(partial, verdict.open); reason != "" {
				open = append(open, subject+": "+reason)
			}
		}
		if len(exceeded) > 0 {
			p.Report(budgetFinding(p, budget, use, exceeded))
		}
	}
	if len(open) > 0 {
		p.Skip(strings.Join(slices.Compact(open), "; "))
	}
}

// subject names the family or the owner that the budget is for; it is empty for the whole server.
func (b Budget) subject() string {
	switch {
	case b.Owner != "":
		return "the owner " + units.Name(b.Owner)
	case b.Family != "":
		return units.Name(b.Family)
	}
	return ""
}

// bySubject groups the entries, so that a family or an owner gets one finding however its limits were written.
func (b Budgets) bySubject() (groups [][]Budget) {
	for _, budget := range b.Limits {
		if i := slices.IndexFunc(groups, func(g []Budget) bool { return g[0].Family == budget.Family && g[0].Owner == budget.Owner }); i >= 0 {
			groups[i] = append(groups[i], budget)
		} else {
			groups = append(groups, []Budget{budget})
		}
	}
	return groups
}

// withDemandsOf adds the limits of another entry that decide which fixes are offered.
func (b Budget) withDemandsOf(other Budget) Budget {
	b.RequireTTL = b.RequireTTL || other.RequireTTL
	b.LongestTTL = cmp.Or(min(b.LongestTTL, other.LongestTTL), b.LongestTTL, other.LongestTTL)
	b.GrowthBytes, b.GrowthShare = cmp.Or(b.GrowthBytes, other.GrowthBytes), cmp.Or(b.GrowthShare, other.GrowthShare)
	return b
}

func budgetFinding(p *pass, budget Budget, use budgetUse, exceeded []budgetVerdict) diagnose.Finding {
	finding := diagnose.Finding{Severity: diagnose.Critical, Title: "The server " + exceeded[0].title}
	if budget.subject() != "" {
		finding.Title = budget.subject() + " " + exceeded[0].title
		for _, f := range use.families {
			finding.Families = append(finding.Families, f.Pattern)
		}
		if len(use.families) == 0 {
			finding.Families = use.patterns
		}
	}
	var raise []string
	for _, verdict := range exceeded {
		finding.Evidence = append(finding.Evidence, verdict.over)
		if verdict.excess.Value > finding.Bytes.Value {
			finding.Bytes = verdict.excess
		}
		raise = append(raise, verdict.raise)
	}
	if budget.Owner != "" {
		finding.Title, finding.Owners = "T"+finding.Title[1:], []string{budget.Owner}
		finding.Evidence = append(finding.Evidence, largestHolding(use.holdings)...)
	} else if budget.Family == "" && len(use.families) > 0 {
		largest := use.families[0]
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("The largest family is %s, with %s.", units.Name(largest.Pattern), prose.Bytes(largest.Bytes)))
	}
	finding.Fixes = append(budgetTTLFixes(p, budget, use), p.fix.ByHand("If this is intended, change the budget",
		prose.When(prose.Join("", raise...) != "", "In the config file, this would pass: "+prose.Join(", ", raise...)+"."),
		prose.When(budget.GrowthBytes.Known || budget.GrowthShare.Known, "To accept growth, save a new baseline with rmemdiag snapshot."),
		"A waiver sets the finding aside until a date."))
	return finding
}

// budgetTTLFixes gives TTLs to the largest few families that break the budget for want of them.
func budgetTTLFixes(p *pass, budget Budget, use budgetUse) (fixes []diagnose.Fix) {
	const most = 3
	for _, f := range use.families {
		// A budget on TTLs says that the keys should expire, but not that work may be lost.
		if _, kept := p.KeptAs(f); kept || f.IsCatchAll() || p.IsState(f) && budget.LongestTTL == 0 && !budget.RequireTTL {
			continue
		}
		suggested, _ := p.SuggestTTL(f)
		ttl := cmp.Or(budget.LongestTTL, suggested)
		switch {
		case len(fixes) == most:
			return fixes
		case budget.LongestTTL > 0 && f.LongestTTLMillis > budget.LongestTTL.Milliseconds():
			fixes = append(fixes, p.fix.CapTTL(ttl, f))
		case f.NoTTLKeys.Value > 0 && budget.RequireTTL, budget.subject() != "" && 2*f.NoTTLBytes.Value > use.bytes.Value.Value:
			fixes = append(fixes, p.fix.AddTTL(ttl, f))
		}
	}
	return fixes
}
