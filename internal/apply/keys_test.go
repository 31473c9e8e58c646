package apply_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

var hostileParts = []string{
	"", "plain", "two words", "it's", `"quoted"`, "new\nline", "cr\r", "\x00nul", "\xff\xfe", "\x1b[31m", "é日本", "*", "?", "[a-z]", `\`, "%d", "$(echo x)", "{tag}",
}

func TestEachChangeTouchesExactlyItsKeysAndIsUndone(t *testing.T) {
	const prefix, longTTL = "it's \"a\" [b]*?\\%.$x`é:", 100 * hourMillis
	family := glob.Escape(prefix) + "*"
	newTTL := func(after int64) bool { return after > hourMillis*85/100 && after <= hourMillis }
	cases := []struct {
		kind    diagnose.ChangeKind
		touches func(before int64) bool
		became  func(after int64) bool
	}{
		{diagnose.AddTTL, func(before int64) bool { return before < 0 }, newTTL},
		{diagnose.CapTTL, func(int64) bool { return true }, newTTL},
		{diagnose.ShortenTTL, func(before int64) bool { return before > 0 }, newTTL},
		{diagnose.AddJitter, func(before int64) bool { return before > 0 }, func(after int64) bool { return after > longTTL && after <= longTTL+hourMillis }},
		{diagnose.DeleteFamily, func(int64) bool { return true }, func(after int64) bool { return after == 0 }},
	}
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s, ours := build.StartVirtual(t), map[string]bool{}
		for _, db := range []int{3, 0} {
			s.Do("SELECT", db)
			for i, part := range hostileParts {
				ours[prefix+part], ours[prefix+part+":ttl"] = true, true
				s.Do("MSET", prefix+part, i, prefix+part+":profile", i, prefix+part+":lock", i, "other:"+part, i)
				s.Do("SET", prefix+part+":ttl", i, "PX", longTTL)
			}
		}
		evidence := livetest.Examine(t, s, live.Options{Patterns: []string{family, family + ":profile"}})
		report := diagnose.Run(nil, diagnose.Options{MustKeep: []string{"*:lock"}}, evidence)
		// These come after the plan: a queue that is named like the family, and the family in another database.
		s.Do("RPUSH", prefix+"waiting", 1)
		s.Do("COPY", prefix+"plain", prefix+"plain", "DB", 5)
		for _, c := range cases {
			before := map[int]map[string]state{0: states(t, s, 0), 3: states(t, s, 3), 5: states(t, s, 5)}
			j := &job{t, applytest.PlanFrom(t, report, diagnose.Change{Kind: c.kind, Pattern: family, Duration: time.Hour}), applytest.Options(t)}
			j.PastLimit = true
			s.Do("CONFIG", "SET", "maxmemory", 1)
			j.applies()
			s.Do("CONFIG", "SET", "maxmemory", 0)
			for db, was := range before {
				now := states(t, s, db)
				for name, old := range was {
					if mine := db != 5 && ours[name] && c.touches(old.left); mine && !c.became(now[name].left) || !mine && now[name] != old {
						t.Errorf("%s: db %d, %q went from %v to %v", c.kind, db, name, old, now[name])
					}
				}
			}
			if lost := j.undoes(); lost != "" {
				t.Errorf("%s: %s", c.kind, lost)
			}
			for db, was := range before {
				wantSame(t, was, states(t, s, db))
			}
		}
	})
}

func TestNewTTLsAreSpreadAndLeaveIdleTimesAndNewerTTLsAlone(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.StartVirtual(t)
		fill(s, 2000, "page:%d")
		s.Clock.Advance(time.Minute)
		j := newJob(t, s, diagnose.Change{Kind: diagnose.CapTTL, Pattern: "page:*", Duration: 100 * time.Hour})
		j.afterCounting(func() { s.Do("EXPIRE", "page:7", 500*3600) })
		j.applies()
		if idle, _ := s.Do("OBJECT", "IDLETIME", "page:1").Int(); idle < 50 && build.AtLeast(7, 2) {
			t.Errorf("the idle time is %d s", idle)
		}
		perHour := map[int64]int{}
		for _, key := range states(t, s, 0) {
			perHour[key.left/hourMillis]++
		}
		for hour := int64(90); hour < 100; hour++ {
			if perHour[hour] < 100 || perHour[500] != 1 {
				t.Fatalf("keys by hours left: %v", perHour)
			}
		}
		s.Do("EXPIRE", "page:8", 10)
		s.Do("DEL", "page:9")
		const want = "Keys that have since expired, or been evicted or deleted: 1; Keys whose TTL has been set again since: 1"
		if lost := j.undoes(); lost != want || !strings.Contains(s.Info("db0"), "expires=2,") {
			t.Errorf("%s; %s", lost, s.Info("db0"))
		}
	})
}

func TestAKeyThatChangesAfterItsBackupIsLeftAlone(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		fill(s, 8, "page:%d")
		s.Do("SET", "page:8", "short-lived", "PX", hourMillis)
		j := newJob(t, s, remove)
		var once sync.Once
		j.through(s, func(sent string) bool {
			if strings.Contains(sent, "\r\ndelete\r\n") {
				once.Do(func() {
					s.Do("APPEND", "page:1", "more")
					s.Do("EXPIRE", "page:2", 500)
					s.Do("DEL", "page:3")
				})
			}
			return true
		})
		if outcome := j.applies(); count(s, "page:[12]") != 2 || count(s, "*") != 2 || outcome.Tasks[0].LeftAlone != 3 {
			t.Fatalf("%v are left; %+v", s.Do("KEYS", "*").Val(), outcome)
		}
		if file, err := os.Stat(j.Journal); err != nil || file.Mode().Perm() != 0o600 {
			t.Errorf("the journal: %v, %v", file, err)
		}
		s.Do("SET", "page:4", "newer")
		s.Do("DEL", "page:1")
		if lost := j.undoes(); lost != "Keys that exist again, and were left as they are: 1" || s.Do("GET", "page:4").Val() != "newer" || count(s, "page:[13]") > 0 || count(s, "*") != 7 {
			t.Errorf("%s; %v", lost, s.Do("KEYS", "*").Val())
		}
	})
}

func TestOnlyKeysThatAreStillIdleAreDeleted(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.StartVirtual(t)
		fill(s, 300, "page:%d", "EX", 9000)
		s.Do("SET", "page:300", "soon", "EX", 700)
		s.Clock.Jump(10 * time.Minute)
		s.Clock.Advance(time.Second)
		fill(s, 100, "page:%d")
		j := newJob(t, s, diagnose.Change{Kind: diagnose.DeleteIdle, Pattern: "page:*", Duration: 5 * time.Minute})
		j.afterCounting(func() { s.Do("GET", "page:150") })
		// Saving a key resets its idle time on older servers, and the connection is lost just after.
		var once sync.Once
		j.through(s, func(sent string) (pass bool) {
			if pass = true; strings.Contains(sent, "\r\ndelete\r\n") {
				once.Do(func() { pass = false })
			}
			return pass
		})
		if j.applies(); count(s, "*") != 101 || count(s, "page:150") != 1 {
			t.Fatalf("%d keys are left", count(s, "*"))
		}
		s.Clock.Jump(5 * time.Minute)
		s.Clock.Advance(time.Second)
		lost := j.undoes()
		if idle, _ := s.Do("OBJECT", "IDLETIME", "page:200").Int(); lost != "Keys that would have expired by now: 1" || count(s, "*") != 300 || idle < 500 && build.AtLeast(7, 2) {
			t.Errorf("%s; %d keys; idle for %d s", lost, count(s, "*"), idle)
		}
	})
}

func loadLarge(s *redistest.Server) {
	for _, command := range []string{"RPUSH", "SADD", "HSET", "ZADD", "APPEND"} {
		s.Load(60, func(batch int) []any {
			words := []any{command, "page:" + command}
			for i := batch * 100; i < (batch+1)*100; i++ {
				if command == "HSET" || command == "ZADD" {
					words = append(words, float64(i)/7)
				}
				words = append(words, fmt.Sprintf("\xff%060d", i))
			}
			if command == "APPEND" {
				return []any{command, words[1], fmt.Sprint(words[2:]...)}
			}
			return words
		})
	}
	s.Do("EXPIRE", "page:HSET", 5000)
}

func TestLargeKeysAreSavedAndRestoredInSteps(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		loadLarge(s)
		before := states(t, s, 0)
		for _, limit := range []int{0, 1} {
			j := newJob(t, s, remove)
			s.Do("CONFIG", "SET", "maxmemory", limit)
			if j.applies(); count(s, "*") > 0 || s.Info("cmdstat_dump") != "" && !strings.HasPrefix(s.Info("cmdstat_dump"), "calls=0,") {
				t.Fatalf("%d keys are left, and DUMP has had %s", count(s, "*"), s.Info("cmdstat_dump"))
			}
			s.Do("CONFIG", "SET", "maxmemory", 0)
			if lost := j.undoes(); lost != "" {
				t.Error(lost)
			}
			wantSame(t, before, states(t, s, 0))
		}
		j := newJob(t, s, remove)
		j.through(s, func(sent string) bool {
			if strings.Contains(sent, "HSCAN") && !strings.Contains(sent, "RENAMENX") {
				s.Do("HINCRBY", "page:HSET", "busy", 1)
			}
			return true
		})
		if j.applies(); count(s, "*") != 1 || count(s, "page:HSET") != 1 {
			t.Errorf("%v are left", s.Do("KEYS", "*").Val())
		}
	})
}

func TestALargeStreamIsNotDumpedUnasked(t *testing.T) {
	s := redistest.Start(t)
	s.Load(3000, func(i int) []any { return []any{"XADD", "events", "*", "text", fmt.Sprintf("%01000d", i)} })
	j := newJob(t, s, diagnose.Change{Kind: diagnose.DeleteKey, Key: diagnose.Known[diagnose.Name]("events")})
	j.stops("--dump-limit")
	j.NoBackup = true
	if j.applies(); count(s, "*") > 0 || j.undoes() != "Keys that were deleted with --no-backup: 1" {
		t.Error("the stream is there, or is not listed as lost")
	}
}

func TestPruningSparesAnIDWhoseKeyComesBack(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		name := func(i int) string { return fmt.Sprintf("upload:%032x", uint64(i)*0x9e3779b97f4a7c15) }
		s.Load(3000, func(i int) []any { return []any{"ZADD", "uploads:index", float64(i) / 3, name(i)} })
		s.Load(300, func(i int) []any { return []any{"SET", name(i), i} })
		link := livetest.Examine(t, s, live.Options{ReadMembers: true}).Keyspace.References[0].Link
		j := newJob(t, s, diagnose.Change{Kind: diagnose.PruneMembers, Pattern: link.Collections, Link: link})
		before := states(t, s, 0)["uploads:index"]
		j.through(s, func(sent string) bool {
			if strings.Contains(sent, "zset") && strings.Contains(sent, name(2000)) {
				s.Do("SET", name(2000), 1)
			}
			return true
		})
		if j.applies(); s.Do("ZCARD", "uploads:index").Val() != int64(301) {
			t.Errorf("%v ids are left", s.Do("ZCARD", "uploads:index").Val())
		}
		if lost := j.undoes(); lost != "" || states(t, s, 0)["uploads:index"] != before {
			t.Errorf("the index is not as it was: %s", lost)
		}
	})
}

func TestStreamsLoseOnlyWhatNoGroupNeeds(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		s.Load(2000, func(i int) []any { return []any{"XADD", "events", fmt.Sprint(i+1, "-0"), "n", i} })
		s.Do("XGROUP", "CREATE", "events", "old", 0)
		s.Do("XREADGROUP", "GROUP", "old", "c", "COUNT", 50, "STREAMS", "events", ">")
		s.Do("XGROUP", "CREATE", "events", "live", "1200-0")
		s.Do("XREADGROUP", "GROUP", "live", "busy", "COUNT", 100, "STREAMS", "events", ">")
		s.Do("XDEL", "events", "1201-0", "1202-0")
		s.Load(40, func(i int) []any { return []any{"XGROUP", "CREATECONSUMER", "events", "live", i} })
		on := func(kind diagnose.ChangeKind, group diagnose.Name) diagnose.Change {
			return diagnose.Change{Kind: kind, Key: diagnose.Known[diagnose.Name]("events"), Group: group, Keep: 10}
		}
		j := newJob(t, s, on(diagnose.DropGroup, "old"), on(diagnose.DropDeletedPending, ""), on(diagnose.DropConsumers, "live"), on(diagnose.TrimStream, ""))
		groups := func() string {
			var text []string
			for _, g := range s.Do("XINFO", "GROUPS", "events").Val().([]any) {
				text = append(text, fmt.Sprint(g.([]any)[:8]))
			}
			return strings.Join(text, "")
		}
		if j.applies(); s.Do("XLEN", "events").Val() != int64(798) || groups() != "[name live consumers 1 pending 98 last-delivered-id 1300-0]" {
			t.Errorf("%v entries; %s", s.Do("XLEN", "events").Val(), groups())
		}
		lost := j.undoes()
		if groups() != "[name live consumers 41 pending 98 last-delivered-id 1300-0][name old consumers 0 pending 0 last-delivered-id 50-0]" || strings.Count(lost, ";") != 2 {
			t.Errorf("%s; %s", groups(), lost)
		}
		j = newJob(t, s, on(diagnose.DropGroup, "old"))
		j.plan.Changes[0].DeliveredMillis = diagnose.Known[int64](50)
		s.Do("XREADGROUP", "GROUP", "old", "c", "COUNT", 1, "STREAMS", "events", ">")
		j.stops("not abandoned")
	})
}
