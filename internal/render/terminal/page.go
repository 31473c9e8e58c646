// Package terminal prints results as text for a terminal.
package terminal

import (
	"bufio"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// width is the most columns that a line takes, unless it is a command.
const width = 100

// Page prints to a buffer, whose error its owner checks.
type Page struct {
	Out   *bufio.Writer
	Color bool
	// Verbose shows how to apply every fix, and lists every skipped rule.
	Verbose bool
	// Families is the most families to list.
	Families int
}

var attributes = map[view.Tone][]color.Attribute{
	view.Strong:  {color.Bold},
	view.Muted:   {color.Faint},
	view.Good:    {color.FgGreen},
	view.Notice:  {color.FgCyan},
	view.Caution: {color.FgYellow},
	view.Bad:     {color.FgRed, color.Bold},
}

// paint is the only source of escape sequences: any in the text itself are spelled out.
func (p *Page) paint(tone view.Tone, text string) string {
	text = view.Printable(text)
	if !p.Color || tone == view.Plain || text == "" {
		return text
	}
	brush := color.New(attributes[tone]...)
	brush.EnableColor()
	return brush.Sprint(text)
}

// line prints text that is already painted.
func (p *Page) line(indent int, painted string) {
	p.Out.WriteString(strings.TrimRight(spaces(indent)+painted, " ") + "\n")
}

func (p *Page) gap() { p.line(0, "") }

func (p *Page) heading(title string) {
	p.gap()
	p.paragraph(0, view.Strong, title)
}

func (p *Page) paragraph(indent int, tone view.Tone, text string) {
	p.hanging(spaces(indent), indent, tone, text)
}

// hanging prints a paragraph after a painted lead, and indents its further lines.
func (p *Page) hanging(lead string, indent int, tone view.Tone, text string) {
	for _, line := range wrap(view.Printable(text), width-max(indent, twwidth.Width(lead))) {
		p.line(0, lead+p.paint(tone, line))
		lead = spaces(indent)
	}
}

// commands prints shell lines whole, however long, so that they can be pasted. No comment goes among
// them, since an interactive zsh would run it.
func (p *Page) commands(indent int, commands []string) {
	for _, command := range commands {
		p.line(indent, p.paint(view.Notice, command))
	}
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// wrap breaks text at spaces, and inside a word only when the word is longer than a line.
func wrap(text string, room int) []string {
	var lines []string
	for {
		head := prefix(text, room)
		if len(head) == len(text) {
			return append(lines, text)
		}
		if space := strings.LastIndexByte(text[:len(head)+1], ' '); space > 0 {
			head = text[:space]
		}
		lines = append(lines, strings.TrimRight(head, " "))
		if text = strings.TrimLeft(text[len(head):], " "); text == "" {
			return lines
		}
	}
}

// prefix returns as much of the text as fits, and at least one character.
func prefix(text string, room int) string {
	for i, r := range text {
		if room -= twwidth.Width(string(r)); room < 0 && i > 0 {
			return text[:i]
		}
	}
	return text
}

// cut shortens a name in the middle, since both ends tell names apart.
func cut(name string, room int) string {
	if prefix(name, room) == name {
		return name
	}
	tail := []rune(name)
	tail = tail[max(len(tail)-room/3, 0):]
	for twwidth.Width(string(tail)) > room/3 {
		tail = tail[1:]
	}
	end := "…" + string(tail)
	return prefix(name, room-twwidth.Width(end)) + end
}
