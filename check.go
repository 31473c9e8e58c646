package rmemdiag

import (
	"cmp"
	"context"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// Check reads the source, accounts for its memory, runs the rules, and replays each fix. A node that
// cannot be examined is a critical finding of the report, and not an error.
func Check(ctx context.Context, s *Source, options ...Option) (*diagnose.Report, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	j.request.Sampling.WantAllNames, j.request.Sampling.Status = j.needsEveryName, j.status
	j.request.AtExactly = true
	reading, err := j.examineAfterBaseline(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := j.addHistory(ctx, reading); err != nil {
		return nil, err
	}
	report := j.diagnose(reading)
	closerLook{s.origin, reading}.addCommands(report)
	defer j.offerPlans(s.origin, report)
	if j.noReplays {
		return report, nil
	}
	if err := embeddedsim.Judge(ctx, report, j.config.Enabled(), j.replay); err != nil {
		return nil, err
	}
	return report, nil
}

// diagnose runs the rules as the config asks.
func (j *job) diagnose(reading source.Reading) *diagnose.Report {
	options := j.config.Options
	options.Unrelated = reading.Unrelated
	if reading.MissingShards != "" {
		for _, node := range reading.Nodes {
			node.Lack(diagnose.NeedAllData, reading.MissingShards)
		}
	}
	report := diagnose.Run(j.config.Enabled(), options, reading.Nodes...)
	notes := slices.Concat(report.Evidence.Notes, j.config.Notes)
	if report.Unrelated {
		slices.SortStableFunc(report.Nodes, worstFirst)
		if len(j.config.Rules.Budgets.Limits) > 0 {
			notes = append(notes, "Budgets are for the sum of these servers. Check one at a time to hold each to them.")
		}
	} else if len(reading.Nodes) > 1 && reading.MissingShards != "" {
		notes = append(notes, "The totals may be too low: "+reading.MissingShards+".")
	}
	report.Evidence.Notes = notes
	j.assignOwners(report)
	return report
}

func worstFirst(a, b *diagnose.Report) int {
	return cmp.Or(cmp.Compare(b.Status, a.Status), cmp.Compare(b.Evidence.Fullness().Value, a.Evidence.Fullness().Value))
}

// status leaves budgets out, which ask for more keys by themselves.
func (j *job) status(e *diagnose.Evidence) diagnose.Severity {
	rules := slices.DeleteFunc(j.config.Enabled(), func(rule *diagnose.Rule) bool { return rule.Scope != diagnose.EachNode })
	return diagnose.Run(rules, j.config.Options, e).Status
}

// needsEveryName reports whether a verdict hangs on keys that the sample may have missed: a fix would
// let the server evict more, and no key seen so far rules that out.
func (j *job) needsEveryName(e *diagnose.Evidence) bool {
	evicts := func(c diagnose.Change) bool {
		return c.Setting == "maxmemory-policy" && diagnose.Policy(c.Value) != diagnose.NoEviction
	}
	for _, finding := range diagnose.Run(j.config.Enabled(), j.config.Options, e).Findings {
		for _, fix := range finding.Fixes {
			if fix.Verdict != diagnose.Unsafe && slices.Contains(fix.AssumeCache, "*") && slices.ContainsFunc(fix.Changes, evicts) {
				return true
			}
		}
	}
	return false
}
