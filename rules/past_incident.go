package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idPastIncident = "past-incident"

func init() {
	register(rule{
		id: idPastIncident, topic: diagnose.TopicCapacity, run: checkPastIncident,
		summary: "Evictions, refused writes or a crash that came earlier: when, what came first, and what was lost",
	})
}

var lostShare = threshold.New("past-incident.lost-share", 0.05, Share, "the share of the keys that an incident must have cost to be a warning")

func checkPastIncident(p *pass) {
	// One look has no past to judge, so the rule is not listed as skipped.
	if p.History == nil {
		return
	}
	if !slices.ContainsFunc(p.Readings, func(r diagnose.Reading) bool { return r.Evicted.Known || r.RejectedWrites.Known }) {
		p.Skip("the history has no evictions")
		return
	}
	// One cause gives one finding, however often it came.
	var causes []string
	byCause := map[string][]diagnose.Incident{}
	for _, in := range p.Incidents(p.History.Events) {
		if cause := causeOf(&in); !belongsToThePresent(p, &in) && incidentSeverity(p, &in) > diagnose.OK {
			if byCause[cause] = append(byCause[cause], in); len(byCause[cause]) == 1 {
				causes = append(causes, cause)
			}
		}
	}
	var findings []diagnose.Finding
	for _, cause := range causes {
		findings = append(findings, incidentFinding(p, byCause[cause]))
	}
	climbs := p.Climbs(p.History.Events)
	if len(climbs) > 0 {
		findings = append(findings, restartFinding(p, climbs))
	}
	wentSilent := func(c diagnose.Climb) bool { return c.Last.WentSilent }
	if n := len(p.Readings); n > 0 && p.Readings[n-1].WentSilent && !slices.ContainsFunc(climbs, wentSilent) {
		findings = append(findings, silenceFinding(p))
	}
	p.reportWorst(findings)
}

func causeOf(in *diagnose.Incident) string {
	switch c := in.Cause; {
	case len(in.Grew) > 0:
		return in.Grew[0].Pattern
	case c == nil:
		return ""
	case c.Client != nil:
		return string(c.Kind) + string(c.Client.Name)
	}
	return string(in.Cause.Kind)
}

// belongsToThePresent reports whether another rule has the incident, because it is still going on.
func belongsToThePresent(p *pass, in *diagnose.Incident) bool {
	if c := in.Cause; c != nil && c.Kind == diagnose.EventClientBuffers {
		return c.Ongoing
	}
	// A load that fills a cache is followed by evictions for as long as the cache is used.
	filled := in.Cause == nil || in.Cause.Kind == diagnose.EventJump
	return filled && (in.Ongoing || in.Refused > 0 && p.RefusesWrites() && p.Used()-in.Bytes >= -in.Bytes/20)
}

func incidentSeverity(p *pass, in *diagnose.Incident) diagnose.Severity {
	lost := max(measure.Ratio(in.LostKeys, in.Keys), measure.Ratio(in.LostBytes, in.Bytes))
	switch {
	case in.Refused > 0, lost >= p.Threshold(lostShare) && (in.Cause == nil || in.Cause.Kind != diagnose.EventLimitChanged):
		return diagnose.Warning
	case lost >= p.Threshold(lostShare)/5:
		return diagnose.Info
	}
	return diagnose.OK
}

func incidentFinding(p *pass, incidents []diagnose.Incident) diagnose.Finding {
	in := slices.MaxFunc(incidents, func(a, b diagnose.Incident) int {
		return cmp.Or(cmp.Compare(incidentSeverity(p, &a), incidentSeverity(p, &b)), cmp.Compare(a.LostBytes, b.LostBytes), cmp.Compare(a.Refused, b.Refused))
	})
	culprit, detail, fixes := describeCause(p, &in)
	finding := diagnose.Finding{
		Severity: incidentSeverity(p, &in), Title: fmt.Sprintf("At %s, %s", p.History.Clock(in.At), prose.Join(" and ", culprit, describeHarm(&in))),
		Bytes:    diagnose.Maybe[int64]{Value: in.LostBytes, Known: in.LostBytes > 0},
		Evidence: []string{detail, describeLoss(p, &in), describeOrder(p, &in)},
		Fixes:    fixes, Seen: in.Seen, Explains: []string{idPastPeak},
	}
	for _, f := range slices.Concat(in.Grew, in.Lost) {
		finding.Families = append(finding.Families, f.Pattern)
	}
	if len(incidents) > 1 {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("That was the worst of %d such times, from %s to %s.", len(incidents), p.History.Clock(incidents[0].At), p.History.Clock(incidents[len(incidents)-1].At)))
	}
	if p.Fullness().Value < p.Threshold(threshold.NearlyFull) || in.Evicted > p.Counters.Evicted.Value/5*4 {
		finding.Explains = append(finding.Explains, idEvictedBeforeExpiry, idEvictionPressure, idEvictedByNeighbour, idRSSOverhead, idFragmentation)
	}
	return finding
}

func describeHarm(in *diagnose.Incident) string {
	were := func(n int64, noun, verb string) string {
		return prose.When(n > 0, units.Plural(n, noun)+prose.When(n == 1, " was ")+prose.When(n > 1, " were ")+verb)
	}
	return prose.Join(" and ", were(in.Evicted, "key", "evicted"), were(in.Refused, "write", "refused"))
}

func describeLoss(p *pass, in *diagnose.Incident) string {
	if in.LostBytes <= 0 {
		return prose.When(in.Until.After(in.At), "It went on until "+p.History.Clock(in.Until)+".")
	}
	var families []string
	for _, f := range in.Lost {
		families = append(families, fmt.Sprintf("%s fell from %s to %s", units.Name(f.Pattern), units.Bytes(f.From), units.Bytes(f.To)))
	}
	keys := prose.When(in.LostKeys > 0, fmt.Sprintf("%s of %s (%s), and ", units.Count(in.LostKeys), units.Plural(in.Keys, "key"), units.Percent(measure.Ratio(in.LostKeys, in.Keys))))
	return fmt.Sprintf("Lost: %s%s of %s of data%s.", keys, units.Bytes(in.LostBytes), units.Bytes(in.Bytes), prose.When(len(families) > 0, "; "+units.FirstFew(3, families)))
}

var eventNouns = map[diagnose.EventKind]string{
	diagnose.EventJump: "the jump in data", diagnose.EventClientBuffers: "the client buffers", diagnose.EventReplicationBuffers: "the replication buffers",
	diagnose.EventAOFBuffer: "the AOF buffer", diagnose.EventEvictions: "the evictions", diagnose.EventEvictionSurge: "the surge of evictions",
	diagnose.EventRefusedWrites: "the refused writes", diagnose.EventFork: "a fork", diagnose.EventRestart: "a restart",
	diagnose.EventFailover: "a failover", diagnose.EventLimitChanged: "the new limit",
}

// describeOrder says what came first, and claims no order between events that one reading revealed.
func describeOrder(p *pass, in *diagnose.Incident) string {
	var order strings.Builder
	var seen []diagnose.EventKind
	var previous diagnose.Event
	for _, e := range in.Events {
		// Evictions that were going on anyway are no part of it.
		if slices.Contains(seen, e.Kind) || e.Kind == diagnose.EventEvictions && e.At.Before(in.At) || e.Kind == diagnose.EventEvictionSurge && slices.Contains(seen, diagnose.EventEvictions) {
			continue
		}
		switch {
		case len(seen) == 0:
			fmt.Fprintf(&order, "First, at %s: %s", p.History.Clock(e.At), eventNouns[e.Kind])
		case e.At.Equal(previous.At):
			fmt.Fprintf(&order, ", and within the same %s, %s", units.Duration(e.At.Sub(e.Before).Round(1e8)), eventNouns[e.Kind])
		default:
			fmt.Fprintf(&order, "; %s later, %s", units.Duration(e.At.Sub(previous.At).Round(1e8)), eventNouns[e.Kind])
		}
		seen, previous = append(seen, e.Kind), e
	}
	return prose.When(len(seen) > 1, order.String()+".")
}

// bufferSoFar says what a client's buffer that is still swollen has cost.
func bufferSoFar(p *pass) []string {
	if p.History == nil {
		return nil
	}
	for _, in := range p.Incidents(p.History.Events) {
		if c := in.Cause; c != nil && c.Kind == diagnose.EventClientBuffers && c.Ongoing && !c.Underway {
			return []string{fmt.Sprintf("The buffers began to swell at %s, and since then %s.", p.History.Clock(c.At), describeHarm(&in)), describeLoss(p, &in), describeOrder(p, &in)}
		}
	}
	return nil
}
