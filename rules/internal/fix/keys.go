package fix

import (
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

// These say how a plan is undone.
const (
	fromJournal = "rmemfix undo restores them from its journal, unless they have been written again."
	oldTTLsBack = "rmemfix undo puts the old TTLs back. A key that has expired is gone."
)

// AddTTL gives a TTL to the families' keys that have none.
func (b Builder) AddTTL(ttl time.Duration, families ...*diagnose.Family) diagnose.Fix {
	return b.eachFamily(diagnose.AddTTL, ttl, families...)
}

// SuggestTTL is AddTTL with the TTL that the evidence suggests.
func (b Builder) SuggestTTL(families ...*diagnose.Family) diagnose.Fix {
	ttl, basis := b.node.SuggestTTL(families...)
	fix := b.AddTTL(ttl, families...)
	fix.Advice = append(fix.Advice, basis)
	return fix
}

// ShortenTTL cuts the families' longer TTLs, and spares their keys that have none.
func (b Builder) ShortenTTL(ttl time.Duration, families ...*diagnose.Family) diagnose.Fix {
	return b.eachFamily(diagnose.ShortenTTL, ttl, families...)
}

// PresumeDead says that what the fix removes is no longer needed, provided that the clause is true.
func PresumeDead(fix diagnose.Fix, provided string) diagnose.Fix {
	fix.Changes = slices.Clone(fix.Changes)
	for i := range fix.Changes {
		fix.Changes[i].Removes, fix.Changes[i].Provided = diagnose.PresumedDead, provided
	}
	return fix
}

// CapTTL gives a TTL to the families' keys that have none or a longer one.
func (b Builder) CapTTL(ttl time.Duration, families ...*diagnose.Family) diagnose.Fix {
	return b.eachFamily(diagnose.CapTTL, ttl, families...)
}

// AddJitter lengthens each of the families' TTLs by a different time, up to spread.
func (b Builder) AddJitter(spread time.Duration, families ...*diagnose.Family) diagnose.Fix {
	return b.eachFamily(diagnose.AddJitter, spread, families...)
}

// DeleteFamily deletes the family's keys.
func (b Builder) DeleteFamily(f *diagnose.Family) diagnose.Fix {
	return b.eachFamily(diagnose.DeleteFamily, 0, f)
}

// DeleteIdle deletes the family's keys that have gone unused for so long.
func (b Builder) DeleteIdle(idle time.Duration, f *diagnose.Family) diagnose.Fix {
	return b.eachFamily(diagnose.DeleteIdle, idle, f)
}

func (b Builder) eachFamily(kind diagnose.ChangeKind, d time.Duration, families ...*diagnose.Family) diagnose.Fix {
	var changes []diagnose.Change
	for _, f := range families {
		changes = append(changes, diagnose.Change{Kind: kind, Pattern: f.Pattern, Duration: d})
	}
	return b.Of(changes...)
}

// DeleteKey deletes one key.
func (b Builder) DeleteKey(k *diagnose.Key) diagnose.Fix {
	return b.Of(b.OnKey(diagnose.DeleteKey, k))
}

// OnKey returns a change of this kind to one key.
func (b Builder) OnKey(kind diagnose.ChangeKind, k *diagnose.Key) diagnose.Change {
	change := diagnose.Change{Kind: kind, Key: diagnose.Known(k.Name), DB: k.DB}
	if b.node.Keyspace != nil {
		if f := b.node.Keyspace.FamilyOf(k.Name); f != nil {
			change.Pattern = f.Pattern
		}
	}
	return change
}

// family returns the family that a change is aimed at. It is nil if there is none, or only a catch-all.
func (b Builder) family(c diagnose.Change) *diagnose.Family {
	if b.node.Keyspace == nil {
		return nil
	}
	if f := b.node.Keyspace.Family(c.Pattern); f != nil && !f.IsCatchAll() {
		return f
	}
	return nil
}

func (b Builder) changeFamily(c diagnose.Change) step {
	f := b.family(c)
	if f == nil {
		return step{}
	}
	seconds, span := max(int64(c.Duration.Seconds()), 1), units.Duration(c.Duration)
	withoutTTL := diagnose.Tally{Keys: f.NoTTLKeys.Value, Bytes: f.NoTTLBytes.Value}
	switch c.Kind {
	case diagnose.AddTTL:
		return b.expire(f, seconds, withoutTTL,
			step{summary: "Give %s a TTL of " + span, undo: []string{"rmemfix undo takes the TTLs off again. A key that has expired is gone."}})
	case diagnose.CapTTL:
		return b.expire(f, seconds, withoutTTL.Plus(f.TTL.AtLeast(seconds)),
			step{summary: "Give every key of %s a TTL of at most " + span, undo: []string{oldTTLsBack}})
	case diagnose.ShortenTTL:
		return b.expire(f, seconds, f.TTL.AtLeast(seconds),
			step{summary: "Cut the TTL of %s to " + span, undo: []string{oldTTLsBack}})
	case diagnose.AddJitter:
		return b.sweep(f, step{
			summary: "Add up to " + span + " of jitter to the TTLs of %s",
			cost:    []string{"Keys live up to " + span + " longer."},
			undo:    []string{oldTTLsBack},
			persist: []string{fmt.Sprintf("Make the writer add a random 0 to %d seconds to each TTL.", seconds)},
		})
	case diagnose.DeleteIdle:
		idle := f.Idle.AtLeast(seconds)
		return b.sweep(f, step{
			summary: "Delete keys of %s idle for " + units.Seconds(float64(seconds)),
			cost:    []string{"Loses about " + units.Plural(idle.Keys, "key") + "."},
			undo:    []string{fromJournal},
			persist: []string{"Cold keys build up again unless the writer sets a TTL."},
			frees:   diagnose.Known(idle.Bytes),
		})
	}
	return b.sweep(f, step{
		summary: "Delete %s",
		cost:    []string{"Loses " + units.Plural(f.Keys.Value, "key") + "."},
		undo:    []string{fromJournal},
		persist: []string{"The family comes back unless its writer stops or sets a TTL."},
		frees:   diagnose.Known(f.Bytes.Value),
	})
}

// expire completes a step that sets the TTL of some of a family's keys.
func (b Builder) expire(f *diagnose.Family, seconds int64, keys diagnose.Tally, s step) step {
	settings := b.node.Settings
	evictable := settings.Policy.Value.Volatile() && settings.MaxMemory.Value > 0 && f.NoTTLKeys.Value > 0
	s.cost = []string{"It frees nothing until keys expire or are evicted.",
		prose.When(evictable, "Under "+string(settings.Policy.Value)+", a key can be evicted as soon as it has a TTL."),
		prose.When(b.node.Fullness().Value >= b.node.Threshold(threshold.NearlyFull) && f.NoTTLKeys.Value > 0,
			"TTLs take memory: rmemfix stops before they evict other keys or refuse writes, so you may have to raise maxmemory first."),
		prose.When(plan.Jitter(seconds) > 0, "TTLs are up to a tenth shorter, so that the keys do not all expire together.")}
	s.persist = []string{fmt.Sprintf("This covers the keys that exist now: make the writer set the TTL too (EX %d).", seconds)}
	s.frees = diagnose.Known(keys.Bytes)
	return b.sweep(f, s)
}

// sweep completes a step with what a visit to a family costs.
func (b Builder) sweep(f *diagnose.Family, s step) step {
	s.target = units.Name(f.Pattern)
	if _, single := glob.OnlyName(f.Pattern); single {
		return s
	}
	spared := plan.Spared(f.Pattern, b.node.UserMustKeep, b.node.Keyspace)
	s.cost = append(s.cost, "One pass of SCAN, in short steps; rmemfix shows the keys and asks first.",
		prose.When(len(spared) > 0, "It spares "+prose.Names(spared...)+"."),
		prose.When(!b.node.Keyspace.AllNamesSeen, "Not every name was read, so look there for other keys that the pattern matches."))
	return s
}

func (b Builder) deleteKey(c diagnose.Change) step {
	s := step{
		summary: "Delete %s if it is not needed", target: units.Name(c.Key.Value),
		cost:    []string{"Loses the key.", "UNLINK frees it in the background, where DEL would block the server."},
		undo:    []string{"rmemfix undo restores it from its journal, unless it has been written again."},
		persist: []string{"The key grows back unless its writer trims it."},
	}
	if k := b.node.Keyspace; k != nil {
		if i := slices.IndexFunc(k.Biggest, func(key diagnose.Key) bool { return key.DB == c.DB && key.Name == c.Key.Value }); i >= 0 {
			s.frees = diagnose.Known(k.Biggest[i].Bytes)
		}
	}
	return s
}

// reclaimExpired scans every database that has TTLs, which frees the expired keys in it.
func (b Builder) reclaimExpired() step {
	s := step{
		summary: "Free the expired keys with one SCAN",
		cost:    []string{"One pass of SCAN in short steps. It deletes only keys that have already expired; the drop in INFO keyspace counts them."},
		undo:    []string{"Nothing to undo: no client could read those keys."},
		persist: []string{"The backlog builds up again, so run it on a schedule."},
	}
	if k := b.node.Keyspace; k != nil && k.ExpiredBytes.Known {
		s.frees = diagnose.Known(k.ExpiredBytes.Value.Value)
	}
	return s
}
