package live

import (
	"context"
	"flag"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

var benchKeys = flag.Int("keys", 3_000_000, "the size of the benchmark keyspace")

// defaults are those of rmemdiag check.
var defaults = Options{Budget: 10 * time.Second, Observe: time.Second}

// BenchmarkBesideMemkeys gives the server's CPU time as a share of what redis-cli --memkeys costs it.
func BenchmarkBesideMemkeys(b *testing.B) {
	s := redistest.Start(b)
	s.LoadBenchmarkKeys(*benchKeys, 1)
	settle(b, s)
	memkeys := func(b *testing.B) {
		if output, err := exec.Command(s.Build.Tool("cli"), "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "--memkeys").CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
	}
	peer := serverCPU(s, func() { memkeys(b) })
	b.Run("default", func(b *testing.B) { benchmarkCost(b, s, defaults, peer) })
	b.Run("full", func(b *testing.B) { benchmarkCost(b, s, full, peer) })
	b.Run("sizes-alone", func(b *testing.B) { benchmarkFloor(b, s, peer) })
	b.Run("default-latency", func(b *testing.B) { benchmarkLatency(b, s, func() { examine(b, s, defaults) }) })
	b.Run("full-latency", func(b *testing.B) { benchmarkLatency(b, s, func() { examine(b, s, full) }) })
	// The peer's calls take microseconds, so a long one shows how long the host stalls the server.
	b.Run("memkeys-latency", func(b *testing.B) { benchmarkLatency(b, s, func() { memkeys(b) }) })
	for _, name := range benchmarkGiants {
		s.Do("DEL", name)
	}
	b.Run("nothing-to-search", func(b *testing.B) { benchmarkCost(b, s, defaults, peer) })
}

// BenchmarkTenTimesTheKeys shows that neither our memory nor, with nothing to search, our time grows.
func BenchmarkTenTimesTheKeys(b *testing.B) {
	s := redistest.Start(b)
	for part := range 10 {
		populate(s, *benchKeys, "part"+string(rune('a'+part)), 0)
	}
	b.Run("nothing-to-search", func(b *testing.B) { benchmarkCost(b, s, defaults, 0) })
	s.Do("SETRANGE", "parta:7", min(100**benchKeys, 500<<20), "x")
	b.Run("hunting", func(b *testing.B) { benchmarkCost(b, s, defaults, 0) })
	b.Run("full", func(b *testing.B) { benchmarkCost(b, s, full, 0) })
}

// BenchmarkBounds gives the share of the 95% bounds that hold the truth, over b.N samples.
func BenchmarkBounds(b *testing.B) {
	b.Run("families", func(b *testing.B) {
		s := redistest.Start(b)
		s.LoadBenchmarkKeys(*benchKeys, 1)
		keys, bytes := coverage(b, s, b.N, 1)
		b.ReportMetric(keys, "keys-held")
		b.ReportMetric(bytes, "bytes-held")
	})
	b.Run("expired", func(b *testing.B) {
		const expired = 5000
		s := redistest.Start(b)
		setMany(s, 45_000, "session:%d", 100, "EX", 86400)
		var held float64
		for seed := range uint64(b.N) {
			setExpired(s, expired, 100)
			if holds(examine(b, s, Options{Budget: ample, Seed: seed + 1}).Keyspace.ExpiredKeys.Value, expired) {
				held++
			}
		}
		b.ReportMetric(held/float64(b.N), "keys-held")
	})
}

func serverCPU(s *redistest.Server, work func()) float64 {
	read := func() float64 {
		system, _ := strconv.ParseFloat(s.Info("used_cpu_sys"), 64)
		user, _ := strconv.ParseFloat(s.Info("used_cpu_user"), 64)
		return system + user
	}
	before := read()
	work()
	return read() - before
}

func benchmarkCost(b *testing.B, s *redistest.Server, options Options, peerCPU float64) {
	debug.FreeOSMemory()
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	var peak uint64
	options.Progress = func(Progress) {
		metrics.Read(memory)
		peak = max(peak, memory[0].Value.Uint64()-memory[1].Value.Uint64())
	}
	var e *diagnose.Evidence
	cpu := serverCPU(s, func() {
		for b.Loop() {
			e = examine(b, s, options)
		}
	}) / float64(b.N)
	b.ReportMetric(cpu, "server-s")
	b.ReportMetric(float64(peak)/(1<<20), "own-MiB")
	b.ReportMetric(100*unexplainedShare(e), "unexplained-%")
	b.ReportMetric(float64(e.Keyspace.Sampled), "measured")
	if peerCPU > 0 {
		b.ReportMetric(peerCPU, "memkeys-server-s")
		b.ReportMetric(cpu/peerCPU, "of-memkeys")
		b.ReportMetric(float64(len(slices.DeleteFunc(slices.Clone(benchmarkGiants), func(name string) bool { return !isAmongBiggest(e, name) }))), "giants")
	}
}

// benchmarkFloor is the least that a look at every key can cost: its name and size, and nothing else.
func benchmarkFloor(b *testing.B, s *redistest.Server, peerCPU float64) {
	cpu := serverCPU(s, func() {
		for b.Loop() {
			for cursor, more := uint64(0), true; more; more = cursor != 0 {
				var names []string
				names, cursor = s.Client.Scan(b.Context(), cursor, "", 700).Val()
				pipe := s.Client.Pipeline()
				for _, name := range names {
					pipe.MemoryUsage(b.Context(), name)
				}
				if _, err := pipe.Exec(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
	b.ReportMetric(cpu/float64(b.N)/peerCPU, "of-memkeys")
}

// benchmarkLatency gives the rise in a second client's p99, and the longest call in the slow log.
func benchmarkLatency(b *testing.B, s *redistest.Server, work func()) {
	s.Do("CONFIG", "SET", "slowlog-log-slower-than", 500)
	s.Do("CONFIG", "SET", "slowlog-max-len", 100_000)
	s.Do("SLOWLOG", "RESET")
	baseline := p99During(s, func() { time.Sleep(3 * time.Second) })
	busy := p99During(s, func() {
		for b.Loop() {
			work()
		}
	})
	var longest time.Duration
	for _, entry := range s.Client.SlowLogGet(context.Background(), 100_000).Val() {
		longest = max(longest, entry.Duration)
	}
	s.Do("SLOWLOG", "RESET")
	b.ReportMetric((busy-baseline).Seconds()*1000, "p99-rise-ms")
	b.ReportMetric(longest.Seconds()*1000, "longest-call-ms")
}

func p99During(s *redistest.Server, work func()) time.Duration {
	ctx, stop := context.WithCancel(context.Background())
	result := make(chan time.Duration)
	client := s.NewClient(0)
	go func() {
		var waits []time.Duration
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			start := time.Now()
			client.Get(ctx, "user:1000:profile")
			waits = append(waits, time.Since(start))
		}
		slices.Sort(waits)
		result <- waits[len(waits)*99/100]
	}()
	work()
	stop()
	return <-result
}
