package markdown

import (
	"bufio"
	"io"

	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// Diff writes what changed, with at most that many families for each kind of change.
func Diff(w io.Writer, result *diff.Result, families int) error {
	d := document{bufio.NewWriter(w)}
	d.block("## What changed")
	d.block("%s", prose(view.Growth(result)))
	d.table(view.Sides(result))
	d.sections(view.Changes(result, families)...)
	if len(result.Notes) > 0 {
		d.block("### Notes")
		d.list(result.Notes)
	}
	return d.Flush()
}
