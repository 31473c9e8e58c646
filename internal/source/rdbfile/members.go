package rdbfile

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/source/references"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

const (
	// A stratum keeps between membersPerStratum and twice as many. Whenever all together pass
	// mostMembers, each keeps half as many.
	membersPerStratum, mostMembers = 512, 16_000
	// Collections of further shapes share one stratum.
	mostStrata = 1024
	// A packed hash with fewer fields is an object, and no index.
	leastIndexFields = 32
)

// memberSampler draws members of collections. Those that are named alike form a stratum, within which
// each member has the same chance, so that a short queue is not lost beside a large index. A packed
// block is decoded only when a member to be drawn lies in it.
type memberSampler struct {
	strata     map[uint64]*stratum
	random     *rand.Rand
	keep, held int
	// ahead is how many keys the database has still to give for each that it has given. It is 0 when that is
	// unknown, or when the file is in the order of slots, where like keys can lie together.
	ahead func() float64

	// These are about the collection that is being read. current is nil until it shows a member.
	key     *rdbscan.Key
	name    string
	current *stratum
	// borrowed is set while a block is decoded for the sampler alone, and ignored while for the loader alone.
	borrowed, ignored bool
}

// stratum holds the members whose lots fell below the cutoff.
type stratum struct {
	drawn  []drawnMember
	cutoff float64
	// skip counts the members that pass before the next is drawn, and total all that were met.
	skip, total int64
	// blocks counts the collections that began with a packed block, and packed the members of those blocks.
	blocks, packed int64
}

type drawnMember struct {
	references.Member
	lot float64
}

func newMemberSampler(ahead func() float64) *memberSampler {
	return &memberSampler{ahead: ahead, strata: map[uint64]*stratum{}, random: rand.New(rand.NewPCG(1, 0)), keep: membersPerStratum}
}

// start is called before each collection.
func (s *memberSampler) start(key *rdbscan.Key) {
	s.key, s.name, s.current, s.borrowed, s.ignored = key, "", nil, false, false
}

// watch makes a collection's visitor feed the sampler too.
func (s *memberSampler) watch(v *rdbscan.Visitor) {
	block, element := v.Block, v.Element
	v.Keep = references.LongestMember
	v.Block = func(b rdbscan.Block) bool {
		wanted := block(b)
		s.borrowed = !wanted
		first := s.current == nil
		s.ignored = s.key.Type == rdbscan.TypeHash && b.Elements < leastIndexFields || b.Bytes > 2*references.LongestMember*b.Elements && s.key.Type != rdbscan.TypeHash
		if s.ignored || wanted {
			return wanted
		}
		in := s.stratum()
		if first {
			in.blocks, in.packed = in.blocks+1, in.packed+b.Elements
		}
		if in.skip < b.Elements {
			return true
		}
		in.skip, in.total = in.skip-b.Elements, in.total+b.Elements
		return false
	}
	v.Element = func(e *rdbscan.Element) {
		if !s.borrowed {
			element(e)
		}
		if !s.ignored {
			s.offer(&e.Member)
		}
	}
}

func (s *memberSampler) stratum() *stratum {
	if s.current != nil {
		return s.current
	}
	shape := shapeOf(s.key.Name.Data)*31 + uint64(s.key.DB)<<8 + uint64(s.key.Type)
	if s.current = s.strata[shape]; s.current == nil && len(s.strata) >= mostStrata {
		shape, s.current = 0, s.strata[0]
	}
	if s.current == nil {
		s.current = &stratum{cutoff: 1}
		s.strata[shape] = s.current
	}
	return s.current
}

// shapeOf hashes the words of a name that have no digit.
func shapeOf(name []byte) (shape uint64) {
	const prime = 1099511628211
	before, isID := shape, false
	for _, c := range name {
		switch {
		case c >= '0' && c <= '9':
			shape, isID = before, true
		case c|0x20 < 'a' || c|0x20 > 'z':
			before, isID = shape, false
		case !isID:
			shape = (shape ^ uint64(c)) * prime
		}
	}
	return shape
}

func (s *memberSampler) offer(member *rdbscan.String) {
	in := s.stratum()
	if in.total++; in.skip > 0 {
		in.skip--
		return
	}
	if s.name == "" {
		s.name = string(s.key.Name.Data)
	}
	drawn := drawnMember{references.Member{Collection: s.name, Type: s.key.Type.String(), DB: s.key.DB}, in.cutoff * s.random.Float64()}
	if member.Len <= references.LongestMember {
		drawn.Text = string(member.Data)
	}
	in.drawn, s.held = append(in.drawn, drawn), s.held+1
	if len(in.drawn) >= 2*s.keep {
		s.thin(in, s.keepNow(in))
	}
	if s.held > mostMembers {
		s.keep = max(s.keep/2, 1)
		for _, shape := range slices.Sorted(maps.Keys(s.strata)) {
			s.thin(s.strata[shape], s.keep)
		}
	}
	s.drawSkip(in)
}

// keepNow is how many members to keep so as to have enough at the end. Where many small collections have
// come, as many more will in each part of the file, and to draw members only to drop them is slow.
func (s *memberSampler) keepNow(in *stratum) int {
	const many, fewest, margin = 32, 32, 1.4
	if in.blocks < many {
		return s.keep
	}
	seen := float64(in.total) / (float64(in.total) + s.ahead()*float64(in.packed))
	return min(max(int(margin*seen*float64(s.keep)), fewest), s.keep)
}

func (s *memberSampler) thin(in *stratum, keep int) {
	if len(in.drawn) > keep {
		slices.SortFunc(in.drawn, func(a, b drawnMember) int { return cmp.Compare(a.lot, b.lot) })
		s.held -= len(in.drawn) - keep
		in.cutoff, in.drawn = in.drawn[keep].lot, slices.Clone(in.drawn[:keep])
		s.drawSkip(in)
	}
}

// drawSkip draws the geometric gap to the next lot below the cutoff.
func (s *memberSampler) drawSkip(in *stratum) {
	if in.cutoff < 1 {
		in.skip = int64(min(s.random.ExpFloat64()/-math.Log1p(-in.cutoff), math.MaxInt32))
	}
}

// members returns the sample, each member weighted by its stratum.
func (s *memberSampler) members() (all []references.Member) {
	for _, shape := range slices.Sorted(maps.Keys(s.strata)) {
		in := s.strata[shape]
		for _, drawn := range in.drawn {
			drawn.Weight = float64(in.total) / float64(len(in.drawn))
			all = append(all, drawn.Member)
		}
	}
	return all
}
