package apply_test

import (
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

const hourMillis = 3600_000

var (
	addTTL = diagnose.Change{Kind: diagnose.AddTTL, Pattern: "page:*", Duration: time.Hour}
	remove = diagnose.Change{Kind: diagnose.DeleteFamily, Pattern: "page:*"}
)

func setting(name, value string) diagnose.Change {
	return diagnose.Change{Kind: diagnose.SetSetting, Setting: name, Value: value}
}

func fill(s *redistest.Server, n int, format string, options ...any) {
	s.Load(n, func(i int) []any {
		return append([]any{"SET", fmt.Sprintf(format, i), fmt.Sprintf("%0100d", i)}, options...)
	})
}

// job is a plan, and the options with which it is applied and undone.
type job struct {
	t    *testing.T
	plan *plan.Plan
	apply.Options
}

func newJob(t *testing.T, s *redistest.Server, changes ...diagnose.Change) *job {
	return &job{t, applytest.Plan(t, []*redistest.Server{s}, changes...), applytest.Options(t)}
}

// afterCounting runs between the listing of the keys and the first change.
func (j *job) afterCounting(do func()) {
	once := sync.OnceFunc(do)
	j.Ask = func(apply.Preview) error {
		once()
		return nil
	}
}

func (j *job) applies() apply.Outcome {
	j.t.Helper()
	outcome, err := apply.Apply(j.t.Context(), j.plan, j.Options)
	if err != nil {
		j.t.Fatal(err)
	}
	return outcome
}

func (j *job) stops(phrase string) apply.Outcome {
	j.t.Helper()
	outcome, err := apply.Apply(j.t.Context(), j.plan, j.Options)
	if err == nil || !strings.Contains(err.Error(), phrase) {
		j.t.Fatalf("want an error with %q, got %v", phrase, err)
	}
	return outcome
}

// undoes returns how many things are lost, by reason.
func (j *job) undoes() string {
	j.t.Helper()
	reversal, err := apply.Undo(j.t.Context(), j.Options)
	if err != nil {
		j.t.Fatal(err)
	}
	var lost []string
	for _, l := range reversal.Lost {
		lost = append(lost, fmt.Sprintf("%s: %d", l.Reason, l.Count))
	}
	slices.Sort(lost)
	return strings.Join(lost, "; ")
}

// state is what the server itself says of a key.
type state struct {
	digest string
	left   int64
}

func states(t *testing.T, s *redistest.Server, db int) map[string]state {
	t.Helper()
	client := s.NewClient(db)
	defer func() { _ = client.Close() }()
	names := client.Keys(t.Context(), "*").Val()
	pipe := client.Pipeline()
	for _, name := range names {
		pipe.Do(t.Context(), "PTTL", name)
		pipe.Do(t.Context(), "DEBUG", "DIGEST-VALUE", name)
	}
	replies, err := pipe.Exec(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]state{}
	for i, name := range names {
		left, _ := replies[2*i].(interface{ Int64() (int64, error) }).Int64()
		all[name] = state{replies[2*i+1].String(), left}
	}
	return all
}

func wantSame(t *testing.T, before, after map[string]state) {
	t.Helper()
	for name := range maps.Keys(before) {
		if was, is := before[name], after[name]; was.digest != is.digest || is.left > was.left+5 || is.left < was.left-120_000 {
			t.Fatalf("%q was %v, and is %v", name, was, is)
		}
	}
	if len(after) != len(before) {
		t.Fatalf("there were %d keys, and are %d", len(before), len(after))
	}
}

func count(s *redistest.Server, pattern string) int {
	names, _ := s.Do("KEYS", pattern).Slice()
	return len(names)
}

// through sends the job by way of a relay, which shows what it is about to pass on to before, and hangs up if that says no.
func (j *job) through(s *redistest.Server, before func(sent string) bool) {
	port := s.Relay(func(client, server net.Conn) {
		go func() { _, _ = io.Copy(client, server) }()
		defer func() { _, _ = client.Close(), server.Close() }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := client.Read(buffer)
			if err != nil || !before(string(buffer[:n])) {
				return
			}
			_, _ = server.Write(buffer[:n])
		}
	})
	j.Servers = []conn.Target{{Host: "127.0.0.1", Port: port, Timeout: time.Minute}}
}
