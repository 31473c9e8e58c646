package family

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Reading a name byte by byte is most of the cost of a key. A template is a shortcut: it recognises,
// eight bytes at a time, names that differ from an earlier one only in ways that cannot change the
// shape. Those are one digit for another, and any hex digit within a UUID or a long hash.

const (
	templateSlotBits = 10
	templateWords    = 10
	eachByte         = 0x0101010101010101
	topBits          = 0x80 * eachByte
)

type template[T any] struct {
	length int
	kind   byte
	entry  *Entry[T]
	words  [templateWords]templateWord
}

// templateWord allows each byte two ranges of seven bits, and fixes its top bit. Added to the byte, from
// carries into the top bit when the byte is in the range or above, and past when it is above.
type templateWord struct{ top, from, past, otherFrom, otherPast uint64 }

func fitsTemplate(name []byte) bool { return len(name) >= 8 && len(name) <= 8*templateWords }

// wordAt returns the i-th eight bytes. The last word overlaps the one before it.
func wordAt(name []byte, i int) uint64 {
	return binary.LittleEndian.Uint64(name[min(8*i, len(name)-8):])
}

// withoutHex keeps only the letters after f.
func withoutHex(word uint64) uint64 {
	// Bit 6 is set in a letter, and the sum carries into it from the seventh letter on.
	letters := word & ((word&(0x1f*eachByte) + (0x40-7)*eachByte) & (0x40 * eachByte))
	return word & (letters >> 6 * 0xff)
}

// templateSlot hashes the length and the two ends of a name, without their hex digits.
func templateSlot(name []byte) uint64 {
	first, last := binary.LittleEndian.Uint64(name), binary.LittleEndian.Uint64(name[len(name)-8:])
	const mix = 0x9e3779b97f4a7c15
	return (withoutHex(first) + bits.RotateLeft64(withoutHex(last), 29) + uint64(len(name))) * mix >> (64 - templateSlotBits)
}

func (t *template[T]) matches(name []byte) bool {
	if t == nil || t.length != len(name) {
		return false
	}
	right, last := uint64(topBits), len(name)-8
	for i := 0; 8*i < last; i++ {
		right &= t.words[i].allows(binary.LittleEndian.Uint64(name[8*i:]))
	}
	return right&t.words[(len(name)-1)/8].allows(binary.LittleEndian.Uint64(name[last:])) == topBits
}

// allows sets the top bit of each byte that fits.
func (w *templateWord) allows(word uint64) uint64 {
	low := word &^ topBits
	return ((low+w.from)&^(low+w.past) | (low+w.otherFrom)&^(low+w.otherPast)) &^ (word ^ w.top)
}

// model makes the template recognise names like this one, which was just placed in the entry.
func (t *template[T]) model(name []byte, variables []span, entry *Entry[T]) {
	var from, past, otherFrom, otherPast [8 * templateWords]byte
	for at, c := range name {
		from[at], past[at] = 0x80-c&0x7f, 0x7f-c&0x7f
	}
	for i, v := range variables {
		// A part that has not varied yet must be seen to when it does.
		if slices.ContainsFunc(entry.constants, func(c constant) bool { return c.variable == i }) {
			continue
		}
		part := name[v.start:v.end]
		hexLength := count(part, digit|lowerHex)
		random := !v.inWord && (len(part) >= 8 && hexLength == len(part) || len(part) == uuidLength && hexLength == 32 && part[8] == '-' && isUUID(part))
		for at := v.start; at < v.end; at++ {
			isHex := random && name[at] != '-'
			if isHex || classes[name[at]] == digit {
				from[at], past[at] = 0x80-'0', 0x7f-'9'
			}
			if isHex {
				otherFrom[at], otherPast[at] = 0x80-'a', 0x7f-'f'
			}
		}
	}
	t.length, t.entry = len(name), entry
	for i := range (len(name) + 7) / 8 {
		n := len(name)
		t.words[i] = templateWord{wordAt(name, i), wordAt(from[:n], i), wordAt(past[:n], i), wordAt(otherFrom[:n], i), wordAt(otherPast[:n], i)}
	}
}
