package diagnose

import (
	"slices"
	"time"
)

// Reading is the few figures of a server that are worth following over time. A source fills in those
// that it has. Its JSON form is part of a snapshot, so a JSON name here never changes.
type Reading struct {
	At time.Time `json:"at"`
	// StepSeconds is how long after the one before this reading was due, where the source knows.
	// A much longer wait is a gap. Whoever thins a series sets it.
	StepSeconds float64 `json:"step_seconds,omitempty"`

	RunID         string       `json:"run_id,omitempty"`
	ReplicationID string       `json:"replication_id,omitempty"`
	Replica       Maybe[bool]  `json:"replica,omitzero"`
	UptimeSeconds Maybe[int64] `json:"uptime,omitzero"`
	// Resets counts the resets of the counters seen so far. A busy counter can pass its old value
	// before the next reading, so a source that knows of a reset says so here.
	Resets int `json:"resets,omitempty"`

	Used      Maybe[int64] `json:"used,omitzero"`
	RSS       Maybe[int64] `json:"rss,omitzero"`
	MaxMemory Maybe[int64] `json:"maxmemory,omitzero"`
	// RoundedTo is the unit in which Used was given, where that was coarser than a byte.
	RoundedTo int64 `json:"rounded_to,omitempty"`
	// ClientBuffers leaves out replicas. ReplicationBuffers is theirs, and the backlog.
	ClientBuffers      Maybe[int64] `json:"client_buffers,omitzero"`
	ReplicationBuffers Maybe[int64] `json:"replication_buffers,omitzero"`
	AOFBuffer          Maybe[int64] `json:"aof_buffer,omitzero"`
	Keys               Maybe[int64] `json:"keys,omitzero"`
	KeysWithTTL        Maybe[int64] `json:"keys_with_ttl,omitzero"`
	Clients            Maybe[int64] `json:"clients,omitzero"`
	// CommandStatistics is the part of Used that grows when a command is first called, by us too.
	CommandStatistics int64 `json:"command_statistics,omitempty"`
	// Slots is the number that a shard served, where the source follows that.
	Slots int `json:"slots,omitempty"`
	// WentSilent marks the last reading of a server that then stopped answering, and did not come back.
	WentSilent bool `json:"went_silent,omitempty"`
	// Forking is set while a child process saves the data or rewrites the AOF.
	Forking bool `json:"forking,omitempty"`

	// The rest count from the server's start. A source that has amounts per period adds them up.
	Commands       Maybe[int64] `json:"commands,omitzero"`
	Connections    Maybe[int64] `json:"connections,omitzero"`
	InputBytes     Maybe[int64] `json:"input_bytes,omitzero"`
	Expired        Maybe[int64] `json:"expired,omitzero"`
	Evicted        Maybe[int64] `json:"evicted,omitzero"`
	RejectedWrites Maybe[int64] `json:"rejected_writes,omitzero"`
	Hits           Maybe[int64] `json:"hits,omitzero"`
	Misses         Maybe[int64] `json:"misses,omitzero"`
	// Inspections are the hits of commands such as TYPE, which read nothing.
	Inspections Maybe[int64] `json:"inspections,omitzero"`
	Forks       Maybe[int64] `json:"forks,omitzero"`

	// Capture is nil for most readings.
	Capture *Capture `json:"capture,omitempty"`
}

// Capture is a closer look that was taken with a reading. Any part may be missing.
type Capture struct {
	// Clients are those with the most memory, largest first. With them, the reading's ClientBuffers
	// is CLIENT LIST's total, which does not lag as INFO's does.
	Clients []Client `json:"clients,omitempty"`
	// Families holds every family that was seen, so one that is absent was small.
	Families []FamilySize `json:"families,omitempty"`
	// Claims totals the keys by Keyspace.Claims, after those that match none.
	Claims []FamilySize `json:"claims,omitempty"`
	// BigKeys is largest first.
	BigKeys []Key `json:"big_keys,omitempty"`
}

// FamilySize is the size of a family at one reading.
type FamilySize struct {
	Pattern    string   `json:"pattern"`
	Keys       Estimate `json:"keys"`
	Bytes      Estimate `json:"bytes"`
	NoTTLBytes int64    `json:"no_ttl_bytes,omitempty"`
}

// Reading returns the evidence's own moment as a reading. It has a capture if the clients were
// listed or the keys looked at.
func (e *Evidence) Reading() Reading {
	m, c := &e.Memory, &e.Counters
	r := Reading{
		At: e.Taken, RunID: e.Process.RunID.Value, ReplicationID: e.Replication.ID.Value, UptimeSeconds: e.Process.UptimeSeconds,
		Replica: Maybe[bool]{e.Replication.IsReplica(), e.Replication.Role.Known},
		Used:    m.Used, RSS: m.RSS, MaxMemory: e.Settings.MaxMemory, AOFBuffer: m.AOFBuffer, Clients: e.Clients.Connected,
		ClientBuffers:      m.ClientsNormal,
		ReplicationBuffers: Maybe[int64]{replicationBytes(e), m.Backlog.Known || m.ClientsReplica.Known || e.Replication.BacklogActive.Known},
		Forking:            e.Persistence.SaveRunning.Value > 0 || e.Persistence.RewriteRunning.Value > 0,
		Commands:           c.Commands, Connections: c.Connections, InputBytes: c.InputBytes, Expired: c.Expired, Evicted: c.Evicted,
		RejectedWrites: c.RejectedWrites, Hits: c.Hits, Misses: c.Misses, Inspections: e.inspections(), Forks: c.Forks,
	}
	r.Keys, r.KeysWithTTL = e.KeyCounts()
	r.CommandStatistics = latencyHistogramBytes(e)
	if e.Clients.ListedBytes.Known {
		r.ClientBuffers = e.Clients.ListedBytes
	}
	if len(e.Clients.Largest.Value) > 0 || e.Keyspace != nil {
		r.Capture = e.capture()
	}
	return r
}

func (e *Evidence) capture() *Capture {
	const kept = 5
	clients := e.Clients.Largest.Value
	c := &Capture{Clients: slices.Clone(clients[:min(kept, len(clients))])}
	if k := e.Keyspace; k != nil {
		c.Claims = k.claimSizes()
		c.BigKeys = slices.Clone(k.Biggest[:min(kept, len(k.Biggest))])
		for i := range k.Families {
			f := &k.Families[i]
			c.Families = append(c.Families, FamilySize{f.Pattern, f.Keys, f.Bytes, f.NoTTLBytes.Value})
		}
	}
	return c
}

// Buffers adds up the buffers that the reading knows of; unknown when it knows of none.
func (r *Reading) Buffers() Maybe[int64] {
	return Maybe[int64]{
		Value: r.ClientBuffers.Value + r.ReplicationBuffers.Value + r.AOFBuffer.Value,
		Known: r.ClientBuffers.Known || r.ReplicationBuffers.Known || r.AOFBuffer.Known,
	}
}

// Data is used memory less the buffers. It is unknown where clients are charged for more than
// exists, as Valkey does for replies that it has not copied.
func (r *Reading) Data() Maybe[int64] {
	if rest := r.Used.Value - r.Buffers().Value; r.Used.Known && rest >= 0 {
		return Known(rest)
	}
	return Maybe[int64]{}
}

func (r *Reading) levels() []*Maybe[int64] {
	return []*Maybe[int64]{&r.Used, &r.RSS, &r.MaxMemory, &r.ClientBuffers, &r.ReplicationBuffers, &r.AOFBuffer, &r.Keys, &r.KeysWithTTL, &r.Clients}
}

func (r *Reading) counters() [10]*Maybe[int64] {
	return [...]*Maybe[int64]{&r.Commands, &r.Connections, &r.InputBytes, &r.Expired, &r.Evicted, &r.RejectedWrites, &r.Hits, &r.Misses, &r.Inspections, &r.Forks}
}

func (r *Reading) clients() []Client {
	if r.Capture == nil {
		return nil
	}
	return r.Capture.Clients
}

func (r *Reading) families() []FamilySize {
	if r.Capture == nil {
		return nil
	}
	return r.Capture.Families
}
