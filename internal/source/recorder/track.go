package recorder

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
)

const (
	// window is how many readings events are found in.
	window = 90
	// A state is saved this often, and whenever memory has moved by stateShare.
	stateEvery = 15 * time.Second
	stateShare = 0.01
	// ratesOver is the time that a state's rates cover.
	ratesOver = time.Minute
	// fewestForGrowth is the number of steps between readings that can tell growth from one jump.
	fewestForGrowth = 6
)

// track follows one dataset or shard, whichever server holds it.
type track struct {
	// Member is as the recording has it, and server is how to reach it.
	recording.Member
	server fleet.Member
	// left is set once it is followed no more.
	left bool
	// demoted counts the readings in a row in which its primary has turned out to be a replica.
	demoted int

	// While busy, the link belongs to the read that is under way.
	busy bool
	link

	// state is the latest answer, and down is set while there is none.
	state, down *diagnose.Evidence
	cpu         float64
	reuse       *diagnose.Reuse
	recent      diagnose.Series
	past        recording.Past
	// saved is the latest state in the recording, and marks are those that rates are measured from.
	saved mark
	marks []mark
	// hits and misses add up what the application did, through restarts and our own lookups.
	hits, misses int64

	trail
	looks
}

// mark is a state with its reading.
type mark struct {
	state   *diagnose.Evidence
	reading diagnose.Reading
}

// read takes the track's reading of this tick, unless the last one is still awaited.
func (r *recorder) read(t *track) {
	const reuseEvery = 10 * time.Second
	if t.busy {
		return
	}
	at, server, captured := r.ticked, t.server, t.takeCapture()
	wantsReuse := t.panel != nil && (r.ending || at.Sub(at.Truncate(reuseEvery)) < r.Interval)
	t.busy = true
	r.reading++
	r.spawn(func() func() {
		e, cpu, err := t.ask(r.work, server, r.Clock)
		if err == nil && wantsReuse {
			e.Reuse = t.panel.Reuse()
		}
		return func() {
			t.busy = false
			switch now := r.now(); {
			case t.left:
				t.disconnect()
			case r.work.Err() != nil:
			case err != nil:
				r.noteFailure(t, now, server.Unreachable(err))
			case r.awaitsHeir(t, e):
				t.captured = cmp.Or(t.captured, captured)
			default:
				// A reply that was held up tells of the time at which it came.
				if now.Sub(at) > max(r.Interval, time.Second) {
					at = now
				}
				e.Source.Kind, e.Source.Name, e.Source.ClientArgs = server.Source.Kind, server.Source.Name, server.Source.ClientArgs
				t.cpu = cpu
				r.noteAnswer(t, at, e, captured)
			}
			if r.reading--; r.reading == 0 {
				r.publish()
			}
		}
	})
}

func (r *recorder) noteFailure(t *track, at time.Time, e *diagnose.Evidence) {
	r.Redactor.Evidence(e)
	if t.down == nil {
		r.keep(t, t.recent[max(len(t.recent)-leadUp, 0):])
		if t.state != nil {
			last := t.recent[len(t.recent)-1].At
			r.file.State(t.Track, last, t.state, recording.OfEvent)
			at = after(last, at)
		}
		r.file.State(t.Track, at, e, recording.OfEvent)
		r.tell(t, Event{At: at, Kind: Unreachable, Text: e.Unreachable})
	}
	t.down = e
}

// after returns a time, or the next one if it is no later than the earlier.
func after(earlier, at time.Time) time.Time {
	if at.After(earlier) {
		return at
	}
	return earlier.Add(time.Millisecond)
}

func (r *recorder) noteAnswer(t *track, at time.Time, e *diagnose.Evidence, captured *diagnose.Capture) {
	r.Request.Assume.Apply(e)
	r.Redactor.Evidence(e)
	t.reuse, e.Reuse = cmp.Or(e.Reuse, t.reuse), nil
	reading := e.Reading()
	if n := len(t.recent); n > 0 {
		reading, at = infoevidence.NextReading(t.recent[n-1], cmp.Or(t.state, e), e), after(t.recent[n-1].At, at)
		if change := diagnose.Between(t.recent[n-1], reading); t.state != nil {
			t.hits, t.misses = t.hits+change.Hits.Value, t.misses+change.Misses.Value
		}
	}
	reading.At, reading.StepSeconds, reading.Slots = at, r.Interval.Seconds(), t.Shard.Slots
	if captured != nil {
		captured.Clients, reading.Capture = cmp.Or(reading.Capture, captured).Clients, captured
	}
	detach(&reading)
	t.recent = append(slices.Delete(t.recent, 0, max(len(t.recent)+1-window, 0)), reading)
	t.addRates(e, reading)
	earlier, returned := t.state, t.down != nil
	t.state, t.down = e, nil

	events := t.recent.NewEvents()
	for _, event := range events {
		r.tell(t, describe(event, e))
	}
	if returned && !t.recent.GapBefore(len(t.recent)-1) {
		r.tell(t, Event{At: at, Kind: Reachable, Text: "answers again"})
	}
	lasting := t.noteEvents(at, events) || returned || earlier == nil || r.ending
	r.saveReading(t, lasting)
	if lasting || len(events) > 0 || captured != nil || t.hasMovedOn(reading) {
		t.saved = mark{e, reading}
		r.file.State(t.Track, at, e, flagsOf(lasting))
	}
	r.lookIfDue(t, earlier)
}

// detach copies a reading's strings, each of which would keep the whole reply that it was cut from in memory.
func detach(r *diagnose.Reading) {
	r.RunID, r.ReplicationID = strings.Clone(r.RunID), strings.Clone(r.ReplicationID)
	if r.Capture == nil {
		return
	}
	for i := range r.Capture.Clients {
		c := &r.Capture.Clients[i]
		c.Name, c.Addr, c.Flags, c.LastCommand = diagnose.Name(strings.Clone(string(c.Name))), strings.Clone(c.Addr), strings.Clone(c.Flags), strings.Clone(c.LastCommand)
	}
}

// addRates gives the state the rates of the last minute, or since the counters last began.
func (t *track) addRates(e *diagnose.Evidence, reading diagnose.Reading) {
	if n := len(t.marks); n > 0 {
		if d := diagnose.Between(t.marks[n-1].reading, reading); !d.SameProcess() || d.CountersReset || t.recent.GapBefore(len(t.recent)-1) {
			t.marks = nil
		}
	}
	for len(t.marks) > 1 && reading.At.Sub(t.marks[1].reading.At) >= ratesOver {
		t.marks = slices.Delete(t.marks, 0, 1)
	}
	if len(t.marks) > 0 {
		first := t.marks[0]
		infoevidence.AddSeries(e, first.state, diagnose.Series{first.reading, reading})
		e.Readings = nil
		// The bytes of our own questions would pass for those of writes.
		if asked := reading.Inspections.Value - first.reading.Inspections.Value; asked*10 > reading.Commands.Value-first.reading.Commands.Value {
			e.Rates.InputBytes = diagnose.Maybe[float64]{}
		}
		if len(t.recent) <= fewestForGrowth {
			e.Rates.UsedMemory = diagnose.Maybe[float64]{}
		}
	}
	if n := len(t.marks); n == 0 || reading.At.Sub(t.marks[n-1].reading.At) >= stateEvery {
		t.marks = append(t.marks, mark{e, reading})
	}
}

// hasMovedOn reports whether the state in the recording can no longer stand for this reading's.
func (t *track) hasMovedOn(now diagnose.Reading) bool {
	moved := func(a, b diagnose.Maybe[int64]) bool {
		return math.Abs(float64(a.Value-b.Value)) > stateShare*float64(max(a.Value, b.Value))
	}
	saved := t.saved.reading
	return now.At.Sub(saved.At) >= stateEvery || t.saved.state.Rates.Seconds == 0 ||
		moved(now.Used, saved.Used) || moved(now.Data(), saved.Data()) || moved(now.Keys, saved.Keys)
}

func flagsOf(ofEvent bool) recording.Flags {
	if ofEvent {
		return recording.OfEvent
	}
	return 0
}
