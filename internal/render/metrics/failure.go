package metrics

import (
	"io"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// WriteFailure writes the metrics of a run that examined nothing: node_up is 0, and no figure is left
// to pass for the present. The nodes are those of the earlier metrics, so that their series go on, or
// else the one that is named.
func WriteFailure(w io.Writer, earlier io.Reader, name string, withKeys bool) error {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	// Text that cannot be read names no node.
	families, _ := parser.TextToMetricFamilies(earlier)
	g := &gauges{source: name, withoutKeys: !withKeys}
	g.set("node_up", upHelp, 0, "node", name)
	if up := families[prefix+"node_up"]; len(up.GetMetric()) > 0 {
		for _, series := range up.Metric {
			series.Untyped, series.Counter, series.Gauge = nil, nil, g.families[0].Metric[0].Gauge
		}
		g.families[0].Metric = up.Metric
	}
	return g.write(w)
}
