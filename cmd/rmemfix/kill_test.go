//go:build !windows

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

const (
	keysEach = 1200
	// farOff is an expiry that is the same on every server.
	farOff = 4102444800_000
)

var mixed = []diagnose.Change{
	{Kind: diagnose.SetSetting, Setting: "hz", Value: "20"}, remove,
	{Kind: diagnose.AddTTL, Pattern: "user:*", Duration: 10 * time.Hour}, {Kind: diagnose.AddJitter, Pattern: "price:*", Duration: time.Hour},
}

func loadMixed(s *redistest.Server) {
	s.Load(2*keysEach, func(i int) []any { return []any{"HSET", fmt.Sprint("page:", i/2), i, strings.Repeat("x", 70)} })
	fill(s, keysEach, "user:%d")
	fill(s, keysEach, "price:%d", "PXAT", farOff)
	fill(s, 50, "page:%d:owner")
}

// write is the application's i-th write. Each can be sent twice, and ends the same before or after the plan.
func write(i int) []any {
	if i%2 == 0 {
		return []any{"SET", fmt.Sprint("user:", i*7%keysEach), i * 7 % keysEach, "PXAT", farOff}
	}
	return []any{"SET", fmt.Sprint("page:", i%keysEach, ":owner"), i % keysEach}
}

// contents gives each key's digest and expiry. A TTL that runs from the time of applying is only said to be in its range.
func contents(t *testing.T, s *redistest.Server) map[string]string {
	names := s.Client.Keys(t.Context(), "*").Val()
	replies, err := s.Client.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
		for _, name := range names {
			pipe.Do(t.Context(), "DEBUG", "DIGEST-VALUE", name)
			pipe.Do(t.Context(), "PTTL", name)
			pipe.Time(t.Context())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{"hz": s.Info("configured_hz")}
	for i, name := range names {
		left, _ := replies[3*i+1].(*redis.Cmd).Int64()
		switch {
		case left > 8*3600_000 && left <= 10*3600_000:
			left = 0
		case left > 0:
			left += replies[3*i+2].(*redis.TimeCmd).Val().UnixMilli()
		}
		all[name] = fmt.Sprint(replies[3*i].(*redis.Cmd).Val(), " ", left)
	}
	return all
}

func wantAlike(t *testing.T, when string, want, got map[string]string) {
	t.Helper()
	// Two commands give an expiry, and a busy host can come between them.
	const readingError = 500
	for name, value := range want {
		digest, expiry, _ := strings.Cut(value, " ")
		gotDigest, gotExpiry, _ := strings.Cut(got[name], " ")
		a, _ := strconv.ParseInt(expiry, 10, 64)
		b, _ := strconv.ParseInt(gotExpiry, 10, 64)
		if digest != gotDigest || a != b && (min(a, b) <= 0 || max(a-b, b-a) > readingError) {
			t.Fatalf("%s, %s is %q, and %q when undisturbed", when, name, got[name], value)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s, there are %d keys, and %d when undisturbed", when, len(got), len(want))
	}
}

// disturb runs the command until it ends by itself. Each time the journal has grown by a random amount, it does the next fault.
func (u *user) disturb(random *rand.Rand, most int64, faults []func(*os.Process), args ...string) {
	for {
		var output strings.Builder
		cmd := u.command(args...)
		if cmd.Stdout, cmd.Stderr = &output, &output; cmd.Start() != nil {
			u.Fatal("rmemfix did not start")
		}
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		for due := u.journalBytes() + 1 + random.Int64N(most); len(ended) == 0; time.Sleep(200 * time.Microsecond) {
			if len(faults) > 0 && u.journalBytes() >= due {
				time.Sleep(time.Duration(random.Int64N(int64(2 * time.Millisecond))))
				faults[0](cmd.Process)
				faults, due = faults[1:], u.journalBytes()+1+random.Int64N(most)
			}
		}
		switch err := <-ended; {
		case err == nil && len(faults) > 0:
			u.Fatalf("it ended before %d of the faults:\n%s", len(faults), &output)
		case err == nil:
			return
		case cmd.ProcessState.ExitCode() != -1 && !strings.Contains(output.String(), "interrupted. "):
			u.Fatalf("%v:\n%s", err, &output)
		}
	}
}

// RMEMFIX_TEST_SEED repeats or varies the points at which the faults come.
func TestKillsUnderWritesEndAsAnUndisturbedRun(t *testing.T) {
	redistest.Slow(t)
	seed, _ := strconv.ParseUint(os.Getenv("RMEMFIX_TEST_SEED"), 10, 64)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		t.Parallel()
		seed := seed + uint64(len(build.Path))
		random := rand.New(rand.NewPCG(seed, 1))
		calm, primary := build.Start(t), build.Start(t)
		replica := primary.StartReplica()
		loadMixed(calm)
		loadMixed(primary)
		replica.AwaitPrimary(primary)
		undisturbed, u := newUser(t), newUser(t)
		undisturbed.saves(planFor(t, calm, mixed...))
		u.saves(planFor(t, primary, mixed...))
		undisturbed.sees("Done", exitDone, "apply", "fix.json", "--yes")

		var client atomic.Pointer[redis.Client]
		client.Store(primary.NewClient(0))
		writing, stop := context.WithCancel(t.Context())
		written := make(chan int)
		go func() {
			i := 0
			for ; writing.Err() == nil; time.Sleep(2 * time.Millisecond) {
				if client.Load().Do(t.Context(), write(i)...).Err() == nil {
					i++
				}
			}
			written <- i
		}()
		current := primary
		killProgram := func(p *os.Process) { _ = p.Kill() }
		cutConnection := func(*os.Process) {
			clients, _ := current.Do("CLIENT", "LIST").Text()
			for line := range strings.Lines(clients) {
				if strings.Contains(line, "name=rmemfix") {
					current.Do("CLIENT", "KILL", "ID", strings.TrimPrefix(strings.Fields(line)[0], "id="))
				}
			}
		}
		faults := []func(*os.Process){killProgram, killProgram, cutConnection, cutConnection, func(p *os.Process) { _ = p.Signal(os.Interrupt) }, func(*os.Process) {
			// The replica falls behind first, so that it takes over without the last changes.
			replica.Do("REPLICAOF", "NO", "ONE")
			client.Store(replica.NewClient(0))
			primary.Kill()
			current = replica
		}}
		random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		u.disturb(random, 25_000, faults, "apply", "fix.json", "--yes", "--rate", "5000")
		stop()
		// The failover can have lost some of the application's own writes, which it would send again.
		writes := <-written + 1
		calm.Load(writes, write)
		for i := range writes {
			if key := write(i)[1]; i%2 == 1 || replica.Do("GET", key).Val() != fmt.Sprint(write(i)[2]) {
				replica.Do(write(i)...)
			}
		}
		wantAlike(t, fmt.Sprint("with the seed ", seed), contents(t, calm), contents(t, replica))

		undisturbed.sees("Put back", exitDone, "undo", "fix.json", "--yes")
		u.disturb(random, 400, []func(*os.Process){killProgram, cutConnection}, "undo", "fix.json", "--yes", "--rate", "5000")
		wantAlike(t, fmt.Sprint("after the undo, with the seed ", seed), contents(t, calm), contents(t, replica))
	})
}
