package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// work is one step that is being done.
type work struct {
	place
	step int
	// earlier holds what an interrupted attempt journaled about each key, and touchedAt when it read them.
	earlier   map[string]attempt
	touchedAt map[string]int64
	// unsavedAt holds when an interrupted attempt began to delete each key with no backup.
	unsavedAt map[string]int64
	// canary is set until the task's first changes have been made.
	canary bool
}

// attempt is a journal entry without its value.
type attempt struct {
	form              form
	expiry, newExpiry int64
	digest            string
}

// commit journals the entries, and only then makes the calls that carry them out. A call answers 1 if it did.
func (w *work) commit(ctx context.Context, kind string, entries []entry, callFor func(entry) *call) error {
	if len(entries) == 0 {
		return nil
	}
	if err := w.announce(entries); err != nil {
		return err
	}
	calls := each(entries, func(e entry) *call { return callFor(e).writing() })
	if err := w.send(ctx, kind, calls...); err != nil {
		return err
	}
	var outcome result
	for i, c := range calls {
		if c.number() == 1 {
			outcome.Changed++
		} else {
			outcome.Left = append(outcome.Left, i)
		}
	}
	return w.conclude(ctx, outcome)
}

func (w *work) announce(entries []entry) error {
	err := w.journal.add(entriesRecord, &batch{Step: int64(w.step), Entries: entries})
	// Nothing can be put back from these, so they need not outlast a power cut.
	if err != nil || entries[0].Form == unsaved {
		return err
	}
	return w.journal.sync()
}

// conclude journals what came of the entries last announced. After a task's first, it stops to see how the server took them.
func (w *work) conclude(ctx context.Context, outcome result) error {
	if err := w.journal.note(resultRecord, outcome); err != nil || !w.canary || outcome.Changed == 0 {
		return err
	}
	w.canary = false
	s := &w.journal.steps[w.step]
	if _, _, err := w.journal.batchAt(s.records[len(s.records)-1].at); err != nil {
		return err
	}
	if err := sleep(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	for _, n := range w.written() {
		n.replicatedAt = time.Time{}
		if err := w.awaitHealth(ctx, n); err != nil {
			return err
		}
	}
	if t := w.tasks[s.task]; w.journal.start.Tallies[s.task].Keys > 1 || t.unit != "key" {
		w.Say(fmt.Sprintf("Canary: %s changed, and the server is well.", plural(outcome.Changed, t.unit)))
	}
	return nil
}

func plural(n int64, unit string) string {
	if stem, found := strings.CutSuffix(unit, "try"); found && n != 1 {
		return units.Count(n) + " " + stem + "tries"
	}
	return units.Plural(n, unit)
}

// enough reports whether to commit what a step that works inside its keys has gathered.
func (w *work) enough(entries []entry) bool {
	return len(entries) >= stepKeys || w.canary && len(entries) >= canaryKeys
}

func (g *group) written() []*node {
	return slices.DeleteFunc(slices.Clone(g.primaries), func(n *node) bool { return !n.wrote })
}

// marks says how far in their histories the primaries that we have changed are.
func (g *group) marks(kept []mark) ([]mark, error) {
	for _, n := range g.written() {
		if err := n.refreshPrimary(); err != nil {
			return nil, err
		}
		kept, n.wrote = append(kept, mark{n.info["run_id"], n.info["master_replid"], n.info.Int("master_repl_offset")}), false
	}
	return kept, nil
}

// heir returns the primary that holds all that was done up to the mark. Replication is asynchronous, so
// after a failover there may be none; cut then says that the new primary is known to lack some of it.
func (g *group) heir(m mark) (heir *node, cut bool) {
	for _, n := range g.primaries {
		switch {
		case n.info["master_replid2"] == m.History && n.info["master_replid"] != m.History:
			if m.Offset >= n.info.Int("second_repl_offset") {
				return nil, true
			}
			return n, false
		case n.info["run_id"] == m.RunID:
			return n, false
		}
	}
	return nil, false
}

// owed reports whether a step that got to these marks has to be done again, and returns the marks that
// still hold with their primaries. Where nothing tells, it is done again unless the whole run had ended.
func (g *group) owed(marks []mark, ended bool) (again bool, kept []mark, intact []*node) {
	for _, m := range marks {
		if heir, cut := g.heir(m); heir != nil {
			kept, intact = append(kept, m), append(intact, heir)
		} else if cut || !ended {
			again = true
		}
	}
	return again || marks == nil, kept, intact
}

// doSteps does the steps that are not done, and those that a failover has lost.
func (r *run) doSteps(ctx context.Context) error {
	j := r.journal
	var done, total int64
	for _, s := range j.steps {
		total += int64(s.keys)
	}
	tried := map[int]bool{}
	for i := range j.steps {
		s := &j.steps[i]
		tried[s.task] = tried[s.task] || slices.ContainsFunc(s.records, func(r record) bool { return r.Changed > 0 })
		if again, kept, intact := r.groups[s.group].owed(s.done, j.finish != nil); again {
			w := &work{place: place{r, r.groups[s.group], s.db}, step: i, canary: !tried[s.task]}
			r.Progress(r.tasks[s.task].doing, done, total)
			if err := w.do(ctx, kept, intact); err != nil {
				return err
			}
			tried[s.task] = !w.canary
		}
		done += int64(s.keys)
	}
	return nil
}

func (w *work) do(ctx context.Context, kept []mark, intact []*node) error {
	began, s := time.Now(), &w.journal.steps[w.step]
	list, _, err := w.journal.batchAt(s.listAt)
	if err != nil {
		return err
	}
	keys := keysOf(list.Entries)
	if intact != nil {
		keys = slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(intact, w.owner(key)) })
	}
	if err := w.recall(s); err != nil {
		return err
	}
	owners := w.ownersOf(keys)
	if err := w.awaitHealth(ctx, owners...); err != nil {
		return err
	}
	// Even where nothing is left to change, that can rest on changes which a replica has yet to get.
	for _, n := range owners {
		n.wrote = true
	}
	if err := w.tasks[s.task].apply(ctx, w, keys); err != nil {
		return err
	}
	marks, err := w.marks(kept)
	if err == nil {
		err = w.remember()
	}
	if err == nil {
		err = w.journal.note(doneRecord, stepEnd{w.step, marks})
	}
	if err != nil {
		return err
	}
	w.progressed++
	return w.keepRate(ctx, len(keys), began)
}

func (w *work) recall(s *step) error {
	w.earlier, w.touchedAt, w.unsavedAt = map[string]attempt{}, map[string]int64{}, map[string]int64{}
	for _, r := range s.records {
		b, _, err := w.journal.batchAt(r.at)
		if err != nil {
			return err
		}
		for i := range b.Entries {
			switch e := &b.Entries[i]; e.Form {
			case touched:
				w.touchedAt[strings.Clone(e.Key)] = e.From
			case unsaved:
				w.unsavedAt[strings.Clone(e.Key)] = e.From
			case dumped, copied, expiring:
				w.earlier[strings.Clone(e.Key)] = attempt{e.Form, e.Expiry, e.NewExpiry, likeness(e)}
			default:
			}
		}
	}
	return nil
}

// slack is by how many milliseconds the same expiry can differ between two readings. A key that moves to
// another node takes along only the time that it has left, and so does a replica's before 7.0.
func (p place) slack(key string, later bool) int64 {
	if p.slots != nil || later && !p.owner(key).atLeast(7, 0) {
		return 250
	}
	return 2
}
