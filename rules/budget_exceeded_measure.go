package rules

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

const (
	someKeysBarred = "some keys are barred to this user by an ACL, or their slot moved"
	noSuchKeyMet   = "the sample met no such key, and not every name was read (--full reads them all)"
)

// budgetUse is what the keys under one budget amount to.
type budgetUse struct {
	keys, bytes, noTTLKeys diagnose.Maybe[diagnose.Estimate]
	// longestTTLMillis is the most that was seen.
	longestTTLMillis int64
	// families are those that lie wholly under the budget, largest first.
	families []*diagnose.Family
	// whole is set when every key under the budget was measured, and none when surely there is no such key.
	whole, none bool
	// mixed is set when some of the keys were counted in families that hold others too.
	mixed bool
	// missing says why figures are unknown, and hidden why they may be too low.
	missing, hidden string
	// unseen is the most that large keys which the sample missed could add.
	unseen int64
	// patterns are the budget's own, or its owner's. An owner's keys are also given as holdings.
	patterns []string
	ofOwner  bool
	holdings []diagnose.Holding
}

func (b Budget) measure(e *diagnose.Evidence) budgetUse {
	if b.Owner != "" {
		return measureOwner(e, *cmp.Or(b.Teams, new(diagnose.Owners)), b.Owner)
	}
	use := measureBudget(e, b.Family)
	use.patterns = []string{b.Family}
	return use
}

func budgetExactly(figure diagnose.Maybe[int64]) diagnose.Maybe[diagnose.Estimate] {
	return diagnose.Maybe[diagnose.Estimate]{Value: diagnose.Exactly(figure.Value), Known: figure.Known}
}

func measureBudget(e *diagnose.Evidence, pattern string) budgetUse {
	keys, withTTL := e.KeyCounts()
	noTTL := diagnose.Maybe[int64]{Value: keys.Value - withTTL.Value, Known: withTTL.Known}
	use := budgetUse{missing: e.Missing(diagnose.NeedKeys)}
	switch {
	case e.Source.Redaction != "" && strings.Trim(pattern, "*") != "":
		return budgetUse{missing: "the snapshot's names are redacted"}
	case e.Keyspace != nil:
		use = measureKeys(e, pattern)
	}
	if pattern == "" {
		use.bytes, use.unseen, use.hidden = budgetExactly(e.Memory.Used), 0, ""
		if !use.bytes.Known || e.Keyspace == nil {
			use.missing = "needs INFO memory and INFO keyspace, and for the longest TTL a look at the keys"
		}
		if keys.Known {
			use.keys = budgetExactly(keys)
		}
	}
	// INFO counts the keys without a TTL exactly, which no sample can.
	if noTTL.Known && (strings.Trim(pattern, "*") == "" || noTTL.Value == 0 && use.noTTLKeys.Value.Value == 0) {
		use.noTTLKeys = budgetExactly(noTTL)
	}
	return use
}

func measureKeys(e *diagnose.Evidence, pattern string) budgetUse {
	k := e.Keyspace
	use := budgetUse{whole: k.AllNamesSeen || k.AllNamesRead}
	if slices.Contains(k.HiddenPatterns, pattern) || k.HiddenKeys > 0 && !slices.Contains(k.Patterns, pattern) {
		use.hidden, use.whole = someKeysBarred, false
	}
	allNames := use.whole
	var keys, bytes, noTTLKeys diagnose.Estimate
	for i := range k.Families {
		f := &k.Families[i]
		share := budgetShare(k, f, pattern)
		if share.high == 0 {
			continue
		}
		keys, bytes, noTTLKeys = keys.Plus(share.of(f.Keys)), bytes.Plus(share.of(f.Bytes)), noTTLKeys.Plus(share.of(f.NoTTLKeys))
		use.whole = use.whole && f.Sampled >= f.Keys.High
		if share.low == 1 {
			use.families = append(use.families, f)
			use.longestTTLMillis = max(use.longestTTLMillis, f.LongestTTLMillis)
		} else {
			use.mixed, use.whole = true, false
			// A part of a family need not be like the rest in its TTLs.
			noTTLKeys.Low = max(noTTLKeys.Low-share.of(f.NoTTLKeys).Low, 0)
		}
	}
	if strings.Trim(pattern, "*") == "" {
		keys, bytes, noTTLKeys = k.Keys, k.Bytes, k.NoTTLKeys
	} else if keys.High == 0 && !allNames {
		use.missing = cmp.Or(use.hidden, noSuchKeyMet)
		return use
	} else if !use.whole && !k.Exact {
		use.unseen = unseenBytes(e)
	}
	use.none = keys.High == 0
	use.keys, use.bytes, use.noTTLKeys = diagnose.Known(keys), diagnose.Known(bytes), diagnose.Known(noTTLKeys)
	return use
}

func unseenBytes(e *diagnose.Evidence) int64 {
	return diagnose.NewLedger(e).Bytes(diagnose.RowUnexplained) + e.Keyspace.Bytes.Value - e.Keyspace.Bytes.Low
}

// budgetPart is the share of a family's keys that a pattern matches, with its bounds.
type budgetPart struct{ value, low, high float64 }

func (s budgetPart) of(e diagnose.Estimate) diagnose.Estimate {
	return diagnose.Estimate{Value: int64(s.value * float64(e.Value)), Low: int64(s.low * float64(e.Low)), High: int64(math.Ceil(s.high * float64(e.High)))}
}

func budgetShare(k *diagnose.Keyspace, f *diagnose.Family, pattern string) budgetPart {
	if pattern == "" || glob.Covers(pattern, f.Pattern) {
		return budgetPart{1, 1, 1}
	}
	if !k.MayOwn(f.Pattern, pattern) {
		return budgetPart{}
	}
	// The family's examples are a fair draw from it, so they give the share, by Wilson's interval.
	n, hits := float64(len(f.Examples)), 0.0
	for _, key := range f.Examples {
		if glob.Match(pattern, key.Name) {
			hits++
		}
	}
	if n == 0 {
		return budgetPart{0, 0, 1}
	}
	share := hits / n
	if int64(n) >= f.Keys.High && (share == 0 || share == 1) {
		return budgetPart{share, share, share}
	}
	centre, radius := (hits+2)/(n+4), 2*math.Sqrt(hits*(1-share)+1)/(n+4)
	return budgetPart{share, max(centre-radius, 0), min(centre+radius, 1)}
}
