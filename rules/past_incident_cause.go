package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

// describeCause gives the cause as a clause for the title and as a sentence, with its fixes.
func describeCause(p *pass, in *diagnose.Incident) (clause, sentence string, fixes []diagnose.Fix) {
	c, intruder := in.Cause, intruderName(in.Intruders)
	switch {
	case c == nil && intruder != "":
		return intruder + " took the room", describeIntruders(in.Intruders), []diagnose.Fix{findWriter(p, intruder), p.fix.RaiseLimit()}
	case c == nil && in.LostBytes > in.Bytes/10:
		return "", "Memory then fell well below the limit, so something other than keys had taken the room and left. That is usually a client's buffer; these readings do not show it.",
			[]diagnose.Fix{limitAllClients(p), watchNextTime(p)}
	case c == nil:
		return "memory reached the limit", "", []diagnose.Fix{p.fix.RaiseLimit()}
	case c.Kind.IsBuffer():
		return describeBuffer(p, c)
	case c.Kind == diagnose.EventLimitChanged:
		return "the limit was lowered", "maxmemory was set to " + units.Bytes(c.Bytes) + ", below what was in use.", nil
	}
	return cmp.Or(intruder, "a jump of "+units.Bytes(c.Bytes)) + " filled the server",
		prose.Sentences(fmt.Sprintf("The data rose by %s %s.", units.Bytes(c.Bytes), lasted(p, c)), describeIntruders(in.Intruders)),
		[]diagnose.Fix{findWriter(p, intruder), p.fix.RaiseLimit()}
}

func lasted(p *pass, e *diagnose.Event) string {
	if e.Until.Equal(e.At) {
		return "at " + p.History.Clock(e.At)
	}
	return fmt.Sprintf("from %s to %s", p.History.Clock(e.At), p.History.Clock(e.Until))
}

// intruderName is empty where the readings hold no families.
func intruderName(in diagnose.Intruders) string {
	switch {
	case in.BigKey != nil:
		return units.Name(in.BigKey.Name)
	case len(in.Grew) > 0:
		return units.Name(in.Grew[0].Pattern)
	}
	return ""
}

func describeIntruders(in diagnose.Intruders) string {
	var grew []string
	for _, f := range in.Grew {
		grew = append(grew, fmt.Sprintf("%s grew from %s to %s", units.Name(f.Pattern), units.Bytes(f.From), units.Bytes(f.To)))
	}
	sentence := prose.When(len(grew) > 0, "As far as samples show, "+units.FirstFew(3, grew)+".")
	if key := in.BigKey; key != nil {
		return prose.Sentences(sentence, fmt.Sprintf("The %s %s alone held %s.", cmp.Or(key.Type, "key"), units.Name(key.Name), units.Bytes(key.Bytes)))
	}
	return sentence
}

func findWriter(p *pass, intruder string) diagnose.Fix {
	return p.fix.ByHand("Find the job that wrote "+cmp.Or(intruder, "at that time"), "Have it write less at once, or keep room for it.")
}

func describeBuffer(p *pass, c *diagnose.Event) (clause, sentence string, fixes []diagnose.Fix) {
	bytes := units.Bytes(c.Bytes)
	switch {
	case c.Kind == diagnose.EventAOFBuffer:
		return "the AOF buffer grew", fmt.Sprintf("The AOF buffer held up to %s %s.", bytes, lasted(p, c)),
			[]diagnose.Fix{p.fix.ByHand("Find out why the disk fell behind", "Look for a rewrite, or another user of the disk, at that time.")}
	case c.Kind == diagnose.EventReplicationBuffers:
		replica := ""
		if c.Client != nil {
			replica = ", for the replica " + prose.Client(*c.Client)
		}
		return "replication buffers grew", fmt.Sprintf("Replication buffers held up to %s %s%s.", bytes, lasted(p, c), replica),
			[]diagnose.Fix{p.fix.ByHand("Find out why the replica fell behind or synced again", "Look at its log and its link for that time."), p.fix.RaiseLimit()}
	case c.Client == nil:
		return describeCrowd(p, c)
	}
	client := *c.Client
	gone := p.Clients.Largest.Known && !slices.ContainsFunc(p.Clients.Largest.Value, func(now diagnose.Client) bool { return now.ID == client.ID })
	name, fault := units.Name(cmp.Or(string(client.Name), client.Addr)), " fell behind"
	if client.OutputBytes < bufferBytes(client)/2 {
		fault = " sent so much at once"
	}
	sentence = fmt.Sprintf("%s, %s, held up to %s of buffers %s (last command %s). %s", clientRole(client), prose.Client(client), units.Bytes(client.TotalBytes), lasted(p, c),
		units.Name(client.LastCommand), cmp.Or(prose.When(gone, "It has since gone or caught up."), "That has passed."))
	return "the buffer of client " + name + " filled the server", sentence, []diagnose.Fix{limitBuffer(p, client), limitAllClients(p),
		p.fix.ByHand("Find out why "+name+fault, "Its buffer counts against maxmemory, so keys are evicted or writes refused in its place.")}
}

// describeCrowd is for client buffers of which no one client is known to have held much.
func describeCrowd(p *pass, c *diagnose.Event) (clause, sentence string, fixes []diagnose.Fix) {
	const flood = 100
	during := p.Readings[p.Readings.Nearest(c.Before) : p.Readings.Nearest(c.Until)+1]
	before, most := during[0].Clients.Value, int64(0)
	var largest diagnose.Client
	for _, r := range during {
		if most = max(most, r.Clients.Value); r.Capture != nil && len(r.Capture.Clients) > 0 && r.Capture.Clients[0].TotalBytes > largest.TotalBytes {
			largest = r.Capture.Clients[0]
		}
	}
	clause, who, next := "client buffers filled the server", "These readings do not name the clients.", watchNextTime(p)
	if largest.TotalBytes > 0 {
		who = fmt.Sprintf("No one client held much: the largest that was seen, %s, held %s (last command %s).", prose.Client(largest), units.Bytes(largest.TotalBytes), units.Name(largest.LastCommand))
		next = p.fix.ByHand("Find out why so many clients fell behind at once", "Look for a stall in the application or its network at that time.")
	}
	if most >= max(2*before, before+flood) {
		clause, who = "a flood of connections filled the server", fmt.Sprintf("Connections rose from %s to %s. %s", units.Count(before), units.Count(most), who)
		next = p.fix.ByHand("Find out what opened so many connections", "Each has buffers of its own. Cap the size of the application's pools.")
	}
	return clause, fmt.Sprintf("Client buffers held up to %s %s. %s", units.Bytes(c.Bytes), lasted(p, c), who), []diagnose.Fix{limitAllClients(p), next}
}

func watchNextTime(p *pass) diagnose.Fix {
	if p.Source.Recording {
		return p.fix.ByHand("Record more often, to name the client next time", "rmemdiag watch --interval 100ms sees a buffer that comes and goes within a second.")
	}
	return p.fix.ByHand("Record the server, to name the client next time", "rmemdiag watch lists the clients as soon as buffers swell.")
}
