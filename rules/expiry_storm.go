package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idExpiryStorm = "expiry-storm"

func init() {
	register(rule{
		id: idExpiryStorm, topic: diagnose.TopicExpiry, triage: true, run: checkExpiryStorm,
		summary: "Many keys due to expire in the same second",
		needs:   needs{diagnose.NeedKeys},
	})
}

var (
	stormInfoKeys = threshold.New("expiry-storm.info-keys", 10_000, Number, "the keys due in one second from which it is worth a line")
	stormHorizon  = threshold.New("expiry-storm.horizon", 365*day, Seconds, "the time ahead from which it is too far off to report")
)

func checkExpiryStorm(p *pass) {
	for _, storm := range p.Keyspace.Storms {
		if !p.Reaches(storm.Keys.Low, stormInfoKeys) {
			continue
		}
		// With so long to go it is the TTL that is wrong, which ttl-implausible says.
		if !p.Taken.IsZero() && p.Reaches(storm.At-p.Taken.Unix(), stormHorizon) {
			continue
		}
		families, held := mainFamiliesOf(storm, p.Keyspace)
		// Families that expire this fast all the time have no peak for jitter to flatten.
		steady := steadyExpiry(families...)
		if 2*held <= storm.Keys.Value {
			steady = 0
			for i := range p.Keyspace.Families {
				steady += steadyExpiry(&p.Keyspace.Families[i])
			}
		}
		if float64(storm.Keys.Low) < 2*steady {
			continue
		}
		severity := diagnose.Info
		if p.Reaches(storm.Keys.Value, threshold.StormKeys) {
			severity = diagnose.Warning
		}
		at := time.Unix(storm.At, 0).UTC()
		finding := diagnose.Finding{
			Severity: severity, Title: units.Plural(storm.Keys.Value, "key") + " expire in the same second", Bytes: diagnose.Known(storm.Bytes),
		}
		var names []string
		for _, f := range families {
			finding.Families, names = append(finding.Families, f.Pattern), append(names, units.Name(f.Pattern))
		}
		var mostly string
		if len(families) > 0 && 2*storm.KeysOf(families[0]) > storm.Keys.Value {
			mostly = ", mostly " + names[0] + ","
		}
		finding.Evidence = []string{fmt.Sprintf("%s%s is due at %s UTC%s.", units.Bytes(storm.Bytes), mostly, at.Format(time.DateTime),
			prose.When(!p.Taken.IsZero() && at.After(p.Taken), ", "+units.Duration(at.Sub(p.Taken))+" after this reading"))}
		const nearlyAll = 0.8
		switch {
		case float64(held) < nearlyAll*float64(storm.Keys.Value):
			finding.Evidence = append(finding.Evidence, "The keys are spread over many families"+prose.When(len(names) > 0, ", among them "+units.List(names...))+".")
		case len(names) > 1:
			finding.Evidence = append(finding.Evidence, "The keys are in "+units.List(names...)+".")
		}
		finding.Evidence = append(finding.Evidence, "Every reader misses at once, and expiry takes a quarter of the main thread until the keys are freed.")
		if 2*held > storm.Keys.Value {
			finding.Fixes = []diagnose.Fix{p.fix.AddJitter(jitterFor(families), families...)}
		} else {
			finding.Fixes = []diagnose.Fix{p.fix.ByHand("Add jitter where these TTLs are set",
				"Find the job or the shared code that gives so many families one deadline, and have it add a random few minutes to each TTL.")}
		}
		p.Report(finding)
		return
	}
}

// mainFamiliesOf returns the families with a tenth of the storm or more, largest first, and their keys in it.
func mainFamiliesOf(storm diagnose.Storm, k *diagnose.Keyspace) (families []*diagnose.Family, held int64) {
	for i := range k.Families {
		if keys := storm.KeysOf(&k.Families[i]); 10*keys >= storm.Keys.Value {
			families, held = append(families, &k.Families[i]), held+keys
		}
	}
	slices.SortStableFunc(families, func(a, b *diagnose.Family) int { return cmp.Compare(storm.KeysOf(b), storm.KeysOf(a)) })
	return families, held
}

// steadyExpiry is the keys that would expire each second, if their TTLs were evenly spread.
func steadyExpiry(families ...*diagnose.Family) (perSecond float64) {
	for _, f := range families {
		perSecond += float64(f.Keys.Value-f.NoTTLKeys.Value) / max(float64(f.LongestTTLMillis)/1000, 3)
	}
	return perSecond
}

// jitterFor is a tenth of the shortest-lived family's TTL, or what it takes to expire 1,000 keys a second.
func jitterFor(families []*diagnose.Family) time.Duration {
	tenth, keys := float64(hour), 0.0
	for _, f := range families {
		tenth, keys = min(tenth, float64(f.LongestTTLMillis)/1000/10), keys+float64(f.Keys.Value)
	}
	return measure.RoundTTL(max(tenth, keys/1000, minute))
}
