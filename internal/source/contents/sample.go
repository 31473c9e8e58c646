package contents

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

// Specimens is about how many a keyspace keeps. They put the price of its keys within about 1%.
const Specimens = 1024

// Draw is a sampled key.
type Draw struct {
	Name diagnose.Name
	DB   int
	memmodel.Specimen
	// fields holds some of a hash's fields, and valueBytes is the key's memory less its name's.
	fields     []field
	valueBytes float64
	long       longValues
}

// NewKeyPool returns a pool of a size that leaves enough keys to choose the specimens from.
func NewKeyPool[T any](seed uint64) *Pool[T] { return NewPool[T](3*Specimens, 16, seed) }

// Group is the draws of one family and type.
type Group struct {
	Family *diagnose.Family
	diagnose.TypeTally
	Draws []*Draw
	// Share is the group's part of the memory of all keys.
	Share float64
}

// Groups sorts draws by family and type, largest family first, and weighs them to add up to their group.
func Groups(k *diagnose.Keyspace, draws []*Draw) (groups []*Group) {
	byFamily := map[*diagnose.Family][]*Draw{}
	for _, d := range draws {
		f := k.FamilyOf(d.Name)
		byFamily[f] = append(byFamily[f], d)
	}
	for i := range k.Families {
		f := &k.Families[i]
		for _, part := range f.Types {
			own := slices.DeleteFunc(slices.Clone(byFamily[f]), func(d *Draw) bool { return d.Type != part.Type })
			if len(own) > 0 {
				groups = append(groups, &Group{f, part, own, float64(part.Bytes) / float64(max(k.Bytes.Value, 1))})
				groups[len(groups)-1].weigh()
			}
		}
	}
	return groups
}

// weigh leaves alone the keys that were sure to be drawn, where the others can make up the total.
func (g *Group) weigh() {
	var sure, drawn float64
	for _, d := range g.Draws {
		if d.Keys == 1 {
			sure += d.Total()
		} else {
			drawn += d.Total()
		}
	}
	factor := float64(max(g.Bytes, 1)) / (sure + drawn)
	for _, d := range g.Draws {
		if g.Type == "stream" {
			// A stream's size may have been cut to fit, which leaves it all its pending entries.
			d.Bytes, d.Room = int64(math.Ceil(factor*float64(d.Bytes))), int64(factor*float64(d.Room))
		} else if drawn == 0 || sure >= float64(g.Bytes) {
			d.Keys *= factor
		} else if d.Keys != 1 {
			d.Keys *= (float64(g.Bytes) - sure) / drawn
		}
	}
}

// Quota is the group's part of so many specimens.
func (g *Group) Quota(all int) int {
	const fewest = 8
	return max(int(g.Share*float64(all)), fewest)
}

// Thin keeps about n draws, at even steps through the group's memory from its smallest key to its largest.
func (g *Group) Thin(n int) {
	if len(g.Draws) <= n {
		return
	}
	var total, passed float64
	for _, d := range g.Draws {
		total += d.Total()
	}
	step := total / float64(n)
	timed := map[bool]int{true: 1}
	slices.SortStableFunc(g.Draws, func(a, b *Draw) int {
		return cmp.Or(cmp.Compare(a.Encoding, b.Encoding), timed[a.TTL]-timed[b.TTL], cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Room, b.Room))
	})
	g.Draws = slices.DeleteFunc(g.Draws, func(d *Draw) bool {
		own := d.Total()
		if own >= step {
			return false
		}
		before := math.Round(passed / step)
		passed, d.Keys = passed+own, d.Keys*step/own
		return math.Round(passed/step) == before
	})
}

// Attach gives each family its fields and its part of so many specimens.
func Attach(k *diagnose.Keyspace, groups []*Group, specimens int) {
	const lengthsKept, fewestLengths = 4096, 16
	for _, g := range groups {
		if g.Type == "hash" {
			g.Family.Fields = g.fields()
		}
		g.Thin(g.Quota(specimens))
		for _, s := range merged(g.Draws) {
			most := max(int(lengthsKept*s.Total()/float64(max(k.Bytes.Value, 1))), fewestLengths)
			s.Lengths, s.Keys = s.Lengths[:min(len(s.Lengths), most)], max(math.Round(100*s.Keys)/100, 0.01)
			g.Family.Sample = append(g.Family.Sample, s)
		}
	}
	for i := range k.Families {
		if f := &k.Families[i]; !f.IsCatchAll() {
			f.SpareName = spareName(f.Pattern)
		}
	}
}

// merged joins the draws that differ in nothing but which of their elements were kept.
func merged(draws []*Draw) (specimens []memmodel.Specimen) {
	type likeness struct {
		encoding                                                   string
		ttl                                                        bool
		bytes, nameLen, elements, listpack, longest, pending, room int64
	}
	at := map[likeness]int{}
	for _, d := range draws {
		like := likeness{d.Encoding, d.TTL, d.Bytes, d.NameLen, d.Elements, d.Listpack, d.Longest, d.Pending, d.Room}
		if i, seen := at[like]; seen {
			specimens[i].Keys, specimens[i].Lengths = specimens[i].Keys+d.Keys, append(slices.Clip(specimens[i].Lengths), d.Lengths...)
		} else {
			at[like], specimens = len(specimens), append(specimens, d.Specimen)
		}
	}
	return specimens
}

// spareName counts the bytes of a pattern's words beyond their first letters.
func spareName(pattern string) (bytes int64) {
	for _, text := range glob.Literals(pattern) {
		for _, word := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
			bytes += int64(len(word) - 1)
		}
	}
	return bytes
}
