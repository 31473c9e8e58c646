package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/render"
)

type simulateFlags struct {
	sources  sourceFlags
	output   outputFlags
	scenario embeddedsim.Scenario
	replay   replayFlags
	plan     planFlags
}

func newSimulateCommand() *cobra.Command {
	var s simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate [EARLIER] SOURCE",
		Short: "Replay changes beside the unchanged server",
		Long: `Simulate replays what-if runs on the SOURCE's keys, in an embedded expiry and eviction engine.
The traffic is a --trace; else it is measured, from the growth since an EARLIER snapshot or from
the server's rates; else it is assumed. The output says which, and what was guessed.

` + sourceHelp,
		Example: `  rmemdiag simulate redis://cache-1 --ttl 'session:*=30m' --for 7d
  rmemdiag simulate redis://cache-1 --set maxmemory-policy=all
  rmemdiag simulate dump.rdb --set version=8.8,valkey-9.1
  rmemdiag simulate dump.rdb --set hash-max-listpack-entries=1024
  rmemdiag simulate dump.rdb --trace monitor.log --set maxmemory=1gb,2gb,4gb
  rmemdiag simulate monday.snap tuesday.snap --set maxmemory=6gb
  rmemdiag simulate redis://cache-1 --keep-hit-ratio 90%`,
		Args: cobra.MatchAll(argumentCount(0, 2), func(cmd *cobra.Command, args []string) error {
			if _, err := rmemdiag.ChangesOf(s.scenario); err != nil && s.plan.path != "" {
				return fmt.Errorf("--plan: %w", err)
			}
			return s.plan.prepare(cmd, args)
		}),
		RunE: func(cmd *cobra.Command, args []string) error { return s.run(cmd.Context(), args) },
	}
	flags, changes := cmd.Flags(), &s.scenario.Changes
	flags.StringArrayVar(&s.scenario.Set, "set", nil, "change a setting, as `NAME=VALUE`; a list of values gives a run each")
	familyChangeFlag(flags, changes, "ttl", diagnose.CapTTL, "give a family this TTL, where it has none or a longer one")
	familyChangeFlag(flags, changes, "add-ttl", diagnose.AddTTL, "give a family this TTL, only where it has none")
	familyChangeFlag(flags, changes, "jitter", diagnose.AddJitter, "add up to this much to a family's TTLs")
	cli.ParsedFlag(flags, "delete", "PATTERN", "", "delete a family once", func(pattern string) error {
		*changes = append(*changes, diagnose.Change{Kind: diagnose.DeleteFamily, Pattern: pattern})
		return nil
	})
	cli.ParsedFlag(flags, "keep-hit-ratio", "ratio", "", "find the least maxmemory with this hit ratio: 90%, 0.9 or current", s.keepHitRatio)
	flags.StringVar(&s.scenario.TraceName, "trace", "", "replay this `file` of MONITOR output or CSV")
	flags.StringVar(&s.plan.path, "plan", "", "also save the change to this `file`, for rmemfix to apply")
	s.replay.register(flags)
	s.output.register(cmd, render.PlainFormats...)
	s.sources.register(cmd)
	return cmd
}

func (s *simulateFlags) keepHitRatio(text string) error {
	if text == "current" {
		s.scenario.KeepHitRatio = diagnose.Known(0.0)
		return nil
	}
	number, percent := strings.CutSuffix(text, "%")
	ratio, err := strconv.ParseFloat(number, 64)
	if percent {
		ratio /= 100
	}
	if inRange := ratio > 0 && ratio <= 1; err != nil || !inRange {
		return errors.New("write it like 90%, 0.9 or current")
	}
	s.scenario.KeepHitRatio = diagnose.Known(ratio)
	return nil
}

func (s *simulateFlags) run(ctx context.Context, args []string) error {
	if err := s.output.prepare(render.PlainFormats); err != nil {
		return err
	}
	if s.scenario.TraceName == "-" {
		s.scenario.Trace, s.scenario.TraceName = os.Stdin, "standard input"
	} else if s.scenario.TraceName != "" {
		trace, err := os.Open(s.scenario.TraceName)
		if err != nil {
			return fmt.Errorf("--trace: %w; give a file of MONITOR output or CSV", err)
		}
		defer func() { _ = trace.Close() }()
		s.scenario.Trace = trace
	}
	if s.scenario.Trace != nil {
		// A long trace fills the heap with numbers, which cost the collector next to nothing.
		collectGarbageSooner(10)
	}
	defer s.sources.close()
	options := s.replay.options()
	if len(args) == 2 {
		earlier, err := s.sources.open(ctx, args[0])
		if err != nil {
			return err
		}
		options, args = append(options, rmemdiag.WithBaseline(earlier)), args[1:]
	}
	source, err := s.sources.open(ctx, args...)
	if err != nil {
		return err
	}
	simulation, err := rmemdiag.Simulate(ctx, source, s.scenario, options...)
	if err != nil || s.plan.path == "" {
		s.sources.close()
		return deliver(&s.output, simulation, err)
	}
	plan, planErr := rmemdiag.PlanScenario(ctx, source, s.scenario, simulation, options...)
	s.sources.close()
	if err := deliver(&s.output, simulation, nil); err != nil {
		return err
	}
	return s.plan.save(plan, planErr)
}
