package view

import (
	"fmt"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Growth says in a sentence or two how memory moved, and when the limit will be reached.
func Growth(d *diff.Result) string {
	used, known := d.Used.Get()
	subject, caveat := "Memory", outlook(d)
	if !known {
		i := slices.IndexFunc(d.Rows, func(row diff.Row) bool { return row.Name == diagnose.RowKeys })
		caveat = "The change in used memory is unknown: one side does not give it."
		if i < 0 {
			return caveat
		}
		subject, used = "The keys' memory", d.Rows[i].Bytes
	}
	span := ""
	if d.Seconds.Known {
		span = " in " + units.Seconds(d.Seconds.Value)
	}
	ends := fmt.Sprintf("from %s to %s", units.Bytes(used.Old), units.Bytes(used.New))
	var moved string
	switch {
	case used.Grew():
		moved = remark(subject+" grew by "+units.Bytes(used.By.Value)+span, perHour(used).Text) + ", " + ends + "."
	case used.Shrank():
		moved = remark(subject+" shrank by "+units.Bytes(-used.By.Value)+span, perHour(used).Text) + ", " + ends + "."
	case !used.By.Exact():
		moved = subject + " went " + ends + span + ", which is within the error."
	default:
		moved = subject + " stayed at " + units.Bytes(used.New) + span + "."
	}
	return joined(" ", moved, caveat)
}

func outlook(d *diff.Result) string {
	after, known := d.FullAfterSeconds.Get()
	limit := units.Bytes(d.New.Settings.MaxMemory.Value)
	if node := d.FullNode; node != nil {
		limit = units.Bytes(node.Settings.MaxMemory.Value) + " on " + node.Source.Name
	}
	switch {
	case !known:
		return ""
	case after <= 0:
		return "The limit of " + limit + " has been reached."
	}
	return "At this rate the limit of " + limit + " is reached in " + units.Seconds(after) + "."
}

// Sides names the two sources.
func Sides(d *diff.Result) *Table {
	t := &Table{Obvious: true, Columns: []Column{{"Side", Label}, {"Source", Words}, {"Taken", Label}, {"Keys", Number}}}
	for i, e := range []*diagnose.Evidence{d.Old, d.New} {
		source, keys := e.Source, blank
		if source.Snapshot != "" {
			source.Name = source.Snapshot + ": " + source.Name
		}
		if change, known := d.Keys.Get(); known {
			keys = text(units.Plural([]int64{change.Old, change.New}[i], "key"))
		}
		t.add(text([]string{"Old", "New"}[i]).toned(Muted), text(Subject(source)), text(Taken(e)), keys)
	}
	t.dropSilentColumns()
	return t
}

// Changes returns the tables of a diff, each with at most that many families for each kind of change.
func Changes(d *diff.Result, most int) []*Table {
	return []*Table{ownerChanges(d), familyChanges(d, most), newAndGone(d, most), traitChanges(d, most), unowned(d.Ownership, most), rowChanges(d)}
}

// familyChanges lists the families whose bytes moved by more than the sampling error.
func familyChanges(d *diff.Result, most int) *Table {
	t := &Table{Title: "By family", Columns: []Column{
		{"Family", Name}, {"Owner", Name}, {"Old", Number}, {"New", Number}, {"Change", Number}, {"Error", Number}, {"Rate", Number}, {"Keys", Number}, {"Without TTL", Number},
	}}
	t.Spare = []string{"Keys", "Old"}
	var grew, shrank []diff.Family
	steady := 0
	for _, f := range d.Families {
		switch {
		case f.Bytes.Grew():
			grew = append(grew, f)
		case f.Bytes.Shrank():
			shrank = append(shrank, f)
		case !f.Changed():
			steady++
		}
	}
	for _, shown := range [][]diff.Family{grew[:min(most, len(grew))], shrank[max(len(shrank)-most, 0):]} {
		for _, f := range shown {
			t.add(slices.Concat([]Cell{text(FamilyName(f.Pattern)), ownersCell(d.FamilyOwners[f.Pattern])}, volumeChange(f.Bytes, f.Keys, f.NoTTLBytes))...)
		}
	}
	if steady > 0 {
		t.Note = "No change beyond the sampling error in " + families(steady) + "."
	}
	if hidden := len(grew) + len(shrank) - len(t.Rows); hidden > 0 {
		t.Note = joined(" ", t.Note, "Not shown: "+families(hidden)+" with smaller changes.")
	}
	t.dropSilentColumns()
	return t
}

func volumeChange(bytes, keys, noTTLBytes diff.Change) []Cell {
	doubt := blank
	if bytes.Grew() || bytes.Shrank() {
		doubt = bounds(bytes.By)
	}
	size := func(value int64) Cell {
		if value == 0 && !keys.By.Exact() && !keys.Grew() && !keys.Shrank() {
			return text("none seen").toned(Muted)
		}
		return number(value, units.Bytes)
	}
	return []Cell{
		size(bytes.Old), size(bytes.New), movement(bytes), doubt, perHour(bytes), beyondError(keys, units.Count), beyondError(noTTLBytes, units.Bytes),
	}
}

func ownerChanges(d *diff.Result) *Table {
	t := &Table{Title: "By owner", Columns: []Column{
		{"Owner", Name}, {"Old", Number}, {"New", Number}, {"Change", Number}, {"Error", Number}, {"Rate", Number}, {"Keys", Number}, {"Without TTL", Number},
	}}
	var guessed []string
	for _, o := range d.Owners {
		t.add(append([]Cell{text(OwnerName(o.Name))}, volumeChange(o.Bytes, o.Keys, o.NoTTLBytes)...)...)
		if o.Guessed {
			guessed = append(guessed, OwnerName(o.Name))
		}
	}
	t.Note = guessedOwners(guessed)
	t.dropSilentColumns()
	return t
}

// rowChanges tells how each row of the ledger moved.
func rowChanges(d *diff.Result) *Table {
	t := &Table{Title: "By ledger row", Columns: []Column{{"Row", Label}, {"Old", Number}, {"New", Number}, {"Change", Number}, {"Rate", Number}}}
	for _, row := range d.Rows {
		t.add(text(row.Name), number(row.Bytes.Old, units.Bytes), number(row.Bytes.New, units.Bytes), movement(row.Bytes), perHour(row.Bytes))
	}
	t.dropSilentColumns()
	return t
}

func movement(c diff.Change) Cell {
	cell := beyondError(c, units.Bytes)
	if c.Grew() {
		cell.Tone = Caution
	}
	return cell
}

func beyondError(c diff.Change, format func(int64) string) Cell {
	switch {
	case c.Grew() || c.Shrank():
		return number(c.By.Value, signed(format))
	case c.By.Exact():
		return text("same").toned(Muted)
	}
	return text("within error").toned(Muted)
}

func perHour(c diff.Change) Cell {
	if !c.PerHour.Known || !c.Grew() && !c.Shrank() {
		return blank
	}
	return text(signed(units.Bytes)(int64(math.Round(c.PerHour.Value))) + "/h")
}
