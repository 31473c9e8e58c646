// Package keyslot maps key names to cluster slots.
package keyslot

import "bytes"

// Count is the number of slots in a cluster.
const Count = 16384

// Tag returns the text between a name's first { and the next }. It is empty when the name has no hash tag.
func Tag(name []byte) []byte {
	if open := bytes.IndexByte(name, '{'); open >= 0 {
		if length := bytes.IndexByte(name[open+1:], '}'); length > 0 {
			return name[open+1 : open+1+length]
		}
	}
	return nil
}

// Of returns the slot of a key: the CRC-16/XMODEM of its {tag} if it has one, else of its name.
func Of(name string) int { return OfBytes([]byte(name)) }

// OfBytes is Of for a name in a reader's buffer, which it does not copy.
func OfBytes(name []byte) int {
	if tag := Tag(name); len(tag) > 0 {
		name = tag
	}
	var crc uint16
	for _, b := range name {
		x := crc>>8 ^ uint16(b)
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return int(crc % Count)
}
