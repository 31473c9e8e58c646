package replay

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// keyKind is all that a run needs of a traced key's name, which is not kept.
type keyKind struct {
	pattern string
	// matches has a byte for each of the wanted patterns, which is 1 where it matches.
	matches string
}

// nameSorter puts each name in the source's family for it, or else in one inferred from the trace.
type nameSorter struct {
	source   *diagnose.Keyspace
	wanted   []string
	inferred family.Table[nothing, *nothing]
	kinds    []pendingKind
	numbers  map[pendingKind]uint16
	name     []byte
}

// pendingKind has either a family of the source, or one whose pattern is known only after the last name.
type pendingKind struct {
	keyKind
	inferred *family.Entry[nothing]
}

type nothing struct{}

// Absorb has nothing to add, since the table counts the keys.
func (*nothing) Absorb(*nothing) {}

// Bytes makes all families alike in size.
func (*nothing) Bytes() float64 { return 1 }

func newNameSorter(source *diagnose.Keyspace, wanted []string) *nameSorter {
	return &nameSorter{source: cmp.Or(source, &diagnose.Keyspace{}), wanted: wanted, numbers: map[pendingKind]uint16{}}
}

// sort returns the number of a new name's kind.
func (s *nameSorter) sort(name string) (uint16, error) {
	var kind pendingKind
	matches := make([]byte, len(s.wanted))
	for i, pattern := range s.wanted {
		if glob.Match(pattern, name) {
			matches[i] = 1
		}
	}
	kind.matches = string(matches)
	if f := s.source.FamilyOf(diagnose.Name(name)); f != nil {
		kind.pattern = f.Pattern
	} else {
		s.name = append(s.name[:0], name...)
		kind.inferred = s.inferred.Place(s.name, 0)
	}
	number, known := s.numbers[kind]
	if !known && len(s.kinds) > math.MaxUint16/2 {
		// Names with so many shapes have no families to speak of.
		kind.inferred = nil
		number, known = s.numbers[kind]
	}
	switch {
	case known:
		return number, nil
	case len(s.kinds) > math.MaxUint16:
		return 0, errors.New("the patterns to change overlap in too many ways: give fewer")
	}
	s.numbers[kind], s.kinds = uint16(len(s.kinds)), append(s.kinds, kind)
	return s.numbers[kind], nil
}

// settle returns the kinds by their numbers.
func (s *nameSorter) settle() (kinds []keyKind) {
	const mostInferred = 100
	largest := s.inferred.Entries()
	slices.SortStableFunc(largest, func(a, b *family.Entry[nothing]) int { return cmp.Compare(b.Count, a.Count) })
	patterns := map[*family.Entry[nothing]]string{}
	for _, entry := range largest[:min(len(largest), mostInferred)] {
		patterns[entry] = entry.Pattern(true)
	}
	for _, kind := range s.kinds {
		if kind.inferred != nil {
			kind.pattern = patterns[kind.inferred.Current()]
		}
		kinds = append(kinds, keyKind{cmp.Or(kind.pattern, workload.AllKeys), kind.matches})
	}
	return kinds
}
