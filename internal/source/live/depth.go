package live

import (
	"context"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
)

// MEMORY USAGE sizes a collection from its first five elements, which are the same five in every
// collection of one shape, so its error never averages out. This file asks again with more. A thousand
// elements take the server up to 0.4 ms, where SAMPLES 0 could block it.
const (
	defaultDepth = 5
	// A collection of up to wholeDepth elements is measured whole. A longer one is measured at firstDepth,
	// and then four times as deep each time, until two answers agree or mostDepth is reached.
	wholeDepth, firstDepth, mostDepth = 2_000, 250, 16_000
	// agreement is the doubt at which a size is good enough, and the least that a part of a key leaves.
	agreement = 0.01
	// searchDepth is for the search for large keys, which asks each key once.
	searchDepth = 128

	fewKeys = 32
)

// samplesSizes reports whether MEMORY USAGE estimates. From 8.6, Redis keeps the size of each value.
func (l *keyReader) samplesSizes() bool {
	r := l.evidence.Source.Release()
	return l.isRedisLike() && (r.Server != release.Redis || !r.AtLeast(8, 6))
}

// parts is the most elements, or nodes of a list or stream, that MEMORY USAGE could visit.
func (r *record) parts() int64 {
	const leastElement, leastListNode, leastStreamNode = 40, 2048, 1024
	var most int64
	switch {
	case r.kind == "stream":
		most = r.usage/leastStreamNode + 1
	case r.kind == "list" && (r.encoding == memmodel.Quicklist || r.encoding == ""):
		most = r.usage/leastListNode + 1
	case r.encoding == memmodel.Hashtable || r.encoding == memmodel.Skiplist || r.encoding == "" && r.kind != "string" && lengthCommands[r.kind] != "":
		if most = r.usage / leastElement; r.elements != unknown {
			return r.elements
		}
	}
	if r.elements != unknown {
		return min(most, r.elements)
	}
	return most
}

// usualDepth is how deep to go next, or 0: on while the answers disagree, if the key is large enough to matter.
func (l *keyReader) usualDepth(r *record) int64 {
	switch {
	case r.depth == 0 && r.parts() <= wholeDepth:
		return wholeDepth
	case r.depth == 0:
		return firstDepth
	case r.depth == firstDepth, r.usage >= l.largeKey() && (l.thorough || r.doubt > agreement && l.hasTime()):
		return 4 * int64(r.depth)
	}
	return 0
}

// deepen measures the collections again, for as long as next names a depth.
func (l *keyReader) deepen(ctx context.Context, records []*record, next func(*record) int64) error {
	if !l.samplesSizes() {
		return nil
	}
	open := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.usage == unknown || r.parts() <= defaultDepth })
	l.keysMeasured += int64(len(records))
	for _, r := range open {
		l.shallowElements += min(r.parts(), searchDepth)
	}
	for {
		open = slices.DeleteFunc(open, func(r *record) bool {
			return r.gone || r.hidden || r.depth > 0 && r.doubt == 0 || r.depth >= mostDepth || next(r) == 0
		})
		if len(open) == 0 {
			return nil
		}
		for rest := open; len(rest) > 0; {
			done, err := l.deepenBatch(ctx, rest, next)
			if err != nil {
				return err
			}
			rest = rest[done:]
		}
	}
}

// deepenBatch measures as many of the first records as a few flights allow, and returns their number.
func (l *keyReader) deepenBatch(ctx context.Context, records []*record, next func(*record) int64) (int, error) {
	var before []record
	for left := int64(4 * batchCost * l.pace.inFlight()); len(before) < len(records); {
		r := records[len(before)]
		depth := max(next(r), int64(r.depth)+1)
		if left -= commandCost + min(depth, r.parts()); left < 0 && len(before) > 0 {
			break
		}
		before, r.depth = append(before, *r), int32(depth)
		l.askToDepth(r, depth, min(depth, r.parts()))
	}
	if err := l.send(ctx); err != nil {
		return 0, err
	}
	for i := range before {
		r := records[i]
		r.weighDoubt(&before[i])
		if delete(l.partlyMeasured, r.name); r.doubt > 0 && r.usage >= l.largeKey() {
			l.partlyMeasured[r.name] = true
		}
	}
	return len(before), nil
}

// weighDoubt judges a size by how far it moved from the one before. The error of a mean falls with the
// root of its sample, and one difference says so little of that error that it counts several times.
func (r *record) weighDoubt(before *record) {
	const caution = 4
	if r.parts() <= int64(r.depth) {
		r.doubt = 0
		return
	}
	moved := math.Abs(float64(r.usage-before.usage)) / float64(max(r.usage, 1))
	shrinks := math.Sqrt(float64(max(before.depth, defaultDepth)) / float64(r.depth))
	r.doubt = float32(min(max(shrinks*max(caution*moved, float64(before.doubt)), agreement), 1))
}

// measureDeepest takes every collection that was sized from a part of it to the most depth, for when
// the keys do not add up to the memory: a few large elements can lie beyond any smaller sample.
func (s *inspection) measureDeepest(ctx context.Context) error {
	if !slices.ContainsFunc(s.databases, (*database).hasDoubtfulSizes) {
		return nil
	}
	if gap, _ := s.gap(); math.Abs(gap) <= max(2*agreement*float64(s.keyMemory), leastGap) {
		return nil
	}
	for _, db := range s.databases {
		doubtful := slices.DeleteFunc(slices.Clone(db.records), func(r *record) bool { return r.doubt == 0 })
		if len(doubtful) == 0 {
			continue
		}
		if entered, err := s.enter(ctx, db); !entered {
			return err
		}
		for batch := range slices.Chunk(doubtful, fewKeys) {
			if !s.hasTime() {
				return nil
			}
			if err := s.deepen(ctx, batch, func(*record) int64 { return mostDepth }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (db *database) hasDoubtfulSizes() bool {
	return slices.ContainsFunc(db.records, func(r *record) bool { return r.doubt > 0 })
}
