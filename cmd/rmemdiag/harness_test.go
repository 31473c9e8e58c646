package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// The test binary runs as rmemdiag itself when this variable is set.
const actAsMain = "RMEMDIAG_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(actAsMain) != "" {
		main()
	}
	code := m.Run()
	_ = os.RemoveAll(fixFolder)
	os.Exit(code)
}

// user runs the program in a directory and an environment of their own.
type user struct {
	*testing.T
	dir   string
	env   []string
	stdin string
}

func newUser(t *testing.T) *user {
	dir := t.TempDir()
	// A command that names no source must not reach whatever listens on the default port.
	env := []string{actAsMain + "=1", "HOME=" + dir, "REDIS_URL=unix://" + filepath.Join(dir, "none.sock")}
	// Under the race detector, each run would otherwise wait a second as it exits.
	return &user{T: t, dir: dir, env: append(env, "GORACE=atexit_sleep_ms=0")}
}

func (u *user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.Context(), 3*time.Minute)
	u.Cleanup(cancel)
	program, err := os.Executable()
	if err != nil {
		u.Fatal(err)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = u.dir, u.env, strings.NewReader(u.stdin)
	return cmd
}

// run fails the test unless the program exits with the code.
func (u *user) run(code int, args ...string) (stdout, stderr string) {
	u.Helper()
	var out, errs strings.Builder
	cmd := u.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		u.Fatal(err)
	}
	if got := cmd.ProcessState.ExitCode(); got != code {
		u.Fatalf("rmemdiag %q exited %d, want %d\n%s%s", args, got, code, &out, &errs)
	}
	return out.String(), errs.String()
}

// sees runs the program and looks for a phrase in its results.
func (u *user) sees(phrase string, code int, args ...string) string {
	u.Helper()
	stdout, _ := u.run(code, args...)
	u.finds(stdout, phrase)
	return stdout
}

func (u *user) finds(text string, phrases ...string) {
	u.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			u.Errorf("no %q in:\n%.6000s", phrase, text)
		}
	}
}

// isRefused expects exit code 2 and one line that holds the phrase.
func (u *user) isRefused(phrase string, args ...string) string {
	u.Helper()
	stdout, stderr := u.run(exitFailure, args...)
	if stdout != "" || strings.Count(stderr, "\n") != 1 {
		u.Errorf("rmemdiag %q printed more than one line of error:\n%s%s", args, stdout, stderr)
	}
	u.finds(stderr, phrase)
	return stderr
}

func (u *user) saves(name, content string) {
	u.Helper()
	if err := os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o600); err != nil {
		u.Fatal(err)
	}
}

func (u *user) opens(name string) string {
	u.Helper()
	content, err := os.ReadFile(filepath.Join(u.dir, name))
	if err != nil {
		u.Fatal(err)
	}
	return string(content)
}

// pastes runs printed commands in a shell, and says yes to what they ask.
func (u *user) pastes(server *redistest.Server, lines []string) string {
	u.Helper()
	return u.pastesInto("sh", server, lines)
}

func (u *user) pastesInto(shellName string, server *redistest.Server, lines []string) (all string) {
	u.Helper()
	bin := u.TempDir()
	self, err := os.Executable()
	if err := errors.Join(err, os.Symlink(server.Build.Tool("cli"), filepath.Join(bin, "redis-cli")), os.Symlink(self, filepath.Join(bin, "rmemdiag"))); err != nil {
		u.Fatal(err)
	}
	for _, line := range lines {
		if strings.Contains(line, "redis-cli") && !strings.Contains(line, fmt.Sprint("-p ", server.Port)) {
			u.Fatalf("not a command for the test's server: %s", line)
		}
		if strings.HasPrefix(line, "rmemfix") {
			if bin += string(filepath.ListSeparator) + fixFolder; buildFix() != nil {
				u.Fatal(buildFix())
			}
		}
		shell := exec.CommandContext(u.Context(), shellName, "-c", line)
		shell.Dir, shell.Stdin = u.dir, strings.NewReader(strings.Repeat("y\n", 10))
		shell.Env = append(slices.Clip(u.env), "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
		output, err := shell.CombinedOutput()
		if all += string(output); err != nil || strings.Contains(string(output), "ERR") {
			u.Fatalf("%s\n%v: %s", line, err, output)
		}
	}
	return all
}

var fixFolder = filepath.Join(os.TempDir(), fmt.Sprint("rmemfix-test-", os.Getpid()))

var buildFix = sync.OnceValue(func() error {
	if output, err := exec.Command("go", "build", "-o", fixFolder+"/", "../rmemfix").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
})

// These types are the JSON contract as a script sees it.
type (
	jsonReport struct {
		Status   string
		Source   struct{ Kind, Name string }
		Keyspace struct {
			Keys     int64
			Families []struct{ Pattern string }
		}
		Findings []jsonFinding
		Nodes    []jsonReport
	}
	jsonFinding struct {
		Rule, Severity, Title string
		Evidence              []string
		Fixes                 []jsonFix
	}
	jsonFix struct {
		Summary, Verdict, Outcome, Persist string
		Commands                           []string
	}
)

func decode[T any](u *user, args ...string) (result T) {
	u.Helper()
	stdout, _ := u.run(exitPassed, append(args, "--format", "json")...)
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		u.Fatalf("%v in:\n%.2000s", err, stdout)
	}
	return result
}

func (u *user) checks(args ...string) jsonReport {
	u.Helper()
	return decode[jsonReport](u, append([]string{"check", "--fail-on", "never", "--seed", "1"}, args...)...)
}

// finding returns the rule's finding if it is more than information.
func (r jsonReport) finding(rule string) *jsonFinding {
	for i, f := range r.Findings {
		if f.Rule == rule && f.Severity != "info" {
			return &r.Findings[i]
		}
	}
	return nil
}

func setStrings(server *redistest.Server, n int, format string, size int, options ...any) (refused int) {
	value := strings.Repeat("x", size)
	return server.Load(n, func(i int) []any { return append([]any{"SET", fmt.Sprintf(format, i), value}, options...) })
}

// fullWithoutTTLs starts a volatile-lru server that holds a job queue and refuses writes.
func fullWithoutTTLs(t *testing.T, build redistest.Build) *redistest.Server {
	server := build.Start(t, "--maxmemory", "24mb", "--maxmemory-policy", "volatile-lru")
	server.Do("RPUSH", "queue:mailers", "job")
	server.Do("SADD", "queues", "mailers")
	if setStrings(server, 30000, "render:%d:html", 1000) == 0 {
		t.Fatal("the server did not fill")
	}
	return server
}
