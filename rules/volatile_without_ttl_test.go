package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

func TestACacheWithoutTTLsBesideBullUnderAVolatilePolicy(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, "--maxmemory", "10mb", "--maxmemory-policy", "volatile-lru")
	loadBullJobs(s, "bull:subscriptions:", 20, "wait")
	if s.Load(12000, func(i int) []any { return []any{"SET", "Patient/" + rulestest.UUID(i), rulestest.Text(1000)} }) == 0 {
		t.Fatal("no write was refused")
	}
	finding := wantCause(t, check(t, s), idVolatileWithoutTTL, diagnose.Critical, "Give Patient/* a TTL", "Patient/*")
	if strings.Contains(finding.Fixes[0].Summary, "allkeys") {
		t.Errorf("the first fix would evict Bull's jobs:\n%s", findingText(finding))
	}
}

func TestNoConfigSetWhereConfigIsRefused(t *testing.T) {
	server := redistest.Start(t, "--rename-command", "CONFIG", "", "--maxmemory", "4mb", "--maxmemory-policy", "volatile-lru")
	rulestest.Fill(t, server, "render:%d:html")
	text := findingText(wantFinding(t, check(t, server), idVolatileWithoutTTL, diagnose.Critical, "maxmemory-policy allkeys-lru"))
	if strings.Contains(text, "CONFIG SET") {
		t.Error(text)
	}
}

func TestVolatileWithoutTTL(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := rulestest.StartLimited(t, build, "10mb", diagnose.VolatileLRU)
		rulestest.Fill(t, server, "render:%d:html")
		finding := wantOnly(t, check(t, server), idVolatileWithoutTTL, diagnose.Critical,
			"Nothing is left to evict", "render:*:html", "Writes are being refused", "maxmemory-policy allkeys-lru", "Raise maxmemory to 15 MiB", "Delete render:*:html")

		// The first fix is the quickest relief, and must be one.
		applytest.Fix(t, finding.Fixes[0], server)
		if refused := rulestest.SetKeys(server, 500, "render:9%d:page", "EX", hour); refused > 0 {
			t.Errorf("%d writes were refused after %q", refused, finding.Fixes[0].Summary)
		}
		applytest.Fix(t, wantFix(t, finding, "a TTL"), server)
		wantQuiet(t, check(t, server), idVolatileWithoutTTL)
	})
}

func TestVolatileWithoutTTLCountsBytes(t *testing.T) {
	setUp := func(smallOptions, largeOptions []any) *diagnose.Report {
		server := redistest.Start(t, "--maxmemory", "14mb", "--maxmemory-policy", "volatile-lru")
		server.Load(5000, func(i int) []any { return append([]any{"SET", fmt.Sprint("flag:", i), "on"}, smallOptions...) })
		server.Load(200, func(i int) []any {
			return append([]any{"SET", fmt.Sprint("report:", i), strings.Repeat(rulestest.Kilobyte, 40)}, largeOptions...)
		})
		return check(t, server)
	}
	wantOnly(t, setUp([]any{"EX", hour}, nil), idVolatileWithoutTTL, diagnose.Warning, "report:*")
	wantQuiet(t, setUp(nil, []any{"EX", hour}), idVolatileWithoutTTL)
}

func TestAQueueIsNotOfferedATTL(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "6mb", "--maxmemory-policy", "volatile-ttl")
	server.Do("SADD", "_kombu.binding.celery", "celery")
	server.Load(7000, func(int) []any { return []any{"RPUSH", "celery", rulestest.Kilobyte} })
	e := rulestest.Examine(t, server)
	rules := slices.DeleteFunc(All(Config{}), func(r *diagnose.Rule) bool { return r.Group != "core" })
	finding := wantOnly(t, diagnose.Run(rules, diagnose.Options{}, e), idVolatileWithoutTTL, diagnose.Critical, "drain celery")
	for _, fix := range finding.Fixes {
		if len(fix.Changes) > 0 && fix.Changes[0].Pattern == "celery" {
			t.Errorf("offered %q", fix.Summary)
		}
	}
	if cost := wantFix(t, finding, "allkeys-lru").Cost; !strings.Contains(cost, "That includes") {
		t.Errorf("the policy's cost does not name the queue: %s", cost)
	}
}

func TestTTLRulesOnPastedCounts(t *testing.T) {
	const full = "used_memory:4290000000 maxmemory:4294967296 maxmemory_policy:volatile-lru"
	wantOnly(t, judgeInfo(t, full, "db0:keys=900000,expires=0,avg_ttl=0"), idVolatileWithoutTTL, diagnose.Critical, "900k of 900k keys have no TTL")
	// The few keys with a TTL may be the large ones.
	wantOnly(t, judgeInfo(t, full, "db0:keys=900000,expires=900,avg_ttl=5000"), idVolatileWithoutTTL, diagnose.Warning, "sizes are unknown")
	wantHealthy(t, judgeInfo(t, full, "db0:keys=900000,expires=890000,avg_ttl=5000"))
	wantSkipped(t, judgeInfo(t, full), idVolatileWithoutTTL, "INFO keyspace")
	wantSkipped(t, judgeInfo(t, full), idMissingTTL, "INFO keyspace")
}

func TestPastEvictionsAreNotSymptomsOfAServerThatCannotEvict(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "5mb", "--maxmemory-policy", "volatile-lru")
	rulestest.ReadThrough(t, server, 6000, rulestest.Evenly(50_000), "EX", hour)
	rulestest.Fill(t, server, "render:%d:html")
	if finding := wantOnly(t, check(t, server), idVolatileWithoutTTL, diagnose.Critical); !slices.Equal(finding.Symptoms, []string{idMemoryFull}) {
		t.Errorf("symptoms: %v", finding.Symptoms)
	}
}

func TestKeysBarredByAnACLAreNotAMystery(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	s := rulestest.StartLimited(t, redistest.Builds(t)[0], "12mb", diagnose.VolatileLRU)
	rulestest.SetKeys(s, 100, "app:%d")
	rulestest.Fill(t, s, "other:%d")
	s.Do("ACL", "SETUSER", "default", "resetkeys", "~app:*")
	report := check(t, s)
	finding := wantOnly(t, report, idVolatileWithoutTTL, diagnose.Critical, "their sizes are unknown", "may read every key")
	if len(finding.Families) > 0 {
		t.Errorf("the few keys in reach are blamed: %v", finding.Families)
	}
	wantSkipped(t, report, idUnexplainedMemory, "out of reach")
}

func TestKeysThatTheUserKeepsAreNotCalledAQueue(t *testing.T) {
	t.Parallel()
	s := rulestest.StartLimited(t, redistest.Builds(t)[0], "6mb", diagnose.VolatileLRU)
	rulestest.Fill(t, s, "order:%d")
	report := diagnose.Run(All(Config{MustKeep: []string{"order:*"}}), diagnose.Options{}, rulestest.Examine(t, s))
	wantOnly(t, report, idVolatileWithoutTTL, diagnose.Critical, "keep less in order:*")
}
