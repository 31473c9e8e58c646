package replay

import (
	"encoding/binary"

	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/internal/redis/trace"
)

// request is one of a trace. Keys are numbered in the order in which they first come.
type request struct {
	at, ttl engine.Time
	key     uint32
	size    int32
	nameLen int64
	op      trace.Op
}

// requestLog holds a trace for all the runs, at about ten bytes a request: the operation with some flags,
// and then varints of the time since the last request, the name's length, and what the flags announce.
type requestLog struct {
	chunks      [][]byte
	count       int
	keys        uint32
	first, last engine.Time
}

const (
	knownKey = 1 << (4 + iota)
	hasSize
	ttlInSeconds
	ttlInMicros

	opBits = knownKey - 1

	chunkBytes, longestRequest = 256 << 10, 1 + 5*binary.MaxVarintLen64
)

func (l *requestLog) add(r *request) {
	if n := len(l.chunks); n == 0 || len(l.chunks[n-1])+longestRequest > chunkBytes {
		l.chunks = append(l.chunks, make([]byte, 0, chunkBytes))
	}
	if l.count++; l.count == 1 {
		l.first, l.last = r.at, r.at
	}
	chunk := l.chunks[len(l.chunks)-1]
	flags := len(chunk)
	chunk = binary.AppendUvarint(binary.AppendUvarint(append(chunk, byte(r.op)), uint64(r.at-l.last)), uint64(r.nameLen))
	optional := func(flag byte, value int64) {
		chunk = binary.AppendVarint(chunk, value)
		chunk[flags] |= flag
	}
	if r.key < l.keys {
		optional(knownKey, int64(r.key))
	} else {
		l.keys++
	}
	if r.size != 0 {
		optional(hasSize, int64(r.size))
	}
	if r.ttl%engine.Second != 0 {
		optional(ttlInMicros, int64(r.ttl))
	} else if r.ttl != 0 {
		optional(ttlInSeconds, int64(r.ttl/engine.Second))
	}
	l.chunks[len(l.chunks)-1], l.last = chunk, r.at
}

// all yields the requests with their places. The request is reused.
func (l *requestLog) all(yield func(int, *request) bool) {
	r, place, keys := request{at: l.first}, 0, uint32(0)
	for _, chunk := range l.chunks {
		for len(chunk) > 0 {
			flags := chunk[0]
			elapsed, n := binary.Uvarint(chunk[1:])
			nameLen, m := binary.Uvarint(chunk[1+n:])
			chunk = chunk[1+n+m:]
			optional := func(flag byte) (value int64) {
				if flags&flag != 0 {
					value, n = binary.Varint(chunk)
					chunk = chunk[n:]
				}
				return value
			}
			r.op, r.at, r.nameLen = trace.Op(flags&opBits), r.at+engine.Time(elapsed), int64(nameLen)
			if r.key = uint32(optional(knownKey)); flags&knownKey == 0 {
				r.key, keys = keys, keys+1
			}
			r.size = int32(optional(hasSize))
			r.ttl = engine.Time(optional(ttlInMicros)) + engine.Time(optional(ttlInSeconds))*engine.Second
			if !yield(place, &r) {
				return
			}
			place++
		}
	}
}

// bitset is a set of keys or of requests, by their numbers.
type bitset []uint64

func newBitset(size int) bitset { return make(bitset, size/64+1) }

func (b bitset) add(n int)      { b[n/64] |= 1 << (n % 64) }
func (b bitset) has(n int) bool { return b[n/64]&(1<<(n%64)) != 0 }
