package recorder

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// heapByDay records a server with reads and a daily jump, and returns the live heap at
// the end of each day.
func heapByDay(t testing.TB, interval time.Duration, keys int) (heaps []uint64, n *night) {
	const hour, day = 3600, 24 * 3600
	server := redistest.Builds(t)[0].StartVirtual(t, "--maxmemory", "200mb", "--maxmemory-policy", "allkeys-lru")
	for family := range 10 {
		fill(server, keys/10, string(rune('a'+family))+"-table:%d", 200)
	}
	n = newNight(t, server.Clock, 7*day)
	n.Interval, n.MaxSize, n.jumps, n.OnEvent = interval, 4<<20, true, nil
	n.each = func(second int) {
		server.Client.Get(t.Context(), fmt.Sprint("a-table:", second*7919%(keys/10)))
		switch second % day {
		case 3 * hour:
			server.Do("SETRANGE", "export", 4<<20, "x")
		case 4 * hour:
			server.Do("DEL", "export")
		case 0:
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heaps = append(heaps, stats.HeapAlloc)
		}
	}
	n.watch(server)
	return heaps, n
}

// BenchmarkWeek reads a real server each minute, which fills the readings held in memory on the second day.
func BenchmarkWeek(b *testing.B) {
	for b.Loop() {
		heaps, n := heapByDay(b, time.Minute, 200)
		for day, heap := range heaps {
			b.ReportMetric(float64(heap)/(1<<20), fmt.Sprintf("MiB/day-%d", day+1))
		}
		b.ReportMetric(float64(n.size())/(1<<20), "MiB/file")
	}
}

func TestMemoryIsFlatOverAWeek(t *testing.T) {
	redistest.Slow(t)
	heaps, _ := heapByDay(t, 15*time.Minute, 50)
	// The 480 readings of five days take about a MiB, and are bounded by recording.Past.
	if len(heaps) != 7 || heaps[6] > heaps[1]+2<<20 || heaps[6] > 12<<20 {
		t.Errorf("the live heap by day is %v", heaps)
	}
}
