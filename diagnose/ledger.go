package diagnose

import (
	"slices"
	"strings"
)

// The names of ledger rows. A row that is zero or unknown is left out, but for RowUnexplained.
const (
	RowKeys          = "keys"
	RowExpiredKeys   = "expired-keys"
	RowKeyTables     = "key-tables"
	RowClients       = "client-buffers"
	RowReplication   = "replication-buffers"
	RowAOF           = "aof-buffer"
	RowScripts       = "scripts"
	RowClusterLinks  = "cluster-links"
	RowTracking      = "tracking-table"
	RowSubscriptions = "subscriptions"
	RowWatchedKeys   = "watched-keys"
	RowSlowLog       = "slow-log"
	RowCommandStats  = "command-statistics"
	RowStartup       = "startup"
	RowUnexplained   = "unexplained"
	// RowOtherKeys is all that is left when only a part of the keys was looked at.
	RowOtherKeys = "other-keys"

	RowUsedMemory    = "used-memory"
	RowUntracked     = "untracked-allocations"
	RowFragmentation = "fragmentation"
	RowRetained      = "retained-pages"
	RowProcess       = "process-overhead"
)

// Row is one owner of memory.
type Row struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// Ledger gives every byte an owner.
type Ledger struct {
	// Entries sum exactly to used_memory and none is negative. Empty when used_memory is unknown.
	Entries []Row
	// ToRSS starts with used_memory and sums exactly to RSS. A row is negative where allocated
	// memory is not resident. Empty when RSS is unknown.
	ToRSS []Row
}

// Bytes returns the size of a row of either list; 0 when it is absent.
func (l Ledger) Bytes(name string) int64 {
	for _, row := range slices.Concat(l.Entries, l.ToRSS) {
		if row.Name == name {
			return row.Bytes
		}
	}
	return 0
}

// NewLedger accounts for the evidence's used_memory and RSS.
func NewLedger(e *Evidence) Ledger {
	if !e.Memory.Used.Known {
		return Ledger{}
	}
	return Ledger{Entries: usedRows(e), ToRSS: rssRows(e)}
}

// The tracking table is in no INFO field. These are its costs per tracked key and per client id.
const trackedKeyBytes, trackedItemBytes = 64, 40

// keyEntryBytes is the part of each key that both MEMORY USAGE and the key tables count.
const keyEntryBytes = 40

// These are in no INFO field either. They were measured with names of 26 bytes, and are within a fifth on every release.
const channelBytes, watchedKeyBytes = 220, 220

// subscriptionBytes is the first subscription to each channel and pattern, and the further ones, which cost less.
func subscriptionBytes(e *Evidence) int64 {
	c, most := &e.Clients, e.Memory.Used.Value
	names := min(c.Channels.Value+c.ShardChannels.Value+c.Patterns.Value, most)
	further := int64(116)
	if r := e.Source.Release(); r.IsValkey() && r.AtLeast(8, 1) {
		further = 14
	} else if r.AtLeast(7, 4) {
		further = 44
	}
	return names*channelBytes + min(max(c.Subscriptions.Value-names, 0), most)*further
}

// chargedToClients is the part of subscriptions and watched keys that servers from 7.0 count with the clients' buffers.
func chargedToClients(e *Evidence, subscriptions, watched int64) int64 {
	if e.Source.Release().Before(7, 0) {
		return 0
	}
	perSubscription := int64(42)
	if r := e.Source.Release(); r.IsValkey() && r.AtLeast(8, 1) {
		perSubscription = 14
	}
	return max(subscriptions/channelBytes, min(e.Clients.Subscriptions.Value, subscriptions))*perSubscription + watched/3
}

// otherOverheadBytes is the buffers that later releases add to used_memory_overhead, such as a replica's for a full sync.
func otherOverheadBytes(e *Evidence) (bytes int64) {
	for _, field := range e.OtherMemory {
		if strings.HasPrefix(field.Name, "mem_") {
			bytes += field.Bytes
		}
	}
	return bytes
}

// unsharedTableBytes is the part of nearly empty tables that is more than their keys are ever charged.
func unsharedTableBytes(e *Evidence) int64 {
	const mostPerEntry = 256 + keyEntryBytes
	keys, withTTL := e.KeyCounts()
	if !withTTL.Known {
		return 0
	}
	return e.Memory.KeyTables.Value - min(keys.Value+withTTL.Value, e.Memory.KeyTables.Value)*mostPerEntry
}

func usedRows(e *Evidence) []Row {
	m := &e.Memory
	left := m.Used.Value
	claimed := map[string]int64{}
	// Figures overlap and estimates overshoot, so the surest claims are served first.
	claim := func(name string, bytes int64) {
		bytes = min(max(bytes, 0), left)
		claimed[name] += bytes
		left -= bytes
	}
	claim(RowStartup, m.Startup.Value)
	claim(RowReplication, replicationBytes(e))
	claim(RowAOF, m.AOFBuffer.Value)
	claim(RowScripts, m.Scripts.Value+max(scriptVMBytes(e)-emptyVMBytes, 0))
	claim(RowClusterLinks, m.ClusterLinks.Value)

	subscriptions, watched := subscriptionBytes(e), min(e.Clients.WatchedKeys.Value, m.Used.Value)*watchedKeyBytes
	clients := max(m.ClientsNormal.Value, uncountedClientBytes(e))
	charged := min(clients, chargedToClients(e, subscriptions, watched))
	clients -= charged
	// Valkey charges clients for replies that it has not copied; such a figure exceeds what is left.
	if clients <= left {
		claim(RowClients, clients)
	}
	if keyspace := e.Keyspace; keyspace != nil {
		claim(RowKeys, keyspace.Bytes.Value)
		claim(RowExpiredKeys, keyspace.ExpiredBytes.Value.Value)
		claim(RowKeyTables, unsharedTableBytes(e))
	} else {
		tables := m.KeyTables.Value
		// The rest of the overhead is the tables only if its other parts are all known.
		if !m.KeyTables.Known && m.Overhead.Known && m.ClientsNormal.Known && m.Startup.Known && m.AOFBuffer.Known {
			tables = m.Overhead.Value - (m.Used.Value - left) - charged - (clients - claimed[RowClients]) - otherOverheadBytes(e)
		}
		if bytes, known := e.KeySummary.Bytes().Get(); known {
			claim(RowKeyTables, tables-min(e.KeySummary.Keys, tables)*keyEntryBytes)
			claim(RowKeys, bytes)
		} else {
			claim(RowKeyTables, tables)
		}
	}
	claim(RowClients, clients-claimed[RowClients])
	claim(RowTracking, e.Clients.TrackedKeys.Value*trackedKeyBytes+e.Clients.TrackedItems.Value*trackedItemBytes)
	claim(RowSubscriptions, subscriptions)
	claim(RowWatchedKeys, watched)
	claim(RowSlowLog, m.SlowLogBytes.Value)
	claim(RowCommandStats, latencyHistogramBytes(e))

	var rows []Row
	for _, name := range []string{RowKeys, RowExpiredKeys, RowKeyTables, RowClients, RowReplication, RowAOF, RowScripts, RowClusterLinks, RowTracking, RowSubscriptions, RowWatchedKeys, RowSlowLog, RowCommandStats, RowStartup} {
		if claimed[name] > 0 {
			rows = append(rows, Row{name, claimed[name]})
		}
	}
	if e.Keyspace != nil && e.Keyspace.Part != "" {
		rows, left = append(rows, Row{RowOtherKeys, left}), 0
	}
	return append(rows, Row{RowUnexplained, left})
}

// emptyVMBytes is what Lua takes before any script runs, which the startup memory includes.
const emptyVMBytes = 64 << 10

// scriptVMBytes is the part of Lua's memory that is inside used_memory, as all of it is from Redis 7.4.
func scriptVMBytes(e *Evidence) int64 {
	if r := e.Source.Release(); !e.Memory.ScriptVMs.Known && !r.IsValkey() && r.AtLeast(7, 4) {
		return e.Memory.Lua.Value + e.Memory.FunctionVMs.Value
	}
	return e.Memory.ScriptVMs.Value
}

// latencyHistogramBytes is what servers from 7.0 keep for every command that was ever called, unless
// latency-tracking is off. INFO counts it as dataset, where it can be a third of a small server.
func latencyHistogramBytes(e *Evidence) (bytes int64) {
	const histogramBytes = 24688
	for _, command := range e.Commands.Value {
		if command.Calls > 0 && !command.Untimed && e.Source.Release().AtLeast(7, 0) {
			bytes += histogramBytes
		}
	}
	return bytes
}

func replicationBytes(e *Evidence) int64 {
	backlog := e.Memory.Backlog
	if !backlog.Known && e.Replication.BacklogActive.Value == 1 {
		backlog = e.Replication.BacklogSize
		// From 7.0 it is allocated as it fills.
		if used := e.Replication.BacklogUsed; used.Known && e.Source.Release().AtLeast(7, 0) {
			backlog = used
		}
	}
	return backlog.Value + e.Memory.ClientsReplica.Value
}

// uncountedClientBytes is CLIENT LIST's total where INFO's own figure cannot be relied on: it is
// absent, or it lags or leaves out a client, as older servers do with MONITOR.
func uncountedClientBytes(e *Evidence) int64 {
	if e.Memory.ClientsNormal.Known && e.Source.Release().AtLeast(7, 0) {
		return 0
	}
	return e.Clients.ListedBytes.Value
}

func rssRows(e *Evidence) []Row {
	m := &e.Memory
	if !m.RSS.Known {
		return nil
	}
	if !e.HasAllocatorFigures() || !m.Allocated.Known || !m.Active.Known || !m.Resident.Known {
		return []Row{{RowUsedMemory, m.Used.Value}, {RowUnexplained, m.RSS.Value - m.Used.Value}}
	}
	return []Row{
		{RowUsedMemory, m.Used.Value},
		{RowUntracked, m.Allocated.Value - m.Used.Value},
		{RowFragmentation, m.Active.Value - m.Allocated.Value},
		{RowRetained, m.Resident.Value - m.Active.Value},
		{RowProcess, m.RSS.Value - m.Resident.Value},
	}
}

func sumLedgers(nodes []*Report) Ledger {
	var sum Ledger
	allHaveRSS := true
	for _, node := range nodes {
		if node.Evidence.Unreachable == "" {
			sum.Entries = addRows(sum.Entries, node.Ledger.Entries)
			sum.ToRSS = addRows(sum.ToRSS, node.Ledger.ToRSS)
			allHaveRSS = allHaveRSS && len(node.Ledger.ToRSS) > 0
			if len(node.Ledger.Entries) == 0 {
				return Ledger{}
			}
		}
	}
	if !allHaveRSS {
		sum.ToRSS = nil
	}
	return sum
}

func addRows(sum, rows []Row) []Row {
	for at, row := range rows {
		if i := slices.IndexFunc(sum, func(r Row) bool { return r.Name == row.Name }); i >= 0 {
			sum[i].Bytes += row.Bytes
		} else {
			sum = slices.Insert(sum, min(at, len(sum)), row)
		}
	}
	return sum
}
