package contents

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

const (
	largestListed = 5
	// A hash of up to fewFields fields is an object, whose fields are listed by name.
	fewFields = 32
	// A longer member than this is a value, and no name.
	longestMember = 128
)

// Parts sorts the elements of one key by their names, sizes and times, in bounded memory.
type Parts struct {
	model *memmodel.Model
	kind  string
	times times
	// entryBytes is an element's part of a large table.
	entryBytes float64

	shapes family.Table[partTally, *partTally]
	// named holds a hash's first fields, and long the members that are too long to be names.
	named    map[string]partTally
	long     partTally
	sizes    map[int64]partTally
	largest  []sized
	all      partTally
	examined int64
	// entry sums the fields of a stream's latest entry, which has that id and length.
	entry       partTally
	entryID     rdbscan.StreamID
	entryLength int64
}

// partTally prices elements both ways, since a file does not tell the encoding until they have passed.
type partTally struct {
	elements        int64
	inTable, packed float64
}

type sized struct {
	name diagnose.Name
	partTally
}

// Absorb adds other elements.
func (t *partTally) Absorb(other *partTally) {
	t.elements, t.inTable, t.packed = t.elements+other.elements, t.inTable+other.inTable, t.packed+other.packed
}

// Bytes keeps a large part from being merged away.
func (t *partTally) Bytes() float64 { return t.packed }

// NewParts starts on a key of the type. Ages count from now, in Unix milliseconds.
func NewParts(model *memmodel.Model, kind string, now int64) *Parts {
	const typical = 3 << 10
	return &Parts{
		model: model, kind: kind, times: times{now: now}, entryBytes: table(model, kind, typical) / typical,
		named: map[string]partTally{}, sizes: map[int64]partTally{},
	}
}

// Examined counts the elements so far. Those of a stream are its entries.
func (p *Parts) Examined() int64 { return p.examined }

// Add counts an element, or one field of a stream's entry.
func (p *Parts) Add(e *rdbscan.Element) {
	priced := element{member: entry{e.Member.Len, e.Member.Int, e.Member.IsInt}, value: entry{e.Value.Len, e.Value.Int, e.Value.IsInt}, score: e.Score}
	name, length := e.Member.Data[:min(len(e.Member.Data), longestName)], e.Member.Len+e.Value.Len
	if p.kind == "stream" {
		// The entries of a node share their field names.
		priced.member, length = priced.value, e.Value.Len
		if p.examined == 0 || e.ID != p.entryID {
			p.endEntry()
			p.examined, p.entryID = p.examined+1, e.ID
			p.times.add(float64(e.ID.Millis))
		}
	} else if p.examined++; p.kind == "zset" {
		p.times.add(e.Score)
	}
	one := partTally{1, priced.cost(p.model, p.kind, p.entryBytes), priced.cost(p.model, p.kind, 0)}
	p.all.Absorb(&one)
	if p.kind == "stream" {
		p.entry.Absorb(&one)
		p.entryLength += length
	} else {
		tallyIn(p.sizes, diagnose.SizeBucket(length).From, one)
	}
	hasFields := p.kind == "hash" || p.kind == "stream"
	if !hasFields && e.Member.Len > longestMember {
		p.long.Absorb(&one)
		return
	}
	p.shapes.Place(name, 0).Tally.Absorb(&one)
	if hasFields && len(p.named) <= fewFields {
		tallyIn(p.named, string(name), one)
	}
	if p.kind == "hash" && (len(p.largest) < largestListed || one.packed > p.largest[largestListed-1].packed) {
		p.largest = append(p.largest, sized{diagnose.Name(name), one})
		slices.SortStableFunc(p.largest, func(a, b sized) int { return cmp.Compare(b.packed, a.packed) })
		p.largest = p.largest[:min(len(p.largest), largestListed)]
	}
}

func (p *Parts) endEntry() {
	if p.entry.elements > 0 {
		p.entry.elements = 1
		tallyIn(p.sizes, diagnose.SizeBucket(p.entryLength).From, p.entry)
	}
	p.entry, p.entryLength = partTally{}, 0
}

func tallyIn[K comparable](tallies map[K]partTally, key K, one partTally) {
	sum := tallies[key]
	sum.Absorb(&one)
	tallies[key] = sum
}

// TableBytes is the value's memory as a table, if it has just the elements that were added.
func (p *Parts) TableBytes() float64 {
	return p.all.inTable + table(p.model, p.kind, p.examined) - float64(p.examined)*p.entryBytes
}

// Inside scales what was added up to the key, whose value takes so many bytes.
func (p *Parts) Inside(key diagnose.Key, valueBytes float64) diagnose.Inside {
	p.endEntry()
	inside := diagnose.Inside{Key: key, Examined: p.examined, Parts: key.StreamParts()}
	for _, part := range inside.Parts {
		valueBytes = max(valueBytes-float64(part.Bytes), 0)
	}
	cost := func(t partTally) float64 {
		if key.Encoding == memmodel.Hashtable || key.Encoding == memmodel.Skiplist {
			return t.inTable
		}
		return t.packed
	}
	each := float64(key.Elements.Or(p.examined)) / float64(max(p.examined, 1))
	scaled := func(t partTally) diagnose.Tally {
		return diagnose.Tally{Keys: int64(each*float64(t.elements) + 0.5), Bytes: int64(valueBytes*cost(t)/max(cost(p.all), 1) + 0.5)}
	}
	byName := map[string]partTally{}
	if len(p.named) > 0 && len(p.named) <= fewFields {
		for name, t := range p.named {
			tallyIn(byName, family.PatternOf(name), t)
		}
	} else {
		for _, entry := range p.shapes.Entries() {
			tallyIn(byName, entry.Pattern(each == 1), entry.Tally)
		}
		for _, field := range p.largest {
			inside.Largest = append(inside.Largest, diagnose.Field{Name: field.name, Bytes: int64(cost(field.partTally))})
		}
	}
	for name, t := range byName {
		inside.Parts = append(inside.Parts, diagnose.KeyPart{Name: name, Elements: scaled(t).Keys, Bytes: scaled(t).Bytes})
	}
	if t := scaled(p.long); p.long.elements > 0 {
		inside.Parts = append(inside.Parts, diagnose.KeyPart{Kind: "long elements", Elements: t.Keys, Bytes: t.Bytes})
	}
	SortParts(inside.Parts)
	for _, from := range slices.Sorted(maps.Keys(p.sizes)) {
		bucket := diagnose.SizeBucket(from)
		bucket.Tally = scaled(p.sizes[from])
		inside.Sizes = append(inside.Sizes, bucket)
	}
	inside.Age = p.times.age(each)
	return inside
}

// SortParts puts the largest first.
func SortParts(parts []diagnose.KeyPart) {
	slices.SortFunc(parts, func(a, b diagnose.KeyPart) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
}

// Outline is what a key's own figures tell of its parts: for a stream, its entries beside its bookkeeping.
func Outline(key diagnose.Key, limits ...string) diagnose.Inside {
	inside := diagnose.Inside{Key: key, Limits: limits}
	if detail := key.Stream.Value.Detail; detail != nil {
		entries := diagnose.KeyPart{Kind: "entries", Elements: key.Elements.Value, Bytes: max(key.Bytes-detail.PendingBytes-detail.ConsumerBytes, 0)}
		inside.Parts = append(key.StreamParts(), entries)
		SortParts(inside.Parts)
		inside.Age = span(detail.First.Value, detail.Last.Value)
	}
	return inside
}
