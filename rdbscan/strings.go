package rdbscan

import (
	"math"
	"math/bits"
	"strconv"
)

// The first bytes of strings that are not stored as a length and text.
const (
	stringInt8  = 0xc0
	stringInt32 = 0xc2
	stringLZF   = 0xc3
)

// maxDigits is the length of the longest int64.
const maxDigits = 20

// readString reads a stored string into dst, reusing its Data for up to keep bytes.
func (s *Scanner) readString(dst *String, keep int) { s.readStringFrom(s.in.byte(), dst, keep) }

func (s *Scanner) readStringFrom(first byte, dst *String, keep int) {
	switch {
	case first < 0x40:
		s.in.text(dst, int64(first), keep)
	case first < stringInt8:
		s.in.text(dst, s.in.asCount(s.in.numberFrom(first)), keep)
	case first <= stringInt32:
		dst.setInt(s.in.signed(1<<(first-stringInt8)), keep)
	default:
		s.content.open(first)
		s.readContent(dst, keep)
	}
}

// readContent reads the string that is open.
func (s *Scanner) readContent(dst *String, keep int) {
	dst.Len, dst.IsInt, dst.Int = s.content.length, false, 0
	if dst.Data = dst.Data[:0]; dst.Len <= maxDigits {
		dst.setText(s.content.start(maxDigits), keep)
	} else if keep > 0 {
		dst.Data = append(dst.Data, s.content.start(keep)...)
	}
	s.content.close()
}

// readValue reads a string's value or a field's, which the visitor may want more of if it is long.
func (s *Scanner) readValue(dst *String) {
	first, keep, sum := s.in.byte(), s.keep(), false
	if first < LongValue || first >= stringInt8 && first != stringLZF || s.visitor.Long == nil {
		s.readStringFrom(first, dst, keep)
		return
	}
	if s.content.open(first); s.content.length >= LongValue && s.in.ok() {
		keep, sum = s.visitor.Long(s.content.length)
	}
	s.readLong(dst, keep, sum)
}

// readLong reads the string that is open, and sums it if asked.
func (s *Scanner) readLong(dst *String, keep int, sum bool) {
	s.in.summing, s.in.summedTo = sum, s.in.pos
	if s.readContent(dst, keep); sum {
		dst.Sum = s.in.endSum()
	}
}

// skipString passes over a stored string and returns its length.
func (s *Scanner) skipString() int64 {
	s.readString(&s.skipped, 0)
	return s.skipped.Len
}

// text reads a string of n plain bytes into dst.
func (s *source) text(dst *String, n int64, keep int) {
	if n <= int64(len(s.buf)-s.pos) || n <= maxDigits && s.need(int(n)) {
		s.pos += int(n)
		dst.setText(s.buf[s.pos-int(n):s.pos], keep)
		return
	}
	kept := min(n, int64(keep))
	*dst = String{Data: s.appendTo(dst.Data[:0], kept), Len: n}
	s.skip(n - kept)
}

func (s *String) setText(text []byte, keep int) {
	if s.Data = s.Data[:0]; keep > 0 {
		s.Data = append(s.Data, text[:min(keep, len(text))]...)
	}
	s.Len, s.Int, s.IsInt = int64(len(text)), 0, false
	if len(text) > 0 && len(text) <= maxDigits && text[0] <= '9' {
		s.Int, s.IsInt = parseInt(text)
	}
}

func (s *String) setInt(value int64, keep int) {
	s.Data, s.Len, s.Int, s.IsInt = s.Data[:0], digits(value), value, true
	if keep > 0 {
		s.Data = strconv.AppendInt(s.Data, value, 10)[:min(int64(keep), s.Len)]
	}
}

func digits(value int64) int64 {
	sign, size := 0, uint64(value)
	if value < 0 {
		sign, size = 1, -size
	}
	// 1233/4096 is just under log10(2), so this is the number of digits or one less.
	n := bits.Len64(size) * 1233 >> 12
	if size|1 >= powersOfTen[n] {
		n++
	}
	return int64(sign + n)
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// parseInt accepts what a server stores as an integer: not "007", "+1" or "-0".
func parseInt(text []byte) (int64, bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) >= maxDigits || text[0] == '0' && (negative || len(text) > 1) {
		return 0, false
	}
	var size uint64
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		size = size*10 + uint64(c-'0')
	}
	switch {
	case negative && size <= -math.MinInt64:
		return int64(-size), true
	case size <= math.MaxInt64:
		return int64(size), true
	}
	return 0, false
}
