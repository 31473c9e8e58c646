package workload

import (
	"math"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// fewSighted is the number of sampled keys below which their idle times say too little.
const fewSighted = 30

// sightings is what was seen of one group's keys.
type sightings struct {
	// found is the idle times of a fair sample. Each of its keys stands for weight.
	found  []sighting
	weight float64
	// meanBytes is the mean size of those found. Ages below trusted are not thinned by anything unknown.
	meanBytes, trusted float64
	// followed is a panel's life table, or empty.
	followed []diagnose.ReuseAge
	stay     stay
	// arrivals is the new keys a second, as sure as a count of arrivalsSeen.
	arrivals, arrivalsSeen float64
	// uses is the group's part of the requests a second that the server counted.
	uses float64
}

type sighting struct {
	from, to float64
	diagnose.Amount
}

// horizon is the longest reuse time that shows.
func (s *sightings) horizon() float64 {
	// A row must have been watched for as long as this many keys take to cross it.
	const fewKeys = 20
	horizon := s.trusted
	for _, row := range s.followed {
		if row.Watched.Keys >= fewKeys*float64(row.To-row.From) {
			horizon = max(horizon, float64(row.To))
		}
	}
	return horizon
}

// sight gathers what shows how a group's keys are used, or returns nil where nothing does.
func (m *Model) sight(g *Group) *sightings {
	if g.Family == nil || g.Giant != nil || g.closed {
		return nil
	}
	s := &sightings{followed: m.Source.Reuse.Of(m.Source.Keyspace, g.Pattern)}
	var drawn diagnose.Amount
	for _, row := range s.followed {
		s.found, drawn = append(s.found, sighting{float64(row.From), float64(row.To), row.Found}), drawn.Plus(row.Found)
	}
	// The panel's draws are spread over the watch, and it knows when the server's clock ticked.
	if enough := min(10*fewSighted, float64(g.Family.Sampled)/10); drawn.Keys < max(enough, fewSighted) {
		s.found, drawn = foundInLook(g.Family)
	}
	if drawn.Keys < fewSighted || drawn.Bytes <= 0 {
		return nil
	}
	const oldest = 1 << 25
	s.found = withEmptyRows(append(s.found, sighting{from: oldest, to: oldest + 1}))
	s.weight, s.meanBytes = g.Keys/drawn.Keys, drawn.Bytes/drawn.Keys
	return s
}

// foundInLook turns a family's idle times into ages. The clock's whole seconds make keys look half a second
// older than they are, and an idle time of 0 can stand for any part of a second.
func foundInLook(f *diagnose.Family) (found []sighting, all diagnose.Amount) {
	// A look may ask only some of the keys that it measures.
	const mostAsked = 5000
	perKey := min(float64(f.Sampled), mostAsked) / float64(max(f.Keys.Value, 1))
	for _, b := range f.Idle {
		row := sighting{float64(b.From) - 0.5, float64(b.To) - 0.5, diagnose.Amount{Keys: float64(b.Keys) * perKey, Bytes: float64(b.Bytes) * perKey}}
		if all = all.Plus(row.Amount); b.From <= 1 {
			found = []sighting{{0, 1.5, all}}
		} else {
			found = append(found, row)
		}
	}
	return found, all
}

// withEmptyRows fills the gaps, since to find no key of an age is a sighting too.
func withEmptyRows(found []sighting) (rows []sighting) {
	var reached float64
	for _, row := range found {
		for reached < row.from {
			to := min(max(1.5*reached, reached+1), row.from)
			rows, reached = append(rows, sighting{from: reached, to: to}), to
		}
		rows, reached = append(rows, row), row.to
	}
	return rows
}

// olderThan is the group's keys that have gone unused for so many seconds.
func (s *sightings) olderThan(age float64) (keys float64) {
	for _, row := range s.found {
		keys += row.Keys * min(max((row.to-age)/(row.to-row.from), 0), 1)
	}
	return keys * s.weight
}

// ageOfOldest is the age that a share of the keys have passed.
func ageOfOldest(share float64, seen ...*sightings) (age float64) {
	older := func(age float64) (keys float64) {
		for _, s := range seen {
			keys += s.olderThan(age)
		}
		return keys
	}
	all := older(0)
	solve(&age, 0.01, endless, func() bool { return older(age) < share*all })
	return age
}

// shownUntil is the age up to which the idle times of a group that loses no key by eviction tell its traffic.
func (s *sightings) shownUntil(g *Group) float64 {
	age := ageOfOldest(0.05, s)
	// Where new keys come, the oldest may be only the first. Elsewhere, that none is older is telling too.
	if g.Writes*age < g.Keys/10 {
		age = 4 * (age + 1)
	}
	return min(age, s.steadyUntil())
}

// hasPaused reports whether hardly any key is young, as when the traffic has stopped.
func hasPaused(seen []*sightings) bool {
	return ageOfOldest(0.9, seen...) > ageOfOldest(0.2, seen...)/3
}

// steadyUntil is the age at which keys become clearly more common than younger ones. Steady traffic
// cannot leave that, so it marks a bulk load, or a change in the traffic.
func (s *sightings) steadyUntil() float64 {
	least := math.Inf(1)
	for _, row := range s.found {
		width, noise := row.to-row.from, 3*math.Sqrt(row.Keys+1)
		if (row.Keys-noise)/width > 1.5*least {
			return row.from
		}
		if row.from >= 1 {
			least = min(least, (row.Keys+noise)/width)
		}
	}
	return math.Inf(1)
}

// idleTimesTellReads is the seconds as far back as which idle times show reads.
func (m *Model) idleTimesTellReads() float64 {
	e := m.Source
	if e.Keyspace == nil || strings.HasSuffix(string(e.Settings.Policy.Value), "-lrm") {
		return 0
	}
	trusted, _ := e.TrustedIdle()
	if e.Reuse != nil {
		return max(float64(trusted), e.Reuse.Seconds)
	}
	return float64(trusted)
}
