package rules

import (
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestSessionsWrittenWithoutTheirTTL(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	s := redistest.Start(t)
	s.Load(5000, func(i int) []any {
		return rulestest.Command("SET session:%s %s EX %d", rulestest.Hex(i), rulestest.Text(1000), day-i)
	})
	// Another family that has no TTL at all is not part of it.
	s.Load(300, func(i int) []any { return rulestest.Command("SET session:%s:owner ann", rulestest.Hex(i)) })
	rulestest.Crowd(s)
	wantQuiet(t, check(t, s), idTTLLost)

	s.Load(1500, func(i int) []any { return []any{"SET", "session:" + rulestest.Hex(i), rulestest.Text(1000)} })
	liveAndSaved(t, s, func(t *testing.T, report *diagnose.Report) {
		wantCause(t, report, idTTLLost, diagnose.Warning, "Give session:* a TTL of 24 h", "70%", "1,500", "KEEPTTL")
	})
	applytest.Fix(t, check(t, s).Finding(idTTLLost).Fixes[0], s)
	wantQuiet(t, check(t, s), idTTLLost)
}

func TestJobsThatExpireOnlyWhenDoneHaveNotLostATTL(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	job := func(i int) string { return "rq:job:" + rulestest.UUID(i) }
	s.Load(2000, func(i int) []any { return []any{"HSET", job(i), "data", rulestest.Text(100)} })
	rulestest.Expire(s, 1600, hour, job)
	wantQuiet(t, check(t, s), idTTLLost)
}
