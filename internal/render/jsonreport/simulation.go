package jsonreport

import (
	"cmp"
	"io"
	"math"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Simulation writes the report of `simulate`.
func Simulation(w io.Writer, s *diagnose.Simulation, version string) error {
	return write(w, struct {
		header
		Source source `json:"source"`
		*simulation
	}{newHeader(version), newSource(s.Source), newSimulation(s)})
}

type simulation struct {
	Workload workload `json:"workload"`
	Runs     []*run   `json:"runs"`
	Notes    []string `json:"notes"`
}

type workload struct {
	Kind            diagnose.WorkloadKind `json:"kind"`
	Reads           diagnose.ReadsKind    `json:"reads"`
	HorizonSeconds  float64               `json:"horizon_seconds"`
	WritesPerSecond float64               `json:"writes_per_second"`
	ReadsPerSecond  float64               `json:"reads_per_second"`
	GuessedRate     bool                  `json:"guessed_rate"`
	Measured        []string              `json:"measured"`
	Guessed         []string              `json:"guessed"`
}

type run struct {
	Name             string                  `json:"name"`
	HitRatio         diagnose.Maybe[float64] `json:"hit_ratio"`
	HitRange         *hitRange               `json:"hit_ratio_range"`
	EvictedKeys      int64                   `json:"evicted_keys"`
	ExpiredKeys      int64                   `json:"expired_keys"`
	RejectedWrites   int64                   `json:"rejected_writes"`
	StartBytes       int64                   `json:"start_bytes"`
	PeakBytes        int64                   `json:"peak_bytes"`
	FinalBytes       int64                   `json:"final_bytes"`
	FullAfterSeconds diagnose.Maybe[float64] `json:"full_after_seconds"`
	MaxMemory        int64                   `json:"maxmemory"`
	EvictedFamilies  []familyTally           `json:"evicted_families"`
	Memory           []int64                 `json:"memory"`
}

// hitRange is an estimate, with why it is one.
type hitRange struct {
	Value        float64                 `json:"value"`
	Low          float64                 `json:"low"`
	High         float64                 `json:"high"`
	Reason       diagnose.Doubt          `json:"reason"`
	WatchSeconds diagnose.Maybe[float64] `json:"watch_seconds"`
}

func newHitRange(run *diagnose.Replay) *hitRange {
	r := run.HitRange
	if r == nil {
		return nil
	}
	return &hitRange{run.HitRatio.Value, r.Low, r.High, r.Why, given(math.Ceil(r.WatchSeconds))}
}

type familyTally struct {
	Pattern string `json:"pattern"`
	diagnose.Tally
}

func newSimulation(s *diagnose.Simulation) *simulation {
	if s == nil {
		return nil
	}
	w := s.Workload
	return &simulation{workload{w.Kind, cmp.Or(w.Reads, diagnose.ReadsGuessed), w.Horizon.Seconds(), w.WritesPerSecond, w.ReadsPerSecond, w.GuessedRate, list(w.Measured), list(w.Guessed)}, each(s.Runs, newRun), list(s.Notes)}
}

func newRun(r *diagnose.Replay) *run {
	if r == nil {
		return nil
	}
	evicted := each(r.Evicted, func(f *diagnose.FamilyTally) familyTally { return familyTally(*f) })
	return &run{r.Name, r.HitRatio, newHitRange(r), r.EvictedKeys, r.ExpiredKeys, r.RejectedWrites, r.StartBytes, r.PeakBytes, r.FinalBytes, r.FullAfterSeconds, r.MaxMemory, evicted, list(r.Memory)}
}
