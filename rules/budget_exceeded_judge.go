package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

// A gate runs thousands of times, and looks again and again within a run, so 95% bounds would make it
// flicker. It wants twice their width between a figure and its budget.
const budgetCaution = 2

// budgetVerdict is how one limit of a budget stands. With neither over nor open, it is met.
type budgetVerdict struct {
	// over is a sentence on how the limit is exceeded, and excess by how many bytes, where that applies.
	over   string
	excess diagnose.Maybe[int64]
	// title follows the family's name, and raise is the line for the config file that would pass.
	title, raise string
	// open says why the limit could not be judged.
	open string
}

// Undecided reports whether measuring more keys could settle a budget that is still within the
// sampling error. It is safe for concurrent use.
func (b Budgets) Undecided(e *diagnose.Evidence) bool {
	return e.Keyspace != nil && slices.ContainsFunc(b.Limits, func(budget Budget) bool {
		use := budget.measure(e)
		if use.whole || e.Keyspace.Exact || use.hidden != "" {
			return false
		}
		// One shard cannot tell how near the sum is, so it is measured closely in any case.
		if e.Source.Cluster && budget.subject() != "" {
			return true
		}
		return slices.ContainsFunc(b.judge(budget, e, use), func(v budgetVerdict) bool { return v.open != "" && v.open != noBaseline })
	})
}

func (b Budgets) judge(budget Budget, e *diagnose.Evidence, use budgetUse) (verdicts []budgetVerdict) {
	if limit, set := budget.Bytes.Get(); set {
		verdicts = append(verdicts, judgeBytes(use, limit))
	}
	if limit, set := budget.Keys.Get(); set {
		verdicts = append(verdicts, judgeKeys(use, limit))
	}
	if budget.GrowthBytes.Known || budget.GrowthShare.Known {
		verdicts = append(verdicts, b.judgeGrowth(budget, e, use))
	}
	if budget.RequireTTL {
		verdicts = append(verdicts, judgeRequiredTTL(use))
	}
	if budget.LongestTTL > 0 {
		verdicts = append(verdicts, judgeLongestTTL(use, budget.LongestTTL))
	}
	return verdicts
}

// against says whether a figure is surely over a limit, or else why it is not surely within it.
// unseen is what the figure may lack beyond its bounds.
func (u budgetUse) against(figure diagnose.Maybe[diagnose.Estimate], limit, unseen int64, show func(int64) string) (over bool, open string) {
	e := figure.Value
	switch {
	case !figure.Known:
		return false, u.missing
	case e.Value-budgetCaution*(e.Value-e.Low) > limit:
		return true, ""
	case u.hidden != "":
		return false, u.hidden
	case e.Value+budgetCaution*(e.High-e.Value)+unseen <= limit:
		return false, ""
	case e.Value+budgetCaution*(e.High-e.Value) <= limit:
		return false, fmt.Sprintf("one large key that the sample missed could take it past %s (raise --budget, or use --full)", show(limit))
	case u.mixed && u.ofOwner:
		return false, "its keys were counted together with others; take the snapshot with this config file"
	case u.mixed:
		return false, "its keys were counted together with others; take the snapshot with this config file, and let no two patterns overlap in part"
	}
	return false, fmt.Sprintf("%s is within the sampling error of %s (raise --budget, or use --full)", show(e.Value), show(limit))
}

func judgeBytes(use budgetUse, limit int64) budgetVerdict {
	over, open := use.against(use.bytes, limit, use.unseen, units.Bytes)
	if !over {
		return budgetVerdict{open: open}
	}
	bytes := use.bytes.Value
	return budgetVerdict{
		title:  "is over its budget of " + units.Bytes(limit),
		over:   fmt.Sprintf("It holds %s, which is %s over the budget of %s.", prose.Bytes(bytes), units.Bytes(bytes.Value-limit), units.Bytes(limit)),
		excess: diagnose.Known(bytes.Value - limit),
		raise:  fmt.Sprintf("bytes: %dmb", (bytes.High+bytes.High/10)/mib+1),
	}
}

func judgeKeys(use budgetUse, limit int64) budgetVerdict {
	over, open := use.against(use.keys, limit, 0, func(n int64) string { return units.Plural(n, "key") })
	if !over {
		return budgetVerdict{open: open}
	}
	keys := use.keys.Value
	return budgetVerdict{
		title: "is over its budget of " + units.Plural(limit, "key"),
		over:  fmt.Sprintf("It has %s, which is %s over the budget of %s.", units.Plural(keys.Value, "key"), units.Count(keys.Value-limit), units.Count(limit)),
		raise: fmt.Sprintf("keys: %d", keys.High+keys.High/10),
	}
}

const noBaseline = "growth needs --baseline SNAPSHOT"

func (b Budgets) judgeGrowth(budget Budget, e *diagnose.Evidence, use budgetUse) budgetVerdict {
	if b.Baseline == nil {
		return budgetVerdict{open: noBaseline}
	}
	// A file's size is that of its keys alone, so beside a server only the keys can be compared.
	if budget.subject() == "" && e.AtRest() != b.Baseline.AtRest() {
		budget.Family = "*"
		use = budget.measure(e)
	}
	base := budget.measure(b.Baseline)
	if !base.bytes.Known {
		return budgetVerdict{open: "in the baseline, " + base.missing}
	}
	was, now := base.bytes.Value, use.bytes.Value
	allowed, allowedText := budget.GrowthBytes.Value, units.Bytes(budget.GrowthBytes.Value)
	if share, set := budget.GrowthShare.Get(); set {
		allowed, allowedText = int64(min(share*float64(was.Value), 1<<62)), units.Percent(share)
	}
	growth := now.Plus(diagnose.Estimate{Value: -was.Value, Low: -was.High, High: -was.Low})
	use.mixed = use.mixed || base.mixed
	over, open := use.against(diagnose.Maybe[diagnose.Estimate]{Value: growth, Known: use.bytes.Known}, allowed, use.unseen, func(n int64) string { return "growth of " + units.Bytes(n) })
	if !over {
		return budgetVerdict{open: open}
	}
	return budgetVerdict{
		title:  "grew by more than " + allowedText,
		over:   fmt.Sprintf("It grew by %s, from %s in the baseline to %s; %s is allowed.", units.Bytes(growth.Value), prose.Bytes(was), prose.Bytes(now), allowedText),
		excess: diagnose.Known(growth.Value - allowed),
	}
}

// One key seen without a TTL is proof, so this needs no margin; but no sample proves that there is none.
func judgeRequiredTTL(use budgetUse) budgetVerdict {
	switch noTTL := use.noTTLKeys.Value; {
	case !use.noTTLKeys.Known:
		return budgetVerdict{open: use.missing}
	case noTTL.Low > 0:
		return budgetVerdict{title: "has keys without a TTL", over: fmt.Sprintf("Every key must have a TTL, and it has %s without one.", units.Plural(noTTL.Value, "key"))}
	case use.hidden != "":
		return budgetVerdict{open: use.hidden}
	case noTTL.High > 0:
		return budgetVerdict{open: "no key was seen without a TTL, but not every key was measured (--full does)"}
	}
	return budgetVerdict{}
}

func judgeLongestTTL(use budgetUse, longest time.Duration) budgetVerdict {
	switch {
	case use.longestTTLMillis > longest.Milliseconds():
		return budgetVerdict{
			title: "has TTLs longer than " + units.Duration(longest),
			over:  fmt.Sprintf("A key has %s to live, and the longest allowed is %s.", units.Seconds(float64(use.longestTTLMillis)/1000), units.Duration(longest)),
		}
	case use.missing+use.hidden != "":
		return budgetVerdict{open: cmp.Or(use.missing, use.hidden)}
	case !use.whole:
		return budgetVerdict{open: "no TTL that was seen is too long, but not every key was measured (--full does)"}
	}
	return budgetVerdict{}
}
