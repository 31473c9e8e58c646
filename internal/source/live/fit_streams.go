package live

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
)

// fitStreams shrinks the streams whose groups are unknown, until the keys fit the memory that there is.
// For each consumer and pending id, MEMORY USAGE charges up to several times what it takes.
func (s *inspection) fitStreams(k *diagnose.Keyspace) {
	s.fitRoom(k)
	known := map[*diagnose.Family]int64{}
	for _, key := range k.Streams {
		if key.Stream.Known {
			known[k.FamilyOf(key.Name)] += key.Bytes
		}
	}
	var doubtful int64
	eachStreamTally(k, func(f *diagnose.Family, t *diagnose.TypeTally) { doubtful += max(t.Bytes-known[f], 0) })
	// Groups leave less doubt, but the names of consumers and the spread of ids are still guessed.
	if s.can.groups || doubtful*10 < k.Bytes.Value {
		doubtful, known = 0, nil
		eachStreamTally(k, func(_ *diagnose.Family, t *diagnose.TypeTally) { doubtful += t.Bytes })
	}
	excess := k.Bytes.Value + k.ExpiredBytes.Value.Value - s.keyMemory
	const mostCut = 0.85
	cut := float64(excess) / float64(max(doubtful, 1))
	if cut <= 0 || cut > mostCut || doubtful*10 < k.Bytes.Value {
		return
	}
	eachStreamTally(k, func(f *diagnose.Family, t *diagnose.TypeTally) {
		cutStreams(k, f, t, int64(cut*float64(max(t.Bytes-known[f], 0))))
	})
	eachStream(k, len(k.Families), func(key *diagnose.Key) {
		if known == nil || !key.Stream.Known {
			key.Bytes -= int64(cut * float64(key.Bytes))
		}
	})
	sortBySize(k)
}

func eachStreamTally(k *diagnose.Keyspace, visit func(*diagnose.Family, *diagnose.TypeTally)) {
	for i := range k.Families {
		for j := range k.Families[i].Types {
			if t := &k.Families[i].Types[j]; t.Type == "stream" {
				visit(&k.Families[i], t)
			}
		}
	}
}

// cutStreams takes so many bytes off a family's streams.
func cutStreams(k *diagnose.Keyspace, f *diagnose.Family, t *diagnose.TypeTally, by int64) {
	lower := func(e *diagnose.Estimate, by int64) {
		// The memory that keys may have is itself known only to about 1%.
		value := e.Value - by
		low := int64(float64(e.Low)*float64(value)/float64(max(e.Value, 1))) - min(by, value)/10
		e.Value, e.Low, e.High = value, max(low, 0), e.High-by+min(by, e.Value/100)
	}
	share := float64(by) / float64(max(f.Bytes.Value, 1))
	byNoTTL := int64(share * float64(f.NoTTLBytes.Value))
	t.Bytes -= by
	lower(&f.Bytes, by)
	lower(&k.Bytes, by)
	lower(&f.NoTTLBytes, byNoTTL)
	lower(&k.NoTTLBytes, byNoTTL)
	for _, histogram := range []diagnose.Histogram{f.TTL, f.Idle, f.Frequency, f.Sizes} {
		for i := range histogram {
			histogram[i].Bytes -= int64(share * float64(histogram[i].Bytes))
		}
	}
}

func sortBySize(k *diagnose.Keyspace) {
	sortFamilies(k)
	slices.SortStableFunc(k.Biggest, func(a, b diagnose.Key) int { return cmp.Compare(b.Bytes, a.Bytes) })
}

// assumedRoom is the part of a key's bytes that it has only if it was not loaded from a file. XADD
// allocates a stream's last node whole, which for a few entries is ten times their size.
func (l *keyReader) assumedRoom(key *diagnose.Key) int64 {
	if key.Type != "stream" || !l.model.AssumesWholeLastNode() {
		return 0
	}
	return key.Specimen(l.model, int64(len(key.Name)), 0).Room
}

// fitRoom takes as many of the streams to have been loaded as makes the keys fit the memory that there is.
func (s *inspection) fitRoom(k *diagnose.Keyspace) {
	excess := k.Bytes.Value + k.ExpiredBytes.Value.Value - s.keyMemory
	if excess <= 0 || len(k.Streams) == 0 || !s.can.usage || !s.model.AssumesWholeLastNode() {
		return
	}
	draws, _ := s.drawKeys()
	var all float64
	rooms := map[*diagnose.Family]float64{}
	for _, g := range contents.Groups(k, draws) {
		for _, d := range g.Draws {
			rooms[g.Family] += d.Keys * float64(d.Room)
			all += d.Keys * float64(d.Room)
		}
	}
	s.loadedStreams = min(float64(excess)/max(all, 1), 1)
	eachStreamTally(k, func(f *diagnose.Family, t *diagnose.TypeTally) {
		cutStreams(k, f, t, int64(s.loadedStreams*rooms[f]))
	})
	eachStream(k, len(k.Families), s.cutRoom)
	sortBySize(k)
}

func (s *inspection) cutRoom(key *diagnose.Key) {
	if s.loadedStreams > 0 {
		key.Bytes -= int64(s.loadedStreams * float64(s.assumedRoom(key)))
	}
}
