// Rmemfix applies a plan that rmemdiag has made, checks that it worked, and undoes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
)

const (
	exitDone    = 0
	exitParted  = 1
	exitFailure = 2
)

// version is set by the release build.
var version string

func main() {
	// The program holds one step at a time. This keeps the garbage between steps small too.
	debug.SetMemoryLimit(32 << 20)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal ends the step in hand. A second one kills, which the journal allows for.
	context.AfterFunc(ctx, stop)
	switch err := newRootCommand().ExecuteContext(ctx); {
	case err == nil:
		os.Exit(exitDone)
	case errors.Is(err, errParted):
		os.Exit(exitParted)
	default:
		fmt.Fprintln(os.Stderr, "rmemfix:", cli.Message(err))
		os.Exit(exitFailure)
	}
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "rmemfix",
		Short: "Apply a plan from rmemdiag safely, check that it worked, and undo it",
		Long: `rmemfix carries out a plan that rmemdiag has saved with --plan. It shows what it will touch and asks,
paces itself, and keeps a journal from which it resumes and undoes.

Exit codes: 0 done; 1 verify found that the server and the prediction part; 2 refused, or stopped early.`,
		Example: `  rmemdiag check redis://cache-1:6379 --plan fix.json
  rmemfix apply fix.json
  rmemfix verify fix.json
  rmemfix undo fix.json`,
		Version:       cli.Version(version),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.ArbitraryArgs,
		// Cobra's own message would quote a URL with its password.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return errors.New("unknown command; run rmemfix apply PLAN, or see rmemfix --help")
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newApplyCommand(), newVerifyCommand(), newUndoCommand(), cli.NewManCommand())
	cli.UseGroupedUsage(root)
	return root
}
