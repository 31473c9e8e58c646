package render

import (
	"fmt"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// These give the page real input, which goes through hit testing and focus as a user's does.

type point struct{ X, Y float64 }

// middleOf scrolls to the element that the expression gives, and returns where it then is.
func (b *browser) middleOf(element string) point {
	b.t.Helper()
	return evaluate[point](b, `(e => {
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return {x: box.x + box.width / 2, y: box.y + box.height / 2};
	})(`+element+`)`)
}

func (b *browser) click(element string) {
	b.t.Helper()
	at := b.middleOf(element)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}, nil)
	}
}

func (b *browser) tap(element string) {
	b.t.Helper()
	at := b.middleOf(element)
	evaluate[bool](b, `window.tapped = false, addEventListener("click", () => { tapped = true; }, {once: true}), true`)
	b.call("Input.dispatchTouchEvent", params{"type": "touchStart", "touchPoints": []params{{"x": at.X, "y": at.Y}}}, nil)
	b.call("Input.dispatchTouchEvent", params{"type": "touchEnd", "touchPoints": []params{}}, nil)
	redistest.Eventually(b.t, "the tap is a click", func() bool { return evaluate[bool](b, "tapped") })
}

func (b *browser) press(keys ...string) {
	b.t.Helper()
	codes := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "ArrowRight": 39, "ArrowDown": 40}
	for _, key := range keys {
		text := map[string]string{"Enter": "\r", " ": " "}[key]
		b.call("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": codes[key], "text": text}, nil)
		b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": codes[key]}, nil)
	}
}

func (b *browser) search(text string) {
	b.t.Helper()
	evaluate[bool](b, first("[type=search]")+".select(), "+first("[type=search]")+".focus(), true")
	b.call("Input.insertText", params{"text": text}, nil)
}

// first is the expression for the first element that matches.
func first(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// visible returns the text of each matching element that is on show.
func (b *browser) visible(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText)`, selector))
}

func (b *browser) wantVisible(selector string, phrases ...string) {
	b.t.Helper()
	text := strings.Join(b.visible(selector), "\n")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			b.t.Errorf("%s does not show %q:\n%.1500s", selector, phrase, text)
		}
	}
}
