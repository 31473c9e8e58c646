package rmemdiag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/source/recorder"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
	"github.com/rmemdiag/rmemdiag/internal/source/snapshot"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// The defaults of a [Recorder].
const (
	DefaultInterval = time.Second
	DefaultMaxSize  = 256 << 20
	// DefaultWatchBudget is the time allowed for each of its looks at keys, unless [WithBudget] is given.
	DefaultWatchBudget = 2 * time.Second
)

// Recorder says what [Watch] keeps, and whom it tells. It needs a Path, a Listener or a Log.
type Recorder struct {
	// Path is the recording, which [Open] reads at any time. One of the same servers is added to.
	Path string
	// MaxSize is the size under which the recording is held, by thinning what is old and no event.
	MaxSize int64
	// Interval is the time between readings.
	Interval time.Duration
	// For is 0 to go on until the context ends.
	For time.Duration
	// Listener is served Prometheus's metrics at /metrics, and closed at the end.
	Listener net.Listener
	// Log is given a line for each event.
	Log io.Writer
	// Screen is a terminal, on which the events and the current state are shown.
	Screen *os.File
}

// WithAt makes a recording stand for one moment and what led up to it, such as "03:12",
// "2026-03-01T03:12:40Z", "-10m" before its end, or "start". Other sources have no use for it.
func WithAt(moment string) Option { return func(s *settings) { s.at = moment } }

// Watch records running servers until the context or the time ends, which is no error. It reads INFO at
// each interval, samples the keys now and then, and looks at once when memory or a buffer jumps, keys
// are evicted, writes are refused or the server forks. It outlasts restarts, failovers, resharding, lost
// connections and a full disk. No other use of the source can begin meanwhile.
func Watch(ctx context.Context, s *Source, r Recorder, options ...Option) error {
	if r.Listener != nil {
		defer func() { _ = r.Listener.Close() }()
	}
	j, err := s.settings.job(options)
	if err != nil {
		return err
	}
	plan, err := r.plan(j)
	if err != nil {
		return err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	servers, err := s.onlyServers()
	if err != nil {
		return err
	}
	defer newAudience(j, r, &plan).start()()
	return recorder.Run(ctx, servers, plan)
}

func (r Recorder) plan(j *job) (plan recorder.Options, err error) {
	const leastInterval = 100 * time.Millisecond
	plan = recorder.Options{Path: r.Path, MaxSize: cmp.Or(r.MaxSize, DefaultMaxSize), Interval: cmp.Or(r.Interval, DefaultInterval), For: r.For, Request: j.request}
	switch {
	case r.Path == "" && r.Listener == nil && r.Log == nil && r.Screen == nil:
		return plan, errors.New("there is nowhere to record to; give a path, a listener or a log")
	case plan.Interval < leastInterval:
		return plan, fmt.Errorf("--interval must be at least %s", leastInterval)
	case plan.MaxSize < recording.LeastSize:
		return plan, fmt.Errorf("--max-size must be at least %s", units.Bytes(recording.LeastSize))
	case r.For < 0:
		return plan, errors.New("--for cannot be negative")
	}
	// A look comes again and again, so it does none of the further work that settles one report.
	budget := j.sampling.Budget
	if !j.hasBudget {
		budget = DefaultWatchBudget
	}
	plan.Request.Sampling, plan.Request.Progress = source.Sampling{Budget: budget, Seed: j.sampling.Seed}, nil
	if j.redact {
		plan.Redactor, err = snapshot.NewRedactor()
	}
	return plan, err
}

func (s *Source) onlyServers() (*fleet.Servers, error) {
	if s.parts == nil {
		return nil, errClosed
	}
	if group, _ := s.parts.(source.Group); len(group) == 1 {
		if servers, ok := group[0].(*fleet.Servers); ok {
			return servers, nil
		}
	}
	return nil, errors.New("only running servers can be watched; to read a file, run rmemdiag check FILE")
}

// RedactRecording writes a copy of the recording at the path, with stand-ins for key names, client
// names and addresses, as [WithRedaction] would have made it.
func RedactRecording(ctx context.Context, w io.Writer, path string) error {
	names, err := snapshot.NewRedactor()
	if err != nil {
		return err
	}
	return recording.Redact(ctx, w, path, names)
}
