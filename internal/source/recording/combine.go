package recording

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Tolerance is the share by which the data may move before a look no longer describes it.
const Tolerance = 0.05

// Differ reports whether the data has moved by over a share between two pieces of evidence. The number
// of keys may move twice as far, since it is the bytes that must add up.
func Differ(a, b *diagnose.Evidence, share float64) bool {
	const fewBytes, fewKeys = 10 << 20, 500
	figures := func(e *diagnose.Evidence) (data, keys float64) {
		bare := *e
		bare.Keyspace = nil
		r := bare.Reading()
		return float64(r.Data().Or(r.Used.Value)), float64(r.Keys.Value)
	}
	dataA, keysA := figures(a)
	dataB, keysB := figures(b)
	return a.Process.RunID != b.Process.RunID ||
		math.Abs(dataA-dataB) > share*max(dataA, dataB, fewBytes) || math.Abs(keysA-keysB) > 2*share*max(keysA, keysB, fewKeys)
}

// Combine returns a state's figures with the keys, settings and slow log of a look, which may be nil.
// The caller has made sure that they do not Differ. The result shares no list that a report adds to.
func Combine(state, look *diagnose.Evidence) *diagnose.Evidence {
	if look == nil {
		e := own(state)
		for _, need := range []diagnose.Need{diagnose.NeedKeys, diagnose.NeedConfig, diagnose.NeedSlowLog} {
			e.Lack(need, "the server had not been looked at closely yet")
		}
		return e
	}
	e := WithTraffic(look, state)
	e.Taken, e.Process, e.Replication, e.Persistence = state.Taken, state.Process, state.Replication, state.Persistence
	e.Memory, e.Clients, e.Databases, e.OtherMemory = state.Memory, state.Clients, state.Databases, state.OtherMemory
	e.Settings.MaxMemory, e.Settings.Policy = cmp.Or(state.Settings.MaxMemory, e.Settings.MaxMemory), cmp.Or(state.Settings.Policy, e.Settings.Policy)
	m := &e.Memory
	m.ScriptVMs, m.KeyTables, m.SlowLogEntries, m.SlowLogBytes = look.Memory.ScriptVMs, look.Memory.KeyTables, look.Memory.SlowLogEntries, look.Memory.SlowLogBytes

	const sameBuffers = 256 << 10
	switch moved := m.ClientsNormal.Value - look.Memory.ClientsNormal.Value; {
	case e.Clients.Largest.Known:
		delete(e.Gaps, diagnose.NeedClientList)
	case !look.Clients.Largest.Known:
	case max(moved, -moved) < sameBuffers && look.Clients.ListedBytes.Value < m.ClientsNormal.Value+sameBuffers:
		e.Clients.Largest, e.Clients.ListedBytes, e.Clients.Subscriptions = look.Clients.Largest, look.Clients.ListedBytes, look.Clients.Subscriptions
	default:
		e.Lack(diagnose.NeedClientList, "the clients were not listed at that moment")
	}
	return e
}

// WithTraffic returns a look with a state's rates, which a look has no time to measure.
func WithTraffic(look, state *diagnose.Evidence) *diagnose.Evidence {
	e := own(look)
	e.Rates, e.Commands, e.Counters = state.Rates, state.Commands, state.Counters
	return e
}

func own(shared *diagnose.Evidence) *diagnose.Evidence {
	e := *shared
	e.Notes, e.Assumed, e.Gaps = slices.Clip(e.Notes), slices.Clip(e.Assumed), maps.Clone(e.Gaps)
	return &e
}
