package markdown

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// history gives the timeline's words and events, without its chart.
func (d document) history(r *diagnose.Report) {
	const events = 10
	past := view.NewPast(r, 1, events)
	if past == nil {
		return
	}
	d.block("### %s", prose(past.Title))
	for _, sentence := range past.Sentences {
		d.block("%s", prose(sentence))
	}
	d.table(past.Events)
}
