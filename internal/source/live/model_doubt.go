package live

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

// What the model adds to MEMORY USAGE can rest on a guess: the nodes of a list or stream, the length of
// a table without NO-TOUCH, its collisions. Where every key was measured, their sum confirms the guess or
// refutes it. A sample cannot, so its bounds allow for it.

// These are the shares by which uneven lists and streams, and tables, can be off.
const nodeError, tableError = 0.08, 0.2

// addModelDoubt widens the bounds of a key in a sample.
func (l *keyReader) addModelDoubt(r *record, key *diagnose.Key) {
	const fewNodes, negligible = 32 << 10, 0.02
	var doubt int64
	switch {
	case r.usage == unknown || r.kind == "string" || !l.isRedisLike():
	case r.usage > fewNodes && l.model.AssumesEvenNodes(r.kind):
		doubt = int64(nodeError * float64(key.Bytes))
	case r.elements == unknown && (r.encoding == memmodel.Hashtable || r.encoding == memmodel.Skiplist):
		if added := l.ownBytes(r) - r.usage; float64(added) > negligible*float64(r.usage) {
			doubt = added
		}
	}
	key.BytesBelow, key.BytesAbove = max(key.BytesBelow, doubt, l.assumedRoom(key)), max(key.BytesAbove, doubt)
}

// blameModel widens the bounds towards a gap between the keys and their memory, as far as the model can
// be wrong. Any one family could be the cause.
func (l *keyReader) blameModel(k *diagnose.Keyspace, gap int64) {
	widen := func(bytes, noTTL *diagnose.Estimate, most float64) {
		by := min(most, 1.25*float64(max(gap, -gap)))
		for e, share := range map[*diagnose.Estimate]float64{bytes: 1, noTTL: float64(noTTL.Value) / float64(max(bytes.Value, 1))} {
			if gap < 0 {
				e.Low = max(e.Low-int64(share*by), 0)
			} else {
				e.High += int64(share * by)
			}
		}
	}
	var all float64
	for i := range k.Families {
		f, most := &k.Families[i], 0.0
		for _, t := range f.Types {
			if l.model.AssumesEvenNodes(t.Type) {
				most += nodeError * float64(t.Bytes)
			} else if gap < 0 {
				most += tableError * float64(t.InTables.Bytes)
			}
		}
		widen(&f.Bytes, &f.NoTTLBytes, most)
		all += most
	}
	widen(&k.Bytes, &k.NoTTLBytes, all)
}

// allowForSlackInNodes raises the bounds of lists and streams that could hold the memory which was given
// to keys measured only in part. A node can be half empty, and some releases report only the part in use.
func (s *inspection) allowForSlackInNodes(k *diagnose.Keyspace, given int64) {
	// An estimate that is too high hides a gap, and a few large elements can put it beyond its own bounds.
	for _, key := range k.Biggest {
		if s.partlyMeasured[string(key.Name)] {
			given += key.Bytes
		}
	}
	for i := range k.Families {
		f := &k.Families[i]
		var inNodes int64
		for _, t := range f.Types {
			if s.model.AssumesEvenNodes(t.Type) {
				inNodes += t.Bytes
			}
		}
		most := min(inNodes, given)
		f.Bytes.High = max(f.Bytes.High, f.Bytes.Value+most)
		f.NoTTLBytes.High = max(f.NoTTLBytes.High, f.NoTTLBytes.Value+min(most, f.NoTTLBytes.Value))
	}
}

// widenForModel keeps a sample of like keys from claiming to be closer than the memory model is.
func widenForModel(k *diagnose.Keyspace) {
	const oneIn = 200
	eachSize(k, func(bytes *diagnose.Estimate) {
		if !bytes.Exact() {
			bytes.Low, bytes.High = min(bytes.Low, bytes.Value-bytes.Value/oneIn), max(bytes.High, bytes.Value+bytes.Value/oneIn)
		}
	})
}
