package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// Reuse is how soon keys are used again, from following a panel of them. A write is a use too.
type Reuse struct {
	// Seconds is how long keys were followed.
	Seconds float64 `json:"seconds"`
	// ByCounter is set under LFU, which keeps no idle times. Only keys with the lowest counters are then
	// followed, and an age counts from when the key was drawn.
	ByCounter bool          `json:"by_counter,omitempty"`
	Families  []FamilyReuse `json:"families"`
}

// FamilyReuse is a life table of one family's keys, by the time since their last use.
type FamilyReuse struct {
	Pattern string `json:"pattern"`
	// Ages is in rising order, with the buckets of a Histogram.
	Ages []ReuseAge `json:"ages"`
}

// ReuseAge is what became of the panel's keys while they had gone unused for From to To seconds.
type ReuseAge struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Found were of this age when they were drawn from the server.
	Found Amount `json:"found,omitzero"`
	// Watched is multiplied by the seconds spent at this age, in memory or evicted. Used were used at it.
	Watched Amount `json:"watched,omitzero"`
	Used    Amount `json:"used,omitzero"`
	// Passed counts the keys that were seen to outlast it.
	Passed float64 `json:"passed,omitempty"`
}

// Amount is some of a panel's keys, and their memory.
type Amount struct {
	Keys  float64 `json:"keys"`
	Bytes float64 `json:"bytes"`
}

// Plus returns the sum of two amounts.
func (a Amount) Plus(other Amount) Amount { return Amount{a.Keys + other.Keys, a.Bytes + other.Bytes} }

// Of returns the life table of the keyspace's family with this pattern, which is empty where r is nil. The
// panel names its families from a sample of its own, so it can have several in the place of one.
func (r *Reuse) Of(k *Keyspace, pattern string) (ages []ReuseAge) {
	if r == nil {
		return nil
	}
	var wider []ReuseAge
	for _, f := range r.Families {
		switch unlisted := k.Family(f.Pattern) == nil; {
		case f.Pattern == pattern || unlisted && pattern != "*" && glob.Covers(pattern, f.Pattern):
			ages = addAges(ages, f.Ages)
		case unlisted && f.Pattern != "*" && glob.Covers(f.Pattern, pattern):
			wider = addAges(nil, f.Ages)
		}
	}
	if ages == nil {
		return wider
	}
	return ages
}

// Within returns the seconds after a key's use within which a share of these families' next uses come. It is
// unknown where too few were seen, or keys were not followed well beyond that time.
func (r *Reuse) Within(k *Keyspace, share float64, patterns ...string) Maybe[float64] {
	// A row says little unless so many keys were watched in it, for the whole of the row or of the watch.
	const fewUses, fewKeys = 200, 5
	if r == nil || r.ByCounter {
		return Maybe[float64]{}
	}
	var ages []ReuseAge
	for _, pattern := range patterns {
		ages = addAges(ages, r.Of(k, pattern))
	}
	unused, uses, seen := []float64{1}, 0.0, int64(0)
	for _, age := range ages {
		width, left := float64(age.To-age.From), unused[len(unused)-1]
		if age.Watched.Keys > 0 {
			left *= math.Exp(-age.Used.Keys * width / age.Watched.Keys)
		}
		if age.Watched.Keys >= fewKeys*min(width, r.Seconds) {
			seen = age.To
		}
		unused, uses = append(unused, left), uses+age.Used.Keys
	}
	never := unused[len(unused)-1]
	last := slices.IndexFunc(unused[1:], func(left float64) bool { return left-never <= (1-share)*(1-never) })
	if uses < fewUses || last < 0 || never > 1-share && seen < 2*ages[last].To {
		return Maybe[float64]{}
	}
	return Known(float64(ages[last].To))
}

func addAges(sum, more []ReuseAge) []ReuseAge {
	for _, age := range more {
		// A snapshot can hold anything.
		if age.From < 0 || age.To <= age.From || age.To > 1<<24 || min(age.Found.Keys, age.Found.Bytes, age.Watched.Keys, age.Watched.Bytes, age.Used.Keys, age.Used.Bytes, age.Passed) < 0 {
			continue
		}
		i, found := slices.BinarySearchFunc(sum, age.From, func(a ReuseAge, from int64) int { return cmp.Compare(a.From, from) })
		if !found {
			sum = slices.Insert(sum, i, ReuseAge{From: age.From, To: age.To})
		}
		own := &sum[i]
		own.Found, own.Watched, own.Used = own.Found.Plus(age.Found), own.Watched.Plus(age.Watched), own.Used.Plus(age.Used)
		own.Passed += age.Passed
	}
	return sum
}
