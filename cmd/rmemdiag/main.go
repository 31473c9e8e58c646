// Rmemdiag explains why a Redis or Valkey server's memory is full, and which fix works.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
)

const (
	exitPassed  = 0
	exitFinding = 1
	exitFailure = 2
)

var errInterrupted = errors.New("interrupted")

// runsUntilStopped is set by a command for which a signal is the usual end.
var runsUntilStopped atomic.Bool

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	finished := make(chan error, 1)
	go func() { finished <- newRootCommand().ExecuteContext(ctx) }()

	var err error
	select {
	case err = <-finished:
	case <-ctx.Done():
		// A second signal ends the program at once.
		stop()
		// The command gets a moment to clean up. One that is blocked on standard input never returns.
		patience := 300 * time.Millisecond
		if runsUntilStopped.Load() {
			patience = 10 * time.Second
		}
		select {
		case err = <-finished:
		case <-time.After(patience):
			err = errInterrupted
		}
	}
	if ctx.Err() != nil && !runsUntilStopped.Load() {
		err = errInterrupted
	}
	stop()

	switch {
	case err == nil:
		os.Exit(exitPassed)
	case errors.Is(err, rmemdiag.ErrFinding):
		os.Exit(exitFinding)
	}
	fmt.Fprintln(os.Stderr, "rmemdiag:", cli.Message(err))
	os.Exit(exitFailure)
}

// collectGarbageSooner trades CPU for memory, unless the user has chosen.
func collectGarbageSooner(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
