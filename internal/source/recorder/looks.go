package recorder

import (
	"cmp"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
)

// A look costs a server from a few milliseconds to seconds, so its last cost says when the next may come.
const (
	// These are shares of a core: for rounds of looks, for following the data as it drifts, and for events.
	roundShare, driftShare, eventShare = 0.001, 0.0015, 0.01
	// mostCredit is the server time that a run of events can spend at once.
	mostCredit = 6 * time.Second
	// Rounds begin close together, so that a short recording has several.
	firstRounds, laterRounds = 15 * time.Second, 5 * time.Minute
	// eventLasts is how long after an event the data is followed closely.
	eventLasts = time.Minute
	// mostFamilies bounds a capture. The look itself has them all.
	mostFamilies = 100
)

// schedule is the looks of all tracks.
type schedule struct {
	// rounded is when the latest round ended, and inRound counts its looks that have not.
	rounded time.Time
	inRound int
	// These bound the looks that are under way, and so our memory. Events do not wait for a round.
	roundTurns, eventTurns chan struct{}
	ending                 bool
}

func newSchedule() schedule {
	return schedule{roundTurns: make(chan struct{}, 1), eventTurns: make(chan struct{}, 1)}
}

// looks is those of one track.
type looks struct {
	looking bool
	// look is the latest that succeeded, lightened.
	look *diagnose.Evidence
	// looked is when the latest of any ended, cost the server time that it took, and cpuBefore the
	// server's own figure as it began.
	looked    time.Time
	cost      time.Duration
	cpuBefore float64
	// credit is the server time that events may spend, as of credited.
	credit   time.Duration
	credited time.Time
	// prompted is set by an event, and urgent by a notable one.
	prompted, urgent bool

	// captured waits for the next reading. In a round it is held until every node has one, so that they add up.
	captured *diagnose.Capture
	held     bool
}

func (l *looks) takeCapture() (c *diagnose.Capture) {
	if !l.held {
		c, l.captured = l.captured, nil
	}
	return c
}

// settleCost lowers the cost from the time that the look took, much of which can be the network's, to
// the CPU that the server has used meanwhile.
func (t *track) settleCost() {
	if used := time.Duration((t.cpu - t.cpuBefore) * float64(time.Second)); t.cpuBefore > 0 && used > 0 && used < t.cost {
		t.credit, t.cost = t.credit+t.cost-used, used
	}
}

// lookIfDue looks at a track that has had an event, or whose data has moved since the last look.
func (r *recorder) lookIfDue(t *track, earlier *diagnose.Evidence) {
	const calm, spacing = 0.002, 2 * time.Second
	now := r.now()
	t.credit, t.credited = min(t.credit+time.Duration(eventShare*float64(min(now.Sub(t.credited), time.Hour))), mostCredit), now
	if t.looking || r.ending || earlier == nil {
		return
	}
	if r.ticked.After(t.looked) {
		t.settleCost()
	}
	inEvent, share := now.Sub(t.stirred) < eventLasts && t.credit > 0, recording.Tolerance
	if inEvent && !recording.Differ(earlier, t.state, calm) {
		// The event has run its course, and this look will say what it left.
		share /= 5
	}
	stale := t.look == nil || recording.Differ(t.look, t.state, share)
	switch rested := now.Sub(t.looked); {
	case t.urgent && t.credit > 0, inEvent && stale && rested >= spacing:
		r.look(t, r.eventTurns, recording.OfEvent, nil)
	case (t.prompted || stale) && rested >= spacing && driftShare*rested.Seconds() >= t.cost.Seconds():
		r.look(t, r.eventTurns, 0, nil)
	}
}

// startRoundIfDue looks at every track, so that the families of a cluster can be added up.
func (r *recorder) startRoundIfDue() {
	now := r.now()
	spacing := min(max(now.Sub(r.began)/4, firstRounds), laterRounds)
	unready := func(t *track) bool { return t.looking || roundShare*now.Sub(r.rounded).Seconds() < t.cost.Seconds() }
	if r.inRound == 0 && now.Sub(r.rounded) >= spacing && !slices.ContainsFunc(r.tracks, unready) {
		r.startRound()
	}
}

// lookLast is left out where the latest looks are as good.
func (r *recorder) lookLast() {
	const fresh = 3 * time.Second
	if slices.ContainsFunc(r.tracks, func(t *track) bool {
		return t.look == nil || t.state == nil || r.now().Sub(t.looked) > fresh || recording.Differ(t.look, t.state, recording.Tolerance/5)
	}) {
		r.startRound()
	}
}

func (r *recorder) startRound() {
	flags := flagsOf(r.rounded.IsZero() || r.ending)
	for _, t := range r.tracks {
		if t.down != nil {
			continue
		}
		t.held = true
		r.inRound++
		r.look(t, r.roundTurns, flags, func() {
			if r.inRound--; r.inRound > 0 {
				return
			}
			r.rounded = r.now()
			for _, t := range r.tracks {
				t.held = false
			}
		})
	}
}

// look examines the track's server once there is a turn, and then calls done, which may be nil.
func (r *recorder) look(t *track, turns chan struct{}, flags recording.Flags, done func()) {
	server, request := t.server, r.Request
	request.Sampling.Routine = flags == 0
	if r.ending {
		request.Sampling.Budget = min(request.Sampling.Budget, lastLookTime/3)
	}
	t.looking, t.prompted, t.urgent, t.cpuBefore = true, false, false, t.cpu
	r.spawn(func() func() {
		turns <- struct{}{}
		defer func() { <-turns }()
		start := time.Now()
		var e *diagnose.Evidence
		t.own.During(func() { e = server.Examine(r.work, request, r.Clock) })
		took := time.Since(start)
		return func() {
			at := r.now()
			t.looking, t.looked, t.cost, t.credit = false, at, took, t.credit-took
			if r.Clock == nil {
				at = at.Add(-took)
			}
			if e.Unreachable == "" && !t.left {
				r.noteLook(t, at, e, flags)
			}
			if done != nil {
				done()
			}
		}
	})
}

func (r *recorder) noteLook(t *track, at time.Time, e *diagnose.Evidence, flags recording.Flags) {
	r.Redactor.Evidence(e)
	e.Reuse = t.reuse
	t.look = r.lighten(e)
	r.file.Look(t.Track, at, e, flags)
	if c := e.Reading().Capture; e.Keyspace != nil {
		slices.SortStableFunc(c.Families, func(a, b diagnose.FamilySize) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) })
		// A reading's clients are those of its own moment.
		c.Clients, c.Families = nil, slices.Clone(c.Families[:min(len(c.Families), mostFamilies)])
		t.captured = c
	}
	if flags != 0 {
		// The reading that carries the capture must last as long as the look.
		t.aftermath = max(t.aftermath, 2)
	}
}
