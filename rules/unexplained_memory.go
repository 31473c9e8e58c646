package rules

import (
	"fmt"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idUnexplainedMemory = "unexplained-memory"

func init() {
	register(rule{
		id: idUnexplainedMemory, topic: diagnose.TopicOverhead, triage: true, run: checkUnexplainedMemory,
		summary: "Bytes that neither keys nor buffers account for",
		needs:   needs{diagnose.NeedServer, diagnose.NeedMemory},
	})
}

var (
	unexplainedShare = threshold.New("unexplained-memory.share", 0.05, Share, "the share of used memory that may go unexplained, beyond the sampling error")
	unexplainedBytes = threshold.New("unexplained-memory.bytes", 4*mib, Bytes, "the size that may go unexplained")
)

func checkUnexplainedMemory(p *pass) {
	listed := p.Keyspace == nil && p.Databases.Known && p.KeySummary.Bytes().Known && !p.KeySummary.Partial
	if !p.KeysAccounted() && !listed {
		if p.KeysHidden() {
			p.Skip("many keys were out of reach: run as a user who may read every key and database")
		} else if p.Require(diagnose.NeedKeys) {
			p.Skip("the sizes of keys could not be measured")
		}
		return
	}
	if p.Keyspace != nil && p.Keyspace.SearchSeconds > 0 && p.Reaches(p.Ledger.Bytes(diagnose.RowUnexplained), unexplainedBytes) {
		p.Report(likelyGiantFinding(p))
		return
	}
	// Keys that came or went while they were looked at leave the two sides of the ledger apart.
	sure := p.UnexplainedBeyondError() - int64(max(-p.Rates.UsedMemory.Value, 0)*p.Footprint.Seconds)
	// A module counts what it asks for, and not what the allocator adds.
	reported := fieldInsideUsed(p).Bytes
	sure -= reported + reported/4
	if listed {
		// redis-cli judges a collection by five of its elements, so its total can be far off.
		sure -= p.Ledger.Bytes(diagnose.RowKeys)
	}
	if !p.Reaches(sure, unexplainedBytes) || p.ShareOfUsed(sure) < p.Threshold(unexplainedShare) {
		return
	}
	bytes := p.Ledger.Bytes(diagnose.RowUnexplained) - reported
	keys, _ := p.KeyCounts()
	finding := diagnose.Finding{
		Severity: p.SeverityOf(sure), Title: units.Bytes(bytes) + " is not accounted for", Bytes: diagnose.Known(bytes),
		Evidence: []string{
			fmt.Sprintf("%s of used memory belongs to no key, buffer or table that was measured.", units.Percent(p.ShareOfUsed(bytes))),
			prose.When(keys.Known && keys.Value == 0, "The server has no keys. What it calls its dataset is only what is left when known overhead is taken off."),
		},
		Explains: []string{idSwap},
	}
	if p.ShareOfUsed(sure) >= p.Threshold(threshold.CauseShare) {
		finding.Explains = append(finding.Explains, idMemoryFull)
	}
	if k := p.Keyspace; k != nil && !k.Exact {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("Only %s of %s were measured, so a few very large ones may have been missed.", units.Count(k.Sampled), units.Plural(keys.Value, "key")))
		finding.Fixes = append(finding.Fixes, p.fix.ByHand("Run again with --full, or on an RDB file", "--full measures every key, at a paced rate. A file costs the server nothing."))
	}
	if open := clientWithMost(p, func(c diagnose.Client) int64 { return c.Queued }); open.Queued >= 1000 && !p.Source.Release().AtLeast(7, 0) {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("Client %s has %s queued in a MULTI that has had no EXEC. This version counts them nowhere.", prose.Client(open), units.Plural(open.Queued, "command")))
		finding.Fixes = append(finding.Fixes, p.fix.Disconnect(open))
	}
	if p.Source.Cluster && !p.Memory.ClusterLinks.Known && p.UseOf("publish").Calls > 0 {
		finding.Evidence = append(finding.Evidence, describeBroadcasts(p)+" This version counts cluster link buffers nowhere.")
	}
	if !p.Clients.Largest.Known {
		finding.Evidence = append(finding.Evidence, "Older servers leave MONITOR clients and some slow readers out of their client figures.")
		finding.Fixes = append(finding.Fixes, findClient(p))
	}
	finding.Fixes = append(finding.Fixes, p.fix.Inspect("Look at modules and the slow log",
		"Module data such as search indexes, and slow log entries, are in used_memory, but in no key or buffer.",
		p.fix.Command("INFO", "everything"), p.fix.Command("SLOWLOG", "LEN")))
	p.Report(finding)
}

// likelyGiantFinding is only information, since nothing has been seen yet.
func likelyGiantFinding(p *pass) diagnose.Finding {
	k, bytes := p.Keyspace, p.Ledger.Bytes(diagnose.RowUnexplained)
	return diagnose.Finding{
		Severity: diagnose.Info, Title: "A giant key is likely: " + units.Bytes(bytes) + " is not accounted for", Bytes: diagnose.Known(bytes),
		Evidence: []string{
			fmt.Sprintf("The keys that were sampled leave %s of used memory without an owner. A sample misses a few very large keys.", units.Percent(p.ShareOfUsed(bytes))),
			fmt.Sprintf("The budget ended during the search. Finding them takes up to about %s.", units.Seconds(float64(k.SearchSeconds))),
		},
		Fixes: []diagnose.Fix{
			p.fix.ByHand("Run again with "+units.BudgetFlag(k.SearchSeconds), "The search then asks every key's size, at a paced rate."),
			p.fix.ByHand("Check an RDB file", "A file costs the server nothing."),
		},
	}
}
