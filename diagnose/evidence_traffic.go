package diagnose

import (
	"strings"
	"time"
)

// Counters count from the server's start, and are read before any key is looked at.
type Counters struct {
	Commands       Maybe[int64]   `json:"total_commands_processed,omitzero"`
	Expired        Maybe[int64]   `json:"expired_keys,omitzero"`
	Evicted        Maybe[int64]   `json:"evicted_keys,omitzero"`
	Hits           Maybe[int64]   `json:"keyspace_hits,omitzero"`
	Misses         Maybe[int64]   `json:"keyspace_misses,omitzero"`
	RejectedWrites Maybe[int64]   `json:"errorstat_OOM,omitzero"`
	StalePercent   Maybe[float64] `json:"expired_stale_perc,omitzero"`
	ExpiryTimeCaps Maybe[int64]   `json:"expired_time_cap_reached_count,omitzero"`
	ExpiryCPUMs    Maybe[int64]   `json:"expire_cycle_cpu_milliseconds,omitzero"`
	EvictedClients Maybe[int64]   `json:"evicted_clients,omitzero"`
	EvictedScripts Maybe[int64]   `json:"evicted_scripts,omitzero"`
	InputBytes     Maybe[int64]   `json:"total_net_input_bytes,omitzero"`
	Connections    Maybe[int64]   `json:"total_connections_received,omitzero"`
	Forks          Maybe[int64]   `json:"total_forks,omitzero"`
}

// HitRatio is hits over lookups since the start; unknown without lookups.
func (c Counters) HitRatio() Maybe[float64] {
	return hitRatio(float64(c.Hits.Value), float64(c.Misses.Value), c.Hits.Known && c.Misses.Known)
}

// Rates are changes per second between two readings. All are unknown with one reading.
type Rates struct {
	// Seconds is the time between the readings.
	Seconds        float64        `json:"seconds,omitempty"`
	Expired        Maybe[float64] `json:"expired,omitzero"`
	Evicted        Maybe[float64] `json:"evicted,omitzero"`
	Hits           Maybe[float64] `json:"hits,omitzero"`
	Misses         Maybe[float64] `json:"misses,omitzero"`
	RejectedWrites Maybe[float64] `json:"rejected_writes,omitzero"`
	InputBytes     Maybe[float64] `json:"input_bytes,omitzero"`
	// These three are net growth, and can be negative. UsedMemory leaves out buffers.
	UsedMemory  Maybe[float64] `json:"used_memory,omitzero"`
	Keys        Maybe[float64] `json:"keys,omitzero"`
	KeysWithTTL Maybe[float64] `json:"keys_with_ttl,omitzero"`
}

// HitRatio is hits over lookups while watching; unknown without lookups.
func (r Rates) HitRatio() Maybe[float64] {
	return hitRatio(r.Hits.Value, r.Misses.Value, r.Hits.Known && r.Misses.Known)
}

func hitRatio(hits, misses float64, known bool) Maybe[float64] {
	if !known || hits+misses <= 0 {
		return Maybe[float64]{}
	}
	return Known(hits / (hits + misses))
}

// CommandStat is one line of INFO commandstats.
type CommandStat struct {
	// Name is in lower case, such as "set" or "client|list".
	Name     string `json:"name"`
	Calls    int64  `json:"calls"`
	Micros   int64  `json:"usec"`
	Rejected int64  `json:"rejected_calls,omitempty"`
	// Untimed is set when the server keeps no latency histogram for the command.
	Untimed bool `json:"untimed,omitempty"`
	// PerSecond is the rate of calls while watching, refused ones included.
	PerSecond Maybe[float64] `json:"per_second,omitzero"`
}

// SlowCommand is a slow log entry without its arguments, which hold values.
type SlowCommand struct {
	// Name is in lower case.
	Name       string    `json:"name"`
	At         time.Time `json:"at"`
	Micros     int64     `json:"usec"`
	ClientAddr string    `json:"client_addr,omitempty"`
	ClientName Name      `json:"client_name,omitempty"`
}

// Lookups is Counters without the hits of commands that only inspect keys. Otherwise one run of this
// tool would make the cache look healthy to the next.
func (e *Evidence) Lookups() Counters {
	c := e.Counters
	c.Hits, c.Misses = lookups(c.Hits, c.Misses, e.inspections().Value+e.lengthQuestions())
	return c
}

// lengthQuestions counts the calls for lengths and field names that looks at the keys can have made.
// Applications send them too, but a look sends at most one of each sort for each TYPE.
func (e *Evidence) lengthQuestions() int64 {
	var types, lengths, listings, fields int64
	for _, command := range e.Commands.Value {
		switch command.Name {
		case "type":
			types = command.Calls
		case "strlen", "hlen", "llen", "scard", "zcard", "xlen":
			lengths += command.Calls
		case "hscan", "hkeys":
			listings += command.Calls
		case "hstrlen":
			fields = command.Calls
		}
	}
	if types == 0 {
		return 0
	}
	return min(lengths, types) + min(listings, types) + fields
}

// lookups takes inspections out of the counts of hits and misses.
func lookups(hits, misses Maybe[int64], inspections int64) (_, _ Maybe[int64]) {
	hits.Value = max(hits.Value-inspections, 0)
	// Probes and length commands leave a few of each.
	if hits.Value+misses.Value < inspections/100 {
		hits.Value, misses.Value = 0, 0
	}
	return hits, misses
}

// inspections counts the calls that look at a key without reading it, and still count as hits.
func (e *Evidence) inspections() Maybe[int64] {
	calls := Maybe[int64]{Known: e.Commands.Known}
	for _, command := range e.Commands.Value {
		if name, _, _ := strings.Cut(command.Name, "|"); name == "type" || name == "pttl" || name == "pexpiretime" || name == "object" {
			calls.Value += command.Calls
		}
	}
	return calls
}
