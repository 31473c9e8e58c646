package live

import (
	"sync/atomic"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// OwnLookups takes the misses of looks, which run on other connections, out of a Probe's counters. The
// panel sees to their hits. The zero value is ready for use, and outlasts connections.
type OwnLookups struct {
	looking, looked atomic.Bool

	// The rest belong to the probe. seen is the previous reading's misses, and misses those of them that are ours.
	runID        string
	seen, misses int64
}

// During runs a look.
func (o *OwnLookups) During(look func()) {
	o.looking.Store(true)
	look()
	o.looked.Store(true)
	o.looking.Store(false)
}

// discount takes as many misses during a look for ours as finding out what is allowed causes.
func (o *OwnLookups) discount(e *diagnose.Evidence, lookedBefore bool) {
	const probeMisses = 6
	misses := e.Counters.Misses.Value
	switch {
	case o.runID != e.Process.RunID.Value || misses < o.seen:
		o.runID, o.misses = e.Process.RunID.Value, 0
	case lookedBefore || o.looking.Load() || o.looked.Load():
		o.misses += min(misses-o.seen, probeMisses)
	}
	o.seen = misses
	discountLookups(e, 0, o.misses)
}
