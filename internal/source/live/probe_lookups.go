package live

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// OwnLookups takes the lookups of looks, which run on other connections, out of a Probe's counters. The
// zero value is ready for use, and outlasts connections.
type OwnLookups struct {
	looking, looked atomic.Bool

	// The rest belong to the probe. last is the previous reading, before this discount.
	runID        string
	last         lookupCounts
	hits, misses int64
}

type lookupCounts struct{ hits, misses, lengths int64 }

// During runs a look.
func (o *OwnLookups) During(look func()) {
	o.looking.Store(true)
	look()
	o.looked.Store(true)
	o.looking.Store(false)
}

// lengthQuestions count as reads, unlike the inspections that Evidence.Lookups leaves out.
var lengthQuestions = []string{"strlen", "hlen", "llen", "scard", "zcard", "xlen", "xinfo", "xpending", "hkeys", "hstrlen", "zcount"}

// discount takes all length questions during a look for ours, and as many misses as finding out what is
// allowed causes. The application's few in those moments are lost with them.
func (o *OwnLookups) discount(e *diagnose.Evidence, lookedBefore bool) {
	const probeMisses = 6
	now := lookupCounts{hits: e.Counters.Hits.Value, misses: e.Counters.Misses.Value}
	for _, command := range e.Commands.Value {
		if name, _, _ := strings.Cut(command.Name, "|"); slices.Contains(lengthQuestions, name) {
			now.lengths += command.Calls
		}
	}
	switch {
	case o.runID != e.Process.RunID.Value || now.hits < o.last.hits || now.misses < o.last.misses || now.lengths < o.last.lengths:
		o.runID, o.hits, o.misses = e.Process.RunID.Value, 0, 0
	case lookedBefore || o.looking.Load() || o.looked.Load():
		missed := min(now.misses-o.last.misses, probeMisses)
		o.hits, o.misses = o.hits+min(now.lengths-o.last.lengths, now.hits-o.last.hits+missed), o.misses+missed
	}
	o.last = now
	discountLookups(e, o.hits, o.misses)
}
