package render

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/demo"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/paste"
	"github.com/rmemdiag/rmemdiag/internal/source/rdbfile"
	"github.com/rmemdiag/rmemdiag/rules"
)

func judged(t *testing.T, unrelated bool, nodes ...*diagnose.Evidence) *diagnose.Report {
	t.Helper()
	all := rules.All(rules.Config{})
	r := diagnose.Run(all, diagnose.Options{Unrelated: unrelated}, nodes...)
	check(t, embeddedsim.Judge(t.Context(), r, all, embeddedsim.Options{}))
	return r
}

// wantSound prints a real report in every format, and holds each to its parser or schema.
func wantSound(t *testing.T, r *diagnose.Report) {
	t.Helper()
	output := map[string]string{}
	for _, format := range CheckFormats {
		output[format] = rendered(t, Check, r, Options{Format: format, Verbose: true})
		wantPrintable(t, format, output[format])
	}
	wantValid(t, "check", output["json"])
	wantValid(t, "check", rendered(t, Keys, r, asJSON))
	xmlShape(t, output["junit"])
	scraped(t, r)
	for _, kind := range markdownShape(t, output["markdown"]) {
		if strings.Contains(kind, "HTML") || strings.Contains(kind, "Link") || strings.HasPrefix(kind, "bare") {
			t.Errorf("the Markdown has %s", kind)
		}
	}
	prose := output["text"] + rendered(t, Keys, r, Options{})
	for _, f := range r.Findings {
		for _, fix := range f.Fixes {
			for _, command := range slices.Concat(fix.Commands, fix.DryRun) {
				prose = strings.ReplaceAll(prose, command+"\n", "\n")
				if !strings.Contains(output["text"], "  "+command+"\n") || !strings.Contains(output["markdown"], "\n"+command+"\n") {
					t.Errorf("not printed as it was given: %q", command)
				}
			}
		}
	}
	wantNarrow(t, prose)
	for line := range strings.Lines(output["text"]) {
		if strings.HasPrefix(strings.TrimSpace(line), "# ") {
			t.Errorf("zsh would run the comment %q", line)
		}
	}
}

// fillWithHostileNames leaves a volatile-lru server refusing writes, and returns how many keys it took.
func fillWithHostileNames(t *testing.T, server *redistest.Server) int {
	t.Helper()
	value := strings.Repeat("v", 2000)
	server.Load(len(hostileNames), func(i int) []any { return []any{"SET", hostileNames[i], strings.Repeat(value, 20)} })
	server.Load(6000, func(i int) []any {
		return []any{"SET", fmt.Sprintf("%s:%d", hostileNames[i%6], i), value}
	})
	server.Do("CONFIG", "SET", "maxmemory", server.InfoInt("used_memory")*9/10)
	if refused := server.Load(1, func(int) []any { return []any{"SET", "late", value} }); refused != 1 {
		t.Fatal("the server is not full")
	}
	return len(hostileNames) + 6000
}

func TestRealSources(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.Start(t, "--maxmemory-policy", "volatile-lru")
		keys := fillWithHostileNames(t, server)
		target, err := conn.Parse(server.URL(), conn.Target{Timeout: time.Minute})
		check(t, err)
		c, err := conn.Dial(t.Context(), target)
		check(t, err)
		defer c.Close()
		fromServer, err := live.Examine(t.Context(), c, live.Options{Full: true, Observe: 50 * time.Millisecond})
		check(t, err)
		dump, err := os.ReadFile(server.Save())
		check(t, err)
		fromFile, err := rdbfile.Examine(t.Context(), "dump.rdb", strings.NewReader(string(dump)), rdbfile.Options{})
		check(t, err)
		info, err := server.Do("INFO", "all").Text()
		check(t, err)
		fromPaste, err := paste.Read("-", strings.NewReader(info))
		check(t, err)

		for e, phrases := range map[*diagnose.Evidence][]string{
			fromServer:   {"CRITICAL " + server.Addr, "volatile-without-ttl", "no rate was measured", "Looked at every key"},
			fromFile:     {"RDB file", "once loaded"},
			fromPaste[0]: {"mostly keys, which were not looked at", "To settle what is still open"},
		} {
			r := judged(t, false, e)
			wantSound(t, r)
			wantContract(t, rendered(t, Check, r, asJSON), string(e.Source.Kind), keys)
			wantAll(t, rendered(t, Check, r, Options{}), phrases...)
			d, err := diff.Compare([]*diagnose.Evidence{fromFile}, []*diagnose.Evidence{e})
			check(t, err)
			wantValid(t, "diff", rendered(t, Diff, d, asJSON))
			wantNarrow(t, rendered(t, Diff, d, Options{}))
		}
		wantSound(t, judged(t, false, fromServer, fromFile))
		wantLargeKeysListed(t, c)
	})
}

func wantLargeKeysListed(t *testing.T, c *conn.Conn) {
	t.Helper()
	var lines strings.Builder
	list, err := NewKeyWriter(&lines, "jsonl")
	check(t, err)
	check(t, live.Each(t.Context(), c, live.Options{}, live.Filter{MinBytes: 30_000}, list.Write))
	check(t, list.Flush())
	for line := range strings.Lines(lines.String()) {
		wantValid(t, "key", line)
	}
	if n := strings.Count(lines.String(), "\n"); n != len(hostileNames) {
		t.Errorf("listed %d large keys, want %d", n, len(hostileNames))
	}
}

func TestEngineOutput(t *testing.T) {
	e := demo.Incidents[0].Play(1)
	wantSound(t, judged(t, false, e))
	s, err := embeddedsim.Simulate(t.Context(), e, embeddedsim.Scenario{Set: []string{"maxmemory-policy=all"}}, embeddedsim.Options{})
	check(t, err)
	wantValid(t, "simulate", rendered(t, Simulation, s, asJSON))
	text := rendered(t, Simulation, s, Options{})
	wantNarrow(t, text)
	wantAll(t, text, "allkeys-lfu", "Memory over time")
}

func wantContract(t *testing.T, document, kind string, keys int) {
	t.Helper()
	got := decoded[struct {
		Source struct{ Kind string }
		Ledger struct {
			Used    int64 `json:"used_memory"`
			Entries []diagnose.Row
		}
		Keyspace struct{ Keys int }
	}](t, document)
	var sum int64
	for _, row := range got.Ledger.Entries {
		sum += row.Bytes
	}
	if got.Source.Kind != kind || got.Keyspace.Keys != keys || sum == 0 || sum != got.Ledger.Used {
		t.Errorf("want a source of kind %s with %d keys and a ledger that adds up, got %+v", kind, keys, got)
	}
}

func TestPublicPastes(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(redistest.ExternalData(t, "info"), "*.txt"))
	check(t, err)
	if len(paths) == 0 {
		t.Fatal("no pastes")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		nodes, err := paste.Read(filepath.Base(path), strings.NewReader(string(text)))
		check(t, err)
		wantSound(t, judged(t, true, nodes...))
	}
}

func TestRulePagesFit(t *testing.T) {
	all := rules.All(rules.Config{})
	wantNarrow(t, rendered(t, Rules, all, Options{}))
	for _, rule := range all {
		page := rendered(t, Rule, rule, Options{})
		wantNarrow(t, page)
		wantAll(t, page, rule.ID, rule.Summary)
	}
}
