package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// The test binary runs as rmemfix itself when this variable is set.
const actAsMain = "RMEMFIX_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(actAsMain) != "" {
		main()
	}
	os.Exit(m.Run())
}

var (
	addTTL = diagnose.Change{Kind: diagnose.AddTTL, Pattern: "page:*", Duration: time.Hour}
	remove = diagnose.Change{Kind: diagnose.DeleteFamily, Pattern: "page:*"}
)

// user runs the program in a directory and an environment of their own.
type user struct {
	testing.TB
	dir, stdin string
	env        []string
}

func newUser(t testing.TB) *user {
	return &user{TB: t, dir: t.TempDir(), env: []string{actAsMain + "=1", "GORACE=atexit_sleep_ms=0"}}
}

func (u *user) command(args ...string) *exec.Cmd {
	program, err := os.Executable()
	if err != nil {
		u.Fatal(err)
	}
	cmd := exec.CommandContext(u.Context(), program, append(args, "--timeout", "1m")...)
	cmd.Dir, cmd.Env, cmd.Stdin = u.dir, u.env, strings.NewReader(u.stdin)
	return cmd
}

// sees fails the test unless the program exits with the code, and prints the phrase.
func (u *user) sees(phrase string, code int, args ...string) string {
	u.Helper()
	cmd := u.command(args...)
	output, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		u.Fatal(err)
	}
	if got := cmd.ProcessState.ExitCode(); got != code || !strings.Contains(string(output), phrase) {
		u.Fatalf("rmemfix %q exited %d, want %d and %q:\n%s", args, got, code, phrase, output)
	}
	return string(output)
}

// saves writes the plan to fix.json.
func (u *user) saves(p *plan.Plan) {
	u.Helper()
	var text strings.Builder
	if err := errors.Join(p.Write(&text), os.WriteFile(filepath.Join(u.dir, "fix.json"), []byte(text.String()), 0o600)); err != nil {
		u.Fatal(err)
	}
}

func (u *user) journalBytes() int64 {
	if file, err := os.Stat(filepath.Join(u.dir, "fix.json.journal")); err == nil {
		return file.Size()
	}
	return 0
}

func planFor(t *testing.T, s *redistest.Server, changes ...diagnose.Change) *plan.Plan {
	return applytest.Plan(t, []*redistest.Server{s}, changes...)
}

func fill(s *redistest.Server, n int, format string, options ...any) {
	s.Load(n, func(i int) []any {
		return append([]any{"SET", fmt.Sprintf(format, i), fmt.Sprintf("%0100d", i)}, options...)
	})
}
