// Package recording is the file that watch writes: a line with the format's version, and then records
// that are only ever appended. Each has its own checksum, so a reader needs no lock, and a crash or a
// full disk costs at most the last one.
package recording

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// version rises only for a change that an older release would misread. A new kind of record is not one.
	version = 1
	title   = "rmemdiag recording "

	// marker starts each record, so that a reader finds its way past damage.
	marker    = "\xffREC"
	headBytes = 32
	// mostBytes bounds a record's body, compressed or not. It is ten times the largest look.
	mostBytes = 64 << 20
)

var firstLine = fmt.Sprintf("%s%d\n", title, version)

// kind says what a record's body is.
type kind byte

const (
	// kindRoster is a Roster.
	kindRoster kind = 'N'
	// kindReading is a diagnose.Reading.
	kindReading kind = 'R'
	// kindState is the diagnose.Evidence that INFO gives, or one that says why there was no answer.
	kindState kind = 'S'
	// kindLook is the diagnose.Evidence of a look at the keys, settings and clients.
	kindLook kind = 'L'
)

// Flags say what a record means to whoever thins the recording.
type Flags byte

const (
	// OfEvent marks a record that shows an event. It outlasts the others.
	OfEvent Flags = 1 << iota
	// AfterGap marks a reading before which some were missed. Any other long step comes from thinning.
	AfterGap
)

// Roster lists the servers that are followed from its time on.
type Roster struct {
	// Named are the addresses that the user gave.
	Named   []string `json:"named"`
	Members []Member `json:"members"`
	// Unrelated says that the members are separate servers and not shards.
	Unrelated bool `json:"unrelated,omitempty"`
}

func (r *Roster) has(track int) bool {
	return r != nil && slices.ContainsFunc(r.Members, func(m Member) bool { return m.Track == track })
}

// Member is the server that holds one dataset or shard for now.
type Member struct {
	// Track numbers the dataset. It stays the same when another server takes over.
	Track  int             `json:"track"`
	Source diagnose.Source `json:"source"`
	Shard  diagnose.Shard  `json:"shard,omitzero"`
	// Slot is one of a shard's slots, by which its next primary is recognised.
	Slot int `json:"slot,omitempty"`
}

// head is all that choosing among records needs, so that most bodies are never unpacked.
type head struct {
	kind  kind
	flags Flags
	// level says that the record is the first of its kind and track in a period of 2^level milliseconds.
	level byte
	track int
	at    time.Time

	// offset and size place the whole record in its file.
	offset, size int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The options are constants, so neither constructor fails. A small window keeps the writer's memory small.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(mostBytes))
		return decoder
	})
)

// body is what a record can hold.
type body interface {
	Roster | diagnose.Reading | diagnose.Evidence
}

func encode[T body](h head, value *T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(text) > mostBytes {
		return nil, fmt.Errorf("a record of %s is too large", units.Bytes(int64(len(text))))
	}
	return seal(h, packer().EncodeAll(text, make([]byte, headBytes, headBytes+len(text)/4))), nil
}

// seal fills in the first headBytes of a record.
func seal(h head, record []byte) []byte {
	order := binary.LittleEndian
	copy(record, marker)
	record[4], record[5], record[6] = byte(h.kind), byte(h.flags), h.level
	order.PutUint32(record[8:], uint32(h.track))
	order.PutUint64(record[12:], uint64(h.at.UnixMicro()))
	order.PutUint32(record[20:], uint32(len(record)-headBytes))
	order.PutUint32(record[24:], crc32.Checksum(record[headBytes:], castagnoli))
	order.PutUint32(record[28:], crc32.Checksum(record[:28], castagnoli))
	return record
}

// parseHead reads the first headBytes of a record.
func parseHead(start []byte) (h head, valid bool) {
	order := binary.LittleEndian
	if !bytes.HasPrefix(start, []byte(marker)) || order.Uint32(start[28:]) != crc32.Checksum(start[:28], castagnoli) {
		return head{}, false
	}
	h = head{
		kind: kind(start[4]), flags: Flags(start[5]), level: start[6], track: int(order.Uint32(start[8:])),
		at: time.UnixMicro(int64(order.Uint64(start[12:]))).UTC(), size: headBytes + int64(order.Uint32(start[20:])),
	}
	return h, h.size <= headBytes+mostBytes
}

func isIntact(record []byte) bool {
	return binary.LittleEndian.Uint32(record[24:]) == crc32.Checksum(record[headBytes:], castagnoli)
}

func decode[T body](record []byte) (*T, error) {
	value := new(T)
	text, err := unpacker().DecodeAll(record[headBytes:], nil)
	if err != nil || json.Unmarshal(text, value) != nil {
		return nil, damaged("a record cannot be read")
	}
	return value, nil
}

func damaged(how string) error {
	return fmt.Errorf("the recording is damaged (%s); copy it again", how)
}
