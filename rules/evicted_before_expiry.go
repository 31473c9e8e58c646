package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idEvictedBeforeExpiry = "evicted-before-expiry"

func init() {
	register(rule{
		id: idEvictedBeforeExpiry, topic: diagnose.TopicEviction, triage: true, run: checkEvictedBeforeExpiry,
		summary: "Keys that are evicted long before their TTL ends",
		needs:   needs{diagnose.NeedServer, diagnose.NeedCounters},
	})
}

var evictedPerExpired = threshold.New("evicted-before-expiry.ratio", 4, Number, "the keys evicted for each that expires")

func checkEvictedBeforeExpiry(p *pass) {
	t, evicting := evictionSpan(p)
	if !evicting || t.evicted < t.expired*p.Threshold(evictedPerExpired) {
		return
	}
	// The evicted keys had TTLs if most keys do, or if the policy takes no others.
	held, ttlsKnown := p.WithoutTTL()
	if !p.Settings.Policy.Value.Volatile() && (ttlsKnown && held.Share > 0.5 || !ttlsKnown && t.expired == 0) {
		return
	}
	if hits, known := spanHitRatio(p, t).Get(); known && hits >= p.Threshold(goodHitRatio) {
		p.Note(fmt.Sprintf("Keys are evicted before their TTL ends, but %s of reads hit. That matters only if keys must last as long as their TTL.", units.Percent(hits)))
		return
	}
	finding := diagnose.Finding{
		Severity: diagnose.Warning, Title: "Keys are evicted before they expire",
		Evidence: []string{prose.Sentences(describeTurnover(t), describeNoRecentEviction(p))},
		Explains: []string{idEvictionPressure, idColdKeys},
	}
	if !t.current {
		finding.Title = "Keys have been evicted before they expired"
	}
	// With few expiring keys left it is the others that fill the server, and no TTL would fit.
	if !ttlsKnown || p.ShareOfUsed(p.DataBytes()-held.Bytes) >= p.Threshold(threshold.CauseShare) {
		addFittingTTLAndLimit(p, &finding, t, p.DataBytes()-held.Bytes)
	} else {
		finding.Fixes = []diagnose.Fix{p.fix.RaiseLimit()}
	}
	if costsHits(p, t) {
		finding.Fixes = append(finding.Fixes, p.fix.SetEvictionOrder("lfu"))
	}
	if p.Keyspace == nil {
		finding.Evidence = append(finding.Evidence, "These counters can neither show nor rule out a backlog of expired keys. rmemdiag check on the server or its RDB file measures that.")
	}
	p.Report(finding)
}

func describeTurnover(t turnover) string {
	counts := fmt.Sprintf("%s were evicted and %s expired %s", units.Plural(int64(t.evicted), "key"), units.Count(int64(t.expired)), t.span())
	if t.expired < 1 {
		return counts + "."
	}
	return fmt.Sprintf("%s: %.0f evicted for each that expired.", counts, t.evicted/t.expired)
}

// addFittingTTLAndLimit works out the TTL that would fit the limit, and the limit that would fit the TTL.
func addFittingTTLAndLimit(p *pass, finding *diagnose.Finding, t turnover, bytes int64) {
	families, _ := p.FamiliesBy(measure.TTLBytes)
	finding.Families = measure.Patterns(families)
	_, withTTL := p.KeyCounts()
	writes, ttl := (t.evicted+t.expired)/t.seconds, p.TypicalTTL()
	lasts := float64(withTTL.Value) / writes
	// On a young server that has gone quiet, the average is that of a bulk load and not of its traffic.
	// In its first minutes that is likely too where nothing was watched.
	const young, justStarted = hour, 10 * minute
	bulkLoad := !t.current && (t.seconds < young && p.Rates.Evicted == diagnose.Known(0.0) || t.seconds < justStarted && !p.Rates.Evicted.Known)
	if t.seconds == 0 || withTTL.Value == 0 || lasts >= ttl || bulkLoad {
		finding.Evidence = append(finding.Evidence, "Write rate x TTL x key size is more than the limit holds. Run rmemdiag check on the server under load for the TTL and the limit that would fit.")
		finding.Fixes = []diagnose.Fix{shortenTTLs(p, families, measure.RoundTTL(ttl/2)), p.fix.DoubleLimit()}
		if ttl == 0 {
			finding.Fixes[0] = p.fix.ByHand("Shorten the TTLs, or write less", "Keys should expire a little before they would have been evicted.")
		}
		return
	}
	needed := int64(min(float64(bytes)*ttl/lasts, 1<<50))
	finding.Bytes = diagnose.Known(bytes)
	finding.Evidence = append(finding.Evidence, fmt.Sprintf("%s writes a second x a TTL of %s x %s a key needs %s. There is room for %s, so a key lasts about %s.",
		units.Count(int64(max(writes, 1))), units.Seconds(ttl), units.Bytes(bytes/withTTL.Value), units.Bytes(needed), units.Bytes(bytes), units.Seconds(lasts)))
	if t.hits > 0 && t.misses > 0 {
		finding.Evidence = append(finding.Evidence, "Less will do if keys are written on a miss, since a larger cache misses less: simulate --set maxmemory=SIZE shows how much.")
	}
	finding.Fixes = []diagnose.Fix{shortenTTLs(p, families, measure.RoundTTL(measure.FitMargin*lasts)), p.fix.SetLimit(p.Used() - bytes + int64(float64(needed)/measure.FitMargin))}
}

func shortenTTLs(p *pass, families []*diagnose.Family, ttl time.Duration) diagnose.Fix {
	if p.Keyspace == nil {
		return p.fix.ByHand("Have the writers use a TTL of "+units.Duration(ttl), "Keys should expire a little before they would have been evicted.")
	}
	tooLong := slices.DeleteFunc(p.Expendable(families), func(f *diagnose.Family) bool { return f.LongestTTLMillis <= ttl.Milliseconds() })
	return p.fix.ShortenTTL(ttl, tooLong...)
}
