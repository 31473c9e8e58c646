package diagnose

import (
	"time"
)

// Evidence is all that one source tells about one server. Its JSON form is the body of a snapshot,
// so a JSON name here never changes. Figures that come from INFO carry their INFO names.
type Evidence struct {
	Source Source `json:"source"`
	// Taken is when the server was read or the file written; zero when unknown.
	Taken time.Time `json:"taken,omitzero"`
	// Unreachable says why a node of a fleet could not be examined. Only Source is then filled.
	Unreachable string `json:"unreachable,omitempty"`
	// Partial says why this may not be all of the data, as on a replica that is cut off. It holds no name.
	Partial string `json:"partial,omitempty"`

	Process     Process     `json:"process"`
	Memory      Memory      `json:"memory"`
	Settings    Settings    `json:"settings"`
	Counters    Counters    `json:"counters"`
	Rates       Rates       `json:"rates"`
	Clients     Clients     `json:"clients"`
	Replication Replication `json:"replication"`
	Persistence Persistence `json:"persistence"`
	// Readings is the server over time, where it was watched, recorded or its history given.
	Readings Series `json:"readings,omitempty"`
	// Reuse is nil unless a panel of keys was followed.
	Reuse *Reuse `json:"reuse,omitempty"`
	// Shard is filled for a cluster's primary.
	Shard Shard `json:"shard,omitzero"`

	Databases Maybe[[]Database]    `json:"databases,omitzero"`
	Commands  Maybe[[]CommandStat] `json:"commands,omitzero"`
	SlowLog   Maybe[[]SlowCommand] `json:"slow_log,omitzero"`
	// Keyspace is nil when no key was looked at.
	Keyspace *Keyspace `json:"keyspace,omitempty"`
	// KeySummary is nil unless a paste or the server itself sums the keys up.
	KeySummary *KeySummary `json:"key_summary,omitempty"`
	// OtherMemory holds the large INFO fields that seem to count memory and have no place above, largest first.
	OtherMemory []Row `json:"other_memory,omitempty"`

	// Footprint is what looking did to the server.
	Footprint Footprint `json:"footprint,omitzero"`
	// Gaps says why a kind of evidence is missing, such as "CONFIG is not allowed".
	Gaps map[Need]string `json:"gaps,omitempty"`
	// Assumed lists the NAME=VALUE pairs that the user supplied.
	Assumed []string `json:"assumed,omitempty"`
	// Notes are caveats for the reader, a sentence each.
	Notes []string `json:"notes,omitempty"`
}

// Footprint is the cost of looking.
type Footprint struct {
	Seconds  float64 `json:"seconds,omitempty"`
	Commands int64   `json:"commands,omitempty"`
	// Reclaimed counts the expired keys that SCAN met and so deleted.
	Reclaimed int64 `json:"reclaimed,omitempty"`
	// Hits counts the lookups added to keyspace_hits.
	Hits int64 `json:"hits,omitempty"`
	// Evicted counts evictions beyond the rate seen before looking.
	Evicted int64 `json:"evicted,omitempty"`
}

// KeyCounts sums the databases: all resident keys, and those with a TTL.
func (e *Evidence) KeyCounts() (keys, withTTL Maybe[int64]) {
	keys.Known, withTTL.Known = e.Databases.Known, e.Databases.Known
	for _, db := range e.Databases.Value {
		keys.Value += db.Keys
		withTTL.Value += db.WithTTL.Value
		withTTL.Known = withTTL.Known && db.WithTTL.Known
	}
	return keys, withTTL
}

// Fullness is the memory that counts against maxmemory as a share of it; unknown without a limit.
func (e *Evidence) Fullness() Maybe[float64] {
	limit := e.Settings.MaxMemory.Value
	if limit <= 0 || !e.Memory.Used.Known {
		return Maybe[float64]{}
	}
	return Known(float64(e.Memory.Used.Value-e.Memory.NotCounted.Value) / float64(limit))
}

// Lack records why a kind of evidence is missing.
func (e *Evidence) Lack(need Need, reason string) {
	if e.Gaps == nil {
		e.Gaps = map[Need]string{}
	}
	e.Gaps[need] = reason
}
