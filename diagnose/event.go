package diagnose

import (
	"fmt"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// EventKind says what happened. Its values are part of the JSON output.
type EventKind string

// The kinds of event.
const (
	// EventJump and EventDrop are sudden changes in the data, which is used memory less the buffers.
	EventJump EventKind = "memory-jump"
	EventDrop EventKind = "memory-drop"

	EventClientBuffers      EventKind = "client-buffers"
	EventReplicationBuffers EventKind = "replication-buffers"
	EventAOFBuffer          EventKind = "aof-buffer"

	EventEvictions EventKind = "evictions"
	// EventEvictionSurge is far more evictions than the server was making already.
	EventEvictionSurge EventKind = "eviction-surge"
	EventRefusedWrites EventKind = "refused-writes"
	EventFork          EventKind = "fork"

	EventRestart       EventKind = "restart"
	EventFailover      EventKind = "failover"
	EventLimitChanged  EventKind = "limit-changed"
	EventCountersReset EventKind = "counters-reset"
	// EventGap is a time without readings, from Before to At.
	EventGap EventKind = "gap"
)

// IsBuffer reports whether the kind is the swelling of some buffer.
func (k EventKind) IsBuffer() bool {
	return k == EventClientBuffers || k == EventReplicationBuffers || k == EventAOFBuffer
}

// Event is something that happened in a series. It began after Before and by At, and Until is the
// last reading that shows it.
type Event struct {
	Kind              EventKind
	Before, At, Until time.Time
	// Noticed is the reading at which it had grown enough to count, which can be later than At.
	Noticed time.Time
	// Underway is set when it may have begun before the series did, and Ongoing when it may outlast it.
	Underway, Ongoing bool
	// Bytes is the size of a jump or drop, the peak of a buffer, or the new limit.
	Bytes int64
	// Count is the keys evicted, the writes refused, or the forks.
	Count int64
	// Client held most of a buffer, at its largest. It is nil unless the clients were captured.
	Client *Client
	// Node names the server in the history of several.
	Node string
}

// String says what happened in a few words, with no time and no names.
func (e Event) String() string {
	bytes := units.Bytes(e.Bytes)
	switch e.Kind {
	case EventJump:
		return "data rose by " + bytes
	case EventDrop:
		return "data fell by " + bytes
	case EventClientBuffers:
		return "client buffers rose to " + bytes
	case EventReplicationBuffers:
		return "replication buffers rose to " + bytes
	case EventAOFBuffer:
		return "the AOF buffer rose to " + bytes
	case EventEvictions:
		return units.Plural(e.Count, "key") + " evicted"
	case EventEvictionSurge:
		return "a surge of " + units.Plural(e.Count, "eviction")
	case EventRefusedWrites:
		return units.Plural(e.Count, "write") + " refused"
	case EventFork:
		return units.Plural(e.Count, "fork")
	case EventRestart:
		return "the server restarted"
	case EventFailover:
		return "a failover"
	case EventCountersReset:
		return "the counters were reset"
	case EventGap:
		return "no readings for " + units.Seconds(e.At.Sub(e.Before).Seconds())
	case EventLimitChanged:
		if e.Bytes == 0 {
			return "the limit was removed"
		}
		return fmt.Sprintf("the limit was set to %s", bytes)
	}
	return string(e.Kind)
}
