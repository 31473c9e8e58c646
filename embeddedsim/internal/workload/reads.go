package workload

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// defaultSkew is the Zipf exponent that is guessed for reads. Published cache traces lie around it.
	defaultSkew = 0.9
	// defaultColdAfter is the idle seconds after which a key is guessed to be read no more.
	defaultColdAfter = 3600
	// A group that gets fewer requests than fewReads times its writes is replayed as written only.
	fewReads = 0.02
	// A group is still filling while it has under settledShare of the keys that its writes will keep up.
	settledShare = 0.9
	// Reads count as measured while the groups that are guessed at have under fewGuessed of the keys in use.
	fewGuessed = 0.1
)

// placeReads turns the groups that are read, or written over, into popular ones.
func (m *Model) placeReads(f *flow, given overrides) {
	live := m.where(func(g *Group) bool { return !g.Expired() })
	used := m.recentUse(live, max(f.hits+f.overwrites, 1/endless))
	if sum(live, used) == 0 {
		used = keysOf
	}
	shares, total := map[*Group]float64{}, sum(live, used)
	for _, g := range live {
		shares[g] = used(g) / total
	}
	m.markRenewed(f, live, shares)
	switch {
	case given.describeTraffic():
	case m.Source.Settings.Policy.Value.LFU():
		m.fits = m.fitCounters(f, live, shares)
	default:
		m.fits = m.fitReuse(f, live, shares)
	}
	for _, x := range m.fits {
		m.adopt(x, f)
		live = slices.DeleteFunc(live, func(g *Group) bool { return g == x.group })
	}
	markUnread(m.fits, f)

	m.Workload.Reads = diagnose.ReadsGuessed
	unmeasured := sum(live, func(g *Group) float64 { return shares[g] })
	if len(m.fits) > 0 && unmeasured < fewGuessed || f.hits+f.misses == 0 && m.Source.Rates.Hits.Known {
		m.Workload.Reads = diagnose.ReadsMeasured
	}
	m.describeReuse()
	m.guessReads(f, given, live, shares)
	m.countLookups(f)
}

func (m *Model) describeReuse() {
	followed := slices.ContainsFunc(m.fits, func(x *fitted) bool { return len(x.followed) > 0 })
	switch reuse := m.Source.Reuse; {
	case followed && reuse.ByCounter:
		m.measured("how often keys are used, from LFU counters and by following new keys for %s", units.Seconds(reuse.Seconds))
	case followed:
		m.measured("how soon keys are used again, by following some for %s", units.Seconds(reuse.Seconds))
	case len(m.fits) > 0:
		m.measured("how soon keys are used again, from one look at their idle times")
	}
	if m.evictionAge > 0 && len(m.fits) > 0 {
		m.forgetGuesses("(writes:PATTERN)")
	}
}

func (m *Model) guessReads(f *flow, given overrides, groups []*Group, shares map[*Group]float64) {
	requests := f.hits + f.overwrites
	if requests <= 0 || len(groups) == 0 {
		return
	}
	skew, coldAfter, cold := given.skew.Or(defaultSkew), given.coldAfter.Or(defaultColdAfter), false
	for _, g := range groups {
		if rate := requests * shares[g]; rate > fewReads*g.Writes {
			cold = m.guessPopularity(g, zipf{requests: rate, skew: skew}, coldAfter, f) || cold
		}
	}
	if m.Workload.Reads == diagnose.ReadsMeasured && f.hits > 0 {
		return
	}
	if !given.skew.Known {
		m.guessed("that keys differ in popularity by Zipf's law with exponent %g (skew)", skew)
	}
	if cold && !given.coldAfter.Known {
		m.guessed("that keys idle for %s, and new ones without a TTL, are not read (cold-after)", units.Seconds(coldAfter))
	}
}

// splitOffUnread leaves a group the share of its keys that were used last, and moves the others and its new
// ones to a group of their own. It reports whether there were any.
func (m *Model) splitOffUnread(g *Group, warm float64) bool {
	if warm = min(warm, 1); warm == 1 && g.Writes == 0 {
		return false
	}
	unread := *g
	unread.Keys, unread.Idle = g.Keys*(1-warm), g.Idle.between(warm, 1)
	g.Keys, g.Idle, g.Writes = g.Keys*warm, g.Idle.between(0, warm), 0
	m.Groups = append(m.Groups, &unread)
	return true
}
