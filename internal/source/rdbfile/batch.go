package rdbfile

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// A batch closes at either limit.
const batchKeys, batchNameBytes = 1024, 40 << 10

// batch is a run of keys, as read. Only one goroutine can read a file, so all that can wait is left
// for whichever one goes through the batch.
type batch struct {
	pricer  *pricer
	entries []entry
	// names holds the entries' names end to end, and values those of their values that are not strings.
	names  []byte
	values []loaded
	key    diagnose.Key
}

// entry is a key in one cache line.
type entry struct {
	nameLen, expireAt, idle int64
	// length and integer describe a string.
	length, integer             int64
	tableShare                  float64
	db                          int32
	filterBound                 uint32
	frequency                   int16
	hasTTL, isString, isInteger bool
}

func newBatch() *batch { return &batch{entries: make([]entry, 0, batchKeys)} }

func (b *batch) reset() { b.entries, b.names, b.values = b.entries[:0], b.names[:0], b.values[:0] }

func (b *batch) full() bool { return len(b.entries) >= batchKeys || len(b.names) >= batchNameBytes }

// each prices the keys and visits them.
func (b *batch) each(visit func(name []byte, key *diagnose.Key) error) error {
	names, values := b.names, b.values
	// carry is the fraction of a byte that rounding has left over, so that the keys sum to the total.
	var carry float64
	for i := range b.entries {
		e, key := &b.entries[i], &b.key
		var size memmodel.Size
		if e.isString {
			size = b.pricer.priceString(e, key)
		} else {
			key, size = &values[0].key, values[0].size.Plus(b.pricer.model.Key(e.nameLen, e.hasTTL))
			values = values[1:]
		}
		bytes := size.Bytes + e.tableShare + carry
		key.DB, key.Bytes, key.MemoryUsage = int(e.db), int64(bytes+0.5), diagnose.Known(int64(size.Usage+0.5))
		carry = bytes - float64(key.Bytes)
		b.pricer.setTimes(e, key)

		kept := min(e.nameLen, rdbscan.MaxName)
		if err := visit(names[:kept:kept], key); err != nil {
			return err
		}
		names = names[kept:]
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
	*key = diagnose.Key{Type: "string", Encoding: memmodel.Int, Elements: diagnose.Known(e.length)}
	if e.isInteger {
		return p.model.Integer(e.nameLen, e.integer, e.hasTTL)
	}
	size, key.Encoding = p.model.String(e.nameLen, e.length, e.hasTTL)
	return size
}

func (p *pricer) setTimes(e *entry, key *diagnose.Key) {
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
		key.IdleSeconds = diagnose.Known(e.idle)
	}
	if e.frequency >= 0 {
		key.Frequency = diagnose.Known(int64(e.frequency))
	}
}
