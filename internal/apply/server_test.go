//go:build !windows

package apply_test

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func TestItStopsBeforeItsTTLsFillTheServer(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		fill(s, 20_000, "page:%d")
		fill(s, 200, "session:%d", "EX", 9000)
		for _, policy := range []string{"noeviction", "volatile-lru"} {
			j := newJob(t, s, addTTL)
			j.afterCounting(func() {
				s.Do("CONFIG", "SET", "maxmemory-policy", policy)
				s.Do("CONFIG", "SET", "maxmemory", s.InfoInt("used_memory")+400_000)
			})
			outcome := j.stops("--past-limit")
			if s.Do("SET", "one", "more"); outcome.Tasks[0].Changed == 0 || s.InfoInt("evicted_keys") > 0 {
				t.Errorf("%s: %d TTLs given, and %d keys evicted", policy, outcome.Tasks[0].Changed, s.InfoInt("evicted_keys"))
			}
			s.Do("CONFIG", "SET", "maxmemory", 0)
			if j.applies(); !strings.Contains(s.Info("db0"), "expires=20200,") {
				t.Errorf("after resuming: %s", s.Info("db0"))
			}
			j.undoes()
		}
	})
}

func TestUndoStopsBeforeItFillsTheServer(t *testing.T) {
	s := redistest.Start(t, "--maxmemory-policy", "allkeys-lru")
	fill(s, 10_000, "page:%d")
	j := newJob(t, s, remove)
	j.applies()
	j.afterCounting(func() { s.Do("CONFIG", "SET", "maxmemory", s.InfoInt("used_memory")+600_000) })
	if _, err := apply.Undo(t.Context(), j.Options); err == nil || s.InfoInt("evicted_keys") > 0 {
		t.Fatalf("%v, and %d keys evicted", err, s.InfoInt("evicted_keys"))
	}
	s.Do("CONFIG", "SET", "maxmemory", 0)
	if lost := j.undoes(); count(s, "*") != 10_000 || lost != "" {
		t.Errorf("%d keys are back; %s", count(s, "*"), lost)
	}
}

func TestItPausesUntilTheServerIsWell(t *testing.T) {
	for phrase, trouble := range map[string]func(s *redistest.Server) (end func()){
		"is saving": func(s *redistest.Server) func() {
			s.Do("CONFIG", "SET", "rdb-key-save-delay", 4000)
			s.Do("BGSAVE")
			return func() {}
		},
		"has a replica": func(s *redistest.Server) func() {
			replica := s.StartReplica()
			_ = replica.Process.Signal(syscall.SIGSTOP)
			return func() { _ = replica.Process.Signal(syscall.SIGCONT) }
		},
		"to answer": func(s *redistest.Server) func() {
			other, stop := s.NewClient(0), make(chan struct{})
			go func() {
				for {
					select {
					case <-stop:
						return
					default:
						other.Do(t.Context(), "DEBUG", "SLEEP", 0.3)
					}
				}
			}()
			time.Sleep(50 * time.Millisecond)
			return func() { close(stop) }
		},
	} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			s := redistest.Start(t)
			fill(s, 500, "page:%d")
			j := newJob(t, s, remove)
			j.MaxLag, j.MaxLatency = 100*time.Millisecond, 100*time.Millisecond
			var end func()
			j.afterCounting(func() { end = sync.OnceFunc(trouble(s)) })
			left := 0
			j.Say = func(sentence string) {
				if strings.Contains(sentence, phrase) && left == 0 && end != nil {
					left = count(s, "page:*")
					end()
				}
			}
			if j.applies(); left < 490 || count(s, "page:*") > 0 {
				t.Errorf("%d keys were left at the pause, and %d at the end", left, count(s, "page:*"))
			}
		})
	}
}

func TestSettingsReachReplicasAndAreUndoneUnlessChangedAgain(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t, "--maxmemory", "50mb")
		replica := s.StartReplica()
		fill(s, 20_000, "page:%d")
		newJob(t, s, setting("maxmemory", "2mb")).stops("would refuse writes")
		j := newJob(t, s, setting("maxmemory", "80mb"), setting("hz", "20"), setting("client-output-buffer-limit", "replica 100mb 0 0"))
		s.Do("CONFIG", "SET", "maxmemory", "90mb")
		j.stops("was 50 MiB when the plan was made")
		s.Do("CONFIG", "SET", "maxmemory", "50mb")
		limits := fmt.Sprint(s.Do("CONFIG", "GET", "client-output-buffer-limit").Val())
		if j.applies(); s.InfoInt("maxmemory") != 80<<20 || replica.InfoInt("configured_hz") != 20 {
			t.Error("the settings were not made")
		}
		s.Do("CONFIG", "SET", "hz", 30)
		lost := j.undoes()
		if lost != "Settings that have been changed again since: 1" || s.InfoInt("maxmemory") != 50<<20 || s.InfoInt("configured_hz") != 30 || replica.InfoInt("configured_hz") != 10 ||
			fmt.Sprint(s.Do("CONFIG", "GET", "client-output-buffer-limit").Val()) != limits {
			t.Errorf("the settings are not as they should be: %s", lost)
		}
	})
}

// The replica takes over without the last changes, and the application makes a deleted key anew there.
func TestChangesThatAFailoverLostAreMadeAgain(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		replica := s.StartReplica()
		s.Load(1500*2, func(i int) []any { return []any{"HSET", fmt.Sprint("page:", i/2), i, strings.Repeat("x", 80)} })
		replica.AwaitPrimary(s)
		before := states(t, s, 0)
		j, remade := newJob(t, s, remove), ""
		j.Progress = func(step string, done, _ int64) {
			if strings.HasPrefix(step, "Delete") && done > 100 && remade == "" {
				replica.AwaitPrimary(s)
				replica.Do("REPLICAOF", "NO", "ONE")
				for name := range before {
					if replica.Do("EXISTS", name).Val() == int64(0) {
						remade = name
					}
				}
				replica.Do("HSET", remade, "new", 1)
			} else if done > 1000 && strings.HasPrefix(step, "Delete") {
				s.Kill()
			}
		}
		if j.applies(); count(replica, "*") != 1 || count(replica, remade) != 1 {
			t.Fatalf("%d keys are left", count(replica, "*"))
		}
		replica.Do("DEL", remade)
		j.undoes()
		wantSame(t, before, states(t, replica, 0))
	})
}

func TestItFollowsASentinel(t *testing.T) {
	s := redistest.Start(t)
	fill(s, 50, "page:%d")
	j := newJob(t, s, remove)
	j.Servers = []conn.Target{{Host: "127.0.0.1", Port: s.Build.StartSentinel(t, "main", s).Port, Timeout: time.Minute}}
	if j.applies(); count(s, "*") > 0 {
		t.Error("keys are left")
	}
}

// move sends a slot's keys to another node, and hands the slot over if it is to finish.
func move(slot int, from, to *redistest.Server, finish bool) {
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.NodeID())
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.NodeID())
	keys, _ := from.Do("CLUSTER", "GETKEYSINSLOT", slot, 10_000).Slice()
	if !finish {
		keys = keys[:len(keys)/2]
	}
	if len(keys) > 0 {
		from.Do(append([]any{"MIGRATE", "127.0.0.1", to.Port, "", 0, 60_000, "KEYS"}, keys...)...)
	}
	for _, n := range []*redistest.Server{to, from} {
		if finish {
			n.Do("CLUSTER", "SETSLOT", slot, "NODE", to.NodeID())
		}
	}
}

func TestAClusterThatIsReshardedMeanwhile(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		t.Parallel()
		c := build.StartCluster(t, redistest.ClusterShape{Shards: 2})
		first, second := c.Primaries[0], c.Primaries[1]
		name := func(i int) string { return fmt.Sprintf("page:{%d}:%d", i%20, i) }
		c.Load(1200, func(i int) []any { return []any{"SET", name(i), i} })
		var slots []int
		for i := range 20 {
			if c.Owner(name(i)) == second {
				slots = append(slots, keyslot.Of(name(i)))
			}
		}
		total := func() int { return count(first, "*") + count(second, "*") }
		change := diagnose.Change{Kind: diagnose.DeleteFamily, Pattern: "page:*"}
		j := &job{t, applytest.Plan(t, c.Primaries, change), applytest.Options(t)}
		// Keys go to a node that has been scanned from one that has not, and others move once they are listed.
		var once sync.Once
		j.through(second, func(sent string) bool {
			if strings.Contains(sent, "SCAN") {
				once.Do(func() {
					move(slots[0], second, first, true)
					move(slots[1], second, first, false)
				})
			}
			return true
		})
		j.afterCounting(func() {
			move(slots[2], second, first, true)
			move(slots[3], second, first, false)
		})
		if outcome := j.applies(); total() > 0 || outcome.Tasks[0].Keys != 1200 {
			t.Fatalf("%d keys are left; %+v", total(), outcome)
		}
		if lost := j.undoes(); total() != 1200 || lost != "" {
			t.Errorf("%d keys are back; %s", total(), lost)
		}
	})
}
