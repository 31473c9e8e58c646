package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

func (w *work) unsaved(keys []string) []entry {
	entries := named(keys)
	for _, n := range w.ownersOf(keys) {
		now := n.now()
		for i, key := range keys {
			if w.owner(key) == n {
				entries[i].Form, entries[i].From = unsaved, now
			}
		}
	}
	return entries
}

func unlinkTogether(ctx context.Context, w *work, keys []string) error {
	if err := w.announce(w.unsaved(keys)); err != nil {
		return err
	}
	var outcome result
	for len(keys) > 0 {
		some := keys[:min(w.pace.size("unlink"), len(keys))]
		c := &call{key: some[0], words: append(make([]any, 0, len(some)+1), "UNLINK"), writes: true, items: len(some)}
		for _, key := range some {
			c.words = append(c.words, key)
		}
		if err := w.send(ctx, "unlink", c); err != nil {
			return err
		}
		keys, outcome.Changed = keys[len(some):], outcome.Changed+c.number()
	}
	return w.conclude(ctx, outcome)
}

// trace is what a key shows of the time since an interrupted attempt began to delete it.
type trace int

const (
	unclear trace = iota
	missing
	unusedSince
	usedSince
)

// withoutRemade leaves out the keys that an interrupted attempt deleted with no backup, and that have been written again.
func (w *work) withoutRemade(ctx context.Context, keys []string) ([]string, error) {
	remade := map[string]bool{}
	for _, n := range w.ownersOf(keys) {
		tried := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return w.unsavedAt[key] == 0 || w.owner(key) != n })
		traces, err := w.tracesOf(ctx, n, tried)
		if err != nil {
			return nil, err
		}
		for i, t := range traces[:reached(traces)] {
			if t != missing {
				remade[tried[i]] = true
			}
		}
	}
	if len(remade) > 0 {
		w.Say(fmt.Sprintf("Left alone: %s that may have been deleted before the interruption, and written again.", units.Plural(int64(len(remade)), "key")))
	}
	return slices.DeleteFunc(keys, func(key string) bool { return remade[key] }), nil
}

// reached returns how many keys the attempt may have got to. A node deletes them in order, so it did not
// get to one that has gone unused since, nor to any after that.
func reached(traces []trace) int {
	end := slices.Index(traces, unusedSince)
	if end < 0 {
		end = len(traces)
	} else if !slices.Contains(traces[end:], unclear) {
		return end
	}
	// Where keys that it never got to can be unclear, that is no sign of a new write.
	for end > 0 && traces[end-1] == unclear {
		end--
	}
	return end
}

func (w *work) tracesOf(ctx context.Context, n *node, keys []string) ([]trace, error) {
	// Idle times are in whole seconds, by a clock that lags a little.
	const errorMillis = 1200
	counts := each(keys, func(key string) *call { return subcommand("OBJECT", "REFCOUNT", key) })
	var idles []*call
	if !n.policy().LFU() {
		idles = each(keys, func(key string) *call { return subcommand("OBJECT", "IDLETIME", key) })
	}
	before := n.now()
	if err := w.send(ctx, "look", slices.Concat(counts, idles)...); err != nil {
		return nil, err
	}
	if err := n.refreshPrimary(); err != nil {
		return nil, err
	}
	after, traces := n.now(), make([]trace, len(keys))
	for i, key := range keys {
		switch began := w.unsavedAt[key]; {
		case counts[i].Err() != nil || idles != nil && idles[i].Err() != nil:
			traces[i] = missing
		// Small integers share one object, whose idle time says nothing about the key.
		case idles == nil || counts[i].number() != 1:
		case idles[i].number()*1000 > after-began+errorMillis:
			traces[i] = unusedSince
		case idles[i].number()*1000 < before-began-errorMillis:
			traces[i] = usedSince
		}
	}
	return traces, nil
}
