package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
)

// sourceFlags say how to reach a source and how closely to look at it.
type sourceFlags struct {
	connection      cli.Connection
	config          configFlag
	budget, observe time.Duration
	full, shards    bool
	readMembers     bool
	assume          []string
	seed            uint64

	moments momentFlags

	cmd      *cobra.Command
	progress *cli.ProgressLine
	opened   []*rmemdiag.Source
}

const assumeHelp = "supply what the source cannot tell, as `NAME=VALUE`: maxmemory=4gb, 'cache=render:*', 'must-keep=job:*'"

const shardsHelp = "the SOURCEs are all the parts of one dataset, like a proxy's backends: add them up"

func (s *sourceFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	s.config.register(flags)
	cli.DurationFlag(flags, &s.budget, "budget", rmemdiag.DefaultBudget, "time allowed for looking at keys; 0 sends no key command")
	flags.BoolVar(&s.full, "full", false, "look at every key, however long that takes")
	flags.BoolVar(&s.readMembers, "read-members", false, "read a sample of members, to find ids whose keys are gone and keys that nothing lists")
	cli.DurationFlag(flags, &s.observe, "observe", rmemdiag.DefaultObserve, "how long to watch the counters for rates")
	flags.StringArrayVar(&s.assume, "assume", nil, assumeHelp)
	flags.BoolVar(&s.shards, "shards", false, shardsHelp)
	flags.Uint64Var(&s.seed, "seed", 0, "random `seed` for the sample and the replays")
	s.moments.register(cmd)
	s.registerConnection(cmd)
}

// registerForWatching declares the flags that mean something for looks that come again and again.
func (s *sourceFlags) registerForWatching(cmd *cobra.Command) {
	flags := cmd.Flags()
	s.config.register(flags)
	cli.DurationFlag(flags, &s.budget, "budget", rmemdiag.DefaultWatchBudget, "time allowed for each look at keys; 0 sends no key command")
	flags.StringArrayVar(&s.assume, "assume", nil, assumeHelp)
	flags.BoolVar(&s.shards, "shards", false, shardsHelp)
	flags.Uint64Var(&s.seed, "seed", 0, "random `seed` for the samples")
	s.registerConnection(cmd)
}

func (s *sourceFlags) registerConnection(cmd *cobra.Command) {
	s.connection.Register(cmd)
	s.cmd, s.progress = cmd, cli.NewProgressLine()
}

// open opens the sources, or the default one, until close is called.
func (s *sourceFlags) open(ctx context.Context, names ...string) (*rmemdiag.Source, error) {
	config, err := s.config.load()
	if err != nil {
		return nil, err
	}
	if slices.Contains(names, "-") && cli.IsTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr, "Paste the output of INFO, then press Ctrl-D on a new line.")
		s.progress.Hide()
	}
	at, repeated := s.moments.next(names), repeatedFlags(s.cmd.Flags())
	if at != "" {
		repeated = append(repeated, "--at", at)
	}
	source, err := s.connection.Open(ctx, names,
		rmemdiag.WithConfig(config), rmemdiag.WithAssumptions(s.assume...), rmemdiag.WithShards(s.shards),
		rmemdiag.WithCommandFlags(repeated...), rmemdiag.WithAt(at),
		rmemdiag.WithBudget(s.budget), rmemdiag.WithFullScan(s.full), rmemdiag.WithObserve(s.observe),
		rmemdiag.WithReadMembers(s.readMembers), rmemdiag.WithSeed(s.seed), rmemdiag.WithProgress(s.progress.Show))
	if err == nil {
		s.opened = append(s.opened, source)
	}
	return source, err
}

// close is called before anything is printed, since it also clears the progress line.
func (s *sourceFlags) close() {
	s.progress.Clear()
	for _, source := range s.opened {
		_ = source.Close()
	}
}
