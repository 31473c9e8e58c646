package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// largestOf returns at most that many of the families that pass, largest first, and a note on the rest.
func largestOf(d *diff.Result, most int, passes func(*diff.Family) bool, kind string) (shown []diff.Family, note string) {
	all := slices.DeleteFunc(slices.Clone(d.Families), func(f diff.Family) bool { return !passes(&f) })
	slices.SortStableFunc(all, func(a, b diff.Family) int {
		return cmp.Compare(max(b.Bytes.Old, b.Bytes.New), max(a.Bytes.Old, a.Bytes.New))
	})
	if len(all) > most {
		return all[:most], fmt.Sprintf("Not shown: %s%s, with less memory.", families(len(all)-most), kind)
	}
	return all, ""
}

func newAndGone(d *diff.Result, most int) *Table {
	t := &Table{Title: "New and gone", Columns: []Column{{"Family", Name}, {"Owner", Name}, {"Is", Label}, {"Keys", Number}, {"Memory", Number}, {"Error", Number}}}
	arrived, moreArrived := largestOf(d, most, func(f *diff.Family) bool { return f.New }, " new")
	gone, moreGone := largestOf(d, most, func(f *diff.Family) bool { return f.Gone }, " gone")
	for _, f := range slices.Concat(arrived, gone) {
		t.add(text(FamilyName(f.Pattern)), ownersCell(d.FamilyOwners[f.Pattern]), presence(&f), number(f.Keys.Old+f.Keys.New, units.Count), number(f.Bytes.Old+f.Bytes.New, units.Bytes), bounds(f.Bytes.By))
	}
	t.Note = joined(" ", moreArrived, moreGone)
	if len(arrived) > 0 && !d.Old.Keyspace.AllNamesSeen || len(gone) > 0 && !d.New.Keyspace.AllNamesSeen {
		t.Note = joined(" ", t.Note, "The sample that lacks a family could have missed a few of its keys.")
	}
	t.dropSilentColumns()
	return t
}

// traitChanges tells more keys from larger keys, and shows TTLs that were lost, whatever the bytes did.
func traitChanges(d *diff.Result, most int) *Table {
	t := &Table{Title: "Key count, mean size and TTL share", Columns: []Column{{"Family", Name}, {"Keys", Number}, {"Mean size", Number}, {"With TTL", Number}}}
	var shown []diff.Family
	shown, t.Note = largestOf(d, most, func(f *diff.Family) bool {
		return f.MeanBytes.Known && (f.Keys.Grew() || f.Keys.Shrank() || f.MeanBytes.Value.Moved() || f.TTLShare.Value.Moved())
	}, "")
	for _, f := range shown {
		keys := diff.Shift{Old: float64(f.Keys.Old), New: float64(f.Keys.New)}
		if !f.Keys.Grew() && !f.Keys.Shrank() {
			keys.Margin = math.Inf(1)
		}
		ttl := shifted(f.TTLShare.Value, units.Percent, func(by float64) string { return fmt.Sprintf("%+.2g points", 100*by) })
		if s := f.TTLShare.Value; s.Moved() && s.New < s.Old {
			ttl.Tone = Caution
		}
		t.add(text(FamilyName(f.Pattern)), shifted(keys, rounded(units.Count), rounded(signed(units.Count))),
			shifted(f.MeanBytes.Value, rounded(units.Bytes), rounded(signed(units.Bytes))), ttl)
	}
	if len(shown) > 0 {
		t.Note = joined(" ", "Where only one figure is given, any change is within the error.", t.Note)
	}
	return t
}

func rounded(format func(int64) string) func(float64) string {
	return func(value float64) string { return format(int64(math.Round(value))) }
}

// shifted gives both figures only where they differ by more than chance, and their difference where they read the same.
func shifted(s diff.Shift, format, difference func(float64) string) Cell {
	old, now := format(s.Old), format(s.New)
	switch {
	case !s.Moved():
		return Cell{now, Muted, diagnose.Known(0.0)}
	case old == now:
		return Cell{remark(now, difference(s.New-s.Old)), Plain, diagnose.Known(s.New - s.Old)}
	}
	return Cell{old + " to " + now, Plain, diagnose.Known(s.New - s.Old)}
}

// Mover is one bar in the picture of the largest changes. Left and Width are shares of the track.
type Mover struct {
	Family, Status, Change string
	Grew                   bool
	Left, Width            float64
}

// Movers draws the few families whose bytes moved most, growth to the right of zero and loss to its left.
func Movers(d *diff.Result) (movers []Mover) {
	const most = 10
	moved := slices.DeleteFunc(slices.Clone(d.Families), func(f diff.Family) bool { return !f.Bytes.Grew() && !f.Bytes.Shrank() })
	size := func(f diff.Family) int64 { return max(f.Bytes.By.Value, -f.Bytes.By.Value) }
	slices.SortStableFunc(moved, func(a, b diff.Family) int { return cmp.Compare(size(b), size(a)) })
	moved = moved[:min(most, len(moved))]
	var least, greatest int64
	for _, f := range moved {
		least, greatest = min(least, f.Bytes.By.Value), max(greatest, f.Bytes.By.Value)
	}
	for _, f := range moved {
		movers = append(movers, Mover{
			FamilyName(f.Pattern), presence(&f).Text, movement(f.Bytes).Text, f.Bytes.Grew(),
			Share(min(f.Bytes.By.Value, 0)-least, greatest-least), Share(size(f), greatest-least),
		})
	}
	return movers
}

func presence(f *diff.Family) Cell {
	switch {
	case f.New:
		return text("new").toned(Caution)
	case f.Gone:
		return text("gone")
	}
	return blank
}
