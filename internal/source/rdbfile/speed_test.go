package rdbfile

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// BenchmarkStages divides the time for the benchmark dump among the parts that run side by side.
func BenchmarkStages(b *testing.B) {
	server := redistest.Start(b)
	server.LoadBenchmarkKeys(3_000_000, 1)
	dump := server.Save()
	server.Kill()
	options := Options{Values: true}
	skim := func(r *os.File) {
		for scanner := rdbscan.NewScanner(r); scanner.Next(); {
			continue
		}
	}
	parse := func(r *os.File) {
		f, err := open(b.Context(), r, options)
		if err != nil {
			b.Fatal(err)
		}
		for keys := newBatch(); f.fill(keys); {
			continue
		}
		f.close()
	}
	examine := func(r *os.File) {
		if _, err := Examine(b.Context(), dump, r, options); err != nil {
			b.Fatal(err)
		}
	}
	// On two cores the file is read and summed beside the parsing, which alone is then timed.
	stages := []struct {
		name  string
		cores int
		run   func(*os.File)
		took  []float64
	}{{name: "skim-s", cores: 1, run: skim}, {name: "parse-s", cores: 2, run: parse}, {name: "read-and-parse-s", cores: 1, run: parse}, {name: "all-s", cores: 1, run: examine}}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for b.Loop() {
		for i := range stages {
			file, err := os.Open(dump)
			if err != nil {
				b.Fatal(err)
			}
			runtime.GOMAXPROCS(stages[i].cores)
			start := time.Now()
			stages[i].run(file)
			stages[i].took = append(stages[i].took, time.Since(start).Seconds())
			_ = file.Close()
		}
	}
	for _, stage := range stages {
		b.ReportMetric(slices.Min(stage.took), stage.name)
	}
}
