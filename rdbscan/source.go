package rdbscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/cespare/xxhash/v2"
)

// source is a buffered reader whose first error sticks. After it every read gives zeros, so callers
// check for it only where they loop.
type source struct {
	// buf[pos:] is unread, and base is the offset of buf[0].
	buf  []byte
	pos  int
	base int64
	err  *Error
	feed feed
	// after is what the reader said after the bytes in buf, such as io.EOF.
	after error

	// While summing, buf[summedTo:pos] is still to be added. earlier sums what came in earlier buffers.
	summing  bool
	summedTo int
	earlier  *xxhash.Digest
}

// endSum returns the hash of the bytes that were read while summing.
func (s *source) endSum() uint64 {
	earlier := s.earlier
	s.summing, s.earlier = false, nil
	switch {
	case !s.ok():
		return 0
	case earlier == nil:
		return xxhash.Sum64(s.buf[s.summedTo:s.pos])
	}
	_, _ = earlier.Write(s.buf[s.summedTo:s.pos])
	return earlier.Sum64()
}

// carrySum adds what was read of the buffer, before it is replaced.
func (s *source) carrySum() {
	if s.earlier == nil {
		s.earlier = xxhash.New()
	}
	_, _ = s.earlier.Write(s.buf[s.summedTo:s.pos])
	s.summedTo = 0
}

func (s *source) offset() int64 { return s.base + int64(s.pos) }

func (s *source) ok() bool { return s.err == nil }

func (s *source) fail(err error) {
	if s.err == nil {
		s.err = &Error{s.offset(), err}
		s.buf, s.pos = nil, 0
	}
}

func (s *source) failf(reason error, format string, args ...any) {
	if s.err == nil {
		s.fail(fmt.Errorf("%w: %s", reason, fmt.Sprintf(format, args...)))
	}
}

// more tries to have n bytes unread, at most headroom, and reports whether the input held them.
func (s *source) more(n int) bool {
	for len(s.buf)-s.pos < n {
		switch {
		case s.err != nil || errors.Is(s.after, io.EOF):
			return false
		case errors.Is(s.after, io.ErrUnexpectedEOF):
			return s.failAtEnd(ErrTruncated)
		case s.after != nil:
			return s.failAtEnd(s.after)
		case s.summing:
			s.carrySum()
		}
		s.buf, s.after = s.feed.next(s.buf[s.pos:])
		s.base, s.pos = s.base+int64(s.pos), 0
	}
	return true
}

func (s *source) failAtEnd(err error) bool {
	s.pos = len(s.buf)
	s.fail(err)
	return false
}

// need is more for bytes that must be there.
func (s *source) need(n int) bool { return s.more(n) || s.failAtEnd(ErrTruncated) }

func (s *source) byte() byte {
	if s.pos == len(s.buf) {
		s.refill()
	}
	s.pos++
	return s.buf[s.pos-1]
}

// refill leaves a byte to read, which after an error is zero.
func (s *source) refill() {
	if !s.need(1) {
		s.buf, s.pos = zeros[:1], 0
	}
}

var zeros [headroom]byte

// take returns the next n bytes, at most headroom, which are valid until the next read.
func (s *source) take(n int) []byte {
	if len(s.buf)-s.pos < n && !s.need(n) {
		return zeros[:n]
	}
	s.pos += n
	return s.buf[s.pos-n : s.pos]
}

// some returns at least one and at most n of the next bytes; none after an error.
func (s *source) some(n int64) []byte {
	if s.pos == len(s.buf) && !s.need(1) {
		return nil
	}
	start := s.pos
	s.pos += int(min(n, int64(len(s.buf)-s.pos)))
	return s.buf[start:s.pos]
}

func (s *source) skip(n int64) {
	if n <= int64(len(s.buf)-s.pos) {
		s.pos += int(n)
		return
	}
	s.skipFar(n)
}

func (s *source) skipFar(n int64) {
	for n > 0 && s.ok() {
		n -= int64(len(s.some(n)))
	}
}

func (s *source) appendTo(dst []byte, n int64) []byte {
	for n > 0 && s.ok() {
		part := s.some(n)
		dst = append(dst, part...)
		n -= int64(len(part))
	}
	return dst
}

func (s *source) uint32() uint32 { return binary.LittleEndian.Uint32(s.take(4)) }

func (s *source) uint64() uint64 { return binary.LittleEndian.Uint64(s.take(8)) }

// signed reads a little-endian integer of so many bytes.
func (s *source) signed(width int) int64 {
	value, unused := binary.LittleEndian.Uint64(s.take(width)[:8]), 64-8*width
	return int64(value<<unused) >> unused
}

// number reads the format's variable-length integer.
func (s *source) number() uint64 { return s.numberFrom(s.byte()) }

func (s *source) numberFrom(first byte) uint64 {
	switch {
	case first < 0x40:
		return uint64(first)
	case first < 0x80:
		return uint64(first&0x3f)<<8 | uint64(s.byte())
	case first == 0x80:
		return uint64(binary.BigEndian.Uint32(s.take(4)))
	case first == 0x81:
		return binary.BigEndian.Uint64(s.take(8))
	}
	s.failf(ErrCorrupt, "0x%02x does not start a length", first)
	return 0
}

// count reads a number that counts bytes or elements.
func (s *source) count() int64 { return s.asCount(s.number()) }

// maxCount is far above any real count, and low enough for sums of counts not to overflow.
const maxCount = math.MaxInt64 >> 16

func (s *source) asCount(n uint64) int64 {
	if n > maxCount {
		s.failf(ErrCorrupt, "a length of %d", n)
		return 0
	}
	return int64(n)
}

func (s *source) skipNumbers(n int) {
	for range n {
		s.number()
	}
}

// repeat reads a count, and calls read that many times or until an error. It returns the count.
func (s *source) repeat(read func()) int64 {
	n := s.count()
	for i := int64(0); i < n && s.ok(); i++ {
		read()
	}
	return n
}
