package live

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// writeEveryType writes one key of each type and of each encoding, and returns their names.
func writeEveryType(s *redistest.Server) []string {
	s.Do("SET", "text", "a secret value")
	s.Do("SET", "number", 123456)
	s.Do("SETRANGE", "blob", 100_000, "x")
	for size, elements := range map[string]int{"small": 3, "large": 2000} {
		s.Load(elements, func(i int) []any { return []any{"HSET", "hash:" + size, fmt.Sprint("field", i), "a secret value"} })
		s.Load(elements, func(i int) []any { return []any{"SADD", "set:" + size, fmt.Sprint("a secret value", i)} })
		s.Load(elements, func(i int) []any { return []any{"ZADD", "zset:" + size, i, fmt.Sprint("a secret value", i)} })
		s.Load(elements, func(int) []any { return []any{"RPUSH", "list:" + size, "a secret value"} })
	}
	s.Load(50, func(int) []any { return []any{"XADD", "events", "*", "field", "a secret value"} })
	s.Do("XGROUP", "CREATE", "events", "workers", 0)
	s.Do("XREADGROUP", "GROUP", "workers", "first", "COUNT", 20, "STREAMS", "events", ">")
	names, _ := s.Do("KEYS", "*").StringSlice()
	return names
}

func TestFullScanChangesNothing(t *testing.T) {
	harmless := strings.Fields("hello ping info select scan type pttl pexpiretime memory object client config slowlog strlen hlen llen scard zcard xlen xinfo xpending")
	const idle, frequency = 100_000, 3
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		for _, c := range []struct {
			policy, figure string
			set            int64
		}{{"allkeys-lru", "IDLETIME", idle}, {"allkeys-lfu", "FREQ", frequency}} {
			s := b.Start(t, "--maxmemory-policy", c.policy, "--lfu-decay-time", "0")
			names := writeEveryType(s)
			// Any access resets the idle time, and raises a counter that is this low.
			for _, name := range names {
				s.Do("RESTORE", name, 0, s.Do("DUMP", name).Val(), "REPLACE", c.figure, c.set)
			}
			digest, changes := s.Do("DEBUG", "DIGEST").Val(), s.Info("rdb_changes_since_last_save")
			s.Do("CONFIG", "RESETSTAT")

			e := examine(t, s, full)
			if hits := s.InfoInt("keyspace_hits"); e.Footprint.Hits != hits || e.Counters.Hits.Value != 0 {
				t.Errorf("reported %d of %d hits, and counted %d as the server's", e.Footprint.Hits, hits, e.Counters.Hits.Value)
			}
			listEach(t, s, Filter{})
			for command := range calls(s) {
				if parent, _, _ := strings.Cut(command, "|"); !slices.Contains(harmless, parent) || command == "xinfo|stream" {
					t.Errorf("sent %s", command)
				}
			}
			for _, name := range names {
				if got, _ := s.Do("OBJECT", c.figure, name).Int64(); got < c.set || c.figure == "FREQ" && got != c.set {
					t.Errorf("the %s of %s went from %d to %d", c.figure, name, c.set, got)
				}
			}
			if s.Do("DEBUG", "DIGEST").Val() != digest || s.Info("rdb_changes_since_last_save") != changes {
				t.Error("the data changed")
			}
			for _, key := range e.Keyspace.Biggest {
				if key.IdleSeconds.Or(0) < idle && key.Frequency.Or(0) != frequency || key.IdleSeconds.Known == key.Frequency.Known {
					t.Errorf("under %s, %s has the idle time %v and the counter %v", c.policy, key.Name, key.IdleSeconds, key.Frequency)
				}
				if key.Type != "string" && key.Elements.Known != b.AtLeast(7, 2) {
					t.Errorf("%s has %v elements", key.Name, key.Elements)
				}
			}
		}
	})
}

func TestStreamBookkeepingIsReadOnlyUntouched(t *testing.T) {
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t)
		writeEveryType(s)
		var want diagnose.Maybe[diagnose.StreamState]
		if b.AtLeast(7, 2) {
			want = diagnose.Known(diagnose.StreamState{Groups: 1, Pending: 20, Consumers: diagnose.Known[int64](1), EntriesAdded: diagnose.Known[int64](50)})
		}
		got := examine(t, s, sampling).Keyspace.Streams[0].Stream
		if got.Value.Detail = nil; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestSharedIntegersHaveNoIdleTime(t *testing.T) {
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t)
		s.Load(100, func(i int) []any { return []any{"SET", fmt.Sprint("small:", i), i} })
		s.Load(100, func(i int) []any { return []any{"SET", fmt.Sprint("large:", i), 1_000_000 + i} })
		// The keys go on sharing under a policy that would not have shared them.
		s.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		s.Do("CONFIG", "SET", "maxmemory", "1gb")
		references, _ := s.Do("OBJECT", "REFCOUNT", "small:1").Int64()
		e := examine(t, s, sampling)
		if idle := familyIn(t, e, "small:*").Idle; (len(idle) == 0) != (references > 1) {
			t.Errorf("with %d references the idle times are %v", references, idle)
		}
		if idle := familyIn(t, e, "large:*").Idle; idle.Total().Keys != 100 {
			t.Errorf("unshared integers have the idle times %v", idle)
		}
	})
}

func TestZeroBudgetSendsNoKeyCommandAndCountsNoOwnTraffic(t *testing.T) {
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t, "--hz", "25", "--hash-max-ziplist-entries", "77")
		populate(s, 100, "cache", 10)
		s.Do("CONFIG", "RESETSTAT")
		e := examine(t, s, Options{Observe: 50 * time.Millisecond, Assume: source.MustAssume("container-limit=1gb")})

		wantGap(t, e, diagnose.NeedKeys, "--budget 0")
		if sent := calls(s); sent["scan"]+sent["type"]+sent["pttl"]+sent["memory|usage"] > 0 {
			t.Errorf("sent %v", sent)
		}
		if got := e.Counters.Commands.Value; got > 1 || e.Footprint.Commands == 0 {
			t.Errorf("counted %d commands as the server's and %d as ours", got, e.Footprint.Commands)
		}
		const rounding = 1e-6
		if r := e.Rates; !r.InputBytes.Known || r.InputBytes.Value > rounding || r.Keys != diagnose.Known(0.0) {
			t.Errorf("an idle server has the rates %+v", r)
		}
		for _, command := range e.Commands.Value {
			if command.PerSecond.Value > rounding {
				t.Errorf("an idle server runs %s %g times a second", command.Name, command.PerSecond.Value)
			}
		}
		if got := e.Settings; got.Hz.Value != 25 || got.HashEntries.Value != 77 || got.Samples.Value != 5 || got.ContainerLimit.Value != 1<<30 {
			t.Errorf("got the settings %+v", got)
		}
		if clients := e.Clients.Largest.Value; len(clients) != 1 || !e.Memory.KeyTables.Known {
			t.Errorf("got the clients %+v, want only the test's, and the key tables %v", clients, e.Memory.KeyTables)
		}
	})
}

func TestRatesShowOtherClientsTraffic(t *testing.T) {
	s := redistest.Start(t)
	defer keepWriting(s, func(i int) []any { return []any{"SET", fmt.Sprint("new:", i), "value"} })()
	redistest.Eventually(t, "keys are seen to come in", func() bool {
		r := examine(t, s, Options{Observe: 50 * time.Millisecond}).Rates
		return r.Keys.Value > 0 && r.InputBytes.Value > 0
	})
}

// keepWriting sends commands from another client until the function that it returns is called.
func keepWriting(s *redistest.Server, command func(i int) []any) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	client, stopped := s.NewClient(0), make(chan struct{})
	go func() {
		defer close(stopped)
		for i := 0; ctx.Err() == nil; {
			pipe := client.Pipeline()
			for range 20 {
				pipe.Do(ctx, command(i)...)
				i++
			}
			_, _ = pipe.Exec(ctx)
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func TestSlowLogKeepsNoArgumentOrSecretName(t *testing.T) {
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t, "--slowlog-log-slower-than", "0", "--rename-command", "LPUSH", "secretname")
		s.Do("SET", "key", "secretvalue")
		s.Do("secretname", "list", "item")
		e := examine(t, s, sampling)
		if text, err := json.Marshal(e.SlowLog); err != nil || strings.Contains(string(text), "secret") {
			t.Errorf("the slow log is %s (%v)", text, err)
		}
		if !slices.ContainsFunc(e.SlowLog.Value, func(c diagnose.SlowCommand) bool { return c.Name == "set" && c.ClientAddr != "" && !c.At.IsZero() }) {
			t.Errorf("SET is not in %+v", e.SlowLog.Value)
		}
	})
}

func TestFullCacheLosesLittleToOurBuffers(t *testing.T) {
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t, "--maxmemory", "16mb", "--maxmemory-policy", "allkeys-lru")
		setMany(s, 45_000, "cache:%d", 400)
		// The first use of a command makes the server allocate its statistics.
		examine(t, s, sampling)
		setMany(s, 3000, "cache:%d:again", 400)
		before := s.InfoInt("evicted_keys")
		e := examine(t, s, sampling)
		evicted := s.InfoInt("evicted_keys") - before
		t.Logf("evicted %d, reported %d", evicted, e.Footprint.Evicted)
		if evicted > 400 || e.Footprint.Evicted > evicted || e.Keyspace.ExpiredKeys.Value.Value > 0 {
			t.Errorf("evicted %d keys, reported %d, and took %+v for expired", evicted, e.Footprint.Evicted, e.Keyspace.ExpiredKeys.Value)
		}
		wantAccountedFor(t, e)
	})
}

func TestPacerBacksOffWhileLatencyIsUp(t *testing.T) {
	const batch, baseline, slow = 400, 200 * time.Microsecond, 10 * time.Millisecond
	var p pacer
	for i, step := range []struct {
		ping time.Duration
		size int
		rest time.Duration
	}{
		{baseline, batch, 0}, {slow, batch, 0}, {baseline, batch, 0},
		{slow, batch, 0}, {slow, batch / 2, time.Millisecond}, {slow, batch / 4, 2 * time.Millisecond}, {slow, batch / 4, 2 * time.Millisecond},
		{baseline, batch / 2, time.Millisecond}, {baseline, batch, 0},
	} {
		if p.notePing(step.ping); p.sizeAlone(batch) != step.size || p.rest(time.Millisecond) != step.rest {
			t.Errorf("step %d: batches of %d and a rest of %v, want %d and %v", i, p.sizeAlone(batch), p.rest(time.Millisecond), step.size, step.rest)
		}
	}
}
