// Package metrics writes a diagnosis in Prometheus's text format, for a textfile collector, and serves
// those of a recorder.
package metrics

import (
	"cmp"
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

const (
	prefix = "rmemdiag_"
	upHelp = "0 when the node could not be examined."
)

// Write writes the metrics. An unknown figure has no series.
func Write(w io.Writer, r *diagnose.Report, version string) error {
	e := r.Evidence
	g := &gauges{withoutKeys: e.Source.Kind == diagnose.SourceLive && e.Keyspace == nil && !slices.ContainsFunc(r.Nodes, hasKeys)}
	sources := uniqueLabels{}
	for _, server := range view.Servers(r) {
		g.source = sources.of(server)
		g.report(server, version)
	}
	return g.write(w)
}

func hasKeys(r *diagnose.Report) bool { return r.Evidence.Keyspace != nil }

func (g *gauges) write(w io.Writer) error {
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
	if f := r.Forecast; f != nil {
		const help = "The time until maxmemory is reached, with its bounds."
		g.set("forecast_full_seconds", help, float64(f.FullAfterSeconds.Low), "bound", "low")
		g.set("forecast_full_seconds", help, float64(f.FullAfterSeconds.Value), "bound", "value")
		g.set("forecast_full_seconds", help, float64(f.FullAfterSeconds.High), "bound", "high")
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
	e := cmp.Or(g.now[r.Evidence.Source.Name], r.Evidence)
	g.set("node_up", upHelp, flag(e.Unreachable == ""), "node", name)
	setKnown(g, "used_memory_bytes", "used_memory.", e.Memory.Used, "node", name)
	setKnown(g, "rss_bytes", "used_memory_rss.", e.Memory.RSS, "node", name)
	setKnown(g, "maxmemory_bytes", "maxmemory; 0 is no limit.", e.Settings.MaxMemory, "node", name)
	for _, row := range r.Ledger.Entries {
		g.set("ledger_bytes", "An owner of memory; the rows sum to used_memory.", float64(row.Bytes), "node", name, "row", row.Name)
	}
	keys, withTTL := e.KeyCounts()
	setKnown(g, "keys", "The keys in all databases.", keys, "node", name)
	setKnown(g, "keys_with_ttl", "The keys that have a TTL.", withTTL, "node", name)
	g.count("expired_keys_total", "expired_keys.", e.Counters.Expired, "node", name)
	g.count("evicted_keys_total", "evicted_keys.", e.Counters.Evicted, "node", name)
	g.count("rejected_writes_total", "The writes refused for lack of memory.", e.Counters.RejectedWrites, "node", name)
	g.count("forks_total", "total_forks.", e.Counters.Forks, "node", name)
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
	source string
	// withoutKeys marks every series of a run that looked at no keys, so that its file can lie beside that of one that did.
	withoutKeys bool
	// now holds figures of the nodes that are later than the report's.
	now      map[string]*diagnose.Evidence
	families []*dto.MetricFamily
}

func setKnown[T int64 | float64](g *gauges, name, help string, value diagnose.Maybe[T], labels ...string) {
	if value.Known {
		g.set(name, help, float64(value.Value), labels...)
	}
}

// set takes labels as name, value pairs. Values with the same labels add up: a series is written once.
func (g *gauges) set(name, help string, value float64, labels ...string) {
	series := g.series(name, help, dto.MetricType_GAUGE, labels)
	series.Gauge = &dto.Gauge{Value: new(series.Gauge.GetValue() + value)}
}

// count is set for a counter.
func (g *gauges) count(name, help string, value diagnose.Maybe[int64], labels ...string) {
	if value.Known {
		series := g.series(name, help, dto.MetricType_COUNTER, labels)
		series.Counter = &dto.Counter{Value: new(series.Counter.GetValue() + float64(value.Value))}
	}
}

// series finds or adds the series with these labels.
func (g *gauges) series(name, help string, kind dto.MetricType, labels []string) *dto.Metric {
	name = prefix + name
	at := slices.IndexFunc(g.families, func(f *dto.MetricFamily) bool { return f.GetName() == name })
	if at < 0 {
		at = len(g.families)
		g.families = append(g.families, &dto.MetricFamily{Name: &name, Help: &help, Type: &kind})
	}
	if labels = append([]string{"source", g.source}, labels...); g.withoutKeys {
		labels = append(labels, "scope", "counters")
	}
	series := &dto.Metric{}
	for pair := range slices.Chunk(labels, 2) {
		series.Label = append(series.Label, &dto.LabelPair{Name: &pair[0], Value: new(labelValue(pair[1]))})
	}
	family := g.families[at]
	for _, earlier := range family.Metric {
		if slices.EqualFunc(earlier.Label, series.Label, func(a, b *dto.LabelPair) bool { return a.GetValue() == b.GetValue() }) {
			return earlier
		}
	}
	family.Metric = append(family.Metric, series)
	return series
}

func labelValue(text string) string {
	text = view.Printable(text)
	return strings.ToValidUTF8(text[:min(len(text), longestLabel)], "")
}
