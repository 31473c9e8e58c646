package htmlreport

import (
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/shell"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// explorer is the families of a server or a cluster. The script takes its data from these tables.
type explorer struct {
	Whole familySet
	Nodes []familySet
	// Tree stands in for the treemap where scripts are blocked.
	Tree *view.Table
	// Command is `rmemdiag keys` for this source, or empty.
	Command      string
	FieldsUnread bool
}

// familySet is the families of the whole, or of one node.
type familySet struct {
	Node, Summary, Note string
	Columns             []view.Column
	Rows                []familyRow
}

type familyRow struct {
	// Word is the pattern for a shell. It is empty where the pattern cannot be typed, or would match every key.
	Name, Word string
	// Path is the pattern's parts in the prefix tree, and Owners its owners, a line each.
	Path, Owners       string
	Keys, Bytes, NoTTL int64
	// Cells are those after the name.
	Cells []cell
	// Hint is what shows while the row is closed.
	Hint     string
	Examples []example
	Fields   []field
}

type cell struct {
	view.Cell
	Kind view.Kind
}

type example struct{ Name, Facts string }

type field struct {
	Name, Size, Percent string
	Bytes               int64
	Share               float64
}

// mostNodeRows is shared out among the nodes, so that a page on a large cluster still opens quickly.
const mostNodeRows = 15_000

func newExplorer(r *diagnose.Report, families int) explorer {
	const treeRows, leastPerNode = 25, 50
	x := explorer{Whole: newFamilySet(r, families), Tree: view.TreeTable(r.Evidence.Keyspace, treeRows), Command: r.KeysCommand}
	k := r.Evidence.Keyspace
	x.FieldsUnread = k != nil && k.FieldsUnread
	if k == nil || r.Unrelated {
		return x
	}
	for _, node := range r.Nodes {
		set := newFamilySet(node, min(families, max(mostNodeRows/len(r.Nodes), leastPerNode)))
		if set.Node = node.Evidence.Source.Name; node.Evidence.Unreachable != "" {
			set.Summary = "Unreachable: " + node.Evidence.Unreachable + "."
		}
		x.Nodes = append(x.Nodes, set)
	}
	return x
}

func newFamilySet(r *diagnose.Report, most int) familySet {
	table := view.Families(r, most)
	set := familySet{Summary: view.KeysSummary(r.Evidence), Note: table.Note}
	order := columnOrder(table.Columns)
	for _, j := range order {
		set.Columns = append(set.Columns, table.Columns[j])
	}
	for i, cells := range table.Rows {
		row := newFamilyRow(&r.Evidence.Keyspace.Families[i], r.Owners)
		for _, j := range order[1:] {
			row.Cells = append(row.Cells, cell{cells[j], table.Columns[j].Kind})
		}
		set.Rows = append(set.Rows, row)
	}
	return set
}

// columnOrder puts next to the name what a phone must show without scrolling.
func columnOrder(columns []view.Column) []int {
	leading := []string{columns[0].Title, "Memory", "Error", "No TTL", "Share", "Keys", "Owner"}
	rank := func(column int) int {
		if at := slices.Index(leading, columns[column].Title); at >= 0 {
			return at
		}
		return len(leading)
	}
	order := make([]int, len(columns))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return rank(a) - rank(b) })
	return order
}

func newFamilyRow(f *diagnose.Family, ownership *diagnose.Ownership) familyRow {
	row := familyRow{Name: view.FamilyName(f.Pattern), Path: view.Lines(view.Parts(f.Pattern)), Keys: f.Keys.Value, Bytes: f.Bytes.Value, NoTTL: f.NoTTLBytes.Value}
	if f.Pattern != "" && f.Pattern != "*" && !shell.Unprintable(f.Pattern) {
		row.Word = shell.Words(f.Pattern)
	}
	var owners, hints []string
	for _, holding := range ownership.OfFamily(f.Pattern) {
		owners = append(owners, view.OwnerName(holding.Owner))
	}
	row.Owners = view.Lines(owners)
	for _, key := range view.Examples(f) {
		row.Examples = append(row.Examples, example{units.Name(key.Name), view.KeyFacts(key)})
	}
	for _, own := range f.Fields {
		share := view.Share(own.Bytes, f.Bytes.Value)
		row.Fields = append(row.Fields, field{units.Name(own.Name), units.Bytes(own.Bytes), units.Percent(share), own.Bytes, share})
	}
	if len(row.Fields) > 0 {
		hints = append(hints, row.Fields[0].Name+" is "+row.Fields[0].Percent)
	}
	if f.Pattern == "" {
		hints = append(hints, "the empty name")
	} else if len(row.Examples) > 0 && row.Examples[0].Name != row.Name {
		hints = append(hints, row.Examples[0].Name)
	}
	row.Hint = strings.Join(hints, " · ")
	return row
}
