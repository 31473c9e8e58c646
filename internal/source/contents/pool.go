// Package contents describes what keys hold, for servers and files alike: the fields of a family's
// hashes, the sample by which keys are priced anew, how values would compress, and the parts of one key.
package contents

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

const strata = 64

// Pool draws items from a stream, each with a chance in proportion to its size, in bounded memory. Each
// stratum keeps a few of its own, so that a small family is not lost beside a large one.
type Pool[T any] struct {
	size, perStratum int
	held             []held[T]
	thinAt           int
	// An item is kept if its priority is over the common bar, or over its stratum's own.
	bar    float64
	bars   [strata]float64
	random random
}

type held[T any] struct {
	item           *T
	size, priority float64
	stratum        uint8
}

// Lot is an item's luck, which is drawn before its size is known.
type Lot struct {
	chance, least float64
	stratum       uint8
}

// Wins reports whether an item of this size is to be added.
func (l Lot) Wins(size float64) bool { return size > l.least }

// NewPool returns a pool that keeps about so many items, and so many of each stratum.
func NewPool[T any](size, perStratum int, seed uint64) *Pool[T] {
	return &Pool[T]{size: size, perStratum: perStratum, thinAt: size / 2, random: random(seed)}
}

// Expect spares the pool the early items that it would drop again, when their total is known to reach this.
func (p *Pool[T]) Expect(total float64) { p.bar = max(p.bar, total/float64(p.size)) }

// Lot draws the lot of the next item, whose stratum is that of its key's kind and first word.
func (p *Pool[T]) Lot(name []byte, kind uint8) Lot {
	var word uint64
	if len(name) >= 8 {
		// Of the bytes of a name, little but letters has this bit.
		word = binary.LittleEndian.Uint64(name)
		word &= 1<<(bits.TrailingZeros64(^word&0x4040404040404040)&^7) - 1
	}
	stratum := uint8((word + uint64(kind)<<56) * 0x9e3779b97f4a7c15 >> 58)
	chance := float64(p.random.next()>>11+1) / (1 << 53)
	bar := p.bars[stratum]
	if p.bar < bar {
		bar = p.bar
	}
	return Lot{chance, chance * bar, stratum}
}

// Add keeps an item whose lot wins.
func (p *Pool[T]) Add(lot Lot, size float64, item *T) {
	if p.held = append(p.held, held[T]{item, size, size / lot.chance, lot.stratum}); len(p.held) >= p.thinAt {
		p.thin()
	}
}

func (p *Pool[T]) thin() {
	slices.SortFunc(p.held, func(a, b held[T]) int { return cmp.Compare(b.priority, a.priority) })
	if len(p.held) > p.size {
		p.bar = max(p.bar, p.held[p.size].priority)
	}
	var met [strata]int
	for _, h := range p.held {
		if met[h.stratum]++; met[h.stratum] == p.perStratum+1 {
			p.bars[h.stratum] = max(p.bars[h.stratum], h.priority)
		}
	}
	p.held = slices.DeleteFunc(p.held, func(h held[T]) bool { return h.priority <= min(p.bar, p.bars[h.stratum]) })
	p.thinAt = len(p.held) + p.size/2
}

// Each visits the sample, with the number of items that each stands for.
func (p *Pool[T]) Each(visit func(item *T, weight float64)) {
	p.thin()
	for _, h := range p.held {
		visit(h.item, max(min(p.bar, p.bars[h.stratum])/h.size, 1))
	}
}

// random is the wyrand generator, which is quick enough to call for every element of a file.
type random uint64

func (r *random) next() uint64 {
	*r += 0xa0761d6478bd642f
	high, low := bits.Mul64(uint64(*r), uint64(*r)^0xe7037ed1a0b428db)
	return high ^ low
}

func (r *random) below(n int64) int64 {
	high, _ := bits.Mul64(r.next(), uint64(n))
	return int64(high)
}
