package engine

import "math/bits"

// ID stands for a key's name. It is a well-mixed hash, and never zero.
type ID uint64

// NumberID returns the ID of a key that is known by a number.
func NumberID(n uint64) ID {
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return ID(n^n>>31) | 1
}

// NameID returns the ID of a named key. Unlike hash/maphash it is the same in every process, which
// keeps runs repeatable.
func NameID[T ~string | ~[]byte](name T) ID {
	hash := uint64(len(name))
	for ; len(name) >= 8; name = name[8:] {
		word := uint64(name[0]) | uint64(name[1])<<8 | uint64(name[2])<<16 | uint64(name[3])<<24 |
			uint64(name[4])<<32 | uint64(name[5])<<40 | uint64(name[6])<<48 | uint64(name[7])<<56
		high, low := bits.Mul64(hash^word^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
		hash = high ^ low
	}
	for i := range len(name) {
		hash = (hash ^ uint64(name[i])) * 0x100000001b3
	}
	return NumberID(hash + 0x9e3779b97f4a7c15)
}
