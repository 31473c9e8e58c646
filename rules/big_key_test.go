package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestBigKey(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := rulestest.StartLimited(t, build, "1gb", diagnose.NoEviction)
		rulestest.SetKeys(server, 2000, "page:%d", "EX", hour)
		grow := func(from, to int) {
			server.Load(to-from, func(i int) []any {
				return []any{"SADD", "seen:all", fmt.Sprint(from+i, strings.Repeat(rulestest.Kilobyte, 10))}
			})
			server.Do("EXPIRE", "seen:all", hour)
		}
		grow(0, 80)
		wantQuiet(t, check(t, server), idBigKey)

		grow(80, 3500)
		finding := wantOnly(t, check(t, server), idBigKey, diagnose.Warning, "seen:all holds", "(set, ", "renews", "Delete seen:all")
		applytest.Fix(t, wantFix(t, finding, "Delete"), server)
		redistest.Eventually(t, "the key is freed", func() bool { return server.InfoInt("lazyfree_pending_objects") == 0 })
		wantQuiet(t, check(t, server), idBigKey)
	})
}

func TestBigKeysOfOneFamilyCountTogether(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "1gb")
	for i := range 14 {
		server.Do("SETRANGE", fmt.Sprint("model:", i), 9*mib, "x")
		server.Do("EXPIRE", fmt.Sprint("model:", i), hour)
	}
	wantFinding(t, check(t, server), idBigKey, diagnose.Warning, "14 big keys of model:*")
}
