// Package apply carries out a plan on a server, compares the outcome with the prediction, and undoes it.
// It is the only code that writes to a server, and only rmemfix may import it.
//
// Apply first lists the plan's keys into a journal, and then goes through that list in steps. A step
// reads its keys, journals what it is about to do, and does it only to the keys that are still as they
// were read. So any step can be done again, which is how every kind of interruption is made good.
package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Options are rmemfix's flags, and its ways to talk to the user.
type Options struct {
	// Journal is the journal's path.
	Journal string
	// Servers are those that the user named. Login supplies the rest for an address that they did not.
	Servers  []conn.Target
	Login    conn.Target
	Sentinel fleet.Options

	NoBackup bool
	// PastLimit goes on even if that takes memory over the limit.
	PastLimit bool
	// Restarted takes the servers named for the journal's, whatever their ids.
	Restarted bool
	// MaxKeys, if set, replaces the most keys that the plan allows a change.
	MaxKeys int64
	// DumpLimit is the largest key to save in one DUMP, where it cannot be saved in steps.
	DumpLimit int64
	// Rate is in keys a second. For it, MaxLatency and MaxLag, 0 is no bound.
	Rate               int
	MaxLatency, MaxLag time.Duration
	// Reconnect is how long to look for a primary that has gone.
	Reconnect time.Duration

	// Ask is called before the first change. An error from it ends the run, with nothing changed.
	Ask func(Preview) error
	// Say gets a sentence on something that has happened.
	Say      func(string)
	Progress func(step string, done, total int64)
	// WayToSet returns how the service that hosts a server takes a setting, if it is a known one.
	WayToSet func(server conn.Target, setting, value string) []string
}

// run is one use of a plan.
type run struct {
	Options
	plan    *plan.Plan
	tasks   []*task
	groups  []*group
	journal *journal
	pace    pace
	// connected is set once the servers have been found, and progressed counts the steps made.
	connected  bool
	progressed int
	readOnly   bool
	// watched is set if a Sentinel says which server is the primary.
	watched bool
}

func newRun(p *plan.Plan, o Options) *run {
	return &run{Options: o, plan: p, tasks: tasksOf(p), groups: groupsOf(p.Server)}
}

// resumeRun takes the plan, and where its servers were last seen, from the journal.
func resumeRun(j *journal, o Options) *run {
	r := &run{Options: o, plan: j.plan, tasks: tasksOf(j.plan), journal: j}
	for _, known := range j.groups {
		r.groups = append(r.groups, &group{identity: known})
	}
	return r
}

// lock keeps a second rmemfix from the same journal.
func lock(journal string) (unlock func(), err error) {
	file := flock.New(journal + ".lock")
	switch locked, err := file.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot write the journal: %w; choose another place with --journal", err)
	case !locked:
		return nil, fmt.Errorf("another rmemfix is using %s; wait for it, or stop it", journal)
	}
	return func() {
		if !exists(journal) {
			_ = os.Remove(file.Path())
		}
		_ = file.Close()
	}, nil
}

// findJournal returns nil if there is none.
func findJournal(path string, write bool) (*journal, error) {
	j, err := openJournal(path, write)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return j, err
}

// PlanIn returns the plan that a journal holds, or nil if the file is no journal.
func PlanIn(path string) *plan.Plan {
	j, err := openJournal(path, false)
	if err != nil {
		return nil
	}
	j.close()
	return j.plan
}

func nameOf(key string) string {
	const longest = 200
	if len(key) > longest {
		return units.Name(key[:longest]) + "..."
	}
	return units.Name(key)
}
