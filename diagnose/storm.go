package diagnose

import (
	"cmp"
	"slices"
)

// Storm is one of the seconds in which the most keys are due to expire.
type Storm struct {
	// At is Unix seconds.
	At    int64    `json:"at"`
	Keys  Estimate `json:"keys"`
	Bytes int64    `json:"bytes"`
	// Pattern is the first of Parts. Among many families, it can have few of the keys.
	Pattern string `json:"pattern"`
	// Parts is the families with the most of the keys, largest first. Older snapshots lack it.
	// It is a pointer so that storms can be compared with ==.
	Parts *[]StormPart `json:"parts,omitempty"`
}

func (s Storm) parts() []StormPart {
	if s.Parts == nil {
		return nil
	}
	return *s.Parts
}

// StormPart is the keys that one family has in a storm. Among many families the count is too low.
type StormPart struct {
	Pattern string `json:"pattern"`
	Keys    int64  `json:"keys"`
}

// addParts returns a new list, largest first, in which each family comes once.
func addParts(parts []StormPart, more ...StormPart) (sum []StormPart) {
	for _, part := range slices.Concat(parts, more) {
		if i := slices.IndexFunc(sum, func(own StormPart) bool { return own.Pattern == part.Pattern }); i >= 0 {
			sum[i].Keys += part.Keys
		} else {
			sum = append(sum, part)
		}
	}
	slices.SortStableFunc(sum, func(a, b StormPart) int { return cmp.Compare(b.Keys, a.Keys) })
	return sum
}

// add joins another node's storm of the same second.
func (s *Storm) add(other Storm) {
	s.Keys, s.Bytes = s.Keys.Plus(other.Keys), s.Bytes+other.Bytes
	if parts := addParts(s.parts(), other.parts()...); len(parts) > 0 {
		s.Parts, s.Pattern = &parts, parts[0].Pattern
	}
}

// KeysOf is how many of the storm's keys are known to be the family's.
func (s Storm) KeysOf(f *Family) int64 {
	parts := s.parts()
	if len(parts) == 0 && s.Pattern == f.Pattern {
		return min(s.Keys.Value, f.Keys.Value-f.NoTTLKeys.Value)
	}
	if i := slices.IndexFunc(parts, func(part StormPart) bool { return part.Pattern == f.Pattern }); i >= 0 {
		return parts[i].Keys
	}
	return 0
}
