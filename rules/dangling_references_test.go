package rules

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func entryName(i int) string { return "shop:page:" + rulestest.Hex(i) }

// loadTags lists each of so many entries in two tag sets. The first few entries exist.
func loadTags(s *redistest.Server, entries, live int) {
	s.Load(2*entries, func(i int) []any {
		if i < entries {
			return []any{"SADD", "shop:tags:all-pages", entryName(i)}
		}
		return []any{"SADD", fmt.Sprint("shop:tags:product:", i%300), entryName(i - entries)}
	})
	s.Load(live, func(i int) []any { return []any{"SET", entryName(i), rulestest.Kilobyte, "EX", hour + i} })
	rulestest.Crowd(s)
}

func TestTagSetsThatListExpiredKeys(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		loadTags(s, 30_000, 1000)
		s.Do("SADD", "shop:tags:all-pages", "not a page")
		suspected := wantOnly(t, check(t, s), idDanglingReferences, diagnose.Warning, "seem to name keys that are gone", "--read-members")
		if slices.ContainsFunc(suspected.Fixes, func(f diagnose.Fix) bool { return f.Verdict == diagnose.Works }) {
			t.Error(findingText(suspected))
		}
		var fix diagnose.Fix
		for _, report := range reportsWithMembers(t, s) {
			finding := wantOnly(t, report, idDanglingReferences, diagnose.Warning, "% of the ids in shop:tags:")
			var percent float64
			if _, err := fmt.Sscanf(finding.Title, "%f", &percent); err != nil || math.Abs(percent-96.7) > 2.5 {
				t.Errorf("96.7%% are gone: %s", finding.Title)
			}
			if role := report.Roles.Of(finding.Families[0]); role.Role != diagnose.RoleState {
				t.Errorf("the sets are %+v", role)
			}
			fix = wantVerdict(t, finding, "Prune", diagnose.Conditional)
			if !strings.Contains(fix.Conditions[0], "no other server holds") {
				t.Errorf("keys on another server are not ruled out, but the conditions are %q", fix.Conditions)
			}
		}
		applytest.Fix(t, fix, s)
		all, _ := s.Do("SCARD", "shop:tags:all-pages").Int()
		byProduct, _ := s.Do("EVAL", "local n=0 for _,k in ipairs(redis.call('KEYS','shop:tags:product:*')) do n=n+redis.call('SCARD',k) end return n", 0).Int()
		if pages := countKeys(s, "shop:page:*"); all != 1001 || byProduct != 1000 || pages != 1000 {
			t.Errorf("left %d and %d ids, and %d pages", all, byProduct, pages)
		}
		wantQuiet(t, checkMembers(t, s), idDanglingReferences)
	})
}

func TestAnIndexOfIDsIsPrunedOnlyOnACondition(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	rulestest.Grow(s, "ZADD", "uploads:index", 40_000, func(i int) []any { return []any{i, rulestest.UUID(i)} })
	s.Load(2000, func(i int) []any { return []any{"HSET", "upload:" + rulestest.UUID(i) + ":meta", "size", i} })
	rulestest.Crowd(s)
	var fix diagnose.Fix
	for _, report := range reportsWithMembers(t, s) {
		fix = wantVerdict(t, wantOnly(t, report, idDanglingReferences, diagnose.Warning, "of the ids in uploads:index"), "Prune", diagnose.Conditional)
	}
	applytest.Fix(t, fix, s)
	if left, _ := s.Do("ZCARD", "uploads:index").Int(); left != 2000 {
		t.Errorf("%d ids are left", left)
	}
}

func TestIndexesQueuesSessionsAndStreamsInNormalUse(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	s := redistest.Start(t, "--maxmemory-policy", "volatile-lru")
	s.Load(3000, func(i int) []any {
		return []any{"SET", "session:" + rulestest.Hex(i), rulestest.Text(400), "EX", hour + i}
	})
	// Rankings and feeds name rows of a database, of which only a few are cached.
	rulestest.Grow(s, "ZADD", "products:popular", 8000, func(i int) []any { return []any{i, i} })
	s.Load(300, func(i int) []any { return []any{"SET", fmt.Sprint("product:", i), rulestest.Kilobyte, "EX", hour + i} })
	s.Load(2000, func(i int) []any { return []any{"HSET", fmt.Sprint("order:", i), "items", rulestest.Text(300)} })
	rulestest.Grow(s, "RPUSH", "orders:pending", 40, func(i int) []any { return []any{i} })
	s.Load(200, func(i int) []any { return []any{"HSET", "job:" + rulestest.UUID(i), "args", rulestest.Text(300)} })
	rulestest.Grow(s, "RPUSH", "jobs:waiting", 200, func(i int) []any { return []any{rulestest.UUID(i)} })
	loadStream(s, 6000, 100, "MAXLEN ~ 2000")
	onEachEntry(s, 6000, "XACK orders billing")
	loadTags(s, 6000, 5500)
	for _, report := range append(reportsWithMembers(t, s), check(t, s)) {
		wantHealthy(t, report)
		for _, rule := range []string{idDanglingReferences, idOrphanedKeys, idPiledUpWork, idStreamGrowth} {
			wantQuiet(t, report, rule)
		}
	}
}

// nearlyFill leaves the server 92% full.
func nearlyFill(s *redistest.Server) {
	rulestest.Settle(s)
	s.Do("CONFIG", "SET", "maxmemory", s.InfoInt("used_memory")*100/92)
}

func TestIDsThatMayBeMeantToOutliveTheirKeys(t *testing.T) {
	t.Parallel()
	for name, member := range map[string]string{"imports:done": "import:", "imports:processed": "", "customer:7:imports": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			rulestest.Grow(s, "SADD", name, 40_000, func(i int) []any { return []any{member + rulestest.UUID(i)} })
			s.Load(2000, func(i int) []any { return []any{"SET", "import:" + rulestest.UUID(i), i, "EX", hour + i} })
			rulestest.Crowd(s)
			for _, report := range append(reportsWithMembers(t, s), check(t, s)) {
				wantQuiet(t, report, idDanglingReferences)
			}
			nearlyFill(s)
			wantVerdict(t, wantOnly(t, checkMembers(t, s), idDanglingReferences, diagnose.Warning, "must not be pruned"), "Prune", diagnose.Conditional)
		})
	}
}

func TestSerializedIDsOfSessionsThatHaveEnded(t *testing.T) {
	t.Parallel()
	for name, format := range map[string]string{"json": `"%s"`, "java": "\xac\xed\x00\x05t\x00$%s"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			rulestest.Grow(s, "SADD", "user:7:sessions", 40_000, func(i int) []any { return []any{fmt.Sprintf(format, rulestest.UUID(i))} })
			s.Do("SADD", "user:7:sessions", "bare")
			s.Load(2000, func(i int) []any { return []any{"SET", "session:" + rulestest.UUID(i), i, "EX", hour + i} })
			rulestest.Crowd(s)
			wantOnly(t, check(t, s), idDanglingReferences, diagnose.Warning, "seem to name keys that are gone")
			var fix diagnose.Fix
			for _, report := range reportsWithMembers(t, s) {
				fix = wantFix(t, wantOnly(t, report, idDanglingReferences, diagnose.Warning, "% of the ids in user:"), "Prune")
			}
			applytest.Fix(t, fix, s)
			if left, _ := s.Do("SCARD", "user:7:sessions").Int(); left != 2001 {
				t.Errorf("%d members are left", left)
			}
		})
	}
}

func TestAnIndexOfKeysOnOtherShards(t *testing.T) {
	t.Parallel()
	const shards, pages = 3, 45_000
	var servers []*redistest.Server
	for shard := range shards {
		s := redistest.Start(t)
		s.Load(pages/shards, func(i int) []any { return []any{"SET", entryName(i*shards + shard), i, "EX", hour + i} })
		servers = append(servers, s)
	}
	rulestest.Grow(servers[0], "SADD", "shop:index", pages, func(i int) []any { return []any{entryName(i)} })
	for _, members := range []bool{false, true} {
		var nodes []*diagnose.Evidence
		for _, s := range servers {
			rulestest.Crowd(s)
			nodes = append(nodes, rulestest.Examine(t, s, func(o *live.Options) { o.ReadMembers = members }))
		}
		wantFinding(t, judge(nodes[0]), idDanglingReferences, diagnose.Warning)
		wantQuiet(t, judge(nodes...), idDanglingReferences)
	}
}

func TestIDsThatOtherServersCouldHoldAreNotProvedDead(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	loadTags(s, 30_000, 0)
	// One of four servers, over which the client spreads the pages.
	s.Do("CONFIG", "SET", "maxmemory", 0)
	s.Load(7500, func(i int) []any { return []any{"SET", entryName(4 * i), "page", "EX", hour + i} })
	rulestest.Crowd(s)
	wantVerdict(t, wantFinding(t, checkMembers(t, s), idDanglingReferences, diagnose.Warning), "Prune", diagnose.Conditional)
}
