package recording

import (
	"math"
	"math/bits"
	"time"
)

// Thinning keeps records at steps that grow with their age. It picks them by the clock, so the nodes of
// a cluster keep the same moments, and what survives one thinning is what the next would pick.

// series is the records of one kind on one track.
type series struct {
	kind  kind
	track int
}

func (h head) series() series { return series{h.kind, h.track} }

// kindFamilies stands for the readings that hold families. No record has this kind.
const kindFamilies kind = 'F'

// levels remembers the time of each series' latest record.
type levels map[series]time.Time

// next returns the level of a record that is added to a series.
func (l levels) next(s series, at time.Time) byte {
	var before int64
	if last, known := l[s]; known {
		before = last.UnixMilli()
	}
	l[s] = at
	return byte(max(bits.Len64(uint64(before^at.UnixMilli()))-1, 0))
}

// nextReading lets the few readings that hold families last longer than those around them.
func (l levels) nextReading(track int, at time.Time, hasFamilies bool) byte {
	level := l.next(series{kindReading, track}, at)
	if hasFamilies {
		level = max(level+2, l.next(series{kindFamilies, track}, at)) - 2
	}
	return level
}

// sieve finds how many records there is room for. Each record is first counted, and then asked about.
type sieve struct {
	// Ages are measured back from now. The oldest record has the age span.
	now  time.Time
	span time.Duration
	// taken is the room that the records of each rank take.
	taken [160]int64
	// worst is the last rank that fits, once fit has been called.
	worst int
}

// rank is 0 for the records that go last. It grows with the number of records like this one that
// thinning would have to leave in each doubling of age, for it to be among them.
func (s *sieve) rank(h head) int {
	// Events go only when no more than an outline of the rest is left: their looks first, and the oldest first.
	const bulky, outline, eventReadings, eventLooks, ranksPerDoubling = 16, 64, 16, 64, 4
	age := max(s.now.Sub(h.at), 0)
	density, ofSpan := float64(age.Milliseconds())/math.Ldexp(1, int(h.level)), float64(age)/float64(max(s.span, 1))
	ofEvent := outline + ofSpan*eventLooks
	switch {
	case h.kind == kindRoster && h.flags&OfEvent != 0:
		return 0
	case h.kind == kindReading:
		ofEvent = ofSpan * eventReadings
	default:
		density *= bulky
	}
	if h.flags != 0 {
		density = min(density, ofEvent)
	}
	return min(1+int(ranksPerDoubling*math.Log2(1+density)), len(s.taken)-1)
}

func (s *sieve) count(h head, room int64) { s.taken[s.rank(h)] += room }

func (s *sieve) fit(room int64) {
	for s.worst = 0; s.worst+1 < len(s.taken); s.worst++ {
		if room -= s.taken[s.worst]; room < s.taken[s.worst+1] {
			return
		}
	}
}

func (s *sieve) keeps(h head) bool { return s.rank(h) <= s.worst }
