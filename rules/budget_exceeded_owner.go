package rules

import (
	"cmp"
	"fmt"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

func measureOwner(e *diagnose.Evidence, owners diagnose.Owners, name string) budgetUse {
	ownership := owners.Divide(e)
	if ownership != nil && ownership.Unknown != "" {
		return budgetUse{missing: ownership.Unknown}
	}
	total, k := ownership.Total(name), e.Keyspace
	if total == nil {
		return budgetUse{missing: "no such owner is declared"}
	}
	use := budgetUse{
		ofOwner: true, patterns: total.Patterns, holdings: total.Holdings, longestTTLMillis: total.LongestTTLMillis,
		whole: k.AllNamesSeen && !total.Guessed, mixed: total.Guessed, none: total.Keys.High == 0,
	}
	if k.HiddenKeys > 0 {
		use.hidden = someKeysBarred
	}
	if len(total.Holdings) == 0 && !use.none && !use.mixed {
		use.missing = cmp.Or(use.hidden, noSuchKeyMet)
		return use
	}
	// In a family that was only sampled, the owner can have keys that were not drawn.
	for i := range k.Families {
		if f := &k.Families[i]; use.whole && f.Sampled < f.Keys.High && mayHoldAny(k, f, total.Patterns) {
			use.whole = false
		}
	}
	for _, h := range total.Holdings {
		if !h.Shared {
			use.families = append(use.families, k.Family(h.Family))
		}
	}
	if !use.whole && !k.Exact {
		use.unseen = unseenBytes(e)
	}
	use.keys, use.bytes, use.noTTLKeys = diagnose.Known(total.Keys), diagnose.Known(total.Bytes), diagnose.Known(total.NoTTLKeys)
	// INFO counts the keys without a TTL exactly, which no sample can.
	if keys, withTTL := e.KeyCounts(); withTTL.Known && keys == withTTL && total.NoTTLKeys.Value == 0 {
		use.noTTLKeys = diagnose.Known(diagnose.Exactly(0))
	} else if !use.whole {
		use.noTTLKeys.Value.High = max(total.NoTTLKeys.High, 1)
	}
	return use
}

func mayHoldAny(k *diagnose.Keyspace, f *diagnose.Family, patterns []string) bool {
	for _, pattern := range patterns {
		if k.MayOwn(f.Pattern, pattern) {
			return true
		}
	}
	return false
}

func largestHolding(holdings []diagnose.Holding) []string {
	if len(holdings) == 0 {
		return nil
	}
	h := holdings[0]
	return []string{fmt.Sprintf("It has the most in %s%s: %s.", prose.When(h.Shared, "its part of "), units.Name(h.Family), prose.Bytes(h.Bytes))}
}
