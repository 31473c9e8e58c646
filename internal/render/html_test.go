package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

func TestHTMLInChromium(t *testing.T) {
	b := startBrowser(t)
	for _, c := range []struct {
		name string
		test func(*browser)
	}{
		{"sorting", testSorting}, {"copying", testCopying}, {"treemap", testTreemap}, {"charts", testCharts},
		{"dark and print", testMedia}, {"phone", testPhone}, {"hostile names", testHostileHTML},
	} {
		t.Run(c.name, func(t *testing.T) {
			b.t = t
			b.resize(1200, false)
			b.emulate("screen", "light")
			c.test(b)
			b.wantQuiet()
		})
	}
}

func (b *browser) show(r *diagnose.Report) { b.open(rendered(b.t, Check, r, Options{Format: "html"})) }

func testSorting(b *browser) {
	b.show(incident())
	const click = `(() => {
		const table = document.querySelector(".treemap ~ .sortable table");
		[...table.querySelectorAll("th button")].find(button => button.textContent == %q).click();
		return [...table.tBodies[0].rows].map(row => row.cells[0].textContent.split(":")[0]).join(" ");
	})()`
	// By value, not by text: 1.2M is more than 90. Families without TTL stay last.
	for _, c := range [][2]string{
		{"Keys", "render user session rate lock queue"}, {"Keys", "queue lock rate session user render"},
		{"Family", "lock queue rate render session user"},
		{"Max TTL", "session rate lock queue render user"}, {"Max TTL", "lock rate session queue render user"},
	} {
		if got := evaluate[string](b, fmt.Sprintf(click, c[0])); got != c[1] {
			b.t.Errorf("by %s: %s, want %s", c[0], got, c[1])
		}
	}
}

func testCopying(b *browser) {
	r := incident()
	commands := []string{sweep, `redis-cli UNLINK '<b>&amp;  鍵' $'a\nb'`}
	r.Findings[0].Fixes[0].Commands, r.Findings[0].Fixes[0].DryRun = commands, []string{commands[1], sweep}
	b.show(r)
	const copyBlock = `(async () => {
		const button = document.querySelectorAll(".commands button")[%d];
		const answered = new Promise(done => new MutationObserver(() => done(button.textContent)).observe(button, {childList: true}));
		button.click();
		return [await answered, await navigator.clipboard.readText()];
	})()`
	if got := evaluate[[]string](b, fmt.Sprintf(copyBlock, 1)); !slices.Equal(got, []string{"Copied", strings.Join(commands, "\n")}) {
		b.t.Errorf("copied %q", got)
	}
	evaluate[bool](b, `!(navigator.clipboard.writeText = undefined)`)
	if got := evaluate[[]string](b, fmt.Sprintf(copyBlock, 0)); !slices.Equal(got, []string{"Copied", commands[1] + "\n" + sweep}) {
		b.t.Errorf("without the clipboard API, copied %q", got)
	}
}

func testTreemap(b *browser) {
	r := incident()
	k := r.Evidence.Keyspace
	// Smaller families would be gathered into one tile.
	k.Families = k.Families[:5]
	k.Families[2].NoTTLBytes.Value = k.Families[2].Bytes.Value / 4
	b.show(r)
	type tile struct{ X, Y, Width, Height, NoTTL float64 }
	tiles := evaluate[[]tile](b, `[...document.querySelectorAll(".treemap > button")].map(tile => {
		const all = tile.parentElement.getBoundingClientRect(), own = tile.getBoundingClientRect(), part = tile.querySelector(".no-ttl");
		return {x: (own.x - all.x) / all.width, y: (own.y - all.y) / all.height, width: own.width / all.width, height: own.height / all.height,
			noTTL: part.offsetHeight / part.parentElement.offsetHeight || 0};
	})`)
	if len(tiles) != len(k.Families) {
		b.t.Fatalf("%d tiles for %d families", len(tiles), len(k.Families))
	}
	for i, got := range tiles {
		f := k.Families[i]
		area, noTTL := float64(f.Bytes.Value)/float64(k.Bytes.Value), float64(f.NoTTLBytes.Value)/float64(f.Bytes.Value)
		if math.Abs(got.Width*got.Height-area) > 0.002 || math.Abs(got.NoTTL-noTTL) > 0.02 || got.X+got.Width > 1.001 || got.Y+got.Height > 1.001 {
			b.t.Errorf("%s is drawn as %+v, want an area of %.3f with %.2f of it hatched", f.Pattern, got, area, noTTL)
		}
		for _, other := range tiles[:i] {
			if min(got.X+got.Width, other.X+other.Width)-max(got.X, other.X) > 0.001 && min(got.Y+got.Height, other.Y+other.Height)-max(got.Y, other.Y) > 0.001 {
				b.t.Errorf("%+v overlaps %+v", got, other)
			}
		}
	}
}

func testCharts(b *browser) {
	b.show(cluster())
	// The scale runs to 6 GiB, the highest limit among the fixes.
	ends := evaluate[[]float64](b, `[...document.querySelectorAll(".plot polyline")].map(line => Math.round((100 - [...line.points].at(-1).y) * 0.6) / 10)`)
	if want := []float64{1.4, 4, 6, 4, 4, 4}; !slices.Equal(ends, want) {
		b.t.Errorf("the lines with and without each fix end at %v GiB, want %v", ends, want)
	}
	filled := evaluate[[]int](b, `[...document.querySelectorAll(".stack")].map(stack =>
		Math.round(100 * [...stack.querySelectorAll("i")].reduce((sum, part) => sum + part.getBoundingClientRect().width, 0) / stack.getBoundingClientRect().width))`)
	if want := []int{98, 22, 0}; !slices.Equal(filled, want) {
		b.t.Errorf("the nodes are drawn %v percent full, want %v", filled, want)
	}
	// A quarter of session:* is due at 12 to 15 hours, and nothing at 8 to 12.
	bars := evaluate[[]int](b, `[...document.querySelectorAll(".timeline i")].map(bar => bar.offsetHeight)`)
	if len(bars) != 48 || bars[20] != 0 || bars[26] == 0 {
		b.t.Errorf("the expiry timeline is %v", bars)
	}
}

func testMedia(b *browser) {
	b.show(incident())
	const isDark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
	for _, c := range []struct {
		media, scheme string
		dark          bool
	}{{"screen", "light", false}, {"screen", "dark", true}, {"print", "dark", false}} {
		b.emulate(c.media, c.scheme)
		if dark := evaluate[bool](b, isDark); dark != c.dark {
			b.t.Errorf("%s, %s: dark is %v", c.media, c.scheme, dark)
		}
	}
	const closedAfter = `dispatchEvent(new Event(%q)) && document.querySelectorAll(".finding details:not([open])").length`
	if during, after := evaluate[int](b, fmt.Sprintf(closedAfter, "beforeprint")), evaluate[int](b, fmt.Sprintf(closedAfter, "afterprint")); during != 0 || after != 2 {
		b.t.Errorf("%d fixes are closed in print and %d after it, want 0 and 2", during, after)
	}
}

const phoneWidth = 360

func (b *browser) wantNoSidewaysScroll() {
	b.t.Helper()
	if width := evaluate[int](b, `document.querySelectorAll("details").forEach(d => d.open = true), document.documentElement.scrollWidth`); width > phoneWidth {
		b.t.Errorf("the page is %d pixels wide on a phone of %d", width, phoneWidth)
	}
}

func testPhone(b *browser) {
	b.resize(phoneWidth, true)
	for _, r := range []*diagnose.Report{everything(), bare()} {
		b.show(r)
		b.wantNoSidewaysScroll()
		b.wantQuiet()
	}
}

func testHostileHTML(b *browser) {
	const shape = `[...document.querySelectorAll("*")].map(e => e.tagName + " " + e.getAttributeNames())`
	b.resize(phoneWidth, true)
	b.show(poisoned(everything(), "x"))
	harmless := evaluate[[]string](b, shape)
	b.show(poisoned(everything(), strings.Join(hostileNames, "")))
	if !slices.Equal(evaluate[[]string](b, shape), harmless) {
		b.t.Error("a name added an element or an attribute")
	}
	if got := evaluate[string](b, `document.querySelector("h1").textContent`); !strings.HasPrefix(got, hostileNames[0]+hostileNames[1]+`\x1b[2J`) {
		b.t.Errorf("the heading reads %.200q", got)
	}
	b.wantNoSidewaysScroll()
}
