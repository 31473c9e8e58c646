package diagnose

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// This file counts each family's keys by the owners' patterns, called claims. Unlike a given family, a
// claim changes no family: billing:* does not hide the families beneath it, and tenant:42:* can cut
// across many.

// Claimed is the keys of a family that one of Keyspace.Claims takes.
type Claimed struct {
	// Claim is empty for the keys that match none.
	Claim string `json:"claim"`
	Volume
}

// Volume is what some keys add up to.
type Volume struct {
	Keys       Estimate `json:"keys"`
	Bytes      Estimate `json:"bytes"`
	NoTTLKeys  Estimate `json:"no_ttl_keys"`
	NoTTLBytes Estimate `json:"no_ttl_bytes"`
	// LongestTTLMillis is the most that was seen.
	LongestTTLMillis int64 `json:"longest_ttl_ms,omitempty"`
}

// Plus returns the sum of two volumes.
func (a Volume) Plus(other Volume) Volume {
	return Volume{
		a.Keys.Plus(other.Keys), a.Bytes.Plus(other.Bytes), a.NoTTLKeys.Plus(other.NoTTLKeys), a.NoTTLBytes.Plus(other.NoTTLBytes),
		max(a.LongestTTLMillis, other.LongestTTLMillis),
	}
}

// Volume returns the family's totals.
func (f *Family) Volume() Volume {
	return Volume{f.Keys, f.Bytes, f.NoTTLKeys, f.NoTTLBytes, f.LongestTTLMillis}
}

// Claiming makes an empty census also count each family's keys by the most specific of these patterns
// that they match. It returns the census.
func (c *Census) Claiming(patterns []string) *Census {
	c.claims = rankPatterns(patterns)
	c.claimIndex = glob.NewIndex(c.claims)
	return c
}

// claimTallies holds a family's keys by claim, in the order of the claims' places.
type claimTallies []claimTally

type claimTally struct {
	// place is the claim's in Census.claims, or -1 for the keys that match none.
	place int
	moments
	longestTTL int64
}

func (c *claimTallies) at(place int) *claimTally {
	i, found := slices.BinarySearchFunc(*c, place, func(t claimTally, place int) int { return cmp.Compare(t.place, place) })
	if !found {
		*c = slices.Insert(*c, i, claimTally{place: place})
	}
	return &(*c)[i]
}

func (c *Census) countClaim(f *familyTally, name []byte, key *Key, weight float64) {
	t, size := f.claims.at(c.claimIndex.First(name)), float64(key.Bytes)
	t.keys.add(1, weight)
	t.bytes.add(size, weight)
	t.sizeError.add(key, weight)
	if key.HasTTL() {
		t.longestTTL = max(t.longestTTL, key.TTLMillis)
		return
	}
	t.noTTLKeys.add(1, weight)
	t.noTTLBytes.add(size, weight)
	t.noTTLSizeError.add(key, weight)
}

func (c *claimTallies) absorb(other claimTallies) {
	for i := range other {
		t := c.at(other[i].place)
		t.absorb(&other[i].moments)
		t.longestTTL = max(t.longestTTL, other[i].longestTTL)
	}
}

// claimed joins the claims of the tallies that make up one family.
func (c *Census) claimed(tallies []*familyTally, allSpread float64) (parts []Claimed) {
	var sum claimTallies
	for _, tally := range tallies {
		sum.absorb(tally.claims)
	}
	for i := range sum {
		part := Claimed{Volume: Volume{LongestTTLMillis: sum[i].longestTTL}}
		if sum[i].place >= 0 {
			part.Claim = c.claims[sum[i].place]
		}
		part.Keys, part.Bytes, part.NoTTLKeys, part.NoTTLBytes = sum[i].estimates(allSpread)
		parts = append(parts, part)
	}
	return parts
}

// settledClaims returns the family's parts so that they add up to it. A source can correct a family
// after counting, as when it fits the sizes to used_memory.
func (f *Family) settledClaims() []Claimed {
	if len(f.Claimed) == 1 {
		return []Claimed{{f.Claimed[0].Claim, f.Volume()}}
	}
	parts := slices.Clone(f.Claimed)
	settle := func(whole Estimate, figure func(*Claimed) *Estimate) {
		var counted Estimate
		for i := range parts {
			counted = counted.Plus(*figure(&parts[i]))
		}
		// What the correction moved, or added to the doubt, could belong to any one part.
		below, above := max(counted.Low-whole.Low, 0), max(whole.High-counted.High, 0)
		for i := range parts {
			e := figure(&parts[i])
			if counted.Value > 0 {
				e.Value = round(float64(e.Value) * float64(whole.Value) / float64(counted.Value))
			}
			e.Low, e.High = min(max(e.Low-below, 0), e.Value), max(min(e.High+above, whole.High), e.Value)
		}
	}
	settle(f.Keys, func(c *Claimed) *Estimate { return &c.Keys })
	settle(f.Bytes, func(c *Claimed) *Estimate { return &c.Bytes })
	settle(f.NoTTLKeys, func(c *Claimed) *Estimate { return &c.NoTTLKeys })
	settle(f.NoTTLBytes, func(c *Claimed) *Estimate { return &c.NoTTLBytes })
	for i := range parts {
		parts[i].LongestTTLMillis = min(parts[i].LongestTTLMillis, f.LongestTTLMillis)
	}
	return parts
}

// sharedClaims returns the claims by which all the keyspaces were counted; nil if they differ.
func sharedClaims(parts []*Keyspace) []string {
	if slices.ContainsFunc(parts, func(k *Keyspace) bool { return !slices.Equal(k.Claims, parts[0].Claims) }) {
		return nil
	}
	return parts[0].Claims
}

func addClaimed(sum, more []Claimed) []Claimed {
	for _, part := range more {
		if i := slices.IndexFunc(sum, func(c Claimed) bool { return c.Claim == part.Claim }); i >= 0 {
			sum[i].Volume = sum[i].Plus(part.Volume)
		} else {
			sum = append(sum, part)
		}
	}
	return sum
}

// claimSizes totals each claim over all families, the keys that match none first.
func (k *Keyspace) claimSizes() []FamilySize {
	if len(k.Claims) == 0 {
		return nil
	}
	totals := map[string]Volume{}
	for i := range k.Families {
		for _, part := range k.Families[i].settledClaims() {
			totals[part.Claim] = totals[part.Claim].Plus(part.Volume)
		}
	}
	var sizes []FamilySize
	for _, claim := range slices.Concat([]string{""}, k.Claims) {
		total := totals[claim]
		sizes = append(sizes, FamilySize{Pattern: claim, Keys: total.Keys, Bytes: total.Bytes, NoTTLBytes: total.NoTTLBytes.Value})
	}
	return sizes
}

// sumClaimSizes adds up the nodes' captures, if all were counted by the same claims.
func sumClaimSizes(nodes []Reading) (sum []FamilySize) {
	for i := range nodes {
		sizes := nodes[i].Capture.Claims
		if !slices.EqualFunc(sizes, nodes[0].Capture.Claims, func(a, b FamilySize) bool { return a.Pattern == b.Pattern }) {
			return nil
		}
		for _, size := range sizes {
			sum = addFamilySize(sum, size)
		}
	}
	return sum
}
