package workload

import (
	"math"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

var expireCommands = []string{"expire", "pexpire", "expireat", "pexpireat"}

// markRenewed finds the groups whose TTL starts anew at each read. The server's counters show whether any
// does, and in such a group a key's idle time and the time that it has left add up to the TTL.
func (m *Model) markRenewed(f *flow, live []*Group, shares map[*Group]float64) {
	const sameTime, mostReads = 0.1, 0.6
	// A new collection is given its first TTL by a command of its own, and a GETEX that misses renews nothing.
	first := min(f.volatile, commandRate(m.Source, collectionWrites))
	renewals := max(commandRate(m.Source, expireCommands)-first, 0) + max(commandRate(m.Source, []string{"getex"})-f.misses, 0)
	for _, g := range live {
		hits := f.hits * shares[g]
		if !g.HasTTL() || g.closed || len(g.Left) == 0 || hits == 0 || renewals < mostReads*hits {
			continue
		}
		// Without idle times, only a server on which every read renews can tell.
		fits := renewals >= (1-sameTime)*f.hits
		if len(g.Idle) > 0 {
			fits = math.Abs(g.Left.mean()+g.Idle.mean()-g.meanTTL()) < sameTime*g.meanTTL()+1
		}
		if g.Renewed = fits; fits {
			renewals -= hits
			m.measured("that reads of %s renew its TTL", units.Name(g.Pattern))
		}
	}
}
