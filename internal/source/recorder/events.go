package recorder

import (
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// The kinds of event that are about the recorder and its reach, beside those that readings show.
const (
	Unreachable diagnose.EventKind = "unreachable"
	Reachable   diagnose.EventKind = "reachable"
	Resharding  diagnose.EventKind = "resharding"
	WriteFailed diagnose.EventKind = "write-failed"
	Writing     diagnose.EventKind = "writing"
)

// Kinds lists the kinds of event that are counted for each node.
var Kinds = []diagnose.EventKind{
	diagnose.EventJump, diagnose.EventDrop, diagnose.EventClientBuffers, diagnose.EventReplicationBuffers, diagnose.EventAOFBuffer,
	diagnose.EventEvictions, diagnose.EventEvictionSurge, diagnose.EventRefusedWrites, diagnose.EventFork, diagnose.EventRestart,
	diagnose.EventFailover, diagnose.EventLimitChanged, diagnose.EventCountersReset, diagnose.EventGap, Unreachable, Resharding,
}

// Event is something that has just been noticed.
type Event struct {
	// At is when it began.
	At time.Time
	// Node is empty for an event of the recorder itself.
	Node string
	Kind diagnose.EventKind
	Text string
}

func describe(event diagnose.Event, state *diagnose.Evidence) Event {
	text := event.String()
	switch {
	case event.Ongoing && event.Kind != diagnose.EventFork:
		text += " so far"
	case event.Kind == diagnose.EventFailover && state.Replication.IsReplica():
		text += "; this server is a replica"
	case event.Kind == diagnose.EventFailover:
		text += "; this server is the primary"
	}
	if c := event.Client; c != nil {
		name := c.Addr
		if c.Name != "" {
			name = units.Name(c.Name) + " at " + c.Addr
		}
		text += fmt.Sprintf("; client %s (id %d, last command %s) holds %s", name, c.ID, units.Name(c.LastCommand), units.Bytes(c.TotalBytes))
	}
	return Event{At: event.At, Kind: event.Kind, Text: text}
}

// tell passes on an event of a track, or with none, of the recorder.
func (r *recorder) tell(t *track, event Event) {
	if t != nil {
		event.Node = t.Source.Name
		t.counts[event.Kind]++
	}
	if r.OnEvent != nil {
		r.OnEvent(event)
	}
}

// trail is what decides which of a track's readings outlast thinning.
type trail struct {
	counts map[diagnose.EventKind]int64
	// noted holds when each kind of event last counted as notable, and stirred is the latest of those times.
	noted   map[diagnose.EventKind]time.Time
	stirred time.Time
	// aftermath counts the readings after an event that are still to be kept.
	aftermath int
	// kept is the latest reading that was marked as of an event.
	kept diagnose.Reading
	// unkept is the latest reading with families, if it was not marked.
	unkept *diagnose.Reading
}

// The readings that are kept before an event, and after.
const leadUp, aftermath = 5, 10

// noteEvents asks for a look, and reports whether any event is notable. Forks and evictions are the daily
// life of many servers, and counters keep them through any thinning, so each is notable once an hour.
func (t *track) noteEvents(at time.Time, events []diagnose.Event) (notable bool) {
	for _, event := range events {
		t.prompted = true
		daily := slices.Contains([]diagnose.EventKind{diagnose.EventFork, diagnose.EventEvictions}, event.Kind)
		if !daily || at.Sub(t.noted[event.Kind]) >= time.Hour {
			t.noted[event.Kind], t.stirred, t.aftermath, t.urgent, notable = at, at, aftermath, true, true
		}
	}
	return notable
}

// saveReading saves the latest reading. Those that show an event are marked, and so is each turn of a
// buffer, which leaves no trace in any counter.
func (r *recorder) saveReading(t *track, notable bool) {
	last := len(t.recent) - 1
	reading := &t.recent[last]
	change := reading.Buffers().Value - t.kept.Buffers().Value
	turned := max(change, -change) > max(1<<20, reading.Used.Value/50)
	flags := flagsOf(notable || turned || t.aftermath > 0)
	if t.recent.GapBefore(last) {
		flags |= recording.AfterGap
	}
	if t.aftermath = max(t.aftermath-1, 0); flags != 0 {
		before := 1
		if notable {
			before = leadUp
			r.keepLastLook(t)
		}
		r.keep(t, t.recent[max(last-before, 0):last])
		t.kept = *reading
	}
	if reading.Capture != nil && len(reading.Capture.Families) > 0 && flags == 0 {
		t.unkept = new(*reading)
	}
	r.add(t, reading, flags)
}

// keepLastLook marks the families as they were before an event, since what it cost is measured from them.
func (r *recorder) keepLastLook(t *track) {
	if t.unkept != nil {
		r.add(t, t.unkept, recording.OfEvent)
	}
	t.unkept = nil
	r.file.KeepLook(t.Track)
}

// keep marks readings that have been saved already.
func (r *recorder) keep(t *track, readings diagnose.Series) {
	for i := range readings {
		if readings[i].At.After(t.kept.At) {
			t.kept = readings[i]
			r.add(t, &readings[i], recording.OfEvent)
		}
	}
}

func (r *recorder) add(t *track, reading *diagnose.Reading, flags recording.Flags) {
	r.file.Reading(t.Track, reading, flags)
	if r.OnStatus != nil {
		t.past.Add(*reading, flags)
	}
}
