package rmemdiag

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// Simulate replays the source's keys unchanged, and beside that as the scenario changes them. Of several
// nodes it replays the fullest. It fills in the scenario's Keys from the source, and its Earlier from
// [WithBaseline]. The scenario can also set encoding limits, and a version such as 8.8 or valkey-9.1.
// It can return a simulation together with [ErrIncomplete].
func Simulate(ctx context.Context, s *Source, scenario embeddedsim.Scenario, options ...Option) (*diagnose.Simulation, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	j.request.Sampling.Savings = slices.ContainsFunc(scenario.Set, setsStorage)
	j.request.Sampling.Sparing = scenario.Trace == nil && !j.request.Sampling.Savings
	earlier, err := j.examineBaseline(ctx)
	if err != nil {
		return nil, fmt.Errorf("the earlier source: %w", err)
	}
	reading, err := s.examine(ctx, j)
	if err != nil {
		return nil, err
	}
	// Limits and eviction are each node's own, and the fullest is the first to hurt.
	node := slices.MaxFunc(reading.Nodes, func(a, b *diagnose.Evidence) int {
		return cmp.Or(cmp.Compare(a.Fullness().Value, b.Fullness().Value), cmp.Compare(a.Memory.Used.Value, b.Memory.Used.Value))
	})
	if len(earlier.Nodes) == 1 && len(reading.Nodes) == 1 {
		scenario.Earlier = earlier.Nodes[0]
	} else if len(earlier.Nodes) > 0 {
		if scenario.Earlier = earlier.Node(node.Source.Name); scenario.Earlier == nil {
			return nil, fmt.Errorf("the earlier source has no node %s; give two readings of the same servers", node.Source.Name)
		}
	}
	if len(reading.Nodes) == 1 && reading.Listable && node.Keyspace != nil && node.Keyspace.Exact {
		scenario.Keys = func(visit source.Visit) error {
			_, err := s.each(ctx, j, source.Filter{}, visit)
			return err
		}
	}
	simulation, err := j.replayScenario(ctx, node, scenario)
	if err != nil {
		return nil, err
	}
	if missed := reading.Missed(); missed != "" {
		simulation.Notes = append(simulation.Notes, "The fullest node that answered was replayed, but "+missed+".")
	} else if len(reading.Nodes) > 1 {
		simulation.Notes = append(simulation.Notes, fmt.Sprintf("Of %d nodes, the fullest was replayed; --one-node replays the node that you name.", len(reading.Nodes)))
	}
	return simulation, incomplete(reading)
}
