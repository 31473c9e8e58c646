// Package metrics writes a diagnosis in Prometheus's text format, for a textfile collector.
package metrics

import (
	"fmt"
	"io"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// Key names come from applications, so the labels made of them are bounded in number and length.
const (
	mostFamilies = 20
	longestLabel = 200
	otherFamily  = "(other)"
)

// Write writes the metrics. An unknown figure has no series.
func Write(w io.Writer, r *diagnose.Report, version string) error {
	g := &gauges{}
	sources := uniqueLabels{}
	for _, server := range view.Servers(r) {
		g.source = sources.of(server)
		g.report(server, version)
	}
	for _, family := range g.families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}

func (g *gauges) report(r *diagnose.Report, version string) {
	g.set("build_info", "Always 1; the label is the version of rmemdiag.", 1, "version", version)
	g.set("status", "The worst finding: 0 none, 1 info, 2 warning, 3 critical.", float64(r.Status))
	if taken := r.Evidence.Taken; !taken.IsZero() {
		g.set("evidence_timestamp_seconds", "When the server was read or the file written.", float64(taken.Unix()))
	}
	g.rules(r)
	// Separate servers give their own figures, which a query would count twice beside their sum.
	if r.Unrelated && len(r.Nodes) > 0 {
		return
	}
	if r.Evidence.Keyspace != nil {
		g.keyspace(r.Evidence.Keyspace)
		g.owners(r.Owners)
	}
	nodes, names := r.Nodes, uniqueLabels{}
	if len(nodes) == 0 {
		nodes = []*diagnose.Report{r}
	}
	for _, node := range nodes {
		g.node(names.of(node), node)
	}
}

// uniqueLabels numbers the names that would otherwise give the same label.
type uniqueLabels map[string]int

func (seen uniqueLabels) of(r *diagnose.Report) string {
	name := labelValue(r.Evidence.Source.Name)
	if seen[name]++; seen[name] > 1 {
		return fmt.Sprintf("#%d %s", seen[name], name)
	}
	return name
}

func (g *gauges) rules(r *diagnose.Report) {
	for _, rule := range view.RuleIDs(r) {
		skipped := slices.ContainsFunc(r.Skipped, func(s diagnose.Skipped) bool { return s.Rule == rule })
		g.set("rule_skipped", "1 when the rule lacked its evidence.", flag(skipped), "rule", rule)
		severity := diagnose.OK
		for _, f := range r.Findings {
			// A symptom counts, so that an alert on memory-full fires whatever the cause.
			if f.Rule == rule || slices.Contains(f.Symptoms, rule) {
				severity = max(severity, f.Severity)
			}
			if f.Rule == rule {
				setKnown(g, "rule_bytes", "The memory at stake in the rule's findings.", f.Bytes, "rule", rule)
			}
		}
		if !skipped || severity > diagnose.OK {
			g.set("rule_severity", "The rule's worst finding: 0 none, 1 info, 2 warning, 3 critical.", float64(severity), "rule", rule)
		}
	}
}

func (g *gauges) keyspace(k *diagnose.Keyspace) {
	g.set("sampled_keys", "The keys that were measured.", float64(k.Sampled))
	for i, f := range k.Families {
		if i >= mostFamilies {
			f.Pattern = otherFamily
		}
		g.set("family_bytes", "The memory of a key family.", float64(f.Bytes.Value), "family", f.Pattern)
		g.set("family_keys", "The keys of a key family.", float64(f.Keys.Value), "family", f.Pattern)
		g.set("family_no_ttl_bytes", "The memory of a key family that has no TTL.", float64(f.NoTTLBytes.Value), "family", f.Pattern)
	}
	if len(k.Biggest) > 0 {
		g.set("biggest_key_bytes", "The memory of the largest key seen.", float64(k.Biggest[0].Bytes))
	}
}

func (g *gauges) node(name string, r *diagnose.Report) {
	e := r.Evidence
	g.set("node_up", "0 when the node could not be examined.", flag(e.Unreachable == ""), "node", name)
	setKnown(g, "used_memory_bytes", "used_memory.", e.Memory.Used, "node", name)
	setKnown(g, "rss_bytes", "used_memory_rss.", e.Memory.RSS, "node", name)
	setKnown(g, "maxmemory_bytes", "maxmemory; 0 is no limit.", e.Settings.MaxMemory, "node", name)
	for _, row := range r.Ledger.Entries {
		g.set("ledger_bytes", "An owner of memory; the rows sum to used_memory.", float64(row.Bytes), "node", name, "row", row.Name)
	}
	keys, withTTL := e.KeyCounts()
	setKnown(g, "keys", "The keys in all databases.", keys, "node", name)
	setKnown(g, "keys_with_ttl", "The keys that have a TTL.", withTTL, "node", name)
	setKnown(g, "expired_keys_per_second", "Expiries while watching.", e.Rates.Expired, "node", name)
	setKnown(g, "evicted_keys_per_second", "Evictions while watching.", e.Rates.Evicted, "node", name)
	setKnown(g, "rejected_writes_per_second", "Writes refused for lack of memory while watching.", e.Rates.RejectedWrites, "node", name)
	setKnown(g, "hit_ratio", "Hits over lookups while watching.", e.Rates.HitRatio(), "node", name)
}

func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

// gauges collects series that all carry the source's name, so that several files can be collected.
type gauges struct {
	source   string
	families []*dto.MetricFamily
}

func setKnown[T int64 | float64](g *gauges, name, help string, value diagnose.Maybe[T], labels ...string) {
	if value.Known {
		g.set(name, help, float64(value.Value), labels...)
	}
}

// set takes labels as name, value pairs. Values with the same labels add up: a series is written once.
func (g *gauges) set(name, help string, value float64, labels ...string) {
	name = "rmemdiag_" + name
	at := slices.IndexFunc(g.families, func(f *dto.MetricFamily) bool { return f.GetName() == name })
	if at < 0 {
		at = len(g.families)
		g.families = append(g.families, &dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum()})
	}
	series := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for pair := range slices.Chunk(append([]string{"source", g.source}, labels...), 2) {
		series.Label = append(series.Label, &dto.LabelPair{Name: &pair[0], Value: new(labelValue(pair[1]))})
	}
	family := g.families[at]
	for _, earlier := range family.Metric {
		if slices.EqualFunc(earlier.Label, series.Label, func(a, b *dto.LabelPair) bool { return a.GetValue() == b.GetValue() }) {
			*earlier.Gauge.Value += value
			return
		}
	}
	family.Metric = append(family.Metric, series)
}

func labelValue(text string) string {
	text = view.Printable(text)
	return strings.ToValidUTF8(text[:min(len(text), longestLabel)], "")
}
