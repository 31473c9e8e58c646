package glob

import (
	"slices"
	"strings"
)

// Index finds the first of many patterns that matches a name, trying only those that start as it does.
type Index struct {
	patterns []string
	// byStart holds the patterns' places by the plain text that they start with, and lengths its lengths, rising.
	byStart map[string][]int
	lengths []int
}

// NewIndex indexes the patterns.
func NewIndex(patterns []string) *Index {
	x := &Index{patterns: patterns, byStart: map[string][]int{}}
	for place, start := range patterns {
		if end := strings.IndexAny(start, `*?[\`); end >= 0 {
			start = start[:end]
		}
		x.byStart[start], x.lengths = append(x.byStart[start], place), append(x.lengths, len(start))
	}
	slices.Sort(x.lengths)
	x.lengths = slices.Compact(x.lengths)
	return x
}

// First returns the place of the first pattern that matches the name, or -1.
func (x *Index) First(name []byte) int {
	first := -1
	for _, length := range x.lengths {
		if length > len(name) {
			break
		}
		for _, place := range x.byStart[string(name[:length])] {
			if first >= 0 && place > first {
				break
			}
			if Match(x.patterns[place][length:], name[length:]) {
				first = place
			}
		}
	}
	return first
}
