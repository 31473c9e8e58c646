package glob

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestIndexAgreesWithTryingEachPattern(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(rapid.StringMatching(`(a|b|:|\*|\*|\?|\[ab\]|\\\*){0,4}`), 0, 20).Draw(t, "patterns")
		index := NewIndex(patterns)
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[ab:*]{0,5}`), 20, 20).Draw(t, "names") {
			if got, want := index.First([]byte(name)), slices.IndexFunc(patterns, func(p string) bool { return Match(p, name) }); got != want {
				t.Fatalf("%q: got %d, want %d", name, got, want)
			}
		}
	})
}
