package rules

import (
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestMemoryFull(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := rulestest.StartLimited(t, build, "10mb", diagnose.NoEviction)
		// No one family is large enough to be the cause.
		for _, format := range []string{"code:%d", "invite:%d"} {
			rulestest.SetKeys(server, 2600, format, "EX", day)
		}
		wantQuiet(t, check(t, server), idMemoryFull)

		rulestest.Fill(t, server, "token:%d", "EX", day)
		finding := wantOnly(t, check(t, server), idMemoryFull, diagnose.Critical, "Writes are being refused", "of the 10 MiB limit", "noeviction", "token:*")
		server.RunLines(finding.Fixes[0].Commands...)
		wantQuiet(t, check(t, server), idMemoryFull)
	})
}

func TestMemoryFullSaysWhen(t *testing.T) {
	grow := func(limit string, ttl int) *diagnose.Report {
		server := redistest.StartVirtual(t, "--maxmemory", limit)
		write := keyWriter(server, "token:%d", "EX", ttl)
		write(2000)
		server.Clock.Every(time.Second, func() { write(1000) })
		return watchFor(t, server, time.Second)
	}
	wantOnly(t, grow("14mb", day), idMemoryFull, diagnose.Critical, "Writes will be refused in about", "MiB/s over the 5 s watched")
	wantOnly(t, grow("600mb", day), idMemoryFull, diagnose.Warning, "Writes will be refused in about", " min")
	// At a megabyte a second, keys that last five minutes level off below the limit.
	wantQuiet(t, grow("600mb", 5*minute), idMemoryFull)
}

func TestTwoReadingsGiveNoForecast(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "12mb")
	rulestest.SetKeys(server, 5000, "token:8888%d", "EX", day)
	report := judge(rulestest.ExamineAround(t, server, func() { rulestest.SetKeys(server, 1000, "token:%d", "EX", day) }))
	wantOnly(t, report, idMemoryFull, diagnose.Critical, "if memory keeps rising", "too little for a forecast")
	if report.Forecast != nil {
		t.Errorf("a forecast: %v", report.Forecast)
	}
}

func TestMemoryFullOnAReplica(t *testing.T) {
	primary := redistest.Start(t)
	rulestest.SetKeys(primary, 6000, "token:%d", "EX", day)
	replica := primary.StartReplica("--maxmemory", "4mb")
	wantFinding(t, check(t, replica), idMemoryFull, diagnose.Warning, "once promoted")
}

func TestOldRefusalsAreNotPresentOnes(t *testing.T) {
	report := judgeInfo(t, "used_memory:3700000000 maxmemory:4000000000 maxmemory_policy:noeviction errorstat_OOM:count=12")
	wantOnly(t, report, idMemoryFull, diagnose.Warning, "Memory is at 92% of the limit")
}
