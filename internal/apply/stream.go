package apply

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// An entry about part of a stream has in its Data one of these, a group's name, and an id, a consumer or a count.
const (
	trimmedEntries = "entries"
	deadConsumer   = "consumer"
	deletedPending = "pending"
	wholeGroup     = "group"
)

func streamEntry(key, what, group, which string) entry {
	return entry{Key: key, Form: streamPart, Data: []string{what, group, which}}
}

// trimming removes the oldest entries of streams.
type trimming struct{ *plan.Change }

func (x trimming) pick(_ context.Context, _ place, keys []string) ([]entry, error) {
	return named(keys), nil
}

func (x trimming) needs(p place, key string) [][]any {
	return append(p.scriptNeeds(key), [][]any{
		{"XLEN", key}, {"XINFO", "GROUPS", key}, {"XRANGE", key, "-", "+"}, {"XPENDING", key, "g"}, {"XTRIM", key, "MINID", 0},
	}...)
}

func (x trimming) apply(ctx context.Context, w *work, keys []string) error {
	lengths := each(keys, func(key string) *call { return &call{key: key, words: []any{"XLEN", key}, tolerated: "WRONGTYPE"} })
	if err := w.send(ctx, "look", lengths...); err != nil {
		return err
	}
	lengths = slices.DeleteFunc(lengths, func(c *call) bool { return c.number() <= x.Keep })
	var entries []entry
	for _, c := range lengths {
		entries = append(entries, streamEntry(c.key, trimmedEntries, "", strconv.FormatInt(c.number()-x.Keep, 10)))
	}
	if len(entries) == 0 {
		return nil
	}
	if err := w.announce(entries); err != nil {
		return err
	}
	var outcome result
	for i, stream := range lengths {
		// Counting down, it ends however fast new entries come.
		left := stream.number() - x.Keep
		for left > 0 {
			most := min(int64(w.pace.size("trim")), left)
			trim := trimScript.on(stream.key, most, x.Keep, x.NeedsGroup).writing()
			trim.items = int(most)
			if err := w.send(ctx, "trim", trim); err != nil {
				return err
			}
			if err := w.awaitHealth(ctx, trim.node); err != nil {
				return err
			}
			if outcome.Changed, left = outcome.Changed+trim.number(), left-trim.number(); trim.number() == 0 {
				break
			}
		}
		if left == stream.number()-x.Keep {
			outcome.Left = append(outcome.Left, i)
		}
	}
	w.canary = false
	return w.conclude(ctx, outcome)
}

// rowsOf reads a reply of XINFO. A stream or group that is gone has none.
func rowsOf(ctx context.Context, p place, c *call) (rows []info.Fields, err error) {
	if err := p.send(ctx, "xinfo", c); err != nil && !slices.Contains([]string{"NOGROUP", "WRONGTYPE"}, codeOf(err)) && !strings.Contains(err.Error(), "no such key") {
		return nil, err
	}
	listed, _ := c.Val().([]any)
	for _, item := range listed {
		row := info.Fields{}
		row.AddMemoryStats(item)
		rows = append(rows, row)
	}
	return rows, nil
}

// groupCleaning removes from a consumer group its idle consumers, or the pending ids whose entries are gone.
type groupCleaning struct{ *plan.Change }

func (x groupCleaning) pick(ctx context.Context, p place, keys []string) ([]entry, error) {
	return sizes(ctx, p, keys)
}

func (x groupCleaning) needs(p place, key string) [][]any {
	needs := append(p.scriptNeeds(key), []any{"MEMORY", "USAGE", key}, []any{"XINFO", "GROUPS", key}, []any{"XPENDING", key, "g"})
	if x.Kind == diagnose.DropConsumers {
		return append(needs, [][]any{{"XINFO", "CONSUMERS", key, "g"}, {"XGROUP", "DELCONSUMER", key, "g", "c"}, {"XGROUP", "CREATECONSUMER", key, "g", "c"}}...)
	}
	return append(needs, []any{"XRANGE", key, "-", "+"}, []any{"XACK", key, "g", "0-1"})
}

func (x groupCleaning) apply(ctx context.Context, w *work, keys []string) error {
	for _, key := range keys {
		groups, err := rowsOf(ctx, w.place, subcommand("XINFO", "GROUPS", key))
		for i := 0; i < len(groups) && err == nil; i++ {
			switch name := groups[i]["name"]; {
			case x.Group != "" && name != string(x.Group):
			case x.Kind == diagnose.DropConsumers:
				err = x.dropConsumers(ctx, w, key, name, groups[i].Int("consumers"))
			default:
				err = x.dropPending(ctx, w, key, name, groups[i]["last-delivered-id"])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x groupCleaning) remove(ctx context.Context, w *work, entries []entry) error {
	if err := w.awaitHealth(ctx, w.ownersOf(keysOf(entries))...); err != nil {
		return err
	}
	return w.commit(ctx, "group", entries, func(e entry) *call { return groupScript.on(e.Key, e.Data[0], e.Data[1], e.Data[2]) })
}

// manyConsumers take a server some milliseconds to list.
const manyConsumers = 5000

// consumerWarnings names the groups whose listing holds up the server.
func (r *run) consumerWarnings(ctx context.Context) (warnings []string, err error) {
	for _, t := range r.tasks {
		for i := 0; i < len(r.groups) && t.Kind == diagnose.DropConsumers; i++ {
			groups, err := rowsOf(ctx, place{r, r.groups[i], t.Databases[0]}, subcommand("XINFO", "GROUPS", string(t.Key.Value)))
			if err != nil {
				return nil, err
			}
			for _, g := range groups {
				if g.Int("consumers") > manyConsumers && (t.Group == "" || g["name"] == string(t.Group)) {
					warnings = append(warnings, fmt.Sprintf("One call has to list all %s consumers of %s, and other clients wait for it", units.Count(g.Int("consumers")), units.Name(g["name"])))
				}
			}
		}
	}
	return warnings, nil
}

// dropConsumers has to list them all in one call, as the server has no other way.
func (x groupCleaning) dropConsumers(ctx context.Context, w *work, key, group string, count int64) error {
	// The reply counts against the limit until it has been read.
	const replyBytes = 128
	n := w.owner(key)
	_, withTTL := n.keyCounts()
	evicts := n.policy().AllKeys() || n.policy().Volatile() && withTTL > 0
	if room, limited := n.room(); limited && evicts && count > manyConsumers && count*replyBytes > room && !w.PastLimit {
		return fmt.Errorf("%s: %w: the list of consumers can take %s, so keys would be evicted; %s", n.target, errNoRoom, units.Bytes(count*replyBytes), wayToRoom(n, count*replyBytes))
	}
	list := subcommand("XINFO", "CONSUMERS", key, group)
	list.tolerated = "NOGROUP"
	if err := w.send(ctx, "xinfo", list); err != nil {
		return err
	}
	consumers, _ := list.Val().([]any)
	var gathered []entry
	for _, item := range consumers {
		consumer := info.Fields{}
		if consumer.AddMemoryStats(item); consumer["pending"] == "0" && consumer.Int("idle") >= x.Seconds*1000 {
			gathered = append(gathered, streamEntry(key, deadConsumer, group, consumer["name"]))
		}
		if w.enough(gathered) {
			if err := x.remove(ctx, w, gathered); err != nil {
				return err
			}
			gathered = nil
		}
	}
	return x.remove(ctx, w, gathered)
}

func (x groupCleaning) dropPending(ctx context.Context, w *work, key, group, last string) error {
	for from := "-"; ; {
		count := 500
		if w.canary {
			count = canaryKeys
		}
		page := command("XPENDING", key, group, from, last, count)
		page.tolerated = "NOGROUP"
		if err := w.send(ctx, "xinfo", page); err != nil {
			return err
		}
		listed, _ := page.Val().([]any)
		var ids []entry
		for _, item := range listed {
			if row, _ := item.([]any); len(row) > 0 {
				from = "(" + fmt.Sprint(row[0])
				ids = append(ids, streamEntry(key, deletedPending, group, from[1:]))
			}
		}
		if err := x.remove(ctx, w, ids); err != nil || len(ids) < count || from[1:] == last {
			return err
		}
	}
}

// groupDropping destroys a consumer group.
type groupDropping struct{ *plan.Change }

// find returns nil if the group is gone, and fails if it has been reading.
func (x groupDropping) find(ctx context.Context, p place, key string) (info.Fields, error) {
	groups, err := rowsOf(ctx, p, subcommand("XINFO", "GROUPS", key))
	i := slices.IndexFunc(groups, func(g info.Fields) bool { return g["name"] == string(x.Group) })
	if i < 0 {
		return nil, err
	}
	millis, _, _ := strings.Cut(groups[i]["last-delivered-id"], "-")
	if planned, known := x.DeliveredMillis.Get(); known && millis != strconv.FormatInt(planned, 10) {
		return nil, x.inUse(key)
	}
	return groups[i], nil
}

func (x groupDropping) inUse(key string) error {
	return fmt.Errorf("the group %s of %s has been reading since the plan was made, so it is not abandoned; check again", units.Name(x.Group), nameOf(key))
}

func (x groupDropping) pick(ctx context.Context, p place, keys []string) ([]entry, error) {
	if group, err := x.find(ctx, p, keys[0]); group == nil {
		return nil, err
	}
	return named(keys), nil
}

func (x groupDropping) needs(p place, key string) [][]any {
	return append(p.scriptNeeds(key), [][]any{
		{"XINFO", "GROUPS", key}, {"XPENDING", key, "g"}, {"XACK", key, "g", "0-1"}, {"XGROUP", "DESTROY", key, "g"}, {"XGROUP", "CREATE", key, "g", "$"},
	}...)
}

func (x groupDropping) apply(ctx context.Context, w *work, keys []string) error {
	const destroyed, emptying = 1, 2
	if len(keys) == 0 {
		return nil
	}
	group, err := x.find(ctx, w.place, keys[0])
	if group == nil {
		return err
	}
	e := streamEntry(keys[0], wholeGroup, group["name"], group["last-delivered-id"])
	e.Bytes, w.canary = group.Int("pending"), false
	if err := w.announce([]entry{e}); err != nil {
		return err
	}
	for {
		count := w.pace.size("acknowledge")
		drop := groupScript.on(e.Key, wholeGroup, e.Data[1], e.Data[2], count).writing()
		drop.items = count
		if err := w.send(ctx, "acknowledge", drop); err != nil {
			return err
		}
		if drop.number() == destroyed {
			return w.conclude(ctx, result{Changed: 1})
		} else if drop.number() != emptying {
			return x.inUse(e.Key)
		}
		if err := w.awaitHealth(ctx, drop.node); err != nil {
			return err
		}
	}
}
