package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// Acme's pattern cuts across two families and lies within platform's. Admin's lies within web's.
const teamsConfig = `owners:
  platform: tenant:*
  acme: ['tenant:7:*']
  web:
    - session:*
  admin: session:admin:*
  dormant: [archive:*, 'tmp:old:*']
`

type (
	ownersReport struct {
		Owners   []ownerTotal
		Unowned  *ownerTotal
		Keyspace struct{ Families []ownedItem }
		Findings []ownedItem
	}
	ownerTotal struct {
		Name        string
		Keys, Bytes diagnose.Estimate
		Guessed     bool
		Families    []struct{ Pattern string }
		Growth      *struct {
			Trend string
			Bytes diagnose.Estimate
		}
	}
	ownedItem struct {
		Pattern, Rule, Title, Owner string
		Owners                      []string
	}
)

func (r ownersReport) total(name string) ownerTotal {
	if i := slices.IndexFunc(r.Owners, func(o ownerTotal) bool { return o.Name == name }); i >= 0 {
		return r.Owners[i]
	}
	return *r.Unowned
}

type loader interface {
	Load(n int, command func(i int) []any) int
}

// loadTeams writes each team's keys in turn, and returns their number and what they added to the memory.
func loadTeams(target loader, used func() int64) map[string]diagnose.Tally {
	truth := map[string]diagnose.Tally{"dormant": {}}
	load := func(team string, n, size int, name func(int) string, options ...any) {
		before, value := used(), strings.Repeat("x", size)
		target.Load(n, func(i int) []any { return append([]any{"SET", name(i), value}, options...) })
		truth[team] = truth[team].Plus(diagnose.Tally{Keys: int64(n), Bytes: used() - before})
	}
	numbered := func(format string) func(int) string { return func(i int) string { return fmt.Sprintf(format, i) } }
	load("platform", 2000, 2000, func(i int) string { return fmt.Sprintf("tenant:%d:doc:%d", 10+i%50, i) }, "EX", 9000)
	load("platform", 500, 2000, func(i int) string { return fmt.Sprintf("tenant:%d:cart:%d", 10+i%50, i) }, "EX", 9000)
	load("acme", 300, 12000, numbered("tenant:7:doc:%d"))
	load("acme", 100, 2000, numbered("tenant:7:cart:%d"), "EX", 9000)
	load("web", 1000, 3000, numbered("session:%d"), "EX", 9000)
	load("admin", 200, 12000, numbered("session:admin:%d"), "EX", 9000)
	load("", 400, 6000, numbered("tmp:%d"), "EX", 9000)
	return truth
}

func usedBy(servers ...*redistest.Server) func() int64 {
	return func() (used int64) {
		for _, server := range servers {
			used += server.InfoInt("used_memory")
		}
		return used
	}
}

func (u *user) seesTotals(report ownersReport, truth map[string]diagnose.Tally) {
	u.Helper()
	for team, want := range truth {
		got := report.total(team)
		if got.Name != team || got.Guessed || got.Keys != diagnose.Exactly(want.Keys) || math.Abs(float64(got.Bytes.Value-want.Bytes)) > 0.1*float64(want.Bytes) {
			u.Errorf("%q has %+v, want %+v", team, got, want)
		}
	}
}

func TestOwnersOnAServerItsDumpAndItsSnapshots(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server, u := build.Start(t), newUser(t)
		truth := loadTeams(server, usedBy(server))
		// A first look finishes the rehash of the key table, which would change the sizes between two snapshots.
		for range 2 {
			u.run(0, "snapshot", server.URL(), "--full", "--observe", "0", "-o", "plain.snap")
		}
		before := decode[ownersReport](u, "keys", "plain.snap")
		u.saves("rmemdiag.yaml", teamsConfig)
		u.run(0, "snapshot", server.URL(), "--full", "--observe", "0", "-o", "teams.snap")

		for _, source := range []string{server.URL(), server.Save(), "teams.snap"} {
			report := decode[ownersReport](u, "keys", source, "--full", "--observe", "0")
			u.seesTotals(report, truth)
			if unowned := report.Unowned.Families; len(unowned) != 1 || unowned[0].Pattern != "tmp:*" {
				t.Errorf("%s: nobody owns %v", source, unowned)
			}
			owners := map[string]string{}
			for _, f := range report.Keyspace.Families {
				owners[f.Pattern] = f.Owner + fmt.Sprint(f.Owners)
			}
			// The owners' patterns leave the families as they are.
			if len(owners) != len(before.Keyspace.Families) || owners["session:*"] != "web[web]" || owners["session:admin:*"] != "admin[admin]" ||
				owners["tenant:*:cart:*"] != "[platform acme]" || owners["tmp:*"] != "[]" {
				t.Errorf("%s: %v", source, owners)
			}
		}

		guess := decode[ownersReport](u, "keys", "plain.snap")
		exact := decode[ownersReport](u, "keys", "teams.snap")
		for team := range truth {
			got, want := guess.total(team), exact.total(team)
			if got.Guessed != (team == "acme" || team == "platform") || want.Bytes.Value < got.Bytes.Low || want.Bytes.Value > got.Bytes.High {
				t.Errorf("without the patterns, %q has %+v, and truly %+v", team, got, want.Bytes)
			}
		}
		u.sees("of acme and platform", 0, "keys", "plain.snap")
		u.run(0, "snapshot", "teams.snap", "--redact", "-o", "public.snap")
		if public := u.opens("public.snap"); strings.Contains(public, "tenant") || strings.Contains(public, "archive") {
			t.Error("a redacted snapshot holds an owner's pattern")
		}
		u.sees("names are redacted", 0, "keys", "public.snap")
	})
}

func TestOwnersOfACluster(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		cluster, u := build.StartCluster(t, redistest.ClusterShape{Shards: 3}), newUser(t)
		truth := loadTeams(cluster, usedBy(cluster.Primaries...))
		u.saves("rmemdiag.yaml", teamsConfig+"budgets: [{owner: acme, keys: 399}, {owner: web, keys: 1000}]\n")
		report := decode[ownersReport](u, "check", cluster.Primaries[0].URL(), "--full", "--observe", "0", "--no-simulate", "--fail-on", "never")
		u.seesTotals(report, truth)
		over := slices.DeleteFunc(report.Findings, func(f ownedItem) bool { return f.Rule != "budget-exceeded" })
		if len(over) != 1 || over[0].Owner != "acme" {
			t.Errorf("over budget: %+v", over)
		}
	})
}

func TestOwnersGrowthBudgetsAndFindings(t *testing.T) {
	server, u := redistest.Start(t), newUser(t)
	loadTeams(server, usedBy(server))
	u.saves("rmemdiag.yaml", teamsConfig)
	u.run(0, "snapshot", server.URL(), "--full", "--observe", "0", "-o", "old.snap")
	before := server.InfoInt("used_memory")
	setStrings(server, 500, "tenant:7:doc:9%04d", 12000)
	grew := server.InfoInt("used_memory") - before
	u.run(0, "snapshot", server.URL(), "--full", "--observe", "0", "-o", "new.snap")

	report := decode[ownersReport](u, "keys", "new.snap", "--baseline", "old.snap")
	for _, o := range append(report.Owners, *report.Unowned) {
		if acme := o.Name == "acme"; acme != (o.Growth.Trend != "steady") || acme && math.Abs(float64(o.Growth.Bytes.Value-grew)) > 0.05*float64(grew) {
			t.Errorf("%q: growth %+v, where acme added %d", o.Name, *o.Growth, grew)
		}
	}
	changes := decode[struct {
		Owners []struct {
			Name, Trend string
			Keys        int64 `json:"keys_change"`
		}
	}](u, "diff", "old.snap", "new.snap")
	if got := fmt.Sprint(changes.Owners[0], changes.Owners[1].Trend); got != "{acme grew 500}steady" {
		t.Errorf("diff: %+v", changes)
	}

	for budget, code := range map[string]int{
		"acme, keys: 899": 1, "acme, keys: 900": 0, "platform, keys: 2500": 0, "acme, bytes: 5mb": 1, "platform, bytes: 6mb": 0,
		"acme, ttl: required": 1, "platform, ttl: 3h": 0, "platform, ttl: 1h": 1, "acme, growth: 50%": 1, "platform, growth: 5%": 0, "dormant, keys: 0": 0,
	} {
		u.saves("budget.yaml", "budgets: [{owner: "+budget+"}]\n"+teamsConfig)
		out, _ := u.run(code, "check", "new.snap", "--baseline", "old.snap", "--config", "budget.yaml", "--no-simulate", "--require", "budget-exceeded")
		if team, _, _ := strings.Cut(budget, ","); code == 1 {
			u.finds(out, "The owner "+team+" ", "Owner: "+team+".")
		}
	}

	// Platform shares the family, but has neither the keys without a TTL nor the big key.
	server.Do("SET", "tenant:7:cart:99999", strings.Repeat("x", 12<<20), "EX", 9000)
	server.Do("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	server.Do("CONFIG", "SET", "maxmemory", server.InfoInt("used_memory")*11/10)
	u.run(0, "snapshot", server.URL(), "--full", "--observe", "0", "-o", "full.snap")
	big := slices.DeleteFunc(decode[ownersReport](u, "check", "full.snap", "--no-simulate", "--fail-on", "never").Findings, func(f ownedItem) bool { return f.Rule != "big-key" })
	if len(big) != 1 || !slices.Equal(big[0].Owners, []string{"acme"}) {
		t.Errorf("the big key: %+v", big)
	}
	for format, phrases := range map[string][]string{
		"text": {"By owner", "Owned by nobody"}, "markdown": {"### By owner", "### Owned by nobody"}, "html": {"By owner", "Owned by nobody"}, "junit": {"Owner platform: "},
	} {
		out, _ := u.run(0, "check", "full.snap", "--no-simulate", "--fail-on", "never", "--format", format)
		u.finds(out, append(phrases, "acme")...)
	}
	u.sees(`owner="acme"} 901`, 0, "check", "full.snap", "--no-simulate", "--fail-on", "never", "--format", "prometheus")
}

func TestOutputExtensions(t *testing.T) {
	server, u := redistest.Start(t), newUser(t)
	setStrings(server, 10, "page:%d", 10)
	dump := server.Save()
	commands := map[string][]string{
		"check": {"check", dump, "--no-simulate"}, "diff": {"diff", dump, dump}, "keys": {"keys", dump}, "each": {"keys", dump, "--each"},
		"simulate": {"simulate", dump}, "explain": {"explain"}, "snapshot": {"snapshot", dump}, "demo": {"demo"},
	}
	for _, c := range [][3]string{
		{"check", "x.pdf", "end the name in .txt, .json, .md, .html, .xml or .prom"}, {"check", "x.json.gz", "not make .gz"}, {"demo", "x.csv", "keys --each"},
		{"diff", "x.XML", ".md or .html"}, {"keys", "x.csv", "keys --each"}, {"each", "x.json", ".csv or .jsonl"}, {"simulate", "x.html", ".txt or .json"},
		{"explain", "x.md", ".txt or .json"}, {"snapshot", "x.html", ".snap or .json"}, {"check", "x.snap", "rmemdiag snapshot"}, {"snapshot", "x.rdb", ".snap"},
	} {
		u.isRefused(c[2], append(commands[c[0]], "-o", c[1])...)
		if _, err := os.Stat(filepath.Join(u.dir, c[1])); err == nil {
			t.Errorf("%s left %s behind", c[0], c[1])
		}
	}
	for _, c := range [][3]string{
		{"diff", "x.html", "<!doctype html>"}, {"diff", "x.MD", "## What changed"}, {"diff", "x.txt", "Memory stayed"}, {"diff", "x.log", "Memory stayed"},
		{"diff", "x", "Memory stayed"}, {"diff", "x.2027-01-31", "Memory stayed"}, {"each", "x.txt", "db,"}, {"each", "x.ndjson", "{"},
		{"snapshot", "x.json", "{"}, {"snapshot", "x.bak", "{"}, {"snapshot", "cache.db", "{"},
		{"snapshot", "x.snap.gz", "\x1f\x8b"}, {"snapshot", "x.zst", "\x28\xb5\x2f\xfd"},
	} {
		u.run(0, append(commands[c[0]], "-o", c[1])...)
		if got := u.opens(c[1]); !strings.HasPrefix(got, c[2]) {
			t.Errorf("%s -o %s wrote %.80q", c[0], c[1], got)
		}
	}
	u.run(0, "keys", dump, "--each", "--format", "jsonl", "-o", "chosen.json")
	u.run(0, "diff", "x.snap.gz", "x.zst")
	u.isRefused("not make .rdb", "snapshot", dump, "-o", "x.rdb.gz")
}
