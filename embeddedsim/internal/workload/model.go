// Package workload turns a server's evidence into groups of like keys and the traffic on each.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Model is a keyspace and its traffic.
type Model struct {
	Source *diagnose.Evidence
	Groups []*Group
	// Workload describes the traffic to the reader. Its Horizon is left to the caller.
	Workload diagnose.Workload
	// FamiliesOnly makes the pattern * select the family of that name, if there is one, and not all keys.
	FamiliesOnly bool

	wanted []string
	// fits holds the groups whose traffic was measured, and evictionAge the seconds that an unused key stays.
	fits        []*fitted
	evictionAge float64
	lookups     lookups
}

// Group is keys of one family that are alike enough to be replayed as one. It has at most one kind
// of traffic: Popular, Growth or else Writes alone.
type Group struct {
	Pattern string
	// Family is nil for keys that were not looked at, and for expired ones, which have no names.
	Family *diagnose.Family
	// Giant is set when the group is one very large key.
	Giant *diagnose.Key

	// Keys is how many are resident, and KeyBytes their mean size.
	Keys, KeyBytes float64
	// Sizes is relative to the mean. Left is the seconds until expiry, and is empty without a TTL.
	Sizes, Left, Idle, Frequency Distribution

	// Writes is new keys per second, from WritesAfter seconds on, of WrittenBytes each.
	Writes, WritesAfter, WrittenBytes float64
	// ShortestTTL and LongestTTL bound the seconds that new keys get; both are zero for none.
	ShortestTTL, LongestTTL float64
	// Renewed is set when each read gives a key its whole TTL again.
	Renewed bool
	// Popular is set when the keys are asked for by popularity, and written when absent.
	Popular *Popularity
	// Growth is the bytes per second added to the group's one key, by Appends commands a second.
	Growth, Appends float64

	// closed groups get no new keys unless the user says so.
	closed bool
}

// HasTTL reports whether the group's keys expire.
func (g *Group) HasTTL() bool { return g.LongestTTL > 0 }

// Expired reports whether the group's resident keys are past their expiry time.
func (g *Group) Expired() bool { return len(g.Left) > 0 && g.Left.Highest() < 0 }

func (g *Group) meanTTL() float64 { return (g.ShortestTTL + g.LongestTTL) / 2 }

func (g *Group) bytes() float64 { return g.Keys * g.KeyBytes }

// Still returns the evidence's keys with no traffic. The families that the wanted patterns cover
// have groups of their own, however small.
func Still(e *diagnose.Evidence, wanted []string) (*Model, error) {
	if !e.Memory.Used.Known && e.Keyspace == nil {
		return nil, errors.New("the source gives neither used_memory nor keys, so there is nothing to replay: include INFO memory")
	}
	m := &Model{Source: e, wanted: wanted}
	if e.Keyspace != nil {
		m.addFamilies()
	} else {
		m.addUnseenKeys()
	}
	m.fitToUsedMemory()
	if !e.Settings.MaxMemory.Known {
		m.guessed("that there is no limit (--assume maxmemory=SIZE)")
	}
	if e.AtRest() && e.Settings.MaxMemory.Value > 0 {
		m.guessed("that keys have all of the limit: a file does not show buffers")
	}
	if !e.Settings.Policy.Known {
		m.guessed("that the policy is noeviction (--assume maxmemory-policy=NAME)")
	}
	if !e.Settings.Samples.Known {
		m.guessed("that expiry and eviction have their default tuning (--assume)")
	}
	return m, nil
}

// Remove takes a key out of its group, to be replayed by itself.
func (m *Model) Remove(key *diagnose.Key, pattern string) {
	at := slices.IndexFunc(m.Groups, func(g *Group) bool { return g.Giant != nil && g.Giant.Name == key.Name })
	if at < 0 {
		at = slices.IndexFunc(m.Groups, func(g *Group) bool {
			return g.Pattern == pattern && g.Giant == nil && g.HasTTL() == key.HasTTL() && g.Expired() == key.Expired() && g.Keys >= 1
		})
	}
	if at < 0 && pattern != AllKeys {
		m.Remove(key, AllKeys)
	} else if at >= 0 {
		g := m.Groups[at]
		g.KeyBytes = max(g.bytes()-float64(key.Bytes), 0) / max(g.Keys-1, 1)
		g.Keys--
	}
}

// Infer builds the model of a server and its traffic. earlier, if not nil, is the same server some
// time before, and overrides are NAME=VALUE pairs that replace inputs.
func Infer(e, earlier *diagnose.Evidence, wanted, overrides []string) (*Model, error) {
	given, err := parseOverrides(overrides)
	if err != nil {
		return nil, err
	}
	for _, input := range given.newKeys {
		wanted = append(slices.Clip(wanted), input.pattern)
	}
	m, err := Still(e, wanted)
	if err != nil {
		return nil, err
	}
	flow, err := m.measure(earlier)
	if err != nil {
		return nil, err
	}
	flow = m.steadied(flow)
	m.placeWrites(&flow)
	if err := m.override(&flow, given); err != nil {
		return nil, err
	}
	m.placeReads(&flow, given)
	if len(given.newKeys) == 0 {
		m.sizeWrites(&flow)
	}
	m.Workload.WritesPerSecond = sum(m.Groups, writesOf)
	m.placeGrowth(&flow)
	return m, nil
}

// Wanted reports whether a family is one that the caller asked about.
func (m *Model) Wanted(family string) bool {
	return slices.ContainsFunc(m.wanted, func(pattern string) bool {
		return pattern == family || pattern != AllKeys && glob.Covers(pattern, family)
	})
}

// Used is the memory that counts against the limit at the start.
func (m *Model) Used() int64 {
	if used, known := m.Source.Memory.Used.Get(); known {
		return used - m.Source.Memory.NotCounted.Value
	}
	return m.Source.Keyspace.Bytes.Value
}

// Select returns the groups of the family with this pattern, or failing that of those that it covers.
func (m *Model) Select(pattern string) ([]*Group, error) {
	chosen := m.where(func(g *Group) bool {
		if pattern == AllKeys {
			return m.FamiliesOnly && g.Family != nil && g.Family == m.Source.Keyspace.Family(pattern)
		}
		return g.Pattern == pattern
	})
	if len(chosen) == 0 {
		chosen = m.where(func(g *Group) bool { return glob.Covers(pattern, g.Pattern) })
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	if m.Source.Keyspace == nil {
		return nil, fmt.Errorf("no key was looked at, so %s cannot be told from the rest: use * for all keys", units.Name(pattern))
	}
	var largest []string
	for _, f := range m.Source.Keyspace.Families[:min(5, len(m.Source.Keyspace.Families))] {
		largest = append(largest, units.Name(f.Pattern))
	}
	return nil, fmt.Errorf("%s covers no family; the largest are %s, and the keys command lists them all", units.Name(pattern), cmp.Or(strings.Join(largest, ", "), "none"))
}

func (m *Model) where(fits func(*Group) bool) []*Group {
	return slices.DeleteFunc(slices.Clone(m.Groups), func(g *Group) bool { return !fits(g) })
}

func (m *Model) measured(format string, args ...any) {
	m.Workload.Measured = append(m.Workload.Measured, fmt.Sprintf(format, args...))
}

func (m *Model) guessed(format string, args ...any) {
	m.Workload.Guessed = append(m.Workload.Guessed, fmt.Sprintf(format, args...))
}

func sum(groups []*Group, of func(*Group) float64) (total float64) {
	for _, g := range groups {
		total += of(g)
	}
	return total
}

func keysOf(g *Group) float64   { return g.Keys }
func writesOf(g *Group) float64 { return g.Writes }

func perSecond(rate float64) string {
	if rate < 10 {
		return fmt.Sprintf("%.2g", rate)
	}
	return units.Count(int64(rate))
}
