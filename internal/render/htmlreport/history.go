package htmlreport

import (
	"fmt"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// The history is drawn in a box of this size, which the page stretches.
const historyColumns, historyHeight = 480, 100

// history is the chart of memory over time.
type history struct {
	*view.Past
	// Used and Data are the outlines of areas, and Limit a line.
	Used, Data, Limit string
	TopText           string
	HasBuffers        bool
	Pins              []pin
	// Tips give the figures under the pointer.
	Tips []tip
}

// pin is a mark, in the first row that has room for its letter.
type pin struct {
	view.Mark
	Width float64
	Row   int
}

type tip struct {
	X    int
	Text string
}

func newHistory(r *diagnose.Report) *history {
	const events, tipWidth, letterWidth = 26, 4, 0.02
	past := view.NewPast(r, historyColumns, events)
	if past == nil {
		return nil
	}
	h := &history{Past: past, TopText: units.Bytes(past.Top)}
	h.Used = h.area(func(m view.Moment) int64 { return m.Used })
	h.Data = h.area(func(m view.Moment) int64 { return m.Used - m.Buffers })
	var limit strings.Builder
	var fullest view.Moment
	for x, m := range past.Columns {
		if m.Limit > 0 && m.Limit <= past.Top {
			if x == 0 || past.Columns[x-1].Limit != m.Limit {
				fmt.Fprintf(&limit, "M%d %.1f", x, h.y(m.Limit))
			}
			if x == len(past.Columns)-1 || past.Columns[x+1].Limit != m.Limit {
				fmt.Fprintf(&limit, "H%d", x+1)
			}
		}
		if h.HasBuffers = h.HasBuffers || m.Buffers > past.Top/100; m.Used > fullest.Used {
			fullest = m
		}
		if x%tipWidth == tipWidth-1 && fullest.Read {
			h.Tips = append(h.Tips, tip{x + 1 - tipWidth, r.History.Clock(fullest.At) + ": " + units.Bytes(fullest.Used)})
			fullest = view.Moment{}
		}
	}
	h.Limit = limit.String()
	var free []float64
	for _, m := range past.Marks {
		row := 0
		for row < len(free) && free[row] > m.From {
			row++
		}
		if row == len(free) {
			free = append(free, 0)
		}
		free[row] = m.From + letterWidth
		h.Pins = append(h.Pins, pin{m, m.To - m.From, row})
	}
	return h
}

func (h *history) y(bytes int64) float64 { return historyHeight * (1 - view.Share(bytes, h.Top)) }

// area outlines a figure, and leaves gaps empty.
func (h *history) area(figure func(view.Moment) int64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", historyHeight)
	for x, m := range h.Columns {
		fmt.Fprintf(&path, "V%.1fH%d", h.y(figure(m)), x+1)
	}
	fmt.Fprintf(&path, "V%dZ", historyHeight)
	return path.String()
}
