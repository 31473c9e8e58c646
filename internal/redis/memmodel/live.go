package memmodel

import "math"

// Observed is what a running server tells about a key, short of its value.
type Observed struct {
	// Type and Encoding are as TYPE and OBJECT ENCODING spell them. Encoding may be empty.
	Type, Encoding string
	NameLen        int64
	TTL            bool
	// Elements is a collection's length, or a string's length in bytes; 0 when unknown.
	Elements int64
	// RefCount is OBJECT REFCOUNT, or 0 when unknown. It matters only for the encoding "int", and
	// only where SharesIntegers is true.
	RefCount int64
	// Groups and Pending count a stream's consumer groups and their pending entries, and Consumers those of all groups.
	Groups, Pending, Consumers int64
}

// FromUsage turns a MEMORY USAGE reply into the bytes that the key really adds to used_memory,
// its share of the tables apart.
func (m *Model) FromUsage(key Observed, usage int64) int64 {
	bare := m.Key(key.NameLen, key.TTL)
	value := float64(usage) - bare.Usage
	switch {
	case key.Type == "string":
		return m.realString(key, bare, usage)
	case value <= 0:
		value = 0
	case key.Type == "stream":
		value = m.realStream(key, value)
	case key.Encoding == Quicklist:
		value = m.realList(key.Elements, value)
	case key.Encoding == Hashtable || key.Encoding == Skiplist:
		value = m.realTable(key, value)
	case key.Encoding == ListpackEx:
		extra := m.PackedFieldTTLs()
		value = extra.Bytes + float64(m.Alloc(int64(max(value-extra.Usage, 0))))
	case key.Encoding == Listpack || key.Encoding == Ziplist || key.Encoding == Intset:
		value = float64(m.Alloc(int64(value)))
	}
	return round(bare.Bytes + value)
}

// AssumesEvenNodes reports whether FromUsage has to guess how many nodes a value of the type has.
func (m *Model) AssumesEvenNodes(keyType string) bool {
	return keyType == "stream" && (m.guessesTrees() || !m.roundsPacked()) || keyType == "list" && !m.roundsPacked()
}

func (m *Model) realString(key Observed, bare Size, usage int64) int64 {
	own, value := int64(bare.Bytes), usage-int64(bare.Usage)
	switch {
	case m.layout != separateKeys:
		if m.from86 && key.Encoding == Raw && value > 0 {
			return own + m.Alloc(value)
		}
		return usage
	case value <= 0:
		return own - m.sharedObject(key)
	case !m.from70 && (key.Encoding == Embstr || key.Encoding == "" && value <= 46):
		return m.StringKey(key.NameLen, value-2, key.TTL)
	}
	return own + value
}

// sharedObject is what an integer key saves by sharing its object; half of it when that is unknown.
func (m *Model) sharedObject(key Observed) int64 {
	switch {
	case key.RefCount > 1:
		return objectBytes
	case key.RefCount == 1 || !m.SharesIntegers() || key.Elements > 4:
		return 0
	case key.Elements > 0:
		return objectBytes
	}
	return objectBytes / 2
}

func (m *Model) realList(elements int64, usage float64) float64 {
	list, node := m.List(), m.ListNode(0)
	if usage -= list.Usage; usage <= 0 {
		return list.Bytes
	}
	perNode := listNodeBytes + node.Usage
	if element := usage / float64(max(elements, 1)); elements > 0 {
		perNode = max(math.Floor(perNode/element), 1) * element
	}
	full := math.Ceil(usage/perNode-1e-9) - 1
	return list.Bytes + full*m.realNode(node, perNode) + m.realNode(node, usage-full*perNode)
}

// realNode prices a node and its packed elements, which together count for usage.
func (m *Model) realNode(node Size, usage float64) float64 {
	packed := max(usage-node.Usage, 0)
	if m.roundsPacked() {
		return node.Bytes + packed
	}
	return node.Bytes + float64(m.Alloc(round(packed)))
}

func (m *Model) realTable(key Observed, usage float64) float64 {
	if m.layout == bucketedKeys {
		empty := m.tableOf(key.Type, 0)
		return usage + empty.Bytes - empty.Usage
	}
	n := key.Elements
	if n == 0 {
		typical := m.elementOf(key.Type, typicalMember, typicalValue).Usage + entryBytes + 1.5*pointerBytes
		n = max(round((usage-m.tableOf(key.Type, 0).Usage)/typical), 1)
	}
	table := m.tableOf(key.Type, n)
	elements := max(usage-table.Usage, 0)
	if m.from86 && key.Type != "zset" {
		elements = m.realElements(key.Type, elements, n)
	}
	return table.Bytes + elements
}

// realElements rounds up n elements whose requested sizes are known only as a sum.
func (m *Model) realElements(kind string, sum float64, n int64) float64 {
	mean := sum / float64(n)
	switch {
	case kind == "set" && mean > 33:
		return sum
	case mean > embeddedFieldBytes:
		// Only the field is left to round.
		return sum + float64(n)*pointerBytes/2
	case mean == math.Floor(mean):
		return float64(n * m.Alloc(int64(mean)))
	}
	// The sizes differ, by an unknown amount: take those around the mean.
	var around int64
	for offset := range int64(4) {
		around += m.Alloc(int64(mean) - 1 + offset)
	}
	return max(float64(n*around)/4, sum)
}

func (m *Model) realStream(key Observed, usage float64) float64 {
	fixed, nodes, pending, consumers := m.streamParts(key, usage)
	used, room := m.realStreamNodes(key.Elements, nodes)
	return fixed + used + room + pending + consumers
}

// StreamParts returns the bytes of FromUsage that are due to a stream's pending lists and its consumers.
func (m *Model) StreamParts(key Observed, usage int64) (pendingBytes, consumerBytes int64) {
	_, _, pending, consumers := m.streamParts(key, float64(usage)-m.Key(key.NameLen, key.TTL).Usage)
	return round(pending), round(consumers)
}

// streamParts divides a stream's usage. All parts are real bytes, except that of the nodes.
func (m *Model) streamParts(key Observed, usage float64) (header, nodesUsage, pending, consumers float64) {
	// Consumers that pile up have generated names: a UUID, or a host and a process id.
	const generatedName = 32
	var none, one Tree
	m.AddID(&one, 1, 0)
	fixed := m.Stream(&one).Plus(m.Groups(Names{key.Groups, key.Groups * typicalMember}, &none)).Plus(m.Group(&none, Names{}).Times(key.Groups))
	all := m.Consumer(generatedName, &none).Times(key.Consumers).Plus(m.nameTree(Names{key.Consumers, key.Consumers * generatedName}))
	if key.Consumers == 0 {
		all = Size{}
	}
	usage = max(usage-fixed.Usage, 0)
	if all.Usage > usage {
		all = Size{Bytes: all.Bytes * usage / all.Usage, Usage: usage}
	}
	lists := m.realPending(key, usage-all.Usage)
	return fixed.Bytes, max(usage-all.Usage-lists.Usage, 0), lists.Bytes, all.Bytes
}

// denseID is what an ID adds to a tree when many share its millisecond: a leaf and a link to it.
func (m *Model) denseID() Size {
	const link = 10
	return size(link+m.treeNode(0, 1), guessedTreeKey+guessedTreeNode)
}

// sparseID is what an ID adds to a tree when it has its own millisecond, and so a further node.
func (m *Model) sparseID() Size { return m.denseID().Plus(size(m.treeNode(8, 1), guessedTreeNode)) }

// SparsePending is what so many pending entries take beyond the figure of StreamParts, if each ID has a
// millisecond of its own. A server that guesses at its trees shows that in its usage already.
func (m *Model) SparsePending(pending int64) int64 {
	if m.guessesTrees() {
		return 0
	}
	return round(2 * (m.sparseID().Bytes - m.denseID().Bytes) * float64(pending))
}

// realPending splits off the part of a stream's usage that is due to pending entries.
func (m *Model) realPending(key Observed, usage float64) Size {
	entries := m.pendingEntry().Times(key.Pending)
	if !m.guessesTrees() {
		trees := 2 * m.denseID().Bytes * float64(key.Pending)
		if m.from86 {
			trees *= 1.5
			entries.Bytes += float64(key.Pending * referenceListBytes)
		}
		return entries.Plus(Size{trees, trees})
	}
	// Each ID is in two trees, at a cost that depends on how the IDs are spread. Within those
	// bounds, leave the entries themselves a typical size.
	least, most := m.denseID().Times(2*key.Pending), m.sparseID().Times(2*key.Pending)
	trees := usage - entries.Usage - float64(max(key.Elements, key.Pending)*typicalStreamEntry)
	sparseness := min(max((trees-least.Usage)/max(most.Usage-least.Usage, 1), 0), 1)
	return entries.Plus(Size{
		Bytes: least.Bytes + sparseness*(most.Bytes-least.Bytes),
		Usage: least.Usage + sparseness*(most.Usage-least.Usage),
	})
}

// A stream node is closed at either of these limits.
const streamNodeBytes, streamNodeEntries = 4096, 100

// nodeLink is a stream node's place in the tree.
func (m *Model) nodeLink() Size {
	node := m.sparseID()
	if !m.guessesTrees() {
		node.Usage = node.Bytes
	}
	return node
}

// realStreamNodes returns the nodes that the usage shows, and the room in the last one if it does not.
func (m *Model) realStreamNodes(elements int64, usage float64) (bytes, room float64) {
	node := m.nodeLink()
	// XADD allocates the last node at its full size, which some releases do not report.
	last := 0.0
	if m.AssumesWholeLastNode() {
		last = streamNodeBytes
	}
	if usage <= streamNodeBytes {
		bytes = m.realNode(Size{}, usage)
		return bytes, max(last-bytes, 0)
	}
	// The first node's place in the tree is counted already.
	usage += node.Usage
	perNode := streamNodeBytes + node.Usage
	if elements > 0 {
		entry := usage / float64(elements)
		perNode = min(max(math.Floor(perNode/entry), 1), streamNodeEntries) * entry
	}
	full := m.realNode(node, perNode)
	// The last node is half full on average.
	return usage/perNode*full - node.Bytes, max(last-full/2, 0)
}
