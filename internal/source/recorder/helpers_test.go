package recorder

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
	"github.com/rmemdiag/rmemdiag/rules"
)

// night is one run of a recorder on a virtual clock, which plays a script between its ticks.
type night struct {
	testing.TB
	*redistest.Clock
	Options
	fleet fleet.Options
	// script holds what happens just before the reading of each second.
	script map[int]func()
	each   func(second int)
	// jumps skips the servers' cron ticks, for a long night.
	jumps bool

	began  time.Time
	events []Event
	status *Status
}

func newNight(t testing.TB, clock *redistest.Clock, seconds int) *night {
	n := &night{TB: t, Clock: clock}
	n.Options = Options{
		Path: filepath.Join(t.TempDir(), "night.rec"), MaxSize: 64 << 20, Interval: time.Second, For: time.Duration(seconds) * time.Second,
		Request: source.Request{Sampling: source.Sampling{Budget: time.Minute, Seed: 1}},
		OnEvent: func(e Event) { n.events = append(n.events, e) }, OnStatus: func(s *Status) { n.status = s }, Clock: n,
	}
	return n
}

func (n *night) Sleep(_ context.Context, period time.Duration) {
	if n.jumps {
		n.Jump(period)
	} else {
		n.Advance(period)
	}
	second := int(n.Now().Sub(n.began).Round(time.Second) / time.Second)
	if n.each != nil {
		n.each(second)
	}
	// A step of the script can take time, and so make later ones due.
	for _, due := range slices.Sorted(maps.Keys(n.script)) {
		if act := n.script[due]; due <= second {
			delete(n.script, due)
			act()
		}
	}
}

func (n *night) watch(server *redistest.Server) {
	n.Helper()
	servers, err := fleet.Open(n.Context(), []conn.Target{{Host: "127.0.0.1", Port: server.Port, Timeout: time.Minute}}, n.fleet)
	if err != nil {
		n.Fatal(err)
	}
	defer servers.Close()
	n.began = n.Now()
	if err := Run(n.Context(), servers, n.Options); err != nil {
		n.Fatal(err)
	}
}

func (n *night) second(second int) time.Time { return n.began.Add(time.Duration(second) * time.Second) }

func (n *night) tryReading(at string) (source.Reading, error) {
	file := source.Group{source.NewFile(n.Path, []source.Format{recording.Format})}
	return file.Examine(n.Context(), source.Request{At: at, AtExactly: true})
}

func (n *night) reading(at string) source.Reading {
	n.Helper()
	reading, err := n.tryReading(at)
	if err != nil {
		n.Fatal(err)
	}
	return reading
}

func (n *night) check(at string) *diagnose.Report {
	n.Helper()
	return diagnose.Run(rules.All(rules.Config{}), diagnose.Options{}, n.reading(at).Nodes...)
}

// logged returns the events of a kind, and fails the test unless there are so many.
func (n *night) logged(count int, kind diagnose.EventKind) []Event {
	n.Helper()
	found := slices.DeleteFunc(slices.Clone(n.events), func(e Event) bool { return e.Kind != kind })
	if len(found) != count {
		n.Fatalf("%d events of kind %s, want %d: %v", len(found), kind, count, n.events)
	}
	return found
}

func (n *night) size() int64 {
	n.Helper()
	stat, err := os.Stat(n.Path)
	if err != nil {
		n.Fatal(err)
	}
	return stat.Size()
}

func recorded(series diagnose.Series, kind diagnose.EventKind) []diagnose.Event {
	return slices.DeleteFunc(series.Events(), func(e diagnose.Event) bool { return e.Kind != kind })
}

func fill(server *redistest.Server, n int, format string, size int) (refused int) {
	value := strings.Repeat("x", size)
	return server.Load(n, func(i int) []any { return []any{"SET", fmt.Sprintf(format, i), value} })
}

func wantText(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in: %s", phrase, text)
		}
	}
}
