package memmodel

import (
	"cmp"
	"math"
	"sort"
)

// Specimen is a sampled key without its name or its value: the lengths by which any release prices it.
type Specimen struct {
	// Keys is how many keys it stands for.
	Keys float64 `json:"keys"`
	// Bytes is the key's own memory, and Share its part of the key and TTL tables.
	Bytes    int64   `json:"bytes"`
	Share    float64 `json:"share,omitempty"`
	Type     string  `json:"type"`
	Encoding string  `json:"encoding,omitempty"`
	NameLen  int64   `json:"name_length"`
	TTL      bool    `json:"ttl,omitempty"`
	// Elements is a collection's length, or a string's length in bytes.
	Elements int64 `json:"elements,omitempty"`
	// Guessed is set when the lengths were inferred from the size, and not read, or a stream's groups are unknown.
	Guessed bool `json:"guessed,omitempty"`
	// Small marks an integer that a release can share between keys.
	Small bool `json:"small,omitempty"`

	// Lengths holds those of a member or field and of its value, for some elements in random order.
	Lengths [][2]int32 `json:"lengths,omitempty"`
	Longest int64      `json:"longest,omitempty"`
	// Listpack, Ziplist and Intset are the value's length in those forms, over all its Nodes. Intset is 0
	// unless every member is an integer. PackedDoubt is how far the first two may be off.
	Listpack    int64 `json:"listpack,omitempty"`
	Ziplist     int64 `json:"ziplist,omitempty"`
	Intset      int64 `json:"intset,omitempty"`
	PackedDoubt int64 `json:"packed_doubt,omitempty"`
	Nodes       int64 `json:"nodes,omitempty"`
	// Timed counts the fields that expire.
	Timed int64 `json:"timed,omitempty"`

	// A stream's bookkeeping. MostPending is that of one group, and IDBytes what a pending ID adds to a tree.
	Groups      int64 `json:"groups,omitempty"`
	Consumers   int64 `json:"consumers,omitempty"`
	Pending     int64 `json:"pending,omitempty"`
	MostPending int64 `json:"most_pending,omitempty"`
	IDBytes     int64 `json:"id_bytes,omitempty"`
	// Room is the unused part of a stream's last node on a running server, give or take RoomDoubt.
	Room      int64 `json:"room,omitempty"`
	RoomDoubt int64 `json:"room_doubt,omitempty"`
}

// Total is the memory of all the keys that the specimen stands for.
func (s *Specimen) Total() float64 { return s.Keys * (float64(s.Bytes) + s.Share) }

// InTable reports whether the value is a hash table or a skiplist.
func (s *Specimen) InTable() bool { return s.Encoding == Hashtable || s.Encoding == Skiplist }

// Infer describes a key from what a server tells short of its elements. usage is 0 when unknown.
func (m *Model) Infer(key Observed, bytes, usage int64) Specimen {
	s := Specimen{
		Bytes: bytes, Type: key.Type, Encoding: key.Encoding, NameLen: key.NameLen, TTL: key.TTL, Elements: key.Elements,
		Groups: key.Groups, Consumers: key.Consumers, Pending: key.Pending, MostPending: key.Pending / max(key.Groups, 1),
	}
	bare := m.Key(key.NameLen, key.TTL)
	value := max(bytes-int64(bare.Bytes), 0)
	if usage > 0 && key.Type != "stream" {
		value = max(usage-int64(bare.Usage), 0)
	}
	switch {
	case key.Type == "string":
		m.inferString(&s, key, usage)
	case key.Type == "stream":
		s.Nodes, s.IDBytes = max(value/streamNodeBytes, key.Elements/streamNodeEntries)+1, int64(m.denseID().Bytes)
		if usage > 0 && !m.options.Loaded {
			m.inferStream(&s, key, usage)
		}
	case key.Type == "list":
		s.Nodes = value/listNodeBytes + 1
		if key.Encoding != Listpack {
			value = max(value-int64(m.List().Plus(m.ListNode(0).Times(s.Nodes)).Usage), 0)
		}
		m.SetPacked(&s, value)
	case s.InTable():
		m.inferTable(&s, key)
	case key.Encoding == Intset:
		s.Intset, s.Elements = value, cmp.Or(key.Elements, value/4)
		s.Lengths, s.Guessed = [][2]int32{{typicalMember / 2, 0}}, true
	default:
		m.inferPacked(&s, value)
	}
	return s
}

// SetPacked records the length of a value's nodes in this release's compact form. The other form differs
// in little but its header.
func (m *Model) SetPacked(s *Specimen, bytes int64) {
	headers := 4 * max(s.Nodes, 1)
	if s.Listpack, s.Ziplist = bytes, bytes+headers; !m.from70 {
		s.Listpack, s.Ziplist = max(bytes-headers, 0), bytes
	}
}

// SetPendingBytes takes the spread of a stream's pending IDs from what they take in this release.
func (m *Model) SetPendingBytes(s *Specimen, bytes int64) {
	s.IDBytes = 0
	if fixed, trees := m.pending(s); trees > 0 {
		s.IDBytes = round(max(float64(bytes)-fixed, 0) / float64(trees))
	}
}

func (m *Model) inferString(s *Specimen, key Observed, usage int64) {
	bare := m.Key(key.NameLen, key.TTL)
	if key.Encoding == Int || key.Encoding == "" && s.Bytes <= int64(bare.Bytes) {
		s.Encoding = Int
		s.Small = s.Bytes < int64(bare.Bytes) || m.layout != separateKeys && key.Elements > 0 && key.Elements <= 4
		return
	}
	if s.Guessed = key.Elements == 0; s.Guessed {
		s.Elements = m.stringLength(key, s.Bytes, usage)
	}
	if s.Encoding == "" {
		_, s.Encoding = m.String(key.NameLen, s.Elements, key.TTL)
	}
}

// stringLength is the middle of the lengths that give a string this size.
func (m *Model) stringLength(key Observed, bytes, usage int64) int64 {
	target := cmp.Or(usage, bytes)
	firstOver := func(limit int64) int64 {
		return int64(sort.Search(int(min(target, math.MaxInt32)), func(length int) bool {
			size, _ := m.String(key.NameLen, int64(length), key.TTL)
			if usage == 0 {
				return int64(size.Bytes) > limit
			}
			return int64(size.Usage) > limit
		}))
	}
	return max((firstOver(target-1)+firstOver(target)-1)/2, 0)
}

func (m *Model) inferTable(s *Specimen, key Observed) {
	if key.Elements == 0 {
		typical := m.elementOf(key.Type, typicalMember, typicalValue).Bytes + entryBytes + 1.5*pointerBytes
		key.Elements = max(int64((float64(s.Bytes)-m.Key(key.NameLen, key.TTL).Plus(m.tableOf(key.Type, 0)).Bytes)/typical), 1)
	}
	s.Elements = key.Elements
	m.SetPayload(s, m.Payload(key, s.Bytes))
}

// SetPayload takes a table's elements to be alike, and to have that length in all.
func (m *Model) SetPayload(s *Specimen, payload int64) {
	n, entries := max(s.Elements, 1), int64(1)
	s.setMeanLength(payload / n)
	packer := m.NewPacker()
	empty := packer.Bytes()
	packer.AddString(int64(s.Lengths[0][0]))
	switch s.Type {
	case "hash":
		packer.AddString(int64(s.Lengths[0][1]))
		entries++
	case "zset":
		packer.AddInteger(1 << 30)
		entries++
	}
	m.SetPacked(s, empty+n*(packer.Bytes()-empty))
	// A size class hides about this much of each length, and a score can be as much longer or shorter.
	const hidden = 4
	s.PackedDoubt = hidden * entries * n
}

func (m *Model) inferPacked(s *Specimen, bytes int64) {
	const framing = 4
	m.SetPacked(s, bytes)
	s.Elements = cmp.Or(s.Elements, max(bytes/(typicalMember+typicalValue), 1))
	s.setMeanLength(max(bytes/s.Elements-framing, 1))
	if s.Encoding == ListpackEx {
		s.Timed = s.Elements
	}
}

func (s *Specimen) setMeanLength(length int64) {
	member := min(length, math.MaxInt32)
	if s.Type == "hash" {
		member = min(length/2, typicalMember)
	}
	s.Lengths = [][2]int32{{int32(member), int32(min(length-member, math.MaxInt32))}}
	s.Longest, s.Guessed = max(member, length-member), true
}
