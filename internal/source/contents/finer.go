package contents

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

const (
	// The first learnFrom keys, or as many bytes of names, decide how a part is split.
	learnFrom, learnBytes = 20_000, 4 << 20
	// A varying part is spelled out if each of its values has about keysPerValue keys or more. The
	// mostSplits largest get a family each.
	keysPerValue, mostSplits = 8, 48
)

// PartCensus counts the keys that match a glob. Where those are one family, it splits them by the first
// varying part that takes few values, such as a tenant or a day.
type PartCensus struct {
	part             string
	patterns, claims []string
	early            []weighted
	held             int
	census           *diagnose.Census
}

type weighted struct {
	key    diagnose.Key
	weight float64
}

// NewPartCensus returns an empty census. Of the user's families it keeps those that are finer than the part.
func NewPartCensus(part string, patterns, claims []string) *PartCensus {
	return &PartCensus{part: part, claims: claims, patterns: slices.DeleteFunc(slices.Clone(patterns), func(own string) bool { return glob.Covers(own, part) })}
}

// Add is as [diagnose.Census.Add].
func (c *PartCensus) Add(name []byte, key *diagnose.Key, weight float64) {
	if c.census != nil {
		c.census.Add(name, key, weight)
		return
	}
	kept := weighted{*key, weight}
	kept.key.Name = diagnose.Name(name)
	if c.early, c.held = append(c.early, kept), c.held+len(name); len(c.early) >= learnFrom || c.held >= learnBytes {
		c.settle()
	}
}

// Keyspace returns the tallies.
func (c *PartCensus) Keyspace() *diagnose.Keyspace {
	if c.census == nil {
		c.settle()
	}
	k := c.census.Keyspace()
	k.Part = c.part
	return k
}

func (c *PartCensus) settle() {
	c.census = c.count(slices.Concat(c.patterns, c.splits(c.count(c.patterns).Keyspace())))
	c.early = nil
}

func (c *PartCensus) count(patterns []string) *diagnose.Census {
	census := diagnose.NewCensus(patterns...).Claiming(c.claims)
	for i := range c.early {
		census.Add([]byte(c.early[i].key.Name), &c.early[i].key, c.early[i].weight)
	}
	return census
}

// splits returns finer patterns for the family that has nearly all the keys, if there is one.
func (c *PartCensus) splits(k *diagnose.Keyspace) []string {
	const nearlyAll = 0.9
	i := slices.IndexFunc(k.Families, func(f diagnose.Family) bool { return float64(f.Keys.Value) >= nearlyAll*float64(k.Keys.Value) })
	if i < 0 || slices.Contains(c.patterns, k.Families[i].Pattern) {
		return nil
	}
	f := &k.Families[i]
	literals := glob.Literals(f.Pattern)
	for star := range len(literals) - 1 {
		bytesOf, keys := map[string]float64{}, 0
		for i := range c.early {
			if key := &c.early[i].key; glob.Match(f.Pattern, key.Name) {
				bytesOf[spell(literals, star, string(key.Name))] += c.early[i].weight * float64(key.Bytes)
				keys++
			}
		}
		if len(bytesOf) < 2 || len(bytesOf)*keysPerValue > keys {
			continue
		}
		finer := slices.SortedFunc(maps.Keys(bytesOf), func(a, b string) int { return cmp.Or(cmp.Compare(bytesOf[b], bytesOf[a]), cmp.Compare(a, b)) })
		// A given pattern would take the keys of the finer families that were inferred.
		return slices.Concat(finer[:min(len(finer), mostSplits)], k.Exceptions(f.Pattern))
	}
	return nil
}

// spell returns the pattern with one star replaced by what the name has there, up to its first colon.
func spell(literals []string, star int, name string) string {
	var pattern strings.Builder
	rest := name[len(literals[0]):]
	pattern.WriteString(glob.Escape(literals[0]))
	for i, after := range literals[1:] {
		varying := strings.TrimSuffix(rest, after)
		if i < len(literals)-2 {
			varying, rest, _ = strings.Cut(rest, after)
		}
		if first, _, more := strings.Cut(varying, ":"); i != star {
			pattern.WriteString("*")
		} else if pattern.WriteString(family.PatternOf(first)); more {
			pattern.WriteString(":*")
		}
		pattern.WriteString(glob.Escape(after))
	}
	return pattern.String()
}
