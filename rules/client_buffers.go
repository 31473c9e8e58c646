package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/fix"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idClientBuffers = "client-buffers"

func init() {
	register(rule{
		id: idClientBuffers, topic: diagnose.TopicOverhead, triage: true, run: checkClientBuffers,
		summary: "Output or query buffers: slow subscribers, MONITOR, huge replies",
		needs:   needs{diagnose.NeedServer},
	})
}

var queuedReplies = threshold.New("client-buffers.queued-replies", 10_000, Number, "the replies queued for one client from which it is a warning, where their size is unknown")

func checkClientBuffers(p *pass) {
	c := p.Clients
	if !p.Memory.ClientsNormal.Known && !c.ListedBytes.Known && !c.MaxOutputBuffer.Known || !p.Memory.Used.Known {
		checkQueuedReplies(p)
		return
	}
	// INFO's own figure lags or leaves clients out, so the others count as far as there is memory for them.
	claimed := c.ListedBytes.Or(c.MaxOutputBuffer.Value + c.MaxInputBuffer.Value)
	if p.Memory.ClientsNormal.Known && !c.ListedBytes.Known {
		claimed = 0
	}
	for _, client := range c.Largest.Value {
		claimed -= client.TotalBytes - bufferBytes(client)
	}
	counted := p.Ledger.Bytes(diagnose.RowClients)
	bytes := max(counted, min(claimed, counted+p.Ledger.Bytes(diagnose.RowUnexplained)))
	finding := diagnose.Finding{
		Severity: p.SeverityOf(bytes), Title: "Client buffers hold " + units.Bytes(bytes), Bytes: diagnose.Known(bytes),
		Evidence: []string{fmt.Sprintf("Buffers%s are %s of used memory. They count against maxmemory, so keys are evicted or writes refused in their place.",
			prose.When(c.Connected.Known, " for "+units.Plural(c.Connected.Value, "connection")), units.Percent(p.ShareOfUsed(bytes)))},
		Explains: symptomsOfOverhead(p, bytes),
	}
	if bytes > counted {
		finding.Explains = append(finding.Explains, idUnexplainedMemory)
	}
	heavy := slices.DeleteFunc(slices.Clone(c.Largest.Value), func(client diagnose.Client) bool {
		return measure.IsReplica(client) || bufferBytes(client) < max(bytes/20, 256*kib)
	})
	for _, client := range heavy[:min(len(heavy), 3)] {
		finding.Evidence = append(finding.Evidence, describeClient(client))
	}
	finding.Evidence = append(finding.Evidence, bufferSoFar(p)...)
	switch {
	case len(heavy) > 0:
		worst := heavy[0]
		if worst.TotalBytes > bytes/2 {
			finding.Title = fmt.Sprintf("%s holds %s of buffers", clientRole(worst), units.Bytes(min(worst.TotalBytes, bytes)))
		}
		finding.Evidence = append(finding.Evidence, prose.When(worst.OutputBytes >= worst.QueryBytes, describeOutputLimit(p, outputClass(worst))))
		finding.Fixes = []diagnose.Fix{p.fix.Disconnect(worst), limitBuffer(p, worst), limitAllClients(p)}
	case c.Largest.Known:
		finding.Fixes = []diagnose.Fix{p.fix.ByHand("Open fewer connections", "No one client stands out: shrink the pools, or close idle connections with the timeout setting."), limitAllClients(p)}
	default:
		finding.Fixes = []diagnose.Fix{findClient(p), limitAllClients(p)}
	}
	p.Report(finding)
}

// bufferBytes leaves out what a client is charged for many subscriptions or watched keys.
func bufferBytes(c diagnose.Client) int64 {
	const many = 1000
	if c.Subscriptions+c.Watched >= many {
		return min(c.OutputBytes+c.QueryBytes, c.TotalBytes)
	}
	return c.TotalBytes
}

// checkQueuedReplies uses the only sign that old servers give, which is not a size.
func checkQueuedReplies(p *pass) {
	replies, known := p.Clients.LongestOutputList.Get()
	if !known {
		p.Skip("needs INFO memory with mem_clients_normal, or CLIENT LIST")
	} else if p.Reaches(replies, queuedReplies) {
		p.Report(diagnose.Finding{
			Severity: diagnose.Warning, Title: "One client has " + units.Count(replies) + " replies queued",
			Evidence: []string{fmt.Sprintf("client_longest_output_list is %d: a client, subscriber or replica is not reading what it is sent. INFO does not give the size.", replies)},
			Fixes:    []diagnose.Fix{findClient(p)},
		})
	}
}

func outputClass(c diagnose.Client) string {
	if strings.Contains(c.Flags, "P") {
		return "pubsub"
	}
	return "normal"
}

func clientRole(c diagnose.Client) string {
	switch {
	case strings.Contains(c.Flags, "O"):
		return "A MONITOR client"
	case strings.Contains(c.Flags, "P"):
		return "A slow subscriber"
	}
	return "One client"
}

func describeClient(c diagnose.Client) string {
	held := units.Bytes(c.OutputBytes) + " of output that it has not read"
	if c.OutputBytes < bufferBytes(c)/2 {
		held = units.Bytes(bufferBytes(c)-c.OutputBytes) + " of requests" + prose.When(c.Queued > 1, ", with "+units.Plural(c.Queued, "command")+" queued in a MULTI that has had no EXEC")
	}
	return fmt.Sprintf("Client %s holds %s (last command %s, idle %s).", prose.Client(c), held, units.Name(c.LastCommand), units.Seconds(float64(c.IdleSeconds)))
}

// outputLimit returns the hard limit on a class's output buffers, where 0 is none.
func outputLimit(p *pass, class string) (int64, bool) {
	words := strings.Fields(strings.ReplaceAll(p.Settings.OutputBufferLimit.Value, "slave", "replica"))
	i := slices.Index(words, class)
	if i < 0 || i+1 == len(words) {
		return 0, false
	}
	limit, err := units.ParseBytes(words[i+1])
	return limit, err == nil
}

func describeOutputLimit(p *pass, class string) string {
	limit, known := outputLimit(p, class)
	if known && limit == 0 {
		return "client-output-buffer-limit sets no limit for the " + class + " class."
	}
	return prose.When(known, fmt.Sprintf("client-output-buffer-limit lets the %s class reach %s.", class, units.Bytes(limit)))
}

// limitOutput caps a class's output buffers, unless they are capped as tightly already.
func limitOutput(p *pass, class string, hard int64, cost string) diagnose.Fix {
	if limit, _ := outputLimit(p, class); limit > 0 && limit <= hard {
		return diagnose.Fix{}
	}
	// Servers before 5.0 know the class only by its old name, which later ones still take.
	name := class
	if class == "replica" && !p.Source.Release().AtLeast(5, 0) {
		name = "slave"
	}
	return p.fix.Set("client-output-buffer-limit", fmt.Sprintf("%s %s %s 60", name, fix.ConfigSize(hard), fix.ConfigSize(hard/4)), cost)
}

func limitBuffer(p *pass, c diagnose.Client) diagnose.Fix {
	hard := int64(4 * mib)
	for hard < min(c.TotalBytes/4, 256*mib) {
		hard *= 2
	}
	if c.OutputBytes < bufferBytes(c)/2 {
		return p.fix.Set("client-query-buffer-limit", fix.ConfigSize(hard), "A client that sends more than that at once is disconnected.")
	}
	return limitOutput(p, outputClass(c), hard, "A client that falls further behind, or asks for a larger reply, is disconnected.")
}

func limitAllClients(p *pass) diagnose.Fix {
	if p.Settings.MaxMemory.Value == 0 || p.Settings.MaxMemoryClients.Or("0") != "0" {
		return diagnose.Fix{}
	}
	return p.fix.Set("maxmemory-clients", "10%", "The largest clients are disconnected whenever all together pass a tenth of maxmemory.")
}

func findClient(p *pass) diagnose.Fix {
	return p.fix.Inspect("Find the client in CLIENT LIST", "Look for a large omem or qbuf. Flag O is MONITOR, P a subscriber and S a replica.", p.fix.Command("CLIENT", "LIST"))
}
