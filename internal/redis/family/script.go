package family

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// This file lets names in any script be read by the ASCII byte classes. A mask is a name, byte for
// byte, with its other separators and digits replaced by ASCII ones.

// invisible stands in a shape for a separator that cannot be printed, such as a tab.
const invisible = 1

// maskOf returns the ASCII byte that a character outside ASCII acts as, or 0 for a part of a word.
func maskOf(r rune) byte {
	switch {
	case unicode.IsLetter(r):
		return 0
	case unicode.IsDigit(r):
		return '0'
	case unicode.In(r, unicode.Zs, unicode.Pd, unicode.Pc, unicode.Cf), r == '・', r == '·', r == '．', r == '’':
		return '+'
	case unicode.In(r, unicode.P, unicode.Sm), r == '│', r == '¦':
		return '|'
	}
	return 0
}

// isPlainASCII reports whether every byte is from the space to the tilde.
func isPlainASCII(name []byte) bool {
	if len(name) < 8 {
		return count(name, nonASCII) == 0
	}
	var outside uint64
	for i := range (len(name) + 7) / 8 {
		word := wordAt(name, i)
		outside |= word | (word + eachByte) | (word - ' '*eachByte)
	}
	return outside&topBits == 0
}

// mask returns the name as it is to be scanned, and as it is to be copied into its shape. A binary
// name is left as it is.
func (s *shaper) mask(name []byte) (mask, text []byte) {
	if isPlainASCII(name) || !utf8.Valid(name) {
		return name, name
	}
	s.maskBuffer, s.textBuffer = append(s.maskBuffer[:0], name...), append(s.textBuffer[:0], name...)
	for at := 0; at < len(name); {
		r, width := utf8.DecodeRune(name[at:])
		var as byte
		if r >= utf8.RuneSelf {
			as = maskOf(r)
		} else if r < ' ' && (startsWithWord(name[at+1:], 1) || startsWithWord(name[:at], -1)) {
			as = '+'
		}
		hidden := (r < ' ' || r >= utf8.RuneSelf) && unprintable(r)
		if hidden && as == 0 {
			return name, name
		}
		for end := at + width; at < end; at++ {
			if as != 0 {
				s.maskBuffer[at] = as
			}
			if hidden {
				s.textBuffer[at] = invisible
			}
		}
	}
	return s.maskBuffer, s.textBuffer
}

// startsWithWord reports whether text, read forwards (1) or from its end (-1), starts with letters
// that a binary id or a hash would seldom have by chance.
func startsWithWord(text []byte, step int) bool {
	at := 0
	if step < 0 {
		at = len(text) - 1
	}
	letters, seen := 0, uint16(0)
	for ; at >= 0 && at < len(text) && classes[text[at]]&letter != 0; at += step {
		letters, seen = letters+1, seen|classes[text[at]]
	}
	return letters >= 3 && seen&^hex != 0
}

// maskShape returns the mask of a shape.
func maskShape(shape string) string {
	var mask []byte
	for at, r := range shape[1:] {
		as, width := byte('+'), 1
		if r >= utf8.RuneSelf {
			as, width = maskOf(r), utf8.RuneLen(r)
		} else if r != invisible {
			continue
		}
		if as == 0 || r == utf8.RuneError {
			continue
		}
		if mask == nil {
			mask = []byte(shape)
		}
		for i := range width {
			mask[1+at+i] = as
		}
	}
	if mask == nil {
		return shape
	}
	return string(mask)
}

func printable(text []byte) bool {
	for at, c := range text {
		if classes[c] == nonASCII {
			return mayBeInRune(c) && !bytes.ContainsFunc(text[at:], unprintable)
		}
	}
	return true
}

// lastUnprintableEnd is where the last character that cannot be printed ends, or 0.
func lastUnprintableEnd(text []byte) int {
	end := len(text)
	for end > 0 && classes[text[end-1]] != nonASCII {
		end--
	}
	if end == 0 || !mayBeInRune(text[end-1]) {
		return end
	}
	last := bytes.LastIndexFunc(text[:end], unprintable)
	if last < 0 {
		return 0
	}
	_, width := utf8.DecodeRune(text[last:])
	return last + width
}

// mayBeInRune reports whether a character of several bytes can have this one.
func mayBeInRune(c byte) bool { return c >= utf8.RuneSelf && c <= 0xf4 }

func unprintable(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
