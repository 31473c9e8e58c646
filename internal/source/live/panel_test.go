package live

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
)

// evenCache reads its keys evenly, perSecond in all, and writes those that miss. It counts what it sees.
type evenCache struct {
	keys, perSecond int
	hits, misses    float64
}

func (c *evenCache) serve(t *testing.T, server *redistest.Server, interval time.Duration) (stop func()) {
	const script = `local hits = 0
for _, key in ipairs(KEYS) do
	if redis.call('GET', key) then hits = hits + 1 else redis.call('SET', key, string.rep('v', 1000), 'EX', 40) end
end return hits`
	random := rand.New(rand.NewPCG(1, 2))
	return server.Clock.Every(interval, func() {
		names := make([]string, int(float64(c.perSecond)*interval.Seconds()))
		for i := range names {
			names[i] = fmt.Sprint("item:", random.IntN(c.keys))
		}
		hits, err := server.Client.Eval(t.Context(), script, names).Float64()
		if err != nil {
			t.Fatal(err)
		}
		c.hits, c.misses = c.hits+hits, c.misses+float64(len(names))-hits
	})
}

func connectTo(t *testing.T, server *redistest.Server) *conn.Conn {
	target, err := conn.Parse(server.URL(), conn.Target{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	c, err := conn.Dial(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func examineOnClock(t *testing.T, server *redistest.Server, options Options) *diagnose.Evidence {
	options.Budget, options.Clock, options.Seed = time.Minute, server.Clock, 1
	e, err := Examine(t.Context(), connectTo(t, server), options)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// usesPerSecond is how often a key that is followed is used, from an age on.
func usesPerSecond(reuse *diagnose.Reuse, from int64) float64 {
	var used, watched float64
	for _, age := range reuse.Families[0].Ages {
		if age.From >= from {
			used, watched = used+age.Used.Keys, watched+age.Watched.Keys
		}
	}
	return used / watched
}

func TestAnObservationMeasuresReuseAndLeavesOutItsOwnLookups(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t, "--maxmemory-policy", "allkeys-lru")
		server.Do("CONFIG", "SET", "maxmemory", server.InfoInt("used_memory")+4<<20)
		cache := &evenCache{keys: 8000, perSecond: 200}
		cache.serve(t, server, time.Second/4)
		server.Clock.Advance(40 * time.Second)
		cache.hits, cache.misses = 0, 0
		e := examineOnClock(t, server, Options{Observe: 40 * time.Second})

		if hits, misses := e.Rates.Hits.Value*40, e.Rates.Misses.Value*40; math.Abs(hits-cache.hits)+math.Abs(misses-cache.misses) > 1 {
			t.Errorf("%.0f hits and %.0f misses are reported, and the application had %.0f and %.0f", hits, misses, cache.hits, cache.misses)
		}
		// From 30 s on, every key has been evicted or has expired.
		for _, from := range []int64{0, 30} {
			if got := usesPerSecond(e.Reuse, from); math.Abs(got*40-1) > 0.12 {
				t.Errorf("from an age of %d s, a key is used every %.1f s, not 40", from, 1/got)
			}
		}
		captures := 0
		for _, reading := range e.Readings {
			if c := reading.Capture; c != nil && len(c.Families) == 1 && c.Families[0].Pattern == "item:*" {
				captures++
			}
		}
		if first, last := e.Readings[0].Capture, e.Readings[len(e.Readings)-1].Capture; captures < 6 || captures > 10 || first == nil || last == nil {
			t.Errorf("the families were captured %d times", captures)
		}
	})
}

func TestAPanelOutlastsAGapAndARestartWithinItsBounds(t *testing.T) {
	clock := redistest.NewClock(t)
	panel, cache := NewPanel(PanelOptions{CommandsPerSecond: 20, Seed: 1}), &evenCache{keys: 6000, perSecond: 10}
	follow := func(server *redistest.Server, period time.Duration) (commands int64) {
		c := connectTo(t, server)
		for end := clock.Now().Add(period); clock.Now().Before(end); clock.Advance(2 * time.Second) {
			e := infoevidence.From(info.Parse(c.Do(t.Context(), "INFO", "all").Val().(string)))
			panel.Discount(e)
			if err := panel.Poll(t.Context(), c, clock.Now(), e); err != nil {
				t.Fatal(err)
			}
		}
		return c.Commands()
	}
	for range 2 {
		server := redistest.Builds(t)[0].On(clock).Start(t, "--hz", "1")
		stop := cache.serve(t, server, 2*time.Second)
		follow(server, 10*time.Minute)
		clock.Advance(5 * time.Minute)
		if commands := follow(server, 15*time.Minute); commands > 30*15*60 {
			t.Errorf("%d commands were sent in 15 minutes", commands)
		}
		stop()
		server.Kill()
	}
	reuse := panel.Reuse()
	if got := 1 / usesPerSecond(reuse, 0); math.Abs(got/600-1) > 0.15 || reuse.Seconds < 45*60 || reuse.Seconds > 51*60 {
		t.Errorf("a key is used every %.0f s, not 600, over %.0f s", got, reuse.Seconds)
	}
}

func TestAServerWithoutReadsIsNotPolled(t *testing.T) {
	server := redistest.StartVirtual(t)
	server.Load(500, func(i int) []any { return []any{"SET", fmt.Sprint("page:", i), "value"} })
	if e := examineOnClock(t, server, Options{Observe: 20 * time.Second}); e.Reuse != nil || e.Rates.HitRatio().Known {
		t.Errorf("got %+v and %+v", e.Reuse, e.Rates)
	}
}

func TestASparingLookAddsFewHitsAndKeepsItsSizes(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t)
		server.Load(10_000, func(i int) []any {
			if i%100 == 0 {
				return []any{"HSET", fmt.Sprint("user:", i), "name", "value"}
			}
			return []any{"SET", fmt.Sprint("page:", i), strings.Repeat("v", 100+i%300)}
		})
		look := func(sparing bool) (*diagnose.Keyspace, int64) {
			before := server.InfoInt("keyspace_hits")
			e := examineOnClock(t, server, Options{Sparing: sparing})
			return e.Keyspace, server.InfoInt("keyspace_hits") - before
		}
		// The first look's lookups finish the growth of the key table.
		look(false)
		whole, wholeHits := look(false)
		spared, hits := look(true)
		// A whole look asks each key two questions, and some keys their lengths.
		if hits > 6500 || wholeHits > 25_000 {
			t.Errorf("a sparing look added %d hits, and a whole one %d", hits, wholeHits)
		}
		for i, f := range whole.Families {
			if got := spared.Families[i]; got.Bytes != f.Bytes || got.Types[0] != f.Types[0] || got.Idle.Total() != f.Idle.Total() {
				t.Errorf("%s has %+v, want %+v", f.Pattern, got.Types, f.Types)
			}
		}
	})
}

func TestAProbeTakesNoLookForReads(t *testing.T) {
	server := redistest.StartVirtual(t)
	server.Load(2000, func(i int) []any { return []any{"HSET", fmt.Sprint("user:", i), "name", "value", "mail", "value"} })
	probe, err := NewProbe(t.Context(), connectTo(t, server), NewPanel(PanelOptions{}), &OwnLookups{}, server.Clock)
	if err != nil {
		t.Fatal(err)
	}
	read := func() diagnose.Reading {
		server.Clock.Advance(time.Second)
		e, _, err := probe.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return e.Reading()
	}
	before := read()
	examineOnClock(t, server, Options{})
	server.Load(500, func(i int) []any { return []any{"HGET", fmt.Sprint("user:", i), "name"} })
	// The look's probes for what is allowed leave a handful.
	if hits := diagnose.Between(before, read()).Hits.Value; hits < 490 || hits > 510 {
		t.Errorf("500 reads are counted as %d", hits)
	}
}
