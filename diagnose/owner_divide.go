package diagnose

import (
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// This file divides one family among owners. Evidence that was gathered with their patterns has the
// answer. In a snapshot that was not, the patterns tell where they can, and example keys elsewhere.

type claims struct {
	ranked []string
	owner  map[string]string
}

func newClaims(owners Owners) *claims {
	c := &claims{ranked: owners.Patterns(), owner: map[string]string{}}
	for _, owner := range owners {
		for _, pattern := range owner.Patterns {
			c.owner[pattern] = owner.Name
		}
	}
	return c
}

func claimOn(ranked []string, name Name) string {
	if i := firstMatch(ranked, name); i >= 0 {
		return ranked[i]
	}
	return ""
}

func (c *claims) ownerOf(name Name) string { return c.owner[claimOn(c.ranked, name)] }

// divide returns a holding for each owner who may have some of the family's keys, largest first.
func (c *claims) divide(k *Keyspace, f *Family) (holdings []Holding) {
	counted, parts := k.Claims, f.settledClaims()
	if len(counted) == 0 || len(parts) == 0 {
		counted, parts = nil, []Claimed{{Volume: f.Volume()}}
	}
	add := func(owner string, volume Volume, guessed bool) {
		i := slices.IndexFunc(holdings, func(h Holding) bool { return h.Owner == owner })
		if i < 0 {
			i, holdings = len(holdings), append(holdings, Holding{Owner: owner, Family: f.Pattern})
		}
		holdings[i].Volume, holdings[i].Guessed = holdings[i].Plus(volume), holdings[i].Guessed || guessed
	}
	asCounted := slices.Equal(counted, c.ranked)
	for _, part := range parts {
		owners := []string{c.owner[part.Claim]}
		if !asCounted {
			owners = c.candidates(k, f, part.Claim, counted)
		}
		if len(owners) == 1 {
			add(owners[0], part.Volume, false)
			continue
		}
		examples := slices.DeleteFunc(slices.Clone(f.Examples), func(key Key) bool { return claimOn(counted, key.Name) != part.Claim })
		for _, owner := range owners {
			owned := slices.DeleteFunc(slices.Clone(examples), func(key Key) bool { return c.ownerOf(key.Name) != owner })
			switch {
			case part.Keys.Exact() && int64(len(examples)) == part.Keys.Value:
				add(owner, volumeOf(owned), false)
			case len(examples) == 0 && owner == owners[len(owners)-1]:
				add(owner, guessAll(part.Volume), true)
			default:
				add(owner, guessVolume(part.Volume, f.Sizes, volumeOf(owned), volumeOf(examples)), true)
			}
		}
	}
	holdings = slices.DeleteFunc(holdings, func(h Holding) bool { return h.Keys.High == 0 })
	slices.SortStableFunc(holdings, largestHoldingFirst)
	if len(holdings) == 1 {
		holdings[0].Volume = f.Volume()
	}
	for i := range holdings {
		holdings[i].Shared = len(holdings) > 1
	}
	return holdings
}

// candidates lists who could own a key of the family that was counted under the claim. The last of
// them has whatever the others do not.
func (c *claims) candidates(k *Keyspace, f *Family, claim string, counted []string) (owners []string) {
	family, ahead := f.Pattern, counted
	if i := slices.Index(counted, claim); i >= 0 {
		ahead = counted[:i]
	}
	rest := Nobody
	for _, pattern := range c.ranked {
		if glob.Covers(pattern, family) || claim != "" && glob.Covers(pattern, claim) {
			rest = c.owner[pattern]
			break
		}
		taken := func(other string) bool { return glob.Covers(other, pattern) }
		if (claim == "" || glob.Overlap(pattern, claim)) && k.MayOwn(family, pattern) && !slices.ContainsFunc(ahead, taken) && !k.hasTooFewFields(f, pattern) {
			owners = appendNew(owners, c.owner[pattern])
		}
	}
	return append(slices.DeleteFunc(owners, func(owner string) bool { return owner == rest }), rest)
}

// hasTooFewFields rules session:admin:* out of an inferred session:*, whose star stands for one field. A
// name with more fields has another shape, and would have made a family of its own.
func (k *Keyspace) hasTooFewFields(f *Family, pattern string) bool {
	fields := func(text string) int { return strings.Count(text, ":") }
	if f.IsCatchAll() || slices.Contains(k.Patterns, f.Pattern) || len(f.Examples) == 0 || strings.Contains(pattern, "[") {
		return false
	}
	return fields(pattern) > fields(f.Pattern) && !slices.ContainsFunc(f.Examples, func(key Key) bool { return fields(string(key.Name)) != fields(f.Pattern) })
}

func volumeOf(keys []Key) (sum Volume) {
	for i := range keys {
		one := Volume{Keys: Exactly(1), Bytes: keys[i].Size(), LongestTTLMillis: keys[i].TTLMillis}
		if !keys[i].HasTTL() {
			one.NoTTLKeys, one.NoTTLBytes = one.Keys, one.Bytes
		}
		sum = sum.Plus(one)
	}
	return sum
}

// guessAll gives an owner the whole, with bounds that let it have none.
func guessAll(whole Volume) Volume {
	whole.Keys.Low, whole.Bytes.Low, whole.NoTTLKeys.Low, whole.NoTTLBytes.Low, whole.LongestTTLMillis = 0, 0, 0, 0, 0
	return whole
}

// guessVolume scales an owner's examples up to the whole that all the examples were drawn from. They
// are a fair draw, so Wilson's interval bounds the keys; those could be the smallest or the largest.
func guessVolume(whole Volume, sizes Histogram, owned, drawn Volume) Volume {
	scaled := func(total, part, all Estimate) int64 {
		if all.Value == 0 {
			part, all = owned.Keys, Exactly(max(drawn.Keys.Value, 1))
		}
		return round(float64(total.Value) * float64(part.Value) / float64(all.Value))
	}
	within := func(value, low, high int64) Estimate { return Estimate{value, min(low, value), max(high, value)} }
	n, hits := float64(drawn.Keys.Value), float64(owned.Keys.Value)
	centre, radius := (hits+2)/(n+4), 2*math.Sqrt(hits*(1-hits/max(n, 1))+1)/(n+4)
	least, most := max(centre-radius, 0), min(centre+radius, 1)

	guess := Volume{LongestTTLMillis: owned.LongestTTLMillis}
	guess.Keys = within(scaled(whole.Keys, owned.Keys, drawn.Keys), int64(least*float64(whole.Keys.Low)), int64(math.Ceil(most*float64(whole.Keys.High))))
	low, high := owned.Bytes.Low, whole.Bytes.High
	if len(sizes) > 0 {
		smallest := func(keys int64) int64 { return min(sizes.bytesOfSmallest(keys), whole.Bytes.Low) }
		low, high = max(low, smallest(guess.Keys.Low)), high-smallest(whole.Keys.Low-guess.Keys.High)
	}
	guess.Bytes = within(scaled(whole.Bytes, owned.Bytes, drawn.Bytes), low, high)
	// A part of a family need not be like the rest in its TTLs.
	guess.NoTTLKeys = within(min(scaled(whole.NoTTLKeys, owned.NoTTLKeys, drawn.NoTTLKeys), guess.Keys.Value), owned.NoTTLKeys.Value, min(whole.NoTTLKeys.High, guess.Keys.High))
	guess.NoTTLBytes = within(min(scaled(whole.NoTTLBytes, owned.NoTTLBytes, drawn.NoTTLBytes), guess.Bytes.Value), owned.NoTTLBytes.Low, min(whole.NoTTLBytes.High, guess.Bytes.High))
	return guess
}

// bytesOfSmallest is the least that so many keys can hold, in a histogram of sizes.
func (h Histogram) bytesOfSmallest(keys int64) (bytes int64) {
	for _, b := range h {
		if keys < b.Keys {
			return bytes + max(keys, 0)*b.From
		}
		keys, bytes = keys-b.Keys, bytes+b.Bytes
	}
	return bytes
}
