package rules

import (
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestMissingTTL(t *testing.T) {
	server := rulestest.StartLimited(t, redistest.Builds(t)[0], "40mb", diagnose.NoEviction)
	rulestest.SetKeys(server, 4000, "export:%d")
	rulestest.SetKeys(server, 2000, "thumb:%d")
	rulestest.SetKeys(server, 500, "page:%d", "EX", hour)
	wantQuiet(t, check(t, server), idMissingTTL)

	server.Do("CONFIG", "SET", "maxmemory", "12mb")
	finding := wantOnly(t, check(t, server), idMissingTTL, diagnose.Warning, "export:* has no TTL", "Give export:* and thumb:* a TTL of 6 h")
	if !slices.Equal(finding.Families, []string{"export:*", "thumb:*"}) {
		t.Errorf("families: %q", finding.Families)
	}
	server.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	wantQuiet(t, check(t, server), idMissingTTL)

	server.Do("CONFIG", "SET", "maxmemory-policy", "noeviction")
	applytest.Fix(t, wantFix(t, finding, "a TTL"), server)
	wantQuiet(t, check(t, server), idMissingTTL)
}

func TestMissingTTLOnARoomyServerThatGrows(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "2gb")
	rulestest.SetKeys(server, 3000, "export:%d")
	wantQuiet(t, check(t, server), idMissingTTL)
	report := judge(rulestest.ExamineAround(t, server, func() { rulestest.SetKeys(server, 200, "export:9999%d") }))
	wantOnly(t, report, idMissingTTL, diagnose.Warning, "are growing by", "Writes will be refused if memory keeps rising")
}

func TestTheProposedTTLFitsTheWriteRate(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "10mb")
	rulestest.Fill(t, server, "export:%d")
	// About 8,500 keys fit, which at 150 a second is 57 seconds' worth.
	e := rulestest.ExamineAround(t, server, func() { rulestest.SetKeys(server, 150, "export:9999%d") })
	wantOnly(t, judge(e), idMissingTTL, diagnose.Critical, "a TTL of 6 h", "only a starting point")
	e.Rates.Seconds = 60
	finding := wantOnly(t, judge(e), idMissingTTL, diagnose.Critical, "a TTL of 30 s", "over the 60 s watched")
	if !strings.HasPrefix(finding.Fixes[0].Summary, "Raise maxmemory") {
		t.Errorf("a TTL frees nothing at once under noeviction, but %q comes first", finding.Fixes[0].Summary)
	}
}

func TestRecordsThatAnIndexListsAreNoLeak(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Load(8000, func(i int) []any { return []any{"HSET", "reminder:" + rulestest.UUID(i), "text", rulestest.Text(500)} })
	rulestest.Grow(s, "ZADD", "reminders:index", 8000, func(i int) []any { return []any{i, rulestest.UUID(i)} })
	rulestest.Crowd(s)
	for _, report := range append(reportsWithMembers(t, s), check(t, s)) {
		wantHealthy(t, report)
	}
}
