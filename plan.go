package rmemdiag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/rules"
)

// Plan is a fix in the form that the rmemfix program carries out. Making one changes nothing.
type Plan struct {
	// Fix is what the plan holds.
	Fix diagnose.Fix

	file   *plan.Plan
	origin origin
}

// Write writes the plan as JSON.
func (p *Plan) Write(w io.Writer) error { return p.file.Write(w) }

// Command returns the shell line that applies the plan, once it is saved at the path.
func (p *Plan) Command(path string) string {
	return p.origin.applyCommand(path, slices.ContainsFunc(p.file.Server.Nodes, func(n plan.Node) bool { return n.Address != "" }))
}

// PlanFix makes the plan of a fix in a report that [Check] gave for the source and options. which is the
// fix's ID, its place such as 1.2 for the first finding's second fix, or words of its summary. Empty is the
// first recommended fix that a plan can hold.
func PlanFix(ctx context.Context, s *Source, report *diagnose.Report, which string, options ...Option) (*Plan, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	finding, fix, changes, err := chooseFix(report, which)
	if err != nil {
		return nil, err
	}
	node := report.NodeOf(finding)
	if !slices.Equal(changes, fix.Changes) {
		if fix, err = j.judgeAnew(ctx, report, finding, fix, changes); err != nil {
			return nil, err
		}
	}
	in := plan.Input{Report: report, Finding: finding, Fix: fix, Replayed: node.Evidence}
	if simulation := cmp.Or(node.Simulation, report.Simulation); simulation != nil {
		in.Workload = simulation.Workload
	}
	return j.newPlan(s, in)
}

// judgeAnew makes a fix with the amounts that an earlier check printed, where this one would choose others.
func (j *job) judgeAnew(ctx context.Context, report *diagnose.Report, finding *diagnose.Finding, like *diagnose.Fix, changes []diagnose.Change) (*diagnose.Fix, error) {
	fix := rules.Describe(report.NodeOf(finding), j.config.Rules, changes)
	if !fix.Bytes.Known {
		fix.Bytes = like.Bytes
	}
	fix.Conditions = like.Conditions
	report.Assess(finding, &fix)
	if finding.Rule == "" {
		fix.Conclude(diagnose.NotSimulated, "this check no longer reports the finding that the fix was for")
		return &fix, nil
	}
	alone := *report
	alone.Findings = []diagnose.Finding{*finding}
	alone.Findings[0].Fixes = []diagnose.Fix{fix}
	if j.noReplays {
		return &fix, nil
	}
	err := embeddedsim.Judge(ctx, &alone, j.config.Enabled(), j.replay)
	return &alone.Findings[0].Fixes[0], err
}

// PlanScenario makes the plan of the change that [Simulate] replayed. It reads the source again, to judge
// the change's safety as [Check] would.
func PlanScenario(ctx context.Context, s *Source, scenario embeddedsim.Scenario, simulation *diagnose.Simulation, options ...Option) (*Plan, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	changes, err := ChangesOf(scenario)
	if err != nil {
		return nil, err
	}
	unchanged, run := simulation.Runs[0], simulation.Runs[len(simulation.Runs)-1]
	if scenario.KeepHitRatio.Known {
		if run.MaxMemory == 0 || len(simulation.Runs) == 1 {
			return nil, errors.New("no limit keeps that hit ratio, so there is nothing to plan")
		}
		changes = append(changes, diagnose.Change{Kind: diagnose.SetSetting, Setting: "maxmemory", Value: fmt.Sprint(run.MaxMemory)})
	}
	j.request.Sampling.Observe = 0
	j.request.Sampling.WantAllNames = func(e *diagnose.Evidence) bool {
		return slices.Contains(diagnose.NewRoles(e, j.config.Options.MustKeep, j.config.Options.Cache).Risk(changes).AssumeCache, "*")
	}
	reading, err := s.examine(ctx, j)
	if err != nil {
		return nil, err
	}
	report, finding := j.diagnose(reading), &diagnose.Finding{}
	fix := rules.Describe(report, j.config.Rules, changes)
	if !slices.Equal(fix.Changes, changes) {
		fix = diagnose.Fix{Changes: changes, Summary: run.Name}
	}
	fix.Replay = &run
	report.Assess(finding, &fix)
	switch {
	case run.RejectedWrites == 0:
		fix.Conclude(diagnose.Works, "")
	case unchanged.RejectedWrites == 0:
		fix.Conclude(diagnose.Unsafe, "in the replay, writes are refused that are accepted without it")
	default:
		fix.Conclude(diagnose.Partial, "writes are still refused")
	}
	return j.newPlan(s, plan.Input{Report: report, Finding: finding, Fix: &fix, Replayed: replayedNode(reading, simulation), Workload: simulation.Workload})
}

func replayedNode(reading source.Reading, simulation *diagnose.Simulation) *diagnose.Evidence {
	if len(reading.Nodes) == 1 {
		return reading.Nodes[0]
	}
	return reading.Node(simulation.Source.Name)
}

// ChangesOf returns the one set of changes that a scenario tries, or says why no plan can hold it.
func ChangesOf(scenario embeddedsim.Scenario) ([]diagnose.Change, error) {
	var changes []diagnose.Change
	for _, pair := range scenario.Set {
		name, value, _ := strings.Cut(strings.ToLower(pair), "=")
		name, value = strings.ReplaceAll(strings.TrimSpace(name), "_", "-"), strings.TrimSpace(value)
		switch {
		case name == "version" || name == "allocator-quantum":
			return nil, fmt.Errorf("no plan can change a server's %s; leave out --plan or that --set", name)
		case strings.Contains(value, ",") || value == "all":
			return nil, fmt.Errorf("a plan holds one value of %s; choose one from the comparison", name)
		case name == "maxmemory" && scenario.KeepHitRatio.Known:
			return nil, errors.New("a plan holds one value of maxmemory; give --set maxmemory or --keep-hit-ratio")
		}
		changes = append(changes, diagnose.Change{Kind: diagnose.SetSetting, Setting: name, Value: plan.ForConfig(name, value)})
	}
	if changes = append(changes, scenario.Changes...); len(changes) == 0 && !scenario.KeepHitRatio.Known {
		return nil, errors.New("there is no change to plan; give one with --set, --add-ttl, --ttl, --jitter or --delete")
	}
	return changes, nil
}

func (j *job) newPlan(s *Source, in plan.Input) (*Plan, error) {
	in.Instead = func(e *diagnose.Evidence, c diagnose.Change) []string {
		return rules.WayToSet(e.Source, c.Setting, c.Value)
	}
	file, err := plan.New(in)
	if err != nil {
		return nil, err
	}
	file.Recheck = plan.Recheck{ReadMembers: in.Report.Evidence.Keyspace != nil && in.Report.Evidence.Keyspace.MembersRead, Config: j.configPath()}
	for _, pair := range j.assume {
		// What was assumed of a file, a running server tells for itself.
		if name, _, _ := strings.Cut(pair, "="); slices.Contains([]string{"cache", "must-keep", "container-limit", "service"}, name) {
			file.Recheck.Assume = append(file.Recheck.Assume, pair)
		}
	}
	return &Plan{Fix: *in.Fix, file: file, origin: s.origin.of(in.Report, in.Finding)}, nil
}

// configPath is empty if the command read no config file.
func (j *job) configPath() string {
	path := cmp.Or(flagValue(j.commandFlags, "--config"), DefaultConfigFile)
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	path, _ = filepath.Abs(path)
	return path
}
