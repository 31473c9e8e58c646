package contents

import (
	"math"
	"strconv"

	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

const (
	mostElements = 256
	// A draw keeps the names of mostFields fields. Longer names than longestName are cut.
	mostFields, longestName = 64, 160
)

var ziplists = memmodel.New(release.Release{Server: release.Redis, Version: "6.2"}, memmodel.Options{})

var listpacks = memmodel.New(release.Release{Server: release.Redis, Version: "7.2"}, memmodel.Options{})

// Elements keeps a fair sample of the elements of one hash, set or sorted set.
type Elements struct {
	// Blind is set when only the lengths of values are given, so that a number passes for text.
	Blind bool

	kept   [mostElements]element
	named  bool
	random random
	sums
}

type sums struct {
	count, payload, longest, timed int64
	long                           longValues
	// integers counts the members that are, which run from least to most.
	integers, least, most int64
}

// longValues counts the values that are worth compressing, and their length.
type longValues struct{ count, bytes int64 }

type element struct {
	name          []byte
	member, value entry
	score         float64
}

type entry struct {
	length, integer int64
	isInteger       bool
}

// Reset starts on another collection, whose members are field names if it is a hash.
func (c *Elements) Reset(isHash bool) { c.sums, c.named = sums{}, isHash }

// Add offers the next element.
func (c *Elements) Add(e *rdbscan.Element) {
	at := c.count
	c.count, c.payload, c.longest = c.count+1, c.payload+e.Member.Len+e.Value.Len, max(c.longest, e.Member.Len, e.Value.Len)
	if e.Member.IsInt {
		c.integers, c.least, c.most = c.integers+1, min(c.least, e.Member.Int), max(c.most, e.Member.Int)
	}
	if e.Value.Len >= rdbscan.LongValue {
		c.long.count, c.long.bytes = c.long.count+1, c.long.bytes+e.Value.Len
	}
	if e.ExpireAt != 0 {
		c.timed++
	}
	if at >= mostElements {
		if at = c.random.below(c.count); at >= mostElements {
			return
		}
	}
	kept := &c.kept[at]
	kept.member, kept.value, kept.score = entry{e.Member.Len, e.Member.Int, e.Member.IsInt}, entry{e.Value.Len, e.Value.Int, e.Value.IsInt}, e.Score
	if c.named {
		kept.name = append(kept.name[:0], e.Member.Data[:min(len(e.Member.Data), longestName)]...)
	}
}

// Describe puts what the elements show in place of what was inferred for the draw.
func (c *Elements) Describe(d *Draw, model *memmodel.Model) {
	kept := c.kept[:min(c.count, mostElements)]
	if len(kept) == 0 {
		return
	}
	s := &d.Specimen
	d.long = c.long
	s.Elements = max(s.Elements, c.count)
	s.Guessed, s.Longest, s.Timed = false, c.longest, max(s.Timed, c.timed*s.Elements/c.count)
	if s.Type == "set" && c.integers == c.count && s.Encoding != memmodel.Intset {
		s.Intset = memmodel.IntsetBytes(s.Elements, c.least, c.most)
	}
	// The size of a value that is packed tells more than a part of its elements.
	if s.InTable() || !c.Blind && c.count == s.Elements {
		c.pack(s, kept, model.ScoreDigits())
	}
	for i := range kept {
		j := i + int(c.random.below(int64(len(kept)-i)))
		kept[i], kept[j] = kept[j], kept[i]
	}
	const fewest, bytesEach = 16, 512
	s.Lengths = make([][2]int32, min(len(kept), int(max(min(s.Bytes/bytesEach, mostElements), fewest))))
	for i := range s.Lengths {
		s.Lengths[i] = [2]int32{int32(min(kept[i].member.length, math.MaxInt32)), int32(min(kept[i].value.length, math.MaxInt32))}
	}
	if c.named {
		d.keepFields(kept[:min(len(kept), mostFields)], model)
	}
}

// pack works out the value's length in both compact forms.
func (c *Elements) pack(s *memmodel.Specimen, kept []element, scoreDigits int) {
	var payload, numeric int64
	for _, e := range kept {
		payload += e.member.length + e.value.length
		if c.Blind && e.value.length <= 19 {
			numeric += e.value.length / 2
		}
	}
	perKept := float64(s.Elements) / float64(len(kept))
	length := func(packer memmodel.Packer) int64 {
		empty := packer.Bytes()
		for i := range kept {
			kept[i].pack(&packer, s.Type, scoreDigits)
		}
		// The payload is known of all the elements that were offered, and only their framing is scaled up.
		return empty + int64(float64(packer.Bytes()-empty-payload)*perKept) + int64(float64(c.payload)*float64(s.Elements)/float64(c.count))
	}
	s.Listpack, s.Ziplist, s.PackedDoubt = length(listpacks.NewPacker()), length(ziplists.NewPacker()), int64(float64(numeric)*perKept)
}

func (e *element) pack(packer *memmodel.Packer, kind string, scoreDigits int) {
	e.member.pack(packer)
	switch {
	case kind == "hash":
		e.value.pack(packer)
	case kind != "zset":
	case e.score == math.Trunc(e.score) && math.Abs(e.score) < 1<<62:
		packer.AddInteger(int64(e.score))
	default:
		var text [32]byte
		packer.AddString(int64(len(strconv.AppendFloat(text[:0], e.score, 'g', scoreDigits, 64))))
	}
}

func (e entry) pack(packer *memmodel.Packer) {
	if e.isInteger {
		packer.AddInteger(e.integer)
	} else {
		packer.AddString(e.length)
	}
}

// cost is what an element takes in a table whose entries take so much each, or with 0 packed.
func (e *element) cost(model *memmodel.Model, kind string, entryBytes float64) float64 {
	switch {
	case entryBytes == 0:
		packer := model.NewPacker()
		empty := packer.Bytes()
		e.pack(&packer, kind, model.ScoreDigits())
		return float64(packer.Bytes() - empty)
	case kind == "hash":
		return model.HashField(e.member.length, e.value.length, false).Bytes + entryBytes
	case kind == "zset":
		return model.ZSetMember(e.member.length).Bytes + entryBytes
	}
	return model.SetMember(e.member.length).Bytes + entryBytes
}

// table is a table of n elements, without them.
func table(model *memmodel.Model, kind string, n int64) float64 {
	switch kind {
	case "hash":
		return model.Hash(n).Bytes
	case "zset":
		return model.ZSet(n).Bytes
	}
	return model.Set(n).Bytes
}
