package terminal

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/source/recorder"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Screen shows a recorder on a terminal. Events scroll up as in a log, and so stay after it has ended.
// Below them the state is drawn again and again.
type Screen struct {
	Out   io.Writer
	Color bool
	// Rows gives the terminal's height, or 0.
	Rows func() int

	// state is the lines that are on the screen.
	state []string
}

// Event adds a line above the state.
func (s *Screen) Event(e recorder.Event) {
	s.draw((&Page{Color: s.Color}).paint(view.Caution, view.LogLine(e))+"\n", s.state)
}

// State replaces the state. The report may be older than the status.
func (s *Screen) State(status *recorder.Status, r *diagnose.Report) {
	const mostNodes, mostFindings, mostFamilies = 8, 4, 3
	var text strings.Builder
	p := &Page{Out: bufio.NewWriter(&text), Color: s.Color}
	p.gap()
	p.paragraph(0, view.Muted, view.Watching(status))
	if status.WriteErr != nil {
		p.paragraph(0, view.Bad, status.WriteErr.Error())
	}
	p.table(0, view.WatchedNodes(status, mostNodes))
	p.gap()
	if k := r.Evidence.Keyspace; k != nil && len(k.Families) > 0 {
		var largest []string
		for _, f := range k.Families[:min(len(k.Families), mostFamilies)] {
			largest = append(largest, cut(view.Printable(f.Pattern), width/4)+" "+units.Bytes(f.Bytes.Value))
		}
		p.paragraph(0, view.Plain, "Largest: "+strings.Join(largest, ", "))
	}
	if f := r.Forecast; f != nil {
		seconds := func(n int64) string { return units.Seconds(float64(n)) }
		p.paragraph(0, view.Caution, "Full in "+seconds(f.FullAfterSeconds.Low)+" to "+seconds(f.FullAfterSeconds.High)+".")
	}
	tones := map[diagnose.Severity]view.Tone{diagnose.Warning: view.Caution, diagnose.Critical: view.Bad}
	for _, f := range r.Findings[:min(len(r.Findings), mostFindings)] {
		p.paragraph(0, tones[f.Severity], fmt.Sprintf("%s: %s (%s)", f.Severity, f.Title, f.Rule))
	}
	if len(r.Findings) == 0 {
		p.paragraph(0, view.Good, "No findings.")
	}
	_ = p.Out.Flush()
	s.draw("", strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n"))
}

// draw goes back to where the state began, and prints from there. A line is cut off at the terminal's
// edge instead of wrapping, and the state at its height, so that the way back is known.
func (s *Screen) draw(above string, state []string) {
	const up, clearBelow, noWrap, wrap = "\x1b[%dA", "\r\x1b[J", "\x1b[?7l", "\x1b[?7h"
	var out strings.Builder
	if len(s.state) > 0 {
		fmt.Fprintf(&out, up, len(s.state))
	}
	s.state = state[:min(len(state), max(cmp.Or(s.Rows(), 24)-1, 1))]
	out.WriteString(clearBelow + above + noWrap)
	for _, line := range s.state {
		out.WriteString(line + "\n")
	}
	_, _ = io.WriteString(s.Out, out.String()+wrap)
}
