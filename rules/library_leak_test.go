package rules

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestACeleryQueueThatFillsTheServer(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, "--maxmemory", "10mb", "--maxmemory-policy", "volatile-ttl")
	s.Do("SADD", "_kombu.binding.celery", "celery")
	if s.Load(12000, func(int) []any { return []any{"LPUSH", "celery", rulestest.Text(1000)} }) == 0 {
		t.Fatal("no write was refused")
	}
	finding := wantCause(t, check(t, s), idLibraryLeak, diagnose.Critical, "drain the queue", "Celery queue celery", idVolatileWithoutTTL)
	for _, fix := range finding.Fixes {
		if strings.Contains(fix.Summary, "Give celery") {
			t.Errorf("a TTL would lose every task:\n%s", findingText(finding))
		}
	}
}

func loadSidekiq(s *redistest.Server) {
	job := func(i int) string {
		return `{"class":"MailJob","jid":"` + rulestest.Hex(i) + `","args":["` + rulestest.Text(150) + `"]}`
	}
	for _, queue := range []string{"default", "mailers"} {
		s.Do("SADD", "queues", queue)
		rulestest.Grow(s, "LPUSH", "queue:"+queue, 1500, func(i int) []any { return []any{job(i)} })
	}
	for set, jobs := range map[string]int{"retry": 300, "schedule": 4000, "dead": 1000} {
		rulestest.Grow(s, "ZADD", set, jobs, func(i int) []any { return []any{1_700_000_000 + i, job(i)} })
	}
	s.Do("MSET", "stat:processed", 91234, "stat:failed", 120)
	s.Load(700, func(i int) []any {
		return rulestest.Command("SET stat:%s:2025-%02d-%02d 12345 EX %d", []string{"processed", "failed"}[i%2], 1+i/2%12, 1+i/24, 5*365*day-i*day/2)
	})
}

func loadCelery(s *redistest.Server, resultTTL int) {
	s.Do("SADD", "_kombu.binding.celery", "celery\x06\x16\x06\x16celery")
	rulestest.Grow(s, "LPUSH", "celery", 400, func(int) []any { return []any{rulestest.Text(900)} })
	rulestest.Grow(s, "HSET", "unacked", 20, func(i int) []any { return []any{rulestest.UUID(i), rulestest.Text(900)} })
	result := func(i int) string { return "celery-task-meta-" + rulestest.UUID(i) }
	s.Load(4000, func(i int) []any { return []any{"SET", result(i), rulestest.Text(1000)} })
	if resultTTL > 0 {
		rulestest.Expire(s, 4000, resultTTL, result)
	}
}

func loadSpringSessions(s *redistest.Server, deadPerUser int) {
	const users = 1000
	session := func(i int) string { return "spring:session:sessions:" + rulestest.UUID(i) }
	s.Load(users, func(i int) []any {
		return []any{"HSET", session(i), "sessionAttr:SPRING_SECURITY_CONTEXT", rulestest.Text(1200)}
	})
	rulestest.Expire(s, users, hour, session)
	for user := range users {
		index := fmt.Sprintf("spring:session:index:org.springframework.session.FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME:user%d", user)
		rulestest.Grow(s, "SADD", index, 1+deadPerUser, func(i int) []any { return []any{rulestest.UUID(user + i*users)} })
	}
}

func TestLibraryLeaksNameTheLibrarysOwnSetting(t *testing.T) {
	redistest.Slow(t)
	for _, c := range []struct {
		name    string
		load    func(*redistest.Server)
		fix     string
		phrases []string
	}{
		{"Bull keeps completed jobs", func(s *redistest.Server) { loadBullJobs(s, "bull:mail:", 4000, "completed") },
			"removeOnComplete", []string{"bull:mail:*", "finished jobs"}},
		{"Bull under a prefix of the application's", func(s *redistest.Server) { loadBullJobs(s, "shop:mail:", 4000, "failed") },
			"removeOnFail", []string{"shop:mail:*"}},
		{"Bull jobs that wait are a backlog", func(s *redistest.Server) { loadBullJobs(s, "bull:mail:", 4000, "wait") },
			"workers", []string{"bull:mail:wait", "piling up"}},
		{"BullMQ copies results into its event stream", func(s *redistest.Server) {
			loadBullJobs(s, "bull:render:", 10, "completed")
			s.Load(1000, func(i int) []any {
				return rulestest.Command("XADD bull:render:events MAXLEN ~ 10000 * event completed jobId %d returnvalue %s", i, rulestest.Text(5000))
			})
		}, "streams.events.maxLen", []string{"bull:render:events"}},
		{"Sidekiq keeps batch failures for a month", func(s *redistest.Server) {
			loadSidekiq(s)
			key := func(i int) string { return "b-" + batchID(i) + "-failinfo" }
			s.Load(20000, func(i int) []any { return []any{"HSET", key(i % 500), rulestest.Hex(i)[:24], rulestest.Text(200)} })
			rulestest.Expire(s, 500, 30*day, key)
		}, "Stop the failing jobs", []string{"-failinfo", "30 days"}},
		{"RQ keeps failed jobs for a year", func(s *redistest.Server) {
			job := func(i int) string { return "rq:job:" + rulestest.UUID(i) }
			s.Load(2050, func(i int) []any { return []any{"HSET", job(i), "data", rulestest.Text(2500)} })
			rulestest.Expire(s, 2000, 365*day, job)
			rulestest.Grow(s, "ZADD", "rq:failed:convert", 2000, func(i int) []any { return []any{i, rulestest.UUID(i)} })
			rulestest.Grow(s, "RPUSH", "rq:queue:convert", 50, func(i int) []any { return []any{rulestest.UUID(2000 + i)} })
		}, "failure_ttl", []string{"rq:job:*", "365 days"}},
		{"a few Celery reply lists hide among many keys", func(s *redistest.Server) {
			s.Load(30000, func(i int) []any { return rulestest.Command("SET seen:%d x EX %d", i, hour+i) })
			for list := range 22 {
				rulestest.Grow(s, "LPUSH", rulestest.UUID(list)+".reply.celery.pidbox", 300, func(int) []any { return []any{rulestest.Text(1000)} })
			}
		}, "--without-mingle", []string{"*.reply.celery.pidbox", "22 "}},
		{"Celery results never expire", func(s *redistest.Server) { loadCelery(s, 0) }, "result_expires", []string{"celery-task-meta-*"}},
		{"unique-job locks are left behind", func(s *redistest.Server) {
			loadSidekiq(s)
			s.Load(15000, func(i int) []any {
				return rulestest.Command("RPUSH uniquejobs:%s:AVAILABLE %s", rulestest.Hex(i), rulestest.Hex(i)[:24])
			})
			s.Load(15000, func(i int) []any {
				return rulestest.Command("HSET uniquejobs:%s:GRABBED %s 1", rulestest.Hex(i), rulestest.Hex(i)[:24])
			})
		}, "lock_ttl", []string{"uniquejobs:*:AVAILABLE", "uniquejobs:*:GRABBED"}},
		{"Laravel tag sets outlive their values", func(s *redistest.Server) {
			s.Load(500, func(i int) []any {
				return rulestest.Command("SET laravel_cache:%s %s EX %d", rulestest.Hex(i), rulestest.Text(500), hour+i)
			})
			for tag := range 10 {
				rulestest.Grow(s, "SADD", "laravel_cache:"+rulestest.Hex(tag)[:22]+":standard_ref", 10000, func(i int) []any { return []any{"laravel_cache:" + rulestest.Hex(i)} })
			}
		}, "cache:prune-stale-tags", []string{":standard_ref"}},
		{"a cacheops set whose TTL is always renewed", func(s *redistest.Server) {
			s.Load(500, func(i int) []any {
				return rulestest.Command("SET q:%s %s EX %d", rulestest.Hex(i), rulestest.Text(500), hour+i)
			})
			rulestest.Grow(s, "SADD", "conj:shop_product:active=true", 60000, func(i int) []any { return []any{"q:" + rulestest.Hex(i)} })
			s.Do("EXPIRE", "conj:shop_product:active=true", hour)
		}, "reapconjs", []string{"conj:shop_product:active=true"}},
		{"Spring Session misses expiry events", func(s *redistest.Server) { loadSpringSessions(s, 100) },
			"expiry events", []string{"spring:session:index:", "notify-keyspace-events Egx"}},
		{"Redisson expires entries from the client", func(s *redistest.Server) {
			rulestest.Grow(s, "HSET", "prices", 20000, func(i int) []any { return []any{i, rulestest.Text(150)} })
			rulestest.Grow(s, "ZADD", "redisson__timeout__set:{prices}", 20000, func(i int) []any { return []any{1_500_000_000_000 + i, i} })
		}, "plain keys with a TTL", []string{"prices", "RMapCache"}},
		{"Django caches for ever", func(s *redistest.Server) {
			s.Load(4000, func(i int) []any { return rulestest.Command("SET :1:product_%d %s", i, rulestest.Text(1000)) })
		}, "TIMEOUT", []string{":1:product_*"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			c.load(s)
			rulestest.Crowd(s)
			liveAndSaved(t, s, func(t *testing.T, report *diagnose.Report) {
				wantCause(t, report, idLibraryLeak, diagnose.Warning, c.fix, c.phrases...)
			})
		})
	}
}

// batchID has the form of Sidekiq's: 14 characters of URL-safe base64.
func batchID(i int) string {
	random, _ := hex.DecodeString(rulestest.Hex(i))
	return base64.RawURLEncoding.EncodeToString(random[:10])
}

func TestHealthyLibrariesGetNoWarning(t *testing.T) {
	redistest.Slow(t)
	for name, load := range map[string]func(*redistest.Server){
		"Sidekiq":        loadSidekiq,
		"Celery":         func(s *redistest.Server) { loadCelery(s, day) },
		"Bull's delayed": func(s *redistest.Server) { loadBullJobs(s, "bull:mail:", 4000, "delayed") },
		"Spring Session": func(s *redistest.Server) { loadSpringSessions(s, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t, "--maxmemory", "64mb")
			load(s)
			rulestest.Settle(s)
			healthy := func(t *testing.T, report *diagnose.Report) {
				wantHealthy(t, report)
				wantQuiet(t, report, idLibraryLeak)
				wantQuiet(t, report, idEvictableQueue)
			}
			t.Run("roomy", func(t *testing.T) { liveAndSaved(t, s, healthy) })
			rulestest.Crowd(s)
			t.Run("three quarters full", func(t *testing.T) { liveAndSaved(t, s, healthy) })
		})
	}
}

func TestJobsAndLocksAreNeverSweptByALeaksFix(t *testing.T) {
	s := redistest.Start(t)
	loadBullJobs(s, "bull:mail:", 4000, "completed")
	rulestest.Crowd(s)
	for _, fix := range wantFinding(t, check(t, s), idLibraryLeak, diagnose.Warning).Fixes {
		if fix.NeedsPlan() {
			t.Errorf("%q would touch waiting jobs", fix.Summary)
		}
	}
}

func TestExpiringOldResultsEndsTheLeak(t *testing.T) {
	s := redistest.Start(t)
	loadCelery(s, 0)
	rulestest.Crowd(s)
	applytest.Fix(t, wantFix(t, wantFinding(t, check(t, s), idLibraryLeak, diagnose.Warning), "Give celery-task-meta-*"), s)
	wantQuiet(t, check(t, s), idLibraryLeak)
	if ttl := s.Do("TTL", "celery").Val(); ttl != int64(-1) {
		t.Errorf("the queue was given a TTL of %v", ttl)
	}
}

func TestAQueueThatFillsTheServerIsDrainedOnce(t *testing.T) {
	t.Parallel()
	s := rulestest.StartLimited(t, redistest.Builds(t)[0], "6mb", diagnose.VolatileLRU)
	s.Do("SADD", "_kombu.binding.celery", "celery")
	s.Load(7000, func(int) []any { return []any{"LPUSH", "celery", rulestest.Kilobyte} })
	finding := wantOnly(t, check(t, s), idLibraryLeak, diagnose.Critical, "(memory-full)", "Raise maxmemory")
	drains := slices.DeleteFunc(slices.Clone(finding.Fixes), func(fix diagnose.Fix) bool { return !strings.Contains(fix.Summary, "drain") })
	if len(drains) != 1 {
		t.Errorf("want one fix that drains the queue:\n%s", findingText(finding))
	}
}

func TestRQJobsKeptForEver(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Load(5000, func(i int) []any { return []any{"HSET", "rq:job:" + rulestest.UUID(i), "data", rulestest.Kilobyte} })
	rulestest.Crowd(s)
	e := rulestest.Examine(t, s)
	wantOnly(t, judge(e), idLibraryLeak, diagnose.Warning, "wait in no queue", "result_ttl")
	e.Keyspace.AllNamesSeen = false
	wantOnly(t, judge(e), idLibraryLeak, diagnose.Warning, "a queue that was not seen")

	rulestest.Grow(s, "RPUSH", "rq:queue:default", 5000, func(i int) []any { return []any{rulestest.UUID(i)} })
	report := check(t, s)
	wantOnly(t, report, idLibraryLeak, diagnose.Warning, "piling up")
	if text := reportText(report); strings.Contains(text, "wait in no queue") {
		t.Errorf("these jobs are waiting:\n%s", text)
	}
}

func TestAHistoryOfJobsThatIsTrimmedAlready(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	for _, queue := range []string{"mail", "sms", "pdf"} {
		loadBullJobs(s, "bull:"+queue+":", 1000, "completed")
	}
	rulestest.Crowd(s)
	wantQuiet(t, judge(rulestest.Saved(t, s)), idLibraryLeak)

	s.Do("CONFIG", "SET", "maxmemory", 0)
	loadBullJobs(s, "bull:video:", 4321, "completed")
	rulestest.Crowd(s)
	wantFinding(t, judge(rulestest.Saved(t, s)), idLibraryLeak, diagnose.Warning, "finished jobs")
}
