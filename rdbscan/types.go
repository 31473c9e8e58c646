package rdbscan

// Info is what a file has said about itself so far. Servers write most of it before the first key.
// A field that the file does not give is zero.
type Info struct {
	// Version is the format's, such as 11. Valkey's own formats start at 80.
	Version int
	// Valkey is set when the writer was Valkey, and ServerVersion is the writer's, such as "7.2.4".
	Valkey        bool
	ServerVersion string
	// Bits is 32 or 64.
	Bits int
	// Created is when the file was written, in Unix seconds.
	Created int64
	// UsedMemory is the writer's used_memory, buffers included.
	UsedMemory int64
	// AOF is set for the base or the preamble of an append-only file.
	AOF bool
	// Functions counts function libraries.
	Functions int
	// Templates counts the lists of fields that hashes share, from Redis 8.10.
	Templates int

	// Database holds the sizes that the writer announced for the current key's database.
	Database Table
	// Cluster is set when the writer groups keys by slot. Slot is then the current key's.
	Cluster bool
	Slot    Table

	// Verified is set once the checksum has matched. Old files have none, nor do those written
	// with rdbchecksum off.
	Verified bool
	// Trailing is set when bytes follow the end, as an append-only file's commands do.
	Trailing bool
}

// Table is the announced size of a database or a cluster slot. It is a hint that nothing checks.
type Table struct {
	Index         int
	Keys, WithTTL int64
}

// Type is the kind of value that a key holds.
type Type uint8

// The types of value.
const (
	TypeString Type = iota + 1
	TypeList
	TypeSet
	TypeZSet
	TypeHash
	TypeStream
	TypeArray
	TypeModule
)

// String returns the type as the TYPE command spells it, or "module".
func (t Type) String() string {
	if t > TypeModule {
		t = 0
	}
	return [...]string{"none", "string", "list", "set", "zset", "hash", "stream", "array", "module"}[t]
}

// MaxName is the most of a key's name that is kept.
const MaxName = 1 << 20

// Key is all that a file says about a key before its value.
type Key struct {
	DB   int
	Name String
	Type Type
	// ExpireAt is in Unix milliseconds, and is set only with HasTTL. It can be in the past.
	HasTTL   bool
	ExpireAt int64
	// Idle is in seconds, and Frequency is the LFU counter. Each is -1 unless the writer's eviction
	// policy used it.
	Idle      int64
	Frequency int
}

// String is a byte string, of which only the start may have been kept.
type String struct {
	// Data is the start of the string. It is overwritten as the Scanner moves on.
	Data []byte
	// Len is the whole length.
	Len int64
	// Sum is a hash of the whole string as it is stored, if [Visitor.Long] asked for one. Within a
	// file, equal values have equal sums.
	Sum uint64
	// IsInt is set when the string is the canonical decimal form of an int64, which is then Int.
	IsInt bool
	Int   int64
}

// LongValue is the length from which [Visitor.Long] is asked about a value.
const LongValue = 64

// Value sums up a key's value.
type Value struct {
	// Len is what STRLEN, LLEN, SCARD, ZCARD, HLEN, XLEN, ARCOUNT or VCARD would give. It is -1 for
	// the values of other modules.
	Len int64
	// String is the value of a TypeString.
	String String
	// Module is a TypeModule's type name, such as "ReJSON-RL", and ModuleBytes is the length of the
	// data that it saved, once decompressed.
	Module      string
	ModuleBytes int64
	// Vectors describes the value of the module "vectorset".
	Vectors VectorSet
	// Templated is set for a hash that holds only its values, and shares its fields with others.
	Templated bool
	// EntriesAdded counts the entries ever added to a stream. It is -1 before Redis 7.0.
	EntriesAdded int64
	// LastID is the last ID that a stream gave out.
	LastID StreamID
	// Producers and Tokens count what a stream remembers in order to refuse duplicates.
	Producers, Tokens int64
}

// VectorSet is the shape of a vector set.
type VectorSet struct {
	// VectorBytes is the size of one vector once quantized, and Links is the M of VADD.
	VectorBytes, Links int64
	// TextBytes is the length of all names and attributes, and of any projection matrix.
	TextBytes int64
	// Attributes is set when the vectors have attributes beside their names.
	Attributes bool
}

// Visitor is told about the parts of a value. Any function may be nil. What a function is given is
// valid only until it returns.
type Visitor struct {
	// Keep is how many bytes of each string to keep as its Data.
	Keep int
	// Long, if set, is asked about each string's value and each unpacked field's that has LongValue bytes
	// or more, before it is read. It returns how much to keep, in place of Keep, and whether to set Sum.
	Long func(length int64) (keep int, sum bool)
	// Element is called for each element of a collection.
	Element func(*Element)
	// Block is called for each run of elements that is stored packed. Returning false skips them,
	// which is much faster than having Element called.
	Block func(Block) bool
	// Group is called at the start of a stream's consumer group, and Consumer at the start of each
	// of its consumers. Pending is called, in rising order, for the entries pending in whichever of
	// them started last.
	Group    func(name String)
	Consumer func(name String)
	Pending  func(StreamID)
	// Delivered follows Group, with the last ID that the group was given. Seen follows Consumer, with
	// the Unix millisecond of its last call.
	Delivered func(StreamID)
	Seen      func(millis int64)
}

// Element is one element of a collection, or one field of a stream's entry.
type Element struct {
	// Member is the element of a list, set, sorted set or array, or the field of a hash or stream.
	Member String
	// Value is the field's value.
	Value String
	// Score belongs to a sorted set, Index to an array and ID to a stream.
	Score float64
	Index uint64
	ID    StreamID
	// IsFloat is set for an array's element that is stored as a float. Member is its shortest text.
	IsFloat bool
	// ExpireAt is when a hash field expires, in Unix milliseconds; 0 if it does not.
	ExpireAt int64
}

// StreamID identifies a stream's entry.
type StreamID struct{ Millis, Sequence uint64 }

// Block is a run of elements that is stored as one piece: a small collection, or a node of a list
// or stream.
type Block struct {
	Format Format
	// Bytes is its length once decompressed, which is also its length in the writer's memory.
	Bytes int64
	// Elements counts its elements. It is -1 when only reading them would tell.
	Elements int64
	// ID is the ID that a stream's node starts from.
	ID StreamID
}

// Format is how a Block is packed.
type Format uint8

// The formats of block.
const (
	Listpack Format = iota + 1
	// ListpackTTL is a hash's listpack that holds an expiry time with each field.
	ListpackTTL
	Ziplist
	Intset
	Zipmap
	// Plain is a list node that is one large element.
	Plain
	// ListpackTemplate is a hash's listpack that holds a template's id, and values without their fields.
	ListpackTemplate
)
