package rules

import (
	"fmt"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestColdKeys(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := rulestest.StartLimited(t, build, "10mb", diagnose.NoEviction)
		rulestest.SetIdle(server, 5000, "receipt:%d", 2*hour)
		wantQuiet(t, check(t, server), idColdKeys)

		rulestest.SetIdle(server, 4000, "receipt:%d", 3*day)
		server.Do("SET", "receipt:7777777", 1)
		finding := wantOnly(t, check(t, server), idColdKeys, diagnose.Warning, "receipt:*", "24 h or more")
		server.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		wantFinding(t, check(t, server), idColdKeys, diagnose.Info)

		applytest.Fix(t, wantFix(t, finding, "Delete"), server)
		if keys, _ := server.Do("DBSIZE").Int(); keys != 1001 {
			t.Errorf("%d keys are left, want the 1,001 in use", keys)
		}
	})
}

func TestColdKeysByLFUCounter(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "10mb", "--maxmemory-policy", "allkeys-lfu", "--lfu-decay-time", "60")
	rulestest.SetKeys(server, 3000, "receipt:%d")
	wantFinding(t, check(t, server), idColdKeys, diagnose.Info, "LFU counter", "receipt:*")
	server.Load(3000, func(i int) []any { return []any{"STRLEN", fmt.Sprint("receipt:", i)} })
	wantQuiet(t, check(t, server), idColdKeys)
}

func TestIdleSessionsThatWillExpireAreNoWarning(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	for days := range 20 {
		rulestest.SetIdle(s, 300, fmt.Sprintf("session:%02d", days)+"%04d", days*day+60)
	}
	rulestest.Crowd(s)
	wantHealthy(t, check(t, s))
}
