package apply

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Reversal is what an undo has done.
type Reversal struct {
	// Begun is false if this run changed nothing, and Already true if an earlier one had done it all.
	Begun, Already bool
	// Restored holds phrases such as "12 keys".
	Restored []string
	Lost     []Lost
	// LostFile lists all that is lost, where that is more than the examples.
	LostFile string
	// DamagedAt, if set, is the byte past which the journal cannot be read.
	DamagedAt int64
	// Earlier lists the journals of earlier runs under the same name that have not been undone, the latest first.
	Earlier []string
}

// Lost is what cannot come back, for one reason.
type Lost struct {
	Reason   string
	Count    int64
	Examples []string
}

// undoing is one run of undo.
type undoing struct {
	*run
	Reversal
	counts map[string]int64
	// attempts counts this one, and any that was interrupted.
	attempts int
	// lines holds what has yet to be added to the list of all that is lost.
	lines strings.Builder
}

// Undo puts back what the journal holds, last change first. It overwrites nothing that is newer.
func Undo(ctx context.Context, o Options) (Reversal, error) {
	unlock, err := lock(o.Journal)
	if err != nil {
		return Reversal{}, err
	}
	defer unlock()
	j, err := findJournal(o.Journal, true)
	if j == nil {
		return Reversal{}, cmp.Or(err, fmt.Errorf("there is no journal %s, so there is nothing to undo; if it is elsewhere, name it with --journal", o.Journal))
	}
	u := &undoing{run: resumeRun(j, o), counts: map[string]int64{}}
	defer u.close()
	if err := u.connect(ctx); err != nil {
		return Reversal{}, err
	}
	if j.reversed && !u.anyUndoOwed() && !slices.ContainsFunc(j.settings, func(s settingChange) bool { return !s.Undone }) {
		return Reversal{Already: true, Earlier: earlierJournals(o.Journal)}, nil
	}
	preview := Preview{Plan: j.plan, Servers: u.serverNames(), Tasks: u.states(j), Resuming: j.undoing}
	for _, s := range j.settings {
		if !s.Undone {
			preview.Settings = append(preview.Settings, fmt.Sprintf("Set %s back to %s on %s", s.Name, shown(s.Name, s.Old), s.Address))
		}
	}
	if err := u.checkPermissions(ctx, j.start.Tallies); err != nil {
		return Reversal{}, err
	}
	if err := u.Ask(preview); err != nil {
		return Reversal{}, err
	}
	if u.Begun = true; j.undoing {
		u.attempts++
	} else {
		_ = os.Remove(u.lostPath())
		err = j.note(reversedRecord, false)
	}
	u.DamagedAt, u.Earlier = j.damagedAt, earlierJournals(o.Journal)
	if err == nil {
		err = u.persist(ctx, func() error { return u.reverse(ctx) })
	}
	for _, unit := range []string{"setting", "TTL", "key", "member", "consumer", "group"} {
		if u.counts[unit] > 0 {
			u.Restored = append(u.Restored, units.Plural(u.counts[unit], unit))
		}
	}
	if err = cmp.Or(err, u.listLost(), j.sync()); slices.ContainsFunc(u.Lost, func(l Lost) bool { return l.Count > int64(len(l.Examples)) }) || preview.Resuming && exists(u.lostPath()) {
		u.LostFile = u.lostPath()
	}
	return u.Reversal, err
}

func (u *undoing) lostPath() string { return u.Journal + ".lost" }

func (u *undoing) restored(unit string, n int64) { u.counts[unit] += n }

func (u *undoing) lose(reason, what string) {
	const examples = 10
	i := slices.IndexFunc(u.Lost, func(l Lost) bool { return l.Reason == reason })
	if i < 0 {
		i, u.Lost = len(u.Lost), append(u.Lost, Lost{Reason: reason})
	}
	if u.Lost[i].Count++; u.Lost[i].Count <= examples {
		u.Lost[i].Examples = append(u.Lost[i].Examples, strings.Clone(what))
	}
	u.lines.WriteString(reason + "\t" + what + "\n")
}

func (u *undoing) listLost() error {
	if u.lines.Len() == 0 {
		return nil
	}
	file, err := os.OpenFile(u.lostPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(u.lines.String())
	u.lines.Reset()
	return cmp.Or(err, file.Close())
}

func (u *undoing) anyUndoOwed() bool {
	return slices.ContainsFunc(u.journal.steps, func(s step) bool {
		again, _, _ := u.groups[s.group].owed(s.undone, u.journal.reversed)
		return again && len(s.records) > 0
	})
}

func (u *undoing) reverse(ctx context.Context) error {
	u.attempts++
	// A limit that goes back up makes room for the keys. All else waits for them.
	err := u.undoSettings(ctx, func(s settingChange) bool {
		old, _ := units.ParseBytes(s.Old)
		now, _ := units.ParseBytes(s.New)
		return s.Name == limitSetting && (old == 0 || now != 0 && old > now)
	})
	if err != nil {
		return err
	}
	for i := len(u.journal.steps) - 1; i >= 0; i-- {
		s := &u.journal.steps[i]
		u.Progress("Undoing", int64(len(u.journal.steps)-1-i), int64(len(u.journal.steps)))
		if again, kept, intact := u.groups[s.group].owed(s.undone, u.journal.reversed); again && len(s.records) > 0 {
			if err := u.undoStep(ctx, i, kept, intact); err != nil {
				return err
			}
		}
	}
	if err := u.settle(ctx); err != nil {
		return err
	}
	if u.anyUndoOwed() {
		return errMoved
	}
	if err := u.undoSettings(ctx, func(settingChange) bool { return true }); err != nil {
		return err
	}
	for _, s := range u.journal.settings {
		if !s.Undone {
			u.lose("Settings on servers that could not be reached", fmt.Sprintf("%s was %s on %s", s.Name, units.Name(s.Old), s.Address))
		}
	}
	return u.journal.note(reversedRecord, true)
}

func (u *undoing) undoStep(ctx context.Context, at int, kept []mark, intact []*node) error {
	began, s := time.Now(), &u.journal.steps[at]
	p := place{u.run, u.groups[s.group], s.db}
	// A step that was done again can hold a key twice. Its later value is the one to have back, and
	// its TTL is ours if it is the one that either attempt gave.
	settled, otherTTL := map[string]bool{}, map[string]bool{}
	for _, r := range slices.Backward(s.records) {
		b, _, err := u.journal.batchAt(r.at)
		if err != nil {
			return err
		}
		var entries []entry
		for i, e := range b.Entries {
			if _, left := slices.BinarySearch(r.Left, i); !left && e.Form != touched && !settled[e.Key] && !slices.Contains(intact, p.owner(e.Key)) {
				entries = append(entries, e)
			}
		}
		if len(entries) == 0 {
			continue
		}
		if err := u.awaitHealth(ctx, p.ownersOf(keysOf(entries))...); err != nil {
			return err
		}
		if err := u.putBack(ctx, p, entries, r.at, otherTTL); err != nil {
			return err
		}
		for _, e := range entries {
			if e.Form != member && e.Form != streamPart && e.Form != unsaved && !otherTTL[e.Key] {
				settled[strings.Clone(e.Key)] = true
			}
		}
		if err := u.listLost(); err != nil {
			return err
		}
	}
	for key, other := range otherTTL {
		if other {
			u.lose("Keys whose TTL has been set again since", nameOf(key))
		}
	}
	marks, err := p.marks(kept)
	if err == nil {
		err = cmp.Or(u.remember(), u.journal.note(undoneRecord, stepEnd{at, marks}))
	}
	u.progressed++
	return cmp.Or(err, u.keepRate(ctx, s.keys, began))
}

const (
	lostExpired = "Keys that would have expired by now"
	lostNewer   = "Keys that exist again, and were left as they are"
)

// putBack reverses the entries of one record, which are all of one form.
func (u *undoing) putBack(ctx context.Context, p place, entries []entry, at int64, otherTTL map[string]bool) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
		if e.Form == unsaved || e.Form == nameOnly {
			u.lose("Keys that were deleted with --no-backup", nameOf(e.Key))
			return true
		}
		// To set an expiry that has passed is to delete the key.
		passed := e.Form != streamPart && e.Expiry != noTTL && e.Expiry <= p.owner(e.Key).now()
		if passed {
			u.lose(lostExpired, nameOf(e.Key))
		}
		return passed
	})
	if len(entries) == 0 {
		return nil
	}
	switch entries[0].Form {
	case expiring:
		return u.restoreTTLs(ctx, p, entries, otherTTL)
	case streamPart:
		return u.restoreStream(ctx, p, entries)
	case copied:
		e := &entries[0]
		if err := u.roomToRestore(p.owner(e.Key), e.Bytes); err != nil {
			return err
		}
		if free, err := p.copyIn(ctx, e, at); err != nil {
			return err
		} else if free {
			u.restored("key", 1)
		} else {
			u.lose(lostNewer, nameOf(e.Key))
		}
		return nil
	default:
		return u.restoreValues(ctx, p, entries)
	}
}

func (u *undoing) restoreTTLs(ctx context.Context, p place, entries []entry, otherTTL map[string]bool) error {
	calls := each(entries, func(e entry) *call {
		return expireScript.on(e.Key, e.NewExpiry, p.slack(e.Key, false), e.Expiry).writing()
	})
	if err := p.send(ctx, "expire", calls...); err != nil {
		return err
	}
	for _, c := range calls {
		if otherTTL[strings.Clone(c.key)] = c.number() == 0; c.number() == 1 {
			u.restored("TTL", 1)
		} else if c.number() == noKey {
			u.lose("Keys that have since expired, or been evicted or deleted", nameOf(c.key))
		}
	}
	return nil
}

// restoreValues puts back keys or members, as many at a time as there is room for.
func (u *undoing) restoreValues(ctx context.Context, p place, entries []entry) error {
	const overhead = 100
	for len(entries) > 0 {
		var calls []*call
		need := map[*node]int64{}
		for _, e := range entries {
			n := p.owner(e.Key)
			need[n] += e.Bytes + int64(dataBytes(&e)) + overhead
			if err := u.roomToRestore(n, need[n]); err != nil && len(calls) == 0 {
				return err
			} else if err != nil {
				break
			}
			calls = append(calls, restoring(e).writing())
		}
		if err := p.send(ctx, "restore", calls...); err != nil {
			return err
		}
		for i, c := range calls {
			switch e := &entries[i]; {
			case e.Form == member:
				u.restored("member", c.number())
			case c.Err() == nil:
				u.restored("key", 1)
			default:
				if back, err := u.isBack(ctx, p, e); err != nil {
					return err
				} else if !back {
					u.lose(lostNewer, nameOf(e.Key))
				}
			}
		}
		entries = entries[len(calls):]
		for n := range need {
			if err := n.refreshPrimary(); err != nil {
				return err
			}
		}
	}
	return nil
}

// isBack reports whether a key that exists has the saved value, as it does if an interrupted undo restored it.
func (u *undoing) isBack(ctx context.Context, p place, e *entry) (bool, error) {
	if u.attempts < 2 {
		return false, nil
	}
	found, err := sizes(ctx, p, []string{e.Key})
	if len(found) == 0 || found[0].Bytes > 4*e.Bytes+1024 {
		return false, err
	}
	read := deletion{&plan.Change{}}.call(p, e.Key, deleteCall{mode: "save"})
	err = p.send(ctx, "save", read)
	return err == nil && found[0].fill(read, dumped) && likeness(&found[0]) == likeness(e), err
}

func restoring(e entry) *call {
	if e.Form == member {
		return unpruneScript.on(e.Key, e.Data[0], e.Data[1], e.Data[2], e.Expiry)
	}
	c := command("RESTORE", e.Key, max(e.Expiry, 0), e.Data[1], "ABSTTL")
	if e.Idle >= 0 {
		c.words = append(c.words, "IDLETIME", e.Idle)
	} else if e.Frequency >= 0 {
		c.words = append(c.words, "FREQ", e.Frequency)
	}
	c.tolerated, c.bytes, c.items = "BUSYKEY", int64(len(e.Data[1])), weight(e.Bytes)
	return c
}

func (u *undoing) restoreStream(ctx context.Context, p place, entries []entry) error {
	var calls []*call
	for _, e := range entries {
		switch group, which := e.Data[1], e.Data[2]; e.Data[0] {
		case trimmedEntries:
			u.lose("Streams whose oldest entries were trimmed", nameOf(e.Key))
		case deletedPending:
			u.lose("Pending ids whose entries had been deleted", which+" of "+nameOf(e.Key))
		case deadConsumer, wholeGroup:
			calls = append(calls, groupScript.on(e.Key, "restore "+e.Data[0], group, which).writing())
			if e.Bytes > 0 {
				u.lose("Groups whose pending ids were dropped", units.Name(group)+" of "+nameOf(e.Key))
			}
		}
	}
	if err := p.send(ctx, "group", calls...); err != nil {
		return err
	}
	for _, c := range calls {
		if u.restored(entries[0].Data[0], max(c.number(), 0)); c.number() == noKey {
			u.lose("Groups and consumers whose stream or group has since gone", nameOf(c.key))
		}
	}
	return nil
}
