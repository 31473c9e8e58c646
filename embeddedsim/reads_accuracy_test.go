package embeddedsim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

// compareSizes holds a watch of four eviction ages, and one look at the same load slowed down, to real servers
// that are run at the other sizes. With quick, it tries only the sizes that are hardest to predict.
func compareSizes(t *testing.T, l load, quick bool) {
	build := redistest.Builds(t)[0]
	sizes := []float64{0.25, 0.5, 2, 4}
	if quick {
		sizes = []float64{0.25, 4}
	}
	e, c := l.observed(t, build, diagnose.AllKeysLRU, l.ages(4), 1)
	watched := c.predict(t, e, sizes...)
	e, c = l.slowed(10).observed(t, build, diagnose.AllKeysLRU, time.Second, 2)
	looked := c.predict(t, e, sizes...)
	if watched.Workload.Reads != diagnose.ReadsMeasured || looked.Workload.Reads != diagnose.ReadsMeasured {
		t.Errorf("the reads are %s after a watch, and %s after one look", watched.Workload.Reads, looked.Workload.Reads)
	}
	for i, size := range sizes {
		truth, after, once := l.truth(t, build, diagnose.AllKeysLRU, int64(size*cacheRoom)), watched.Runs[i+1], looked.Runs[i+1]
		t.Logf("| %s | %gx | %.1f | %.1f | %.1f |", l.name, size, 100*truth, 100*after.HitRatio.Value, 100*once.HitRatio.Value)
		switch {
		case size < 0.5:
			wantFigure(t, after, truth, 0.08)
			wantFigure(t, once, truth, 0.1)
		case size < 1:
			wantFigure(t, after, truth, 0.05)
			wantFigure(t, once, truth, 0.05)
		default:
			wantFigure(t, after, truth, 0.05)
			wantInRange(t, once, truth)
		}
	}
}

func TestMeasuredReadsPredictOtherSizes(t *testing.T) {
	redistest.Slow(t)
	for _, l := range loads {
		if fullTable || slices.Contains([]string{"uniform", "renewed", "families", "write-over"}, l.name) {
			t.Run(l.name, func(t *testing.T) { compareSizes(t, l, !fullTable) })
		}
	}
}

func TestMeasuredReadsPredictOtherSizesOnPublicTraces(t *testing.T) {
	redistest.Slow(t)
	t.Run("web07", func(t *testing.T) { compareSizes(t, traced(t, "web07", 76_118, 1500, 300, 15), !fullTable) })
	if fullTable {
		t.Run("orm-busy", func(t *testing.T) { compareSizes(t, traced(t, "orm-busy", 300_000, 700, 1000, 16), false) })
	}
}

func TestMeasuredReadsPredictATTLAndAPolicy(t *testing.T) {
	redistest.Slow(t)
	build := redistest.Builds(t)[0]
	e, _ := zipfLoad.observed(t, build, diagnose.AllKeysLRU, zipfLoad.ages(2), 1)
	brief := zipfLoad
	brief.next = func(r *rand.Rand, _ int) request {
		return request{key: item(zipfRank(r)).key, size: valueBytes, ttl: 5}
	}
	wantFigure(t, simulate(t, e, change(diagnose.AddTTL, "item:*", 5*time.Second), embeddedsim.Options{}).Runs[1], brief.truth(t, build, diagnose.AllKeysLRU, cacheRoom), 0.03)
	wantFigure(t, simulate(t, e, set("maxmemory-policy=allkeys-random"), embeddedsim.Options{}).Runs[1], zipfLoad.truth(t, build, "allkeys-random", cacheRoom), 0.03)
}

// small is a load on a cache of 1,500 large keys, which is quick to play.
func small(name string, key func(r *rand.Rand, i int) int) load {
	return load{name, 100, 16, func(r *rand.Rand, i int) request { return request{key: item(key(r, i)).key, size: 1900} }}
}

// Until a cycle has come round, it looks like keys that are never read again.
func TestACycleBeyondTheWatchGetsARangeAndATime(t *testing.T) {
	build, cycle := redistest.Builds(t)[0], small("cycle", func(_ *rand.Rand, i int) int { return i % 5200 })
	e, c := cycle.observed(t, build, diagnose.AllKeysLRU, 20*time.Second, 1)
	simulation := c.predict(t, e, 0.5, 4)
	wantInRange(t, simulation.Runs[2], 1)
	wantText(t, simulation.Notes, "watch the server with --observe")

	needed := time.Duration(simulation.Runs[2].HitRange.WatchSeconds) * time.Second
	e, c = cycle.observed(t, build, diagnose.AllKeysLRU, needed, 1)
	run := c.predict(t, e, 0.5, 4).Runs[2]
	if wantFigure(t, run, 1, 0.05); run.HitRange != nil {
		t.Errorf("after %s there is still the range %+v", needed, *run.HitRange)
	}
}

func TestUnderLFUHitRatiosAreRanges(t *testing.T) {
	redistest.Slow(t)
	build, l := redistest.Builds(t)[0], small("zipf", func(r *rand.Rand, _ int) int { return zipfRank(r) })
	truths := []float64{l.truth(t, build, diagnose.AllKeysLFU, cacheRoom/2), l.truth(t, build, diagnose.AllKeysLFU, 2*cacheRoom)}
	for watch, reads := range map[time.Duration]diagnose.ReadsKind{time.Second: diagnose.ReadsGuessed, l.ages(6): diagnose.ReadsMeasured} {
		e, c := l.observed(t, build, diagnose.AllKeysLFU, watch, 1)
		simulation := c.predict(t, e, 0.5, 2)
		if simulation.Workload.Reads != reads {
			t.Errorf("after %s the reads are %s", watch, simulation.Workload.Reads)
		}
		for i, truth := range truths {
			wantInRange(t, simulation.Runs[i+1], truth)
			if reads == diagnose.ReadsMeasured {
				wantFigure(t, simulation.Runs[i+1], truth, 0.08)
			}
		}
	}
}

// All 2,600 keys fit in twice the memory.
func TestMoreMemoryIsNotCalledPartialForAnEvenlyReadCache(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		even := small("even", func(r *rand.Rand, _ int) int { return r.IntN(2600) })
		e, _ := even.observed(t, build, diagnose.AllKeysLRU, 90*time.Second, 1)
		wantVerdict(t, judged(t, embeddedsim.Options{}, e), "eviction-pressure", "Raise", diagnose.Works, "hits go from 5")
		e.Reuse = nil
		wantVerdict(t, judged(t, embeddedsim.Options{}, e), "eviction-pressure", "Raise", diagnose.Conditional, "% (--observe ")
		e.Keyspace = nil
		wantVerdict(t, judged(t, embeddedsim.Options{}, e), "eviction-pressure", "Raise", diagnose.Conditional, "(guessed reads; --observe ")
	})
}

// Each page is read about five times, at random gaps that average 2 minutes, and then never again. So 99% of
// the gaps are under 9 minutes.
func TestATTLIsProposedFromReuseTimes(t *testing.T) {
	server := redistest.StartVirtual(t, "--hz", "1")
	random, value := rand.New(rand.NewPCG(1, 2)), strings.Repeat("v", 1500)
	const step = 10 * time.Second
	var inUse []int
	pages := 0
	server.Clock.Every(step, func() {
		var commands [][]any
		inUse = slices.DeleteFunc(inUse, func(page int) bool {
			if random.Float64() > step.Seconds()/120 {
				return false
			}
			commands = append(commands, []any{"STRLEN", fmt.Sprint("page:", page)})
			return random.IntN(5) == 0
		})
		for range 30 {
			commands, inUse, pages = append(commands, []any{"SET", fmt.Sprint("page:", pages), value}), append(inUse, pages), pages+1
		}
		server.Load(len(commands), func(i int) []any { return commands[i] })
	})
	server.Clock.Advance(time.Hour)
	server.Do("CONFIG", "SET", "maxmemory", server.InfoInt("used_memory")*5/4)
	e := livetest.Examine(t, server, live.Options{Observe: 5 * time.Minute, Seed: 1})
	within := e.Reuse.Within(e.Keyspace, 0.99, "page:*")
	wantNear(t, "the time within which 99% of reads come", within.Value, 550, 0.4)
	for _, finding := range judged(t, allCache, e).Findings {
		for _, fix := range finding.Fixes {
			if change := fix.Changes[0]; change.Kind == diagnose.AddTTL {
				wantText(t, fix.Advice, "99% of reads come within ")
				if change.Duration.Seconds() < within.Value || change.Duration > 15*time.Minute {
					t.Errorf("a TTL of %s is proposed", change.Duration)
				}
				return
			}
		}
	}
	t.Error("no TTL is proposed")
}

// Each key is written once and read for about 40 s, by readers that do not write it when it has gone.
func TestMissesThatWriteNothingGiveRanges(t *testing.T) {
	build := redistest.Builds(t)[0]
	l := load{"posts", 400, 25, func(r *rand.Rand, i int) request {
		if i%8 == 0 {
			return request{key: item(i / 8).key, size: 1900, writeOnly: true}
		}
		return request{key: item(max(i/8-int(r.ExpFloat64()*2000), 0)).key}
	}}
	e, c := l.observed(t, build, diagnose.AllKeysLRU, l.ages(4), 1)
	runs := c.predict(t, e, 0.5, 2).Runs
	wantInRange(t, runs[1], l.truth(t, build, diagnose.AllKeysLRU, cacheRoom/2))
	wantInRange(t, runs[2], l.truth(t, build, diagnose.AllKeysLRU, 2*cacheRoom))
}

func TestALimitIsPredictedForACacheThatHasNone(t *testing.T) {
	redistest.Slow(t)
	build, l := redistest.Builds(t)[0], ttlLoad.slowed(4)
	c := l.start(t, build, diagnose.AllKeysLRU, cacheRoom, 1)
	c.Do("CONFIG", "SET", "maxmemory", 0)
	c.run(6)
	simulation := c.predict(t, examine(t, c.Server, 5*time.Second), 0.5, 4)
	if simulation.Workload.Reads != diagnose.ReadsMeasured {
		t.Errorf("the reads are %s", simulation.Workload.Reads)
	}
	wantFigure(t, simulation.Runs[1], l.truth(t, build, diagnose.AllKeysLRU, cacheRoom/2), 0.05)
}
