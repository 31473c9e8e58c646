package memmodel

import (
	"math"
	"slices"
)

// Server is a release with its encoding limits.
type Server struct {
	*Model
	Limits Limits
}

// Reload returns a key's own bytes once another server has loaded it, and how far those may be off for
// what is not known of its elements.
func (from Server) Reload(s *Specimen, to Server) (bytes, doubt float64) {
	encoding := to.encodingOnLoad(s, from.Limits)
	now, then := from.price(s, s.Encoding), to.price(s, encoding)
	switch {
	case s.Type == "list" && to.Limits.ListSize != from.Limits.ListSize:
		then = to.rewrittenList(s)
	case s.Type == "string" && !from.storesKeysAs(to.Model):
		// A load also drops the room that APPEND leaves.
		return then, 0
	case s.Type == "string" || s.Type == "list":
	case s.Type == "stream":
		moved := *s
		moved.IDBytes = from.idBytesOn(to.Model, s.IDBytes)
		if then = to.price(&moved, encoding); s.Guessed && from.from86 != to.from86 {
			doubt = pendingError * float64(s.Bytes-s.Room)
		}
	case s.InTable() && encoding != s.Encoding:
		if doubt = float64(s.PackedDoubt); s.Guessed && s.Elements <= from.Limits.entries(s.Type) {
			// Some element is too long, and nothing tells by how much.
			doubt = max(now-then, doubt)
		}
		return then, doubt
	case !s.InTable() && (encoding == Hashtable || encoding == Skiplist):
		if s.Guessed {
			doubt = tableError * then
		}
		return then + to.Unpacked(s.Type, s.Elements).Bytes, doubt
	}
	if s.Guessed && s.InTable() && !from.storesKeysAs(to.Model) {
		doubt = tableError * now
	}
	return max(float64(s.Bytes)+then-now, 0), doubt
}

// tableError is the share by which a table's price can be off when only its mean element is known.
const tableError = 0.1

// pendingError is that of a stream that may have pending entries, which take twice as much from Redis 8.6.
const pendingError = 0.7

func (m *Model) storesKeysAs(other *Model) bool {
	return m.layout == other.layout && m.from86 == other.from86 && m.fromValkey91 == other.fromValkey91 &&
		m.namesInEntries == other.namesInEntries && m.options.Quantum/16 == other.options.Quantum/16
}

func (l Limits) entries(kind string) int64 {
	switch kind {
	case "hash":
		return l.HashEntries
	case "zset":
		return l.ZSetEntries
	}
	return l.SetEntries
}

// encodingOnLoad follows a server that reads a file: it counts the elements of what is packed already,
// and does not look at their lengths.
func (to Server) encodingOnLoad(s *Specimen, before Limits) string {
	l, table := to.Limits, Hashtable
	longest, longestBefore := l.SetValue, before.SetValue
	switch s.Type {
	case "list":
		if s.Nodes == 1 && to.PacksLists() && l.ListNodeFits(s.Listpack, s.Elements) {
			return Listpack
		}
		return Quicklist
	case "hash":
		longest, longestBefore = l.HashValue, before.HashValue
	case "zset":
		longest, longestBefore, table = l.ZSetValue, before.ZSetValue, Skiplist
	case "set":
		if s.Elements > l.IntsetEntries && s.Encoding != Listpack {
			return table
		} else if s.Intset > 0 && s.Encoding != Listpack {
			return Intset
		} else if !to.PacksSets() {
			return table
		}
	default:
		return s.Encoding
	}
	switch {
	case !slices.Contains([]string{Listpack, Ziplist, ListpackEx, table}, s.Encoding):
		return s.Encoding
	case s.Elements > l.entries(s.Type), s.InTable() && s.Longest > longest, s.Timed > 0 && !to.PacksFieldTTLs():
		return table
	case s.InTable() && s.Elements <= before.entries(s.Type) && longest <= longestBefore && (s.Guessed || s.Longest > longestBefore):
		// Its longest element is what keeps it a table.
		return table
	case s.Timed > 0:
		return ListpackEx
	}
	return to.PackedEncoding()
}

// price leaves out the parts of a value that are the same in every release.
func (m *Model) price(s *Specimen, encoding string) float64 {
	key, packed := m.Key(s.NameLen, s.TTL), s.Listpack
	if !m.from70 {
		packed = s.Ziplist
	}
	switch {
	case encoding == Int && s.Small:
		return m.Integer(s.NameLen, 0, s.TTL).Bytes
	case encoding == Int:
		return key.Bytes
	case s.Type == "string":
		return float64(m.StringKey(s.NameLen, s.Elements, s.TTL))
	case s.Type == "stream":
		return key.Bytes + m.streamBookkeeping(s)
	case encoding == Quicklist:
		nodes := max(s.Nodes, 1)
		if nodes > 1 {
			// Only the mean node is known, whose size class says nothing of the others'.
			return key.Plus(m.List()).Plus(m.ListNode(0).Times(nodes)).Bytes + float64(s.Listpack)
		}
		return key.Plus(m.List()).Plus(m.ListNode(packed)).Bytes
	case encoding == Intset:
		return key.Plus(m.Packed(s.Intset)).Bytes
	case encoding == Listpack || encoding == Ziplist:
		return key.Plus(m.Packed(packed)).Bytes
	case encoding == ListpackEx:
		const timeBytes, zeroBytes = 10, 2
		return key.Plus(m.Packed(packed + timeBytes*s.Timed + zeroBytes*(s.Elements-s.Timed))).Plus(m.PackedFieldTTLs()).Bytes
	case encoding == Hashtable || encoding == Skiplist:
		return key.Plus(m.tableOf(s.Type, s.Elements)).Bytes + m.elements(s) + m.timedFields(s)
	}
	return key.Bytes
}

func (m *Model) elements(s *Specimen) (bytes float64) {
	timed := float64(s.Timed) / float64(max(s.Elements, 1))
	for _, length := range s.Lengths {
		member, value := int64(length[0]), int64(length[1])
		bytes += (1 - timed) * m.elementOf(s.Type, member, value).Bytes
		if timed > 0 {
			bytes += timed * m.HashField(member, value, true).Bytes
		}
	}
	return bytes * float64(s.Elements) / float64(max(len(s.Lengths), 1))
}

// timedFields takes the times to be spread over an hour.
func (m *Model) timedFields(s *Specimen) float64 {
	const windows = 3_600_000 / windowMillis
	if s.Timed == 0 {
		return 0
	}
	times := Expiries{Count: s.Timed, differ: true, windows: map[int64]window{0: {s.Timed/windows + 1, 0, windowMillis - 1}}}
	return m.FieldTTLs(s.Elements, &times).Bytes
}

func (m *Model) streamBookkeeping(s *Specimen) float64 {
	var none Tree
	groups := m.Groups(Names{s.Groups, s.Groups * typicalMember}, &none).Plus(m.Group(&none, Names{}).Times(s.Groups))
	fixed, trees := m.pending(s)
	return m.Stream(&none).Plus(groups).Plus(m.Consumer(typicalMember, &none).Times(s.Consumers)).Bytes + fixed + float64(trees*s.IDBytes)
}

// idBytesOn is what a pending ID of so many bytes takes with the other model's allocator.
func (m *Model) idBytesOn(other *Model, bytes int64) int64 {
	sparseness := min(max((float64(bytes)-m.denseID().Bytes)/(m.sparseID().Bytes-m.denseID().Bytes), 0), 1)
	return bytes + round(sparseness*(other.sparseID().Bytes-m.sparseID().Bytes))
}

// pending returns the bytes of a stream's pending entries but for their trees, and their IDs in all trees.
func (m *Model) pending(s *Specimen) (bytes float64, ids int64) {
	bytes, ids = m.pendingEntry().Times(s.Pending).Bytes, 2*s.Pending
	if m.from86 {
		return bytes + float64(s.MostPending*referenceListBytes), ids + s.MostPending
	}
	return bytes, ids
}

// rewrittenList is a list whose nodes are filled anew. A load would keep them as they are.
func (to Server) rewrittenList(s *Specimen) float64 {
	const header = 7
	n := max(s.Elements, 1)
	item := float64(max(s.Listpack-header*s.Nodes, n)) / float64(n)
	room := float64(listNodeBytes)
	if to.Limits.ListSize < 0 {
		room = float64(int64(2048) << min(-to.Limits.ListSize, 5))
	}
	perNode := max(int64((room-header)/item), 1)
	if to.Limits.ListSize >= 0 {
		perNode = min(perNode, max(to.Limits.ListSize, 1))
	}
	rewritten := *s
	rewritten.Nodes = (n + perNode - 1) / perNode
	rewritten.Listpack = header*rewritten.Nodes + round(item*float64(n))
	rewritten.Ziplist = rewritten.Listpack + 4*rewritten.Nodes
	return to.price(&rewritten, to.encodingOnLoad(&rewritten, to.Limits))
}

// ShorterName returns what a key would save if its name were shorter by so many bytes.
func (m *Model) ShorterName(s *Specimen, by int64) float64 {
	shorter := *s
	shorter.NameLen = max(s.NameLen-by, 1)
	return m.price(s, s.Encoding) - m.price(&shorter, s.Encoding)
}

// EachValue visits the lengths of the values that have an allocation of their own, a string's or those
// in a hash table, with the number of values that each stands for.
func (s *Specimen) EachValue(visit func(length int64, values float64)) {
	switch {
	case s.Type == "string" && s.Encoding != Int:
		visit(s.Elements, s.Keys)
	case s.Type == "hash" && s.InTable():
		for _, length := range s.Lengths {
			// A lone giant that happens to be drawn has no like.
			visit(int64(length[1]), s.Keys*min(float64(s.Elements)/float64(len(s.Lengths)), float64(s.Bytes/int64(max(length[1], 1)))))
		}
	}
}

// Value is the allocation that holds a long value.
func (m *Model) Value(length int64) int64 { return int64(m.sds(length).Bytes) }

// OverClass returns by how many bytes a value is too long for the size class below its own.
func (m *Model) OverClass(length int64) int64 {
	own := m.Value(length)
	step := max(int64(1)<<int(math.Log2(float64(own-1)))/4, 16)
	return sdsBytes(length) - (own - step)
}
