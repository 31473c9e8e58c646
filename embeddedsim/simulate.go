package embeddedsim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/replay"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	unchanged = "unchanged"
	// simulatedEntries is the size of the sample that Simulate replays.
	simulatedEntries = 8_000
)

// Scenario is what Simulate is to try.
type Scenario struct {
	// Set changes settings, as NAME=VALUE. Values separated by commas get a run each, and
	// maxmemory-policy=all is every policy that the server has.
	Set []string
	// Changes apply to every run but the unchanged one.
	Changes []diagnose.Change
	// KeepHitRatio, when known, adds a run with the least maxmemory that reaches it. A value of zero
	// stands for the unchanged run's hit ratio.
	KeepHitRatio diagnose.Maybe[float64]

	// Trace is recorded traffic, as MONITOR output or CSV, and TraceName names it in errors. Without
	// one, the traffic is measured or assumed from the evidence.
	Trace     io.Reader
	TraceName string
	// Keys calls visit for every key of the source, so that a trace finds the keys that are there. It
	// may be nil, and is called only with a Trace.
	Keys func(visit func(name []byte, key *diagnose.Key) error) error
	// Earlier is the same server some time before. The traffic is then the difference.
	Earlier *diagnose.Evidence
}

// simulator runs plans over one workload.
type simulator struct {
	evidence *diagnose.Evidence
	workload diagnose.Workload
	notes    []string
	base     replay.Plan
	run      func(context.Context, replay.Plan) (replay.Result, error)
}

// Simulate replays the evidence's server unchanged, and beside it as the scenario changes it.
func Simulate(ctx context.Context, evidence *diagnose.Evidence, scenario Scenario, options Options) (*diagnose.Simulation, error) {
	sweep, err := newSweep(evidence, &scenario)
	if err != nil {
		return nil, err
	}
	s, err := newSimulator(ctx, evidence, &scenario, &options)
	if err != nil {
		return nil, err
	}
	plans := sweep.plans(s.base)
	results := make([]replay.Result, len(plans))
	err = inParallel(ctx, len(plans), func(ctx context.Context, i int) (err error) {
		results[i], err = s.run(ctx, plans[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	s.notes = append(s.notes, sweep.conclude(results)...)
	s.noteRisks(plans, diagnose.NewRoles(evidence, options.MustKeep, options.Cache))
	if target, asked := scenario.KeepHitRatio.Get(); asked {
		least, err := s.leastMemory(ctx, target, sweep.common, &results[0])
		if err != nil {
			return nil, err
		}
		results = append(results, least)
	}
	s.noteDoubts(results)
	s.noteGuesses(&results[0])
	s.noteReuse()

	simulation := &diagnose.Simulation{Source: evidence.Source, Workload: s.workload, Notes: s.notes}
	for _, result := range results {
		simulation.Runs = append(simulation.Runs, published(&result, s.workload))
	}
	return simulation, nil
}

func newSimulator(ctx context.Context, evidence *diagnose.Evidence, scenario *Scenario, options *Options) (s *simulator, err error) {
	s = &simulator{evidence: evidence}
	wanted := patternsOf(scenario.Changes)
	switch {
	case scenario.Trace == nil:
		model, err := workload.Infer(evidence, scenario.Earlier, wanted, options.Workload)
		if err != nil {
			return nil, err
		}
		if err := replay.Calibrate(ctx, model); err != nil {
			return nil, err
		}
		s.workload, s.workload.Horizon = model.Workload, defaultHorizon
		s.run = func(ctx context.Context, plan replay.Plan) (replay.Result, error) {
			return replay.Run(ctx, model, plan)
		}
	case scenario.Earlier != nil || len(options.Workload) > 0:
		return nil, errors.New("a trace is the whole workload: give it without workload inputs or an earlier source")
	default:
		recording, err := replay.Record(ctx, evidence, wanted, scenario.Trace, scenario.Keys)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", sentence("trace", " ", scenario.TraceName), err)
		}
		s.workload, s.notes, s.run = recording.Workload, recording.Notes, recording.Run
	}
	s.workload.Horizon, err = options.horizon(s.workload.Horizon)
	s.base = replay.Plan{Name: unchanged, Horizon: s.workload.Horizon, Entries: simulatedEntries, Seed: options.Seed}
	return s, err
}

// noteRisks says each harm and each condition once, with the runs that have it.
func (s *simulator) noteRisks(plans []replay.Plan, roles *diagnose.Roles) {
	harmed, needing := map[string][]string{}, map[string][]string{}
	var conditions []string
	for _, plan := range plans {
		risk := roles.Risk(plan.Changes)
		if risk.Harm != "" {
			harmed[risk.Harm] = append(harmed[risk.Harm], plan.Name)
			continue
		}
		for _, condition := range risk.Conditions {
			if needing[condition] == nil {
				conditions = append(conditions, condition)
			}
			needing[condition] = append(needing[condition], plan.Name)
		}
	}
	note := func(risk string, runs []string) {
		s.notes = append(s.notes, fmt.Sprintf("%s. That goes for %s.", risk, strings.Join(runs, "; ")))
	}
	for len(conditions) > 0 {
		runs := needing[conditions[0]]
		var together, rest []string
		for _, condition := range conditions {
			if slices.Equal(needing[condition], runs) {
				together = append(together, condition)
			} else {
				rest = append(rest, condition)
			}
		}
		note("Safe only if "+units.FirstFew(3, together), runs)
		conditions = rest
	}
	for _, harm := range slices.Sorted(maps.Keys(harmed)) {
		note("Unsafe: "+harm, harmed[harm])
	}
}

// published is a run as it is shown: without a time that would rest on a guess at the rate of writes.
func published(result *replay.Result, load diagnose.Workload) diagnose.Replay {
	run := result.Replay
	if load.GuessedRate && run.FullAfterSeconds.Value > 0 {
		run.FullAfterSeconds = diagnose.Maybe[float64]{}
	}
	return run
}

func (s *simulator) noteGuesses(first *replay.Result) {
	if s.workload.GuessedRate {
		s.notes = append(s.notes, "Too few writes were seen to tell how fast keys arrive, so the runs show what happens and not when. For times, run it under load, or give --workload writes=N.")
	} else if s.workload.Kind == diagnose.WorkloadAssumed {
		s.notes = append(s.notes, "Times and counts rest on the load that you gave.")
	}
	if s.workload.Kind == diagnose.WorkloadTrace || !first.HitRatio.Known {
		return
	}
	const farApart = 0.05
	if seen, known := cmp.Or(s.evidence.Rates.HitRatio(), s.evidence.Lookups().HitRatio()).Get(); known && math.Abs(seen-first.HitRatio.Value) > farApart {
		s.notes = append(s.notes, fmt.Sprintf("The server's own hit ratio is %s, which the unchanged run does not keep: compare the runs with each other, not with it.", units.Percent(seen)))
	}
}
