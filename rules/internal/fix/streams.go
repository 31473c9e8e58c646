package fix

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

func (b Builder) trimStream(c diagnose.Change) step {
	f := b.family(c)
	if !c.Key.Known && f == nil || b.node.Source.Release().Before(6, 2) {
		return step{}
	}
	s := step{
		summary: "Trim %s" + prose.When(c.Removes == diagnose.ProvedDead, " behind its slowest group,") + " to no fewer than " + units.Count(c.Keep) + " entries",
		target:  units.Name(c.Key.Value),
		cost:    []string{"Loses the oldest entries. It stops at the first that some group has yet to read or acknowledge."},
		undo:    []string{"Trimmed entries come back only from a backup of your own."},
		persist: []string{"The stream grows back unless its producer trims it."},
	}
	if !c.Key.Known {
		s.target, s.cost = "each stream of "+units.Name(f.Pattern), append(s.cost, "It leaves alone a stream that has no group.")
	}
	return s
}

func (b Builder) dropDeletedPending(c diagnose.Change) step {
	if !c.Key.Known || b.node.Source.Release().Before(6, 2) {
		return step{}
	}
	return step{
		summary: "Drop the IDs of deleted entries of %s", target: units.Name(c.Key.Value),
		cost: []string{"Acknowledges only IDs whose entry is gone."},
		undo: []string{"Nothing to undo: those entries could not be delivered again."},
	}
}

func (b Builder) dropConsumers(c diagnose.Change) step {
	if !c.Key.Known {
		return step{}
	}
	return step{
		summary: "Forget the consumers of %s that have nothing pending", target: units.Name(c.Key.Value),
		cost:    []string{"Consumers cannot be listed in steps, so one call holds the server for as long as it takes to list them all."},
		undo:    []string{"rmemfix undo makes them again, and one that is still running comes back with its next read."},
		persist: []string{"They pile up again unless each consumer keeps its name."},
	}
}

func (b Builder) dropGroup(c diagnose.Change) step {
	if !c.Key.Known {
		return step{}
	}
	return step{
		summary: "Destroy the group %s", target: units.Name(c.Group) + " of " + units.Name(c.Key.Value),
		cost: []string{"Loses the group's place in the stream, and its list of pending entries."},
		undo: []string{"rmemfix undo makes the group again at its place, without its pending list."},
	}
}
