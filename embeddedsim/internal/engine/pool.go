package engine

import "math"

const poolSize = 16

// pool holds the best victims seen so far, in falling order of the score that they had then. It is a
// ring, since the best is taken from the front and most newcomers belong near the back.
type pool struct {
	front, size uint
	ring        [poolSize]candidate
}

// candidate names a key by its hash, as the key may move or go while it waits.
type candidate struct {
	score int64
	hash  uint32
	// slot is where it was.
	slot uint32
}

func (p *pool) at(rank uint) *candidate { return &p.ring[(p.front+rank)%poolSize] }

// bar is the score that a key has to pass.
func (p *pool) bar() int64 {
	if p.size < poolSize {
		return math.MinInt64
	}
	return p.at(poolSize - 1).score
}

// offer puts a key that passes the bar behind those with the same score, dropping the last when the pool is full.
func (p *pool) offer(c candidate) {
	p.size = min(p.size+1, poolSize)
	rank := p.size - 1
	for ; rank > 0 && p.at(rank-1).score < c.score; rank-- {
		*p.at(rank) = *p.at(rank - 1)
	}
	*p.at(rank) = c
}

// take removes the best candidate from a pool that is not empty.
func (p *pool) take() candidate {
	best := *p.at(0)
	p.front, p.size = p.front+1, p.size-1
	return best
}
