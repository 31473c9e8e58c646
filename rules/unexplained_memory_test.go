package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestUnexplainedMemory(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := rulestest.StartLimited(t, build, "1gb", diagnose.AllKeysLRU, "--slowlog-max-len", "100000")
		rulestest.SetKeys(server, 5000, "page:%d")
		wantQuiet(t, check(t, server), idUnexplainedMemory)

		// The slow log's copies of arguments are in no INFO field, so they have no owner where it may not be read.
		command := []any{"EXISTS"}
		for i := range 30 {
			command = append(command, fmt.Sprint(i, rulestest.Kilobyte[:120]))
		}
		server.Do("CONFIG", "SET", "slowlog-log-slower-than", 0)
		server.Load(8000, func(int) []any { return command })
		server.Do("CONFIG", "SET", "slowlog-log-slower-than", -1)
		server.Do("ACL", "SETUSER", "default", "-slowlog")
		wantOnly(t, check(t, server), idUnexplainedMemory, diagnose.Warning, "is not accounted for", "SLOWLOG LEN")
	})
}

func TestATransactionThatIsNeverExecuted(t *testing.T) {
	t.Parallel()
	const queued = 4000
	s := redistest.Find(t, "Redis before 7.0", func(b redistest.Build) bool { return b.Before(7, 0) }).Start(t, "--maxmemory", "256mb")
	rulestest.SetKeys(s, 100, "page:%d", "EX", hour)
	rulestest.StalledClient(t, s, append([]string{"MULTI"}, slices.Repeat([]string{"SET k " + rulestest.Text(10_000)}, queued)...)...)
	redistest.Eventually(t, "every command is queued", func() bool { return strings.Contains(s.Do("CLIENT", "LIST").String(), fmt.Sprint("multi=", queued)) })
	finding := wantFinding(t, check(t, s), idUnexplainedMemory, diagnose.Warning, "queued in a MULTI")

	s.RunLines(wantFix(t, finding, "Disconnect").Commands...)
	report := check(t, s)
	wantQuiet(t, report, idUnexplainedMemory)
	if keys := report.Evidence.Keyspace.Keys.Value; keys != 100 {
		t.Errorf("%d keys are left", keys)
	}
}

func TestSearchThatRanOutOfTimeNamesTheBudgetToUse(t *testing.T) {
	redistest.Slow(t)
	server := redistest.Start(t)
	server.Do("DEBUG", "POPULATE", 100_000, "user", 100)
	for _, name := range []string{"giant", "titan", "whale"} {
		server.Do("SETRANGE", name, 8<<20, "x")
	}
	const budget = 6 * time.Second
	e := livetest.Examine(t, server, live.Options{Budget: budget, Seed: 1, Progress: func(p live.Progress) {
		// Once the counters are read the giants go, so that no luck can end the search.
		if server.Do("DEL", "giant", "titan", "whale"); p.Step == "Reading names" && p.Done > 6000 {
			time.Sleep(budget)
		}
	}})
	wantFinding(t, diagnose.Run(All(Config{}), diagnose.Options{}, e), idUnexplainedMemory, diagnose.Info, "A giant key is likely", "Finding them takes", "--budget ")
}
