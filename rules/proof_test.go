package rules_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
	"github.com/rmemdiag/rmemdiag/rules"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

// incident is a fault on a real server, and what each printed fix must do to it.
type incident struct {
	name, rule string
	args       []string
	thresholds map[string]float64
	// cache is what the user declares with --assume cache=.
	cache []string
	build func(*redistest.Server)
	// writer, if it has a format, goes on during the check and after the fix.
	writer writer
	// watch is how long the check watches: by default, long enough to see a few dozen writes.
	// lasts is how long the traffic runs after a fix: by default, a day.
	watch, lasts time.Duration
	// fixes has a row for every fix that changes the server.
	fixes []expected
}

// expected is what is said of the fix whose summary holds the phrase, and what the server then does.
type expected struct {
	phrase  string
	verdict diagnose.Verdict
	// cures says that the finding is gone at the end, and refuses that some write failed.
	cures, refuses bool
	// takes lists the globs under which keys go before their time. Every other key must survive.
	takes []string
	// stragglers says that they only get the TTL of the rest of their family, which counts as no loss.
	stragglers bool
}

// writer makes new keys at a steady rate.
type writer struct {
	format     string
	size       int
	every, ttl time.Duration
	// among, if set, makes it a cache's client: it reads any of so many keys, and writes those that it misses.
	among int
}

// scene is a running incident.
type scene struct {
	incident
	*redistest.Server
	t                *testing.T
	began            time.Time
	written, refused int
	random           *rand.Rand
}

func (in incident) start(t *testing.T, build redistest.Build) *scene {
	s := &scene{incident: in, Server: build.StartVirtual(t, in.args...), t: t, random: rand.New(rand.NewPCG(1, 2))}
	in.build(s.Server)
	s.began = s.Clock.Now()
	return s
}

// write sends the writes that have fallen due.
func (s *scene) write() {
	w := s.writer
	if w.format == "" {
		return
	}
	const firstID = 1_000_000
	due := int(s.Clock.Now().Sub(s.began)/w.every) - s.written
	var names []string
	for i := range due {
		if w.among == 0 {
			names = append(names, fmt.Sprintf(w.format, firstID+s.written+i))
		} else if name := fmt.Sprintf(w.format, s.random.IntN(w.among)); s.Client.Get(s.t.Context(), name).Val() == "" {
			names = append(names, name)
		}
	}
	s.written += due
	s.refused += s.Load(len(names), func(i int) []any {
		if w.ttl > 0 {
			return []any{"SET", names[i], rulestest.Text(w.size), "PX", w.ttl.Milliseconds()}
		}
		return []any{"SET", names[i], rulestest.Text(w.size)}
	})
}

// drive runs the traffic in long strides, with time for the expiry cycle after each.
func (s *scene) drive(span time.Duration) {
	const strides = 48
	for range strides {
		s.Clock.Jump(span / strides)
		s.Clock.Advance(min(time.Second, span/strides))
		s.write()
	}
}

// examine watches long enough to measure the writer.
func (s *scene) examine() *diagnose.Evidence {
	const writesSeen = 30
	if s.writer.format != "" {
		defer s.Clock.Every(s.writer.every, s.write)()
	}
	return livetest.Examine(s.t, s.Server, live.Options{Observe: cmp.Or(s.watch, writesSeen*s.writer.every, time.Second), Seed: 1})
}

// check runs every rule, and replays the fixes.
func (s *scene) check() *diagnose.Report {
	all := rules.All(rules.Config{Thresholds: s.thresholds})
	report := diagnose.Run(all, diagnose.Options{Cache: s.cache}, s.examine())
	if err := embeddedsim.Judge(s.t.Context(), report, all, embeddedsim.Options{Deadline: time.Hour}); err != nil {
		s.t.Fatal(err)
	}
	return report
}

// severity runs the incident's rule alone, so that its finding cannot hide under another's.
func (s *scene) severity() diagnose.Severity {
	own := slices.DeleteFunc(rules.All(rules.Config{Thresholds: s.thresholds}), func(r *diagnose.Rule) bool { return r.ID != s.rule })
	report := diagnose.Run(own, diagnose.Options{Cache: s.cache}, s.examine())
	if len(report.Skipped) > 0 {
		s.t.Fatalf("the rule could not run: %v", report.Skipped)
	}
	return report.Status
}

// finding returns the rule's finding, and fails the test when there is none.
func (s *scene) finding(report *diagnose.Report) *diagnose.Finding {
	finding := report.Finding(s.rule)
	if finding == nil {
		s.t.Fatalf("no %s among %+v", s.rule, report.Findings)
	}
	return finding
}

func changesServer(fix diagnose.Fix) bool {
	return slices.ContainsFunc(fix.Changes, func(c diagnose.Change) bool { return c.Kind != diagnose.ByHand && c.Kind != diagnose.Inspect })
}

func TestFixesDoWhatTheirVerdictsSay(t *testing.T) {
	redistest.Slow(t)
	for _, in := range incidents {
		t.Run(in.name, func(t *testing.T) {
			t.Parallel()
			if os.Getenv("RMEMDIAG_FULL_TABLE") == "" {
				in.prove(t, redistest.Builds(t)[0])
			} else {
				redistest.Each(t, in.prove)
			}
		})
	}
}

func (in incident) prove(t *testing.T, build redistest.Build) {
	first := in.start(t, build)
	finding := first.finding(first.check())
	first.Kill()
	unmet := slices.Clone(in.fixes)
	for _, fix := range finding.Fixes {
		t.Logf("%s: %s, %s", fix.Summary, fix.Verdict, fix.Outcome)
		i := slices.IndexFunc(unmet, func(want expected) bool { return strings.Contains(fix.Summary, want.phrase) })
		if i < 0 {
			if changesServer(fix) {
				t.Errorf("%q has no row in the incident", fix.Summary)
			}
			continue
		}
		want := unmet[i]
		unmet = slices.Delete(unmet, i, i+1)
		t.Run(want.phrase, func(t *testing.T) {
			if fix.Verdict != want.verdict {
				t.Errorf("the verdict is %s, want %s", fix.Verdict, want.verdict)
			}
			in.start(t, build).try(fix, first.Port, finding.Severity, want)
		})
	}
	for _, want := range unmet {
		t.Errorf("no fix says %q", want.phrase)
	}
}

// try applies a fix as it was printed for the server on that port, and holds it to its row and its own words.
func (s *scene) try(fix diagnose.Fix, port int, severity diagnose.Severity, want expected) {
	const noTTL = -1
	t := s.t
	before, began := rulestest.Expiries(t, s.Server, 0), s.Clock.Now()
	policy := diagnose.Policy(s.Info("maxmemory_policy"))
	if fix.NeedsPlan() {
		applytest.Fix(t, fix, s.Server)
	}
	for _, line := range fix.Commands {
		if output := s.RunLines(strings.ReplaceAll(line, fmt.Sprint("-p ", port), fmt.Sprint("-p ", s.Port))); strings.Contains(output, "ERR") {
			t.Fatalf("%s printed %s", line, output)
		}
	}
	if fix.Changes[0].Setting == "maxmemory" {
		// On a full server, our own connections evicted keys before the new limit took effect.
		before = rulestest.Expiries(t, s.Server, 0)
	}
	for _, change := range fix.Changes {
		if change.NeedsWriter() && glob.Match(change.Pattern, fmt.Sprintf(s.writer.format, 1)) {
			s.writer.ttl = change.Duration
		}
	}
	s.drive(cmp.Or(s.lasts, 24*time.Hour))

	after, passed := rulestest.Expiries(t, s.Server, 0), s.Clock.Now().Sub(began).Milliseconds()
	maps.DeleteFunc(before, func(name string, ttl int64) bool {
		_, alive := after[name]
		return alive || ttl != noTTL && ttl <= passed
	})
	// What the policy could evict before the fix is no loss of the fix's.
	unlisted := func(name string) bool {
		return !policy.AllKeys() && (!policy.Volatile() || before[name] == noTTL) && !want.stragglers &&
			!slices.ContainsFunc(fix.Loses, func(loss diagnose.Loss) bool { return glob.Match(loss.Pattern, name) })
	}
	lost := slices.Sorted(maps.Keys(before))
	if i := slices.IndexFunc(lost, unlisted); i >= 0 {
		t.Errorf("%s is gone, but the fix says that it loses only %v", lost[i], fix.Loses)
	}
	for _, pattern := range want.takes {
		others := slices.DeleteFunc(slices.Clone(lost), func(name string) bool { return glob.Match(pattern, name) })
		if len(others) == len(lost) {
			t.Errorf("every key of %s survived", pattern)
		}
		lost = others
	}
	if len(lost) > 0 {
		t.Errorf("%d keys are gone, such as %s", len(lost), lost[0])
	}

	refused := s.refused > 0
	cured := s.severity() < min(severity, diagnose.Warning)
	if cured != want.cures || refused != want.refuses {
		t.Errorf("the finding is gone: %t, and writes were refused: %t; want %t and %t", cured, refused, want.cures, want.refuses)
	}
	if works := fix.Verdict == diagnose.Works || fix.Verdict == diagnose.Conditional; works && (!cured || refused) || fix.Verdict == diagnose.Fails && cured && !refused {
		t.Errorf("the server belies the verdict, %s", fix.Verdict)
	}
}

// A rule about something other than keys may instead run its commands in its own test.
func TestEveryRuleThatChangesAServerIsProved(t *testing.T) {
	builderCall := regexp.MustCompile(`\.fix\.(\w+)\(`)
	onlyAdvise := []string{"ByHand", "Inspect", "Command", "Client", "Restart", "Has"}
	for _, rule := range rules.All(rules.Config{}) {
		paths, _ := filepath.Glob(strings.ReplaceAll(rule.ID, "-", "_") + "*.go")
		changes, proved := false, slices.ContainsFunc(incidents, func(in incident) bool { return in.rule == rule.ID })
		for _, path := range paths {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if strings.HasSuffix(path, "_test.go") {
				proved = proved || strings.Contains(string(source), ".RunLines(") || strings.Contains(string(source), "applytest.Fix(")
				continue
			}
			for _, call := range builderCall.FindAllStringSubmatch(string(source), -1) {
				changes = changes || !slices.Contains(onlyAdvise, call[1])
			}
		}
		if changes && !proved {
			t.Errorf("%s prints commands that no test runs: add an incident to proof_incidents_test.go", rule.ID)
		}
	}
}
