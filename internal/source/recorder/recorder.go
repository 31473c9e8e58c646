// Package recorder follows servers over time. It reads INFO at each tick, looks at the keys now and
// then, and looks at once when something starts.
//
// All of its state belongs to the goroutine of Run. Whatever waits for a server runs beside that, and
// hands back a function that applies its result, so one frozen node holds up no other.
package recorder

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
	"github.com/rmemdiag/rmemdiag/internal/source/snapshot"
)

// Options say what to record, and whom to tell.
type Options struct {
	// Path is the recording; with none, nothing is saved.
	Path    string
	MaxSize int64
	// For is 0 to go on until the context ends.
	Interval, For time.Duration
	// Request is what each look asks for.
	Request source.Request
	// Redactor, unless nil, hides names before they are saved or told.
	Redactor *snapshot.Redactor
	// OnEvent and OnStatus may be nil. They are called one call at a time, and hold up the recorder.
	OnEvent  func(Event)
	OnStatus func(*Status)
	// Clock stands in for the host's, for a test whose server is on a virtual one. It is moved only
	// while nothing else is under way.
	Clock live.Clock
}

type recorder struct {
	Options
	servers *fleet.Servers
	file    *recording.Writer
	// work outlasts the caller's context by a moment, for the last look.
	work    context.Context
	results chan func()
	// underway counts the results still to come, and reading those that are readings.
	underway, reading int

	began, ticked time.Time
	setBack       time.Duration
	tracks        []*track
	membership
	schedule
	// drawing is held by the one panel that is drawing keys.
	drawing  sync.Mutex
	writeErr error
	// failed is when a record was last lost.
	failed time.Time
}

// lastLookTime is how long a recorder that has been stopped may take to finish.
const lastLookTime = 3 * time.Second

// Run records until the context or the time ends, which is no error. It fails when it cannot begin, or
// when the recording could not be written at the end.
func Run(ctx context.Context, servers *fleet.Servers, options Options) (err error) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	r := &recorder{Options: options, servers: servers, work: work, results: make(chan func()), schedule: newSchedule()}
	members, err := servers.Members(ctx, nil)
	if err != nil {
		return err
	}
	if r.Path != "" {
		if r.file, err = recording.Append(ctx, r.Path, r.MaxSize); err != nil {
			return err
		}
	}
	defer func() { err = cmp.Or(err, r.file.Close()) }()
	if err := r.begin(ctx, members); err != nil {
		return err
	}
	for r.began = r.now(); ctx.Err() == nil; {
		r.readAll()
		r.findMembersIfDue()
		if r.rounded.IsZero() && r.inRound == 0 {
			// What the first look adds to the counters is known from a reading before it.
			r.drain()
		}
		r.startRoundIfDue()
		elapsed := r.now().Sub(r.began)
		next := (elapsed + r.Interval/10).Truncate(r.Interval) + r.Interval
		if r.For > 0 && next >= r.For {
			r.wait(ctx, r.For-elapsed)
			break
		}
		r.wait(ctx, next-elapsed)
	}
	defer time.AfterFunc(lastLookTime, cancel).Stop()
	r.finish()
	return nil
}

// now is the recording's time. It is ours and not the servers', so that a cluster has one, and it
// goes on when the host's clock is set back.
func (r *recorder) now() time.Time {
	now := time.Now()
	if r.Clock != nil {
		now = r.Clock.Now()
	}
	if now = now.UTC().Truncate(time.Millisecond).Add(r.setBack); now.Before(r.ticked) {
		r.setBack, now = r.setBack+r.ticked.Sub(now), r.ticked
	}
	return now
}

func (r *recorder) readAll() {
	if r.reading > 0 {
		// A node is slow, and the others should not wait to be shown.
		r.publish()
	}
	r.ticked = r.now()
	for _, t := range r.tracks {
		r.read(t)
	}
}

// finish takes a last look, so that the recording ends with the keys as they are.
func (r *recorder) finish() {
	r.ending = true
	r.readAll()
	r.drain()
	r.lookLast()
	r.drain()
	if slices.ContainsFunc(r.tracks, func(t *track) bool { return t.captured != nil }) {
		r.readAll()
		r.drain()
	}
	for _, t := range r.tracks {
		t.disconnect()
	}
}

// spawn runs work beside the recorder, and later applies what it returns.
func (r *recorder) spawn(work func() (apply func())) {
	r.underway++
	go func() { r.results <- work() }()
}

func (r *recorder) apply(result func()) {
	r.underway--
	result()
	r.noteWriting()
}

func (r *recorder) drain() {
	for r.underway > 0 {
		r.apply(<-r.results)
	}
}

func (r *recorder) wait(ctx context.Context, period time.Duration) {
	if r.Clock != nil {
		r.drain()
		r.Clock.Sleep(ctx, period)
		return
	}
	for due := time.After(period); ; {
		select {
		case result := <-r.results:
			r.apply(result)
		case <-due:
			return
		case <-ctx.Done():
			return
		}
	}
}

// noteWriting tells when the recording stops being written, and when it has gone on for a while: a
// nearly full disk takes some records and not others.
func (r *recorder) noteWriting() {
	const steady = 5 * time.Second
	switch err := r.file.Err(); {
	case err != nil:
		if r.failed = r.now(); r.writeErr == nil {
			r.tell(nil, Event{At: r.failed, Kind: WriteFailed, Text: err.Error() + "; still watching, and trying again"})
		}
		r.writeErr = err
	case r.writeErr != nil && r.now().Sub(r.failed) >= steady:
		r.tell(nil, Event{At: r.failed, Kind: Writing, Text: r.Path + " is being written again"})
		r.writeErr = nil
	}
}
