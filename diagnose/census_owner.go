package diagnose

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// This file says which family owns a key. The given patterns come before the inferred ones, and among
// either the most specific comes first.

// rankPatterns returns given patterns in the order in which they take keys.
func rankPatterns(patterns []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(patterns), glob.Compare))
}

// firstMatch returns the place of the ranked pattern that takes the name, or -1.
func firstMatch[T ~string | ~[]byte](ranked []string, name T) int {
	for i, pattern := range ranked {
		if glob.Match(pattern, name) {
			return i
		}
	}
	return -1
}

// FamilyOf returns the family that owns the name, or nil.
func (k *Keyspace) FamilyOf(name Name) *Family {
	if i := firstMatch(k.Patterns, name); i >= 0 {
		return k.Family(k.Patterns[i])
	}
	var best *Family
	for i := range k.Families {
		if f := &k.Families[i]; glob.MayMatch(f.Pattern, string(name)) && glob.Match(f.Pattern, name) && (best == nil || glob.Compare(f.Pattern, best.Pattern) < 0) {
			best = f
		}
	}
	return best
}

// Exceptions lists the patterns that take keys from a family: it owns the names that match its own
// pattern and none of these. A command that is meant for the family must spare them.
func (k *Keyspace) Exceptions(family string) []string {
	ahead := k.Patterns
	if i := slices.Index(k.Patterns, family); i >= 0 {
		ahead = ahead[:i]
	} else {
		ahead = slices.Clone(ahead)
		for i := range k.Families {
			if other := k.Families[i].Pattern; glob.Overlap(other, family) && glob.Compare(other, family) < 0 {
				ahead = append(ahead, other)
			}
		}
	}
	var exceptions []string
	for _, other := range ahead {
		if glob.Overlap(other, family) && !slices.ContainsFunc(exceptions, func(kept string) bool { return glob.Covers(kept, other) }) {
			exceptions = append(slices.DeleteFunc(exceptions, func(kept string) bool { return glob.Covers(other, kept) }), other)
		}
	}
	slices.Sort(exceptions)
	return exceptions
}

// MayOwn reports whether the family could own a key that matches the pattern. A no is always right.
func (k *Keyspace) MayOwn(family, pattern string) bool {
	return glob.Overlap(family, pattern) &&
		!slices.ContainsFunc(k.Exceptions(family), func(other string) bool { return glob.Covers(other, pattern) })
}

// IsCatchAll reports whether the family is a remainder and not one kind of key: it is Mixed, or its
// pattern has no word to tell its keys by, as * and *:* have not. No fix may be aimed at one.
func (f *Family) IsCatchAll() bool { return f.Mixed || glob.Wordless(f.Pattern) }

// Refine puts the given families of a keyspace in which they were measured whole in place of their estimates.
func (k *Keyspace) Refine(whole *Keyspace) {
	move := func(total *Estimate, by int64) {
		total.Value, total.Low, total.High = total.Value+by, max(total.Low+by, 0), total.High+by
	}
	count := func(f *Family, sign int64) {
		move(&k.Keys, sign*f.Keys.Value)
		move(&k.Bytes, sign*f.Bytes.Value)
		move(&k.NoTTLKeys, sign*f.NoTTLKeys.Value)
		move(&k.NoTTLBytes, sign*f.NoTTLBytes.Value)
	}
	for i := range whole.Families {
		count(&whole.Families[i], 1)
	}
	k.Families = append(slices.DeleteFunc(k.Families, func(f Family) bool {
		if slices.Contains(k.Patterns, f.Pattern) {
			count(&f, -1)
		}
		return slices.Contains(k.Patterns, f.Pattern)
	}), whole.Families...)
	k.Biggest = append(slices.DeleteFunc(k.Biggest, func(key Key) bool { return firstMatch(k.Patterns, key.Name) >= 0 }), whole.Biggest...)
	k.order()
}
