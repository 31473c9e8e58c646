package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

func TestExplorerInChromium(t *testing.T) {
	b := startBrowser(t)
	for _, c := range []struct {
		name string
		test func(*browser)
	}{
		{"mouse", testMouse}, {"touch", testTouch}, {"keyboard", testKeyboard}, {"search and filter", testSearch}, {"every family", testEveryFamilyIsReached},
		{"labels", testLabels}, {"nodes", testNodes}, {"owners", testOwners}, {"first screen", testFirstScreen}, {"buttons", testButtons}, {"long TTLs", testLongTTLs},
		{"without scripts", testWithoutScripts},
	} {
		t.Run(c.name, func(t *testing.T) {
			b.t = t
			b.resize(1200, false)
			c.test(b)
			b.wantQuiet()
		})
	}
}

// holding is the incident with other families, each with an example.
func holding(families ...diagnose.Family) *diagnose.Report {
	r, k := incident(), &diagnose.Keyspace{Exact: true, AllNamesSeen: true, Families: families}
	slices.SortStableFunc(families, func(a, b diagnose.Family) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) })
	for i, f := range families {
		families[i].Examples = []diagnose.Key{{Name: diagnose.Name(strings.ReplaceAll(f.Pattern, "*", "4711")), Type: f.Types[0].Type, Bytes: kib}}
		k.Keys, k.Bytes, k.NoTTLBytes = k.Keys.Plus(f.Keys), k.Bytes.Plus(f.Bytes), k.NoTTLBytes.Plus(f.NoTTLBytes)
	}
	r.Evidence.Keyspace, r.KeysCommand = k, "rmemdiag keys dump.rdb"
	return r
}

// jobsAndCaches has that many families: jobs with fields, and caches of which one small one has no TTL.
func jobsAndCaches(n int) *diagnose.Report {
	jobs := family("bull:mail:*", "hash", 1000, 400*mib, day)
	jobs.Fields = []diagnose.Field{{Name: "stacktrace", Bytes: 352 * mib}, {Name: "data", Bytes: 20 * mib}}
	families := []diagnose.Family{jobs, family("bull:video:*", "hash", 100, 90*mib, day), family("cache:leak:*", "string", 10, mib/2, 0)}
	for i := len(families); i < n; i++ {
		families = append(families, family(fmt.Sprintf("cache:part%d:*", i), "string", 100, mib+int64(i)*kib, hour))
	}
	return holding(families...)
}

const familyNames = "td.family > details > summary code"

// tile is the expression for the tile whose name starts so.
func tile(name string) string { return first(fmt.Sprintf(".treemap > [aria-label^=%q]", name)) }

func (b *browser) wantJobsOpen() {
	b.t.Helper()
	b.wantVisible(".family-panel", "bull:mail:*", "bull:mail:4711", "stacktrace", "88%", "rmemdiag keys dump.rdb --pattern 'bull:mail:*'")
	b.wantVisible(".treemap", "stacktrace")
}

func (b *browser) wantRows(n int) {
	b.t.Helper()
	if rows := b.visible(familyNames); len(rows) != n {
		b.t.Errorf("the table has %d families, want %d: %.5q", len(rows), n, rows)
	}
}

func zoomWith(b *browser, choose func(element string)) {
	b.show(jobsAndCaches(150))
	b.wantRows(150)
	choose(tile("bull:"))
	b.wantRows(2)
	choose(tile("bull:mail:*"))
	b.wantJobsOpen()
	choose(first(".crumbs button"))
	b.wantRows(150)
	choose(first("td.family summary"))
	b.wantVisible("td.family li", "stacktrace", "bull:mail:4711")
}

func testMouse(b *browser) {
	zoomWith(b, b.click)
	b.show(incident())
	b.click(first(".figures button"))
	b.wantVisible(".family-panel", "render:*:html", "3.0 GiB")
}

func testTouch(b *browser) {
	b.resize(phoneWidth, true)
	b.call("Emulation.setTouchEmulationEnabled", params{"enabled": true}, nil)
	defer b.call("Emulation.setTouchEmulationEnabled", params{"enabled": false}, nil)
	zoomWith(b, b.tap)
	b.wantNoSidewaysScroll()

	// Beside a giant, the rest is too thin for a finger.
	b.show(holding(family("giant:*", "hash", 1, gib, 0), family("tiny:*", "set", 1, kib, 0), family("wee:*", "set", 1, kib, 0)))
	b.tap(first(".spill"))
	b.tap(tile("wee:*"))
	b.wantVisible(".family-panel", "wee:4711")
}

func testKeyboard(b *browser) {
	b.show(jobsAndCaches(150))
	evaluate[bool](b, first("[type=search]")+".focus(), true")
	b.press("Tab", "Tab", "Enter", "Enter")
	b.wantJobsOpen()
	b.press("Escape", "ArrowRight", " ")
	b.wantVisible(".family-panel", "bull:video:4711")
	b.press("Escape", "Escape")
	b.wantRows(150)
	if focused := evaluate[string](b, "document.activeElement.ariaLabel"); !strings.HasPrefix(focused, "bull:") {
		b.t.Errorf("after going up, focus is on %q and not on the tile that was left", focused)
	}
	b.press("Tab")
	if evaluate[bool](b, `document.activeElement.matches(".tile")`) {
		b.t.Error("Tab does not leave the map")
	}
}

func testSearch(b *browser) {
	b.show(jobsAndCaches(1500))
	b.wantRows(200)
	b.click(first("[type=checkbox]"))
	b.wantRows(1)
	b.wantVisible(".family-panel", "cache:leak:*")
	b.click(first("[type=checkbox]"))
	for query, want := range map[string]int{"BULL": 2, "hash": 2, "stacktrace": 1, "cache:*149?": 0, "cache*t149": 11, "cache:part77:any-key": 1, "(": 0} {
		b.search(query)
		b.wantRows(want)
	}
	b.search("cache:")
	b.click(`[...document.querySelectorAll(".family-set th button")].find(button => button.textContent == "Keys")`)
	b.click(`[...document.querySelectorAll(".family-set th button")].find(button => button.textContent == "Keys")`)
	if rows := b.visible(familyNames); rows[0] != "cache:leak:*" {
		b.t.Errorf("sorting left out the rows past the first 200: %q is first", rows[0])
	}
	b.click(first(".more"))
	b.wantRows(1498)
}

// Opening every tile, at every level, leads to each family once.
func testEveryFamilyIsReached(b *browser) {
	const walk = `(function walk(found, depth) {
		const tiles = () => document.querySelectorAll(".treemap > button"), count = tiles().length;
		if (depth > 8) throw new Error("the map does not get anywhere");
		for (let i = 0; i < count; i++) {
			const {families} = tiles()[i].group;
			if (families.length == 1) { found.push(families[0].name); continue; }
			tiles()[i].click();
			walk(found, depth + 1);
			[...document.querySelectorAll(".crumbs button")].at(-1).click();
		}
		return found;
	})([], 0)`
	for _, c := range []struct{ width, families int }{{1200, 400}, {phoneWidth, 150}} {
		b.resize(c.width, c.width == phoneWidth)
		b.show(jobsAndCaches(c.families))
		found := evaluate[[]string](b, walk)
		if slices.Sort(found); len(found) != c.families || len(slices.Compact(found)) != c.families {
			b.t.Errorf("%d wide: reached %d of %d families", c.width, len(found), c.families)
		}
	}
}

func testLabels(b *browser) {
	b.resize(phoneWidth, true)
	var families []diagnose.Family
	for _, name := range []string{"Invoice", "Shipment", "Customer", "Article"} {
		families = append(families, family("app:prod:"+strings.Repeat("ComExampleService", 6)+name+strings.Repeat("Cache", 20)+":*", "string", 1, mib, 0))
	}
	b.show(holding(families...))
	b.wantVisible(".treemap code", "…Invoice", "…Shipment", "…Customer", "…Article")
	b.wantVisible(".place", "under app:prod:")

	families = nil
	for _, pattern := range []string{"a b", "a  b", "a b ", " a b", ""} {
		families = append(families, family(pattern, "string", 1, mib, 0))
	}
	b.show(holding(families...))
	if got, want := b.visible(familyNames), []string{`"a b"`, `"a  b"`, `"a b "`, `" a b"`, `""`}; !slices.Equal(got, want) {
		b.t.Errorf("the names read %q, want %q", got, want)
	}
}

func withNodes() *diagnose.Report {
	r := cluster()
	r.Nodes[1].Evidence.Keyspace = holding(family("only:here:*", "set", 5, mib, 0), family("session:*", "hash", 5, kib, day)).Evidence.Keyspace
	return r
}

func testNodes(b *browser) {
	b.show(withNodes())
	b.wantRows(6)
	b.click(`document.querySelectorAll(".shards button")[1]`)
	b.wantRows(2)
	b.wantVisible(".treemap", "only:here:*")
	// The link has left the focus on the list of nodes.
	b.press("ArrowDown")
	b.wantRows(0)
	b.wantVisible(".keys-summary", "no reply within 5 s")
}

func testOwners(b *browser) {
	r := jobsAndCaches(20)
	r.AssignOwners(diagnose.Owners{{Name: "messaging", Patterns: []string{"bull:mail:*", "cache:leak:*"}}, {Name: "studio", Patterns: []string{"bull:video:*"}}})
	b.show(r)
	b.wantVisible(".owners", "messaging", "studio", "Owned by nobody", "cache:part19:*")
	evaluate[bool](b, first("[aria-label=Owner]")+".focus(), true")
	b.press("ArrowDown")
	b.wantRows(17)
	b.press("ArrowDown")
	b.wantRows(2)
	b.show(r)
	b.search("Studio")
	b.wantVisible(".family-panel", "bull:video:*", "studio", "--pattern 'bull:video:*'")
}

func testFirstScreen(b *browser) {
	r := incident()
	fix := &r.Findings[0].Fixes[slices.IndexFunc(r.Findings[0].Fixes, func(f diagnose.Fix) bool { return f.Recommended })]
	r.Evidence.Source.Name = "prod-cache-0001-001.abcdef.0001.use1.cache.example.com:6379"
	r.Findings[0].Nodes = []string{"a:1", "b:1", "c:1"}
	for i := range 12 {
		pattern := fmt.Sprintf("render:shop%d:*:html", i)
		fix.Conditions = append(fix.Conditions, pattern+" is a cache")
		fix.Loses = append(fix.Loses, diagnose.Loss{Pattern: pattern, Role: diagnose.RoleUnknown, Tally: diagnose.Tally{Keys: 1, Bytes: gib}})
	}
	for _, screen := range []struct{ width, height int }{{1280, 620}, {phoneWidth, 640}} {
		b.resize(screen.width, screen.width == phoneWidth)
		b.show(r)
		b.wantVisible(".lead > :first-child", "Recommended", "on each of 3 nodes", fix.Summary, "render:shop0:*:html is a cache", "render:shop0:*:html (role unknown, up to 1.0 GiB)")
		if bottom := evaluate[float64](b, first(".lead dd:nth-of-type(2)")+".getBoundingClientRect().bottom"); bottom > float64(screen.height) {
			b.t.Errorf("%+v: what the fix loses ends at %.0f", screen, bottom)
		}
		b.wantVisible(".finding .best", "Recommended")
		b.click(first(".how"))
		b.wantVisible(":target", fix.Summary, fix.Commands[0])
	}
}

func testButtons(b *browser) {
	paste := bare()
	paste.Findings = incident().Findings
	paste.Findings[0].Closer = "rmemdiag explain volatile-without-ttl"
	b.show(paste)
	names := evaluate[[]string](b, `[...document.querySelectorAll(".commands button")].map(button => button.ariaLabel)`)
	if slices.Sort(names); len(names) < 8 || len(slices.Compact(slices.Clone(names))) != len(names) {
		b.t.Errorf("the buttons are not told apart: %q", names)
	}
	b.wantVisible(".commands button", "Copy dry run", "Copy fix", "Copy closer look", "Copy command")
	b.wantVisible(".finding > :last-child", "rmemdiag explain volatile-without-ttl")
	b.wantVisible(".notes .comment", "imit and the eviction policy")
	for _, line := range b.visible(".commands pre span") {
		if strings.Contains(line, "#") {
			b.t.Errorf("zsh would run the comment in %q", line)
		}
	}
}

func testLongTTLs(b *browser) {
	for _, years := range []int64{2, 10, 56, 56_000, 200_000_000} {
		f := family("far:*", "string", 10, mib, years*365*day)
		f.TTL = spread(10, mib, years*365*day)
		b.show(holding(f))
		if tallest := evaluate[int](b, `Math.max(...[...document.querySelectorAll(".timeline i")].map(bar => bar.offsetHeight))`); tallest < 100 {
			b.t.Errorf("with TTLs of %d years, the tallest bar is %d pixels", years, tallest)
		}
	}
}

func testWithoutScripts(b *browser) {
	b.call("Emulation.setScriptExecutionDisabled", params{"value": true}, nil)
	defer b.call("Emulation.setScriptExecutionDisabled", params{"value": false}, nil)
	b.resize(phoneWidth, true)
	b.show(jobsAndCaches(250))
	b.wantRows(250)
	b.wantVisible(".prefix-tree", "├─ bull:mail:*")
	b.click(first("td.family summary"))
	b.wantVisible("td.family li", "stacktrace", "bull:mail:4711")
	if dead := b.visible("button, input, select"); len(dead) > 0 {
		b.t.Errorf("%d controls are shown that do nothing", len(dead))
	}
	b.show(withNodes())
	b.click(first(`[data-node="10.0.0.2:6379"] > summary`))
	b.wantVisible(familyNames, "only:here:*")
	b.wantNoSidewaysScroll()
}

func TestRefusedWritesIsNoZeroOnAFullServer(t *testing.T) {
	r := incident()
	r.Evidence.Rates.RejectedWrites.Value = 0
	vital := func() string {
		_, after, _ := strings.Cut(rendered(t, Check, r, Options{Format: "html"}), "<dt>Refused writes</dt>")
		text, _, _ := strings.Cut(after, "</div>")
		return text
	}
	wantAll(t, vital(), "18,204", "since start")
	r.Evidence.Counters.RejectedWrites.Value = 0
	wantAll(t, vital(), "0/s")
	if r.Evidence.Memory.Used = known(5 * gib); vital() != "" {
		t.Errorf("over the limit, refused writes are %s", vital())
	}
	node := r
	r = cluster()
	r.Evidence.Rates.RejectedWrites.Value, r.Evidence.Counters.RejectedWrites.Value, r.Nodes[0] = 0, 0, node
	if vital() != "" {
		t.Errorf("with one node over its limit, refused writes are %s", vital())
	}
}
