package replay

import (
	"cmp"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
)

// fewestEntries is the size of the sample of a small group, where there are not too many groups.
const fewestEntries = 32

// weigh decides how many real keys each entry of each group stands for. Groups that are small, or
// hold much memory in few keys, are sampled more closely. Every entry runs the same risk of being
// drawn for eviction or expiry, as every real key does, so mixed weights favour no group.
func weigh(model *workload.Model, changes map[*workload.Group]keyChanges, limit int64, plan *Plan) []int64 {
	peaks := make([]float64, len(model.Groups))
	var keys, bytes float64
	for i, g := range model.Groups {
		peaks[i] = peakKeys(g, plan.ofWriter(changes[g]), plan.Horizon.Seconds())
		bytes += peaks[i] * g.WrittenBytes
	}
	fits := 1.0
	if limit > 0 {
		fits = min(float64(limit)/bytes, 1)
	}
	bytes = 0
	for i, g := range model.Groups {
		peaks[i] = max(g.Keys, peaks[i]*fits)
		keys, bytes = keys+peaks[i], bytes+peaks[i]*g.WrittenBytes
	}
	weights := make([]int64, len(peaks))
	fewest := max(min(fewestEntries, float64(plan.Entries/2/max(len(peaks), 1))), 1)
	for i, g := range model.Groups {
		share := max(peaks[i]/max(keys, 1), peaks[i]*g.WrittenBytes/max(bytes, 1)/2)
		weights[i] = int64(max(math.Ceil(peaks[i]/max(share*float64(plan.Entries), fewest)), 1))
	}
	return weights
}

// peakKeys is about the most keys that a group reaches when there is no limit.
func peakKeys(g *workload.Group, changes keyChanges, horizon float64) float64 {
	stay := horizon
	if ttl := changes.ttl(engine.Seconds(g.LongestTTL), 1); ttl > 0 {
		stay = min(stay, ttl.Seconds())
	}
	peak := g.Keys + g.Writes*stay
	if g.Popular != nil {
		return max(g.Keys, min(peak, g.Popular.Keys()))
	}
	if stay < horizon {
		return max(g.Keys, g.Writes*stay)
	}
	return peak
}

// resident is a key to be loaded.
type resident struct {
	engine.Entry
	idle      engine.Time
	frequency diagnose.Maybe[int64]
}

// sample returns the entries that stand for a group's keys, most recently used first, and the change
// in memory from the plan.
func (s *server) sample(g *workload.Group, class engine.Class, changes keyChanges) (keys []resident, growth int64) {
	weight := float64(s.Tallies[class].Weight)
	if changes.deleted {
		return nil, -int64(g.Keys * g.KeyBytes)
	}
	n := int(math.Round(g.Keys / weight))
	if n == 0 {
		return nil, 0
	}
	sizes, left, idle, frequency := s.shuffled(g.Sizes.Slices(n)), g.Left.Slices(n), g.Idle.Slices(n), g.Frequency.Slices(n)
	var numbers []uint64
	if g.Popular != nil {
		var relative []float64
		numbers, relative = g.Popular.Residents(n, weight)
		var total float64
		for i := range sizes {
			sizes[i] *= relative[i]
			total += sizes[i]
		}
		for i := range sizes {
			sizes[i] *= float64(n) / total
		}
		// Unless a read renews a TTL, the two are unrelated.
		if !g.Renewed {
			left = s.shuffled(left)
		}
	}
	keys = make([]resident, n)
	for i := range keys {
		key, number := &keys[i], uint64(i)
		if numbers != nil {
			number = numbers[i]
		}
		key.ID, key.Class, key.idle = keyID(class, number), class, engine.Seconds(idle[i])
		key.Bytes = int64(math.Round(sizes[i] * g.KeyBytes * g.Keys / (weight * float64(n))))
		key.frequency = diagnose.Maybe[int64]{Value: int64(frequency[n-1-i]), Known: len(g.Frequency) > 0}
		var ttl engine.Time
		if len(g.Left) > 0 {
			ttl = cmp.Or(engine.Seconds(left[n-1-i]), 1)
		}
		if changed := changes.ttl(ttl, scatter(number)); changed != 0 {
			key.ExpireAt = s.started + changed
			if ttl == 0 {
				key.Bytes += s.ttlBytes
				growth += s.ttlBytes * int64(weight)
			}
		}
	}
	return keys, growth
}

// load adds keys in the order that exact LRU needs.
func (s *server) load(keys []resident) {
	if s.plan.ExactLRU {
		slices.SortStableFunc(keys, func(a, b resident) int { return cmp.Compare(b.idle, a.idle) })
	}
	for _, key := range keys {
		s.Load(key.Entry, key.idle, key.frequency)
	}
}

func keyID(class engine.Class, number uint64) engine.ID {
	return engine.NumberID(uint64(class)<<48 + number + 1)
}

// scatter spreads successive numbers over 0 to 1 more evenly than chance would, so that a small
// sample shows no crowding that the real keys do not have.
func scatter(number uint64) float64 { return float64(number*0x9e3779b97f4a7c15>>11) / (1 << 53) }

func (s *server) shuffled(values []float64) []float64 {
	for i := len(values) - 1; i > 0; i-- {
		j := s.random.Below(i + 1)
		values[i], values[j] = values[j], values[i]
	}
	return values
}
