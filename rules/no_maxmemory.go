package rules

import (
	"fmt"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idNoMaxMemory = "no-maxmemory"

func init() {
	register(rule{
		id: idNoMaxMemory, topic: diagnose.TopicCapacity, triage: true, run: checkNoMaxMemory,
		summary: "No limit on the server's memory",
		needs:   needs{diagnose.NeedServer, diagnose.NeedLimit, diagnose.NeedMemory},
	})
}

var hostShare = threshold.New("no-maxmemory.host-share", 0.5, Share, "the share of the host's memory from which having no limit is a warning")

func checkNoMaxMemory(p *pass) {
	// A hosted service keeps its own limit, and Dragonfly takes 0 to mean that it should choose one.
	if p.Settings.MaxMemory.Value > 0 || p.Source.Service != "" || p.Source.Server == release.Dragonfly {
		return
	}
	host, held := p.HostMemory(), max(p.Memory.RSS.Value, p.Used())
	var shared string
	if others := int64(p.Shard.Neighbours); others > 0 && host > 0 && !p.Settings.ContainerLimit.Known {
		shared = fmt.Sprintf("That is an even share of a host with %s and %s of the cluster.", units.Bytes(host), units.Plural(others+1, "node"))
		host /= others + 1
	}
	large := measure.Ratio(held, host) >= p.Threshold(hostShare)
	finding := diagnose.Finding{
		Severity: diagnose.Info, Title: "No memory limit is set", Bytes: p.Memory.Used,
		Evidence: []string{
			"maxmemory is 0, so the server grows until the system kills it or another process.",
			prose.When(host > 0, fmt.Sprintf("It holds %s of the %s that it has to run in%s.", units.Bytes(held), units.Bytes(host), prose.When(large, " ("+units.Percent(measure.Ratio(held, host))+")"))),
			shared,
		},
	}
	if large {
		finding.Severity = diagnose.Warning
	}
	// Where the host is unknown, growth still has to outlast the keys' TTLs by doubling the memory.
	room := max(host-held, 0)
	if host == 0 {
		room = held
	}
	if seconds, fills := p.SecondsToFill(room); fills && p.Doubles(p.Growth()) {
		finding.Severity = diagnose.Warning
		if large && seconds <= p.Threshold(criticalWithin) {
			finding.Severity = diagnose.Critical
		}
		finding.Evidence = append(finding.Evidence, "It is growing by "+prose.Rate(p.Growth())+prose.When(host > 0 && p.Trend != nil && p.Trend.Growing(), ", which takes the rest in about "+units.Seconds(seconds))+".")
	}
	limit := max(2*p.Used(), 64*mib)
	if host > 0 {
		limit = max(host/2, p.Used()*11/10)
	}
	fix := p.fix.SetLimit(limit)
	if p.Settings.Policy.Value == diagnose.NoEviction {
		fix.Cost += " Under noeviction, writes are refused at the limit: choose an allkeys- policy if this is a cache."
	}
	finding.Fixes = []diagnose.Fix{fix}
	p.Report(finding)
}
