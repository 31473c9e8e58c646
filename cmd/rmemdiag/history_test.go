package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// pastReport is the part of the JSON that is about time.
type pastReport struct {
	Status  string
	History struct {
		From, To time.Time
		Trend    struct {
			Shape string
			Began time.Time
		}
		Events []struct {
			Time time.Time
			Kind string
		}
	}
	Forecast *struct {
		FullAfterSeconds diagnose.Estimate `json:"full_after_seconds"`
	}
}

func (u *user) checksPast(args ...string) (r pastReport) {
	u.Helper()
	stdout, _ := u.run(0, append([]string{"check", "--format", "json", "--fail-on", "never"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		u.Fatal(err)
	}
	return r
}

// fetchText returns the body of a successful reply, or "".
func fetchText(address string) string {
	response, err := http.Get(address)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	if body, err := io.ReadAll(response.Body); err == nil && response.StatusCode == http.StatusOK {
		return string(body)
	}
	return ""
}

// startsTool runs a program until the test ends, and returns its URL once the path answers.
func (u *user) startsTool(name, path string, args ...string) string {
	address := fmt.Sprint("127.0.0.1:", redistest.FreePort(u))
	cmd := exec.CommandContext(u.Context(), redistest.NeedTool(u, name), append(args, "--web.listen-address="+address)...)
	cmd.Dir = u.dir
	if err := cmd.Start(); err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() { _ = cmd.Wait() })
	redistest.Eventually(u, name+" answers", func() bool { return fetchText("http://"+address+path) != "" })
	return "http://" + address
}

func (u *user) startsPrometheus(config string) string {
	u.saves("prometheus.yml", config)
	return u.startsTool("prometheus", "/-/ready", "--config.file=prometheus.yml", "--storage.tsdb.path=data")
}

// behindLogin stands for the proxy that asks for a password or a token in front of Prometheus.
func (u *user) behindLogin(address string) string {
	target, _ := url.Parse(address)
	forward := http.StripPrefix("/prom", httputil.NewSingleHostReverseProxy(target))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name+" "+password != "ops s3cr/et" && r.Header.Get("Authorization") != "Bearer t0ken" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	u.Cleanup(proxy.Close)
	return proxy.URL + "/prom"
}

func TestDaysOfHistoryFromPrometheus(t *testing.T) {
	const mib, day, limit, step = 1 << 20, 86400, 2 << 30, 120
	redistest.Slow(t)
	u := newUser(t)
	// Times are seconds from the end. The leak begins four days before it, and a buffer swells for one sample.
	end, incident := time.Now().Add(-4*time.Hour).Unix(), -2*day-5*step
	cycle := func(at int) float64 { return 1000*mib + 150*mib*math.Sin(2*math.Pi*float64(at)/day) }
	leak := func(at int) float64 { return cycle(at) + 70*mib*max(float64(at)/day+4, 0) }
	var text strings.Builder
	add := func(metric, instance string, value func(at int) float64) {
		for at := -8 * day; at <= 0; at += step {
			fmt.Fprintf(&text, "redis_%s{instance=%q} %.0f %d\n", metric, instance, value(at), end+int64(at))
		}
	}
	from := func(start int, at int) float64 { return float64(min(max(at-start+1, 0), 1)) }
	buffer := func(at int) float64 { return 1200 * mib * (from(incident, at) - from(incident+step, at)) }
	add("memory_used_bytes", "leaky:9121", leak)
	add("memory_used_bytes", "steady:9121", cycle)
	add("memory_used_bytes", "hit:9121", func(at int) float64 {
		return 1500*mib + buffer(at) - 652*mib*(from(incident, at)-from(incident+20*step, at))
	})
	for _, instance := range []string{"leaky:9121", "steady:9121", "hit:9121"} {
		add("memory_max_bytes", instance, func(int) float64 { return limit })
	}
	add("mem_clients_normal", "hit:9121", buffer)
	add("evicted_keys_total", "hit:9121", func(at int) float64 { return 40_000 * from(incident, at) })
	u.saves("past.txt", text.String()+"# EOF\n")
	backfill := exec.Command(redistest.NeedTool(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=720h", filepath.Join(u.dir, "past.txt"), filepath.Join(u.dir, "data"))
	if output, err := backfill.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	prometheus := u.startsPrometheus("")

	happens := 0
	for leak(happens) < limit {
		happens += step
	}
	wantLeak := func(r pastReport) {
		t.Helper()
		if r.Forecast == nil || r.Status != "warning" || r.History.Trend.Began.Sub(time.Unix(end-4*day, 0)).Abs() > 2*time.Hour {
			t.Fatalf("%+v", r)
		}
		if f := r.Forecast.FullAfterSeconds; math.Abs(float64(f.Value)/float64(happens)-1) > 0.15 || f.Low > int64(happens) || f.High < int64(happens) {
			t.Errorf("forecast %v, and it happens after %d", f, happens)
		}
	}
	wantLeak(u.checksPast("--history", prometheus, "--history-label", "instance=leaky:9121"))
	if r := u.checksPast("--history", prometheus, "--history-label", "steady:9121"); r.Status != "ok" || r.Forecast != nil || r.History.Trend.Shape != "cycle" || len(r.History.Events) > 0 {
		t.Errorf("a steady cycle: %+v", r)
	}
	u.finds(u.sees("client buffers filled the server and 40,000 keys", 0, "check", "--history", prometheus, "--history-label", "instance=hit:9121"), "Memory over 8 days", "░")
	u.isRefused("instance=steady:9121", "check", "--history", prometheus)
	u.isRefused("can be instance=", "check", "--history", prometheus, "--history-label", "instance=typo")

	var saved []string
	for _, metric := range []string{"redis_memory_used_bytes", "redis_memory_max_bytes"} {
		u.saves(metric+".json", fetchText(fmt.Sprintf("%s/api/v1/query_range?query=%s&start=%d&end=%d&step=5m", prometheus, metric, end-8*day, end)))
		saved = append(saved, "--history", metric+".json")
	}
	wantLeak(u.checksPast(append(saved, "--history-label", "instance=leaky:9121")...))

	guarded := u.behindLogin(prometheus)
	wantLeak(u.checksPast("--history", strings.Replace(guarded, "//", "//ops:s3cr%2Fet@", 1), "--history-label", "instance=leaky:9121"))
	wantLeak(u.checksPast("--history", guarded, "--history-token", "t0ken", "--history-label", "instance=leaky:9121"))
	for _, login := range []string{"ops:wr0ng@", "ops:wr0ng/x@", "ops:12/wr0ng@"} {
		if refusal := u.isRefused("--history", "check", "--history", strings.Replace(guarded, "//", "//"+login, 1)); strings.Contains(refusal, "wr0ng") {
			t.Errorf("the password is shown: %s", refusal)
		}
	}
}

func TestHistoryFromTheExporterBesideItsServer(t *testing.T) {
	redistest.Slow(t)
	u := newUser(t)
	server, other := redistest.Start(t, "--maxmemory", "64mb"), redistest.Start(t)
	var targets []string
	for _, s := range []*redistest.Server{server, other} {
		targets = append(targets, strings.TrimPrefix(u.startsTool("prometheus-redis-exporter", "/health", "--redis.addr="+s.URL()), "http://"))
	}
	prometheus := u.startsPrometheus(fmt.Sprintf("scrape_configs: [{job_name: redis, scrape_interval: 500ms, static_configs: [{targets: [%q, %q]}]}]", targets[0], targets[1]))
	samples := func() int {
		query := fmt.Sprintf(`redis_memory_used_bytes{instance=%q}[1h]`, targets[0])
		return strings.Count(fetchText(prometheus+"/api/v1/query?query="+url.QueryEscape(query)), `"]`)
	}
	redistest.Eventually(t, "the server has been scraped", func() bool { return samples() >= 6 })
	before, loaded := samples(), time.Now()
	server.Do("SETRANGE", "blob", 8<<20, "x")
	redistest.Eventually(t, "the load has been scraped", func() bool { return samples() >= before+6 })

	// The run id tells the server from the other one, and no label is needed.
	r := u.checksPast(server.URL(), "--history", prometheus, "--no-simulate")
	if r.History.Trend.Shape != "step" || r.Forecast != nil || r.History.Trend.Began.Before(loaded.Add(-2*time.Second)) {
		t.Errorf("a load at %v: %+v", loaded, r)
	}
	for _, event := range r.History.Events {
		if event.Kind != "memory-jump" && event.Kind != "gap" {
			t.Errorf("nothing happened but the load: %+v", event)
		}
	}
	u.sees("of 64 MiB used", 0, "check", "--history", prometheus, "--history-label", "instance="+targets[0])
}
