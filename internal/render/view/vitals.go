package view

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Vital is one of the few figures that sum a server up.
type Vital struct {
	Label string
	Cell
	Detail string
}

// Vitals returns those that are known.
func Vitals(r *diagnose.Report) []Vital {
	e := r.Evidence
	var vitals []Vital
	add := func(label string, figure Cell, detail string) {
		if figure != unknown {
			vitals = append(vitals, Vital{label, figure, detail})
		}
	}
	ofLimit := ""
	if share, known := e.Fullness().Get(); known {
		ofLimit = units.Percent(share) + " of " + units.Bytes(e.Settings.MaxMemory.Value)
	}
	add("Memory", maybe(e.Memory.Used, units.Bytes), ofLimit)
	keys, _ := e.KeyCounts()
	if k := e.Keyspace; k != nil {
		add("Keys", number(keys.Or(k.Keys.Value), units.Count), "in "+familiesSeen(k))
		add("Without TTL", percent(k.NoTTLBytes.Value, k.Bytes.Value), "of key memory")
	} else {
		add("Keys", maybe(keys, units.Count), "")
	}
	if now := e.Rates.HitRatio(); now.Known {
		add("Hit ratio", maybe(now, units.Percent), "now")
	} else {
		add("Hit ratio", maybe(e.Lookups().HitRatio(), units.Percent), "since start")
	}
	add("Evictions", maybe(e.Rates.Evicted, perSecond), string(e.Settings.Policy.Value))
	refused, when := refusedWrites(r)
	add("Refused writes", alarm(refused), when)
	return vitals
}

// refusedWrites never gives a rate of zero for a server that has refused writes, or has no room for the
// next: its writers may just have been quiet while it was watched.
func refusedWrites(r *diagnose.Report) (figure Cell, when string) {
	const leastShown, atLimit = 0.05, 0.98
	e := r.Evidence
	noRoom := func(node *diagnose.Report) bool {
		return node.Evidence.Fullness().Value >= atLimit && !node.Evidence.Settings.Policy.Value.AllKeys()
	}
	switch {
	case e.Rates.RejectedWrites.Value >= leastShown:
	case e.Counters.RejectedWrites.Value > 0:
		return number(e.Counters.RejectedWrites.Value, units.Count), "since start"
	case noRoom(r) || slices.ContainsFunc(r.Nodes, noRoom):
		return unknown, ""
	}
	return maybe(e.Rates.RejectedWrites, perSecond), "now"
}
