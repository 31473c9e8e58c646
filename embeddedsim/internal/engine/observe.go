package engine

import (
	"iter"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Reading is the engine's counters at one instant.
type Reading struct {
	At Time
	Counts
	Used, Keys, WithTTL int64
}

// Read takes a reading.
func (e *Engine) Read() Reading { return Reading{e.now, e.Total(), e.used, e.Keys, e.WithTTL} }

// RatesSince returns the changes per second since an earlier reading.
func (r Reading) RatesSince(earlier Reading) diagnose.Rates {
	return diagnose.Between(earlier.Figures(), r.Figures()).Rates()
}

// Figures is the reading as a server would give it.
func (r Reading) Figures() diagnose.Reading {
	known := diagnose.Known[int64]
	return diagnose.Reading{
		At: time.UnixMicro(int64(r.At)).UTC(), Used: known(r.Used), Keys: known(r.Keys), KeysWithTTL: known(r.WithTTL),
		Expired: known(r.Expired), Evicted: known(r.Evicted), RejectedWrites: known(r.Rejected), Hits: known(r.Hits), Misses: known(r.Misses),
	}
}

// Describe writes into the evidence what INFO would say at the reading, which is the latest.
func (e *Engine) Describe(evidence *diagnose.Evidence, now Reading) {
	known := diagnose.Known[int64]
	evidence.Taken = time.UnixMicro(int64(now.At)).UTC()
	uncounted := evidence.Memory.NotCounted.Value
	evidence.Memory.Used, evidence.Memory.Peak = known(now.Used+uncounted), known(max(e.Peak, now.Used)+uncounted)
	evidence.Counters = diagnose.Counters{
		Expired: known(now.Expired), Evicted: known(now.Evicted), RejectedWrites: known(now.Rejected), Hits: known(now.Hits), Misses: known(now.Misses),
		StalePercent: diagnose.Known(100 * e.Stale), ExpiryTimeCaps: known(e.TimeCaps), ExpiryCPUMs: known(int64(e.CycleMicros / 1000)),
	}
	evidence.Databases = diagnose.Known([]diagnose.Database{})
	if now.Keys > 0 {
		evidence.Databases.Value = []diagnose.Database{{Keys: now.Keys, WithTTL: known(now.WithTTL), AvgTTLMillis: known(e.averageTTLMillis())}}
	}
}

func (e *Engine) averageTTLMillis() int64 {
	var sum, keys float64
	for _, entry := range e.entries {
		if entry.ExpireAt >= e.now {
			weight := float64(e.Tallies[entry.Class].Weight)
			sum, keys = sum+weight*float64((entry.ExpireAt-e.now)/Millisecond), keys+weight
		}
	}
	return int64(sum / max(keys, 1))
}

// LiveKeys yields the unexpired keys by slot, without name or type. It reuses the Key.
func (e *Engine) LiveKeys() iter.Seq2[int, *diagnose.Key] {
	return func(yield func(int, *diagnose.Key) bool) {
		var key diagnose.Key
		for slot := range e.entries {
			entry := &e.entries[slot]
			if e.Expired(entry) {
				continue
			}
			key = diagnose.Key{Bytes: e.bytesWithShare(entry)}
			key.IdleSeconds, key.Frequency = e.usage(slot)
			if entry.ExpireAt != 0 {
				key.ExpireAt, key.TTLMillis = diagnose.Known(int64(entry.ExpireAt/Millisecond)), int64((entry.ExpireAt-e.now)/Millisecond)
			}
			if !yield(slot, &key) {
				return
			}
		}
	}
}

// ClassAt returns the class of the key in a slot.
func (e *Engine) ClassAt(slot int) Class { return e.entries[slot].Class }

// CountExpired writes the expired keys that are still resident into the keyspace.
func (e *Engine) CountExpired(keyspace *diagnose.Keyspace) {
	var expired diagnose.Tally
	for slot := range e.entries {
		if entry, weight := &e.entries[slot], e.tallyOf(slot).Weight; e.Expired(entry) {
			expired = expired.Plus(diagnose.Tally{Keys: weight, Bytes: weight * e.bytesWithShare(entry)})
		}
	}
	keyspace.ExpiredKeys, keyspace.ExpiredBytes = diagnose.Known(diagnose.Exactly(expired.Keys)), diagnose.Known(diagnose.Exactly(expired.Bytes))
}

func (e *Engine) bytesWithShare(entry *stored) int64 {
	bytes := entry.Bytes + e.tables.keys.bytes/e.Keys
	if entry.ExpireAt != 0 {
		bytes += e.tables.deadlines.bytes / e.WithTTL
	}
	return bytes
}
