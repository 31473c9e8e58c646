package apply

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// strangers are keys that match a family's pattern and are not of the family, as page:7:lock is not of
// page:*. A plan spares those that its sample met. The listing sees every name, and finds the rest.
type strangers struct {
	Patterns []diagnose.Name `json:"patterns"`
	Keys     int64           `json:"keys"`
}

// shapes sorts names into families as a report does.
type shapes struct {
	table family.Table[nameCount, *nameCount]
}

// nameCount weighs all keys the same, since their sizes are not known.
type nameCount float64

func (n *nameCount) Absorb(other *nameCount) { *n += *other }
func (n *nameCount) Bytes() float64          { return float64(*n) }

func (s *shapes) add(names []string) {
	var buffer []byte
	for _, name := range names {
		buffer = append(buffer[:0], name...)
		s.table.Place(buffer, 0).Tally++
	}
}

// rare returns the patterns of the small families beside the change's own. Where no shape has nearly all
// the keys, the report has seen the others, and has counted them in.
func (s *shapes) rare(c *plan.Change) (patterns []diagnose.Name) {
	var all int64
	var most *family.Entry[nameCount]
	entries := s.table.Entries()
	for _, e := range entries {
		if all += e.Count; most == nil || e.Count > most.Count {
			most = e
		}
	}
	allSeen := c.FamilyKeys.Low == all && c.FamilyKeys.High == all
	if most == nil || allSeen || most.Count < all*9/10 {
		return nil
	}
	for _, e := range entries {
		if pattern := e.Pattern(true); !glob.Covers(pattern, most.Pattern(true)) && glob.Compare(pattern, string(c.Pattern)) < 0 {
			patterns = append(patterns, diagnose.Name(pattern))
		}
	}
	return patterns
}

// sift counts the keys that match the patterns, and returns the others.
func (s *strangers) sift(patterns []diagnose.Name, keys []string) []string {
	before := len(keys)
	keys = slices.DeleteFunc(keys, func(key string) bool { return plan.MatchesAny(patterns, key) })
	s.Keys += int64(before - len(keys))
	return keys
}
