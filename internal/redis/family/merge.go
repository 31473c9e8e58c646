package family

import (
	"slices"
	"strings"
)

// This file merges the shapes that are one family: they differ only in a name or a slug.

const maxLearned = 1024

func (t *Table[T, P]) learn(general generalShape) {
	if len(t.learned) >= maxLearned {
		// Without some rule for them, new names would fill the table again and again.
		general = generalShape{general.shape[:1] + "\x00", true}
	}
	if i, found := slices.BinarySearchFunc(t.learned, general, bySpecificity); !found {
		t.learned = slices.Insert(t.learned, i, general)
	}
}

func (t *Table[T, P]) findLearned(shape []byte) *generalShape {
	for i := range t.learned {
		if first := t.learned[i].shape[1]; (first == wildcard || len(shape) > 1 && first == shape[1]) && t.learned[i].covers(shape) {
			return &t.learned[i]
		}
	}
	return nil
}

// generalise merges groups of at least so many siblings, the closest first, until none are left.
func (t *Table[T, P]) generalise(least int) {
	t.adoptSplitIDs()
	t.adoptStrays()
	for _, r := range []reach{withinField, twoFields, restOfName} {
		for t.mergeSiblings(r, least) {
			t.adoptStrays()
		}
	}
}

func (t *Table[T, P]) mergeSiblings(r reach, least int) (merged bool) {
	for _, g := range chooseGroups(t.summaries(), r, least) {
		var entries []*Entry[T]
		for _, member := range g.members {
			if entry := t.entries[member.shape]; entry != nil {
				entries = append(entries, entry)
			}
		}
		if len(entries) > 1 {
			t.mergeInto(g.general.shape, entries...)
			t.learn(g.general)
			merged = true
			if g.mixed {
				t.entries[g.general.shape].Mixed = true
			}
		}
	}
	return merged
}

func (t *Table[T, P]) summaries() []*summary {
	entries := t.sorted()
	summaries := make([]*summary, len(entries))
	for i, entry := range entries {
		summaries[i] = t.summarise(entry)
	}
	return summaries
}

func (t *Table[T, P]) summarise(entry *Entry[T]) *summary {
	s := &summary{shape: entry.shape, keys: float64(entry.Count), bytes: P(&entry.Tally).Bytes()}
	if tally, has := any(P(&entry.Tally)).(interface{ Traits() Traits }); has {
		s.traits = tally.Traits().scaled()
	}
	return s
}

func (t *Table[T, P]) mergeInto(shape string, entries ...*Entry[T]) {
	target := t.entry(shape)
	target.constants = nil
	for _, entry := range entries {
		if entry != target {
			t.learned = slices.DeleteFunc(t.learned, func(g generalShape) bool { return g.shape == entry.shape })
			delete(t.entries, entry.shape)
			t.absorb(target, entry)
		}
	}
}

// adoptSplitIDs finds the keys whose base64 or binary id was read as several words, since it held separators.
// Their names fit the family's shape and are of the same length.
func (t *Table[T, P]) adoptSplitIDs() {
	entries := t.sorted()
	for _, parent := range entries {
		if !parent.mixedCaseID && !parent.binaryID || parent.Count < fewSiblings {
			continue
		}
		general := generalShape{parent.shape, parent.binaryID}
		for _, entry := range entries {
			if entry.mergedInto == nil && entry.nameLength == parent.nameLength && entry.Count <= parent.Count/10 && general.covers([]byte(entry.shape)) {
				t.mergeInto(parent.shape, entry)
			}
		}
	}
}

// adoptStrays moves a small shape into the much larger family that it is a chance variant of: a
// random id that came out as a word, or one more name where many have been merged.
func (t *Table[T, P]) adoptStrays() {
	for _, entry := range t.sorted() {
		if entry.mergedInto != nil {
			continue
		}
		var best *Entry[T]
		l := layOut(entry.shape)
		l.eachGeneralisation(withinField, func(g generalisation) {
			parent := t.entries[string(g.shape)]
			if parent != nil && (best == nil || len(parent.shape) > len(best.shape)) && t.adopts(parent, entry) {
				best = parent
			}
		})
		if best != nil {
			t.mergeInto(best.shape, entry)
		}
	}
}

func (t *Table[T, P]) adopts(parent, entry *Entry[T]) bool {
	if parent.Mixed || entry.home != "" || float64(entry.Count) > max(rareKeys, standoutShare*float64(parent.Count)) {
		return false
	}
	if parent.Count >= entry.Count && couldBeID(differingText(entry.shape, parent.shape), parent.idLength) {
		return true
	}
	if parent.variety < fewSiblings || !hasWords(parent.shape) {
		return false
	}
	stray, family := t.summarise(entry), t.summarise(parent)
	return stray.bytes < family.bytes && !stray.standsOutFrom(family.traits, family.bytes)
}

// differingText returns the text of shape that stands where general has a wildcard.
func differingText(shape, general string) string {
	for len(general) > 0 && len(shape) > 0 && shape[0] == general[0] && shape[0] != wildcard {
		shape, general = shape[1:], general[1:]
	}
	for len(general) > 1 && len(shape) > 0 && shape[len(shape)-1] == general[len(general)-1] {
		shape, general = shape[:len(shape)-1], general[:len(general)-1]
	}
	return shape
}

// couldBeID reports whether text could be one of a family's random ids, which are idLength long.
func couldBeID(text string, idLength int) bool {
	const shortestRandomID = 6
	var seen uint16
	for _, c := range []byte(text) {
		if c != wildcard {
			seen |= classes[c]
		}
	}
	if strings.Contains(text, "\x00") {
		return idLength >= shortestRandomID && (seen&upper != 0 || seen&^hex == 0)
	}
	return len(text) == idLength && (seen&^hex == 0 || idLength >= shortestRandomID && seen&upper != 0)
}
