package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// deletion deletes a key or a family: all of it, its idle part, or its orphans.
type deletion struct{ *plan.Change }

// deleteCall is the arguments of the script that tests, saves and deletes a key.
type deleteCall struct {
	mode string
	// idle is the least seconds for which the key must have gone unused.
	idle int64
	// saved, if set, is what the key must still be.
	saved *entry
}

func (d deletion) call(p place, key string, c deleteCall) *call {
	usage, digest, expected, id := "IDLETIME", "", "", ""
	if p.owner(key).policy().LFU() {
		usage = "FREQ"
	}
	if e := c.saved; e != nil {
		if expected = fmt.Sprint(e.Expiry); e.Form == dumped {
			digest = digestOf(e.Data[1])
		}
	}
	var collections []string
	if d.Kind == diagnose.DeleteOrphans {
		id, _ = d.idOf(key)
		for _, name := range d.ListedIn {
			collections = append(collections, string(name))
		}
	}
	args := []any{c.mode, d.Type, c.idle, usage, digest, expected, p.slack(key, false), id}
	if p.sameSlot(key, collections...) {
		return deleteScript.onAll(append([]string{key}, collections...), args...)
	}
	for _, name := range collections {
		args = append(args, name)
	}
	return deleteScript.on(key, args...)
}

// idOf returns the member by which a collection would list the key.
func (d deletion) idOf(key string) (id string, fits bool) {
	id, hasPrefix := strings.CutPrefix(key, string(d.Link.Prefix))
	id, hasSuffix := strings.CutSuffix(id, string(d.Link.Suffix))
	return id, hasPrefix && hasSuffix
}

func (d deletion) idle() int64 {
	if d.Kind == diagnose.DeleteIdle {
		return d.Seconds
	}
	return 0
}

func (d deletion) conditional() bool {
	return d.Kind == diagnose.DeleteIdle || d.Kind == diagnose.DeleteOrphans
}

// newKeySeconds is how long a writer may take to list a key that it has made.
const newKeySeconds = 2

// passing returns the keys that are idle enough, or that nothing lists.
func (d deletion) passing(ctx context.Context, p place, keys []string, idle func(key string) int64) (passed []string, err error) {
	calls := each(keys, func(key string) *call { return d.call(p, key, deleteCall{mode: "test", idle: idle(key)}) })
	if err := p.send(ctx, "test "+string(d.Kind), calls...); err != nil {
		return nil, err
	}
	for _, c := range calls {
		if c.number() == 1 {
			passed = append(passed, c.key)
		}
	}
	return passed, nil
}

func (d deletion) pick(ctx context.Context, p place, keys []string) (picked []entry, err error) {
	idle := d.idle()
	if d.Kind == diagnose.DeleteOrphans {
		keys = slices.DeleteFunc(keys, func(key string) bool {
			_, fits := d.idOf(key)
			return !fits || slices.Contains(d.ListedIn, diagnose.Name(key))
		})
		if !p.group.primaries[0].policy().LFU() {
			idle = newKeySeconds
		}
	}
	if d.conditional() {
		if keys, err = d.passing(ctx, p, keys, func(string) int64 { return idle }); err != nil {
			return nil, err
		}
	}
	if p.NoBackup {
		return named(keys), nil
	}
	if picked, err = sizes(ctx, p, keys); err != nil {
		return nil, err
	}
	for i := range picked {
		if e := &picked[i]; e.Bytes > p.owner(e.Key).replyRoom() {
			if inSteps, err := d.goesInSteps(ctx, p, e); err != nil {
				return nil, err
			} else if inSteps {
				// Numbers that the server packs are written out.
				e.Bytes *= 2
			}
		}
	}
	return picked, nil
}

// sizes leaves out the keys that are gone.
func sizes(ctx context.Context, p place, keys []string) (entries []entry, err error) {
	calls := each(keys, func(key string) *call { return subcommand("MEMORY", "USAGE", key) })
	if err := p.send(ctx, "size", calls...); err != nil {
		return nil, err
	}
	for _, c := range calls {
		if c.Err() == nil {
			entries = append(entries, entry{Key: c.key, Bytes: c.number()})
		}
	}
	return entries, nil
}

// goesInSteps says how to save a large key, and fails if there is no harmless way.
func (d deletion) goesInSteps(ctx context.Context, p place, e *entry) (bool, error) {
	kind := command("TYPE", e.Key)
	if err := p.send(ctx, "look", kind); err != nil {
		return false, err
	}
	counts := kind.node.database(p.db)
	fieldsExpire := kind.Val() == "hash" && counts.Int("subexpiry")+counts.Int("keys_with_volatile_items") > 0
	if _, can := copiers[fmt.Sprint(kind.Val())]; can && !fieldsExpire {
		e.Form, e.Data = copied, []string{fmt.Sprint(kind.Val())}
		return true, nil
	}
	if e.Bytes > p.DumpLimit {
		return false, fmt.Errorf("%s holds %s, and only one DUMP can save this %v, which holds up the server; allow that with --dump-limit, or give --no-backup",
			nameOf(e.Key), units.Bytes(e.Bytes), kind.Val())
	}
	return false, nil
}

func (d deletion) needs(p place, key string) [][]any {
	needs := [][]any{{"UNLINK", key}, {"OBJECT", "IDLETIME", key}, {"OBJECT", "REFCOUNT", key}}
	if p.NoBackup && !d.conditional() {
		return needs
	}
	needs = append(append(needs, p.scriptNeeds(key)...), []any{"OBJECT", "FREQ", key})
	for _, name := range d.ListedIn {
		c := string(name)
		needs = append(needs, [][]any{{"TYPE", c}, {"SISMEMBER", c, ""}, {"ZSCORE", c, ""}, {"HEXISTS", c, ""}, {"LPOS", c, ""}}...)
	}
	if p.NoBackup {
		return needs
	}
	return append(needs, []any{"MEMORY", "USAGE", key}, []any{"DUMP", key}, []any{"RESTORE", key, 0, ""})
}

func (d deletion) apply(ctx context.Context, w *work, keys []string) (err error) {
	if !d.conditional() && len(w.unsavedAt) > 0 {
		if keys, err = w.withoutRemade(ctx, keys); err != nil {
			return err
		}
	}
	switch {
	case len(keys) == 0:
		return nil
	case w.NoBackup && !d.conditional() && w.slots == nil:
		return unlinkTogether(ctx, w, keys)
	case w.NoBackup && !d.conditional():
		return w.commit(ctx, "unlink", w.unsaved(keys), func(e entry) *call { return command("UNLINK", e.Key) })
	case w.NoBackup:
		return w.commit(ctx, "delete", w.unsaved(keys), func(e entry) *call {
			return d.call(w.place, e.Key, deleteCall{mode: "delete", idle: d.idleFor(w, e.Key)})
		})
	}
	if keys, err = d.beforeTouching(ctx, w, keys); err != nil {
		return err
	}
	found, err := sizes(ctx, w.place, keys)
	if err != nil {
		return err
	}
	const mostBytes = 3 << 20
	var small []entry
	var bytes int64
	for i := range found {
		e, inSteps := &found[i], false
		if earlier, again := w.earlier[e.Key]; again && (earlier.form == copied || e.Bytes <= w.DumpLimit) {
			inSteps = earlier.form == copied
		} else if e.Bytes > w.owner(e.Key).replyRoom() {
			if inSteps, err = d.goesInSteps(ctx, w.place, e); err != nil {
				return err
			}
		}
		if inSteps {
			err = d.deleteLarge(ctx, w, e)
		} else if small, bytes = append(small, *e), bytes+e.Bytes; bytes > mostBytes {
			small, bytes, err = nil, 0, d.deleteSmall(ctx, w, small)
		}
		if err != nil {
			return err
		}
	}
	return d.deleteSmall(ctx, w, small)
}

// beforeTouching journals which keys are idle, on a server where saving them makes them look used.
func (d deletion) beforeTouching(ctx context.Context, w *work, keys []string) ([]string, error) {
	if d.Kind != diagnose.DeleteIdle || !slices.ContainsFunc(w.group.primaries, func(n *node) bool { return !n.noTouch }) {
		return keys, nil
	}
	keys, err := d.passing(ctx, w.place, keys, func(key string) int64 { return d.idleFor(w, key) })
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	entries := named(keys)
	for i, key := range keys {
		entries[i].Form, entries[i].From = touched, w.owner(key).now()
		w.touchedAt[key] = entries[i].From
	}
	return keys, w.announce(entries)
}

// idleFor is how long a key must have been idle. One that we have touched must have gone unused since.
func (d deletion) idleFor(w *work, key string) int64 {
	const stepSeconds = 2
	if at, was := w.touchedAt[key]; was {
		return min(max((w.owner(key).now()-at)/1000-stepSeconds, 0), d.idle())
	}
	return d.idle()
}

// fill takes in what the script says of a key, and reports whether the key is still one to delete.
func (e *entry) fill(c *call, as form) bool {
	reply, _ := c.Val().([]any)
	if len(reply) != 4 {
		return false
	}
	kind, _ := reply[0].(string)
	dump, _ := reply[3].(string)
	e.Form, e.Data, e.Idle, e.Frequency = as, []string{kind, dump}, -1, -1
	if e.Expiry, _ = reply[1].(int64); c.node.policy().LFU() {
		e.Frequency, _ = reply[2].(int64)
	} else {
		e.Idle, _ = reply[2].(int64)
	}
	return true
}

func (d deletion) deleteSmall(ctx context.Context, w *work, found []entry) error {
	reads := each(found, func(e entry) *call {
		c := d.call(w.place, e.Key, deleteCall{mode: "save", idle: d.idleFor(w, e.Key)})
		c.bytes, c.items = e.Bytes, weight(e.Bytes)
		return c
	})
	if err := w.send(ctx, "save", reads...); err != nil {
		return err
	}
	var saved []entry
	for i, e := range found {
		if e.fill(reads[i], dumped) && w.isAsBefore(&e) {
			saved = append(saved, e)
		}
	}
	return w.commit(ctx, "delete", saved, func(e entry) *call {
		c := d.call(w.place, e.Key, deleteCall{mode: "delete", idle: d.idleFor(w, e.Key), saved: &e})
		c.items = weight(e.Bytes)
		return c
	})
}

// weight is how many small keys take as long to save as one of this size.
func weight(bytes int64) int { return 1 + int(bytes>>10) }

// isAsBefore is false for a key that has changed, or been made anew, since an interrupted attempt saved it.
func (w *work) isAsBefore(e *entry) bool {
	earlier, again := w.earlier[e.Key]
	return !again || earlier.digest == likeness(e) && max(earlier.expiry-e.Expiry, e.Expiry-earlier.expiry) <= w.slack(e.Key, true)
}

// likeness is the same for a value on any node. Each server dumps a table's members in an order of its own.
func likeness(e *entry) string {
	const checksumBytes = 8
	switch {
	case e.Form == expiring:
		return ""
	case e.Form == copied:
		return strings.Clone(e.Data[1])
	case e.Data[0] != "hash" && e.Data[0] != "set":
		return digestOf(e.Data[1])
	}
	var counts [256]int
	for _, b := range []byte(e.Data[1][:max(len(e.Data[1])-checksumBytes, 0)]) {
		counts[b]++
	}
	return digestOf(fmt.Sprint(counts))
}
