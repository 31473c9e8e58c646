package workload

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// otherSize is the factor from which new keys are not taken to be like their family's old ones.
const otherSize = 1.2

// sizeWrites gives new keys a size of their own where it is not their family's mean, as after a deploy.
// The growth in memory says by how much they differ, and the keys that were used last say in which family.
func (m *Model) sizeWrites(f *flow) {
	// Where reuse times were fitted, each band has its own size already.
	written := m.where(func(g *Group) bool {
		return g.Writes > 0 && g.Family != nil && !g.closed && !m.settlesAsFitted(g)
	})
	lately := func(g *Group) float64 { return g.Writes * (latestBytes(g) - g.KeyBytes) }
	onlyNewKeys := m.Source.Commands.Known && f.earlier == nil && commandRate(m.Source, collectionWrites) == 0 && f.overwrites == 0
	excess := m.unexplainedGrowth(f)
	if excess == 0 {
		// A moment shows little growth, and a full server none. Where nothing is read, the keys used last are the newest.
		const moment = 10
		for _, g := range written {
			if onlyNewKeys && f.hits == 0 && !f.sustained && (f.refused > 0 || f.seconds < moment) {
				m.resize(g, latestBytes(g))
			}
		}
		return
	}
	weight := func(g *Group) float64 { return max(lately(g)*math.Copysign(1, excess), 0) }
	shown := sum(written, weight)
	switch {
	case shown > 0 && (excess < 0 || !onlyNewKeys):
		// Keys that are already there can grow or be deleted, so the sample must bear the counters out.
		excess = math.Copysign(min(math.Abs(excess), shown), excess)
	case shown > 0:
	case excess > 0 && onlyNewKeys:
		weight = func(g *Group) float64 { return g.Writes * g.KeyBytes }
	default:
		return
	}
	total := sum(written, weight)
	for _, g := range written {
		// Memory also grows for reasons other than keys, so no size is believed that no key has.
		m.resize(g, min(g.KeyBytes+excess*weight(g)/total/g.Writes, g.KeyBytes*g.Sizes.Highest()))
	}
}

func (m *Model) settlesAsFitted(g *Group) bool {
	return slices.ContainsFunc(m.fits, func(x *fitted) bool { return x.group == g && x.settles() })
}

func (m *Model) resize(g *Group, bytes float64) {
	if differ(bytes, g.KeyBytes) {
		g.WrittenBytes = bytes
		m.measured("new keys of %s at %s each, where its mean is %s", units.Name(g.Pattern), units.Bytes(int64(bytes)), units.Bytes(int64(g.KeyBytes)))
	}
}

func differ(a, b float64) bool { return a > otherSize*b || b > otherSize*a }

// latestBytes is the mean size of the keys of the group's family that were used last, or of all where that is much the same.
func latestBytes(g *Group) float64 {
	const enoughSampled = 15
	var latest diagnose.Tally
	for _, b := range g.Family.Idle {
		latest = latest.Plus(diagnose.Tally{Keys: b.Keys, Bytes: b.Bytes})
		if latest.Keys*g.Family.Sampled < enoughSampled*g.Family.Keys.Value || latest.Keys == 0 {
			continue
		}
		// A few keys of a family whose sizes vary widely differ from its mean by chance.
		mean, chance := float64(latest.Bytes)/float64(latest.Keys), 2*g.KeyBytes*g.Sizes.deviation()/math.Sqrt(enoughSampled)
		if differ(mean, g.KeyBytes) && math.Abs(mean-g.KeyBytes) > chance {
			return mean
		}
		break
	}
	return g.KeyBytes
}

// unexplainedGrowth is the bytes a second by which memory grew faster than the keys that came and went would
// make it, were they all of their groups' mean sizes. It is 0 where chance or a larger key table can be the cause.
func (m *Model) unexplainedGrowth(f *flow) float64 {
	const slack = 32 << 10
	writes := sum(m.Groups, writesOf)
	if f.sustained || f.refused > 0 || m.Workload.GuessedRate || writes == 0 || f.seconds == 0 || f.earlier == nil && f.seconds != m.Source.Rates.Seconds {
		return 0
	}
	meanOf := func(fits func(*Group) bool) float64 {
		groups := m.where(fits)
		if rate := sum(groups, writesOf); rate > 0 {
			return sum(groups, func(g *Group) float64 { return g.Writes * g.KeyBytes }) / rate
		}
		return sum(groups, (*Group).bytes) / max(sum(groups, keysOf), 1)
	}
	arrived := (f.volatile + f.persistent) * meanOf(func(*Group) bool { return true })
	excess := f.growth - arrived + f.expired*meanOf((*Group).HasTTL) + f.evicted*meanOf(m.evictable)

	variance := sum(m.Groups, func(g *Group) float64 { return g.Writes * math.Pow(g.KeyBytes*g.Sizes.deviation(), 2) })
	// A table doubles as its keys pass a power of two.
	noise := slack + 2*math.Sqrt(variance*f.seconds)
	if keys, _ := m.Source.KeyCounts(); bits.Len64(uint64(keys.Value)) != bits.Len64(uint64(max(float64(keys.Value)-(writes-f.expired-f.evicted)*f.seconds, 0))) {
		noise += 32 * float64(keys.Value)
	}
	if math.Abs(excess)*f.seconds < noise {
		return 0
	}
	return excess
}
