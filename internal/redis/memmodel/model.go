// Package memmodel says how many bytes a key takes in a given release of Redis or Valkey.
//
// It keeps two figures apart: what a key really adds to used_memory, and what MEMORY USAGE says.
// A key's own bytes leave out the database's key and TTL tables, which Tables and Shares price.
// All figures are for a 64-bit build with jemalloc.
package memmodel

import (
	"math"
	"math/bits"

	"github.com/rmemdiag/rmemdiag/internal/redis/release"
)

// Options are the facts about a server that its version does not tell. The zero value is a
// standalone server with the bundled allocator and default settings.
type Options struct {
	// Quantum is 16 for builds on the system's jemalloc, such as Debian's. Anything else means 8.
	Quantum int64
	Cluster bool
	// NoSharedIntegers is set when maxmemory is in force together with an LRU or LFU policy.
	NoSharedIntegers bool
	// Loaded is set for keys that came from a file, whose tables are sized up front and not grown.
	Loaded bool
}

// keyLayout is how a release stores a key.
type keyLayout int

const (
	// separateKeys allocates the name, the object and a table entry apart: Redis up to 8.0.
	separateKeys keyLayout = iota
	// embeddedKeys puts the name and TTL in the object, and allocates an entry only on a collision.
	embeddedKeys
	// bucketedKeys embeds likewise, in tables of cache-line buckets: Valkey from 8.1.
	bucketedKeys
)

// Model prices keys for one release. It is safe for concurrent use.
type Model struct {
	options Options
	layout  keyLayout
	// The releases from which a structure changed. Valkey forked from 7.2.
	from70, from72, from74, from86, fromValkey91 bool
	// namesInEntries is set for Valkey 8.0, whose keys are separate but for a name inside the table entry.
	namesInEntries bool
	// slotLinks is what cluster mode adds to each table entry, before tables were split by slot.
	slotLinks int64
	// smallClasses holds the size classes by eighths of the request, since branches on sizes predict badly.
	smallClasses [513]uint16
	// shortKeys and shortStrings cache the sizes that are asked for with nearly every key and element.
	shortKeys    [2][64]Size
	shortStrings [256]Size
	// skiplistNodes caches the expected node size by the bytes that a node embeds.
	skiplistNodes [128]float64
}

// New returns the model of a release. An unknown version gets Redis 7.2's, or Valkey 9.1's for Valkey.
func New(r release.Release, options Options) *Model {
	switch {
	case r.Server == release.KeyDB:
		r.Version = "6.2"
	case r.IsValkey() && !r.AtLeast(0, 0):
		r.Version = "9.1"
	case !r.AtLeast(0, 0):
		r = release.Release{Server: release.Redis, Version: "7.2"}
	}
	m := &Model{options: options, from70: r.AtLeast(7, 0), from72: r.AtLeast(7, 2)}
	if r.IsValkey() {
		m.fromValkey91, m.namesInEntries = r.AtLeast(9, 1), r.AtLeast(8, 0) && r.Before(8, 1)
		if r.AtLeast(8, 1) {
			m.layout = bucketedKeys
		}
	} else {
		m.from74, m.from86 = r.AtLeast(7, 4), r.AtLeast(8, 6)
		if r.AtLeast(8, 2) {
			m.layout = embeddedKeys
		}
	}
	if options.Cluster && m.from70 && r.Before(7, 4) {
		m.slotLinks = 2 * pointerBytes
	}
	for step := range m.smallClasses {
		m.smallClasses[step] = uint16(sizeClass(8*int64(step), options.Quantum))
	}
	for n := range m.shortStrings {
		m.shortStrings[n] = m.anySDS(int64(n))
	}
	for n := range m.shortKeys[0] {
		m.shortKeys[0][n], m.shortKeys[1][n] = m.anyKey(int64(n), false), m.anyKey(int64(n), true)
	}
	for embedded := range m.skiplistNodes {
		m.skiplistNodes[embedded] = m.expectedSkiplistNode(int64(embedded))
	}
	return m
}

// Measured reports whether the model was checked against a release of the same series.
func Measured(r release.Release) bool {
	series := func(major, minor int) bool { return r.AtLeast(major, minor) && r.Before(major, minor+1) }
	if r.IsValkey() {
		return series(9, 1)
	}
	return series(6, 2) || series(7, 0) || series(7, 2) || series(7, 4) || series(8, 8)
}

// Size is the memory of a key or of a part of one. It is fractional where chance decides it.
type Size struct {
	// Bytes is what is really added to used_memory.
	Bytes float64
	// Usage is what MEMORY USAGE with SAMPLES 0 counts.
	Usage float64
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size { return Size{s.Bytes + other.Bytes, s.Usage + other.Usage} }

// Times returns the size of n such parts.
func (s Size) Times(n int64) Size { return Size{s.Bytes * float64(n), s.Usage * float64(n)} }

func size(bytes, usage int64) Size { return Size{float64(bytes), float64(usage)} }

func round(bytes float64) int64 { return int64(math.Round(bytes)) }

const (
	pointerBytes = 8
	objectBytes  = 16
	entryBytes   = 24
	// bareEntryBytes is an entry of a table that holds no values.
	bareEntryBytes = 16
)

// Alloc returns the size class that jemalloc serves a request from.
func (m *Model) Alloc(n int64) int64 {
	if step := uint64(n+7) / 8; step < uint64(len(m.smallClasses)) {
		return int64(m.smallClasses[step])
	}
	return sizeClass(n, 8)
}

func sizeClass(n, quantum int64) int64 {
	step := int64(8)
	if n > 128 {
		step = 1 << (bits.Len64(uint64(n-1)) - 3)
	} else if n > 64 || n > 8 && quantum == 16 {
		step = 16
	}
	return (n + step - 1) &^ (step - 1)
}

// structure is an allocation that MEMORY USAGE counts at its requested size.
func (m *Model) structure(n int64) Size { return size(m.Alloc(n), n) }

// block is an allocation that MEMORY USAGE counts at its size class.
func (m *Model) block(n int64) Size { return size(m.Alloc(n), m.Alloc(n)) }

// sdsBytes is what a string of n bytes requests: a header, the text and a terminator.
func sdsBytes(n int64) int64 {
	switch {
	case n < 1<<5:
		return n + 2
	case n < 1<<8:
		return n + 4
	case n < 1<<16:
		return n + 6
	}
	return n + 10
}

// sds is a string in an allocation of its own.
func (m *Model) sds(n int64) Size {
	if uint64(n) < uint64(len(m.shortStrings)) {
		return m.shortStrings[n]
	}
	return m.anySDS(n)
}

func (m *Model) anySDS(n int64) Size {
	switch {
	case n == 0:
		return m.block(4)
	case m.from86 && n < 1<<5:
		// The smallest header has no room to record the size class.
		return m.structure(sdsBytes(n))
	}
	return m.block(sdsBytes(n))
}
