package rules_test

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

// idleScene starts a server that nothing writes to once it is built.
func idleScene(t *testing.T, build redistest.Build, rule string, args []string, load func(*redistest.Server)) *scene {
	t.Helper()
	return incident{rule: rule, args: args, build: load}.start(t, build)
}

func fixSaying(t *testing.T, finding *diagnose.Finding, phrase string) diagnose.Fix {
	t.Helper()
	i := slices.IndexFunc(finding.Fixes, func(fix diagnose.Fix) bool { return strings.Contains(fix.Summary, phrase) })
	if i < 0 {
		t.Fatalf("no fix says %q: %+v", phrase, finding.Fixes)
	}
	return finding.Fixes[i]
}

func wantVerdict(t *testing.T, finding *diagnose.Finding, phrase string, verdict diagnose.Verdict, outcome string) diagnose.Fix {
	t.Helper()
	fix := fixSaying(t, finding, phrase)
	if fix.Verdict != verdict || !strings.Contains(fix.Outcome, outcome) {
		t.Errorf("%s is %s, %q; want %s, %q", fix.Summary, fix.Verdict, fix.Outcome, verdict, outcome)
	}
	return fix
}

// wantNoTTLOffered fails if any finding offers a TTL or a deletion that is not marked unsafe.
func wantNoTTLOffered(t *testing.T, report *diagnose.Report) {
	t.Helper()
	if report.Status < diagnose.Warning {
		t.Fatalf("no warning among %+v", report.Findings)
	}
	for _, finding := range report.Findings {
		for _, fix := range finding.Fixes {
			if fix.Verdict != diagnose.Unsafe && slices.ContainsFunc(fix.Changes, func(c diagnose.Change) bool { return c.NeedsWriter() || c.Kind == diagnose.DeleteFamily }) {
				t.Errorf("%s offers %q as %s", finding.Rule, fix.Summary, fix.Verdict)
			}
		}
	}
}

func TestAnIdleFullServerGetsConditionsAndNoTimes(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "volatile-without-ttl", limited("12mb", diagnose.VolatileLRU), func(s *redistest.Server) {
		push(s, "audit:log", 2600, 1000)
		setStrings(s, 2000, "report:%d", 7000)
	})
	finding := s.finding(s.check())
	if first := finding.Fixes[0]; !first.Recommended || len(first.Loses) > 0 || !strings.HasPrefix(first.Summary, "Raise") {
		t.Errorf("writes are failing, but the first fix is %+v", first)
	}
	ttl := wantVerdict(t, finding, "Give report:* a TTL of 6 h", diagnose.Conditional, "with the command alone, writes are refused again")
	if !slices.Equal(ttl.AssumeCache, globs("report:*")) || !strings.Contains(ttl.Cost, "evicted as soon as it has a TTL") {
		t.Errorf("got %+v", ttl)
	}
	for _, fix := range finding.Fixes {
		if regexp.MustCompile(`\d (s|min|h|days?)\b`).MatchString(fix.Outcome) {
			t.Errorf("no write was seen, but %q says %q", fix.Summary, fix.Outcome)
		}
	}

	s.cache = globs("report:*")
	finding = s.finding(s.check())
	wantVerdict(t, finding, "Give report:* a TTL", diagnose.Works, "")
	if evict := wantVerdict(t, finding, "allkeys-lru", diagnose.Conditional, ""); !slices.Equal(evict.Conditions, []string{"audit:log is a cache"}) {
		t.Errorf("conditions: %q", evict.Conditions)
	}
}

func TestMoreRoomIsNoCureAtAnUnknownLoad(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "retention", limited("5mb", diagnose.NoEviction), func(s *redistest.Server) {
		setStrings(s, 1000, "token:%d", 7000, "EX", day)
	})
	wantVerdict(t, s.finding(s.check()), "Raise", diagnose.Partial, "depends on the load")
}

func TestMoreRoomIsNoCureForKeysThatNeverLeave(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "missing-ttl", nil, func(s *redistest.Server) {
		setStrings(s, 1000, "account:%d", 7000)
		// Keys that took weeks to gather grow too slowly for a day's replay to fill the new room.
		s.Clock.Jump(20 * 24 * time.Hour)
		fillTo(s, 0.7)
	})
	wantVerdict(t, s.finding(s.check()), "Raise", diagnose.Partial, "until new keys fill it")
}

func TestANameThatOnlyMentionsACacheIsNotOne(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "volatile-without-ttl", limited("6mb", diagnose.VolatileLRU), func(s *redistest.Server) {
		setStrings(s, 1000, "billing:cache_fee:%d", 7000)
	})
	finding := s.finding(s.check())
	wantVerdict(t, finding, "a TTL", diagnose.Conditional, "")
	wantVerdict(t, finding, "allkeys-lru", diagnose.Conditional, "")
}

func TestALibrarysCacheNearTheLimitHasAFixThatWorks(t *testing.T) {
	t.Parallel()
	const page = ":1:views.decorators.cache.cache_page..GET.%032x.d41d8cd98f00b204e9800998ecf8427e.en-us.UTC"
	s := idleScene(t, redistest.Builds(t)[0], "library-leak", nil, func(s *redistest.Server) {
		setStrings(s, 1000, page, 7000)
		fillTo(s, 0.93)
	})
	applytest.Fix(t, wantVerdict(t, s.finding(s.check()), "allkeys-lru", diagnose.Works, ""), s.Server)
	if refused := s.Load(2000, func(i int) []any { return []any{"SET", fmt.Sprintf(page, i), rulestest.Text(7000)} }); refused > 0 {
		t.Errorf("%d writes were refused", refused)
	}
}

func TestRoomLeadsWhereOneKeyOfStateStopsWrites(t *testing.T) {
	t.Parallel()
	for rule, write := range map[string][]any{
		"stream-growth": {"XADD", "orders", "*", "body", rulestest.Text(900)},
		"library-leak":  {"LPUSH", "queue:default", rulestest.Text(900)},
	} {
		s := idleScene(t, redistest.Builds(t)[0], rule, nil, func(s *redistest.Server) {
			s.Do("SADD", "queues", "default")
			s.Load(10_000, func(int) []any { return write })
			fillTo(s, 1.02)
		})
		raise := wantVerdict(t, s.finding(s.check()), "Raise", diagnose.Partial, "makes room")
		if !raise.Recommended {
			t.Errorf("%s does not lead with more room", rule)
		}
		applytest.Fix(t, raise, s.Server)
		s.Do(write...)
	}
}

// The few locks that were evicted do not make the bulk load a rate of writes.
func TestRoomStillLeadsWhereTheLastTTLKeysWereEvicted(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "volatile-without-ttl", limited("6mb", diagnose.VolatileLRU), func(s *redistest.Server) {
		setStrings(s, 300, "lock:%d", 30, "EX", 60)
		setStrings(s, 300, "account:%d", 40)
		setStrings(s, 1000, "cache:page:%d", 7000)
	})
	finding := s.finding(s.check())
	if raise := wantVerdict(t, finding, "Raise", diagnose.Partial, "makes room"); !raise.Recommended {
		t.Errorf("%q comes first", finding.Fixes[0].Summary)
	}
	wantVerdict(t, finding, "Give cache:page:* a TTL", diagnose.Works, "")
}

func TestOneListThatFillsTheServerIsToBeTrimmed(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "volatile-without-ttl", limited("6mb", diagnose.VolatileLRU), func(s *redistest.Server) {
		push(s, "audit:log", 7000, 1000)
	})
	report := s.check()
	wantNoTTLOffered(t, report)
	fixSaying(t, s.finding(report), "trim audit:log")
	wantVerdict(t, s.finding(report), "allkeys-lru", diagnose.Conditional, "audit:log is evicted whole")
}

func TestTTLsThatWouldNotFitAreUnsafe(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "missing-ttl", nil, func(s *redistest.Server) {
		setStrings(s, 100_000, "flag:%d", 1)
		fillTo(s, 0.85)
	})
	s.cache = globs("flag:*")
	applytest.Fix(t, wantVerdict(t, s.finding(s.check()), "Give flag:* a TTL", diagnose.Unsafe, "writes are refused"), s.Server)
	if rulestest.SetKeys(s.Server, 1, "flag:new:%d") == 0 {
		t.Error("the server still takes writes")
	}
}

func TestHashesWhoseFieldsExpireAreNotALeak(t *testing.T) {
	t.Parallel()
	build := redistest.Find(t, "a server with HEXPIRE", func(b redistest.Build) bool { return !b.IsValkey() && b.AtLeast(7, 4) })
	s := idleScene(t, build, "missing-ttl", nil, func(s *redistest.Server) {
		s.Load(1500, func(i int) []any { return []any{"HSET", fmt.Sprint("cart:", i), "a", rulestest.Text(1800)} })
		s.Load(1500, func(i int) []any { return []any{"HEXPIRE", fmt.Sprint("cart:", i), 30 * day, "FIELDS", 1, "a"} })
		fillTo(s, 0.93)
	})
	if report := s.check(); report.Finding("missing-ttl") != nil {
		t.Errorf("got %+v", report.Findings)
	}

	// The policy cannot evict them, but a TTL would cut their 30 days short.
	s.Do("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	wantNoTTLOffered(t, s.check())

	s.Do("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", 0)
	setStrings(s.Server, 800, "export:%d", 7000)
	fillTo(s.Server, 0.8)
	finding := s.finding(s.check())
	if !slices.Equal(finding.Families, globs("export:*")) || strings.HasPrefix(finding.Evidence[0], "100%") {
		t.Errorf("got %+v", finding)
	}
}

func TestIdleTimesAreNotBelievedWhereReadsWentUnseen(t *testing.T) {
	t.Parallel()
	build, args := redistest.Builds(t)[0], limited("6mb", diagnose.VolatileLRU)
	coldKeys := func(s *redistest.Server) (cold bool, skipped string) {
		all := slices.DeleteFunc(rules.All(rules.Config{}), func(r *diagnose.Rule) bool { return r.ID != "cold-keys" })
		report := diagnose.Run(all, diagnose.Options{}, rulestest.Examine(t, s))
		return len(report.Findings) > 0, fmt.Sprint(report.Skipped)
	}
	wantDoubt := func(s *redistest.Server, phrase string) {
		t.Helper()
		if cold, skipped := coldKeys(s); cold || !strings.Contains(skipped, phrase) {
			t.Errorf("cold keys: %t, skipped: %s; want %q", cold, skipped, phrase)
		}
	}
	primary := build.Start(t, args...)
	rulestest.SetIdle(primary, 2000, "product:%d", 30*day)
	if cold, skipped := coldKeys(primary); !cold {
		t.Fatalf("the primary's own idle times are not believed: %s", skipped)
	}
	wantDoubt(build.Start(t, append(slices.Clone(args), "--dir", primary.Dir, "--dbfilename", path.Base(primary.Save()))...), "loaded from a file")

	replica := primary.StartReplica(args...)
	replica.Do("REPLICAOF", "NO", "ONE")
	wantDoubt(replica, "has been a replica")

	primary.Do("CONFIG", "SET", "rdb-key-save-delay", time.Second.Microseconds())
	redistest.Eventually(t, "a save starts", func() bool { return primary.Client.BgSave(t.Context()).Err() == nil })
	wantDoubt(primary, "a save is running")
	primary.Do("FLUSHALL") // It ends the child.
}

func TestSafetyNeedsNoReplay(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "missing-ttl", limited("5mb", diagnose.NoEviction), func(s *redistest.Server) {
		sidekiqQueue(s)
		setStrings(s, 1000, "page:%d", 7000)
	})
	finding := s.finding(diagnose.Run(rules.All(rules.Config{}), diagnose.Options{}, s.examine()))
	wantVerdict(t, finding, "allkeys-lru", diagnose.Unsafe, "queue:default (Sidekiq queue)")
}

func TestStateIsOfferedNoTTL(t *testing.T) {
	anyServer := func(redistest.Build) bool { return true }
	for _, c := range []struct {
		name string
		fits func(redistest.Build) bool
		load func(*redistest.Server)
	}{
		{"BullMQ flows", anyServer, func(s *redistest.Server) {
			s.Do("SET", "bull:video:id", 1000)
			s.Do("HSET", "bull:video:meta", "opts.maxLenEvents", 10000)
			s.Load(1000, func(i int) []any { return rulestest.Command("HSET bull:video:%d data {}", i) })
			s.Load(1000, func(i int) []any {
				return rulestest.Command("SADD bull:video:%d:dependencies %s", i, rulestest.Text(1000))
			})
			s.Load(1000, func(i int) []any {
				return rulestest.Command("HSET bull:video:%d:processed child %s", i, rulestest.Text(2000))
			})
		}},
		{"Celery's priority queues", anyServer, func(s *redistest.Server) {
			for i := range 12 {
				push(s, fmt.Sprintf("%s\x06\x16%d", []string{"emails", "video", "billing", "search"}[i/3], 3+i%3*3), 300, 1000)
			}
		}},
		{"sessions", anyServer, func(s *redistest.Server) {
			s.Load(1500, func(i int) []any { return []any{"SET", "session:" + rulestest.Hex(i), rulestest.Text(2000)} })
		}},
		{"vector sets", func(b redistest.Build) bool { return !b.IsValkey() && b.AtLeast(8, 0) }, func(s *redistest.Server) {
			s.Load(4000, func(i int) []any {
				return rulestest.Command("VADD embedding:%d VALUES 3 %d %d 1 e%d", i%100, i%7, i%13, i)
			})
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := idleScene(t, redistest.Find(t, "a server with "+c.name, c.fits), "", nil, c.load)
			fillTo(s.Server, 0.93)
			report := s.check()
			wantNoTTLOffered(t, report)
			for _, finding := range report.Findings {
				for _, fix := range finding.Fixes {
					if strings.Contains(fix.Summary, "allkeys") && fix.Verdict != diagnose.Unsafe || strings.Contains(fix.Outcome, "session:") && !strings.Contains(fix.Outcome, "session:*") {
						t.Errorf("%s is %s: %s", fix.Summary, fix.Verdict, fix.Outcome)
					}
				}
			}
		})
	}
}

func TestARoomyServerIsNotToldToDropDataOfUnknownRole(t *testing.T) {
	t.Parallel()
	s := idleScene(t, redistest.Builds(t)[0], "cold-keys", limited("100mb", diagnose.NoEviction), func(s *redistest.Server) {
		rulestest.SetIdle(s, 3000, "order:%d", 40*day)
	})
	s.thresholds = map[string]float64{"severity.warning-used": 1 << 20}
	recommended := func() bool {
		finding := s.finding(s.check())
		if finding.Severity != diagnose.Warning {
			t.Fatalf("got %+v", finding)
		}
		return slices.ContainsFunc(finding.Fixes, func(fix diagnose.Fix) bool { return fix.Recommended })
	}
	if recommended() {
		t.Error("a fix is recommended that loses orders")
	}
	if s.cache = globs("order:*"); !recommended() {
		t.Error("no fix is recommended for a declared cache")
	}
}
