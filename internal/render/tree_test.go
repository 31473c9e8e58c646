package render

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

func TestPartsSpellThePattern(t *testing.T) {
	for pattern, want := range map[string]string{
		"bull:{mail}:*": "bull: {mail}: *", ":1:views.cache::*": ":1: views. cache:: *", `a\[:b[-:]c`: `a\[: b[-:]c`, "::": "::", "": "",
	} {
		if got := strings.Join(view.Parts(pattern), " "); got != want {
			t.Errorf("%q is split into %q, want %q", pattern, got, want)
		}
	}
}

func TestTreeHoldsEveryFamilyOnce(t *testing.T) {
	patterns := rapid.SliceOfN(rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Split("a,b,:,:,*,-,\\,[,], ,\xff,é", ",")), 0, 6),
		func(pieces []string) string { return strings.Join(pieces, "") }), 1, 30)
	for seed := range 300 {
		k, left := &diagnose.Keyspace{}, map[string]int64{}
		for i, pattern := range patterns.Example(seed) {
			k.Families = append(k.Families, diagnose.Family{Pattern: pattern, Bytes: diagnose.Exactly(int64(i + 1))})
			left[pattern] += int64(i + 1)
		}
		var walk func(level []*view.Prefix, start string) int64
		walk = func(level []*view.Prefix, start string) (sum int64) {
			for _, p := range level {
				if len(p.Children) == 0 {
					left[p.Name] -= p.Bytes.Value
				} else if below := walk(p.Children, p.Name); below != p.Bytes.Value || len(p.Children) == 1 {
					t.Fatalf("seed %d: %q has %d bytes, and its %d children %d", seed, p.Name, p.Bytes.Value, len(p.Children), below)
				}
				if sum += p.Bytes.Value; !strings.HasPrefix(p.Name, start) {
					t.Fatalf("seed %d: %q is under %q", seed, p.Name, start)
				}
			}
			return sum
		}
		walk(view.Tree(k), "")
		for pattern, bytes := range left {
			if bytes != 0 {
				t.Fatalf("seed %d: %d bytes of %q are not in the tree", seed, bytes, pattern)
			}
		}
	}
}

func TestTreeAsTextAndJSON(t *testing.T) {
	text := strings.Join(strings.Fields(rendered(t, Keys, jobsAndCaches(150), Options{Tree: true, Families: 6})), " ")
	wantAll(t, text, "bull: 2 1,100 490 MiB", "├─ bull:mail:* 1,000 400 MiB", "└─ (146 more) 146", "--top -1")
	for _, r := range []*diagnose.Report{jobsAndCaches(150), cluster(), bare()} {
		wantValid(t, "check", rendered(t, Keys, r, Options{Tree: true, Format: "json"}))
	}
	for _, name := range hostileNames {
		text := rendered(t, Keys, poisoned(jobsAndCaches(5), name), Options{Tree: true})
		wantPrintable(t, "the tree", text)
		wantNarrow(t, text)
	}
}

func TestTextNamesTheLargestHiddenFamilyWithoutTTL(t *testing.T) {
	wantAll(t, strings.Join(strings.Fields(rendered(t, Keys, jobsAndCaches(150), Options{})), " "), "largest without a TTL: cache:leak:*", "bull:mail:* bull:mail:4711")
}
