package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func freeAddress(t *testing.T) string { return fmt.Sprint("127.0.0.1:", redistest.FreePort(t)) }

// page returns a function that fetches a page, which is empty while nothing listens.
func page(address, path string) func() string {
	return func() string {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			return ""
		}
		defer func() { _ = response.Body.Close() }()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(redistest.NeedTool(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %q: %v\n%s", args, err, output)
	}
}

func TestTheAlertRulesPassTheirTests(t *testing.T) {
	promtool(t, "", "test", "rules", "testdata/alerts_test.yaml")
}

func TestPrometheusScrapesAWatchAndAlerts(t *testing.T) {
	redistest.Slow(t)
	u, server := newUser(t), redistest.Start(t, "--maxmemory", "8mb")
	for family := range 40 {
		setStrings(server, 20, fmt.Sprintf("cache%c%c:%%d", 'g'+family/8, 'g'+family%8), 100+10*family)
	}
	server.Do("SETRANGE", "odd\"\n\xff", 100<<10, "x")
	listen, web := freeAddress(t), freeAddress(t)
	u.starts(u.command("watch", server.Addr, "-o", "night.rec", "--interval", "200ms", "--listen", listen))
	alerts, _ := filepath.Abs("../../deploy/alerts.yaml")
	u.saves("prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 500ms, evaluation_interval: 500ms}, rule_files: [%q],
  scrape_configs: [{job_name: rmemdiag, static_configs: [{targets: [%q]}]}]}`, alerts, listen))
	prometheus := exec.Command(redistest.NeedTool(t, "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+web)
	prometheus.Dir = u.dir
	u.starts(prometheus)
	holds := func(query string) {
		t.Helper()
		redistest.Eventually(t, query, func() bool {
			return strings.Contains(page(web, "/api/v1/query?query="+url.QueryEscape(query))(), `"value"`)
		})
	}
	holds(`count(rmemdiag_family_bytes) == 21 and on() rmemdiag_rejected_writes_total == 0`)

	refused := setStrings(server, 3000, "upload:%d", 4000)
	holds(fmt.Sprint("rmemdiag_rejected_writes_total == ", refused))
	holds(`ALERTS{alertname="RedisRefusingWrites", alertstate="firing"}`)
	holds(`rmemdiag_events_total{kind="refused-writes"} == 1 and on() rmemdiag_rule_severity{rule="memory-full"} == 3`)
	holds(`rmemdiag_family_bytes{family="upload:*"} > 5e6`)
	served := page(listen, "/metrics")()
	promtool(t, served, "check", "metrics")
	for _, name := range regexp.MustCompile(`rmemdiag_\w+`).FindAllString(readPage(t, "deploy/alerts.yaml"), -1) {
		// A server that is full has no forecast.
		if !strings.Contains(served, "\n"+name+"{") && name != "rmemdiag_forecast_full_seconds" {
			t.Errorf("an alert uses %s, which is not served", name)
		}
	}

	server.Kill()
	holds(`ALERTS{alertname="RedisUnreachable"} and on() up == 1 and on() absent(rmemdiag_used_memory_bytes)`)
}

func TestAWatchServesTheForecast(t *testing.T) {
	redistest.Slow(t)
	u, server, listen := newUser(t), redistest.Start(t, "--maxmemory", "1gb"), freeAddress(t)
	u.starts(u.command("watch", server.Addr, "--listen", listen))
	var batch int
	redistest.Eventually(t, "there is a forecast", func() bool {
		batch++
		setStrings(server, 4, fmt.Sprint("leak:", batch, ":%d"), 2000)
		return strings.Contains(page(listen, "/metrics")(), `rmemdiag_forecast_full_seconds{bound="high"`)
	})
}

func TestTheTextfileRecipeWorksWithNodeExporter(t *testing.T) {
	redistest.Slow(t)
	u, server, web := newUser(t), redistest.Start(t, "--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"), freeAddress(t)
	setStrings(server, 2000, "page:%d", 4000)
	u.env = append(u.env, "REDIS_URL="+server.URL())
	lines := regexp.MustCompile(`(?m)^[-*/\d ]+ +\w+ +rmemdiag (check .*\.prom)$`).FindAllStringSubmatch(readPage(t, "docs/ci.md"), -1)
	if len(lines) != 2 {
		t.Fatalf("the recipe has the lines %q", lines)
	}
	runRecipe := func(code int) {
		for _, line := range lines {
			u.run(code, strings.Fields(regexp.MustCompile(`/\S+/`).ReplaceAllString(line[1], ""))...)
		}
	}
	log := u.starts(exec.Command(redistest.NeedTool(t, "prometheus-node-exporter"),
		"--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory="+u.dir, "--web.listen-address="+web))
	awaitText(t, page(web, "/metrics"), "node_textfile_scrape_error")
	nodeUp := regexp.MustCompile(`(?m)^rmemdiag_node_up\{node="` + server.Addr + `".*\} (\d)$`)
	collected := func(up string) string {
		text := page(web, "/metrics")()
		if series := nodeUp.FindAllStringSubmatch(text, -1); len(series) != 2 || series[0][1] != up || series[1][1] != up {
			t.Errorf("node_up is %q, want %s from both files", series, up)
		}
		if u.finds(text, "node_textfile_scrape_error 0"); strings.Contains(log(), "collected before") {
			t.Errorf("the files collide:\n%s", log())
		}
		return text
	}
	runRecipe(exitPassed)
	u.finds(collected("1"), "# TYPE rmemdiag_evicted_keys_total counter", `family="page:*"`)
	promtool(t, u.opens("rmemdiag-keys.prom"), "check", "metrics")

	server.Kill()
	for range 2 {
		runRecipe(exitFailure)
		if text := collected("0"); strings.Contains(text, "rmemdiag_used_memory_bytes") {
			t.Error("a failed run leaves the old figures")
		}
	}
}
