package measure

import (
	"fmt"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// SuggestTTL proposes a TTL for the keys that have none, and says in a sentence what it rests on. It
// goes by what changes slowly, so that two checks of one server agree: never by a second's writes.
func (n *Node) SuggestTTL(families ...*diagnose.Family) (ttl time.Duration, basis string) {
	if len(families) > 0 && families[0].LongestTTLMillis > 0 {
		ttl = RoundTTLUp(families[0].LongestTTLMillis / 1000)
		return ttl, fmt.Sprintf("%s is the TTL that the other keys of %s have.", units.Duration(ttl), units.Name(families[0].Pattern))
	}
	ttl, basis, fitted := n.fitTTL(families)
	within, known := n.readsComeWithin(families).Get()
	if !known {
		return ttl, basis
	}
	reads := fmt.Sprintf("99%% of reads come within %s of the last", units.Seconds(within))
	needed := roundTTLAbove(max(within, minute))
	if fitted && ttl < needed && n.Fullness().Known {
		return ttl, basis + " It is shorter than the keys need: " + reads + "."
	}
	return needed, fmt.Sprintf("%s, which a TTL of %s outlasts. Unless reads renew it, a key in use still misses once in that time.", reads, units.Duration(needed))
}

func (n *Node) readsComeWithin(families []*diagnose.Family) diagnose.Maybe[float64] {
	const nearlyAll = 0.99
	if n.Keyspace == nil || n.Rates.Hits == diagnose.Known(0.0) {
		return diagnose.Maybe[float64]{}
	}
	var patterns []string
	for _, f := range families {
		patterns = append(patterns, f.Pattern)
	}
	return n.Reuse.Within(n.Keyspace, nearlyAll, patterns...)
}

// roundTTLAbove is the shortest of RoundTTL's times that is at least so long.
func roundTTLAbove(seconds float64) time.Duration {
	for _, step := range roundTTLs {
		if step >= seconds {
			return time.Duration(step) * time.Second
		}
	}
	return RoundTTLUp(int64(seconds))
}
