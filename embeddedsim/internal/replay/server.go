package replay

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
)

// server is an engine in the course of a run.
type server struct {
	*engine.Engine
	plan    *Plan
	config  engine.Config
	source  *diagnose.Evidence
	started engine.Time
	random  engine.Random
	// patterns holds each class's family.
	patterns []string
	// ttlBytes is what a TTL adds to a key.
	ttlBytes int64
	memory   []int64
	// sampled is set when each write stands for many.
	sampled bool
	// startedFull is set when the run began at its limit, or so near that any write passes it.
	startedFull bool
}

func newServer(plan *Plan, source *diagnose.Evidence, config engine.Config) *server {
	s := &server{Engine: engine.New(config), plan: plan, config: config, source: source, random: engine.Random(engine.NumberID(^plan.Seed))}
	s.started = s.Now()
	const nameLen, valueLen = 24, 100
	sizes := engine.Sizes(config.Release, &config.Settings)
	s.ttlBytes = sizes.StringKey(nameLen, valueLen, true) - sizes.StringKey(nameLen, valueLen, false)
	return s
}

func (s *server) addClass(pattern string, weight int64) engine.Class {
	s.patterns = append(s.patterns, pattern)
	return s.AddClass(weight)
}

// begin sets the memory in use once the keys are loaded, and evicts down to the limit.
func (s *server) begin(used int64) {
	const nearlyFull = 0.999
	limit := s.config.Settings.MaxMemory.Value
	// A cache that is evicting falls a little below its limit whenever a buffer is freed.
	evicting := s.source.Rates.Evicted.Value > 0 && float64(used) >= 0.99*float64(limit)
	s.startedFull = limit > 0 && (evicting || float64(used) >= nearlyFull*float64(limit))
	s.SetUsed(max(used, 0))
	s.MakeRoom()
	s.readMemory()
}

func (s *server) readMemory() {
	s.memory = append(s.memory, s.reported(s.Used()))
}

// reported is used_memory. A server passes its limit by one write, but a sampled write is many.
func (s *server) reported(used int64) int64 {
	uncounted := s.source.Memory.NotCounted.Value
	if limit := s.config.Settings.MaxMemory.Value; s.sampled && limit > 0 && len(s.memory) > 0 {
		return min(used+uncounted, max(limit+uncounted, s.memory[0]))
	}
	return used + uncounted
}

func (s *server) elapsed(at engine.Time) float64 { return (at - s.started).Seconds() }

func (s *server) result(counts engine.Counts) Result {
	limit := s.config.Settings.MaxMemory.Value
	r := Result{Settings: s.config.Settings, Replay: diagnose.Replay{
		Name: s.plan.Name, EvictedKeys: counts.Evicted, ExpiredKeys: counts.Expired, RejectedWrites: counts.Rejected,
		StartBytes: s.memory[0], PeakBytes: s.reported(s.Peak), FinalBytes: s.memory[len(s.memory)-1], MaxMemory: limit, Memory: s.memory, Evicted: s.evictedFamilies(),
	}}
	if lookups := counts.Hits + counts.Misses; lookups > 0 {
		r.HitRatio = diagnose.Known(float64(counts.Hits) / float64(lookups))
	}
	if s.FullAt != 0 {
		r.FullAfterSeconds = diagnose.Known(s.elapsed(s.FullAt))
		if s.startedFull {
			r.FullAfterSeconds.Value = 0
		}
	}
	if s.RefusedAt != 0 {
		r.RefusedFrom, r.RefusedUntil = diagnose.Known(s.elapsed(s.FirstRefusedAt)), diagnose.Known(s.elapsed(s.RefusedAt))
	}
	return r
}

func (s *server) evictedFamilies() []diagnose.FamilyTally {
	var families []diagnose.FamilyTally
	for class, tally := range s.Tallies {
		if tally.Evicted == 0 {
			continue
		}
		i := slices.IndexFunc(families, func(f diagnose.FamilyTally) bool { return f.Pattern == s.patterns[class] })
		if i < 0 {
			i, families = len(families), append(families, diagnose.FamilyTally{Pattern: s.patterns[class]})
		}
		families[i].Tally = families[i].Plus(diagnose.Tally{Keys: tally.Evicted, Bytes: tally.EvictedBytes})
	}
	slices.SortStableFunc(families, func(a, b diagnose.FamilyTally) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return families
}
