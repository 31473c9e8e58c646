package fix

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/services"
)

func (b Builder) pruneMembers(c diagnose.Change) step {
	f := b.family(c)
	if f == nil {
		return step{}
	}
	all := slices.DeleteFunc(slices.Clone(b.node.Keyspace.References), func(r diagnose.Reference) bool { return r.Link.Collections != c.Pattern })
	at := slices.IndexFunc(all, func(r diagnose.Reference) bool { return r.Link == c.Link })
	if at < 0 || services.NeedsKeysDeclared(b.node.Source) {
		return step{}
	}
	// An id that names no key by this link may name one by another.
	r := all[at]
	if r.Tested == 0 || r.Scattered || !plan.CanPrune(r.Type) || len(all) > 1 && !r.Link.WholeNames() {
		return step{}
	}
	return step{
		summary: "Prune the dead ids from %s", target: units.Name(f.Pattern),
		cost:    []string{"One pass of SCAN, in short steps. It takes out only members that name a key of " + units.Name(r.Link.Keys) + " which does not exist."},
		undo:    []string{"rmemfix undo puts the members back."},
		persist: []string{"Dead ids build up again, so run it on a schedule."},
		frees:   diagnose.Known(r.GoneBytes()),
	}
}

func (b Builder) deleteOrphans(c diagnose.Change) step {
	f := b.family(c)
	if f == nil || services.NeedsKeysDeclared(b.node.Source) || len(f.Databases) > 1 || c.Link.Shared > 0 {
		return step{}
	}
	_, complete := plan.Listers(b.node.Keyspace, c)
	if _, single := glob.OnlyName(f.Pattern); single || !complete {
		return step{}
	}
	return b.sweep(f, step{
		summary: "Delete the keys of %s that nothing lists",
		cost:    []string{"Each key is looked up in those collections just before it is deleted."},
		undo:    []string{fromJournal},
		persist: []string{"Orphans build up again until the application deletes a key together with its id."},
	})
}
