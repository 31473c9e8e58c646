package render

import (
	"html"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// ownedResults gives the name to an owner, and puts it into the patterns of a new and a changed family.
func ownedResults(t *testing.T, name string) (*diagnose.Report, *diff.Result) {
	owners := diagnose.Owners{{Name: "team " + name, Patterns: []string{"cart*"}}, {Name: "search", Patterns: []string{"*7"}}}
	side := func(hours int, keys map[string]int) *diagnose.Evidence {
		census := diagnose.NewCensus().Claiming(owners.Patterns())
		for prefix, n := range keys {
			for i := range n {
				census.AddTo(prefix+glob.Escape(name)+"*", &diagnose.Key{Name: diagnose.Name(prefix + string(rune('0'+i%10))), Type: "string", Bytes: int64(hours) * 1000}, 1)
			}
		}
		e := fullServer("cache-1:6379")
		e.Taken, e.Keyspace = taken.Add(time.Duration(hours)*time.Hour), census.Keyspace()
		return e
	}
	old, now := side(1, map[string]int{"cart": 50, "legacy": 5}), side(2, map[string]int{"cart": 80, "fresh": 30})
	d, err := diff.Compare([]*diagnose.Evidence{old}, []*diagnose.Evidence{now})
	check(t, err)
	diff.AddOwners(d, owners)
	r := reportOn(now)
	r.Findings = []diagnose.Finding{{Rule: "missing-ttl", Topic: diagnose.TopicExpiry, Severity: diagnose.Warning, Title: "No TTL", Families: []string{"cart" + glob.Escape(name) + "*"}}}
	r.AssignOwners(owners)
	diff.AddOwnerGrowth(r, owners, old)
	return r, d
}

func TestOwnersAndChangesInEveryFormat(t *testing.T) {
	r, d := ownedResults(t, "x")
	wantValid(t, "check", rendered(t, Check, r, asJSON))
	wantValid(t, "diff", rendered(t, Diff, d, asJSON))
	for _, format := range []string{"text", "markdown", "html"} {
		wantAll(t, rendered(t, Diff, d, Options{Format: format}), "By owner", "team x", "New and gone", "legacyx*", "50 to 80", "1000 B to 2.0 KiB", "Owned by nobody")
		wantAll(t, rendered(t, Check, r, Options{Format: format}), "team x")
	}
}

func TestHostileOwnersAndChangesStayText(t *testing.T) {
	shapes := func(name string) []string {
		r, d := ownedResults(t, name)
		printEveryWay(t, r, simulation(), d)
		page := rendered(t, Diff, d, Options{Format: "html"})
		wantPrintable(t, "html", page)
		if name != html.EscapeString(name) && strings.Contains(page, name) {
			t.Errorf("%.40q is in the page as markup", name)
		}
		asMarkdown := Options{Format: "markdown"}
		return slices.Concat(markdownShape(t, rendered(t, Diff, d, asMarkdown)), markdownShape(t, rendered(t, Check, r, asMarkdown)))
	}
	harmless := shapes("x")
	for _, name := range hostileNames {
		if got := shapes(name); !slices.Equal(got, harmless) {
			t.Errorf("%.40q changed the structure of the Markdown:\n%v\nwant\n%v", name, got, harmless)
		}
	}
}

func TestTheOwnerColumnCutsNoFamilyShort(t *testing.T) {
	r := incident()
	r.AssignOwners(diagnose.Owners{{Name: "storefront-team", Patterns: []string{"*"}}})
	for line := range strings.Lines(rendered(t, Keys, r, Options{})) {
		if strings.Contains(line, "storefr") && strings.Contains(line, "…") {
			t.Error(line)
		}
	}
}

func TestDiffPageInABrowser(t *testing.T) {
	b := startBrowser(t)
	b.resize(phoneWidth, true)
	for _, name := range []string{hostileNames[0], strings.Repeat("long", 100)} {
		_, d := ownedResults(t, name)
		b.open(rendered(t, Diff, d, Options{Format: "html"}))
		b.wantQuiet()
		b.wantNoSidewaysScroll()
		if got := evaluate[string](b, `document.querySelector(".movers code").textContent`); !strings.Contains(got, "cart"+name) {
			t.Errorf("the largest change is shown as %q", got)
		}
	}
}

func TestAFullServerNamesItsLargestOwners(t *testing.T) {
	r, _ := ownedResults(t, "x")
	r.Findings = []diagnose.Finding{{Rule: "memory-full", Severity: diagnose.Critical, Title: "Writes are being refused"}}
	r.AssignOwners(diagnose.Owners{{Name: "shop", Patterns: []string{"cart*"}}, {Name: "typo", Patterns: []string{"fresh"}}})
	wantAll(t, rendered(t, Check, r, Options{}), "shop (73%), nobody (27%).", "No key belongs to typo (fresh)")
}
