package live

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
)

// wellSampled is how many sampled keys let a family's estimate stand.
const wellSampled = 10

// sampledFamilies tells whether the sample saw enough of a name's family.
type sampledFamilies struct {
	census *diagnose.Census
	// answers spares asking the census about each name of a shape. It is nil where the user's patterns go by more than shapes.
	answers *family.Table[answer, *answer]
	name    []byte
}

type answer struct{ asked, wellSampled bool }

// Absorb forgets the answer, which was about one shape.
func (a *answer) Absorb(*answer) { *a = answer{} }

// Bytes ranks the shape, for when there are too many.
func (a *answer) Bytes() float64 { return 1 }

func newSampledFamilies(s *inspection) *sampledFamilies {
	f := &sampledFamilies{census: diagnose.NewCensus(s.options.Patterns...)}
	if len(s.options.Patterns) == 0 {
		f.answers = new(family.Table[answer, *answer])
	}
	s.eachKey(func(name []byte, key *diagnose.Key, weight float64) {
		if !s.isOutlier(key, weight) {
			f.census.Add(name, key, 1)
		}
	})
	return f
}

func (f *sampledFamilies) isWellSampled(name string) bool {
	f.name = append(f.name[:0], name...)
	// A table merges shapes only when it is far fuller than this.
	const mostShapes = 1000
	if f.answers == nil || f.answers.Len() > mostShapes {
		return f.census.Peers(f.name) >= wellSampled
	}
	a := &f.answers.Place(f.name, 0).Tally
	if !a.asked {
		a.asked, a.wellSampled = true, f.census.Peers(f.name) >= wellSampled
	}
	return a.wellSampled
}
