package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

type jsonPrefix struct {
	Prefix      string
	Keys, Bytes struct{ Value int64 }
	NoTTLShare  float64 `json:"no_ttl_share"`
	Children    []jsonPrefix
}

func TestExamplesAndTreeAgreeWithTheServer(t *testing.T) {
	for _, build := range redistest.Builds(t) {
		u, server := newUser(t), build.Start(t)
		setStrings(server, 300, "shop:cart:%d", 1000)
		setStrings(server, 100, "shop:page:%d", 1000, "EX", 3600)
		setStrings(server, 50, "lock:%d", 10, "EX", 3600)
		u.run(exitPassed, "snapshot", server.URL(), "--observe", "0", "-o", "now.snap")
		for _, source := range []string{server.URL(), server.Save(), "now.snap"} {
			got := decode[struct {
				Keyspace struct{ Families []struct{ Examples []string } }
				Tree     []jsonPrefix
			}](u, "keys", source, "--tree", "--observe", "0")
			if len(got.Tree) != 2 || len(got.Keyspace.Families) != 3 {
				t.Fatalf("%s: %+v", source, got)
			}
			if shop := got.Tree[0]; shop.Prefix != "shop:" || shop.Keys.Value != 400 || len(shop.Children) != 2 || shop.NoTTLShare < 0.73 || shop.NoTTLShare > 0.76 {
				t.Errorf("%s: %+v", source, shop)
			}
			for i, start := range []string{"shop:cart:", "shop:page:", "lock:"} {
				examples := got.Keyspace.Families[i].Examples
				if len(examples) == 0 || !strings.HasPrefix(examples[0], start) || server.Do("EXISTS", examples[0]).Val() != int64(1) {
					t.Errorf("%s: the examples of %s are %q", source, start, examples)
				}
			}
		}
		server.Kill()
	}
}

func TestGoToolPprofReadsAndComparesProfiles(t *testing.T) {
	redistest.Slow(t)
	u, server := newUser(t), redistest.Start(t)
	pprof := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), redistest.NeedTool(t, "go"), append([]string{"tool", "pprof", "-top", "-nodefraction=0"}, args...)...)
		cmd.Dir = u.dir
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	wantCumulative := func(top, name string, least, most int) {
		t.Helper()
		line := regexp.MustCompile(`(?m) (-?\d+)B? +\S+% +` + regexp.QuoteMeta(name) + `$`).FindStringSubmatch(top)
		if line == nil {
			t.Fatalf("no %s in:\n%s", name, top)
		}
		if got, _ := strconv.Atoi(line[1]); got < least || got > most {
			t.Errorf("%s has %d, want %d to %d:\n%s", name, got, least, most, top)
		}
	}
	setStrings(server, 300, "shop:cart:%d", 1000)
	setStrings(server, 50, "Cache<user>::%d", 10, "EX", 3600)
	u.run(exitPassed, "keys", server.Save(), "-o", "before.pprof")
	setStrings(server, 200, "shop:page:%d", 1000, "EX", 3600)
	profile, _ := u.run(exitPassed, "keys", server.Save(), "--format", "pprof")
	u.saves("after.pprof", profile)

	wantCumulative(pprof("-unit=B", "after.pprof"), "shop:", 500*1000, 500*1200)
	wantCumulative(pprof("-unit=B", "-sample_index=no_ttl", "after.pprof"), "shop:", 300*1000, 300*1200)
	wantCumulative(pprof("-sample_index=keys", "after.pprof"), "Cache<user>::*", 50, 50)
	growth := pprof("-sample_index=keys", "-diff_base=before.pprof", "after.pprof")
	wantCumulative(growth, "shop:", 200, 200)
	if strings.Contains(growth, "cart") {
		t.Errorf("a family that did not change is in the diff:\n%s", growth)
	}

	u.saves("info.txt", server.Do("INFO").Val().(string))
	u.isRefused("key families are unknown", "keys", "info.txt", "-o", "none.pprof")
}

func TestHTMLOfADumpHasFieldsAndSavings(t *testing.T) {
	u, server := newUser(t), redistest.Start(t)
	server.Load(1000, func(i int) []any {
		return []any{"HSET", fmt.Sprint("job:", i), "state", "failed", "stacktrace", strings.Repeat("at line 7\n", 300)}
	})
	u.run(exitPassed, "check", server.Save(), "--fail-on", "never", "-o", "report.html")
	u.finds(u.opens("report.html"), "stacktrace is 9", "What would make them smaller", "job:* · Compress")
}
