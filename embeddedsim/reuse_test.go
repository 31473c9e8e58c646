package embeddedsim_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
)

func TestAnyLifeTableGivesFiguresThatMakeSense(t *testing.T) {
	measured := 0
	check(t, func(rt *rapid.T) {
		pick := func(name string, values ...float64) float64 { return rapid.SampledFrom(values).Draw(rt, name) }
		policy := rapid.SampledFrom([]string{"allkeys-lru", "allkeys-lru", "volatile-ttl", "allkeys-lfu", "allkeys-random", "noeviction"}).Draw(rt, "policy")
		e := full(scene(t, []string{"maxmemory-policy=" + policy}, family{format: "a:%d", keys: 2000, bytes: 1000, ttl: time.Duration(pick("ttl", 0, 20, 1e5)) * time.Second}))
		e.Rates = busy(pick("evicted", 0, 100, 100), pick("misses", 0, 100, 1000), pick("hits", 0, 300, 1e6))
		e.Rates.Seconds = pick("seconds", 1, 60)
		e.Keyspace.Families[0].Frequency = diagnose.Histogram{{From: 5, To: 6, Tally: diagnose.Tally{Keys: int64(pick("new", 0, 1000))}}, {From: 8, To: 10, Tally: diagnose.Tally{Keys: int64(pick("risen", 0, 1000))}}}
		var ages []diagnose.ReuseAge
		for _, row := range [][2]int64{{0, 1}, {1, 4}, {4, 8}, {8, 12}, {12, 16}, {16, 20}, {40, 48}, {9, 9}} {
			width := float64(row[1] - row[0])
			amount := func(keys float64) diagnose.Amount {
				return diagnose.Amount{Keys: keys, Bytes: keys * pick("size", 1000, 1000, 0, 1e9)}
			}
			ages = append(ages, diagnose.ReuseAge{
				From: row[0], To: row[1], Found: amount(width * pick("found", 100, 100, 100, 0)), Watched: amount(pick("watched", 1e4, 0, 0.01)),
				Used: amount(pick("used", 0, 10, 1e5)), Passed: pick("passed", 0, 1000),
			})
		}
		e.Reuse = &diagnose.Reuse{Seconds: pick("watch", 60, 1e6), ByCounter: policy == "allkeys-lfu", Families: []diagnose.FamilyReuse{{Pattern: "a:*", Ages: ages}}}
		simulation := simulate(t, e, set("maxmemory=5mb"), embeddedsim.Options{Horizon: 10 * time.Second})
		if simulation.Workload.Reads == diagnose.ReadsMeasured && simulation.Workload.ReadsPerSecond > 0 {
			measured++
		}
		for _, run := range simulation.Runs {
			r, hits := run.HitRange, run.HitRatio.Value
			if !(hits >= 0 && hits <= 1) || min(slices.Min(run.Memory), run.EvictedKeys, run.ExpiredKeys) < 0 || !(simulation.Workload.WritesPerSecond >= 0) ||
				r != nil && !(r.Low >= 0 && r.Low <= hits && hits <= r.High && r.High <= 1 && r.WatchSeconds >= 0 && r.WatchSeconds < 1e12) {
				rt.Fatalf("got %+v, with %+v", run, r)
			}
		}
	})
	if measured < 5 {
		t.Errorf("only %d of the tables were used", measured)
	}
}
