package replay

import (
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
)

// A busy server turns its keys over thousands of times a day, and every turn is like the last. So a
// stream runs in rounds of one request for each of its keys, and once a step has had settledRounds
// that left its size alone, it rests until the step ends: its keys are held still, and its counts
// carry on at their latest rate. That bounds a run's cost whatever the traffic.
const (
	settledRounds = 2
	// mostRounds bounds a step's work for a stream that never settles.
	mostRounds = 200
	// A round is settled when the number of entries changed by under settledShare and settledEntries.
	settledShare, settledEntries = 0.03, 2
)

// rounds is a stream's progress through a step.
type rounds struct {
	roundLeft, settled, played int
	resting                    bool
	// latest is the start of the present round, and since that of the settled rounds.
	latest, since mark
}

type mark struct {
	at    engine.Time
	tally engine.Tally
}

func (s *stream) beginStep(r *run) {
	now := mark{r.Now(), r.Tallies[s.class]}
	s.rounds = rounds{roundLeft: max(now.tally.Entries, fewestEntries), latest: now, since: now}
}

// endRound starts the stream's next round, and reports whether any stream went to rest.
func (r *run) endRound(s *stream) bool {
	now, before := mark{r.Now(), r.Tallies[s.class]}, s.latest
	counts := now.tally.Minus(before.tally.Counts)
	s.roundLeft, s.latest = max(now.tally.Entries, fewestEntries), now
	s.played++
	s.settled++
	if change := now.tally.Entries - before.tally.Entries; float64(max(change, -change)) > settledShare*float64(now.tally.Entries)+settledEntries {
		s.settled, s.since = 0, before
	} else if s.settled == 1 {
		s.since = before
	}
	if s.group.Popular != nil {
		s.repace(r, now, before, counts)
	}

	if s.group.Growth > 0 || s.settled < settledRounds && s.played < mostRounds {
		return false
	}
	if counts.Evicted <= counts.Expired {
		r.rest(s)
		return true
	}
	// Keys that compete for memory rest together, or those that went on would push the others out.
	if r.requests < settledRounds*r.entries() {
		return false
	}
	for _, other := range r.due {
		if !other.resting && other.group.Growth == 0 && (other == s || r.config.Settings.Policy.Value.AllKeys() || r.plan.ExactLRU || other.expires()) {
			r.rest(other)
		}
	}
	return true
}

// repace follows how long a popular key now stays.
func (s *stream) repace(r *run, now, before mark, counts engine.Counts) {
	residence := r.plan.Horizon.Seconds()
	if lost := counts.Evicted + counts.Rejected; lost > 0 && s.group.Popular.Refills {
		residence = float64(max(now.tally.Entries, 1)) * s.weight / float64(lost) * max(now.at-before.at, 1).Seconds()
	}
	// A rate of losses overstates it where most keys are hot, and there is none while the keys gather.
	if keys := float64(max(now.tally.Entries, 1)) * s.weight; s.group.Popular.Refills {
		if keys > 1.1*s.gathered || keys < s.gathered/1.1 {
			s.gathered, s.gathering = keys, s.group.Popular.Gathering(keys)
		}
		residence = min(residence, s.gathering)
	}
	s.pace(r, residence, counts.Evicted > 0)
}

func (s *stream) expires() bool { return s.group.HasTTL() || s.changes.added > 0 }

func (r *run) entries() (total int) {
	for i := range r.Tallies {
		total += r.Tallies[i].Entries
	}
	return total
}

func (r *run) rest(s *stream) {
	pause, tally := r.stepEnd-r.Now(), &r.Tallies[s.class]
	counts := tally.Minus(s.since.tally.Counts)
	tally.Add(counts, float64(pause)/float64(max(r.Now()-s.since.at, 1)))
	if counts.Rejected > 0 {
		r.RefusedAt = r.stepEnd
	}
	r.Postpone(s.class, pause)
	s.next += float64(pause)
	s.resting = true
}
