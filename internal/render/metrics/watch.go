package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/source/recorder"
)

// Handler serves the metrics of a recorder, and of its own process. Latest is called for each scrape,
// and returns nil until there is a status. No scrape reaches a server.
func Handler(latest func() (*recorder.Status, *diagnose.Report), version string) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	watched := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		g := &gauges{}
		if status, report := latest(); status != nil {
			g.watched(status, report, version)
		}
		return g.families, nil
	})
	const mostScrapes = 8
	return promhttp.HandlerFor(prometheus.Gatherers{own, watched}, promhttp.HandlerOpts{
		MaxRequestsInFlight: mostScrapes, Timeout: 30 * time.Second, OfferedCompressions: []promhttp.Compression{promhttp.Identity},
	})
}

// watched takes the findings and families from the report, and the nodes' figures from the latest INFO.
func (g *gauges) watched(s *recorder.Status, r *diagnose.Report, version string) {
	g.now = map[string]*diagnose.Evidence{}
	for _, node := range s.Nodes {
		g.now[node.Now.Source.Name] = node.Now
	}
	for _, server := range view.Servers(r) {
		if g.source = server.Evidence.Source.Name; server == r {
			g.source = s.Name
		}
		g.report(server, version)
	}
	for _, node := range s.Nodes {
		name := node.Now.Source.Name
		if g.source = s.Name; r.Unrelated && len(r.Nodes) > 0 {
			g.source = name
		}
		g.count("keyspace_hits_total", "The application's lookups that found their key, since watch began.", diagnose.Known(node.Hits), "node", name)
		g.count("keyspace_misses_total", "The application's lookups that did not, since watch began.", diagnose.Known(node.Misses), "node", name)
		for _, kind := range recorder.Kinds {
			g.count("events_total", "The events since watch began.", diagnose.Known(node.Events[kind]), "node", name, "kind", string(kind))
		}
	}
	if g.source = s.Name; s.Path != "" {
		g.set("recording_bytes", "The size of the recording.", float64(s.Size))
		g.set("recording_up", "0 while the recording cannot be written.", flag(s.WriteErr == nil))
	}
}
