package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// action is what one kind of change does to keys.
type action interface {
	// pick returns those of the family's keys that the change is for. It changes nothing.
	pick(ctx context.Context, p place, keys []string) ([]entry, error)
	// apply makes the change to those of a step's keys that it is still for.
	apply(ctx context.Context, w *work, keys []string) error
	// needs lists the commands that making and undoing the change can send about a key, from scripts too.
	needs(p place, key string) [][]any
}

// task is a change to keys, or one half of it.
type task struct {
	plan.Change
	action
	// change is its place in the plan.
	change int
	// doing is an imperative, and unit what its changes are counted in.
	doing, unit string
	// lasting says what undo cannot bring back.
	lasting string
}

func tasksOf(p *plan.Plan) (tasks []*task) {
	for i, c := range p.Changes {
		kinds := []diagnose.ChangeKind{c.Kind}
		if c.Kind == diagnose.CapTTL {
			// Apart, a key that is given a TTL after it was listed without one keeps it, however long.
			kinds = []diagnose.ChangeKind{diagnose.AddTTL, diagnose.ShortenTTL}
		}
		for _, c.Kind = range kinds {
			if c.Kind != diagnose.SetSetting {
				t := &task{Change: c, change: i, unit: "key"}
				t.choose(slices.ContainsFunc(tasks, func(earlier *task) bool { return earlier.Kind == diagnose.AddTTL }))
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}

func (t *task) choose(afterNewTTLs bool) {
	c, name, span := &t.Change, t.target(), units.Seconds(float64(t.Seconds))
	switch t.Kind {
	case diagnose.AddTTL:
		t.action, t.doing = expiry{c, false}, fmt.Sprintf("Give a TTL of %s to the keys of %s that have none", span, name)
	case diagnose.ShortenTTL:
		t.action, t.doing = expiry{c, false}, fmt.Sprintf("Cut the longer TTLs of %s to %s", name, span)
	case diagnose.AddJitter:
		t.action, t.doing = expiry{c, afterNewTTLs}, fmt.Sprintf("Add up to %s to the TTLs of %s", span, name)
	case diagnose.DeleteFamily, diagnose.DeleteKey:
		t.action, t.doing = deletion{c}, "Delete "+name
	case diagnose.DeleteIdle:
		t.action, t.doing = deletion{c}, fmt.Sprintf("Delete the keys of %s that are idle for %s", name, span)
	case diagnose.DeleteOrphans:
		t.action, t.doing = deletion{c}, fmt.Sprintf("Delete the keys of %s that nothing lists", name)
	case diagnose.PruneMembers:
		t.action, t.unit, t.doing = pruning{c}, "member", fmt.Sprintf("Remove from %s the members that name a missing key of %s", name, units.Name(t.Link.Keys))
	case diagnose.TrimStream:
		t.action, t.unit, t.doing = trimming{c}, "stream entry", fmt.Sprintf("Trim %s to no fewer than %s entries, and not past any group", name, units.Count(t.Keep))
		t.lasting = "trimmed entries"
	case diagnose.DropConsumers:
		t.action, t.unit, t.doing = groupCleaning{c}, "consumer", fmt.Sprintf("Forget the consumers of %s that have nothing pending", name)
	case diagnose.DropDeletedPending:
		t.action, t.unit, t.doing = groupCleaning{c}, "pending id", fmt.Sprintf("Drop the pending ids of the deleted entries of %s", name)
		t.lasting = "pending ids"
	case diagnose.DropGroup:
		t.action, t.unit, t.doing = groupDropping{c}, "group", fmt.Sprintf("Destroy the group %s of %s", units.Name(t.Group), name)
		t.lasting = "the group's consumers and pending ids"
	default:
		t.action, t.doing = reclaiming{}, "Free the keys that have expired, with one SCAN"
	}
}

func (t *task) target() string {
	if key, single := t.Key.Get(); single {
		return nameOf(string(key))
	}
	return units.Name(t.Pattern)
}

func (t *task) deletes() bool {
	_, is := t.action.(deletion)
	return is
}

// existing returns the keys that are there, and of the change's type.
func existing(ctx context.Context, p place, c *plan.Change, keys []string) ([]string, error) {
	calls := each(keys, func(key string) *call { return command("TYPE", key) })
	if err := p.send(ctx, "look", calls...); err != nil {
		return nil, err
	}
	var found []string
	for _, reply := range calls {
		if kind := reply.Val(); kind != "none" && (c.Type == "" || kind == c.Type) {
			found = append(found, reply.key)
		}
	}
	return found, nil
}

// reclaiming has one step for each database, with no keys.
type reclaiming struct{}

func (reclaiming) pick(context.Context, place, []string) ([]entry, error) { return nil, nil }
func (reclaiming) needs(place, string) [][]any                            { return nil }

func (reclaiming) apply(ctx context.Context, w *work, _ []string) error {
	for _, n := range slices.Clone(w.group.primaries) {
		if err := w.scanNode(ctx, n, nil, func([]string) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}
