package rules

import (
	"fmt"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func TestExpiryStorm(t *testing.T) {
	redistest.Slow(t)
	server := redistest.Start(t, "--maxmemory", "1gb")
	due := time.Now().Add(3 * time.Hour).UTC()
	server.Load(110_000, func(i int) []any { return []any{"SET", fmt.Sprint("price:", i), "9.99", "EXAT", due.Unix()} })
	finding := wantOnly(t, check(t, server), idExpiryStorm, diagnose.Warning, "110k keys", "price:*", due.Format(time.DateTime), "3 h after")

	applytest.Fix(t, wantFix(t, finding, "jitter"), server)
	wantQuiet(t, check(t, server), idExpiryStorm)
}

func TestAStormYearsAwayIsNotReported(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	at := time.Now().AddDate(50, 0, 0).Unix()
	s.Load(20_000, func(i int) []any { return []any{"SET", fmt.Sprint("token:", i), "v", "EXAT", at} })
	wantQuiet(t, check(t, s), idExpiryStorm)
}
