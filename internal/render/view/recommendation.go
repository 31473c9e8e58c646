package view

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Recommendation is a fix in the few lines that someone needs before they decide on it.
type Recommendation struct {
	*diagnose.Fix
	// Condition is empty when there is nothing to confirm. Losses is never empty.
	Result, Condition, Losses string
}

// Recommend sums a fix up; it returns nil for no fix.
func Recommend(fix *diagnose.Fix) *Recommendation {
	const conditionsShown = 2
	if fix == nil {
		return nil
	}
	r := &Recommendation{Fix: fix, Result: Outcome(fix), Losses: cmp.Or(losses(fix), "No keys")}
	if len(fix.Conditions) > 0 {
		r.Condition = onlyIf(fix, conditionsShown) + "."
	}
	if len(fix.Loses) == 0 && slices.ContainsFunc(fix.Changes, func(c diagnose.Change) bool { return c.Kind == diagnose.ByHand }) {
		r.Losses = "Not judged: this change is made by hand"
	}
	return r
}
