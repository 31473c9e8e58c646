package rules

import (
	"fmt"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

// restartFinding tells of the latest climb. Nothing that a server reports says why it stopped.
func restartFinding(p *pass, climbs []diagnose.Climb) diagnose.Finding {
	c := climbs[len(climbs)-1]
	used, limit := c.Last.Used.Value, c.Last.MaxMemory
	cause, fixes := describeIntruders(c.Intruders), []diagnose.Fix{findWriter(p, intruderName(c.Intruders))}
	if c.Buffer != nil {
		_, cause, fixes = describeBuffer(p, c.Buffer)
	}
	sequel := "It had not come back when the readings ended, so the other figures are its last."
	if !c.Last.WentSilent {
		sequel = "A new process answered at " + p.History.Clock(c.Back.At) + "."
	}
	finding := diagnose.Finding{
		Seen: c.Seen, Severity: diagnose.Info, Bytes: diagnose.Known(used - c.From.Used.Value),
		Title: fmt.Sprintf("At %s, the server went down as memory climbed to %s", p.History.Clock(c.Last.At), units.Bytes(used)),
		Evidence: []string{
			prose.Sentences(fmt.Sprintf("Used memory had been %s at %s.", units.Bytes(c.From.Used.Value), p.History.Clock(c.From.At)), cause),
			prose.Sentences(sequel, "The readings cannot say whether the server was killed for its memory."),
			prose.When(len(climbs) > 1, fmt.Sprintf("That was the last of %d such times.", len(climbs))),
		},
		Fixes: append([]diagnose.Fix{p.fix.ByHand("Find out whether the system killed it", "Look for \"Out of memory\" in journalctl -k, or for OOMKilled in kubectl describe pod.")}, fixes...),
	}
	if limit.Value == 0 || used > limit.Value || c.Last.WentSilent {
		finding.Severity = diagnose.Warning
	}
	for _, f := range c.Grew {
		finding.Families = append(finding.Families, f.Pattern)
	}
	return finding
}

// silenceFinding keeps the last figures of a server that has gone from passing for a clean bill of health.
func silenceFinding(p *pass) diagnose.Finding {
	return diagnose.Finding{
		Severity: diagnose.Warning, Title: fmt.Sprintf("After %s, the server stopped answering", p.History.Clock(p.History.To)),
		Evidence: []string{"It had not come back when the readings ended, so the other figures are its last. Memory was not climbing steeply."},
		Fixes:    []diagnose.Fix{p.fix.ByHand("Find out whether it was stopped, or cut off", "Look at its log for that time.")},
	}
}
