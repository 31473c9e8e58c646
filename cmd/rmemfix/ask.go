package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/shell"
)

var errDryRun = errors.New("a dry run")

// questions gets the user's consent.
type questions struct {
	yes, dryRun bool
	confirmed   []string
	input       *bufio.Reader
}

// consent returns nil if each condition is confirmed, and the user agrees to go on. --yes confirms no condition.
func (q *questions) consent(ctx context.Context, conditions []string, question string) error {
	if q.dryRun {
		return errDryRun
	}
	for _, condition := range conditions {
		if slices.Contains(q.confirmed, condition) || slices.Contains(q.confirmed, "all") {
			continue
		}
		if q.yes || !q.ask(ctx, "Is it true that "+condition+"?") {
			return fmt.Errorf("a condition is not confirmed; if it is true, add --confirm %s, or --confirm all for every one", shell.Words(condition))
		}
	}
	if !q.yes && !q.ask(ctx, question) {
		return errors.New("the answer was not yes; --yes does not ask")
	}
	return nil
}

func (q *questions) ask(ctx context.Context, question string) bool {
	if q.input == nil {
		q.input = bufio.NewReader(os.Stdin)
	}
	fmt.Fprint(os.Stderr, view.Printable(question), " [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := q.input.ReadString('\n')
		answer <- line
	}()
	line := ""
	select {
	case line = <-answer:
	case <-ctx.Done():
	}
	if !cli.IsTerminal(os.Stdin) || !strings.HasSuffix(line, "\n") {
		fmt.Fprintln(os.Stderr)
	}
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes"
}
