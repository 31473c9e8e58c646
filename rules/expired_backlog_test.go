package rules

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/rdbfile"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

// setExpired leaves n expired values in memory, on a server whose expiry cycle is stopped.
func setExpired(server *redistest.Server, n int, format, value string) {
	server.Do("DEBUG", "SET-ACTIVE-EXPIRE", 0)
	server.Load(n, func(i int) []any { return []any{"SET", fmt.Sprintf(format, i), value, "PX", 50} })
	time.Sleep(60 * time.Millisecond)
}

func TestExpiredBacklogOfAFewLargeValues(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := rulestest.StartLimited(t, build, "1gb", diagnose.VolatileLRU)
		server.Load(10_000, func(i int) []any { return []any{"SET", fmt.Sprint("flag:", i), "on", "EX", day + i} })
		large := strings.Repeat(rulestest.Kilobyte, 200)
		setExpired(server, 200, "upload:%d", large)
		finding := wantOnly(t, check(t, server), idExpiredBacklog, diagnose.Warning, "counts keys, not bytes", "Set hz 100")

		// Looking freed them, so the printed fix gets a backlog of its own.
		setExpired(server, 50, "upload:%d", large)
		applytest.Fix(t, finding.Fixes[0], server)
		if keys, _ := server.Do("DBSIZE").Int(); keys != 10_000 {
			t.Errorf("%d keys are left after %q", keys, finding.Fixes[0].Summary)
		}
	})
}

func TestTheUsualBacklogIsQuiet(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "20mb", "--maxmemory-policy", "volatile-lru")
	rulestest.SetKeys(server, 8000, "page:%d", "EX", hour)
	setExpired(server, 2000, "page:9999%d", rulestest.Kilobyte)
	wantQuiet(t, check(t, server), idExpiredBacklog)

	setExpired(server, 7000, "page:9999%d", rulestest.Kilobyte)
	wantOnly(t, check(t, server), idExpiredBacklog, diagnose.Warning, "active-expire-effort 10")
}

func TestAFileNamesTheExpiredFamily(t *testing.T) {
	server := redistest.Start(t)
	rulestest.SetKeys(server, 500, "page:%d", "EX", hour)
	setExpired(server, 400, "upload:%d", strings.Repeat(rulestest.Kilobyte, 100))
	// A file's own time is in whole seconds.
	time.Sleep(time.Second)
	file, err := os.Open(server.Save())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	e, err := rdbfile.Examine(t.Context(), "dump.rdb", file, rdbfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	report := judge(e)
	wantOnly(t, report, idExpiredBacklog, diagnose.Warning, "Expired: upload:*")
	wantSkipped(t, report, idFragmentation, "running server")
	wantSkipped(t, report, idMemoryFull, "--assume maxmemory")
}

func TestABacklogBesideARunningScan(t *testing.T) {
	build := redistest.Find(t, "7.2 or later", func(b redistest.Build) bool { return b.AtLeast(7, 2) })
	server := rulestest.StartLimited(t, build, "10mb", diagnose.VolatileLRU)
	setExpired(server, 6000, "page:%d", rulestest.Kilobyte)
	e := rulestest.ExamineAround(t, server, func() { server.Do("SCAN", 0) })
	wantOnly(t, judge(e), idExpiredBacklog, diagnose.Warning, "A client is running SCAN", "Stop the long-running SCAN")
}

// A slow SCAN can starve the expiry cycle on some versions; stopping the cycle leaves the same keys.
func TestExpiredKeysThatTheCycleDoesNotReach(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Do("DEBUG", "SET-ACTIVE-EXPIRE", 0)
	loadCache(s, 2000)
	s.Load(6000, func(i int) []any { return rulestest.Command("SET event:%d %s PX 1", i, rulestest.Text(1000)) })
	rulestest.Crowd(s)
	evidence := rulestest.ExamineAround(t, s, func() { s.Do("SCAN", 0) })
	finding := wantCause(t, judge(evidence), idExpiredBacklog, diagnose.Warning, "Free the expired keys")
	if s.Build.AtLeast(7, 2) {
		wantFix(t, finding, "Stop the long-running SCAN")
	}
}
