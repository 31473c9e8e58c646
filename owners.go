package rmemdiag

import (
	"context"
	"fmt"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// assignOwners says whose the keys and the findings are, and how each owner's keys have grown.
func (j *job) assignOwners(report *diagnose.Report) {
	report.AssignOwners(j.config.Owners)
	diff.AddOwnerGrowth(report, j.config.Owners, j.config.Rules.Budgets.Baseline)
}

// examineAfterBaseline reads the baseline that growth is measured from, if there is one, and then the source.
func (j *job) examineAfterBaseline(ctx context.Context, s *Source) (source.Reading, error) {
	baseline, err := j.examineBaseline(ctx)
	if err != nil {
		return source.Reading{}, fmt.Errorf("--baseline: %w", err)
	}
	if len(baseline.Nodes) > 0 {
		j.config.Rules.Budgets.Baseline = baseline.Total()
		j.request.Sampling.WantMoreKeys = j.config.Rules.Budgets.Undecided
	}
	reading, err := s.examine(ctx, j)
	if err != nil {
		return source.Reading{}, err
	}
	if err := checkComparable(baseline, reading); err != nil {
		return source.Reading{}, fmt.Errorf("--baseline: %w", err)
	}
	return reading, nil
}
