package rdbscan

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// This file reads the usual key and the usual string straight from the buffer. Each function leaves
// everything as it was when it meets anything else, which the general code then reads.

// usualBytes is more than the usual key's records take up to its value.
const usualBytes = 256

// nextUsual is Next for a key with a short name, and at most a TTL and an idle time or a counter before it.
func (s *Scanner) nextUsual() bool {
	in, key := &s.in, &s.key
	if len(in.buf)-in.pos < usualBytes || s.ended || cap(key.Name.Data) < usualBytes {
		return false
	}
	buf := (*[usualBytes]byte)(in.buf[in.pos:])
	// Half of the keys may have a TTL, so this is worked out without a branch.
	var timed uint8
	if buf[0] == opExpireMillis {
		timed = 1
	}
	at := 9 * timed
	key.HasTTL, key.ExpireAt = timed == 1, int64(binary.LittleEndian.Uint64(buf[1:]))&-int64(timed)
	key.Idle, key.Frequency = -1, -1
	switch next := buf[at+1]; {
	case buf[at] < opTemplate:
	case buf[at] == opFrequency:
		key.Frequency, at = int(next), at+2
	case buf[at] != opIdle || next > 0x80:
		return false
	case next < 0x40:
		key.Idle, at = int64(next), at+2
	case next < 0x80:
		key.Idle, at = int64(next&0x3f)<<8|int64(buf[at+2]), at+3
	default:
		key.Idle, at = int64(binary.BigEndian.Uint32(buf[at+2:])), at+6
	}
	code, length := buf[at], buf[at+1]
	if code >= valkeyTimedHash || layouts[code].kind == 0 || length >= 0x40 {
		return false
	}
	name := buf[at+2:]
	copy(key.Name.Data[:0x40], name[:0x40])
	key.Name.Data, key.Name.Len, key.Name.Int, key.Name.IsInt = key.Name.Data[:length], int64(length), 0, false
	if name[0] <= '9' && length-1 < maxDigits {
		key.Name.Int, key.Name.IsInt = parseInt(name[:length])
	}
	in.pos += int(at) + 2 + int(length)
	s.layout, s.unread = layouts[code], true
	key.Type = s.layout.kind
	return true
}

// readUsualValue is readValue for text of up to 16 KiB that lies in the buffer, when the visitor keeps none of it.
func (s *Scanner) readUsualValue(dst *String) bool {
	in := &s.in
	if len(in.buf)-in.pos < usualBytes || s.visitor.Keep > 0 {
		return false
	}
	buf := (*[usualBytes]byte)(in.buf[in.pos:])
	var stored, length int
	var at uint8
	switch first := buf[0]; {
	case first < 0x80:
		length, at = shortNumber(buf, 0)
		stored = length
	case first == stringLZF && buf[1] < 0x80:
		if stored, at = shortNumber(buf, 1); buf[at] >= 0x80 {
			return false
		}
		if length, at = shortNumber(buf, at); length <= maxDigits || length > stored*lzfMaxRatio {
			return false
		}
	default:
		return false
	}
	start := in.pos + int(at)
	if start+stored > len(in.buf) {
		return false
	}
	dst.Len, dst.Int, dst.IsInt = int64(length), 0, false
	if length >= LongValue && s.visitor.Long != nil {
		keep, sum := s.visitor.Long(dst.Len)
		if keep > 0 {
			s.content.open(in.byte())
			s.readLong(dst, keep, sum)
			return true
		}
		if sum {
			dst.Sum = xxhash.Sum64(in.buf[start : start+stored])
		}
	} else if text := in.buf[start : start+stored]; uint(length-1) < maxDigits && text[0] <= '9' {
		dst.Int, dst.IsInt = parseInt(text)
	}
	in.pos = start + stored
	return true
}

// shortNumber reads a number of one byte or two, without a branch.
func shortNumber(buf *[usualBytes]byte, at uint8) (n int, end uint8) {
	wide := buf[at] >> 6 & 1
	return (int(buf[at]&0x3f)<<8 | int(buf[at+1])) >> (8 - 8*wide), at + 1 + wide
}
