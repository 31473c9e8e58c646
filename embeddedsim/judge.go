package embeddedsim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/replay"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Judge bounds its work by counts and not by the clock, so that verdicts never depend on the machine.
const (
	// mostTrials is the number of runs. The worst findings come first.
	mostTrials = 48
	// The runs share entryBudget entries, within these bounds for each.
	entryBudget, fewestEntries, mostEntries = 16_000, 400, 2_000
	// calmBudget is for a report with no warning, which should not be kept waiting.
	calmBudget = 4_000
)

// trial is one run on one node, and what the rules found along it.
type trial struct {
	node    *bench
	name    string
	changes []diagnose.Change
	// sweepOnly is set for the run in which a TTL fix's commands are run and the writer stays as it is.
	sweepOnly bool
	// rules are those of the findings that the run is to decide, and of their symptoms.
	rules []*diagnose.Rule

	result replay.Result
	looks  []look
	err    error
}

// look is what a check would have reported at one time.
type look struct {
	seconds float64
	// sparse is set when there were no rates to go by, and refusing when a write was refused since the last look.
	sparse, refusing bool
	findings         []diagnose.Finding
}

// bench is one node's workload and its runs, the unchanged one first.
type bench struct {
	report *diagnose.Report
	model  *workload.Model
	trials []*trial
}

// Judge replays the report's fixes beside the unchanged server, and runs the rules again along the
// way. It gives each fix that is Replayable its Verdict, Outcome and Replay, ranks the fixes of each
// finding, and sets the report's Simulation. A fix stays not-simulated when the replay cannot show
// its finding, or does not end by the deadline.
func Judge(ctx context.Context, report *diagnose.Report, rules []*diagnose.Rule, options Options) error {
	horizon, err := options.horizon(defaultHorizon)
	if err != nil {
		return err
	}
	report.Protect(options.MustKeep)
	j := &judge{rules: rules, options: options, horizon: horizon, budget: entryBudget, benches: map[*diagnose.Report]*bench{}}
	if report.Status < diagnose.Warning {
		j.budget = calmBudget
	}
	for _, finding := range report.Findings {
		j.families = append(j.families, finding.Families...)
		for _, fix := range finding.Fixes {
			j.families = append(j.families, patternsOf(fix.Changes)...)
		}
	}
	for i := range report.Findings {
		if err := j.plan(ctx, report.NodeOf(&report.Findings[i]), &report.Findings[i]); err != nil {
			return err
		}
	}
	inTime, cancel := context.WithTimeout(ctx, cmp.Or(options.Deadline, defaultDeadline))
	defer cancel()
	err = inParallel(ctx, len(j.trials), func(ctx context.Context, i int) error {
		j.run(inTime, j.trials[i])
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for i := range report.Findings {
		finding := &report.Findings[i]
		if node := j.benches[report.NodeOf(finding)]; node != nil {
			j.conclude(node, finding)
			report.Simulation = cmp.Or(report.Simulation, node.report.Simulation)
			if node.report != report {
				shareVerdicts(finding, node.report)
			}
		}
	}
	for _, r := range append(slices.Clip(report.Nodes), report) {
		r.Recommend()
	}
	return nil
}

type judge struct {
	rules   []*diagnose.Rule
	options Options
	horizon time.Duration
	budget  int
	// families are those that findings and fixes name.
	families []string
	benches  map[*diagnose.Report]*bench
	trials   []*trial
}

func (j *judge) plan(ctx context.Context, node *diagnose.Report, finding *diagnose.Finding) error {
	evidence := node.Evidence
	if !slices.ContainsFunc(finding.Fixes, diagnose.Fix.Replayable) {
		return nil
	}
	if evidence.Keyspace == nil && (!evidence.Memory.Used.Known || !evidence.Databases.Known) {
		// Keys, TTLs and traffic would all be guesses.
		for i := range finding.Fixes {
			if fix := &finding.Fixes[i]; fix.Replayable() {
				fix.Conclude(diagnose.NotSimulated, "a replay needs INFO memory and keyspace")
			}
		}
		return nil
	}
	b := j.benches[node]
	if b == nil {
		model, err := workload.Infer(evidence, nil, j.families, j.options.Workload)
		if err != nil {
			return err
		}
		if err := replay.Calibrate(ctx, model); err != nil {
			return err
		}
		// A fix's commands spare every other family.
		model.Workload.Horizon, model.FamiliesOnly = j.horizon, true
		b = &bench{report: node, model: model}
		j.benches[node] = b
	}
	for _, fix := range finding.Fixes {
		if !fix.Replayable() {
			continue
		}
		j.enter(b, trial{name: unchanged}, finding)
		j.enter(b, trial{name: fix.Summary, changes: replayed(&fix)}, finding)
		if slices.ContainsFunc(fix.Changes, diagnose.Change.NeedsWriter) && fix.Verdict != diagnose.Unsafe {
			j.enter(b, trial{name: fix.Summary + ", with the writer unchanged", changes: replayed(&fix), sweepOnly: true}, finding)
		}
	}
	return nil
}

// replayed leaves out a fix's steps that are not made on the server.
func replayed(fix *diagnose.Fix) []diagnose.Change {
	return slices.DeleteFunc(slices.Clone(fix.Changes), func(c diagnose.Change) bool { return !c.Replayable() })
}

// enter plans a run for the finding. Findings that suggest the same changes share one.
func (j *judge) enter(b *bench, wanted trial, finding *diagnose.Finding) {
	t := b.trial(wanted.changes, wanted.sweepOnly)
	if t == nil {
		if len(j.trials) >= mostTrials {
			return
		}
		t, wanted.node = &wanted, b
		b.trials, j.trials = append(b.trials, t), append(j.trials, t)
	}
	for _, rule := range j.rules {
		if (rule.ID == finding.Rule || slices.Contains(finding.Symptoms, rule.ID)) && !slices.Contains(t.rules, rule) {
			t.rules = append(t.rules, rule)
		}
	}
}

func (b *bench) trial(changes []diagnose.Change, sweepOnly bool) *trial {
	if i := slices.IndexFunc(b.trials, func(t *trial) bool { return t.sweepOnly == sweepOnly && slices.Equal(t.changes, changes) }); i >= 0 {
		return b.trials[i]
	}
	return nil
}

// run returns once the context ends, even if the replay does not heed it. The replay works on a copy
// of the trial, so that one which is left behind writes to nothing that is still read.
func (j *judge) run(ctx context.Context, t *trial) {
	entries := min(max(j.budget/len(j.trials), fewestEntries), mostEntries)
	own, ended := *t, make(chan struct{})
	go func() {
		defer close(ended)
		own.result, own.err = replay.Run(ctx, own.node.model, replay.Plan{
			Name: own.name, Changes: own.changes, SweepOnly: own.sweepOnly, Horizon: j.horizon, Seed: j.options.Seed, Entries: entries,
			Observe: own.observe,
		})
	}()
	select {
	case <-ended:
		*t = own
	case <-ctx.Done():
		t.err = ctx.Err()
	}
}

func (t *trial) observe(at replay.Look) {
	seen := look{seconds: at.Seconds, sparse: at.Sparse, refusing: at.Refused}
	if at.Evidence == nil {
		seen.findings = t.looks[len(t.looks)-1].findings
	} else {
		for _, rule := range t.rules {
			seen.findings = append(seen.findings, t.node.report.Rerun(rule, at.Evidence)...)
		}
	}
	t.looks = append(t.looks, seen)
}

// conclude gives the finding's fixes their verdicts, and orders those of one verdict by their merit.
func (j *judge) conclude(b *bench, finding *diagnose.Finding) {
	type rated struct {
		diagnose.Fix
		merit
	}
	fixes := make([]rated, len(finding.Fixes))
	for i, fix := range finding.Fixes {
		if fixes[i].Fix = fix; fix.Replayable() {
			fixes[i].merit = b.judge(finding, &fixes[i].Fix)
		}
	}
	slices.SortStableFunc(fixes, func(a, b rated) int { return b.compare(a.merit) })
	for i := range fixes {
		finding.Fixes[i] = fixes[i].Fix
	}
}

func (b *bench) judge(finding *diagnose.Finding, fix *diagnose.Fix) merit {
	before, after, load := b.trial(nil, false), b.trial(replayed(fix), false), b.model.Workload
	if after == nil {
		fix.Conclude(diagnose.NotSimulated, "too many fixes to replay them all")
		return merit{}
	}
	if err := cmp.Or(before.err, after.err); err != nil {
		if errors.Is(err, context.DeadlineExceeded) {
			fix.Conclude(diagnose.NotSimulated, "the replay ran out of time")
		}
		return merit{}
	}
	c := newComparison(finding, before, after)
	if len(c.moments) == 0 {
		fix.Conclude(diagnose.NotSimulated, sentence(units.AtStake(fix.Bytes.Value), "; ", "the replay does not show the finding"))
		return merit{}
	}
	verdict, outcome := c.verdict()
	if c.restsOnUnseenReads() {
		verdict, outcome = diagnose.Works, c.hitRatios().text
		fix.Conditions = append(slices.Clip(fix.Conditions), "the keys that are read again fit in "+units.Bytes(after.result.MaxMemory))
	}
	fix.Replay = new(published(&after.result, load))
	if sweep := b.trial(after.changes, true); sweep != nil && sweep.err == nil {
		fix.SweepReplay = new(published(&sweep.result, load))
		if verdict == diagnose.Works || verdict == diagnose.Partial {
			if alone := newComparison(finding, before, sweep).sweepOutcome(); alone != outcome {
				outcome = "if the writer sets the TTL too, " + outcome + "; with the command alone, " + alone
			}
		}
	}
	fix.Conclude(verdict, outcome)
	b.report.Simulation = &diagnose.Simulation{Source: b.report.Evidence.Source, Workload: load, Runs: []diagnose.Replay{published(&before.result, load)}}
	return c.merit()
}

// shareVerdicts copies a fleet's verdicts to the node that they were replayed on.
func shareVerdicts(finding *diagnose.Finding, node *diagnose.Report) {
	for _, own := range node.Findings {
		if own.Rule != finding.Rule && !slices.Contains(finding.Symptoms, own.Rule) {
			continue
		}
		for i := range own.Fixes {
			fix := &own.Fixes[i]
			if at := slices.IndexFunc(finding.Fixes, func(other diagnose.Fix) bool { return fix.Replayable() && slices.Equal(other.Changes, fix.Changes) }); at >= 0 {
				judged := &finding.Fixes[at]
				fix.Conditions, fix.AssumeCache, fix.Replay, fix.SweepReplay = judged.Conditions, judged.AssumeCache, judged.Replay, judged.SweepReplay
				fix.Conclude(judged.Verdict, judged.Outcome)
			}
		}
	}
}

func patternsOf(changes []diagnose.Change) (patterns []string) {
	for _, change := range changes {
		patterns = append(patterns, change.Pattern)
	}
	return patterns
}

func sentence(first, joint, second string) string {
	if first == "" {
		return second
	}
	return first + joint + second
}
