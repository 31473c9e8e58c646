package contents

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

const fieldsListed = 32

type field struct {
	name  string
	bytes float64
}

func (d *Draw) keepFields(kept []element, model *memmodel.Model) {
	var text strings.Builder
	for i := range kept {
		text.Write(kept[i].name)
	}
	names, entryBytes, sum := text.String(), 0.0, 0.0
	if d.InTable() {
		entryBytes = table(model, "hash", d.Elements) / float64(d.Elements)
	}
	d.fields, d.valueBytes = make([]field, len(kept)), max(float64(d.Bytes)-model.Key(d.NameLen, d.TTL).Bytes, 1)
	for i := range kept {
		d.fields[i], names = field{names[:len(kept[i].name)], kept[i].cost(model, "hash", entryBytes)}, names[len(kept[i].name):]
		sum += d.fields[i].bytes
	}
	// A table whose every field is known needs no guess at its size, as an old server's is.
	if d.InTable() && int64(len(kept)) == d.Elements {
		d.valueBytes = min(d.valueBytes, sum)
	}
}

// fieldTally sums the fields of one name or shape.
type fieldTally struct {
	bytes float64
	// hashes counts the draws that have such a field, of which last is the latest.
	hashes int
	last   *Draw
}

func (t *fieldTally) add(d *Draw, bytes float64) {
	if t.bytes += bytes; t.last != d {
		t.hashes, t.last = t.hashes+1, d
	}
}

// Absorb adds the fields of another shape.
func (t *fieldTally) Absorb(other *fieldTally) {
	t.bytes, t.hashes = t.bytes+other.bytes, t.hashes+other.hashes
}

// Bytes keeps a large field from being merged away.
func (t *fieldTally) Bytes() float64 { return t.bytes }

// fields says which fields hold the group's bytes. A name that many of the hashes have stands by itself,
// and the others are grouped as key names are. It is nil when no name or shape of name repeats.
func (g *Group) fields() []diagnose.Field {
	read := slices.DeleteFunc(slices.Clone(g.Draws), func(d *Draw) bool { return d.fields == nil })
	var held, values, counted, coverage float64
	each := func(visit func(d *Draw, name string, bytes float64)) {
		for _, d := range read {
			for _, f := range d.fields {
				visit(d, f.name, f.bytes*d.Keys*float64(d.Elements)/float64(len(d.fields)))
			}
		}
	}
	for _, d := range read {
		held, values = held+d.Total(), values+d.Keys*d.valueBytes
		coverage += float64(len(d.fields)) / float64(d.Elements)
	}
	byName := map[string]fieldTally{}
	each(func(d *Draw, name string, bytes float64) {
		t := byName[name]
		t.add(d, bytes)
		byName[name], counted = t, counted+bytes
	})
	const common = 0.2
	maps.DeleteFunc(byName, func(_ string, t fieldTally) bool { return float64(t.hashes) < max(common*coverage, 2) })
	// Hundreds of names that all repeat are a series, such as days, in which only the large stand out.
	if len(byName) > fieldsListed {
		maps.DeleteFunc(byName, func(name string, t fieldTally) bool {
			return t.bytes < counted/fieldsListed && strings.ContainsAny(name, "0123456789")
		})
	}
	bytesOf := map[string]float64{}
	var shapes family.Table[fieldTally, *fieldTally]
	each(func(d *Draw, name string, bytes float64) {
		if _, repeats := byName[name]; repeats {
			bytesOf[name] += bytes
		} else {
			shapes.Place([]byte(name), 0).Tally.add(d, bytes)
		}
	})
	repeats := len(bytesOf) > 0
	for _, entry := range shapes.Entries() {
		pattern := entry.Pattern(false)
		if entry.Tally.hashes < 2 {
			pattern = "*"
		}
		bytesOf[pattern], repeats = bytesOf[pattern]+entry.Tally.bytes, repeats || !glob.Wordless(pattern)
	}
	if !repeats {
		return nil
	}
	// Fields share what their hashes take for tables and rounding.
	scale := float64(g.Bytes) * values / held / counted
	var fields []diagnose.Field
	for name, bytes := range bytesOf {
		fields = append(fields, diagnose.Field{Name: diagnose.Name(name), Bytes: int64(scale * bytes)})
	}
	slices.SortFunc(fields, func(a, b diagnose.Field) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	return fields[:min(len(fields), fieldsListed)]
}
