package rdbfile

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
	"github.com/rmemdiag/rmemdiag/internal/source/references"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// keyOverhead stands for what a key takes beside its name and value, in deciding whether to draw it.
const keyOverhead = 64

// contentSampler draws keys and long values by their size. A packed block is decoded only if it is drawn.
type contentSampler struct {
	model *memmodel.Model
	keys  *contents.Pool[contents.Draw]
	// values is nil unless they were asked for.
	values   *contents.Values
	elements contents.Elements
	// strings is the visitor of a string.
	strings      rdbscan.Visitor
	shortStrings uint64

	// These are about the key that is being read. One that is passed over is never drawn.
	key    *rdbscan.Key
	passed bool
	lot    contents.Lot
	// size is what the draw was decided on, if that was before the value was read.
	size float64
	// nodes and packed count the value's blocks and their length.
	nodes, packed int64
	// recording is set while elements go to the sample, texts while their values do, and borrowed while
	// a block is decoded for those alone. long is set when a long value has just been read.
	recording, texts, borrowed, long bool
	// parts is set for the key whose inside was asked for.
	parts *contents.Parts
}

func newContentSampler(model *memmodel.Model, key *rdbscan.Key, values bool) *contentSampler {
	s := &contentSampler{model: model, key: key, keys: contents.NewKeyPool[contents.Draw](1)}
	if values {
		s.values, s.strings.Long = contents.NewValues(), s.beforeLong
	}
	return s
}

// expect tells the pool that so many keys will come.
func (s *contentSampler) expect(keys int64) { s.keys.Expect(float64(keys * keyOverhead)) }

// start is called before each value.
func (s *contentSampler) start(passed bool) { s.passed, s.long = passed, false }

// startCollection follows start, for a value that is not a string.
func (s *contentSampler) startCollection() {
	kind := s.key.Type
	s.lot = s.keys.Lot(s.key.Name.Data, uint8(kind))
	s.size, s.nodes, s.packed, s.texts, s.borrowed = 0, 0, 0, false, false
	s.recording = !s.passed && (kind == rdbscan.TypeHash || kind == rdbscan.TypeSet || kind == rdbscan.TypeZSet)
	s.elements.Reset(kind == rdbscan.TypeHash)
}

func (s *contentSampler) beforeLong(length int64) (keep int, sum bool) {
	if s.passed || s.values == nil {
		return 0, false
	}
	s.long = true
	return s.values.Before(s.key, length)
}

// watch makes a visitor feed the sampler too.
func (s *contentSampler) watch(v *rdbscan.Visitor) {
	block, element := v.Block, v.Element
	v.Long = s.beforeLong
	v.Block = func(b rdbscan.Block) bool {
		wanted := block(b)
		s.borrowed = !wanted
		if s.addBlock(b); s.texts {
			v.Keep = contents.KeptText
		} else {
			v.Keep = references.LongestMember
		}
		return wanted || s.recording || s.texts || s.parts != nil
	}
	v.Element = func(e *rdbscan.Element) {
		if !s.borrowed {
			element(e)
		}
		s.addElement(e)
	}
}

func (s *contentSampler) addBlock(b rdbscan.Block) {
	s.nodes, s.packed = s.nodes+1, s.packed+b.Bytes
	if s.passed {
		return
	}
	if s.recording {
		s.size = float64(s.key.Name.Len + b.Bytes + keyOverhead)
		s.recording = s.lot.Wins(s.size)
	}
	kind := s.key.Type
	s.texts = (kind == rdbscan.TypeList || kind == rdbscan.TypeStream || kind == rdbscan.TypeHash && contents.HoldsLongValues(b.Bytes, b.Elements)) &&
		b.Format != rdbscan.Plain && s.values != nil && s.values.Block(s.key, b.Bytes)
}

func (s *contentSampler) addElement(e *rdbscan.Element) {
	if s.recording {
		s.elements.Add(e)
	}
	switch {
	case s.long:
		s.long = false
		s.values.After(s.key, &e.Value)
	case s.texts && s.key.Type == rdbscan.TypeList:
		s.values.InBlock(&e.Member)
	case s.texts:
		s.values.InBlock(&e.Value)
	}
	if s.parts != nil {
		s.parts.Add(e)
	}
}

// finishString is called after a string has been read.
func (s *contentSampler) finishString(value *rdbscan.String, e *entry, p *pricer) {
	if s.long {
		s.values.After(s.key, value)
	}
	if s.passed {
		return
	}
	// Past a file's first short strings, one in a few has a lot, and stands for the others.
	const short, first, oneIn = 2 << 10, 1 << 16, 13
	standsFor := 1.0
	if e.length < short {
		if s.shortStrings++; s.shortStrings > first {
			if standsFor = oneIn; s.shortStrings%oneIn != 0 {
				return
			}
		}
	}
	if lot, size := s.keys.Lot(s.key.Name.Data, uint8(s.key.Type)), standsFor*float64(e.nameLen+e.length+keyOverhead); lot.Wins(size) {
		var key diagnose.Key
		d := s.draw(&key, p.priceString(e, &key), e)
		d.Keys = standsFor
		s.keys.Add(lot, size, d)
	}
}

// finishCollection is called after any other value has been read.
func (s *contentSampler) finishCollection(size memmodel.Size, value *diagnose.Key, e *entry) {
	if s.size == 0 {
		s.size = float64(e.nameLen+keyOverhead) + size.Bytes
	}
	if s.passed || !s.lot.Wins(s.size) {
		return
	}
	key := *value
	d := s.draw(&key, size.Plus(s.model.Key(e.nameLen, e.hasTTL)), e)
	if s.nodes > 0 && (key.Type == "list" || key.Type == "stream") {
		d.Nodes = s.nodes
		s.model.SetPacked(&d.Specimen, s.packed)
	}
	s.elements.Describe(d, s.model)
	s.keys.Add(s.lot, s.size, d)
}

func (s *contentSampler) draw(key *diagnose.Key, size memmodel.Size, e *entry) *contents.Draw {
	key.Bytes, key.MemoryUsage, key.ExpireAt.Known = int64(size.Bytes+e.tableShare+0.5), diagnose.Known(int64(size.Usage)), e.hasTTL
	d := contents.NewDraw(s.key)
	d.Specimen = key.Specimen(s.model, e.nameLen, e.tableShare)
	d.Keys = 1
	return d
}

// attach gives the families their fields, specimens and values.
func (s *contentSampler) attach(k *diagnose.Keyspace) {
	var draws []*contents.Draw
	s.keys.Each(func(d *contents.Draw, weight float64) {
		d.Keys *= weight
		draws = append(draws, d)
	})
	groups := contents.Groups(k, draws)
	if s.values != nil {
		s.values.Attach(k, groups, s.model)
	}
	contents.Attach(k, groups, contents.Specimens)
}
