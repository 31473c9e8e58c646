package memmodel

// The encodings, as OBJECT ENCODING spells them.
const (
	Int         = "int"
	Embstr      = "embstr"
	Raw         = "raw"
	Intset      = "intset"
	Ziplist     = "ziplist"
	Listpack    = "listpack"
	ListpackEx  = "listpackex"
	Quicklist   = "quicklist"
	Hashtable   = "hashtable"
	Skiplist    = "skiplist"
	Stream      = "stream"
	SlicedArray = "sliced-array"

	TemplateListpack = "template-listpack"
	TemplateArray    = "template-array"
)

const (
	sharedIntegers = 10000
	expiryBytes    = 8
	// longName is the length from which a key always has room for a TTL.
	longName = 128
)

// StringKey returns the real bytes of a key that holds a string which is not an integer.
func (m *Model) StringKey(nameLen, valueLen int64, ttl bool) int64 {
	key, _ := m.String(nameLen, valueLen, ttl)
	return int64(key.Bytes)
}

// Key is a key without its value: the name, the object and any table entries.
func (m *Model) Key(nameLen int64, ttl bool) Size {
	switch {
	case uint64(nameLen) >= uint64(len(m.shortKeys[0])):
		return m.anyKey(nameLen, ttl)
	case ttl:
		return m.shortKeys[1][nameLen]
	}
	return m.shortKeys[0][nameLen]
}

func (m *Model) anyKey(nameLen int64, ttl bool) Size {
	if m.layout != separateKeys {
		return m.block(objectBytes + embeddedName(nameLen, ttl))
	}
	key := m.sds(nameLen).Plus(size(m.Alloc(entryBytes+m.slotLinks)+objectBytes, entryBytes+objectBytes))
	if m.namesInEntries {
		key = m.block(bareEntryBytes + 1 + sdsBytes(nameLen)).Plus(m.structure(objectBytes))
	}
	if m.from72 {
		key.Usage += float64(m.slotLinks / 2)
	} else {
		key.Usage += float64(m.slotLinks)
	}
	if m.options.Cluster && !m.from70 {
		// A radix tree lists each slot's names. This is a leaf, the name, and a share of the branches.
		const leafAndBranches = 22
		key.Bytes += float64(leafAndBranches + m.treeNode(nameLen, 1))
	}
	if ttl {
		key.Bytes += float64(m.Alloc(entryBytes))
	}
	return key
}

// embeddedName is the room that a name and a TTL take inside an object.
func embeddedName(nameLen int64, ttl bool) int64 {
	if ttl || nameLen >= longName {
		return 1 + sdsBytes(nameLen) + expiryBytes
	}
	return 1 + sdsBytes(nameLen)
}

// Integer is a whole key whose string is an integer.
func (m *Model) Integer(nameLen, value int64, ttl bool) Size {
	key := m.Key(nameLen, ttl)
	if m.IsShared(value) {
		key.Bytes -= objectBytes
	}
	return key
}

// SharesIntegers reports whether keys that hold 0 to 9999 point to one object for each value.
// Such keys have no idle time or LFU counter of their own.
func (m *Model) SharesIntegers() bool { return m.layout == separateKeys && !m.options.NoSharedIntegers }

// IsShared reports whether keys that hold this integer point to one object.
func (m *Model) IsShared(value int64) bool {
	return m.SharesIntegers() && value >= 0 && value < sharedIntegers
}

// String is a whole key whose string is not an integer, and the encoding that it gets.
func (m *Model) String(nameLen, valueLen int64, ttl bool) (Size, string) {
	text := valueLen + 4
	switch m.layout {
	case separateKeys:
		if valueLen <= 44 {
			value := m.Alloc(objectBytes+text) - objectBytes
			if !m.from70 {
				return m.Key(nameLen, ttl).Plus(size(value, valueLen+2)), Embstr
			}
			return m.Key(nameLen, ttl).Plus(size(value, value)), Embstr
		}
	case embeddedKeys:
		if nameLen+valueLen <= 41 {
			return m.block(objectBytes + embeddedName(nameLen, ttl) + text), Embstr
		}
	case bucketedKeys:
		whole := objectBytes + embeddedName(nameLen, ttl) + text
		if m.fromValkey91 && whole-pointerBytes <= 128 {
			// The text takes the place of the object's pointer.
			return m.block(whole - min(text, pointerBytes)), Embstr
		} else if whole <= 64 {
			return m.block(whole), Embstr
		}
	}
	return m.Key(nameLen, ttl).Plus(m.sds(valueLen)), Raw
}
