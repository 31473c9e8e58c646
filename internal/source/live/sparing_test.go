package live

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func TestARoutineLookAddsFewerHitsAndKeepsEveryTTL(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t)
		const keys, stragglers = 6000, 162
		server.Load(keys, func(i int) []any {
			set := []any{"SET", fmt.Sprint("page:", i), strings.Repeat("v", 300+i%100)}
			if i < stragglers {
				return set
			}
			return append(set, "EX", 1000+i)
		})
		look := func(routine bool) (diagnose.Family, int64) {
			before := server.InfoInt("keyspace_hits")
			e := examineOnClock(t, server, Options{Routine: routine})
			return e.Keyspace.Families[0], server.InfoInt("keyspace_hits") - before
		}
		whole, wholeHits := look(false)
		got, hits := look(true)
		t.Logf("%d hits, and %d for a whole look", hits, wholeHits)
		if hits > wholeHits*6/10 {
			t.Errorf("a routine look added %d hits, and a whole one %d", hits, wholeHits)
		}
		if got.NoTTLKeys.Value != stragglers || got.Idle.Total().Keys != keys || whole.LongestTTLMillis-got.LongestTTLMillis > 5000 {
			t.Errorf("%v keys have no TTL, %v an idle time, and the longest TTL is %d ms", got.NoTTLKeys, got.Idle.Total(), got.LongestTTLMillis)
		}
	})
}
