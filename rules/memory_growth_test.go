package rules

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

// keyWriter returns a function that adds so many new keys of a kilobyte, and says whether any was refused.
func keyWriter(s *redistest.Server, format string, options ...any) func(n int) bool {
	next := 100_000
	return func(n int) bool {
		next += n
		return s.Load(n, func(i int) []any {
			return append([]any{"SET", fmt.Sprintf(format, next-i), rulestest.Kilobyte}, options...)
		}) > 0
	}
}

// startChurning starts a server whose page:* keys come and go, and have reached their level.
func startChurning(t *testing.T, build redistest.Build, limit string) *redistest.Server {
	server := build.StartVirtual(t, "--maxmemory", limit)
	write := keyWriter(server, "page:%d", "EX", 30)
	server.Clock.Every(time.Second, func() { write(50) })
	server.Clock.Advance(40 * time.Second)
	return server
}

func watchFor(t *testing.T, server *redistest.Server, period time.Duration) *diagnose.Report {
	return judge(livetest.Examine(t, server, live.Options{Observe: period}))
}

func wantShape(t *testing.T, report *diagnose.Report, shape diagnose.Shape, forecast bool) {
	t.Helper()
	if report.History.Trend.Shape != shape || (report.Forecast != nil) != forecast {
		t.Fatalf("want %s, got %q and forecast %v\n%s", shape, report.History.Describe(), report.Forecast, reportText(report))
	}
}

func TestALeakInBurstsIsForecast(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := startChurning(t, build, "20mb")
		write, refused := keyWriter(server, "export:%d"), false
		waits, second, due, bursts := []int{27, 31, 26, 33, 29, 30}, 0, 12, 0
		server.Clock.Every(time.Second, func() {
			if second++; second == due {
				refused, due, bursts = write(800), due+waits[bursts%len(waits)], bursts+1
			}
		})
		report := watchFor(t, server, 160*time.Second)
		wantShape(t, report, diagnose.ShapeLeak, true)
		if len(report.Findings) != 1 {
			t.Errorf("one cause, and these findings:\n%s", reportText(report))
		}
		wantFinding(t, report, report.Findings[0].Rule, diagnose.Critical, "bursts of about", "export:* grew from", "page:*, whose keys come and go")

		for !refused {
			server.Clock.Advance(time.Second)
		}
		happened, forecast := server.Clock.Now().Sub(report.History.To).Seconds(), report.Forecast.FullAfterSeconds
		t.Logf("forecast %v, refused after %.0f s", forecast, happened)
		if math.Abs(float64(forecast.Value)/happened-1) > 0.2 || happened < float64(forecast.Low) || happened > float64(forecast.High) {
			t.Fail()
		}
	})
}

func TestChurnIsNoLeak(t *testing.T) {
	report := watchFor(t, startChurning(t, redistest.Builds(t)[0], "20mb"), time.Minute)
	if len(report.Findings) > 0 || report.Forecast != nil {
		t.Fatalf("%s\n%s", report.History.Describe(), reportText(report))
	}
}

func TestAStepIsNoLeak(t *testing.T) {
	server := startChurning(t, redistest.Builds(t)[0], "40mb")
	var stop func()
	stop = server.Clock.Every(25*time.Second, func() { keyWriter(server, "price:%d", "EX", day)(3000); stop() })
	began := server.Clock.Now().Add(25 * time.Second)
	report := watchFor(t, server, time.Minute)
	wantShape(t, report, diagnose.ShapeStep, false)
	wantOnly(t, report, idMemoryGrowth, diagnose.Info, "price:* rose by", "in one step")
	if off := report.History.Trend.Began.Sub(began).Abs(); off > 2*time.Second {
		t.Errorf("the step is placed %v out", off)
	}
}

func TestKeysThatWillExpireAreFilling(t *testing.T) {
	grow := func(ttl int) *diagnose.Report {
		server := redistest.StartVirtual(t, "--maxmemory", "40mb")
		write := keyWriter(server, "page:%d", "EX", ttl)
		server.Clock.Every(time.Second, func() { write(50) })
		return watchFor(t, server, 40*time.Second)
	}
	report := grow(2 * minute)
	wantShape(t, report, diagnose.ShapeFilling, false)
	wantHealthy(t, report)
	wantShape(t, grow(day), diagnose.ShapeLeak, true)
}

func TestACacheFillsToItsLimit(t *testing.T) {
	server := redistest.StartVirtual(t, "--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru")
	write := keyWriter(server, "page:%d")
	server.Clock.Every(time.Second, func() { write(80) })
	report := watchFor(t, server, time.Minute)
	wantShape(t, report, diagnose.ShapeFilled, false)
	wantQuiet(t, report, idMemoryGrowth)
	wantQuiet(t, report, idPastIncident)
}

func TestALeakThatAFullCacheHides(t *testing.T) {
	server := redistest.StartVirtual(t, "--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru")
	page, audit := keyWriter(server, "page:%d", "EX", hour), keyWriter(server, "audit:%d")
	page(7000)
	server.Clock.Every(time.Second, func() { page(20); audit(30) })
	report := watchFor(t, server, time.Minute)
	wantShape(t, report, diagnose.ShapeLeak, false)
	wantFinding(t, report, idMemoryGrowth, diagnose.Critical, "audit:* keeps growing, and pushes other keys out", "None will be left in")
}
