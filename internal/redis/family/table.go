// Package family infers key families from key names, in bounded memory.
//
// Each name is first reduced to a shape by itself: ids, hashes, dates and addresses become
// wildcards. Parts that only look like words, such as user names, show when many shapes differ in one
// place and their keys are alike; those shapes are then merged, and the table remembers the merge for
// later names. When there are still too many families, the small ones are folded under their prefixes.
package family

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

const (
	// maxEntries bounds the table. Reaching it merges the table down to entriesAfterShrink.
	maxEntries         = 2048
	entriesAfterShrink = maxEntries * 3 / 4
	// enoughKeys is how many keys must agree on a part for it to be taken as constant.
	enoughKeys = 8
)

// Tally is what a table keeps for each family. If it has a method Traits() Traits, families whose
// keys differ in those are kept apart.
type Tally[T any] interface {
	*T
	Absorb(*T)
	// Bytes keeps a family that holds much memory in few keys from being merged away.
	Bytes() float64
}

// Entry is the keys of one shape and one kind.
type Entry[T any] struct {
	Tally T
	// Count is the number of keys placed here.
	Count int64
	// Mixed marks an entry that holds several families, folded together because there were too many.
	Mixed bool

	shape string
	// constants holds the text of each variable part for as long as every key agrees on it.
	constants []constant
	// variety counts the shapes that were merged into this one.
	variety int
	// These describe the first key: its length, and its last variable part.
	nameLength, idLength  int
	mixedCaseID, binaryID bool
	// home is the shape, without its kind, that a large key was kept out of.
	home string
	// misses counts the keys that no template recognised.
	misses     int
	mergedInto *Entry[T]
}

type constant struct {
	variable int
	text     string
	inWord   bool
}

// Current follows merges to the entry that now holds this one's keys.
func (e *Entry[T]) Current() *Entry[T] {
	for e.mergedInto != nil {
		e = e.mergedInto
	}
	return e
}

// Pattern returns the family's glob. A part that never varied stays literal, given enough keys to
// tell; complete says that the entry holds every key of its family and not a sample.
func (e *Entry[T]) Pattern(complete bool) string {
	var text strings.Builder
	for i, literal := range strings.Split(e.shape[1:], "\x00") {
		if i > 0 {
			part := "\x00"
			for _, c := range e.constants {
				if c.variable == i-1 && (e.Count >= enoughKeys || complete && c.inWord) {
					part = c.text
				}
			}
			text.WriteString(part)
		}
		text.WriteString(literal)
	}
	return PatternOf(text.String())
}

// PatternOf returns the narrowest printable glob for a name: a star stands for what cannot be printed.
func PatternOf(name string) string {
	var pattern strings.Builder
	for name != "" {
		end := strings.IndexFunc(name, unprintable)
		if end < 0 {
			return pattern.String() + glob.Escape(name)
		}
		pattern.WriteString(glob.Escape(name[:end]) + "*")
		name = strings.TrimLeftFunc(name[end:], unprintable)
	}
	return pattern.String()
}

// Table sorts names into families. The zero Table is ready to use.
type Table[T any, P Tally[T]] struct {
	shaper
	entries map[string]*Entry[T]
	// numbered holds the shapes whose keys are still counted by a digit in their names.
	numbered map[string]*byDigit[T]
	// learned holds the merges that later names follow, most specific first.
	learned []generalShape
	// followed is the entry that the latest name to follow one went to.
	followed *Entry[T]
	// folded holds the shapes that went into a Mixed entry, so that the rest of their keys follow.
	folded map[shapeID]*Entry[T]
	// strays remembers recent shapes that went to a family with no constant text.
	strays *[4096]uint64
	// named counts the large keys that got an entry before any family could have taken them.
	named int
	// unmatched counts the names since a template last recognised one.
	unmatched uint
	templates [1 << templateSlotBits]*template[T]
}

type shapeID struct {
	kind byte
	hash uint64
}

func idOf(shape []byte) shapeID { return shapeID{shape[0], xxhash.Sum64(shape[1:])} }

// Len returns the number of entries.
func (t *Table[T, P]) Len() int { return len(t.entries) }

// Place returns the entry for a name, counting the key. It allocates only for a new shape.
func (t *Table[T, P]) Place(name []byte, kind byte) *Entry[T] {
	var shortcut **template[T]
	// Random names fit no template, so after a run of failures only a few are tried.
	const patience, oneIn = 64, 16
	if t.unmatched++; fitsTemplate(name) && (t.unmatched < patience || t.unmatched%oneIn == 0) {
		shortcut = &t.templates[(templateSlot(name)+uint64(kind))%uint64(len(t.templates))]
		if known := *shortcut; known.matches(name) && known.kind == kind && known.entry.mergedInto == nil {
			known.entry.Count++
			t.unmatched = 0
			return known.entry
		}
	}
	t.read(name, kind)
	entry := t.entries[string(t.shape)]
	if entry == nil {
		entry = t.numberedEntry(name)
	}
	if entry != nil {
		entry.dropChanged(name, t.variables)
		// Only now and then, since some families' names never match a template.
		if shortcut != nil {
			entry.misses++
		}
		if shortcut != nil && entry.misses%16 == 0 {
			if *shortcut == nil {
				*shortcut = new(template[T])
			}
			(*shortcut).kind = kind
			(*shortcut).model(name, t.variables, entry)
		}
	} else if entry = t.followLearned(); entry == nil {
		if len(t.entries) >= maxEntries {
			t.shrink()
			return t.Place(name, kind)
		}
		entry = t.entry(string(t.shape))
		entry.noteFirst(name, t.variables)
	}
	entry.Count++
	return entry
}

// Peers counts the keys, of the first kinds kinds, in the family that the name would join.
func (t *Table[T, P]) Peers(name []byte, kinds int) (peers int64) {
	t.read(name, 0)
	for kind := range kinds {
		t.shape[0] = byte(kind)
		if entry := t.entries[string(t.shape)]; entry != nil {
			peers += entry.Count
		}
		peers += t.numbered[string(t.shape)].keys()
	}
	for kind := 0; kind < kinds && peers == 0; kind++ {
		t.shape[0] = byte(kind)
		if entry := t.folded[idOf(t.shape)]; entry != nil {
			peers = entry.Current().Count
		} else if general := t.findLearned(t.shape); general != nil && t.entries[general.shape] != nil {
			peers = t.entries[general.shape].Count
		}
	}
	return peers
}

// Merge moves another table's keys into this one. kindOf translates the other table's kinds.
func (t *Table[T, P]) Merge(other *Table[T, P], kindOf func(byte) byte) {
	translate := func(shape string) string { return string([]byte{kindOf(shape[0])}) + shape[1:] }
	t.mergeNumbered(other, translate)
	theirs := other.sorted()
	for _, entry := range theirs {
		entry.shape = translate(entry.shape)
	}
	for i, general := range other.learned {
		other.learned[i].shape = translate(general.shape)
	}
	// A family that one table merged and the other kept is known only in part, so it is merged in both.
	merges := map[string]string{}
	for _, entry := range theirs {
		t.noteMerged(entry, merges)
	}
	other.entries = nil
	for _, entry := range theirs {
		other.put(entry)
	}
	for _, entry := range t.entries {
		other.noteMerged(entry, merges)
	}

	for _, entry := range theirs {
		if own := t.entries[entry.shape]; own != nil {
			t.absorbSameShape(own, entry)
		} else {
			t.put(entry)
		}
	}
	for _, general := range other.learned {
		t.learn(general)
	}
	for id, entry := range other.folded {
		t.noteFolded(shapeID{kindOf(id.kind), id.hash}, entry)
	}
	for _, entry := range t.sorted() {
		if entry.mergedInto != nil {
			continue
		}
		if into := t.folded[idOf([]byte(entry.shape))]; into != nil {
			t.mergeInto(into.Current().shape, entry)
		} else if shape := merges[entry.shape]; t.entries[shape] != nil {
			t.mergeInto(shape, entry)
		}
	}
	if len(t.entries) >= maxEntries {
		t.shrink()
	}
	*other = Table[T, P]{}
}

// noteMerged notes where this table has put the keys of another table's entry, if not in one like it.
func (t *Table[T, P]) noteMerged(entry *Entry[T], merges map[string]string) {
	// This table may well have met no key of a smaller family.
	const surelyMet = 16
	if entry.Count >= surelyMet && t.entries[entry.shape] == nil {
		if general := t.findLearned([]byte(entry.shape)); general != nil && hasWords(general.shape) {
			merges[entry.shape] = general.shape
		}
	}
}

// Entries merges what belongs together and returns the result in a fixed order.
func (t *Table[T, P]) Entries() []*Entry[T] {
	apart := t.settleNumbered()
	t.sendHome()
	t.generalise(fewSiblings)
	t.foldAlike(readableEntries)
	return append(t.sorted(), apart...)
}

func (t *Table[T, P]) sorted() []*Entry[T] {
	return slices.SortedFunc(maps.Values(t.entries), func(a, b *Entry[T]) int { return strings.Compare(a.shape, b.shape) })
}

func (t *Table[T, P]) entry(shape string) *Entry[T] {
	if t.entries[shape] == nil {
		t.put(&Entry[T]{shape: shape, variety: 1})
	}
	return t.entries[shape]
}

func (t *Table[T, P]) put(entry *Entry[T]) {
	if t.entries == nil {
		t.entries = map[string]*Entry[T]{}
	}
	t.entries[entry.shape] = entry
}

func (t *Table[T, P]) absorb(into, from *Entry[T]) {
	P(&into.Tally).Absorb(&from.Tally)
	into.Count += from.Count
	into.variety += from.variety
	into.Mixed = into.Mixed || from.Mixed
	*from = Entry[T]{mergedInto: into}
}

func (t *Table[T, P]) absorbSameShape(into, from *Entry[T]) {
	into.constants = slices.DeleteFunc(into.constants, func(c constant) bool { return !slices.Contains(from.constants, c) })
	// Meeting the same shape again adds no variety.
	into.variety, from.variety = max(into.variety, from.variety), 0
	t.absorb(into, from)
}

// followLearned returns the merged family that the current shape belongs to, or nil.
func (t *Table[T, P]) followLearned() *Entry[T] {
	if len(t.folded) > 0 {
		if entry := t.folded[idOf(t.shape)]; entry != nil {
			return entry.Current()
		}
	}
	general := t.findLearned(t.shape)
	if general == nil {
		return nil
	}
	// A shape that comes twice is a family of its own, not one more random name.
	if len(t.entries) < maxEntries*7/8 && bytes.IndexByte(t.shape[1:], wildcard) >= 0 && !hasWords(general.shape) {
		if t.strays == nil {
			t.strays = new([4096]uint64)
		}
		hash := xxhash.Sum64(t.shape)
		slot := &t.strays[hash%uint64(len(t.strays))]
		if *slot == hash {
			return nil
		}
		*slot = hash
	}
	if t.followed == nil || t.followed.shape != general.shape {
		t.followed = t.entry(general.shape)
	}
	return t.followed
}

func (e *Entry[T]) noteFirst(name []byte, variables []span) {
	const longestConstant = 64
	e.nameLength = len(name)
	for i, v := range variables {
		text := name[v.start:v.end]
		e.idLength, e.mixedCaseID = len(text), count(text, upper) > 0 && count(text, lower) > 0
		e.binaryID = !printable(text)
		if len(text) <= longestConstant && !e.binaryID {
			e.constants = append(e.constants, constant{i, string(text), v.inWord})
		}
	}
}

func (e *Entry[T]) dropChanged(name []byte, variables []span) {
	for i := len(e.constants) - 1; i >= 0; i-- {
		if v := variables[e.constants[i].variable]; string(name[v.start:v.end]) != e.constants[i].text {
			e.constants = slices.Delete(e.constants, i, i+1)
		}
	}
}
