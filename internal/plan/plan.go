// Package plan is the file in which rmemdiag hands a fix to rmemfix. It reaches no server.
package plan

import (
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// The plan's format. Its JSON names never change. A reader refuses a field that it does not know, since
// that could narrow what is to be touched.
const (
	format  = "rmemdiag-plan"
	version = 1
)

// Plan is one fix for one server, or for the shards of one dataset. It holds no credentials.
type Plan struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Created time.Time `json:"created"`
	Summary string    `json:"summary"`
	// Finding is nil for a change that the user simulated.
	Finding    *Finding         `json:"finding,omitempty"`
	Server     Server           `json:"server"`
	Changes    []Change         `json:"changes"`
	Verdict    diagnose.Verdict `json:"verdict"`
	Outcome    string           `json:"outcome,omitempty"`
	Conditions []string         `json:"conditions"`
	Loses      []Loss           `json:"loses"`
	Prediction Prediction       `json:"prediction"`
	Recheck    Recheck          `json:"recheck,omitzero"`
}

// Finding is what the plan is to end.
type Finding struct {
	Rule     string            `json:"rule"`
	Severity diagnose.Severity `json:"severity"`
	Title    string            `json:"title"`
	Families []string          `json:"families,omitempty"`
}

// Server is what the plan was made from.
type Server struct {
	Name    string              `json:"name"`
	Source  diagnose.SourceKind `json:"source"`
	Cluster bool                `json:"cluster,omitempty"`
	// Keys counts all the keys, by which a server is told from another when the plan comes from a file.
	Keys           diagnose.Maybe[int64] `json:"keys,omitzero"`
	RefusingWrites bool                  `json:"refusing_writes,omitempty"`
	// Nodes is empty where the source does not say which server it is, as a dump does not.
	Nodes []Node `json:"nodes,omitempty"`
}

// Node identifies one server, or one shard.
type Node struct {
	Name string `json:"name"`
	// Address is a URL without user or password. It is empty if the server has to be named.
	Address       string `json:"address,omitempty"`
	RunID         string `json:"run_id,omitempty"`
	ReplicationID string `json:"replication_id,omitempty"`
	ClusterID     string `json:"cluster_id,omitempty"`
}

// Change is one step. Its Kind says which other fields it uses.
type Change struct {
	Kind diagnose.ChangeKind `json:"kind"`

	Setting string `json:"setting,omitempty"`
	Value   string `json:"value,omitempty"`
	// From is the value that the setting had, where that is known.
	From string `json:"from,omitempty"`
	// Node, if set, is the name of the only node that the setting is for.
	Node string `json:"node,omitempty"`
	// Instead holds the commands or steps by which a hosted service takes the setting.
	Instead []string `json:"instead,omitempty"`

	// The change is to Key, or else to the keys that match Pattern and none of Spare. They must be of
	// the Type, if there is one. Inferred says that Pattern stands for one family, so that rare keys of
	// another shape, which a sample can miss, are spared too.
	Pattern   diagnose.Name                 `json:"pattern,omitempty"`
	Inferred  bool                          `json:"inferred,omitempty"`
	Spare     []diagnose.Name               `json:"spare,omitempty"`
	Key       diagnose.Maybe[diagnose.Name] `json:"key,omitzero"`
	Type      string                        `json:"type,omitempty"`
	Databases []int                         `json:"databases,omitempty"`

	// Seconds is a TTL, the most jitter, or an idle time. A new TTL is up to JitterSeconds shorter.
	Seconds       int64 `json:"seconds,omitempty"`
	JitterSeconds int64 `json:"jitter_seconds,omitempty"`

	// Link says how members name keys, and ListedIn names the collections that can list an orphan.
	Link     diagnose.Link   `json:"link,omitzero"`
	ListedIn []diagnose.Name `json:"listed_in,omitempty"`

	// Group is a consumer group, which is dropped only if it has been given nothing after DeliveredMillis.
	Group           diagnose.Name         `json:"group,omitempty"`
	DeliveredMillis diagnose.Maybe[int64] `json:"delivered_ms,omitzero"`
	// Keep is the fewest entries to leave in a stream. NeedsGroup spares a stream that has no group.
	Keep       int64 `json:"keep,omitempty"`
	NeedsGroup bool  `json:"needs_group,omitempty"`

	// Keys is how many keys the change should touch, of the FamilyKeys that it looks at.
	Keys       diagnose.Estimate `json:"keys,omitzero"`
	FamilyKeys diagnose.Estimate `json:"family_keys,omitzero"`
}

// Loss is data that the plan deletes, or lets expire or be evicted.
type Loss struct {
	Pattern string        `json:"pattern"`
	Role    diagnose.Role `json:"role"`
	diagnose.Tally
}

// Prediction is what the server should do once the plan is applied.
type Prediction struct {
	// Node, if set, is the name of the one node that the figures are for.
	Node   string                `json:"node,omitempty"`
	Before diagnose.Maybe[int64] `json:"used_memory_before,omitzero"`
	// Memory is used_memory at even steps, from when the change is made until Seconds later. Past
	// that, and without a second figure, the last one stands.
	Memory  []int64 `json:"used_memory,omitempty"`
	Seconds int64   `json:"seconds,omitempty"`
	// Replayed is set when the figures allow for traffic.
	Replayed      bool                    `json:"replayed,omitempty"`
	HitRatio      diagnose.Maybe[float64] `json:"hit_ratio,omitzero"`
	RefusesWrites diagnose.Maybe[bool]    `json:"refuses_writes,omitzero"`
}

// Recheck is what a later check needs, to judge the server as this one did.
type Recheck struct {
	Assume      []string `json:"assume,omitempty"`
	Config      string   `json:"config,omitempty"`
	ReadMembers bool     `json:"read_members,omitempty"`
}
