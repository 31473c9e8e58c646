package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func loadTasks(s *redistest.Server, tasks int) {
	s.Load(tasks, func(i int) []any {
		return []any{"HSET", "work:task:" + rulestest.UUID(i), "payload", rulestest.Text(500)}
	})
}

func listTasks(s *redistest.Server, collection string, first, n int) {
	if strings.HasSuffix(collection, "pending") {
		rulestest.Grow(s, "RPUSH", collection, n, func(i int) []any { return []any{rulestest.UUID(first + i)} })
	} else {
		rulestest.Grow(s, "ZADD", collection, n, func(i int) []any { return []any{i, rulestest.UUID(first + i)} })
	}
}

func TestTasksThatNoCollectionLists(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.StartVirtual(t)
		loadTasks(s, 8000)
		listTasks(s, "work:pending", 0, 300)
		listTasks(s, "work:archived", 300, 1000)
		rulestest.Crowd(s)
		wantOnly(t, check(t, s), idOrphanedKeys, diagnose.Warning, "of work:task:* seems orphaned")
		var fix diagnose.Fix
		for _, report := range reportsWithMembers(t, s) {
			fix = wantVerdict(t, wantOnly(t, report, idOrphanedKeys, diagnose.Warning, "84% of work:task:* is orphaned"), "that nothing lists", diagnose.Conditional)
		}
		plan := applytest.Plan(t, []*redistest.Server{s}, fix.Changes...)
		// A worker takes a job into a list that did not exist, and a writer has yet to list a new one.
		s.Do("LMOVE", "work:pending", "work:active", "LEFT", "RIGHT")
		s.Clock.Advance(5 * time.Second)
		s.Do("HSET", "work:task:"+rulestest.UUID(9000), "payload", "new")
		if _, err := apply.Apply(t.Context(), plan, applytest.Options(t)); err != nil {
			t.Fatal(err)
		}
		left := rulestest.Expiries(t, s, 0)
		for i := range 1300 {
			if left["work:task:"+rulestest.UUID(i)] != -1 {
				t.Fatalf("task %d was listed, and is lost", i)
			}
		}
		if tasks := countKeys(s, "work:task:*"); tasks != 1301 {
			t.Errorf("%d tasks are left", tasks)
		}
	})
}

func TestOrphansThatTheCheckHasJustReadAreDeletedToo(t *testing.T) {
	t.Parallel()
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		loadTasks(s, 4000)
		listTasks(s, "work:archived", 0, 500)
		rulestest.Crowd(s)
		finding := wantOnly(t, reportsWithMembers(t, s)[0], idOrphanedKeys, diagnose.Warning)
		// On older servers, apply itself waits that long.
		if build.AtLeast(7, 2) {
			redistest.Eventually(t, "the tasks are no longer new", func() bool {
				idle, _ := s.Do("OBJECT", "IDLETIME", "work:task:"+rulestest.UUID(3999)).Int()
				return idle > 2
			})
		}
		applytest.Fix(t, finding.Fixes[0], s)
		if tasks := countKeys(s, "work:task:*"); tasks != 500 {
			t.Errorf("%d tasks are left", tasks)
		}
	})
}

func TestAnIndexThatHasOutlivedItsData(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Load(30_000, func(i int) []any { return []any{"SADD", "search:idx:" + rulestest.Hex(i), i} })
	s.Load(50, func(i int) []any { return []any{"HSET", fmt.Sprint("ticket:", i), "title", "printer jam"} })
	rulestest.Crowd(s)
	wantOnly(t, judge(rulestest.Saved(t, s)), idOrphanedKeys, diagnose.Warning, "search:idx:* seems to index data that is gone", "only 50 other keys")
}

func TestTheKeysOfOneIDAreOrphanedTogether(t *testing.T) {
	t.Parallel()
	s := redistest.Builds(t)[0].StartVirtual(t)
	log := func(i int) []any {
		return []any{"RPUSH", "work:task:" + rulestest.UUID(i) + ":log", rulestest.Text(400)}
	}
	loadTasks(s, 5000)
	s.Load(4700, func(i int) []any { return log(300 + i) })
	listTasks(s, "work:urgent:pending", 0, 300)
	listTasks(s, "work:archived", 300, 500)
	rulestest.Crowd(s)
	fix := wantFix(t, wantOnly(t, checkMembers(t, s), idOrphanedKeys, diagnose.Warning, "At least 8", "behind in work:task:*:log"), "that nothing lists")
	// A task that is still listed gets its first log.
	s.Do(log(0)...)
	s.Clock.Advance(5 * time.Second)
	applytest.Fix(t, fix, s)
	if all, logs := countKeys(s, "work:task:*"), countKeys(s, "work:task:*:log"); all != 1301 || logs != 501 {
		t.Errorf("%d keys are left, %d of them logs", all, logs)
	}
}
