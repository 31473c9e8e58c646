package live

import (
	"flag"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

var benchKeys = flag.Int("keys", 3_000_000, "the size of the benchmark keyspace")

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
