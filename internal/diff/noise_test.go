package diff

import (
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

// BenchmarkFalseChanges reports how often two samples of an unchanged server show a changed family.
func BenchmarkFalseChanges(b *testing.B) {
	s := redistest.Start(b)
	s.LoadBenchmarkKeys(200_000, 1)
	var seed uint64
	sample := func() nodes {
		seed++
		return nodes{livetest.Examine(b, s, live.Options{Seed: seed})}
	}
	var changed, grew, anything float64
	last := sample()
	for b.Loop() {
		next := sample()
		r, err := Compare(last, next)
		if err != nil {
			b.Fatal(err)
		}
		if moved := moves(r); moved != "" {
			b.Log(moved)
			changed++
			if strings.HasPrefix(moved, "+") {
				grew++
			}
		}
		if slices.ContainsFunc(r.Families, func(f Family) bool { return f.Changed() }) {
			anything++
		}
		last = next
	}
	b.ReportMetric(changed/float64(b.N), "changed/diff")
	b.ReportMetric(anything/float64(b.N), "any-figure/diff")
	b.ReportMetric(grew/float64(b.N), "grew/diff")
}
