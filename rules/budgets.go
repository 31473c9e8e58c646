package rules

import (
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Budgets are a team's own limits, which budget-exceeded enforces.
type Budgets struct {
	Limits []Budget
	// Baseline is what growth is measured from: one server's evidence, or the sum of several.
	Baseline *diagnose.Evidence
}

// Budget limits one family, one owner, or the whole server. What is left unset is not limited.
type Budget struct {
	// Family is a glob over key names. When it and Owner are empty, the budget is for the whole server
	// and its bytes are used_memory.
	Family string
	// Owner, in place of a Family, is the name of one of Teams. The others decide which keys are not its own.
	Owner       string
	Teams       *diagnose.Owners
	Bytes, Keys diagnose.Maybe[int64]
	// RequireTTL allows no key without a TTL, and LongestTTL, unless 0, none with a longer one.
	RequireTTL bool
	LongestTTL time.Duration
	// GrowthBytes and GrowthShare limit the rise in bytes over the baseline; 0.1 is 10%.
	GrowthBytes diagnose.Maybe[int64]
	GrowthShare diagnose.Maybe[float64]
}
