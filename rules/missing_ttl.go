package rules

import (
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/library"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idMissingTTL = "missing-ttl"

func init() {
	register(rule{
		id: idMissingTTL, topic: diagnose.TopicExpiry, triage: true, run: checkMissingTTL,
		summary: "Data without a TTL, which only comes in",
	})
}

var (
	missingTTLShare = threshold.New("missing-ttl.share", 0.5, Share, "the share of key memory without a TTL from which the rule applies")
	missingTTLKeys  = threshold.New("missing-ttl.family-keys", 10, Number, "the keys without a TTL from which a family counts; fewer are left to big-key")
)

func checkMissingTTL(p *pass) {
	// Eviction removes these keys, so a cache needs no TTLs.
	if p.Settings.Policy.Value.AllKeys() && p.Settings.MaxMemory.Or(1) > 0 {
		return
	}
	held, known := p.WithoutTTL()
	if !known {
		p.SkipWithoutTTLCounts()
		return
	}
	if held.ByCount && !p.Require(diagnose.NeedMemory) {
		return
	}
	families, inFamilies := p.FamiliesBy(func(f *diagnose.Family) int64 {
		// Queues and the like are meant to have no TTL, which matters only once they fill the server.
		_, kept := p.KeptAs(f)
		kept = kept || p.AllListed(f) && !p.Doubles(p.NoTTLGrowth())
		if !p.Reaches(f.NoTTLKeys.Value, missingTTLKeys) || kept && p.Fullness().Value < p.Threshold(threshold.NearlyFull) {
			return 0
		}
		return measure.NoTTLBytes(f) - p.FieldTTLBytes(f)
	})
	atStake := inFamilies
	if held.ByCount {
		keys, withTTL := p.KeyCounts()
		families, atStake = nil, int64(float64(held.Bytes)*(1-measure.Ratio(p.HashesWithFieldTTLs(), keys.Value-withTTL.Value)))
	}
	if measure.Ratio(atStake, p.DataBytes()) < p.Threshold(missingTTLShare) || p.ShareOfUsed(atStake) < p.Threshold(threshold.CauseShare) {
		return
	}
	severity := noTTLSeverity(p, atStake)
	if p.Settings.Policy.Value.Volatile() && p.Settings.MaxMemory.Value > 0 {
		if held.Share >= p.Threshold(unevictableShare) {
			return // That is volatile-without-ttl's finding.
		}
		// A cache beside keys that stay is what such a policy is for, so long as those do not grow.
		if !p.Doubles(p.NoTTLGrowth()) {
			severity = min(severity, diagnose.Info)
		}
	}
	title := "Most of the data never expires"
	if len(families) > 0 && !families[0].IsCatchAll() && measure.NoTTLBytes(families[0]) > atStake/2 {
		title = units.Name(families[0].Pattern) + " has no TTL, and nothing removes it"
		if severity == diagnose.Info {
			title = units.Name(families[0].Pattern) + " never expires"
		} else if p.IsState(families[0]) {
			title = "Only the application can remove " + units.Name(families[0].Pattern)
		}
	}
	if p.HashesWithFieldTTLs() > 0 && !held.ByCount {
		held.Bytes, held.Share = atStake, measure.Ratio(atStake, p.Keyspace.Bytes.Value)
	}
	p.Report(diagnose.Finding{
		Severity: severity, Title: title, Bytes: diagnose.Known(atStake), Families: measure.Patterns(families),
		Evidence: []string{
			describeNoTTL(p, held) + ".",
			describeNoTTLTrend(p),
			prose.When(p.HashesWithFieldTTLs() > 0, "Hashes whose fields expire are not counted here."),
			prose.When(severity == diagnose.Info, "That is as it should be if this is data to keep, or the application deletes it."),
		},
		Fixes:    noTTLFixes(p, families),
		Explains: []string{idMemoryFull, idColdKeys, idEvictedByNeighbour},
	})
}

// drainFix is the fix for a family that must not simply be dropped; empty for any other.
func drainFix(p *pass, f *diagnose.Family) diagnose.Fix {
	var fix diagnose.Fix
	name := units.Name(f.Pattern)
	switch kept, must := p.KeptAs(f); {
	case must && p.UserKeeps(kept):
		fix = p.fix.ByHand("Have the application keep less in "+name, "A must-keep pattern matches keys of this family, so only the application can tell which may go.")
	case must && slices.ContainsFunc(p.NamedKeys()[f], func(k measure.NamedKey) bool { return k.LibraryRole() >= library.Job }):
		fix = p.fix.ByHand("Have the application drain "+name,
			fmt.Sprintf("%s must be kept (%s), so a TTL or a delete would lose work.", units.Name(kept.Example), kept.What),
			"Check that whatever consumes it is running and keeps up.")
	case p.IsState(f):
		fix = p.fix.ByHand("Have the application keep less in "+name,
			fmt.Sprintf("These keys are state (%s), so only the application can tell which may go, and for how long a new one is needed.", p.Roles.Of(f.Pattern).Basis))
	default:
		return fix
	}
	fix.Bytes = diagnose.Known(f.Bytes.Value)
	return fix
}

// noTTLSeverity grades keys without a TTL. A roomy database is not a leak.
func noTTLSeverity(p *pass, bytes int64) diagnose.Severity {
	switch {
	case p.Crowded() && !p.Settled() || p.Doubles(p.NoTTLGrowth()):
		return diagnose.Warning
	case p.SeverityOf(bytes) == diagnose.Warning:
		return diagnose.Info
	}
	return diagnose.OK
}

func describeNoTTL(p *pass, held measure.NoTTL) string {
	if held.ByCount {
		keys, withTTL := p.KeyCounts()
		return fmt.Sprintf("%s of %s have no TTL (their sizes are unknown)", units.Count(keys.Value-withTTL.Value), units.Plural(keys.Value, "key"))
	}
	size := units.Bytes(held.Bytes)
	if held.Bytes == p.Keyspace.NoTTLBytes.Value {
		size = prose.Bytes(p.Keyspace.NoTTLBytes)
	}
	return fmt.Sprintf("%s of key memory, %s, has no TTL", units.Percent(held.Share), size)
}

// describeNoTTLTrend says how full the server is, unless memory-full will, and how fast these keys grow.
func describeNoTTLTrend(p *pass) string {
	return prose.Sentences(prose.When(!p.RefusesWrites(), p.DescribeFullness()),
		prose.When(p.NoTTLGrowth() > 0, "Keys without a TTL are growing by "+prose.Rate(p.NoTTLGrowth())+"."))
}

// noTTLFixes are the ways out for keys that never leave.
func noTTLFixes(p *pass, families []*diagnose.Family) []diagnose.Fix {
	// A TTL on one large collection ends all of it at once, and does nothing about its growth.
	targets := slices.DeleteFunc(p.Expendable(families), func(f *diagnose.Family) bool {
		// Hashes whose fields expire already have the lifetime that their writer chose.
		return (!p.Reaches(f.NoTTLKeys.Value, missingTTLKeys) || p.FieldTTLBytes(f) > f.NoTTLBytes.Value/2) && !p.IsCache(f)
	})
	targets = targets[:min(len(targets), 3)]
	expire := p.fix.SuggestTTL(targets...)
	var expireCaches, drain, drop, raise, evict diagnose.Fix
	if caches := slices.DeleteFunc(slices.Clone(targets), func(f *diagnose.Family) bool { return !p.IsCache(f) }); len(caches) < len(targets) {
		expireCaches = p.fix.SuggestTTL(caches...)
	}
	if p.Keyspace == nil || p.KeysHidden() {
		expire = p.fix.ByHand("Find out which keys have no TTL, and whether they should",
			"Run rmemdiag check on the server, as a user who may read every key, or on its RDB file: it names the families and prints the commands.")
	}
	if len(families) > 0 {
		drain = drainFix(p, families[0])
		if f := families[0]; !possible(drain) && !f.IsCatchAll() && !p.IsCache(f) && !p.Reaches(f.NoTTLKeys.Value, missingTTLKeys) {
			drain = p.fix.ByHand("Have the application trim "+units.Name(f.Pattern), "A TTL or eviction would remove a whole key at once, old and new entries alike.")
		}
	}
	if len(targets) > 0 && p.Crowded() {
		drop = p.fix.DeleteFamily(targets[0])
	}
	if p.Settings.MaxMemory.Value > 0 {
		raise, evict = p.fix.RaiseLimit(), p.fix.SetPolicy(diagnose.AllKeysLRU)
	}
	return []diagnose.Fix{drain, expireCaches, expire, raise, evict, drop, testIfIndex(p, families)}
}
