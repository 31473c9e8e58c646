package diagnose

import "time"

// Replay is the result of one run of the engine.
type Replay struct {
	Name string
	// HitRatio is unknown when the workload has no reads.
	HitRatio Maybe[float64]
	// HitRange is set when the hit ratio is only a best guess, and must then be shown with it.
	HitRange                                 *HitRange
	EvictedKeys, ExpiredKeys, RejectedWrites int64
	// StartBytes is used_memory once the changes are made, before any traffic.
	StartBytes            int64
	PeakBytes, FinalBytes int64
	// MaxMemory is the limit in this run; 0 is none.
	MaxMemory int64
	// FullAfterSeconds is when memory first reached the limit. It is unknown when it never did, and when
	// the time would rest on a Workload with a GuessedRate.
	FullAfterSeconds Maybe[float64]
	// Evicted lists what the policy took, by family, most bytes first.
	Evicted []FamilyTally
	// Memory is used_memory at even steps from the start to the horizon, both included.
	Memory []int64
}

// HitRange is where a hit ratio can lie.
type HitRange struct {
	Low, High float64
	Why       Doubt
	// WatchSeconds is how long to watch the server to narrow the range; 0 when unknown, or when that would not.
	WatchSeconds float64
}

// Doubt is why a hit ratio is a range.
type Doubt string

// The kinds of doubt.
const (
	// DoubtGuessed means that nothing shows which keys are read.
	DoubtGuessed Doubt = "guessed-reads"
	// DoubtShortWatch means that the run keeps keys for longer than they were followed.
	DoubtShortWatch Doubt = "short-watch"
	// DoubtNoRefill means that a miss does not write the key, so that reads of evicted keys cannot be seen.
	DoubtNoRefill Doubt = "no-refill"
	// DoubtLFU means that the server or the run evicts by frequency, which reuse times tell only roughly.
	DoubtLFU Doubt = "lfu"
)

// ReadsKind says what shows which keys are read.
type ReadsKind string

// The kinds of reads, most trustworthy first.
const (
	ReadsTraced   ReadsKind = "trace"
	ReadsMeasured ReadsKind = "measured"
	ReadsGuessed  ReadsKind = "guessed"
)

// FamilyTally is some of one family's keys.
type FamilyTally struct {
	Pattern string
	Tally
}

// WorkloadKind says where replayed traffic came from.
type WorkloadKind string

// The kinds of workload, most trustworthy first.
const (
	WorkloadTrace    WorkloadKind = "trace"
	WorkloadMeasured WorkloadKind = "measured"
	WorkloadAssumed  WorkloadKind = "assumed"
)

// Workload describes replayed traffic.
type Workload struct {
	Kind            WorkloadKind
	Reads           ReadsKind
	Horizon         time.Duration
	WritesPerSecond float64
	ReadsPerSecond  float64
	// GuessedRate is set when nothing shows how fast keys arrive. A run then shows what happens as they
	// do, but its times, counts and later sizes are no forecast.
	GuessedRate bool
	// Measured and Guessed describe the inputs of each sort, a phrase each.
	Measured, Guessed []string
}

// Simulation is a set of runs over one workload, the unchanged run first.
type Simulation struct {
	Source   Source
	Workload Workload
	Runs     []Replay
	// Notes are conclusions and caveats, a sentence each.
	Notes []string
}
