package apply

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// A journal is its first line and then records, which are only ever added. Each has a kind, the length
// and CRC-32C of its body, a CRC of those nine bytes, and the body. The format of version 1 never changes.
const (
	journalLine = "rmemfix journal 1\n"
	headerBytes = 13
	// mostRecordBytes is above the largest value that a server takes.
	mostRecordBytes = 1 << 30
)

type recordKind byte

// These hold a batch.
const (
	// listRecord is the keys of one step. All come before the start.
	listRecord recordKind = 'L'
	// entriesRecord is changes that are about to be made, and partRecord a piece of a large value.
	entriesRecord recordKind = 'E'
	partRecord    recordKind = 'B'
)

// These hold JSON.
const (
	planRecord    recordKind = 'P'
	startRecord   recordKind = 'S'
	groupsRecord  recordKind = 'G'
	settingRecord recordKind = 'C'
	// resultRecord says what came of the entries before it.
	resultRecord   recordKind = 'R'
	doneRecord     recordKind = 'D'
	finishRecord   recordKind = 'F'
	undoneRecord   recordKind = 'U'
	reversedRecord recordKind = 'V'
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// errTorn is a last record that was being written when the program died. Nothing was done on the strength of it.
	errTorn    = errors.New("the last record is incomplete")
	errDamaged = errors.New("the journal is damaged")
)

func frame(kind recordKind, body []byte) []byte {
	record := append(make([]byte, 0, headerBytes+len(body)), byte(kind))
	record = binary.LittleEndian.AppendUint32(record, uint32(len(body)))
	record = binary.LittleEndian.AppendUint32(record, crc32.Checksum(body, castagnoli))
	record = binary.LittleEndian.AppendUint32(record, crc32.Checksum(record, castagnoli))
	return append(record, body...)
}

// readRecord reads the record at an offset of a file of this size.
func readRecord(file io.ReaderAt, at, size int64) (kind recordKind, body []byte, err error) {
	header := make([]byte, headerBytes)
	if size-at < headerBytes {
		return 0, nil, errTorn
	}
	if _, err := file.ReadAt(header, at); err != nil {
		return 0, nil, err
	}
	length := int64(binary.LittleEndian.Uint32(header[1:]))
	switch end := at + headerBytes + length; {
	case crc32.Checksum(header[:9], castagnoli) != binary.LittleEndian.Uint32(header[9:]) || length > mostRecordBytes:
		return 0, nil, tornOrDamaged(file, at, size)
	case end > size:
		return 0, nil, errTorn
	}
	body = make([]byte, length)
	if _, err := file.ReadAt(body, at+headerBytes); err != nil && length > 0 {
		return 0, nil, err
	}
	if crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(header[5:]) {
		return 0, nil, errDamaged
	}
	return recordKind(header[0]), body, nil
}

// tornOrDamaged tells the zeros that a power cut can leave at the end of a file from anything else.
func tornOrDamaged(file io.ReaderAt, at, size int64) error {
	block := make([]byte, 64<<10)
	for ; at < size; at += int64(len(block)) {
		n, _ := file.ReadAt(block, at)
		if n == 0 || slices.Max(block[:n]) > 0 {
			return errDamaged
		}
	}
	return errTorn
}

// form says what an entry holds.
type form int64

const (
	// nameOnly is a key that is listed.
	nameOnly form = iota
	// dumped has the type and the DUMP in Data.
	dumped
	// copied has the type and a digest in Data. Its value is in the parts from the offset From.
	copied
	// touched is an idle key that our own reading, at the time From, is about to make look used.
	touched
	// expiring is a move from Expiry to NewExpiry.
	expiring
	// member has the type, the member and its value in Data.
	member
	// streamPart is something of a stream that Data describes.
	streamPart
	// unsaved is a key that is deleted with no backup, after the time From.
	unsaved
)

var leastData = [...]int{dumped: 2, copied: 2, member: 3, streamPart: 3, unsaved: 0}

// entry is one change to one key, with what it takes to reverse it.
type entry struct {
	Key  string
	Form form
	// These are Unix milliseconds, or -1 for no TTL.
	Expiry, NewExpiry int64
	// Idle and Frequency are -1 where the server does not keep them. Bytes is the key's memory.
	Idle, Frequency, Bytes int64
	From                   int64
	Data                   []string
}

// batch is entries of one step. In a list it also says where the step is.
type batch struct {
	Step, Task, Group, DB int64
	Entries               []entry
}

func (b *batch) encode() []byte {
	size := 64
	for i := range b.Entries {
		size += 16 + len(b.Entries[i].Key) + dataBytes(&b.Entries[i])
	}
	body := make([]byte, 0, size)
	text := func(s string) { body = append(binary.AppendVarint(body, int64(len(s))), s...) }
	for _, n := range []int64{b.Step, b.Task, b.Group, b.DB, int64(len(b.Entries))} {
		body = binary.AppendVarint(body, n)
	}
	for i := range b.Entries {
		e := &b.Entries[i]
		text(e.Key)
		if body = binary.AppendVarint(body, int64(e.Form)); e.Form == nameOnly {
			continue
		}
		for _, n := range []int64{e.Expiry, e.NewExpiry, e.Idle, e.Frequency, e.Bytes, e.From, int64(len(e.Data))} {
			body = binary.AppendVarint(body, n)
		}
		for _, item := range e.Data {
			text(item)
		}
	}
	return body
}

func dataBytes(e *entry) (bytes int) {
	for _, item := range e.Data {
		bytes += len(item) + 4
	}
	return bytes
}

func decodeBatch(body []byte) (b batch, err error) {
	all := string(body)
	number := func() int64 {
		n, size := binary.Varint(body)
		if size <= 0 {
			err, body = errDamaged, nil
			return 0
		}
		body = body[size:]
		return n
	}
	// No count or length can be more than the bytes that are left.
	count := func() int {
		n := number()
		if n < 0 || n > int64(len(body)) {
			err, body = errDamaged, nil
			return 0
		}
		return int(n)
	}
	text := func() string {
		n := count()
		body = body[n:]
		return all[len(all)-len(body)-n : len(all)-len(body)]
	}
	b.Step, b.Task, b.Group, b.DB = number(), number(), number(), number()
	n := count()
	b.Entries = make([]entry, 0, min(n, stepKeys))
	for ; n > 0 && err == nil; n-- {
		e := entry{Key: text(), Form: form(number())}
		if e.Form != nameOnly {
			e.Expiry, e.NewExpiry, e.Idle, e.Frequency, e.Bytes, e.From = number(), number(), number(), number(), number(), number()
			for items := count(); items > 0 && err == nil; items-- {
				e.Data = append(e.Data, text())
			}
		}
		if e.Form < nameOnly || e.Form > unsaved || len(e.Data) < leastData[e.Form] {
			err = errDamaged
		}
		b.Entries = append(b.Entries, e)
	}
	return b, err
}

func named(keys []string) []entry {
	entries := make([]entry, len(keys))
	for i, key := range keys {
		entries[i].Key = key
	}
	return entries
}

func keysOf(entries []entry) []string {
	keys := make([]string, len(entries))
	for i := range entries {
		keys[i] = entries[i].Key
	}
	return keys
}
