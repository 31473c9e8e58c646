package apply_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

func TestWithNoBackupARewrittenKeyIsNotDeletedTwice(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		s.Do("SET", "model", "old")
		dump := s.Do("DUMP", "model").Val()
		s.Load(1100, func(i int) []any { return []any{"RESTORE", fmt.Sprint("page:", i), 0, dump, "IDLETIME", 600} })
		j := newJob(t, s, remove)
		j.NoBackup = true
		// The connection ends within the third step, and the application writes all that is missing again.
		var remade atomic.Int64
		j.through(s, func(sent string) bool {
			if !strings.Contains(sent, "UNLINK") || remade.Load() > 0 || count(s, "page:*") >= 990 {
				return true
			}
			before := count(s, "page:*")
			s.Load(1100, func(i int) []any {
				return []any{"EVAL", "if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('SET', KEYS[1], 'new') end return 1", 1, fmt.Sprint("page:", i)}
			})
			remade.Store(int64(1100 - before))
			return false
		})
		j.applies()
		names, _ := s.Do("KEYS", "page:*").Slice()
		if remade.Load() <= 110 || len(names) != int(remade.Load()) {
			t.Fatalf("%d keys were written again, and %d are left", remade.Load(), len(names))
		}
		for _, name := range names {
			if s.Do("GET", name).Val() != "new" {
				t.Fatalf("%s was missed", name)
			}
		}
	})
}

// As in a Sentinel's failover, the old primary goes on taking writes for a while.
func TestUndoWaitsForTheOldPrimaryToStepDown(t *testing.T) {
	s := redistest.Start(t)
	replica := s.StartReplica()
	fill(s, 200, "page:%d")
	j := newJob(t, s, remove)
	j.applies()
	replica.AwaitPrimary(s)
	replica.Do("REPLICAOF", "NO", "ONE")
	j.Reconnect = time.Millisecond
	if _, err := apply.Undo(t.Context(), j.Options); err == nil || !strings.Contains(err.Error(), "both primaries") || count(s, "*")+count(replica, "*") > 0 {
		t.Fatalf("with two primaries and neither named: %v", err)
	}
	j.Reconnect, j.Say = time.Minute, func(sentence string) {
		if strings.Contains(sentence, "about to step down") {
			s.Do("REPLICAOF", "127.0.0.1", replica.Port)
		}
	}
	if j.undoes(); count(replica, "*") != 200 {
		t.Errorf("the new primary has %d keys", count(replica, "*"))
	}
}

func TestKeysOfAnotherShapeThatThePlanDidNotSeeAreSpared(t *testing.T) {
	s := redistest.Start(t)
	fill(s, 2000, "page:%d")
	j := newJob(t, s, remove)
	fill(s, 3, "page:%d:lock")
	s.Do("SET", "page:config", "on")
	fill(s, 30, "page:9000%d")
	if outcome := j.applies(); count(s, "*") != 4 || count(s, "*:lock") != 3 || outcome.Tasks[0].Strangers != 4 {
		t.Errorf("%v are left", s.Do("KEYS", "*").Val())
	}
	v, err := apply.Verify(t.Context(), j.plan, j.Options, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range v.Comparisons {
		if row.Parts {
			t.Errorf("%+v", row)
		}
	}
}

func TestAPatternThatIsNotTextKeepsItsMeaningInThePlan(t *testing.T) {
	s := redistest.Start(t)
	fill(s, 100, "page:%d")
	fill(s, 100, "page:%d\xff")
	report := diagnose.Run(nil, diagnose.Options{MustKeep: []string{"*\xff"}}, livetest.Examine(t, s, live.Options{Seed: 1}))
	var file bytes.Buffer
	if err := applytest.PlanFrom(t, report, remove).Write(&file); err != nil {
		t.Fatal(err)
	}
	p, err := plan.Read(&file)
	if err != nil {
		t.Fatal(err)
	}
	if (&job{t, p, applytest.Options(t)}).applies(); count(s, "*") != 100 || count(s, "*\xff") != 100 {
		t.Errorf("%d keys are left", count(s, "*"))
	}
}

func TestUndoNamesTheEarlierRunThatItLeaves(t *testing.T) {
	s := redistest.Start(t)
	options := applytest.Options(t)
	for range 2 {
		fill(s, 20, "page:%d")
		(&job{t, newJob(t, s, remove).plan, options}).applies()
	}
	if reversal, err := apply.Undo(t.Context(), options); err != nil || len(reversal.Earlier) != 1 || reversal.Earlier[0] != options.Journal+".1" {
		t.Errorf("%+v, %v", reversal, err)
	}
}
