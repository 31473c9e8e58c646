package rules

import (
	"cmp"
	"fmt"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idSwap = "swap"

func init() {
	register(rule{
		id: idSwap, topic: diagnose.TopicOverhead, triage: true, run: checkSwap,
		summary: "Memory that is in use but not resident",
		needs:   needs{diagnose.NeedServer, diagnose.NeedRSS},
	})
}

var (
	swapShare = threshold.New("swap.share", 0.3, Share, "the share of used memory that must be missing from RSS")
	swapBytes = threshold.New("swap.bytes", 32*mib, Bytes, "the size that must be missing from RSS")
)

func checkSwap(p *pass) {
	m, c := p.Memory, p.Clients
	// A server reads its RSS and its allocator only ten times a second, so after a burst both lag behind used_memory.
	missing := min(p.Used(), cmp.Or(m.Allocated.Value, p.Used())) - m.RSS.Value
	// Memory that was allocated and never written is not resident either.
	untouched := untouchedBacklog(p) + max(m.ClientsNormal.Value, c.ListedBytes.Value, c.MaxInputBuffer.Value)
	bytes := missing - untouched
	if m.RSS.Value <= 0 || !p.Reaches(bytes, swapBytes) || p.ShareOfUsed(bytes) < p.Threshold(swapShare) {
		return
	}
	finding := diagnose.Finding{
		Severity: diagnose.Warning, Title: units.Bytes(bytes) + " may be in swap", Bytes: diagnose.Known(bytes),
		Evidence: []string{
			fmt.Sprintf("Only %s of the %s in use is resident. Reading a swapped key stalls every client.", units.Bytes(m.RSS.Value), units.Bytes(p.Used())),
			"The replication backlog and client buffers, which can be allocated and untouched, explain at most " + units.Bytes(untouched) + " of the gap.",
		},
		Fixes: []diagnose.Fix{
			p.fix.Inspect("Confirm it on the server's host", "VmSwap is the memory that a process has in swap.",
				`for pid in $(pgrep -x 'redis-server|valkey-server'); do grep -H VmSwap "/proc/$pid/status"; done`),
			p.fix.ByHand("Free memory on the host, or move to a larger one", "Pages come back as they are used. A lower maxmemory also works, but evicting swapped keys is slow."),
		},
	}
	if !m.Backlog.Known && !p.Replication.BacklogActive.Known || !m.ClientsNormal.Known && !c.ListedBytes.Known {
		finding.Severity, finding.Title = diagnose.Info, "RSS is far below used memory"
		finding.Evidence[1] = "A replication backlog or query buffer that is allocated and untouched looks the same as swap, and the fields that would tell are missing."
		finding.Fixes = finding.Fixes[:1]
	}
	p.Report(finding)
}
