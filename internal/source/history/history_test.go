package history

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// The files all tell of one server, which grows by 4 MiB and evicts 600 keys in each of these steps.
const points, step = 48, 5 * time.Minute

var start = time.Date(2026, 1, 31, 22, 0, 0, 0, time.UTC)

func usedAt(i int) float64 { return float64(500+4*i) * (1 << 20) }

// rows joins a line for each point, newest first where that is the tool's order.
func rows(separator string, newestFirst bool, line func(i int, at time.Time) string) string {
	lines := make([]string, points)
	for i := range lines {
		lines[i] = line(i, start.Add(time.Duration(i)*step))
	}
	if newestFirst {
		slices.Reverse(lines)
	}
	return strings.Join(lines, separator)
}

func savedReply(metrics map[string]func(int) float64) string {
	var results []string
	for metric, value := range metrics {
		results = append(results, fmt.Sprintf(`{"metric":{%s},"values":[%s]}`, metric,
			rows(",", false, func(i int, at time.Time) string { return fmt.Sprintf(`[%d,"%v"]`, at.Unix(), value(i)) })))
	}
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(results, ",") + "]}}"
}

func metricResult(label string, value func(int) float64) string {
	return fmt.Sprintf(`{"Id":"m1","Label":%q,"StatusCode":"Complete","Timestamps":[%s],"Values":[%s]}`, label,
		rows(",", true, func(_ int, at time.Time) string { return at.Format(`"2006-01-02T15:04:05-07:00"`) }),
		rows(",", true, func(i int, _ time.Time) string { return fmt.Sprint(value(i)) }))
}

func statistics(label, statistic string, value func(int) float64) string {
	return fmt.Sprintf(`{"Label":%q,"Datapoints":[%s]}`, label, rows(",", true, func(i int, at time.Time) string {
		return fmt.Sprintf(`{"Timestamp":%q,%q:%v,"Unit":"None"}`, at.Format(time.RFC3339), statistic, value(i))
	}))
}

func always(value float64) func(int) float64 { return func(int) float64 { return value } }
func percentAt(i int) float64                { return 100 * usedAt(i) / (1 << 30) }
func evictedAt(i int) float64                { return 600 * float64(i) }

func formatted(delimiter, layout string) string {
	return strings.ReplaceAll("\"Time\"|\"Used\"|\"Max memory\"|\"evicted\"\r\n"+rows("\r\n", false, func(i int, at time.Time) string {
		return fmt.Sprintf("%s|%d MiB|1 GiB|2 ops/s", at.Format(layout), 500+4*i)
	}), "|", delimiter)
}

func sampleFiles() map[string][]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(formatted("\t", time.DateTime))
	return map[string][]string{
		"one reply": {savedReply(map[string]func(int) float64{
			`"__name__":"redis_memory_used_bytes","instance":"a"`: usedAt, `"__name__":"redis_memory_max_bytes","instance":"a"`: always(1 << 30),
			`"__name__":"redis_evicted_keys_total","instance":"a"`: evictedAt, `"__name__":"redis_memory_used_lua_bytes","instance":"a"`: always(3e4),
		})},
		"a reply without a name": {savedReply(map[string]func(int) float64{``: usedAt}), savedReply(map[string]func(int) float64{
			`"__name__":"valkey_config_maxmemory","instance":"a"`: always(1 << 30), `"__name__":"valkey_evicted_keys_total","instance":"a"`: evictedAt,
		})},
		"get-metric-data": {`{"MetricDataResults":[` + metricResult("cache-001 BytesUsedForCache", usedAt) + "," + metricResult("cache-001 FreeableMemory", always(9e9)) + "," +
			metricResult("cache-001 DatabaseMemoryUsagePercentage", percentAt) + "," + metricResult("cache-001 Evictions", always(600)) + `],"Messages":[]}`},
		"get-metric-statistics": {statistics("BytesUsedForCache", "Maximum", usedAt), statistics("DatabaseMemoryUsagePercentage", "Average", percentAt), statistics("Evictions", "Sum", always(600))},
		"statistics in a row":   {statistics("BytesUsedForCache", "Average", usedAt) + "\n" + statistics("DatabaseMemoryUsagePercentage", "Maximum", percentAt) + statistics("Evictions", "Average", always(120))},
		"formatted CSV":         {"\ufeff" + formatted(",", time.DateTime)},
		"CSV for Excel":         {"sep=;\r\n" + formatted(";", "02.01.2006 15:04")},
		"day before month":      {"Memory, production\n\n" + formatted(",", "2/1/2006 3:04 PM")},
		"a server as legend":    {"Time,cache-1:9121,max\n" + rows("\n", false, func(i int, at time.Time) string { return fmt.Sprintf("%d,%.0f,1073741824", at.Unix(), usedAt(i)) }), statistics("Evictions", "Sum", always(600))},
		"UTF-16":                {utf16},
		"raw CSV": {`Time,"redis_memory_used_bytes{instance=""a""}","redis_memory_max_bytes{instance=""a""}","rate(redis_evicted_keys_total{instance=""a""}[5m])"` + "\n" +
			rows("\n", false, func(i int, at time.Time) string {
				return fmt.Sprintf("%d,%.0f,1073741824,2", at.UnixMilli(), usedAt(i))
			})},
		"a row for each series": {"Series;Time;Value\n" + rows("\n", false, func(i int, at time.Time) string {
			return fmt.Sprintf("used;%[1]s;%[2]s GiB\nlimit;%[1]s;1 GiB\nevicted;%[1]s;%[3]v", at.Format(time.RFC3339), strings.Replace(fmt.Sprint(usedAt(i)/(1<<30)), ".", ",", 1), evictedAt(i))
		})},
	}
}

func openTexts(t *testing.T, options Options, texts ...string) (*Source, error) {
	var names []string
	for i, text := range texts {
		names = append(names, filepath.Join(t.TempDir(), fmt.Sprint(i)))
		if err := os.WriteFile(names[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	options.Zone = time.UTC
	return Open(t.Context(), names, options)
}

func examineTexts(t *testing.T, options Options, texts ...string) (*diagnose.Evidence, error) {
	s, err := openTexts(t, options, texts...)
	if err != nil {
		return nil, err
	}
	reading, err := s.Examine(t.Context(), source.Request{})
	if err != nil {
		return nil, err
	}
	return reading.Nodes[0], nil
}

func TestEveryFormatGivesTheSameReadings(t *testing.T) {
	for name, texts := range sampleFiles() {
		e, err := examineTexts(t, Options{}, texts...)
		if err != nil || len(e.Readings) != points {
			t.Errorf("%s: %v", name, err)
			continue
		}
		for i, r := range e.Readings {
			evicted := diagnose.Between(e.Readings[0], r).Evicted
			if !r.At.Equal(start.Add(time.Duration(i)*step)) || float64(r.Used.Value) != usedAt(i) || math.Abs(float64(r.MaxMemory.Value-1<<30)) > 1 || evicted != diagnose.Known(int64(evictedAt(i))) {
				t.Errorf("%s: reading %d is %v, used %v, limit %v, evicted %v", name, i, r.At, r.Used, r.MaxMemory, evicted)
				break
			}
		}
	}
}

func TestWhatCannotBeReadIsExplained(t *testing.T) {
	two := savedReply(map[string]func(int) float64{`"__name__":"redis_memory_used_bytes","pod":"a"`: usedAt, `"__name__":"redis_memory_used_bytes","pod":"b"`: always(1e9)})
	for text, want := range map[string]string{
		"":                              "empty",
		two:                             "--history-label: pod=",
		two[:200]:                       "cut short",
		`{"hello": 1}`:                  "another kind",
		"used_memory:100\n":             "no header with a Time column",
		"DATAPOINTS\t1.0\t2026-01-31":   "--output json",
		`{"Label":"x","Datapoints":[]}`: "no points",
		`{"status":"error","error":"exceeded maximum resolution"}`:        "maximum resolution",
		`{"status":"success","data":{"resultType":"vector","result":[]}}`: "query_range",
		statistics("Evictions", "Sum", always(1)):                         "no used memory",
		statistics("DatabaseMemoryUsagePercentage", "Maximum", percentAt): "--assume maxmemory",
		"Time,used\n01/02/2026 10:00,1 GiB\n01/02/2026 11:00,2 GiB":       "either way round",
		"Time;used\n2026-01-02 10:00;1,250 GiB":                           "line 2",
		"Time,used\n2026-01-02 10:00,lots":                                "line 2",
		"Time,used\n1.77E+12,1 GiB":                                       "not a time",
		"Time,used\n2026-01-02 10:00,512":                                 "too small to be bytes",
	} {
		if _, err := examineTexts(t, Options{}, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
	if e, err := examineTexts(t, Options{Labels: []string{"pod=b"}}, two); err != nil || e.Memory.Used.Value != 1e9 {
		t.Errorf("pod=b: %v", err)
	}
}

func TestSummedCountsMeetTheServersOwn(t *testing.T) {
	s, err := openTexts(t, Options{}, sampleFiles()["get-metric-data"]...)
	if err != nil {
		t.Fatal(err)
	}
	node := &diagnose.Evidence{Taken: start.Add(points * step)}
	node.Memory.Used, node.Counters.Evicted = diagnose.Known(int64(usedAt(points))), diagnose.Known[int64](9_000_000)
	if err := s.AddTo(t.Context(), []*diagnose.Evidence{node}); err != nil {
		t.Fatal(err)
	}
	if events := node.Readings.Events(); len(events) != 1 || events[0].Count != int64(evictedAt(points-1)) || !node.Settings.MaxMemory.Known {
		t.Errorf("events %v, limit %v", events, node.Settings.MaxMemory)
	}
}

func FuzzParse(f *testing.F) {
	for _, texts := range sampleFiles() {
		f.Add([]byte(texts[0]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parse(data, "file", time.UTC)
		if err != nil {
			return
		}
		s := &Source{series: c.series}
		if s.servers, err = findServers(c.series, nil); err != nil {
			return
		}
		reading, _ := s.Examine(t.Context(), source.Request{Shards: true})
		for _, e := range reading.Nodes {
			if f := diagnose.Run(nil, diagnose.Options{}, e).Forecast; f != nil && (f.FullAfterSeconds.Low < 0 || f.FullAfterSeconds.High < f.FullAfterSeconds.Low) {
				t.Errorf("forecast %+v", f.FullAfterSeconds)
			}
		}
	})
}

func TestZerosAndALastRowCutShortAreNoReadings(t *testing.T) {
	const whole = "Time,used,max\n1770000000,900000000,2000000000\n1770000060,0,2000000000\n1770000120,900000000,2000000000\n"
	for _, last := range []string{"", "17700", "1770000180,9000", "1770000180,900000000,200000000", "1770000180,900000000,2 G?", "1770000180,0,\n"} {
		e, err := examineTexts(t, Options{}, whole+last)
		if err != nil || e.Memory.Used.Value != 9e8 || e.Settings.MaxMemory.Value != 2e9 || len(e.Readings.Events()) > 0 {
			t.Errorf("ending in %q: %v, %+v", last, err, e)
		}
	}
}

func TestAQuerysIDDoesNotRenameAnotherMetric(t *testing.T) {
	text := `{"MetricDataResults":[{"Id":"memory","Label":"FreeableMemory","Timestamps":["2026-01-31T00:00:00+00:00"],"Values":[5e9]}]}`
	if _, err := examineTexts(t, Options{}, text); err == nil {
		t.Error("free memory was read as used memory")
	}
}

func TestAFinerStepIsNoRestart(t *testing.T) {
	text := "Time,used,uptime,evicted\n"
	for at, step := 0, 300; at < 3400; at += step {
		if text += fmt.Sprintf("%d,900000000,%d,%d\n", 1770000000+at, 50000+at, at); at == 3000 {
			step = 15
		}
	}
	e, err := examineTexts(t, Options{}, text)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range e.Readings {
		if at := r.At.Unix() - 1770000000; r.Evicted.Value != at || r.UptimeSeconds.Value != 50000+at {
			t.Errorf("after %d s: evicted %v, uptime %v", at, r.Evicted, r.UptimeSeconds)
		}
	}
}
