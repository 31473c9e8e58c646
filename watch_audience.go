package rmemdiag

import (
	"cmp"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/metrics"
	"github.com/rmemdiag/rmemdiag/internal/render/terminal"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/source/recorder"
)

// audience tells the log, the screen and Prometheus what the recorder knows. None of them can hold it up.
type audience struct {
	Recorder
	job    *job
	latest atomic.Pointer[recorder.Status]
	events chan recorder.Event
	// changed wakes the screen.
	changed chan struct{}

	// The rules are run only when somebody asks.
	turn     sync.Mutex
	report   *diagnose.Report
	reported time.Time
}

func newAudience(j *job, r Recorder, plan *recorder.Options) *audience {
	const backlog = 1000
	a := &audience{Recorder: r, job: j, events: make(chan recorder.Event, backlog), changed: make(chan struct{}, 1)}
	plan.OnEvent = func(e recorder.Event) { offer(a.events, e) }
	if r.Listener != nil || r.Screen != nil {
		plan.OnStatus = func(s *recorder.Status) {
			a.latest.Store(s)
			offer(a.changed, struct{}{})
		}
	}
	return a
}

// offer drops what a stuck terminal or pipe has no room for.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// diagnosis returns the latest status, and a report that is older by at most so much. One that is
// wanted fresh is not kept, since it takes megabytes.
func (a *audience) diagnosis(age time.Duration) (*recorder.Status, *diagnose.Report) {
	a.turn.Lock()
	defer a.turn.Unlock()
	status := a.latest.Load()
	if status == nil {
		return nil, nil
	}
	if age == 0 {
		return status, a.job.diagnose(status.Reading())
	}
	if a.report == nil || status.At.Sub(a.reported) >= age {
		a.report, a.reported = a.job.diagnose(status.Reading()), status.At
	}
	return status, a.report
}

func (a *audience) start() (stop func()) {
	const patience = 10 * time.Second
	pages := http.NewServeMux()
	server := &http.Server{Handler: pages, ReadHeaderTimeout: patience, WriteTimeout: 6 * patience, IdleTimeout: 30 * patience}
	if a.Listener != nil {
		latest := func() (*recorder.Status, *diagnose.Report) { return a.diagnosis(0) }
		pages.Handle("GET /metrics", metrics.Handler(latest, cmp.Or(a.job.style.Version, moduleVersion())))
		pages.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
		go func() { _ = server.Serve(a.Listener) }()
	}
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		a.show()
	}()
	return func() {
		_ = server.Close()
		close(a.events)
		select {
		case <-shown:
		case <-time.After(time.Second):
		}
	}
}

// show prints until the events end.
func (a *audience) show() {
	const findingsEvery = 3 * time.Second
	var screen *terminal.Screen
	if a.Screen != nil {
		screen = &terminal.Screen{Out: a.Screen, Color: a.job.style.Color, Rows: func() int {
			_, rows, _ := term.GetSize(int(a.Screen.Fd()))
			return rows
		}}
	}
	for {
		select {
		case event, more := <-a.events:
			if !more {
				return
			}
			if a.Log != nil {
				_, _ = fmt.Fprintln(a.Log, view.LogLine(event))
			}
			if screen != nil {
				screen.Event(event)
			}
		case <-a.changed:
			if screen != nil {
				screen.State(a.diagnosis(findingsEvery))
			}
		}
	}
}
