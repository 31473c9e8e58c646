package rules

import (
	"fmt"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestDeadKeysAmongLiveOnes(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	rulestest.SetIdle(s, 4000, "feed:1%04d", 60)
	rulestest.SetIdle(s, 2000, "feed:2%04d", 50*day)
	rulestest.Crowd(s)
	finding := wantOnly(t, check(t, s), idDeadKeys, diagnose.Warning, "% of feed:* has been unused for 7 days")
	applytest.Fix(t, wantVerdict(t, finding, "Delete keys of feed:* idle", diagnose.Conditional), s)
	if live, dead := countKeys(s, "feed:1*"), countKeys(s, "feed:2*"); live != 4000 || dead != 0 {
		t.Errorf("%d live and %d dead keys are left", live, dead)
	}
	wantQuiet(t, check(t, s), idDeadKeys)
}

func TestUseThatTailsOffHasNoDeadPart(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	for days := range 14 {
		rulestest.SetIdle(s, 400, fmt.Sprintf("visitor:%02d", days)+"%04d", days*day+60)
	}
	rulestest.Crowd(s)
	wantQuiet(t, check(t, s), idDeadKeys)
}
