package trace

import "github.com/zeebo/xxh3"

// mostSizes bounds the memory of knownSizes, at about 200 MiB.
const mostSizes = 14_000_000

// knownSizes remembers what a trace has put in collections, by hashes of the names. When there is too much,
// it starts afresh, and members that are written again then count as new.
type knownSizes struct {
	// byHash holds the size of each member, the size of what was last pushed to a key, and how often a key
	// has been replaced, which is part of its members' hashes.
	byHash map[[2]uint32]int32
	// hasMembers has a bit for the hash of each key with members. It spares most keys a count of replacements.
	hasMembers []uint64
}

// These seeds keep the kinds of entry apart.
const lastPushed, replacements, members = 1, 2, 3

func halves(hash uint64) [2]uint32 { return [2]uint32{uint32(hash), uint32(hash >> 32)} }

func (s *knownSizes) put(hash uint64, size int64) {
	if s.byHash == nil || len(s.byHash) >= mostSizes {
		s.byHash = map[[2]uint32]int32{}
	}
	s.byHash[halves(hash)] = int32(min(size, largestValue))
}

func (s *knownSizes) get(hash uint64) int64 { return int64(s.byHash[halves(hash)]) }

func (s *knownSizes) notePush(key string, size int64) {
	s.put(xxh3.HashStringSeed(key, lastPushed), size)
}

// lastPush is the guess for what a pop takes.
func (s *knownSizes) lastPush(key string) int64 { return s.get(xxh3.HashStringSeed(key, lastPushed)) }

const membersWords = 1 << 19

func (s *knownSizes) flag(hash uint64) (word *uint64, bit uint64) {
	return &s.hasMembers[hash/64%membersWords], 1 << (hash % 64)
}

// forget drops the members of a key that is deleted or replaced.
func (s *knownSizes) forget(key string) {
	if s.hasMembers == nil {
		return
	}
	hash := xxh3.HashStringSeed(key, replacements)
	if word, bit := s.flag(hash); *word&bit != 0 {
		s.put(hash, s.get(hash)+1)
	}
}

// resize sets a member's size, which is 0 for one that is removed, and returns the growth.
func (s *knownSizes) resize(key, member string, size int64) int64 {
	if s.hasMembers == nil {
		s.hasMembers = make([]uint64, membersWords)
	}
	keyHash := xxh3.HashStringSeed(key, replacements)
	word, bit := s.flag(keyHash)
	*word |= bit
	hash := xxh3.HashStringSeed(member, keyHash+members+uint64(s.get(keyHash)))
	before := s.get(hash)
	if size == 0 {
		delete(s.byHash, halves(hash))
	} else {
		s.put(hash, size)
	}
	return size - before
}
