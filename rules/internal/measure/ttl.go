package measure

import (
	"fmt"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// fitTTL proposes the TTL that fits the limit. fitted is false when nothing shows which that is.
func (n *Node) fitTTL(families []*diagnose.Family) (ttl time.Duration, basis string, fitted bool) {
	var held diagnose.Tally
	var idle diagnose.Histogram
	for _, f := range families {
		held, idle = held.Plus(diagnose.Tally{Keys: f.NoTTLKeys.Value, Bytes: f.NoTTLBytes.Value}), idle.Plus(f.Idle)
	}
	// Without a limit to fit, the aim is half of what is held.
	room, fits := float64(held.Bytes)/2, "half of today's keys"
	if n.Fullness().Known {
		room, fits = FitMargin*float64(held.Bytes+n.Headroom()), "what fits the limit"
	}
	// Today's keys stay until their new TTL ends, so without eviction the new ones must fit beside them.
	// On a server that is nearly full no useful TTL does.
	const roomToSpare = 0.8
	if fullness, known := n.Fullness().Get(); known && fullness < roomToSpare && n.Settings.Policy.Value == diagnose.NoEviction {
		room = FitMargin * float64(n.Headroom())
	}
	const longWatch, longSpread = 10, 10 * minute
	arriving := max(n.Rates.Keys.Value-n.Rates.KeysWithTTL.Value, 0) + n.Rates.RejectedWrites.Value
	if n.Rates.Seconds >= longWatch && arriving > 0 && room > 0 && n.Fullness().Known {
		// New keys can be larger than the old.
		ttl = RoundTTL(room / max(Ratio(held.Bytes, held.Keys)*arriving, n.Rates.UsedMemory.Value))
		return ttl, fmt.Sprintf("A TTL of %s holds %s, at the rate of new keys over the %s watched.", units.Duration(ttl), fits, units.Seconds(n.Rates.Seconds)), true
	}
	// Keys that were all loaded at one time say nothing of how fast they come.
	young, old := idle.Quantile(0.1), idle.Quantile(0.9)
	if trusted, _ := n.TrustedIdle(); old-young >= max(longSpread, old/2) && float64(trusted) >= old && room > 0 {
		share := room / float64(max(held.Bytes, 1))
		ttl = RoundTTL(max(idle.Quantile(min(share, 0.9))*max(share/0.9, 1), minute))
		return ttl, fmt.Sprintf("A TTL of %s holds %s, going by how long ago the keys were last used.", units.Duration(ttl), fits), true
	}
	return 6 * time.Hour, "6 h is only a starting point: nothing on the server shows how long these keys are needed. With --observe 1m under load, the TTL is fitted to the limit.", false
}

// FitMargin is the share of the room that a proposed TTL may fill. The rest is for keys that have
// expired and are not yet freed, and for error in the rate.
const FitMargin = 0.7

var roundTTLs = []float64{
	2, 5, 10, 20, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 20 * minute, 30 * minute, 45 * minute,
	hour, 2 * hour, 3 * hour, 4 * hour, 6 * hour, 12 * hour, day, 2 * day, 3 * day, 7 * day, 14 * day, 30 * day,
}

// RoundTTL rounds down to a time that a person would choose.
func RoundTTL(seconds float64) time.Duration {
	rounded := 1.0
	for _, step := range roundTTLs {
		if step <= seconds {
			rounded = step
		}
	}
	return time.Duration(rounded) * time.Second
}

// RoundTTLUp returns the TTL that a person would have chosen, given the most that a key has left.
func RoundTTLUp(seconds int64) time.Duration {
	const longest = 100 * 365 * day
	unit := int64(minute)
	if seconds > day {
		unit = day
	} else if seconds > hour {
		unit = hour
	}
	return time.Duration((min(max(seconds, 1), longest)+unit-1)/unit*unit) * time.Second
}
