package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idMemoryGrowth = "memory-growth"

func init() {
	register(rule{
		id: idMemoryGrowth, topic: diagnose.TopicCapacity, run: checkMemoryGrowth,
		summary: "A leak or a step, seen over time: when it began, in which family, and when the limit is reached",
	})
}

var (
	leakWarning = threshold.New("memory-growth.warning-within", 60*day, Seconds, "the time to the limit from which growth that has lasted for days is a warning")
	stepShare   = threshold.New("memory-growth.step-share", 0.2, Share, "the share of used memory from which a step is reported")
)

// provenAfter is the time after which growth cannot be the rising part of a daily cycle.
const provenAfter = 1.3 * day

func checkMemoryGrowth(p *pass) {
	if p.Replayed {
		checkReplayedGrowth(p)
		return
	}
	// One look has no past to judge, so the rule is not listed as skipped.
	if p.History == nil {
		return
	}
	t := p.Trend
	if t == nil {
		p.Skip("needs at least six readings of used memory")
		return
	}
	finding := diagnose.Finding{Bytes: diagnose.Maybe[int64]{Value: t.Bytes, Known: t.Bytes > 0}, Evidence: describeGrowth(p)}
	for _, f := range t.Grew {
		finding.Families = append(finding.Families, f.Pattern)
	}
	subject := "The data"
	if len(t.Grew) > 0 {
		subject = units.Name(t.Grew[0].Pattern)
	}
	switch {
	case t.Shape == diagnose.ShapeStep && p.ShareOfUsed(t.Bytes) >= p.Threshold(stepShare) && p.Reaches(t.Bytes, threshold.InfoBytes) && t.Bytes > t.SwingBytes/2:
		finding.Severity, finding.Title = diagnose.Info, fmt.Sprintf("%s rose by %s in one step, and has stayed there", subject, units.Bytes(t.Bytes))
		finding.Fixes = []diagnose.Fix{p.fix.ByHand("Find out what was loaded or deployed at "+p.History.Clock(t.Began), "It is not growing now, so there is nothing to do if that was meant.")}
	case t.Shape == diagnose.ShapeRising && p.ShareOfUsed(t.Bytes) >= p.Threshold(threshold.InfoShare):
		finding.Severity, finding.Title = diagnose.Info, fmt.Sprintf("%s has risen by %s in %s, which may be a daily cycle", subject, units.Bytes(t.Bytes), units.Seconds(t.Seconds()))
		finding.Fixes = []diagnose.Fix{p.fix.ByHand("Compare it with the day before", "Give --history two days or more.")}
	case t.Shape == diagnose.ShapeLeak || p.Forecast != nil:
		finding.Severity, finding.Title, finding.Fixes = growthSeverity(p), growthTitle(p, subject), growthFixes(p)
		finding.Explains = []string{idMemoryFull, idNoMaxMemory}
		if t.Displacing != nil {
			finding.Explains = append(finding.Explains, idEvictionPressure, idEvictedBeforeExpiry, idEvictedByNeighbour)
			for _, f := range t.Others {
				if f.To < f.From {
					finding.Families = append(finding.Families, f.Pattern)
				}
			}
		}
	}
	p.Report(finding)
}

// checkReplayedGrowth lets a replay show whether a fix ends the growth.
func checkReplayedGrowth(p *pass) {
	room := p.Headroom()
	if p.Settings.MaxMemory.Value == 0 {
		room = p.Used()
	}
	if _, fills := p.SecondsToFill(room); fills || p.RefusesWrites() {
		p.Pass.Report(diagnose.Finding{Severity: diagnose.Warning, Title: "The data keeps growing"})
	}
}

func growthTitle(p *pass, subject string) string {
	switch t := p.Trend; {
	case t.Displacing != nil && len(t.Grew) == 0:
		return "Keys without a TTL are pushing out those that have one"
	case t.Displacing != nil:
		return subject + " keeps growing, and pushes other keys out"
	case t.AtLimit:
		return subject + " grew until it reached the limit"
	case p.Forecast != nil:
		return fmt.Sprintf("%s grows by %s, and %s the limit in about %s", subject, t.Pace(), cmp.Or(prose.When(p.Readings.Seconds() < provenAfter, "at that pace reaches"), "reaches"), units.Seconds(float64(max(p.Forecast.FullAfterSeconds.Value, 1))))
	}
	return subject + " keeps growing, by " + p.Trend.Pace()
}

func describeGrowth(p *pass) []string {
	lines := []string{p.History.Describe(), p.Trend.DescribeFamilies()}
	if d := p.Trend.Displacing; d != nil && d.SecondsLeft.Known {
		return append(lines, "None will be left in "+diagnose.AboutSeconds(d.SecondsLeft.Value)+", and writes are then refused.")
	}
	if !p.Settings.MaxMemory.Known && p.Trend.Growing() {
		return append(lines, "The limit is unknown; --assume maxmemory=SIZE gives a forecast.")
	}
	if p.Forecast == nil || p.Trend.AtLimit {
		return lines
	}
	what := prose.When(p.Trend.SwingBytes > 0, "A peak first") + prose.When(p.Trend.SwingBytes == 0, "It")
	return append(lines, prose.Sentences(fmt.Sprintf("%s reaches the %s limit in %s.", what, units.Bytes(p.Settings.MaxMemory.Value), p.Forecast),
		prose.When(p.Readings.Seconds() < provenAfter, "That is if it goes on: "+units.Seconds(p.Readings.Seconds())+" cannot rule out a daily cycle.")))
}

// growthSeverity is critical only through memory-full, which knows whether writes will be refused.
func growthSeverity(p *pass) diagnose.Severity {
	t, policy := p.Trend, p.Settings.Policy.Value
	proven := t.Seconds() >= provenAfter
	// Where other keys have a TTL, those without one are not the cache filling up.
	strays := t.InLastingKeys() && slices.ContainsFunc(t.Others, func(f diagnose.FamilyChange) bool { return f.Expires })
	evictable := policy.AllKeys() && !strays || policy.Volatile() && len(t.Grew) > 0 && t.Grew[0].Expires
	switch {
	case t.Displacing != nil && t.Displacing.SecondsLeft.Known && float64(t.Displacing.SecondsLeft.Value.Value) <= p.Threshold(criticalWithin):
		return diagnose.Critical
	case t.AtLimit:
		return diagnose.Warning
	case p.Forecast == nil && p.Settings.MaxMemory.Value == 0 && p.Doubles(4*t.BytesPerSecond) && p.Reaches(t.Bytes, threshold.InfoBytes):
		return diagnose.Warning
	case p.Forecast == nil && p.ShareOfUsed(t.Bytes) < p.Threshold(threshold.InfoShare):
		return diagnose.OK
	case p.Forecast == nil, evictable && (!proven || t.Shape == diagnose.ShapeFilling):
		return diagnose.Info
	}
	left := float64(p.Forecast.FullAfterSeconds.Value)
	// A daily cycle rises for half a day at most, so it would turn before a limit that is further off.
	if p.Readings.Seconds() < provenAfter && t.Seconds() < 6*hour && left > 12*hour && t.Bursts == 0 && !t.InLastingKeys() {
		return diagnose.Info
	}
	if left <= p.Threshold(warningWithin) || t.Seconds() >= 6*hour && left <= 30*t.Seconds() || proven && left <= p.Threshold(leakWarning) {
		return diagnose.Warning
	}
	return diagnose.Info
}

func growthFixes(p *pass) []diagnose.Fix {
	var families, lasting []*diagnose.Family
	for _, grew := range p.Trend.Grew {
		if p.Keyspace != nil && p.Keyspace.Family(grew.Pattern) != nil {
			f := p.Keyspace.Family(grew.Pattern)
			if families = append(families, f); !grew.Expires && p.Reaches(f.NoTTLKeys.Value, missingTTLKeys) {
				lasting = append(lasting, f)
			}
		}
	}
	since := prose.When(!p.Trend.Underway, "Look at what was deployed or started around "+p.History.Clock(p.Trend.Began)+".")
	var raise diagnose.Fix
	if p.Settings.MaxMemory.Value > 0 {
		raise = p.fix.RaiseLimit()
	}
	if len(families) == 0 {
		return []diagnose.Fix{p.fix.ByHand("Find the family that grows", prose.Sentences(since,
			"These readings do not say which keys it is in. On the server, rmemdiag check --observe 5m or rmemdiag watch does.")), raise}
	}
	stop := drainFix(p, families[0])
	if !possible(stop) {
		stop = p.fix.ByHand("Have the application remove what it adds to "+units.Name(families[0].Pattern), prose.Sentences(since, "More is written than expires or is deleted."))
	}
	return []diagnose.Fix{stop, p.fix.SuggestTTL(p.Expendable(lasting)...), raise}
}

// leakCauses are the rules that say why a family grows.
var leakCauses = []string{
	idMissingTTL, idVolatileWithoutTTL, idTTLLost, idTTLImplausible, idLibraryLeak, idStreamGrowth, idBigKey, idPiledUpWork, idRetention, idDanglingReferences, idOrphanedKeys,
}

// takeOnGrowth makes the growth part of a finding that gives its cause.
func takeOnGrowth(p *pass, finding *diagnose.Finding) {
	if p.History == nil || p.Trend == nil || p.Trend.Shape != diagnose.ShapeLeak || len(p.Trend.Grew) == 0 || finding.Severity < diagnose.Warning {
		return
	}
	if slices.Contains(leakCauses, p.rule) && slices.Contains(finding.Families, p.Trend.Grew[0].Pattern) {
		finding.Evidence = append(finding.Evidence, describeGrowth(p)...)
		finding.Explains = append(finding.Explains, idMemoryGrowth)
	}
}
