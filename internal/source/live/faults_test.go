package live

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func startPopulated(t *testing.T, args ...string) *redistest.Server {
	s := redistest.Start(t, args...)
	populate(s, 50_000, "cache", 50)
	return s
}

// failMidway causes a fault after the first batch of keys, and returns the error that must follow.
func failMidway(t *testing.T, c *conn.Conn, fault func()) error {
	t.Helper()
	options := sampling
	options.Progress = once(fault)
	e, err := Examine(context.Background(), c, options)
	if e != nil {
		t.Error("got evidence from a scan that failed")
	}
	return err
}

func TestRestartMidwayFailsAndIsNotRetried(t *testing.T) {
	s := startPopulated(t)
	var again *redistest.Server
	wantFailure(t, failMidway(t, dial(t, s), func() {
		s.Kill()
		again = s.Build.StartOn(t, s.Port)
	}), "connection was closed")
	if got := again.InfoInt("total_connections_received"); got != 1 {
		t.Errorf("the new server got %d connections, want only the test's", got)
	}
}

func TestRestartIsNotTakenForARefusal(t *testing.T) {
	s := startPopulated(t)
	restarted := false
	r := startRelay(t, s, func(command []string, ask func(...string) string) (string, bool) {
		if command[0] == "SLOWLOG" {
			restarted = true
			return "", true
		}
		if command[0] == "INFO" && restarted {
			return bulk(textsOf(ask(command...))[0] + "run_id:another\r\n"), false
		}
		return ask(command...), false
	})
	_, err := Examine(context.Background(), dialTarget(t, r.target), sampling)
	wantFailure(t, err, "connection was closed")
}

func TestFrozenServerTimesOut(t *testing.T) {
	redistest.Slow(t)
	s := startPopulated(t)
	c := dialTarget(t, conn.Target{Port: s.Port, Timeout: 2 * time.Second})
	wantFailure(t, failMidway(t, c, func() { s.Do("CLIENT", "PAUSE", 600_000) }), "no reply within")
}

func TestBusyScriptFails(t *testing.T) {
	s := startPopulated(t, "--lua-time-limit", "10")
	ctx := context.Background()
	wantFailure(t, failMidway(t, dial(t, s), func() {
		go s.NewClient(0).Eval(ctx, "while true do end", nil)
		redistest.Eventually(t, "the server is busy", func() bool { return s.Client.Ping(ctx).Err() != nil })
	}), "busy running a script")
}

func TestLoadingServerFails(t *testing.T) {
	// Older servers answer only after each 2 MB of a load.
	build := redistest.Find(t, "Redis 7.0 or later", func(b redistest.Build) bool { return b.AtLeast(7, 0) })
	s := build.Start(t, "--key-load-delay", "2000", "--loading-process-events-interval-bytes", "1024")
	populate(s, 50_000, "cache", 50)
	ctx := context.Background()
	early := dial(t, s)
	wantFailure(t, failMidway(t, dial(t, s), func() {
		go s.NewClient(0).Do(ctx, "DEBUG", "RELOAD")
		redistest.Eventually(t, "the server is loading", func() bool { return s.Info("loading") == "1" })
	}), "still loading")
	_, err := Examine(ctx, early, Options{})
	wantFailure(t, err, "still loading")
}

func TestReplyCutInHalfFails(t *testing.T) {
	s := startPopulated(t)
	for _, victim := range []string{"INFO", "SCAN", "TYPE"} {
		seen := 0
		r := startRelay(t, s, func(command []string, ask func(...string) string) (string, bool) {
			reply := ask(command...)
			if command[0] == victim {
				if seen++; seen == 2 {
					return reply[:len(reply)/2], true
				}
			}
			return reply, false
		})
		e, err := Examine(context.Background(), dialTarget(t, r.target), sampling)
		if wantFailure(t, err, "connection was closed"); e != nil || r.connections.Load() > 1 {
			t.Errorf("a cut %s gave evidence or %d connections", victim, r.connections.Load())
		}
	}
}

func TestFlushMidwayGivesNoKeyFigures(t *testing.T) {
	for _, options := range []Options{sampling, full} {
		s := startPopulated(t)
		options.Progress = once(func() { s.Do("FLUSHALL") })
		e := examine(t, s, options)
		wantGap(t, e, diagnose.NeedKeys, "flushed")
	}
}

func TestCancellingEndsTheWaitAndTheScan(t *testing.T) {
	s := startPopulated(t)
	ctx, cancel := context.WithCancel(context.Background())
	if _, err := Examine(ctx, dial(t, s), Options{Full: true, Progress: once(cancel)}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled scan gave %v", err)
	}
	ctx, cancel = context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if _, err := Examine(ctx, dial(t, s), Options{Observe: time.Hour}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a cancelled wait gave %v", err)
	}
}

func TestHeavyWritesAndEvictionInventNoBacklog(t *testing.T) {
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t, "--maxmemory", "20mb", "--maxmemory-policy", "allkeys-lru")
		setMany(s, 45_000, "cache:%d", 400, "EX", 86400)
		value := strings.Repeat("v", 400)
		defer keepWriting(s, func(i int) []any { return []any{"SET", fmt.Sprint("cache:", 45_000+i), value, "EX", 86400} })()
		options := sampling
		options.Observe = 50 * time.Millisecond
		e := examine(t, s, options)
		keys, _ := e.KeyCounts()
		wantAccountedFor(t, e)
		wantNear(t, "keys", familyIn(t, e, "cache:*").Keys.Value, keys.Value, 0.05)
		if k := e.Keyspace; k.ExpiredKeys.Value.Value > 0 || e.Footprint.Reclaimed > 0 {
			t.Errorf("took %+v evicted keys for expired", k.ExpiredKeys.Value)
		}
	})
}
