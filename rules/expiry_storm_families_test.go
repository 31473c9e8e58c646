package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func TestAStormIsBlamedOnlyOnFamiliesThatHoldIt(t *testing.T) {
	t.Parallel()
	at := time.Now().Add(3 * time.Hour).Unix()
	storm := func(family func(i int) string) (*diagnose.Finding, *redistest.Server) {
		s := redistest.Start(t, "--maxmemory", "1gb")
		s.Load(18_000, func(i int) []any { return []any{"SET", fmt.Sprint(family(i), ":", i), "v", "EXAT", at} })
		finding := wantFinding(t, check(t, s), idExpiryStorm, diagnose.Info)
		if words := strings.Join(finding.Evidence, " "); strings.Contains(words, "mostly") {
			t.Errorf("no family has most of the keys, but: %s", words)
		}
		return finding, s
	}
	finding, s := storm(func(i int) string {
		if i < 14 {
			return "few"
		}
		return []string{"price", "rank", "stock"}[i%3]
	})
	if got := slices.Sorted(slices.Values(finding.Families)); !slices.Equal(got, []string{"price:*", "rank:*", "stock:*"}) {
		t.Errorf("the storm is blamed on %q", got)
	}
	applytest.Fix(t, wantFix(t, finding, "jitter"), s)
	wantQuiet(t, check(t, s), idExpiryStorm)

	words := strings.Fields("apple bread cheese dates eggs figs grapes honey jam kale lemons milk nuts olives pears rice salt tea wine yams")
	if finding, _ = storm(func(i int) string { return words[i%len(words)] }); len(finding.Families) > 0 || finding.Fixes[0].NeedsPlan() {
		t.Errorf("a storm of %d families is blamed on %q, with the fix %q", len(words), finding.Families, finding.Fixes[0].Summary)
	}
}
