package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestKeysThatAllExpireAndStillFillTheServer(t *testing.T) {
	t.Parallel()
	s := redistest.Builds(t)[0].StartVirtual(t)
	// Ten a second for a quarter of an hour, each kept for a day.
	write := func(first, n, ttl int) (refused int) {
		return s.Load(n, func(i int) []any {
			return []any{"SET", fmt.Sprint("stats:", first+i), rulestest.Kilobyte, "EX", ttl - i/10}
		})
	}
	write(0, 9000, day)
	s.Do("SET", "settings", "kept")
	rulestest.Crowd(s)
	wantQuiet(t, check(t, s), idRetention)

	s.Do("CONFIG", "SET", "maxmemory", s.InfoInt("used_memory")*100/87)
	wantOnly(t, check(t, s), idRetention, diagnose.Warning, "stats:* is kept for 24 h")

	s.Do("CONFIG", "SET", "maxmemory", s.InfoInt("used_memory")*21/20)
	finding := wantOnly(t, check(t, s), idRetention, diagnose.Warning, "stats:* is kept for 24 h", "a TTL of 10 min would fit")
	fix := wantFix(t, finding, "Cut the TTL")
	if len(fix.Conditions) == 0 {
		t.Error("nothing says that these keys may go early")
	}
	applytest.Fix(t, fix, s)
	s.Clock.Advance(10*time.Minute + time.Second)
	if left := countKeys(s, "*"); left != 1 || write(10_000, 6000, 600) > 0 {
		t.Errorf("%d keys were left, or ten minutes of writes do not fit", left)
	}
}

func TestCollectionsWhoseTTLIsRenewedWithEachWrite(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	for client := range 30 {
		name := "window:" + rulestest.Hex(client)
		rulestest.Grow(s, "ZADD", name, 1500, func(i int) []any { return []any{i, i} })
		s.Do("EXPIRE", name, hour)
	}
	nearlyFill(s)
	finding := wantOnly(t, check(t, s), idRetention, diagnose.Warning, "window:* seems to have its TTL renewed")
	if text := findingText(finding); strings.Contains(text, "Cut the TTL") {
		t.Error(text)
	}
}
