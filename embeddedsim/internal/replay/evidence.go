package replay

import (
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
)

const (
	// fewestStormEntries is how many entries must share a second to show that real keys do. Two that
	// each stand for thousands can meet by chance.
	fewestStormEntries = 12
	// fewestRequests is how many requests an early look needs for its rates.
	fewestRequests = 40
	// fewExamples is what a family keeps when no finding is about it. Recognising names is slow.
	fewExamples = 2
)

// observe shows the plan what a check of the server would see now.
func (r *run) observe() {
	if r.plan.Observe == nil {
		return
	}
	now, horizon := r.read(), engine.Span(r.plan.Horizon)
	look := Look{Seconds: r.elapsed(now.At), Refused: now.Rejected > r.refusedSeen, Sparse: r.unwatched < fewestRequests && now.At < r.started+horizon/steps}
	state := shown{used: now.Used, refused: look.Refused}
	if r.refusedSeen = now.Rejected; !look.Sparse {
		state.rates, r.watched, r.unwatched = now.RatesSince(r.watched), now, 0
	}
	if last, known := r.shown.Get(); !known || !state.resembles(&last) || now.At == r.started+horizon {
		look.Evidence, r.shown = r.evidence(now, state.rates), diagnose.Known(state)
	}
	r.plan.Observe(look)
}

// shown is the gist of some evidence. Building evidence and running rules on it is most of what a
// verdict costs, so it is not done again while the gist stays.
type shown struct {
	used    int64
	refused bool
	rates   diagnose.Rates
}

func (s *shown) resembles(other *shown) bool {
	const sameMemory, sameRate = 0.02, 0.2
	near := func(a, b, share float64) bool { return math.Abs(a-b) <= share*max(a, b) }
	nearRate := func(a, b diagnose.Maybe[float64]) bool { return a.Known == b.Known && near(a.Value, b.Value, sameRate) }
	a, b := &s.rates, &other.rates
	return s.refused == other.refused && near(float64(s.used), float64(other.used), sameMemory) &&
		nearRate(a.Expired, b.Expired) && nearRate(a.Evicted, b.Evicted) && nearRate(a.Misses, b.Misses)
}

// evidence has counters that count from the start of the run, as after CONFIG RESETSTAT. What the
// engine does not model stays as in the source.
func (r *run) evidence(now engine.Reading, rates diagnose.Rates) *diagnose.Evidence {
	evidence := *r.source
	evidence.Settings, evidence.Process.Hz = r.config.Settings, r.config.Settings.Hz
	evidence.Process.UptimeSeconds.Value += int64(r.elapsed(now.At))
	evidence.Footprint, evidence.Rates, evidence.Readings = diagnose.Footprint{}, rates, nil
	evidence.Commands.Value = slices.Clone(evidence.Commands.Value)
	for i := range evidence.Commands.Value {
		evidence.Commands.Value[i].Rejected = 0
	}
	r.Describe(&evidence, now)
	memory := &evidence.Memory
	for _, field := range []*diagnose.Maybe[int64]{&memory.Dataset, &memory.RSS, &memory.Allocated, &memory.Active, &memory.Resident} {
		if field.Known {
			field.Value = max(field.Value+now.Used-r.model.Used(), 0)
		}
	}
	if r.source.Keyspace != nil {
		evidence.Keyspace = r.keyspace()
	}
	if rates.Seconds == 0 {
		// Without rates the rules would go by these counters, which hold only the first few events.
		evidence.Counters.Evicted.Value, evidence.Counters.Expired.Value = 0, 0
	}
	return &evidence
}

func (r *run) keyspace() *diagnose.Keyspace {
	census := diagnose.NewCensus()
	for slot, key := range r.LiveKeys() {
		s := r.streams[r.ClassAt(slot)]
		key.Type = "string"
		if f := s.group.Family; f != nil && len(f.Types) > 0 {
			key.Type = f.Types[0].Type
			// Usage that the source could not see would start findings that it could not make.
			key.IdleSeconds.Known = key.IdleSeconds.Known && len(f.Idle)+len(f.Frequency) > 0
		}
		census.AddTo(s.group.Pattern, key, s.weight)
	}
	keyspace, source := census.Keyspace(), r.source.Keyspace
	r.CountExpired(keyspace)
	keyspace.Exact, keyspace.Sampled, keyspace.NamesSeen, keyspace.AllNamesSeen = source.Exact, source.Sampled, source.NamesSeen, source.AllNamesSeen
	keyspace.SizesGuessed, keyspace.Patterns, keyspace.HashTags, keyspace.Slots = source.SizesGuessed, source.Patterns, source.HashTags, source.Slots
	keyspace.Claims = source.Claims
	settle(&keyspace.Keys, &keyspace.Bytes, &keyspace.NoTTLKeys, &keyspace.NoTTLBytes)
	for i := range keyspace.Families {
		r.restoreNames(&keyspace.Families[i])
	}
	keyspace.Storms = slices.DeleteFunc(keyspace.Storms, func(storm diagnose.Storm) bool {
		return storm.Keys.Value < fewestStormEntries*r.leastWeight(storm.Pattern)
	})
	for i := range keyspace.Storms {
		settle(&keyspace.Storms[i].Keys)
	}
	keyspace.Biggest, keyspace.Streams = r.surviving(source.Biggest, keyspace), r.surviving(source.Streams, keyspace)
	return keyspace
}

// settle drops the bounds of estimates: the entries were dealt to match the keys, not drawn by chance.
func settle(estimates ...*diagnose.Estimate) {
	for _, e := range estimates {
		*e = diagnose.Exactly(e.Value)
	}
}

// restoreNames gives a replayed family what the engine does not keep, from the source's.
func (r *run) restoreNames(f *diagnose.Family) {
	settle(&f.Keys, &f.Bytes, &f.NoTTLKeys, &f.NoTTLBytes)
	f.Examples = nil
	if before := r.source.Keyspace.Family(f.Pattern); before != nil {
		f.Sampled, f.Databases, f.Mixed, f.Claimed = before.Sampled, before.Databases, before.Mixed, before.Claimed
		examples := before.Examples
		if !r.model.Wanted(f.Pattern) {
			examples = examples[:min(len(examples), fewExamples)]
		}
		for _, key := range examples {
			f.Examples = append(f.Examples, r.updated(key, f))
		}
	}
}

// updated gives a named key the TTL that its family's keys now have.
func (r *run) updated(key diagnose.Key, f *diagnose.Family) diagnose.Key {
	if key.HasTTL() || f.NoTTLKeys.Value == 0 {
		if !key.HasTTL() || key.TTLMillis > f.LongestTTLMillis {
			key.TTLMillis = f.LongestTTLMillis
		}
		key.ExpireAt = diagnose.Known(int64(r.Now())/1000 + key.TTLMillis)
	}
	return key
}

// surviving keeps the named keys that were not deleted, and whose like is still resident.
func (r *run) surviving(keys []diagnose.Key, keyspace *diagnose.Keyspace) []diagnose.Key {
	var kept []diagnose.Key
	for _, key := range keys {
		before := r.source.Keyspace.FamilyOf(key.Name)
		if before == nil {
			kept = append(kept, key)
			continue
		}
		gone := slices.ContainsFunc(r.streams, func(s *stream) bool {
			giant := s.group.Giant != nil && s.group.Giant.Name == key.Name
			return s.group.Family == before && s.changes.deleted || giant && r.Tallies[s.class].Entries == 0
		})
		if f := keyspace.Family(before.Pattern); f != nil && !gone {
			kept = append(kept, r.updated(key, f))
		}
	}
	return kept
}

func (r *run) leastWeight(pattern string) int64 {
	least := r.Keys
	for _, s := range r.streams {
		if s.group.Pattern == pattern && s.group.Giant == nil && s.expires() {
			least = min(least, int64(s.weight))
		}
	}
	return least
}
