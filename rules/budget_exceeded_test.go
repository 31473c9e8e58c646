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
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

func budgetReport(budgets Budgets, nodes ...*diagnose.Evidence) *diagnose.Report {
	only := slices.DeleteFunc(All(Config{Budgets: budgets}), func(r *diagnose.Rule) bool { return r.ID != idBudgetExceeded })
	return diagnose.Run(only, diagnose.Options{}, nodes...)
}

func budgetOf(budget Budget) Budgets { return Budgets{Limits: []Budget{budget}} }

func budgetFill(s *redistest.Server, format string, n int, more ...any) {
	s.Load(n, func(i int) []any {
		return append([]any{"SET", fmt.Sprintf(format, i), strings.Repeat("v", 100+i%7*50)}, more...)
	})
}

var budgetLimit = diagnose.Known[int64]

func TestBudgetsOnARealServer(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		budgetFill(s, "user:%d:profile", 1000, "EX", 7200)
		budgetFill(s, "user:%d:cart", 1000)
		budgetFill(s, "page:%d", 500, "EX", 600)
		// A snapshot made with no pattern must be judged like one made with them.
		for _, patterns := range [][]string{nil, {"user:*:profile", "user:*", "page:*", "gone:*"}} {
			e := livetest.Examine(t, s, live.Options{Patterns: patterns})
			for phrase, budget := range map[string]Budget{
				"user:* is over its budget of 1,999 keys":  {Family: "user:*", Keys: budgetLimit(1999)},
				"user:* is over its budget of 500 KiB":     {Family: "user:*", Bytes: budgetLimit(500 * kib)},
				"1,000 keys without one":                   {Family: "user:*", RequireTTL: true},
				"has TTLs longer than 1 h":                 {Family: "user:*:profile", RequireTTL: true, LongestTTL: time.Hour},
				"The server is over its budget of 1.0 MiB": {Bytes: budgetLimit(mib)},
				"* is over its budget of 2,499 keys":       {Family: "*", Keys: budgetLimit(2499)},
			} {
				wantFinding(t, budgetReport(budgetOf(budget), e), idBudgetExceeded, diagnose.Critical, phrase)
			}
			report := budgetReport(Budgets{Limits: []Budget{
				{Family: "user:*", Keys: budgetLimit(2000), Bytes: budgetLimit(mib)},
				{Family: "user:*:profile", Keys: budgetLimit(1000), RequireTTL: true},
				{Family: "page:*", RequireTTL: true, LongestTTL: 10 * time.Minute},
				{Family: "gone:*", Keys: budgetLimit(0), RequireTTL: true},
				{Bytes: budgetLimit(10 * mib), Keys: budgetLimit(2500)},
			}}, e)
			wantQuiet(t, report, idBudgetExceeded)
			if notes := strings.Join(report.Evidence.Notes, " "); strings.Count(notes, "matches no key") != 1 || !strings.Contains(notes, "gone:*") {
				t.Errorf("notes: %s", notes)
			}
		}
	})
}

func TestEntriesForOneFamilyGiveOneFinding(t *testing.T) {
	s := redistest.Start(t)
	budgetFill(s, "cart:%d", 300, "EX", 86400)
	report := budgetReport(Budgets{Limits: []Budget{
		{Family: "cart:*", Keys: budgetLimit(100)},
		{Family: "cart:*", RequireTTL: true, LongestTTL: time.Hour},
	}}, livetest.Examine(t, s, live.Options{}))
	if len(report.Findings) != 1 || len(report.Findings[0].Evidence) != 2 {
		t.Fatalf("got %+v", report.Findings)
	}
	wantFix(t, &report.Findings[0], "Give every key of cart:* a TTL of at most 1 h")
}

func TestBudgetPassesAfterItsFixOnEveryNode(t *testing.T) {
	servers := []*redistest.Server{redistest.Start(t), redistest.Start(t)}
	budgets := budgetOf(Budget{Family: "cart:*", RequireTTL: true, LongestTTL: time.Hour})
	look := func() *diagnose.Report {
		options := live.Options{Patterns: []string{"cart:*"}}
		return budgetReport(budgets, livetest.Examine(t, servers[0], options), livetest.Examine(t, servers[1], options))
	}
	budgetFill(servers[0], "cart:%d", 300)
	budgetFill(servers[1], "cart:%d", 300, "EX", 86400)
	fix := wantFix(t, wantFinding(t, look(), idBudgetExceeded, diagnose.Critical), "Give every key of cart:* a TTL")
	applytest.Fix(t, fix, servers...)
	wantQuiet(t, look(), idBudgetExceeded)
}

func TestBudgetGrowthOverABaseline(t *testing.T) {
	s := redistest.Start(t)
	budgetFill(s, "job:%d", 2000)
	budgetFill(s, "page:%d", 2000)
	baseline := livetest.Examine(t, s, live.Options{})
	budgetFill(s, "job:%d", 3000)
	e := livetest.Examine(t, s, live.Options{Patterns: []string{"job:*", "page:*"}})
	grown := func(budget Budget) *diagnose.Report { return budgetReport(Budgets{[]Budget{budget}, baseline}, e) }

	wantFinding(t, grown(Budget{Family: "job:*", GrowthShare: diagnose.Known(0.4)}), idBudgetExceeded, diagnose.Critical, "job:* grew by more than 40%")
	wantFinding(t, grown(Budget{GrowthBytes: budgetLimit(100 * kib)}), idBudgetExceeded, diagnose.Critical, "The server grew")
	wantQuiet(t, grown(Budget{Family: "job:*", GrowthShare: diagnose.Known(0.6)}), idBudgetExceeded)
	wantQuiet(t, grown(Budget{Family: "page:*", GrowthShare: diagnose.Known(0.1)}), idBudgetExceeded)
	wantSkipped(t, budgetReport(budgetOf(Budget{GrowthShare: diagnose.Known(0.1)}), e), idBudgetExceeded, "--baseline")
}

func TestBudgetThatCannotBeJudgedIsSkipped(t *testing.T) {
	s := redistest.Start(t)
	budgetFill(s, "page:%d", 1000)
	e := livetest.Examine(t, s, live.Options{})
	roomy := budgetOf(Budget{Family: "page:*", Bytes: budgetLimit(gib)})
	wantQuiet(t, budgetReport(roomy, e), idBudgetExceeded)

	blind, redacted := *e, *e
	blind.Keyspace, redacted.Source.Redaction = nil, "secret-x"
	wantSkipped(t, budgetReport(roomy, &blind), idBudgetExceeded, "no keys were looked at")
	wantSkipped(t, budgetReport(roomy, &redacted), idBudgetExceeded, "redacted")
	wantSkipped(t, budgetReport(roomy, e, &diagnose.Evidence{Unreachable: "timeout"}), idBudgetExceeded, "could not be examined")
	wantSkipped(t, budgetReport(Budgets{[]Budget{{Family: "page:*", GrowthBytes: budgetLimit(gib)}}, &blind}, e), idBudgetExceeded, "in the baseline")
	wantQuiet(t, budgetReport(budgetOf(Budget{Bytes: budgetLimit(gib), Keys: budgetLimit(1000)}), &blind), idBudgetExceeded)

	// 111 keys match, in a family of 1,000 that was counted as one.
	part := budgetOf(Budget{Family: "page:1*", Keys: budgetLimit(111)})
	wantSkipped(t, budgetReport(part, e), idBudgetExceeded, "counted together with others")
	wantQuiet(t, budgetReport(part, livetest.Examine(t, s, live.Options{Patterns: []string{"page:1*"}})), idBudgetExceeded)
}

func TestBudgetGateDoesNotFlicker(t *testing.T) {
	redistest.Slow(t)
	s := redistest.Start(t)
	budgetFill(s, "page:%d", 45_000, "EX", 3600)
	budgetFill(s, "cart:%d", 15_000)
	patterns := []string{"cart:*", "page:*"}
	var truth int64
	redistest.Eventually(t, "rehashing has ended, and so the keys' share of the tables is steady", func() bool {
		before := truth
		truth = livetest.Examine(t, s, live.Options{Patterns: patterns, Full: true}).Keyspace.Family("cart:*").Bytes.Value
		return truth == before
	})
	near := func(factor float64) Budgets {
		return budgetOf(Budget{Family: "cart:*", Bytes: budgetLimit(int64(factor * float64(truth)))})
	}
	gate := func(budgets Budgets, seed uint64) *diagnose.Report {
		return budgetReport(budgets, livetest.Examine(t, s, live.Options{Patterns: patterns, Seed: seed, WantMoreKeys: budgets.Undecided}))
	}

	sample := livetest.Examine(t, s, live.Options{Patterns: patterns, Seed: 1})
	estimate := sample.Keyspace.Family("cart:*").Bytes.Value
	wantSkipped(t, budgetReport(near(float64(estimate)/float64(truth)), sample), idBudgetExceeded, "within the sampling error")
	wantSkipped(t, budgetReport(budgetOf(Budget{Family: "page:*", RequireTTL: true}), sample), idBudgetExceeded, "not every key was measured")
	for seed := range uint64(3) {
		wantFinding(t, gate(near(0.998), seed+1), idBudgetExceeded, diagnose.Critical)
		wantQuiet(t, gate(near(1.002), seed+1), idBudgetExceeded)
	}
	wantQuiet(t, gate(budgetOf(Budget{Family: "page:*", RequireTTL: true}), 1), idBudgetExceeded)
	if far := gate(near(2), 1); far.Evidence.Keyspace.Exact {
		t.Error("a budget far away made it measure every key")
	}
}
