package render

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// wantAll looks for phrases, wherever lines were broken.
func wantAll(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

func wantNone(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("want no %q in:\n%s", phrase, text)
		}
	}
}

func TestUnsafeAndFailingFixesAreNeverRecommended(t *testing.T) {
	r := incident()
	r.Findings = r.Findings[:1]
	fixes := r.Findings[0].Fixes
	slices.Reverse(fixes) // unsafe, partial, works
	fixes[1].Verdict = diagnose.Fails
	recommended := func() (flags []bool) {
		r.Recommend()
		type fix struct{ Recommended bool }
		for _, f := range decoded[struct{ Findings []struct{ Fixes []fix } }](t, rendered(t, Check, r, asJSON)).Findings[0].Fixes {
			flags = append(flags, f.Recommended)
		}
		return flags
	}
	if got := recommended(); !slices.Equal(got, []bool{true, false, false}) {
		t.Errorf("recommended: %v", got)
	}
	for _, format := range []string{"text", "markdown"} {
		got := rendered(t, Check, r, Options{Format: format})
		wantAll(t, got, sweep)
		wantNone(t, got, "CONFIG SET")
	}

	r.Findings[0].Fixes[0].Verdict = diagnose.Fails
	if got := recommended(); slices.Contains(got, true) {
		t.Errorf("recommended: %v", got)
	}
	for _, format := range []string{"text", "markdown", "junit", "html"} {
		wantAll(t, rendered(t, Check, r, Options{Format: format}), "No fix is recommended")
	}
	wantNone(t, rendered(t, Check, r, Options{}), "redis-cli")
	wantAll(t, rendered(t, Check, r, Options{Verbose: true}), "allkeys-lru (unsafe)", "CONFIG SET maxmemory-policy")
}

func TestColourChangesNothingElse(t *testing.T) {
	plain, coloured := rendered(t, Check, cluster(), Options{}), rendered(t, Check, cluster(), Options{Color: true})
	wantNone(t, plain, "\x1b")
	if coloured == plain || twwidth.Filter().ReplaceAllString(coloured, "") != plain {
		t.Errorf("want the plain text with colour added:\n%s", coloured)
	}
}

func TestUnrelatedServersGetAReportEach(t *testing.T) {
	healthy, full := fullServer("second"), fullServer("first")
	healthy.Keyspace = nil
	rule := &diagnose.Rule{ID: "volatile-without-ttl", Run: func(p *diagnose.Pass) {
		if p.Keyspace != nil {
			p.Report(findings()[0])
		}
	}}
	r := diagnose.Run([]*diagnose.Rule{rule}, diagnose.Options{Unrelated: true}, full, healthy)
	overview, rest, _ := strings.Cut(rendered(t, Check, r, Options{}), "─\n")
	first, second, _ := strings.Cut(rest, "─\n")
	wantAll(t, overview, "worst first", "first", "critical", "second", "--shards")
	wantAll(t, first, "CRITICAL first", "Nothing is left to evict")
	wantAll(t, second, "OK second", "No findings from 1 rule.", "mostly keys, which were not looked at")
	wantNone(t, first+second, "Nodes")
	for format, opening := range map[string]string{"markdown": "### Notes", "junit": "<testsuite ", "html": "What this rests on", "prometheus": "\nrmemdiag_status{"} {
		if n := strings.Count(rendered(t, Check, r, Options{Format: format}), opening); n != 2 {
			t.Errorf("%s has %d reports", format, n)
		}
	}
}

func TestAGuessIsNamedBesideItsResult(t *testing.T) {
	r := incident()
	r.Simulation.Workload.Kind = diagnose.WorkloadAssumed
	for _, format := range []string{"text", "markdown", "junit", "html"} {
		wantAll(t, rendered(t, Check, r, Options{Format: format}), "Replayed over 24 h, assumed traffic", "how skewed the reads are")
	}
	wantAll(t, rendered(t, Simulation, r.Simulation, Options{}), "Runs (assumed traffic)", "how skewed the reads are")
}

func TestUnexplainedIsCalledKeysOnlyWhereThatIsLikely(t *testing.T) {
	keyless, buffered := bare(), bare()
	keyless.Evidence.Databases = diagnose.Known([]diagnose.Database{})
	buffered.Findings = findings()[1:]
	wantAll(t, rendered(t, Check, bare(), Options{}), "mostly keys")
	wantNone(t, rendered(t, Check, keyless, Options{})+rendered(t, Check, buffered, Options{})+rendered(t, Check, incident(), Options{}), "mostly keys")
}

func TestALongListOfSkippedRulesIsSummedUp(t *testing.T) {
	r := incident()
	for i := range 12 {
		r.Skipped = append(r.Skipped, diagnose.Skipped{Rule: fmt.Sprint("rule-", i), Reason: fmt.Sprint("needs evidence of kind ", min(i, 9))})
	}
	_, summary, _ := strings.Cut(rendered(t, Check, r, Options{}), "Skipped")
	summary, _, _ = strings.Cut(summary, "Waived")
	wantAll(t, summary, "15 rules: needs evidence of kind 9 (3); CONFIG is not allowed (2);", "and others")
	if strings.Count(summary, "\n") > 3 {
		t.Errorf("more than three lines: %s", summary)
	}
	wantAll(t, rendered(t, Check, r, Options{Verbose: true}), "Skipped rule-8: needs evidence of kind 8.", "Skipped rule-9, rule-10, rule-11:")
}

func TestAdviceIsNotShownAsACommand(t *testing.T) {
	r := incident()
	r.Findings[0].Fixes[0].Commands, r.Findings[0].Fixes[0].Advice = nil, []string{"Change the writer.", "Then deploy."}
	wantAll(t, rendered(t, Check, r, Options{}), "How: Change the writer. Then deploy.")
}

func TestKeysUnderLFUWithMixedTypes(t *testing.T) {
	r := incident()
	k := r.Evidence.Keyspace
	k.Families = k.Families[:1]
	f := &k.Families[0]
	f.Idle, f.Frequency = nil, diagnose.Histogram{{From: 5, To: 6, Tally: diagnose.Tally{Keys: 30, Bytes: 3 * kib}}, {From: 16, To: 20, Tally: diagnose.Tally{Keys: 10, Bytes: kib}}}
	f.Types = append(f.Types, diagnose.TypeTally{Type: "hash"})
	got := rendered(t, Keys, r, Options{})
	wantAll(t, got, "Median LFU render:*:html string +1", "100% 5 Biggest keys", "5, as new 30 3.0 KiB 75%", "10 to 19 10 1.0 KiB 25%")
	wantNone(t, got, "Median idle", "Time since last use")
}

func TestAFamilyOfExpiredKeysDoesNotLookEmpty(t *testing.T) {
	r := incident()
	k := r.Evidence.Keyspace
	k.Families = append(k.Families[:1], diagnose.Family{Pattern: "export:*", Expired: diagnose.Tally{Keys: 3, Bytes: 77 * kib}})
	wantAll(t, rendered(t, Keys, r, Options{}), "Share Expired No TTL", "77 KiB")
	wantAll(t, rendered(t, Keys, r, Options{Format: "json"}), `"expired": null`, `"expired": { "keys": 3, "bytes": 78848 }`)
}

func TestInspectionsDoNotCountAsHits(t *testing.T) {
	r := incident()
	e := r.Evidence
	e.Counters.Hits, e.Counters.Misses = known(9370), known(630)
	e.Commands = diagnose.Known([]diagnose.CommandStat{{Name: "type", Calls: 9000}})
	wantAll(t, rendered(t, Check, r, Options{}), " 37% ")
	wantAll(t, rendered(t, Check, r, asJSON), `"hit_ratio": 0.37`)
}

func TestAFleetsOutlookIsForTheNodeThatFillsFirst(t *testing.T) {
	d := growth()
	d.FullAfterSeconds, d.FullNode = diagnose.Known(0.0), fullServer("shard-2:6379")
	d.FullNode.Settings.MaxMemory = known(30 * mib)
	wantAll(t, rendered(t, Diff, d, Options{}), "The limit of 30 MiB on shard-2:6379 has been reached.")
}

func crowded(families int) *diagnose.Report {
	r := incident()
	for i := len(r.Evidence.Keyspace.Families); i < families; i++ {
		r.Evidence.Keyspace.Families = append(r.Evidence.Keyspace.Families, family(fmt.Sprintf("small%d:*", i), "set", 10, kib, 0))
	}
	return r
}

func TestFamiliesOption(t *testing.T) {
	for families, want := range map[int]int{0: 19, 8: 2, -1: 94} {
		if got := strings.Count(rendered(t, Keys, crowded(100), Options{Families: families}), "small"); got != want {
			t.Errorf("Families: %d lists %d small ones, want %d", families, got, want)
		}
	}
}

func TestJUnitAgreesWithTheGate(t *testing.T) {
	for failOn, want := range map[diagnose.Severity]int{0: 1, diagnose.Info: 2, diagnose.Warning: 1, diagnose.Critical + 1: 0} {
		got := rendered(t, Check, incident(), Options{Format: "junit", FailOn: failOn})
		wantAll(t, got, fmt.Sprintf(`failures="%d"`, want), "A subscriber is falling behind")
		if n := strings.Count(got, "<failure "); n != want {
			t.Errorf("failing on %d gives %d failures, want %d", failOn, n, want)
		}
	}
}

func TestUnknownFormatIsRefusedBeforeAnyOutput(t *testing.T) {
	var out strings.Builder
	_, listErr := NewKeyWriter(&out, "json")
	for want, err := range map[string]error{
		`"yaml": use --format text, json, markdown, junit, prometheus or html`: Check(&out, incident(), Options{Format: "yaml"}),
		`"html": use --format text, json or pprof`:                             Keys(&out, incident(), Options{Format: "html"}),
		`"json": use --format csv or jsonl`:                                    listErr,
	} {
		wantAll(t, fmt.Sprint(err), want)
	}
	if out.Len() > 0 {
		t.Errorf("printed %q", out.String())
	}
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWriteErrorsAreReturned(t *testing.T) {
	for _, format := range CheckFormats {
		if err := Check(brokenPipe{}, incident(), Options{Format: format}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
