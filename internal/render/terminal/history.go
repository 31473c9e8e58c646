package terminal

import (
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const chartRows, chartColumns, labelsWidth = 8, 78, 11

// history draws used memory over time, with a letter under each event.
func (p *Page) history(r *diagnose.Report) {
	events := 10
	if p.Verbose {
		events = 26
	}
	past := view.NewPast(r, chartColumns, events)
	if past == nil {
		return
	}
	p.heading(past.Title)
	if len(past.Columns) > 0 {
		var noted []string
		for row := chartRows - 1; row >= 0; row-- {
			cells, note := p.chartRow(past, row)
			if slices.Contains(noted, note) {
				note = ""
			}
			noted = append(noted, note)
			p.line(0, cells+" "+p.paint(view.Muted, note))
		}
		p.line(labelsWidth, p.paint(view.Muted, "└"+strings.Repeat("─", chartColumns)))
		for _, lane := range p.lanes(past.Marks) {
			p.line(labelsWidth+1, lane)
		}
		p.line(labelsWidth+1, p.paint(view.Muted, past.From+spaces(chartColumns-len(past.From)-len(past.To))+past.To))
	}
	for _, sentence := range past.Sentences {
		p.hanging(spaces(2), 4, view.Plain, sentence)
	}
	if !past.Events.Empty() {
		p.gap()
		p.table(2, past.Events)
	}
}

// chartRow returns a painted row, and the name of what is special in it.
func (p *Page) chartRow(past *view.Past, row int) (painted, note string) {
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	// eighths is how far into this row a size reaches.
	eighths := func(bytes int64) int { return int(view.Share(bytes, past.Top)*chartRows*8+0.5) - row*8 }
	var cells strings.Builder
	for _, m := range past.Columns {
		height := min(max(eighths(m.Used), 0), 8)
		limit := m.Limit > 0 && m.Limit <= past.Top && eighths(m.Limit) > 0 && eighths(m.Limit) <= 8
		switch {
		case !m.Read:
			cells.WriteByte(' ')
		case height >= 4 && m.Buffers > past.Top/20 && eighths(m.Used-m.Buffers) < 4:
			cells.WriteString(p.paint(view.Caution, "░"))
			note = "░ buffers"
		case height == 0 && limit:
			cells.WriteString(p.paint(view.Bad, "╌"))
		case height == 0 && row == 0:
			cells.WriteRune(blocks[1])
		default:
			cells.WriteRune(blocks[height])
		}
		if limit {
			note = "limit"
		}
	}
	label := ""
	if row == chartRows-1 || row == chartRows/2-1 {
		label = units.Bytes(past.Top / chartRows * int64(row+1))
	}
	return spaces(labelsWidth-len(label)-1) + p.paint(view.Muted, label+" │") + cells.String(), note
}

// lanes lays the marks out, on further lines where they would overlap.
func (p *Page) lanes(marks []view.Mark) (lanes []string) {
	var used []int
	column := func(share float64) int { return min(int(share*chartColumns), chartColumns-1) }
	for _, m := range marks {
		first, last, lane := column(m.From), column(m.To), 0
		for lane < len(used) && used[lane] > first {
			lane++
		}
		if lane == len(used) {
			lanes, used = append(lanes, ""), append(used, 0)
		}
		lanes[lane] += spaces(first-used[lane]) + p.paint(m.Tone, m.Letter+strings.Repeat("·", last-first))
		used[lane] = last + 1
	}
	return lanes
}
