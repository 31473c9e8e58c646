package apply

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// A task's first step is a canary, and each is then ten times the last, up to stepKeys.
const canaryKeys, stepKeys = 10, 1000

// tally is what a task found.
type tally struct {
	// Family counts the keys that it looked at, and Keys those that it is for.
	Family int64 `json:"family"`
	Keys   int64 `json:"keys"`
	// Bytes is about the most that saving them takes.
	Bytes    int64           `json:"bytes"`
	Examples []diagnose.Name `json:"examples"`
	// Probes are keys from all over the list, to test permissions on.
	Probes []diagnose.Name `json:"probes"`
	// Large holds a key of each type that is to be saved in steps.
	Large     map[string]diagnose.Name `json:"large,omitempty"`
	Strangers strangers                `json:"strangers,omitzero"`
}

func (t *tally) count(e *entry) {
	const examples, probes, longest, entryBytes = 5, 50, 512, 48
	t.Keys, t.Bytes = t.Keys+1, t.Bytes+e.Bytes+int64(len(e.Key))+entryBytes
	if e.Form == copied {
		if t.Large == nil {
			t.Large = map[string]diagnose.Name{}
		}
		t.Large[e.Data[0]] = diagnose.Name(e.Key)
	}
	switch name := diagnose.Name(e.Key); {
	case len(name) > longest && t.Keys > 1:
	case len(t.Probes) < probes:
		if t.Probes = append(t.Probes, name); len(t.Examples) < examples {
			t.Examples = append(t.Examples, name)
		}
	default:
		if at := rand.Int64N(t.Keys); at < probes {
			t.Probes[at] = name
		}
	}
}

// list finds every key that the plan is to touch, and begins a journal with them. It changes nothing on a server.
func (r *run) list(ctx context.Context) (_ *journal, err error) {
	j, err := newJournal(r.Journal, r.plan)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			j.discard()
		}
	}()
	before := r.countKeys()
	tallies := make([]tally, len(r.tasks))
	for i, t := range r.tasks {
		for at, g := range r.groups {
			for _, db := range t.Databases {
				if err := (place{r, g, db}).list(ctx, j, batch{Task: int64(i), Group: int64(at), DB: int64(db)}, &tallies[i]); err != nil {
					return nil, err
				}
			}
		}
	}
	if err := r.refreshAll(); err != nil {
		return nil, err
	}
	// Keys come and go meanwhile. The lower count does not take the family's own for bystanders.
	after := r.countKeys()
	j.start = start{Time: time.Now().UTC(), Tallies: tallies, Bystanders: bystanders{min(before.Keys, after.Keys), min(before.WithTTL, after.WithTTL)}}
	for i, t := range r.tasks {
		if t.Kind == diagnose.AddTTL {
			j.start.Bystanders.Keys -= tallies[i].Family
			j.start.Bystanders.WithTTL -= tallies[i].Family - tallies[i].Keys
		}
	}
	j.start.Refusing = r.plan.Server.RefusingWrites && slices.ContainsFunc(r.primaries(), func(n *node) bool {
		room, limited := n.room()
		return limited && room < n.used()*3/100
	})
	return j, nil
}

func (r *run) countKeys() (all bystanders) {
	for _, n := range r.primaries() {
		keys, withTTL := n.keyCounts()
		all.Keys, all.WithTTL = all.Keys+keys, all.WithTTL+withTTL
	}
	return all
}

func (p place) list(ctx context.Context, j *journal, next batch, found *tally) error {
	const stepBytes = 2 << 20
	t, bytes, listed := p.tasks[next.Task], int64(0), found.Keys
	flush := func() error {
		err := j.add(listRecord, &next)
		next.Entries, bytes, listed = next.Entries[:0], 0, found.Keys
		return err
	}
	if t.Kind == diagnose.ReclaimExpired {
		return flush()
	}
	err := p.eachOwned(ctx, &t.Change, filepath.Dir(p.Journal), &found.Strangers, func(keys []string) error {
		found.Family += int64(len(keys))
		p.Progress("Counting "+t.target(), found.Family, 0)
		picked, err := t.pick(ctx, p, keys)
		for i := 0; i < len(picked) && err == nil; i++ {
			found.count(&picked[i])
			next.Entries, bytes = append(next.Entries, entry{Key: picked[i].Key}), bytes+picked[i].Bytes+int64(len(picked[i].Key))
			if int64(len(next.Entries)) >= min(max(10*listed, canaryKeys), stepKeys) || bytes >= stepBytes {
				err = flush()
			}
		}
		if err == nil {
			err = ctx.Err()
		}
		return err
	})
	if err != nil || len(next.Entries) == 0 {
		return err
	}
	return flush()
}

// checkCounts refuses a server that does not hold what the plan expects.
func (r *run) checkCounts(tallies []tally) error {
	const margin = 20
	unnamed, compared := len(r.plan.Server.Nodes) == 0, false
	for at, c := range r.plan.Changes {
		var family, keys int64
		var own *task
		for i, t := range r.tasks {
			if t.change == at {
				own, family, keys = t, tallies[i].Family, keys+tallies[i].Keys
			}
		}
		if own == nil || c.Kind == diagnose.ReclaimExpired {
			continue
		}
		most := 2*c.Keys.High + margin
		if r.MaxKeys > 0 {
			most = r.MaxKeys
		}
		if keys > most && r.MaxKeys > 0 {
			return fmt.Errorf("%s has %d keys to change, which is over --max-keys", own.target(), keys)
		} else if keys > most {
			return fmt.Errorf("%s has %s to change, far more than the %s planned; make a new plan, or accept them with --max-keys",
				own.target(), units.Plural(keys, "key"), units.Count(c.Keys.Value))
		}
		if compared = compared || !c.Key.Known; unnamed && !agrees(family, c.FamilyKeys, 1.25) {
			return r.disagreement(own.target()+" has", family, c.FamilyKeys.Value)
		}
	}
	if !unnamed {
		return nil
	}
	planned, known := r.plan.Server.Keys.Get()
	if !known {
		return fmt.Errorf("%s tells neither the server's id nor its number of keys, so it cannot be told from another; make the plan from the server", r.plan.Server.Name)
	}
	// The family's own count says more, and other keys may well have expired since the file was written.
	factor := 1.25
	if compared {
		factor = 2
	}
	if keys := r.countKeys().Keys; !agrees(keys, diagnose.Exactly(planned), factor) {
		return r.disagreement("the server has", keys, planned)
	}
	return nil
}

func agrees(found int64, planned diagnose.Estimate, factor float64) bool {
	return float64(found)*factor >= float64(planned.Low) && float64(found) <= factor*float64(planned.High)+2
}

func (r *run) disagreement(what string, found, planned int64) error {
	return fmt.Errorf("%s %s, and had %s in %s, so this may be another server; make the plan from the server, or from a newer file",
		what, units.Plural(found, "key"), units.Count(planned), r.plan.Server.Name)
}
