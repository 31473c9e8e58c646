package view

import (
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// FieldTable lists the fields that hold the most in the largest families of hashes, at most that many.
func FieldTable(k *diagnose.Keyspace, families int) *Table {
	t := &Table{Title: "Fields that hold the bytes", Columns: []Column{{"Family", Name}, {"Field", Name}, {"Memory", Number}, {"Of family", Number}}}
	if k == nil {
		return t
	}
	listed := slices.DeleteFunc(slices.Clone(k.Families[:min(families, len(k.Families))]), func(f diagnose.Family) bool { return len(f.Fields) == 0 })
	most := 3
	if len(listed) <= 2 {
		most = 10
	}
	for _, f := range listed {
		name := text(FamilyName(f.Pattern))
		for _, field := range f.Fields[:min(most, len(f.Fields))] {
			t.add(name, text(units.Name(field.Name)), number(field.Bytes, units.Bytes), percent(field.Bytes, f.Bytes.Value))
			name = blank
		}
	}
	if len(t.Rows) > 0 {
		t.Note = "From a sample of each family's hashes."
	}
	return t
}

// SavingTable ranks the ways to hold the same data in less memory, at most that many.
func SavingTable(e *diagnose.Evidence, most int) *Table {
	t := &Table{Title: "What would make them smaller", Columns: []Column{{"Saves", Number}, {"Error", Number}, {"Share", Number}, {"Change", Words}, {"Cost", Words}}}
	savings := e.Savings()
	for _, s := range savings[:min(most, len(savings))] {
		change := s.Summary
		if s.Pattern != "" {
			change = FamilyName(s.Pattern) + gutterMark + change
		}
		t.add(number(s.Bytes.Value, units.Bytes), Cell{margin(s.Bytes), Muted, diagnose.Known(s.Bytes.Margin())}, percent(s.Bytes.Value, e.Keyspace.Bytes.Value), text(change), text(s.Cost))
	}
	if len(savings) == 0 {
		return t
	}
	t.Note = "None loses data. They overlap, so they do not add up."
	if left := len(savings) - len(t.Rows); left > 0 {
		t.Note += fmt.Sprintf(" Not shown: %s; --verbose shows all.", units.Plural(int64(left), "smaller one"))
	}
	if e.Source.Kind != diagnose.SourceRDB {
		t.Note += " On an RDB file, keys also shows what compression and duplicates would save."
	}
	return t
}

const gutterMark = " · "

// InsideSummary sums one key up.
func InsideSummary(inside *diagnose.Inside) string {
	key := &inside.Key
	var length, ttl string
	if n, known := key.Elements.Get(); known && key.Type == "string" {
		length = units.Plural(n, "byte") + " long"
	} else if known {
		length = units.Plural(n, "element")
	}
	switch {
	case key.Expired():
		ttl = "expired"
	case key.HasTTL():
		ttl = "expires in " + units.Seconds(float64(key.TTLMillis)/1000)
	default:
		ttl = "no TTL"
	}
	kind := key.Type
	if key.Encoding != key.Type {
		kind = remark(kind, key.Encoding)
	}
	return fmt.Sprintf("%s in database %d: %s.", units.Name(key.Name), key.DB, joined(", ", kind, estimatedBytes(key.Size()), length, ttl))
}

// InsideTables gives a key's parts, at most that many, its largest fields, its element sizes and its age.
func InsideTables(inside *diagnose.Inside, most int) []*Table {
	parts := &Table{Title: "Parts", Columns: []Column{{"Name", Name}, {"Elements", Number}, {"Memory", Number}, {"Share", Number}, {"", Bar}}}
	var rest int64
	for i, part := range inside.Parts {
		if i >= most {
			rest += part.Bytes
			continue
		}
		parts.add(text(PartName(part)), number(part.Elements, units.Count), number(part.Bytes, units.Bytes), percent(part.Bytes, inside.Key.Bytes), bar(part.Bytes, inside.Parts[0].Bytes))
	}
	if left := len(inside.Parts) - len(parts.Rows); left > 0 {
		parts.Note = fmt.Sprintf("Not shown: %s, %s.", units.Plural(int64(left), "part"), units.Bytes(rest))
	}
	largest := &Table{Title: "Largest fields", Obvious: true, Columns: []Column{{Kind: Name}, {Kind: Number}}}
	for _, field := range inside.Largest {
		largest.add(text(units.Name(field.Name)), number(field.Bytes, units.Bytes))
	}
	return []*Table{parts, largest, elementSizes(inside.Sizes), ages(inside.Age)}
}

// PartName is in brackets for a part that is not known by the names of its elements.
func PartName(part diagnose.KeyPart) string {
	if part.Kind != "" {
		return "(" + part.Kind + ")"
	}
	return FamilyName(part.Name)
}

func elementSizes(sizes diagnose.Histogram) *Table {
	var bands []slice
	for _, bucket := range sizes {
		below := int64(16)
		for below < bucket.To {
			below *= 4
		}
		if label := "under " + units.Bytes(below); len(bands) == 0 || bands[len(bands)-1].label != label {
			bands = append(bands, slice{label: label})
		}
		bands[len(bands)-1].Tally = bands[len(bands)-1].Plus(bucket.Tally)
	}
	t := distribution("Element sizes", bands)
	t.Columns[1].Title = "Elements"
	return t
}

func ages(known diagnose.Maybe[diagnose.Age]) *Table {
	t := &Table{Title: "Age", Columns: []Column{{"", Label}, {"Elements", Number}, {"Share", Number}, {"", Bar}}}
	age, isTime := known.Get()
	if !isTime {
		return t
	}
	var all, most int64
	for _, band := range age.Bands {
		all, most = all+band.Elements, max(most, band.Elements)
	}
	for _, band := range age.Bands {
		label := "older"
		if end, ends := band.UpToSeconds.Get(); ends && end == 0 {
			label = "in the future"
		} else if ends {
			label = "up to " + units.Seconds(float64(end))
		}
		if band.Elements > 0 {
			t.add(text(label), number(band.Elements, units.Count), percent(band.Elements, all), bar(band.Elements, most))
		}
	}
	const layout = "2006-01-02 15:04 UTC"
	t.Note = fmt.Sprintf("Read as times, the scores or ids run from %s to %s.", age.Oldest.Format(layout), age.Newest.Format(layout))
	return t
}

// PartLine says which keys a report is about, if not all.
func PartLine(k *diagnose.Keyspace) string {
	switch {
	case k == nil || k.Part == "":
		return ""
	case len(k.Families) == 0:
		return "No key was found that matches " + FamilyName(k.Part) + "."
	}
	return "Only the keys that match " + FamilyName(k.Part) + "."
}
