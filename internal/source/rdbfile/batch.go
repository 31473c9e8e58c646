package rdbfile

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// A batch closes at either limit.
const batchKeys, batchNameBytes = 2048, 80 << 10

// batch is a run of keys, as read. Only one goroutine can read a file, so all that can wait is left
// for whichever one goes through the batch.
type batch struct {
	pricer  *pricer
	entries []entry
	// order lists the entries by their place.
	order []uint16
	// names holds the entries' names end to end, and values those of their values that are not strings.
	names  []byte
	values []loaded
	// details holds the values that there is more to say about.
	details []diagnose.Key
	key     diagnose.Key
}

// entry is a key in one cache line.
type entry struct {
	nameLen, expireAt int64
	// length and integer describe a string. Of another type, integer is the place in the batch's values.
	length, integer     int64
	tableShare          float64
	db, idle            int32
	nameAt, filterBound uint32
	frequency           int16
	kind                rdbscan.Type
	hasTTL, isInteger   bool
}

// loaded is a value that is not a string, as the server would hold it.
type loaded struct {
	size     memmodel.Size
	elements int64
	encoding string
	// detail is the value's place in the batch's details, or -1.
	detail int
}

func newBatch() *batch {
	return &batch{entries: make([]entry, 0, batchKeys), order: make([]uint16, batchKeys), names: make([]byte, 0, batchNameBytes+shortName)}
}

func (b *batch) reset() {
	b.entries, b.names, b.values, b.details = b.entries[:0], b.names[:0], b.values[:0], b.details[:0]
}

func (b *batch) full() bool { return len(b.entries) >= batchKeys || len(b.names) >= batchNameBytes }

// shortName is the length up to which all names are copied alike, which spares a branch that predicts badly.
const shortName = 64

func (b *batch) addName(name []byte) {
	if at := len(b.names); len(name) <= shortName && cap(name) >= shortName {
		copy(b.names[at:at+shortName], name[:shortName])
		b.names = b.names[:at+len(name)]
		return
	}
	b.names = append(b.names, name...)
}

func (b *batch) name(e *entry) []byte {
	end := int64(e.nameAt) + min(e.nameLen, rdbscan.MaxName)
	return b.names[e.nameAt:end:end]
}

func (b *batch) addValue(size memmodel.Size, key *diagnose.Key) {
	value := loaded{size, key.Elements.Value, key.Encoding, -1}
	if key.Guessed || key.FieldTTLs || key.LongestElement.Known || key.Stream.Known {
		value.detail, b.details = len(b.details), append(b.details, *key)
	}
	b.values = append(b.values, value)
}

// inFileOrder has the keys visited as they were read.
func (b *batch) inFileOrder() *batch {
	for i := range b.entries {
		b.order[i] = uint16(i)
	}
	return b
}

// likeTogether has keys of one type and length of name visited together. A file's order is random, and
// the processor guesses branches far better for a run of like keys.
func (b *batch) likeTogether() *batch {
	var starts [1 << 10]uint16
	class := func(e *entry) int {
		return int(e.nameLen&63)<<4 | int(e.kind&3)<<2 | bit(e.isInteger)<<1 | bit(e.hasTTL)
	}
	for i := range b.entries {
		starts[class(&b.entries[i])]++
	}
	var sum uint16
	for i, n := range &starts {
		starts[i], sum = sum, sum+n
	}
	for i := range b.entries {
		start := &starts[class(&b.entries[i])]
		b.order[*start] = uint16(i)
		*start++
	}
	return b
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// each prices the keys and visits them.
func (b *batch) each(visit func(name []byte, key *diagnose.Key) error) error {
	// carry is the fraction of a byte that rounding has left over, so that the keys sum to the total.
	var carry float64
	for _, i := range b.order[:len(b.entries)] {
		e, key := &b.entries[i], &b.key
		var size memmodel.Size
		if e.kind == rdbscan.TypeString {
			size = b.pricer.priceString(e, key)
		} else {
			value := &b.values[e.integer]
			size = value.size.Plus(b.pricer.model.Key(e.nameLen, e.hasTTL))
			if value.detail >= 0 {
				key = &b.details[value.detail]
			} else {
				key.Type, key.Encoding, key.Elements = e.kind.String(), value.encoding, diagnose.Known(value.elements)
			}
		}
		bytes := size.Bytes + e.tableShare + carry
		key.DB, key.Bytes, key.MemoryUsage = int(e.db), int64(bytes+0.5), diagnose.Known(int64(size.Usage+0.5))
		carry = bytes - float64(key.Bytes)
		b.pricer.setTimes(e, key)
		if err := visit(b.name(e), key); err != nil {
			return err
		}
	}
	return nil
}

// pricer is what turns an entry into a key. It does not change, so goroutines share it.
type pricer struct {
	model *memmodel.Model
	// now is the Unix millisecond that TTLs count from, and dated is set when the file gave it.
	now   int64
	dated bool
}

func (p *pricer) priceString(e *entry, key *diagnose.Key) (size memmodel.Size) {
	key.Type, key.Encoding, key.Elements = "string", memmodel.Int, diagnose.Known(e.length)
	if e.isInteger {
		return p.model.Integer(e.nameLen, e.integer, e.hasTTL)
	}
	size, key.Encoding = p.model.String(e.nameLen, e.length, e.hasTTL)
	return size
}

func (p *pricer) setTimes(e *entry, key *diagnose.Key) {
	var unknown diagnose.Maybe[int64]
	key.ExpireAt, key.TTLMillis, key.IdleSeconds, key.Frequency = unknown, 0, unknown, unknown
	if e.hasTTL {
		key.ExpireAt, key.TTLMillis = diagnose.Known(e.expireAt), max(e.expireAt, 0)-p.now
		if !p.dated {
			key.TTLMillis = max(key.TTLMillis, 0)
		}
	}
	if e.isInteger && p.model.IsShared(e.integer) {
		return
	}
	if e.idle >= 0 {
		key.IdleSeconds = diagnose.Known(int64(e.idle))
	}
	if e.frequency >= 0 {
		key.Frequency = diagnose.Known(int64(e.frequency))
	}
}
