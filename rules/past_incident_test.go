package rules

import (
	"net"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestASubscriberThatHasGoneIsNamed(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t, "--maxmemory", "24mb", "--maxmemory-policy", "allkeys-lru")
		server.Do("CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0")
		keyWriter(server, "page:%d")(14_000)
		var subscriber net.Conn
		var began time.Time
		second, message := 0, rulestest.Text(10_000)
		server.Clock.Every(time.Second, func() {
			switch second++; {
			case second == 10:
				subscriber, began = send(t, server, "CLIENT SETNAME feed-reader\r\nSUBSCRIBE news\r\n"), server.Clock.Now()
			case second > 10 && second < 30 && server.InfoInt("evicted_keys") < 7000:
				server.Load(200, func(int) []any { return []any{"PUBLISH", "news", message} })
			case second == 30:
				_ = subscriber.Close()
			}
		})
		report := watchFor(t, server, 45*time.Second)
		evicted := server.InfoInt("evicted_keys")
		finding := wantOnly(t, report, idPastIncident, diagnose.Warning,
			"client feed-reader", "A slow subscriber", "has since gone", units.Plural(evicted, "key")+" were evicted", "of 14,000 keys", "page:* fell from", ": the client buffers; ")
		if in := report.Evidence.Incidents(report.History.Events); len(in) != 1 || in[0].At.Before(began) || in[0].At.After(began.Add(15*time.Second)) {
			t.Errorf("the subscriber came at %v, and the incidents are %+v", began, in)
		}
		server.RunLines(finding.Fixes[0].Commands...)
		if report.Forecast != nil {
			t.Errorf("a forecast: %v", report.Forecast)
		}
	})
}

func TestALoadThatHadWritesRefused(t *testing.T) {
	server := startChurning(t, redistest.Builds(t)[0], "10mb")
	second := 0
	server.Clock.Every(time.Second, func() {
		if second++; second == 10 {
			keyWriter(server, "import:%d", "EX", 10)(9000)
		}
	})
	report := watchFor(t, server, 40*time.Second)
	wantOnly(t, report, idPastIncident, diagnose.Warning, "import:* filled the server", "writes were refused", "the jump in data")
}

func TestWhatCameFirst(t *testing.T) {
	// A replica syncs: the server forks, the replica's buffer grows, and then keys go.
	e := &diagnose.Evidence{Settings: diagnose.Settings{MaxMemory: diagnose.Known[int64](gib)}}
	start := time.Date(2026, 1, 31, 3, 0, 0, 0, time.UTC)
	for second := range int64(120) {
		between := func(from, to int64) int64 { return min(max(second-from, 0), to-from) }
		buffer, evicted := 20*mib*between(45, 60)*(1-between(70, 71)), 10_000*between(50, 60)
		e.Readings = append(e.Readings, diagnose.Reading{
			At: start.Add(time.Duration(second) * time.Second), Forks: diagnose.Known(between(39, 40)), Evicted: diagnose.Known(evicted), Keys: diagnose.Known(450_000 - evicted),
			Used: diagnose.Known(900*mib - 2*kib*evicted + buffer), ReplicationBuffers: diagnose.Known(buffer),
		})
	}
	wantFinding(t, judge(e), idPastIncident, diagnose.Warning,
		"First, at Jan 31 03:00:40 UTC: a fork; 6 s later, the replication buffers; 5 s later, the evictions.")
}
