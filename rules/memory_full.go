package rules

import (
	"fmt"
	"math"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idMemoryFull = "memory-full"

func init() {
	register(rule{
		id: idMemoryFull, topic: diagnose.TopicCapacity, triage: true, run: checkMemoryFull,
		summary: "At or over the limit with writes refused, or heading there",
		needs:   needs{diagnose.NeedMemory, diagnose.NeedLimit},
	})
}

var (
	criticalWithin = threshold.New("memory-full.critical-within", hour, Seconds, "the time to full that is critical")
	warningWithin  = threshold.New("memory-full.warning-within", day, Seconds, "the time to full that is a warning on a crowded server")
)

func checkMemoryFull(p *pass) {
	if p.Settings.MaxMemory.Value == 0 {
		return
	}
	finding := fullFinding(p)
	if finding.Severity == diagnose.OK {
		return
	}
	finding.Bytes = p.Memory.Used
	finding.Fixes = []diagnose.Fix{p.fix.RaiseLimit()}
	if policy := p.Settings.Policy; finding.Severity > diagnose.Info && policy.Known && !policy.Value.AllKeys() && !p.Replication.IsReplica() {
		if held, known := p.WithoutTTL(); known && held.Share < p.Threshold(unevictableShare) && !policy.Value.Volatile() {
			finding.Fixes = append(finding.Fixes, p.fix.SetPolicy(diagnose.VolatileLRU))
		}
		finding.Fixes = append(finding.Fixes, p.fix.SetPolicy(diagnose.AllKeysLRU))
	}
	if families, _ := p.FamiliesBy(func(f *diagnose.Family) int64 { return f.Bytes.Value }); len(families) > 0 {
		// They are evidence and not Families, so that a cause in any family can explain this finding.
		finding.Evidence = append(finding.Evidence, "Largest: "+prose.Families(families, func(f *diagnose.Family) int64 { return f.Bytes.Value })+".")
	}
	if peak := measure.Ratio(p.Memory.Peak.Value, p.Settings.MaxMemory.Value); peak >= p.Threshold(threshold.OverLimit) && p.Memory.Peak.Value > p.Used()*11/10 {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("The peak was %s, %s of the limit.", units.Bytes(p.Memory.Peak.Value), units.Percent(peak)))
	}
	if p.Source.Service == diagnose.ElastiCache {
		finding.Evidence = append(finding.Evidence, "On ElastiCache the node type sets the limit. The policy and reserved-memory-percent change through a custom parameter group.")
	}
	if !readAsCache(p) {
		finding.Explains = []string{idPolicyMismatch}
	}
	p.Report(finding)
}

// fullFinding gives the severity, title and first evidence of the worst thing that holds.
func fullFinding(p *pass) diagnose.Finding {
	found := func(severity diagnose.Severity, title, detail string, more ...string) diagnose.Finding {
		return diagnose.Finding{Severity: severity, Title: title, Evidence: append([]string{prose.Sentences(p.DescribeFullness(), detail)}, more...)}
	}
	fullness, policy := p.Fullness().Value, p.Settings.Policy
	switch {
	case p.RefusesWrites():
		return found(diagnose.Critical, refusalTitle(p), describeRefusals(p), whyNoRoom(p))
	case p.Replication.IsReplica():
		if fullness < p.Threshold(threshold.OverLimit) {
			return diagnose.Finding{}
		}
		return found(diagnose.Warning, "The replica holds more than its limit", "A replica ignores maxmemory, but once promoted it will evict or refuse writes.")
	case fullness >= p.Threshold(threshold.OverLimit):
		return found(diagnose.Warning, fmt.Sprintf("Used memory is %.1f times maxmemory", fullness),
			fmt.Sprintf("The policy (%s) is not holding the limit.", policy.Or("unknown")),
			"Either nothing is left to evict, eviction is still catching up, or the excess is AOF and replica buffers, which do not count.")
	}

	if seconds, fills := secondsToRefusal(p); fills && seconds <= p.Threshold(warningWithin) {
		if p.Forecast == nil {
			return found(approachSeverity(p, seconds), "Writes will be refused if memory keeps rising",
				fmt.Sprintf("It grew by %s over the %s watched, which is too little for a forecast.", prose.Rate(p.Growth()), units.Seconds(p.Rates.Seconds)), whyNoRoom(p))
		}
		return found(approachSeverity(p, seconds), "Writes will be refused in about "+units.Seconds(max(seconds, 1)),
			prose.When(p.History == nil, fmt.Sprintf("It grew by %s over the %s watched; a longer --observe tells whether that lasts.", prose.Rate(p.Growth()), units.Seconds(p.Readings.Seconds()))), whyNoRoom(p))
	}
	_, ttlsKnown := p.WithoutTTL()
	switch title := "Memory is at " + units.Percent(fullness) + " of the limit"; {
	case fullness < p.Threshold(threshold.NearlyFull):
	case p.CannotEvict():
		return found(diagnose.Warning, title, "Writes will be refused at the limit.", whyNoRoom(p))
	case !policy.Known:
		return found(diagnose.Info, title, "The policy is unknown, and decides whether keys are evicted or writes refused.")
	case policy.Value.Volatile() && !ttlsKnown:
		return found(diagnose.Info, title, fmt.Sprintf("Under %s, keys with a TTL can be evicted early; once none is left, writes are refused.", policy.Value))
	case !p.Counters.Evicted.Known && !p.AtRest():
		return found(diagnose.Info, title, fmt.Sprintf("Under %s keys are evicted to make room; INFO stats would show how many.", policy.Value))
	}
	return diagnose.Finding{}
}

// approachSeverity grades a forecast. Memory in keys with a TTL rises and falls as they expire, so
// a few seconds of it are too little to call a server that is mostly empty critical.
func approachSeverity(p *pass, seconds float64) diagnose.Severity {
	held, known := p.WithoutTTL()
	mayFall := p.NoTTLGrowth() < p.Growth()/10 && (p.Rates.KeysWithTTL.Value > 0 || known && held.Share < 0.5)
	switch soon := seconds <= p.Threshold(criticalWithin); {
	case soon && (p.Crowded() || !mayFall):
		return diagnose.Critical
	case soon || p.Crowded():
		return diagnose.Warning
	}
	return diagnose.Info
}

// secondsToRefusal is when the growth will leave the policy with no room to make.
func secondsToRefusal(p *pass) (float64, bool) {
	switch held, known := p.WithoutTTL(); {
	case p.Settings.Policy.Value == diagnose.NoEviction && p.Forecast != nil:
		return float64(p.Forecast.FullAfterSeconds.Value), true
	case p.Settings.Policy.Value == diagnose.NoEviction:
		return p.SecondsToFill(p.Headroom())
	case p.Settings.Policy.Value.Volatile() && known && held.Share >= p.Threshold(unevictableShare) && p.Rates.KeysWithTTL.Value <= 0:
		return p.SecondsToFill(p.Headroom() + p.DataBytes() - held.Bytes)
	}
	return 0, false
}

func refusalTitle(p *pass) string {
	switch {
	case p.AtRest():
		return "Writes would be refused at this limit"
	case p.Rates.RejectedWrites.Value > 0 || p.RefusedLately() || p.Headroom() < 0:
		return "Writes are being refused"
	}
	return "Writes are about to be refused"
}

func describeRefusals(p *pass) string {
	rate, total := p.Rates.RejectedWrites.Value, p.Counters.RejectedWrites.Value
	switch {
	case rate >= 1:
		return fmt.Sprintf("Refused: %s a second, %s since the start.", units.Plural(int64(math.Round(rate)), "write"), units.Count(total))
	case total > 0:
		return "Refused since the start: " + units.Plural(total, "write") + "."
	}
	return ""
}

func whyNoRoom(p *pass) string {
	switch policy := p.Settings.Policy; {
	case !policy.Known:
		return ""
	case policy.Value == diagnose.NoEviction:
		return "The policy is noeviction, so nothing is evicted to make room."
	default:
		return fmt.Sprintf("The policy is %s, and it runs out of keys to evict.", policy.Value)
	}
}
