package rmemdiag

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func opened(t *testing.T, server *redistest.Server, name string, options ...Option) *Source {
	t.Helper()
	quantum := fmt.Sprint("allocator-quantum=", server.Quantum())
	s, err := Open(t.Context(), name, append([]Option{WithObserve(0), WithSeed(1), WithBudget(time.Minute), WithAssumptions(quantum)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func snapshotOf(t *testing.T, s *Source, options ...Option) string {
	t.Helper()
	saved, err := Snapshot(t.Context(), s, options...)
	path := filepath.Join(t.TempDir(), "taken.snap")
	if err != nil || os.WriteFile(path, saved, 0o600) != nil {
		t.Fatal(err)
	}
	return path
}

// loadedBytes is what a dump's keys take on a real server of the build, with the NAME=VALUE settings.
func loadedBytes(t *testing.T, build redistest.Build, dump string, settings ...string) (bytes, quantum int64) {
	t.Helper()
	server := build.Start(t, "--hz", "200")
	defer server.Kill()
	for _, pair := range settings {
		name, value, _ := strings.Cut(pair, "=")
		server.Do("CONFIG", "SET", name, value)
	}
	if err := os.Link(dump, filepath.Join(server.Dir, "dump.rdb")); err != nil {
		t.Fatal(err)
	}
	server.Do("DEBUG", "RELOAD", "NOSAVE")
	server.AwaitRehash()
	return server.Flush(), server.Quantum()
}

// keyBytes is what the report gives as the memory of the keys.
func keyBytes(t *testing.T, s *Source) int64 {
	t.Helper()
	keys, err := Keys(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return keys.Evidence.Keyspace.Bytes.Value
}

// expectKeyBytes simulates the settings on keys that take so much now, and compares their memory with a real server's.
func expectKeyBytes(t *testing.T, what string, s *Source, now, actual int64, tolerance float64, settings ...string) {
	t.Helper()
	simulation, err := Simulate(t.Context(), s, embeddedsim.Scenario{Set: settings}, WithHorizon(time.Second))
	if err != nil {
		t.Fatal(err)
	}
	predicted := now + simulation.Runs[1].StartBytes - simulation.Runs[0].StartBytes
	off := float64(predicted-actual) / float64(actual)
	rough := slices.ContainsFunc(simulation.Notes, func(note string) bool { return strings.Contains(note, "are rough") })
	t.Logf("%s, %s: predicted %d, real %d: %+.2f%%, called rough: %v", what, settings[0], predicted, actual, 100*off, rough)
	if math.Abs(off) > tolerance {
		t.Errorf("%s, %v: %+.1f%% off", what, settings, 100*off)
	}
}

// newerBuilds lists the builds of Redis 8.8 and Valkey 9.1 that can load the build's dumps.
func newerBuilds(t *testing.T, from redistest.Build) []redistest.Build {
	return slices.DeleteFunc(slices.Clone(redistest.Builds(t)), func(to redistest.Build) bool {
		return !to.AtLeast(8, 8) || to.Name() == from.Name() || diagnose.MigrationObstacle(from.Release, to.Release) != ""
	})
}

func expectOnNewerReleases(t *testing.T, build redistest.Build, load func(*redistest.Server), live bool) {
	targets := newerBuilds(t, build)
	if len(targets) == 0 {
		t.Skip("no other release among the servers can load this one's dumps")
	}
	server := build.Start(t)
	load(server)
	dump := server.Save()
	file := opened(t, server, dump)
	var taken *Source
	var held int64
	if live {
		// A server's simulation starts from used_memory, and not from the sample's total.
		taken = opened(t, server, snapshotOf(t, opened(t, server, server.URL())))
		held = server.Flush()
	}
	for _, to := range targets {
		actual, quantum := loadedBytes(t, to, dump)
		settings := []string{"version=" + to.Name(), fmt.Sprint("allocator-quantum=", quantum)}
		expectKeyBytes(t, "dump", file, keyBytes(t, file), actual, 0.03, settings...)
		if live {
			expectKeyBytes(t, "server's snapshot", taken, held, actual, 0.03, settings...)
		}
	}
}

func TestAnotherReleaseIsPricedWithinThreePercent(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		expectOnNewerReleases(t, build, func(s *redistest.Server) { s.LoadBenchmarkKeys(20000, 1) }, true)
	})
}

func TestEachTypeIsPricedOnAnotherRelease(t *testing.T) {
	redistest.Slow(t)
	builds := redistest.Builds(t)
	if os.Getenv("RMEMDIAG_FULL_TABLE") == "" {
		builds = builds[:1]
	}
	for _, build := range builds {
		for _, shape := range redistest.Shapes() {
			t.Run(build.Name()+"/"+shape.Name, func(t *testing.T) {
				expectOnNewerReleases(t, build, func(s *redistest.Server) { s.LoadShape(shape) }, false)
			})
		}
	}
}

func TestOtherLimitsArePricedWithinFivePercent(t *testing.T) {
	redistest.Slow(t)
	shapes := redistest.Shapes()
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		for _, c := range []struct {
			shape, settings string
			// A server tells enough of hashes without giving a value, and of the rest with its members.
			live, members bool
		}{
			{"hash tables", "hash-max-ziplist-entries=2000", true, false},
			{"hash tables of mixed sizes", "hash-max-ziplist-value=400", true, false},
			{"compact hashes", "hash-max-ziplist-entries=8", true, false},
			{"skiplists", "zset-max-ziplist-entries=2000", true, true},
			{"tiny skiplists", "zset-max-ziplist-value=128", true, true},
			{"compact sorted sets", "zset-max-ziplist-entries=10", false, false},
			{"intsets", "set-max-intset-entries=20", false, false},
			{"set tables", "set-max-listpack-entries=1024 set-max-intset-entries=1024", true, true},
			{"hash tables with field TTLs", "hash-max-ziplist-entries=2000", false, false},
		} {
			if strings.Contains(c.settings, "listpack") && build.Before(7, 2) {
				continue
			}
			t.Run(c.shape, func(t *testing.T) {
				server, settings := build.Start(t), strings.Fields(c.settings)
				server.LoadShape(shapes[slices.IndexFunc(shapes, func(s redistest.Shape) bool { return s.Name == c.shape })])
				dump := server.Save()
				// On Redis 8.8, the seed that a server draws moves the size of hash tables that share their field names.
				var starts, actual int64 = 1, 0
				if c.shape == "compact hashes" {
					starts = 5
				}
				for range starts {
					bytes, _ := loadedBytes(t, build, dump, settings...)
					actual += bytes / starts
				}
				file := opened(t, server, dump)
				expectKeyBytes(t, "dump", file, keyBytes(t, file), actual, 0.05, settings...)
				if c.live {
					taken := opened(t, server, snapshotOf(t, opened(t, server, server.URL(), WithReadMembers(c.members || build.Before(7, 2)))))
					expectKeyBytes(t, "server's snapshot", taken, keyBytes(t, taken), actual, 0.05, settings...)
				}
			})
		}
	})
}
