package view

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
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
	r := &Recommendation{Fix: fix, Result: Outcome(fix), Losses: cmp.Or(mainLosses(fix.Loses), "No keys")}
	if len(fix.Conditions) > 0 {
		r.Condition = onlyIf(fix, conditionsShown) + "."
	}
	if len(fix.Loses) == 0 && slices.ContainsFunc(fix.Changes, func(c diagnose.Change) bool { return c.Kind == diagnose.ByHand }) {
		r.Losses = "Not judged: this change is made by hand"
	}
	return r
}

// mainLosses names a few, with those first that are not known to be a cache, and sums up the others.
func mainLosses(all []diagnose.Loss) string {
	const named = 2
	isCache := func(loss diagnose.Loss) bool { return loss.Role == diagnose.RoleCache }
	ordered := append(slices.DeleteFunc(slices.Clone(all), isCache), slices.DeleteFunc(slices.Clone(all), func(l diagnose.Loss) bool { return !isCache(l) })...)
	if len(ordered) <= named {
		return losses(&diagnose.Fix{Loses: ordered})
	}
	var rest diagnose.Tally
	for _, loss := range ordered[named:] {
		rest = rest.Plus(loss.Tally)
	}
	more := units.Count(int64(len(ordered)-named)) + " more"
	if rest.Bytes > 0 {
		more = remark(more, "up to "+units.Bytes(rest.Bytes))
	}
	return losses(&diagnose.Fix{Loses: ordered[:named]}) + ", and " + more
}
