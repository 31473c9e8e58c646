package live

import (
	"math/bits"
	"math/rand/v2"
)

// sampler is a way to draw names from a database such that every key has the same chance.
type sampler interface {
	// next returns the pages of one more batch from a stratum, or none when it has given that share of its keys
	// or must wait for earlier pages.
	next(stratum int, share float64) []*page
	// take returns the names that those pages drew. It reports false when the server does not work as the sampler needs.
	take(stratum int, s *scan) (names []string, works bool)
}

// strataCount is the number of equal parts that are sampled apart. Expired keys are bunched, since
// from 7.2 the server sweeps in SCAN's order, so a sample from one place would misjudge them.
const strataCount = 32

// stratum is one part of a database, and what SCAN met in the piece that was sampled.
type stratum struct {
	// covered is the piece as a share of the part.
	covered                     float64
	live, expired, expiredBytes float64
}

// windowSampler samples a single table. Its cursor, with the bits reversed, is a position in hash space,
// and a SCAN can start from any. Each stratum has one window, which grows as more is drawn.
type windowSampler struct {
	*keyReader
	db        *database
	positions [strataCount]uint64
	awaited   [strataCount]bool
}

func newWindowSampler(l *keyReader, db *database, random *rand.Rand) *windowSampler {
	w := &windowSampler{keyReader: l, db: db}
	// A new place each run, as the last run reclaimed what it met.
	offset := bucketStart(random.Uint64(), db.keys)
	for i := range w.positions {
		w.positions[i] = offset + uint64(i)*(1<<64/strataCount)
	}
	return w
}

func (w *windowSampler) next(i int, share float64) []*page {
	perStratum, most := float64(w.db.keys)/strataCount, float64(w.pace.size(namesPerScan))
	missing := (share - w.db.strata[i].covered) * perStratum
	// A SCAN goes by count, not by width: stop when near enough.
	const nearEnough = 0.2
	if w.awaited[i] || missing <= nearEnough*min(share*perStratum, most) {
		return nil
	}
	w.awaited[i] = true
	return []*page{{cursor: bits.Reverse64(w.positions[i]), count: int(min(missing+1, most))}}
}

func (w *windowSampler) take(i int, s *scan) ([]string, bool) {
	p := s.pages[0]
	width := float64(bits.Reverse64(p.next)-w.positions[i]) / (1 << 64)
	if p.refused || !isPlausible(p, width, float64(w.db.keys)) {
		return nil, false
	}
	w.positions[i], w.awaited[i] = bits.Reverse64(p.next), false
	w.db.strata[i].add(width*strataCount, len(p.names), s.expired.Keys, s.expired.Bytes)
	return p.names, true
}

// isPlausible checks the cursor's layout, which is no promise, against the number of keys. A page
// can be far wider than its count suggests: the server may have swept that stretch nearly empty.
func isPlausible(p *page, width, keys float64) bool {
	const slack, denser, sparser = 64, 4, 100
	expected := width * keys
	return width > 0 && width < 0.5 && expected < sparser*float64(p.count+slack) && float64(len(p.names)) < denser*(expected+slack)
}

func (s stratum) resident() float64 { return s.live + s.expired }

func (s *stratum) add(covered float64, live int, expired, expiredBytes int64) {
	s.covered += covered
	s.live += float64(live)
	s.expired += float64(expired)
	s.expiredBytes += float64(expiredBytes)
}

// prefixSampler samples the first keys of a plain SCAN, for servers whose cursors are opaque. The strata
// are successive stretches of it.
type prefixSampler struct {
	*keyReader
	db     *database
	cursor uint64
	ended  bool
}

func (f *prefixSampler) next(i int, share float64) []*page {
	missing := (share - f.db.strata[i].covered) * float64(f.db.keys) / strataCount
	if missing <= 0 || f.ended {
		return nil
	}
	return []*page{{cursor: f.cursor, count: min(int(missing)+1, f.pace.namesPerLoneScan())}}
}

func (f *prefixSampler) take(i int, s *scan) ([]string, bool) {
	p := s.pages[0]
	if p.refused {
		return nil, false
	}
	f.cursor, f.ended = p.next, p.next == 0
	// An empty page counts for a little, so that a run of them ends.
	met := max(len(p.names)+int(s.expired.Keys), p.count/4, 1)
	f.db.strata[i].add(float64(met)*strataCount/float64(f.db.keys), len(p.names), s.expired.Keys, s.expired.Bytes)
	return p.names, true
}
