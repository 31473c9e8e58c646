package rdbfile

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// quickRehash makes a server finish rehashing sooner.
var quickRehash = []string{"--hz", "200"}

func optionsFor(server *redistest.Server) Options {
	return Options{Settings: diagnose.Settings{AllocatorQuantum: diagnose.Known(server.Quantum())}}
}

// errorOfTotal saves and reloads the server's keys, and compares the file's total with what they take.
func errorOfTotal(t *testing.T, server *redistest.Server, options Options) float64 {
	t.Helper()
	modelled := examine(t, readFile(t, server.Save()), options).Memory.Used.Value
	server.Do("DEBUG", "RELOAD", "NOSAVE")
	server.AwaitRehash()
	actual := server.Flush()
	off := float64(modelled-actual) / float64(actual)
	t.Logf("modelled %d, real %d: %+.2f%%", modelled, actual, 100*off)
	return off
}

func expectTotal(t *testing.T, server *redistest.Server, options Options, tolerance float64) {
	t.Helper()
	if math.Abs(errorOfTotal(t, server, options)) > tolerance {
		t.Errorf("the total is more than %v%% off", 100*tolerance)
	}
}

var benchmarkKeys = flag.Int("keys", 50000, "the largest benchmark keyspace whose total is checked")

func TestTotalOfBenchmarkKeyspace(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		// The sizes leave the key table nearly full, half empty, and in between.
		for seed, keys := range []int{16000, 34000, *benchmarkKeys} {
			t.Run(fmt.Sprint(keys), func(t *testing.T) {
				server := build.Start(t, quickRehash...)
				server.LoadBenchmarkKeys(keys, seed+1)
				expectTotal(t, server, optionsFor(server), 0.003)
			})
		}
	})
}

func TestTotalOfEachType(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		for _, shape := range redistest.Shapes() {
			t.Run(shape.Name, func(t *testing.T) {
				server := build.Start(t, quickRehash...)
				server.LoadShape(shape)
				expectTotal(t, server, optionsFor(server), 0.03)
			})
		}
	})
}

func shapeNamed(name string) redistest.Shape {
	shapes := redistest.Shapes()
	return shapes[slices.IndexFunc(shapes, func(s redistest.Shape) bool { return s.Name == name })]
}

// The loading server's limits, and not the writer's, decide the encodings.
func TestAssumedSettings(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		for _, c := range []struct{ shape, settings string }{
			{"hash tables", "hash-max-ziplist-entries=2000"},
			{"hash tables of mixed sizes", "hash-max-ziplist-value=200"},
			{"compact hashes", "hash-max-ziplist-entries=8"},
			{"skiplists", "zset-max-ziplist-entries=2000"},
			{"compact sorted sets", "zset-max-ziplist-entries=10"},
			{"intsets", "set-max-intset-entries=20"},
			{"small integers", "maxmemory=1gb maxmemory-policy=allkeys-lfu"},
			{"compact hashes with field TTLs", "hash-max-ziplist-entries=4"},
			{"hash tables with field TTLs", "hash-max-ziplist-entries=2000"},
		} {
			t.Run(c.shape+" "+c.settings, func(t *testing.T) {
				// Redis 8.8 spends memory on each collision in a hash's table. Where the hashes share their field
				// names, the seed that a server draws decides that for all at once, so only a mean can be predicted.
				servers, mean := 1, 0.0
				if strings.HasPrefix(c.shape, "compact hashes") {
					servers = 5
				}
				for range servers {
					server := build.Start(t, quickRehash...)
					server.LoadShape(shapeNamed(c.shape))
					options := optionsFor(server)
					for setting := range strings.FieldsSeq(c.settings) {
						name, value, _ := strings.Cut(setting, "=")
						server.Do("CONFIG", "SET", name, value)
						if err := options.Settings.Set(name, value); err != nil {
							t.Fatal(err)
						}
					}
					mean += errorOfTotal(t, server, options) / float64(servers)
				}
				if math.Abs(mean) > 0.03 {
					t.Errorf("the total is %+.1f%% off", 100*mean)
				}
			})
		}
	})
}

func TestTotalOfClusterShard(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartCluster(t, redistest.ClusterShape{Shards: 1}, quickRehash...).Primaries[0]
		server.LoadBenchmarkKeys(30000, 5)
		options := optionsFor(server)
		// Later releases show it in their files.
		options.Settings.ClusterEnabled = diagnose.Known(build.Before(7, 4))
		expectTotal(t, server, options, 0.015)
	})
}
