package embeddedsim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules"
)

// incident is one of the demo's, built small on a real server.
type incident struct {
	rule   string
	args   []string
	build  func(*redistest.Server)
	writes []writes
	// futile is a setting that is added to the rule's own fixes, so that one of them must fail.
	futile string
	// settled, if set, says when a fix that works has had time to.
	settled func(*redistest.Server) bool
}

func fill(server *redistest.Server, prefix string, keys, size int, options ...any) {
	value := strings.Repeat("v", size)
	server.Load(keys, func(i int) []any { return append([]any{"SET", fmt.Sprint(prefix, i), value}, options...) })
}

const sessions = 10_000

var incidents = []incident{
	{
		rule: "volatile-without-ttl", args: []string{"--maxmemory", "12mb", "--maxmemory-policy", "volatile-lru"},
		build: func(s *redistest.Server) {
			s.Do("RPUSH", "queue:mailers", "job")
			s.Do("SADD", "queues", "mailers")
			fill(s, "render:9", 1500, 8000)
		},
		writes: []writes{{prefix: "render:", perSecond: 100, size: 8000}},
		futile: "maxmemory-policy=volatile-lfu",
	},
	{
		rule: "evicted-before-expiry", args: []string{"--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"},
		build:  func(s *redistest.Server) { fill(s, "response:9", 5000, 1700, "EX", 3600) },
		writes: []writes{{prefix: "response:", perSecond: 400, size: 1700, ttl: time.Hour}},
		futile: "active-expire-effort=10",
	},
	{
		rule: "expired-backlog", args: []string{"--maxmemory", "32mb"},
		build: func(s *redistest.Server) {
			fill(s, "session:", sessions, 10, "EX", 86400)
			fill(s, "report:", 100, 200*kib, "PX", 1)
			s.Clock.Advance(2 * time.Millisecond)
		},
		futile:  "maxmemory-samples=10",
		settled: func(s *redistest.Server) bool { keys, _ := s.Do("DBSIZE").Int(); return keys == sessions },
	},
	{
		rule: "expiry-storm",
		build: func(s *redistest.Server) {
			due := s.Clock.Now().Add(time.Hour).Unix()
			s.Do("EVAL", "for i = 1, 5000 do redis.call('SET', 'price:' .. i, 'v') redis.call('EXPIREAT', 'price:' .. i, ARGV[1]) end", 0, due)
		},
		futile: "hz=100",
	},
}

// smallRules are the real rules, with a storm small enough to load quickly.
func smallRules(t *testing.T) []*diagnose.Rule {
	var config rules.Config
	for _, name := range []string{"expiry-storm.keys", "expiry-storm.info-keys"} {
		if err := config.SetThreshold(name, "3000"); err != nil {
			t.Fatal(err)
		}
	}
	return rules.All(config)
}

func (in incident) start(t *testing.T, build redistest.Build) (*redistest.Server, *writer) {
	server := build.StartVirtual(t, in.args...)
	in.build(server)
	return server, startWriter(server, in.writes...)
}

func (in incident) check(t *testing.T, server *redistest.Server) *diagnose.Report {
	return diagnose.Run(smallRules(t), diagnose.Options{Cache: []string{"render:*"}}, examine(t, server, time.Duration(len(in.writes))*time.Second))
}

func (in incident) present(report *diagnose.Report) bool {
	finding := report.Finding(in.rule)
	return finding != nil && finding.Severity >= diagnose.Warning
}

// judged returns the incident's fixes with their verdicts, and the port that their commands name.
func (in incident) judged(t *testing.T, build redistest.Build) (fixes []diagnose.Fix, port int) {
	server, _ := in.start(t, build)
	defer server.Kill()
	report, port := in.check(t, server), server.Port
	if !in.present(report) {
		t.Fatalf("no %s among %+v", in.rule, report.Findings)
	}
	finding := report.Finding(in.rule)
	name, value, _ := strings.Cut(in.futile, "=")
	finding.Fixes = append(finding.Fixes, diagnose.Fix{
		Summary: in.futile, Commands: []string{fmt.Sprintf("redis-cli -h 127.0.0.1 -p %d CONFIG SET %s %s", port, name, value)},
		Changes: []diagnose.Change{{Kind: diagnose.SetSetting, Setting: name, Value: value}},
	})
	if err := embeddedsim.Judge(t.Context(), report, smallRules(t), embeddedsim.Options{}); err != nil {
		t.Fatal(err)
	}
	return finding.Fixes, port
}

// try builds the incident anew, since the check freed what had expired, and applies the fix as printed.
func (in incident) try(t *testing.T, build redistest.Build, fix diagnose.Fix, port int) {
	server, w := in.start(t, build)
	var lines []string
	for _, line := range fix.Commands {
		lines = append(lines, strings.ReplaceAll(line, fmt.Sprint("-p ", port), fmt.Sprint("-p ", server.Port)))
	}
	if change := fix.Changes[0]; change.NeedsWriter() {
		// The fix says to have the writer set the TTL too.
		w.setTTL(change.Duration)
	}
	fix.Commands = lines
	applytest.Fix(t, fix, server)

	if fix.Verdict == diagnose.Fails {
		server.Clock.Advance(2 * time.Second)
		if !in.present(in.check(t, server)) {
			t.Errorf("%s is gone after a fix that fails", in.rule)
		}
		return
	}
	if in.settled != nil {
		// This finding also passes by itself, so the fix has to beat a server that is left alone.
		untreated, _ := in.start(t, build)
		untreated.Clock.Advance(2 * advanceUntil(t, server, "the fix has had its effect", func() bool { return in.settled(server) }))
		if in.settled(untreated) || in.present(in.check(t, server)) {
			t.Errorf("%s stays, or went not twice as soon as without the fix", in.rule)
		}
		return
	}
	// It must be gone, and stay gone while the load goes on.
	gone := 0
	advanceUntil(t, server, in.rule+" is gone three times running", func() bool {
		if gone++; in.present(in.check(t, server)) {
			gone = 0
		}
		return gone == 3
	})
}

func TestVerdictsHoldOnServers(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		for _, in := range incidents {
			t.Run(in.rule, func(t *testing.T) { in.verify(t, build) })
		}
	})
}

func (in incident) verify(t *testing.T, build redistest.Build) {
	fixes, port := in.judged(t, build)
	if fixes[0].Verdict != diagnose.Works {
		t.Errorf("the first fix, %s, is %s", fixes[0].Summary, fixes[0].Verdict)
	}
	if !slices.ContainsFunc(fixes, func(fix diagnose.Fix) bool { return fix.Summary == in.futile && fix.Verdict == diagnose.Fails }) {
		t.Errorf("%s does not fail", in.futile)
	}
	for _, fix := range fixes {
		t.Logf("%s: %s, %s", fix.Summary, fix.Verdict, fix.Outcome)
		if fix.Verdict == diagnose.Works || fix.Verdict == diagnose.Fails {
			t.Run(fix.Summary, func(t *testing.T) { in.try(t, build, fix, port) })
		}
	}
}
