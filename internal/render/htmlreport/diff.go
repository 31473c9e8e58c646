package htmlreport

import (
	"io"

	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type diffPage struct {
	frame
	Summary string
	Sides   *view.Table
	Movers  []view.Mover
	Tables  []*view.Table
	Notes   []string
}

// Diff writes what changed, with at most that many families for each kind of change.
func Diff(w io.Writer, d *diff.Result, families int, version string) error {
	return writePage(w, "diff.html", diffPage{
		newFrame("What changed in "+d.New.Source.Name, version), view.Growth(d), view.Sides(d), view.Movers(d), view.Changes(d, families), d.Notes,
	})
}
