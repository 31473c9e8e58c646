package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// A limit on the size of its files fails a process's writes part way, as a full disk does.
func TestWatchOutlastsAFullDisk(t *testing.T) {
	redistest.Slow(t)
	u, server := newUser(t), redistest.Start(t)
	setStrings(server, 200, "session:%d", 100)
	watch := u.command("watch", server.Addr, "-o", "night.rec", "--interval", "100ms")
	log := u.starts(watch)
	u.awaits("session:*", "keys", "night.rec")
	limit := func(bytes uint64) {
		if err := unix.Prlimit(watch.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	limit(uint64(len(u.opens("night.rec"))) + 100)
	awaitText(t, log, "write-failed: cannot write night.rec")
	server.Do("SETRANGE", "export", 8<<20, "x")
	awaitText(t, log, "memory-jump")
	u.sees("session:*", exitPassed, "keys", "night.rec")

	limit(unix.RLIM_INFINITY)
	u.awaits("export", "keys", "night.rec")
	// The event was held back until there was room.
	if report := u.sees(`"memory-jump"`, exitPassed, "check", "night.rec", "--format", "json", "--fail-on", "never"); strings.Contains(report, "damaged") {
		t.Errorf("the failed writes left damage:\n%s", report)
	}
	limit(uint64(len(u.opens("night.rec"))))
	if _ = watch.Process.Signal(syscall.SIGTERM); watch.Wait() == nil {
		t.Error("a watch that could not write its end reports success")
	}
}

func TestWatchDrawsOnATerminal(t *testing.T) {
	u, server := newUser(t), redistest.Start(t, "--maxmemory", "100mb")
	setStrings(server, 200, "session:%d", 100)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = keyboard.Close() }()
	_ = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	number, _ := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	screen, err := os.Create(filepath.Join(u.dir, "screen"))
	if err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(screen, keyboard) }()
	watch := u.command("watch", server.Addr, "-o", "night.rec", "--interval", "100ms")
	watch.Stdout = terminal
	if err := watch.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = watch.Process.Kill()
		_ = watch.Wait()
		_ = terminal.Close()
	}()
	shown := func() string { return u.opens("screen") }
	awaitText(t, shown, "session:*")
	server.Do("SETRANGE", "\x1b[2Jexport", 8<<20, "x")
	awaitText(t, shown, "memory-jump")
	awaitText(t, shown, "2Jexport")
	if u.finds(shown(), "Watching "+server.Addr, "100 MiB", "\x1b[J"); strings.Contains(shown(), "\x1b[2J") {
		t.Error("a key's name reached the terminal as an escape sequence")
	}
}
