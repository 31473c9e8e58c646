package measure

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

// NoTTL is the memory of the keys that have no TTL.
type NoTTL struct {
	Bytes int64
	// Share is of all key memory.
	Share float64
	// ByCount is set when only INFO's key counts are known, so that every key is taken to be one size.
	ByCount bool
}

// WithoutTTL measures the keys that never expire; false when the evidence does not tell.
func (n *Node) WithoutTTL() (NoTTL, bool) {
	if k := n.Keyspace; k != nil && !n.KeysHidden() {
		return NoTTL{Bytes: k.NoTTLBytes.Value, Share: Ratio(k.NoTTLBytes.Value, k.Bytes.Value+k.ExpiredBytes.Value.Value)}, true
	}
	keys, withTTL := n.KeyCounts()
	share := Ratio(keys.Value-withTTL.Value, keys.Value)
	return NoTTL{int64(share * float64(n.DataBytes())), share, true}, withTTL.Known
}

// SkipWithoutTTLCounts skips a rule for which WithoutTTL had no answer.
func (n *Node) SkipWithoutTTLCounts() {
	if n.Require(diagnose.NeedKeyCounts) {
		n.Skip("needs INFO keyspace, for the keys that have a TTL")
	}
}

// CannotEvict reports whether the policy is known to have no way of making room.
func (n *Node) CannotEvict() bool {
	policy := n.Settings.Policy.Value
	keys, withTTL := n.KeyCounts()
	switch {
	case policy == diagnose.NoEviction, keys.Known && keys.Value == 0:
		return true
	case !policy.Volatile():
		return false
	}
	// The last keys with a TTL make room for as long as writes to them are all that comes in.
	const lastScraps = 0.02
	held, known := n.WithoutTTL()
	return withTTL.Known && withTTL.Value == 0 || known && !held.ByCount && held.Share > 1-lastScraps && !(n.Rates.Evicted.Value > 0)
}

// RefusesWrites reports whether writes are being refused, or are about to be.
func (n *Node) RefusesWrites() bool {
	if n.Rates.RejectedWrites.Value > 0 {
		return true
	}
	return !n.Replication.IsReplica() && n.CannotEvict() && (n.RefusedLately() || n.Fullness().Value >= n.Threshold(threshold.AtLimit))
}

// RefusedLately reports whether the server has refused writes, and has no more room than a refused
// writer's own buffers would have given back when it left.
func (n *Node) RefusedLately() bool {
	const writerBuffers = 2 << 20
	return n.Counters.RejectedWrites.Value > 0 && n.Fullness().Value >= n.Threshold(threshold.NearlyFull) && n.Headroom() < writerBuffers
}

// Growth is the rise in used memory in bytes a second; 0 unless it stands out from the noise.
func (n *Node) Growth() float64 {
	// Readings can tell growth from a step, a burst or a cycle, which two of them cannot.
	if t := n.Trend; t != nil && t.Growing() {
		return t.BytesPerSecond
	} else if t != nil && (n.History != nil || t.Shape != diagnose.ShapeSteady) && !t.AtLimit {
		return 0
	}
	r := n.Rates
	rate := r.UsedMemory.Value
	keys, _ := n.KeyCounts()
	inNewKeys := r.Keys.Value * Ratio(n.DataBytes(), keys.Value)
	// New connections and a table that doubles raise memory once. A trend needs writes that could feed it.
	if input, known := r.InputBytes.Get(); known {
		const mostPerByteSent = 20
		rate = min(rate, max(mostPerByteSent*input, 2*inNewKeys))
	}
	noise := threshold.GrowthNoise
	// Queues swell and drain from one second to the next, which says little on a small server with room.
	if r.Keys.Known && inNewKeys < rate/10 && !n.Crowded() && !n.Reaches(n.Used(), threshold.WarningUsed) {
		noise = threshold.InfoBytes
	}
	if rate <= 0 || rate*r.Seconds < n.Threshold(noise) {
		return 0
	}
	return rate
}

// NoTTLGrowth is the part of the growth that new keys without a TTL account for.
func (n *Node) NoTTLGrowth() float64 {
	if t := n.Trend; t != nil && len(t.Grew) > 0 && !t.Grew[0].Expires && !t.Grew[0].Inferred {
		return n.Growth()
	}
	if !n.Rates.KeysWithTTL.Known {
		return 0
	}
	keys, withTTL := n.KeyCounts()
	held, _ := n.WithoutTTL()
	size := Ratio(held.Bytes, keys.Value-withTTL.Value)
	return min(n.Growth(), max(n.Rates.Keys.Value-n.Rates.KeysWithTTL.Value, 0)*size)
}

// Doubles reports whether a rate of growth is large for this server.
func (n *Node) Doubles(rate float64) bool {
	return rate > 0 && rate*n.Threshold(threshold.GrowthDoubling) >= float64(n.Used())
}

// SecondsToFill is when the growth will have taken up the room; false if it will not, because there
// is none or because it is keys with a TTL, which level off first. Without a trend it rests on two
// readings, which can grade a finding but are no forecast to print.
func (n *Node) SecondsToFill(room int64) (float64, bool) {
	if t := n.Trend; t != nil && t.Growing() {
		seconds, fills := t.SecondsToGrow(room)
		return float64(seconds.Value), fills
	}
	rate := n.Growth()
	if rate == 0 {
		return 0, false
	}
	seconds := float64(max(room, 0)) / rate
	expiring := n.Rates.KeysWithTTL.Value > 0 && n.NoTTLGrowth() < rate/10
	if ttl := n.TypicalTTL(); expiring && ttl > 0 && ttl < seconds {
		return 0, false
	}
	return seconds, true
}

// Settled reports whether days of readings show that the data does not grow.
func (n *Node) Settled() bool {
	h := n.History
	return h != nil && h.Trend != nil && h.To.Sub(h.From).Hours() >= 48 && !h.Trend.Growing() && !h.Trend.AtLimit
}
