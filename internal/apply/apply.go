package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
)

// Preview is what is about to be done.
type Preview struct {
	Plan *plan.Plan
	// Servers names the primaries.
	Servers  []string
	Settings []string
	Tasks    []TaskState
	// Resuming is set when some of it has been done, and its conditions confirmed.
	Resuming bool
	// HoldsValues is set when the journal gets values from the server. JournalBytes is about the most that it takes.
	HoldsValues  bool
	JournalBytes int64
	// Lasting lists what undo cannot bring back.
	Lasting []string
	// Warnings are sentences on what can stop the work, or hold up the server.
	Warnings []string
}

// TaskState is one change to keys, and how far it has come.
type TaskState struct {
	Change plan.Change
	// Doing is an imperative.
	Doing string
	// Keys is how many it is for, and Done how many of them have had their turn.
	Keys, Done int64
	// Changed counts what has been changed, as Phrase says. LeftAlone counts the keys that had changed or gone by their turn.
	Changed, LeftAlone int64
	Phrase             string
	Examples           []diagnose.Name
	// Strangers counts the keys of other families that the plan did not know of. Change spares them.
	Strangers int64
}

// Outcome is how far a plan has been applied.
type Outcome struct {
	// Begun is false if this run changed nothing, and Already true if an earlier one had done it all.
	Begun, Already bool
	Tasks          []TaskState
	Settings       int
	// Changed holds phrases such as "12 keys".
	Changed []string
	// Before and After are used_memory.
	Before, After int64
}

// Apply carries out the plan, or what its journal shows to be left of it.
func Apply(ctx context.Context, p *plan.Plan, o Options) (Outcome, error) {
	if p.Verdict == diagnose.Unsafe {
		return Outcome{}, fmt.Errorf("the plan is unsafe: %s; choose another fix", cmp.Or(p.Outcome, "it can lose data that is not a cache"))
	}
	unlock, err := lock(o.Journal)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	r, err := applyRun(p, o)
	if err != nil {
		return Outcome{}, err
	}
	defer r.close()
	if err := r.connect(ctx); err != nil {
		return Outcome{}, err
	}
	if r.journal == nil {
		err = r.begin(ctx)
	} else if r.journal.finish != nil && !r.anyOwed() {
		return Outcome{Already: true, Tasks: r.states(r.journal)}, nil
	} else {
		err = r.review(ctx, r.journal, true)
	}
	if err != nil {
		return Outcome{}, err
	}
	err = r.persist(ctx, func() error { return r.carryOut(ctx) })
	j := r.journal
	outcome := Outcome{Begun: true, Tasks: r.states(j), Settings: len(j.settings), Before: usedBy(j.start.Readings)}
	var order []string
	changed := map[string]int64{}
	for i, t := range r.tasks {
		if changed[t.unit] == 0 && outcome.Tasks[i].Changed > 0 {
			order = append(order, t.unit)
		}
		changed[t.unit] += outcome.Tasks[i].Changed
	}
	for _, unit := range order {
		outcome.Changed = append(outcome.Changed, plural(changed[unit], unit))
	}
	if j.finish != nil {
		outcome.After = usedBy(j.finish.Readings)
	}
	return outcome, cmp.Or(err, j.sync())
}

// applyRun goes on with the journal if that is of this plan, or of the same work left unfinished.
func applyRun(p *plan.Plan, o Options) (*run, error) {
	j, err := findJournal(o.Journal, true)
	switch {
	case err != nil:
		return nil, err
	case j == nil:
		return newRun(p, o), nil
	case j.undoing || !j.plan.SameWork(p) || j.finish != nil && !j.plan.Created.Equal(p.Created):
		j.close()
		return newRun(p, o), nil
	case j.damagedAt > 0:
		j.close()
		return nil, fmt.Errorf("%s: %w at byte %d; rmemfix undo restores what comes before that, or move it away to start again", j.path, errDamaged, j.damagedAt)
	}
	return resumeRun(j, o), nil
}

func (r *run) close() {
	if r.disconnect(); r.journal != nil {
		r.journal.close()
	}
}

// begin lists the keys, and gives the journal its name once the user has agreed.
func (r *run) begin(ctx context.Context) error {
	orphans := slices.ContainsFunc(r.tasks, func(t *task) bool { return t.Kind == diagnose.DeleteOrphans })
	if orphans && slices.ContainsFunc(r.primaries(), func(n *node) bool { return !n.noTouch }) {
		// The check that made the plan has touched the keys that it read, and for a moment they look new.
		if err := sleep(ctx, (newKeySeconds+1)*time.Second-max(time.Since(r.plan.Created), 0)); err != nil {
			return err
		}
	}
	var j *journal
	err := r.persist(ctx, func() (err error) {
		if err = r.checkServers(); err == nil {
			j, err = r.list(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err = r.checkCounts(j.start.Tallies); err == nil {
		err = r.review(ctx, j, false)
	}
	if err == nil && orphans && slices.ContainsFunc(r.primaries(), func(n *node) bool { return n.policy().LFU() }) {
		// Without idle times, only waiting tells an orphan from a key that is about to be listed.
		err = sleep(ctx, newKeySeconds*time.Second-time.Since(j.start.Time))
	}
	if err == nil {
		// The server may have closed an idle connection while the user thought.
		err = r.persist(ctx, func() (err error) {
			j.start.Readings, err = r.readings()
			return err
		})
	}
	if err == nil {
		err = cmp.Or(j.note(groupsRecord, r.identities()), j.note(startRecord, j.start))
	}
	earlier := ""
	if err == nil {
		earlier, err = j.publish(r.Journal)
	}
	if err != nil {
		j.discard()
		return err
	}
	if r.journal = j; earlier != "" {
		r.Say(fmt.Sprintf("The journal of an earlier run is now %s, which rmemfix undo takes in place of a plan.", earlier))
	}
	return nil
}

// checkServers refuses a server that the plan's tests of a key would mislead us on.
func (r *run) checkServers() error {
	byIdle := slices.ContainsFunc(r.tasks, func(t *task) bool { return t.Kind == diagnose.DeleteIdle })
	for _, n := range r.primaries() {
		planned := len(r.plan.Server.Nodes) == 0 && n.info.Int("total_net_repl_input_bytes") == 0 ||
			slices.ContainsFunc(r.plan.Server.Nodes, func(p plan.Node) bool { return p.RunID == n.info["run_id"] })
		switch {
		case len(r.tasks) > 0 && !n.atLeast(6, 2):
			return fmt.Errorf("%s: changing keys needs Redis 6.2 or later, or Valkey", n.target)
		case byIdle && n.policy().LFU():
			return fmt.Errorf("%s: keeps no idle times under %s; check again", n.target, n.policy())
		case byIdle && !planned:
			return fmt.Errorf("%s: has been a replica or restarted, so keys that are in use can look idle; make a new plan from this server", n.target)
		}
	}
	return nil
}

// review makes the checks that must pass before anything changes, and then asks.
func (r *run) review(ctx context.Context, j *journal, resuming bool) error {
	preview := Preview{Plan: r.plan, Tasks: r.states(j), Resuming: resuming}
	err := r.persist(ctx, func() (err error) {
		if preview.Settings, err = r.checkSettings(ctx); err == nil {
			err = r.checkPermissions(ctx, j.start.Tallies)
		}
		if err == nil {
			preview.Warnings, err = r.consumerWarnings(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	for i, t := range r.tasks {
		state := preview.Tasks[i]
		if state.Keys > 0 {
			preview.JournalBytes += int64(float64(j.start.Tallies[i].Bytes) * float64(state.Keys-state.Done) / float64(state.Keys))
		}
		preview.HoldsValues = preview.HoldsValues || t.deletes() && !r.NoBackup || t.Kind == diagnose.PruneMembers
		if t.deletes() && r.NoBackup {
			preview.Lasting = append(preview.Lasting, "the keys of "+t.target())
		} else if t.lasting != "" {
			preview.Lasting = append(preview.Lasting, t.lasting)
		}
	}
	if err := checkDisk(filepath.Dir(r.Journal), preview.JournalBytes); err != nil {
		return err
	}
	preview.Warnings = append(preview.Warnings, r.roomWarnings(j)...)
	preview.Servers, preview.JournalBytes = r.serverNames(), preview.JournalBytes+j.size
	return r.Ask(preview)
}

func (r *run) serverNames() (names []string) {
	for _, n := range r.primaries() {
		names = append(names, n.target.String())
	}
	return names
}

func (r *run) states(j *journal) []TaskState {
	states := make([]TaskState, len(r.tasks))
	for i, t := range r.tasks {
		found := j.start.Tallies[i]
		states[i] = TaskState{Change: t.Change, Doing: t.doing, Keys: found.Keys, Examples: found.Examples, Strangers: found.Strangers.Keys}
		states[i].Change.Spare = slices.Concat(found.Strangers.Patterns, t.Spare)
	}
	for _, s := range j.steps {
		var changed int64
		for _, record := range s.records {
			changed += record.Changed
		}
		state, whole := &states[s.task], r.tasks[s.task].unit == "key"
		// A step that was interrupted has journaled some keys twice.
		if whole {
			changed = min(changed, int64(s.keys))
		}
		if state.Changed += changed; s.done != nil {
			if state.Done += int64(s.keys); whole {
				state.LeftAlone += int64(s.keys) - changed
			}
		}
	}
	for i, t := range r.tasks {
		states[i].Phrase = plural(states[i].Changed, t.unit)
	}
	return states
}

func (r *run) anyOwed() bool {
	return slices.ContainsFunc(r.journal.steps, func(s step) bool {
		again, _, _ := r.groups[s.group].owed(s.done, r.journal.finish != nil)
		return again
	})
}

// carryOut does what is left. It ends only when the servers that are primaries at its end have it all.
func (r *run) carryOut(ctx context.Context) error {
	// A limit falls only once the keys have made what room they will.
	if err := r.applySettings(ctx, func(n *node, c plan.Change) bool { return turnOf(n, c) <= 0 }, func(error) {}); err != nil {
		return err
	}
	if err := r.doSteps(ctx); err != nil {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	if r.anyOwed() {
		return errMoved
	}
	missed := func(err error) { r.Say(replicaMissed(err) + ".") }
	if err := r.applySettings(ctx, func(*node, plan.Change) bool { return true }, missed); err != nil {
		return err
	}
	readings, err := r.readings()
	if err != nil {
		return err
	}
	return r.journal.note(finishRecord, finish{time.Now().UTC(), readings})
}

// settle gives the replicas a moment to get our changes, and the server one to free what it does in the background.
func (r *run) settle(ctx context.Context) error {
	const tries = 100
	for _, n := range r.primaries() {
		err := n.refreshPrimary()
		if err == nil && len(n.replicas()) > 0 {
			var caughtUp bool
			if caughtUp, err = r.awaitReplicas(n); err == nil && !caughtUp {
				r.Say(fmt.Sprintf("A replica of %s does not have all the changes yet. If it takes over first, run this again.", n.target))
			}
		}
		for i := 0; i < tries && err == nil && n.info.Int("lazyfree_pending_objects") > 0; i++ {
			err = errors.Join(sleep(ctx, 20*time.Millisecond), n.refreshPrimary())
		}
		if err != nil {
			return err
		}
	}
	// A Sentinel tells the old primary last that it has been replaced.
	if r.watched {
		return r.connect(ctx)
	}
	if err := r.refreshAll(); err != nil {
		return err
	}
	return r.awaitHandover(ctx)
}
