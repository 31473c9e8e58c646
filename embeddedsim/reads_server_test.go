package embeddedsim_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

// request reads a key and writes it if it is absent, or only writes it. With no size, it only reads it.
type request struct {
	key       string
	size, ttl int
	writeOnly bool
	// renews gives a key that is found its TTL again.
	renews bool
}

// load is steady traffic, for a cache with room for about 10,000 keys of 200 bytes.
type load struct {
	name string
	// age is about the seconds for which that cache keeps an unused key under LRU.
	perSecond, age int
	// next returns request number i.
	next func(random *rand.Rand, i int) request
}

const (
	valueBytes = 200
	cacheRoom  = 3 * mib
)

func item(n int) request { return request{key: "item:" + strconv.Itoa(n), size: valueBytes} }

func zipfRank(random *rand.Rand) int {
	return int(math.Pow(1+(math.Pow(100_000, 0.1)-1)*random.Float64(), 10))
}

func hotItem(random *rand.Rand, i int) int {
	switch {
	case random.IntN(10) == 0:
		return 1_000_000 + i
	case random.IntN(10) == 0:
		return 4000 + random.IntN(36_000)
	}
	return random.IntN(4000)
}

var (
	zipfLoad    = load{"zipf", 1400, 12, func(r *rand.Rand, _ int) request { return item(zipfRank(r)) }}
	uniformLoad = load{"uniform", 900, 13, func(r *rand.Rand, _ int) request { return item(r.IntN(50_000)) }}
	ttlLoad     = load{"ttl", 1400, 12, func(r *rand.Rand, _ int) request {
		return request{key: item(zipfRank(r)).key, size: valueBytes, ttl: 30}
	}}
	loads = []load{
		zipfLoad, uniformLoad, ttlLoad,
		{"renewed", 900, 16, func(r *rand.Rand, _ int) request {
			return request{key: item(r.IntN(22_000)).key, size: valueBytes, ttl: 30, renews: true}
		}},
		{"hot", 2000, 18, func(r *rand.Rand, i int) request { return item(hotItem(r, i)) }},
		{"cyclic", 700, 15, func(_ *rand.Rand, i int) request { return item(i % 12_000) }},
		{"sizes", 1400, 12, func(r *rand.Rand, _ int) request {
			rank := zipfRank(r)
			if rank < 1000 {
				return request{key: item(rank).key, size: 6 * valueBytes}
			}
			return request{key: item(rank).key, size: valueBytes / 2}
		}},
		{"write-once", 1680, 8, func(r *rand.Rand, i int) request {
			if i%6 == 0 {
				return request{key: item(1_000_000 + i).key, size: valueBytes, writeOnly: true}
			}
			return item(zipfRank(r))
		}},
		{"write-over", 1680, 9, func(r *rand.Rand, i int) request {
			if i%6 == 0 {
				return request{key: "status:" + strconv.Itoa(r.IntN(8000)), size: valueBytes, writeOnly: true}
			}
			return item(zipfRank(r))
		}},
		{"families", 1500, 10, func(r *rand.Rand, i int) request {
			if i%30 == 1 {
				return request{key: "flag:" + strconv.Itoa(r.IntN(150)), size: valueBytes}
			}
			if i%3 == 0 {
				return request{key: "page:" + strconv.Itoa(r.IntN(15_000)), size: 2 * valueBytes, ttl: 40}
			}
			return item(zipfRank(r))
		}},
	}
)

// traced plays a public trace, with values of one size.
func traced(t *testing.T, name string, requests, size, perSecond, age int) load {
	keys := publicTraffic(t, name, requests, 0, 0).keys
	return load{name, perSecond, age, func(_ *rand.Rand, i int) request { return request{key: item(int(keys[i])).key, size: size} }}
}

// drifts is set for real traffic, whose hit ratios compare only over the same stretch.
func (l load) drifts() bool { return l.name == "web07" || l.name == "orm-busy" }

// warmUp is the eviction ages before a cache is looked at.
func (l load) warmUp() float64 {
	if l.drifts() {
		return 7
	}
	return 3
}

// slowed is the same load at a fraction of its pace.
func (l load) slowed(times int) load {
	next := l.next
	return load{l.name, l.perSecond / times, l.age * times, func(r *rand.Rand, i int) request {
		request := next(r, i)
		request.ttl *= times
		return request
	}}
}

// serveAll is one round trip for a batch of requests, each given as a key, a size, a TTL, and 1 to read first or 2 to renew too.
const serveAll = `for i, key in ipairs(KEYS) do
	local size, ttl, reads = ARGV[3*i-2], ARGV[3*i-1], ARGV[3*i]
	if reads ~= '0' and redis.call('GET', key) then
		if reads == '2' then redis.call('EXPIRE', key, ttl) end
	elseif size ~= '0' then
		if ttl == '0' then redis.call('SET', key, string.rep('v', size)) else redis.call('SET', key, string.rep('v', size), 'EX', ttl) end
	end
end return 1`

// cache is a real server under a load.
type cache struct {
	*redistest.Server
	load
	// empty is used_memory without keys.
	empty int64
}

func (l load) start(t *testing.T, build redistest.Build, policy diagnose.Policy, room int64, seed uint64) *cache {
	c := &cache{Server: build.StartVirtual(t, "--maxmemory-policy", string(policy)), load: l}
	script, _ := c.Do("SCRIPT", "LOAD", serveAll).Text()
	random, sent, batch := rand.New(rand.NewPCG(seed, 2)), 0, min(max(l.perSecond/10, 1), 100)
	serve := func() {
		keys, args := make([]string, batch), make([]any, 0, 3*batch)
		for i := range keys {
			r := l.next(random, sent)
			reads := 1
			if r.writeOnly {
				reads = 0
			} else if r.renews {
				reads = 2
			}
			keys[i], args, sent = r.key, append(args, r.size, r.ttl, reads), sent+1
		}
		if err := c.Client.EvalSha(t.Context(), script, keys, args...).Err(); err != nil {
			t.Fatal(err)
		}
	}
	// The first use of a command allocates its statistics, which are not keys.
	serve()
	examine(t, c.Server, 0)
	c.Do("FLUSHALL", "SYNC")
	awaitOneClient(t, c.Server)
	c.empty, sent = c.InfoInt("used_memory"), 0
	c.Do("CONFIG", "SET", "maxmemory", c.empty+room)
	c.Clock.Every(time.Duration(batch)*time.Second/time.Duration(l.perSecond), serve)
	return c
}

// run lets so many eviction ages pass, and returns their hit ratio.
func (c *cache) run(ages float64) float64 {
	hits, misses := c.InfoInt("keyspace_hits"), c.InfoInt("keyspace_misses")
	c.Clock.Advance(c.ages(ages))
	hits, misses = c.InfoInt("keyspace_hits")-hits, c.InfoInt("keyspace_misses")-misses
	return float64(hits) / float64(hits+misses)
}

func (l load) ages(n float64) time.Duration { return time.Duration(n*float64(l.age)) * time.Second }

// truth is the hit ratio that a real server settles at.
func (l load) truth(t *testing.T, build redistest.Build, policy diagnose.Policy, room int64) float64 {
	c := l.start(t, build, policy, room, 99)
	defer c.Kill()
	if l.drifts() {
		c.run(l.warmUp())
		return c.run(4)
	}
	times := float64(room) / cacheRoom
	c.run(max(3*times, 2))
	return c.run(max(times, 3))
}

// observed is what simulate gathers from a cache that has warmed up.
func (l load) observed(t *testing.T, build redistest.Build, policy diagnose.Policy, watch time.Duration, seed uint64) (*diagnose.Evidence, *cache) {
	c := l.start(t, build, policy, cacheRoom, seed)
	defer c.Kill()
	c.run(l.warmUp())
	c.Clock.Advance(time.Duration(seed*370%1000) * time.Millisecond)
	return livetest.Examine(t, c.Server, live.Options{Observe: watch, Sparing: true, Seed: seed}), c
}

func (c *cache) predict(t *testing.T, e *diagnose.Evidence, times ...float64) *diagnose.Simulation {
	limits := "maxmemory="
	for _, factor := range times {
		limits += fmt.Sprint(c.empty+int64(factor*cacheRoom), ",")
	}
	return simulate(t, e, set(limits[:len(limits)-1]), embeddedsim.Options{})
}

func wantFigure(t *testing.T, run diagnose.Replay, truth, within float64) {
	t.Helper()
	t.Logf("%s: %.1f%%, and really %.1f%%", run.Name, 100*run.HitRatio.Value, 100*truth)
	if math.Abs(run.HitRatio.Value-truth) > within {
		t.Errorf("%s hits %.3f, not within %g of %.3f", run.Name, run.HitRatio.Value, within, truth)
	}
	if r := run.HitRange; r != nil && (truth < r.Low || truth > r.High) {
		t.Errorf("%s has the range %+v, without %.3f", run.Name, *r, truth)
	}
}

func wantInRange(t *testing.T, run diagnose.Replay, truth float64) {
	t.Helper()
	if run.HitRange == nil {
		t.Fatalf("%s has the bare figure %.3f", run.Name, run.HitRatio.Value)
	}
	wantFigure(t, run, truth, 1)
}
