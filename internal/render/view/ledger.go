package view

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

var rowMeanings = map[string]string{
	diagnose.RowKeys:          "names, values and their table entries",
	diagnose.RowExpiredKeys:   "past their TTL, not yet freed",
	diagnose.RowKeyTables:     "the tables that index keys and TTLs",
	diagnose.RowClients:       "queries in and replies out",
	diagnose.RowReplication:   "the backlog and replicas' output",
	diagnose.RowAOF:           "writes on their way to disk",
	diagnose.RowScripts:       "cached scripts and functions",
	diagnose.RowClusterLinks:  "the cluster bus",
	diagnose.RowTracking:      "client-side caching state",
	diagnose.RowSubscriptions: "channels and patterns, estimated",
	diagnose.RowWatchedKeys:   "WATCH's bookkeeping, estimated",
	diagnose.RowSlowLog:       "commands with their arguments",
	diagnose.RowCommandStats:  "a latency histogram per command",
	diagnose.RowStartup:       "an empty server",
	diagnose.RowUnexplained:   "no owner found",
	diagnose.RowUntracked:     "allocated outside used_memory",
	diagnose.RowFragmentation: "holes in allocator pages",
	diagnose.RowRetained:      "free pages not given back",
	diagnose.RowProcess:       "code, stacks and other mappings",
}

func ownerMeaning(r *diagnose.Report, name string) string {
	keyspace, summary := r.Evidence.Keyspace, r.Evidence.KeySummary
	keys, _ := r.Evidence.KeyCounts()
	switch {
	case name == diagnose.RowKeys && keyspace != nil && !keyspace.Bytes.Exact():
		return remark("estimated from a sample", margin(keyspace.Bytes))
	case name == diagnose.RowKeys && keyspace == nil:
		return "as redis-cli or INFO sums them up"
	case name == diagnose.RowUnexplained && keyspace == nil && summary.Bytes().Known && !summary.Partial:
		return "error in the keys' sizes, or no owner found"
	case name != diagnose.RowUnexplained || keys == diagnose.Known[int64](0) || keyspace != nil && keyspace.Exact:
		return rowMeanings[name]
	case keyspace != nil:
		return "sampling error, or no owner found"
	case r.Finding("client-buffers") != nil || r.Finding("unexplained-memory") != nil:
		return "not broken down by this source"
	}
	if summary != nil {
		return "mostly keys whose memory is not given"
	}
	return "mostly keys, which were not looked at"
}

func rssMeaning(row diagnose.Row) string {
	switch {
	case row.Name == diagnose.RowUnexplained:
		return "the allocator's figures are missing"
	case row.Bytes > 0:
		return rowMeanings[row.Name]
	case row.Name == diagnose.RowProcess:
		return "pages never touched, or swapped out"
	}
	return "the allocator's figures lag behind"
}

// Ledger lists the owners of used_memory, their total, and the steps from there to RSS.
func Ledger(r *diagnose.Report) *Table {
	t := &Table{Title: "Where the memory is", Obvious: true, Columns: []Column{{"Held by", Label}, {"Memory", Number}, {"Share", Number}, {"", Bar}, {"What it is", Words}}}
	e, used := r.Evidence, r.Evidence.Memory.Used.Value
	if len(r.Ledger.Entries) == 0 {
		t.Note = "Unknown: the source does not give used_memory."
		return t
	}
	for _, row := range r.Ledger.Entries {
		t.add(text(row.Name), number(row.Bytes, units.Bytes), percent(row.Bytes, used), bar(row.Bytes, used), text(ownerMeaning(r, row.Name)).toned(Muted))
	}
	t.add(text("used_memory").toned(Strong), number(used, units.Bytes).toned(Strong), blank, blank, text(usedMeaning(e)).toned(Muted))
	if len(r.Ledger.ToRSS) == 0 {
		return t
	}
	for _, row := range r.Ledger.ToRSS {
		if row.Name == diagnose.RowUsedMemory || row.Bytes == 0 {
			continue
		}
		t.add(text(row.Name), number(row.Bytes, signed(units.Bytes)), blank, blank, text(rssMeaning(row)).toned(Muted))
	}
	t.add(text("RSS").toned(Strong), maybe(e.Memory.RSS, units.Bytes).toned(Strong), blank, blank, text("what the operating system sees").toned(Muted))
	return t
}

func usedMeaning(e *diagnose.Evidence) string {
	if e.AtRest() {
		return "modelled: what loading the keys adds"
	}
	var full, peak string
	if share, known := e.Fullness().Get(); known {
		full = units.Percent(share) + " of maxmemory"
	}
	if e.Memory.Peak.Known {
		peak = "peak " + units.Bytes(e.Memory.Peak.Value)
	}
	return joined(", ", full, peak)
}

// Activity tells how keys leave; it has no rows when the source has no counters.
func Activity(e *diagnose.Evidence) *Table {
	t := &Table{
		Title:   "How keys leave",
		Columns: []Column{{"", Label}, {"Expired", Number}, {"Evicted", Number}, {"Refused writes", Number}, {"Hit ratio", Number}},
	}
	if policy, known := e.Settings.Policy.Get(); known {
		t.Title = remark(t.Title, string(policy))
	}
	c, rates := e.Lookups(), e.Rates
	if c.Expired.Known || c.Evicted.Known || c.RejectedWrites.Known || c.Hits.Known {
		label := "Since start"
		if uptime, known := e.Process.UptimeSeconds.Get(); known {
			label = remark(label, units.Seconds(float64(uptime)))
		}
		t.add(text(label), maybe(c.Expired, units.Count), maybe(c.Evicted, units.Count), alarm(maybe(c.RejectedWrites, units.Count)),
			hitRatio(c.HitRatio(), c.Hits.Known && c.Misses.Known))
	}
	if rates.Seconds > 0 {
		t.add(text(remark("Now", "over "+units.Seconds(rates.Seconds))), maybe(rates.Expired, perSecond), maybe(rates.Evicted, perSecond),
			alarm(maybe(rates.RejectedWrites, perSecond)), hitRatio(rates.HitRatio(), rates.Hits.Known && rates.Misses.Known))
	}
	return t
}

// alarm marks a figure that should be zero.
func alarm(c Cell) Cell {
	if c.Value.Value > 0 {
		c.Tone = Bad
	}
	return c
}

func hitRatio(ratio diagnose.Maybe[float64], counted bool) Cell {
	if counted && !ratio.Known {
		return text("no reads").toned(Muted)
	}
	return maybe(ratio, units.Percent)
}

// Nodes gives a line for each node; it has no rows for a single server.
func Nodes(r *diagnose.Report) *Table {
	t := &Table{Title: "Nodes", Columns: []Column{
		{"Node", Name}, {"Status", Label}, {"Used", Number}, {"Limit", Number}, {"Full", Number}, {"Keys", Number}, {"Evicted", Number}, {"Policy", Label},
	}}
	for _, node := range r.Nodes {
		e := node.Evidence
		if e.Unreachable != "" {
			t.add(text(e.Source.Name), Cell{"unreachable", Bad, diagnose.Known(float64(diagnose.Critical))}, unknown, unknown, unknown, unknown, unknown, unknown)
			continue
		}
		status, policy, full := NodeStatus(r, node), unknown, blank
		if e.Settings.Policy.Known {
			policy = text(string(e.Settings.Policy.Value))
		}
		if share, known := e.Fullness().Get(); known {
			full = number(share, units.Percent)
		}
		keys, _ := e.KeyCounts()
		t.add(text(e.Source.Name), Cell{status.String(), SeverityTone(status), diagnose.Known(float64(status))}, maybe(e.Memory.Used, units.Bytes),
			maybe(e.Settings.MaxMemory, limit), full, maybe(keys, units.Count), maybe(e.Rates.Evicted, perSecond), policy)
	}
	t.dropSilentColumns()
	return t
}

// NodeStatus is a node's own status, raised by any finding about the fleet that names it first.
func NodeStatus(r, node *diagnose.Report) diagnose.Severity {
	status := node.Status
	for i := range r.Findings {
		if r.NodeOf(&r.Findings[i]) == node {
			status = max(status, r.Findings[i].Severity)
		}
	}
	return status
}

func limit(bytes int64) string {
	if bytes == 0 {
		return "none"
	}
	return units.Bytes(bytes)
}
