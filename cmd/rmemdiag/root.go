package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
)

// version is set by the release build.
var version string

func toolVersion() string { return cli.Version(version) }

const sourceHelp = `A SOURCE is a redis://, rediss://, valkey://, valkeys:// or unix:// URL, host:port, a file, or -
for standard input. A file is an RDB dump, a snapshot, a recording or saved INFO, plain or in gzip or
zstd. With no SOURCE, $REDIS_URL is used, else 127.0.0.1:6379.`

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "rmemdiag",
		Short: "Explain why a Redis or Valkey server's memory is full, and which fix works",
		Long: `rmemdiag explains why a Redis or Valkey server's memory is full, and replays each fix on your own
keyspace to show which one works. It only reads: rmemfix applies the plans that it saves.

Exit codes: 0 passed; 1 a finding reached --fail-on; 2 could not do the job.`,
		Example: `  rmemdiag demo
  rmemdiag check redis://cache-1:6379
  rmemdiag check dump.rdb
  redis-cli info | rmemdiag check -`,
		Version:       toolVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.ArbitraryArgs,
		RunE:          explainCommands,

		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		newCheckCommand(), newKeysCommand(), newSimulateCommand(), newSnapshotCommand(), newWatchCommand(),
		newDiffCommand(), newExplainCommand(), newDemoCommand(), cli.NewManCommand(),
	)
	cli.UseGroupedUsage(root)
	return root
}

// explainCommands stands in for Cobra's own message, which would quote a URL with its password.
func explainCommands(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return root.Help()
	}
	if similar := root.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command; did you mean rmemdiag %s?", similar[0])
	}
	return errors.New("unknown command; to examine a server or a file, run rmemdiag check SOURCE, or see rmemdiag --help")
}

// argumentCount accepts from least to most arguments, and otherwise shows the usage line.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s; see %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}
