package live

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

// route divides a database among several SCAN cursors, where one would spend its time in round trips.
// In a single table, a cursor with its bits reversed is a position in hash space. With a table for each
// slot, its low bits are the slot.
type route struct {
	reader *keyReader
	db     *database
	// open holds the stretches that have not been read to their end, those that have waited longest first.
	open []*stretch
	// divided is set once there are several. Until then, opaque says that the last page fitted neither layout.
	divided, opaque, bySlot bool
	// nearEdges holds the names from near the ends of a table's stretches, since a page runs on into the next.
	nearEdges map[string]struct{}
}

// stretch is the positions, or the slots, from first to last.
type stretch struct {
	cursor, first, last uint64
	// crowded is set when the latest page did not get out of its slot.
	crowded bool
}

func newRoute(l *keyReader, db *database) route {
	return route{reader: l, db: db, open: []*stretch{{last: math.MaxUint64}}, bySlot: l.model.TablesPerSlot()}
}

func (r *route) position(cursor uint64) uint64 {
	if r.bySlot {
		return cursor % keyslot.Count
	}
	return bits.Reverse64(cursor)
}

// keysIn is about how many keys a part of a table holds.
func (r *route) keysIn(width uint64) float64 { return float64(width) / (1 << 64) * float64(r.db.keys) }

// nextPages makes a page for each of the first open stretches. They leave half of a flight for questions.
func (r *route) nextPages() (pages []*page) {
	pace := &r.reader.pace
	cursors := max(pace.inFlight()/2, 1)
	for _, s := range r.open[:min(len(r.open), cursors)] {
		count := pace.size(namesPerScan)
		switch {
		case r.opaque, s.crowded && 4*len(r.open) <= cursors:
			count = pace.namesPerLoneScan()
		case r.divided && !r.bySlot:
			// A little more than is left, so as to end there and not run on far.
			count = min(count, int(1.1*r.keysIn(s.last-r.position(s.cursor)))+fewestNames/2)
		}
		pages = append(pages, &page{cursor: s.cursor, count: count})
	}
	return pages
}

// advance takes the answers to nextPages, and returns the names, each once.
func (r *route) advance(pages []*page) (names []string) {
	read := r.open[:len(pages)]
	r.open = slices.Clone(r.open[len(pages):])
	for i, p := range pages {
		s := read[i]
		ended := p.next == 0 || r.position(p.next) > s.last
		if own := r.withoutRepeats(s, p, ended); i == 0 {
			names = own
		} else {
			names = append(names, own...)
		}
		if s.cursor, s.crowded = p.next, r.bySlot && r.position(p.next) == r.position(p.cursor); !ended {
			r.open = append(r.open, s)
		}
	}
	if !r.divided && len(r.open) > 0 {
		r.divide(pages[0])
	}
	return names
}

func (r *route) withoutRepeats(s *stretch, p *page, ended bool) []string {
	const edge = 3 * namesPerScan
	switch {
	case !r.divided:
	case r.bySlot && ended:
		return slices.DeleteFunc(p.names, func(name string) bool { return uint64(keyslot.Of(name)) > s.last })
	case !r.bySlot && (ended || r.keysIn(r.position(p.cursor)-s.first) < edge):
		return slices.DeleteFunc(p.names, func(name string) bool {
			_, seen := r.nearEdges[name]
			r.nearEdges[name] = struct{}{}
			return seen
		})
	}
	return p.names
}

// divide splits what is left, once a page has shown that the cursors are laid out as expected.
func (r *route) divide(p *page) {
	const leastPages = 2
	pace := &r.reader.pace
	parts := min(pace.mostInFlight()/2, int(r.db.keys)/(leastPages*pace.size(namesPerScan)))
	from := r.position(p.next)
	if r.opaque = !r.reader.isOneProcess() || !r.bySlot && !r.fitsTable(p); r.opaque || parts < 2 {
		return
	}
	startsOf := r.tableStarts
	if r.bySlot {
		startsOf = r.slotStarts
	}
	r.open[0].first, r.divided, r.nearEdges = from, true, map[string]struct{}{}
	for _, start := range startsOf(from, parts) {
		if before := r.open[len(r.open)-1]; start > before.first {
			next := &stretch{cursor: start, first: start, last: math.MaxUint64}
			if before.last, r.open = start-1, append(r.open, next); !r.bySlot {
				next.cursor = bits.Reverse64(start)
			}
		}
	}
}

// fitsTable is stricter than isPlausible, as keys would be missed if it were wrong.
func (r *route) fitsTable(p *page) bool {
	const slack, sparser = 64, 8
	width := r.position(p.next) - r.position(p.cursor)
	return p.next <= math.MaxUint32 && isPlausible(p, float64(width)/(1<<64), float64(r.db.keys)) && r.keysIn(width) < sparser*float64(p.count+slack)
}

func (r *route) tableStarts(from uint64, parts int) (starts []uint64) {
	for i := 1; i < parts; i++ {
		starts = append(starts, bucketStart(from+(math.MaxUint64-from)/uint64(parts)*uint64(i), r.db.keys))
	}
	return starts
}

// slotStarts goes by the slots' keys where those were counted.
func (r *route) slotStarts(from uint64, parts int) (starts []uint64) {
	slots := r.db.slots
	if len(slots) == 0 {
		for _, slot := range r.reader.served {
			slots = append(slots, diagnose.Slot{Slot: slot, Keys: 1})
		}
	}
	var total, passed int64
	for _, slot := range slots {
		total += slot.Keys
	}
	for _, slot := range slots {
		if uint64(slot.Slot) > from && passed*int64(parts) >= total*int64(len(starts)+1) {
			starts = append(starts, uint64(slot.Slot))
		}
		passed += slot.Keys
	}
	return starts
}

// bucketStart moves a position back to where a bucket begins in any table that holds so many keys.
func bucketStart(position uint64, keys int64) uint64 {
	const mostPerBucket = 16
	return position &^ (math.MaxUint64 >> (bits.Len64(uint64(keys/mostPerBucket)|1) - 1))
}
