package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// starts runs a command until the test ends. Its output goes to a file, which log reads.
func (u *user) starts(cmd *exec.Cmd) (log func() string) {
	u.Helper()
	file, err := os.CreateTemp(u.dir, "*.log")
	if err != nil {
		u.Fatal(err)
	}
	cmd.Stdout, cmd.Stderr = file, file
	redistest.DieWithTest(cmd)
	if err := cmd.Start(); err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = file.Close()
	})
	return func() string { return u.opens(filepath.Base(file.Name())) }
}

// awaits runs the program again and again until its results hold the phrase.
func (u *user) awaits(phrase string, args ...string) {
	u.Helper()
	redistest.Eventually(u, fmt.Sprintf("%q prints %s", args, phrase), func() bool {
		output, _ := u.command(args...).Output()
		return strings.Contains(string(output), phrase)
	})
}

func awaitText(t *testing.T, text func() string, phrase string) {
	t.Helper()
	redistest.Eventually(t, "there is "+phrase, func() bool { return strings.Contains(text(), phrase) })
}

func TestARecordingIsReadWhileWrittenAndAfterAKill(t *testing.T) {
	redistest.Slow(t)
	u, server := newUser(t), redistest.Start(t, "--maxmemory", "100mb")
	server.Do("ACL", "SETUSER", "recorder", "on", ">hunter2", "~*", "+@all")
	server.Do("SET", "user:0", "a private value")
	setStrings(server, 500, "session:%d", 100)
	watch := []string{"watch", "redis://recorder:hunter2@" + server.Addr, "-o", "night.rec", "--interval", "200ms"}
	first := u.command(watch...)
	log := u.starts(first)
	u.awaits("session:*", "keys", "night.rec")
	u.isRefused("another watch is writing it", watch...)

	setStrings(server, 1000, "upload:%d", 4000)
	awaitText(t, log, server.Addr+" memory-jump: data rose by")
	u.awaits("upload:*", "keys", "night.rec")
	_ = first.Process.Kill()
	_ = first.Wait()
	u.sees("upload:*", exitPassed, "diff", "night.rec")
	u.sees("upload:*", exitPassed, "diff", "night.rec", server.Addr, "--at", "start")
	u.sees("upload:*", exitPassed, "simulate", "night.rec", "--delete", "upload:*", "--for", "1m")
	if early, _ := u.run(exitPassed, "keys", "night.rec", "--at", "start"); strings.Contains(early, "upload:") {
		t.Errorf("the start shows later keys:\n%s", early)
	}
	u.run(exitPassed, "snapshot", "night.rec", "-o", "night.snap")
	if snap := u.opens("night.snap") + log(); strings.Contains(snap, "hunter2") || strings.Contains(snap, "private value") {
		t.Error("a password or a value was recorded")
	}

	second := u.command(watch...)
	log = u.starts(second)
	server.Do("SETRANGE", "later", 8<<20, "x")
	u.awaits("later", "keys", "night.rec")
	if _ = second.Process.Signal(syscall.SIGTERM); second.Wait() != nil {
		t.Errorf("a watch that is told to stop ends with %s:\n%s", second.ProcessState, log())
	}
	u.isRefused("is a recording of "+server.Addr, "watch", redistest.Start(t).Addr, "-o", "night.rec")
}

func TestWatchCanRedact(t *testing.T) {
	u, server := newUser(t), redistest.Start(t)
	setStrings(server, 100, "patient:%d", 100)
	u.run(exitPassed, "watch", server.Addr, "-o", "plain.rec", "--for", "100ms")
	u.run(exitPassed, "watch", server.Addr, "-o", "live.rec", "--for", "100ms", "--redact")
	u.run(exitPassed, "watch", "plain.rec", "--redact", "-o", "copy.rec")
	u.isRefused("not redacted in the same way", "watch", server.Addr, "-o", "live.rec")
	u.isRefused("another file", "watch", "plain.rec", "--redact", "-o", "plain.rec")
	var patterns []string
	for _, name := range []string{"plain", "live", "copy"} {
		u.run(exitPassed, "snapshot", name+".rec", "-o", name+".snap")
		snap := u.opens(name + ".snap")
		if shown := strings.Contains(snap, "patient") || strings.Contains(snap, "127.0.0.1"); shown != (name == "plain") {
			t.Errorf("%s.rec shows names: %v", name, shown)
		}
		patterns = append(patterns, u.checks(name+".rec", "--no-simulate").Keyspace.Families[0].Pattern)
	}
	if patterns[1] != patterns[2] {
		t.Errorf("the families are %q", patterns)
	}
}

func TestMistakesWithWatchAndAtAreExplained(t *testing.T) {
	u, server := newUser(t), redistest.Start(t)
	u.saves("notes", "used_memory:1000\n")
	u.saves("night.rec", readPage(t, "internal/source/recording/testdata/version-1.rec"))
	for phrase, args := range map[string][]string{
		"say where to record":     {"watch", server.Addr},
		"it needs a file":         {"watch", server.Addr, "-o", "-"},
		"it is not a recording":   {"watch", server.Addr, "-o", "notes"},
		"create its directory":    {"watch", server.Addr, "-o", "none/a.rec"},
		"at least 100ms":          {"watch", server.Addr, "-o", "a.rec", "--interval", "1ms"},
		"at least 64 KiB":         {"watch", server.Addr, "-o", "a.rec", "--max-size", "10"},
		"--listen":                {"watch", server.Addr, "--listen", server.Addr},
		"only running servers":    {"watch", "notes", "-o", "a.rec"},
		"--at needs a recording":  {"check", server.Addr, "--at", "03:12"},
		"given too often":         {"check", "night.rec", "--at", "start", "--at", "end"},
		"is not a time":           {"keys", "night.rec", "--at", "noon"},
		"the recording runs from": {"check", "night.rec", "--at", "2020-01-01 10:00"},
	} {
		u.isRefused(phrase, args...)
	}
	if _, err := os.Stat(filepath.Join(u.dir, "a.rec")); err == nil {
		t.Error("a watch that was refused left a file")
	}
}

func TestTheUnitsCommandRuns(t *testing.T) {
	u, server := newUser(t), redistest.Start(t)
	_, command, _ := strings.Cut(readPage(t, "deploy/rmemdiag-watch@.service"), "\nExecStart=/usr/bin/rmemdiag ")
	command, _, _ = strings.Cut(command, "\n")
	u.env = append(u.env, "REDIS_URL="+server.URL())
	u.run(exitPassed, strings.Fields(strings.NewReplacer("/var/lib/rmemdiag/%i", "cache", "$RMEMDIAG_OPTIONS", "--for 100ms").Replace(command))...)
	u.sees(server.Addr, exitPassed, "check", "cache.rec")
}
