package live

import (
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// lengthQuestions are what a look asks of collections. They count as hits, and applications send them too.
var lengthQuestions = []string{"strlen", "hlen", "llen", "scard", "zcard", "xlen", "xinfo", "xpending", "hscan", "hkeys", "hstrlen"}

// sideLooks counts the hits of looks that run on other connections, as a recorder's do. Such a look shows
// by its calls of TYPE, and the questions about lengths that come with those are taken to be its own.
type sideLooks struct {
	runID string
	// types, lengths and hits are the server's counts at the latest reading.
	types, lengths, hits int64
	// lately counts down the readings since a look last showed.
	lately int
	own    int64
}

// discount takes those hits out of the counters of e, which is fresh from INFO.
func (l *sideLooks) discount(e *diagnose.Evidence) {
	const fewTypes, lingers = 10, 3
	now := sideLooks{runID: e.Process.RunID.Value, hits: e.Counters.Hits.Value}
	for _, command := range e.Commands.Value {
		if name, _, _ := strings.Cut(command.Name, "|"); name == "type" {
			now.types = command.Calls
		} else if slices.Contains(lengthQuestions, name) {
			now.lengths += command.Calls
		}
	}
	if now.runID == l.runID && now.hits >= l.hits && now.lengths >= l.lengths {
		if now.own, now.lately = l.own, max(l.lately-1, 0); now.types-l.types >= fewTypes {
			now.lately = lingers
		}
		if now.lately > 0 {
			now.own += min(now.lengths-l.lengths, now.hits-l.hits)
		}
	}
	*l = now
	discountLookups(e, l.own, 0)
}
