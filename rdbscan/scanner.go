package rdbscan

import (
	"bytes"
	"io"
	"strconv"
)

// The records that are not keys.
const (
	opEnterpriseLRU = 107
	opTemplate      = 242
	// opMetadata is a key's metadata in Redis, and a slot import in Valkey.
	opMetadata      = 243
	opSlotInfo      = 244
	opFunction      = 245
	opEarlyFunction = 246
	opModuleAux     = 247
	opIdle          = 248
	opFrequency     = 249
	opAux           = 250
	opResize        = 251
	opExpireMillis  = 252
	opExpireSeconds = 253
	opSelect        = 254
	opEnd           = 255
)

const (
	headerBytes = 9
	// The newest formats that are read.
	redisVersion, valkeyVersion = 15, 80
	firstChecksumVersion        = 5
	// maxDatabase is far above any real "databases" setting.
	maxDatabase = 1 << 20
	// bufferBytes is large, since each chunk wakes another core, which is slow on a busy virtual machine.
	bufferBytes = 1 << 20
)

// Scanner reads one file, key by key.
type Scanner struct {
	in      source
	content content
	// block reads the inside of a Block, through content.
	block source

	info Info
	key  Key
	// layout is the current value's, and unread is set until that value has been read.
	layout         layout
	unread         bool
	started, ended bool

	visitor *Visitor
	value   Value
	element Element
	// onlyString is set when value holds nothing but a string and its length.
	onlyString bool
	// These are reused, so that nothing is allocated for each key.
	skipped      String
	auxName      String
	streamFields []String
	moduleNames  map[uint64]string

	// templates holds the fields of each hash template, by its id.
	templates     map[uint64][]String
	templateBytes int64
}

// NewScanner returns a Scanner that reads from r, which need not be buffered. A long file is read
// ahead on another goroutine, until Next returns false or Stop is called.
func NewScanner(r io.Reader) *Scanner {
	s := &Scanner{in: source{feed: feed{r: r, size: bufferBytes, isFile: true}}, moduleNames: map[uint64]string{}, templates: map[uint64][]String{}}
	s.content.in, s.key.Name.Data = &s.in, make([]byte, 0, usualBytes)
	s.block.feed = feed{r: &s.content, size: 4 << 10}
	return s
}

// IsRDB reports whether a file that starts with these bytes, nine or more, is an RDB file of any version.
func IsRDB(header []byte) bool {
	_, _, ok := parseHeader(header)
	return ok
}

func parseHeader(header []byte) (version int, valkey, ok bool) {
	if len(header) < headerBytes {
		return 0, false, false
	}
	number, redis := bytes.CutPrefix(header[:headerBytes], []byte("REDIS"))
	if !redis {
		number, valkey = bytes.CutPrefix(number, []byte("VALKEY"))
	}
	parsed, err := strconv.ParseUint(string(number), 10, 16)
	return int(parsed), valkey, (redis || valkey) && err == nil
}

// Key returns the current key. It is overwritten by Next.
func (s *Scanner) Key() *Key { return &s.key }

// Info returns what the file has said about itself. It is updated by Next.
func (s *Scanner) Info() *Info { return &s.info }

// Offset returns how many bytes of the file have been read.
func (s *Scanner) Offset() int64 {
	if !s.in.ok() {
		return s.in.err.Offset
	}
	return s.in.offset()
}

// Err returns the *Error that stopped the Scanner, or nil.
func (s *Scanner) Err() error {
	if s.in.ok() {
		return nil
	}
	return s.in.err
}

// Next moves to the next key. It returns false at the end of the file, and after an error.
func (s *Scanner) Next() bool {
	if !s.started {
		s.readHeader()
	} else if s.unread {
		_, _ = s.Value(nil)
	}
	if s.nextUsual() {
		return true
	}
	s.key.HasTTL, s.key.ExpireAt, s.key.Idle, s.key.Frequency = false, 0, -1, -1
	for !s.ended && s.in.ok() {
		code := s.in.byte()
		if code >= opMetadata || code == opEnterpriseLRU || code == opTemplate && s.hasTemplates() {
			s.readRecord(code)
			continue
		}
		if s.layout = s.layoutOf(code); s.layout.kind == 0 {
			s.in.failf(ErrCorrupt, "unknown record type %d", code)
		}
		s.key.Type = s.layout.kind
		s.readString(&s.key.Name, MaxName)
		if s.unread = s.in.ok(); s.unread {
			return true
		}
	}
	s.Stop()
	return false
}

// Stop ends the scan early, and returns once r is no longer being read. It is not needed after Next
// has returned false.
func (s *Scanner) Stop() {
	s.ended, s.unread, s.started = true, false, true
	s.in.feed.reading.Wait()
}

func (s *Scanner) readHeader() {
	s.started = true
	s.in.more(headerBytes)
	header := s.in.buf[:min(len(s.in.buf), headerBytes)]
	version, valkey, ok := parseHeader(header)
	switch {
	case !ok && len(header) < headerBytes && (bytes.HasPrefix(header, []byte("REDIS")) || bytes.HasPrefix(header, []byte("VALKEY"))):
		s.in.failAtEnd(ErrTruncated)
	case !ok && len(header) == 0:
		s.in.failf(ErrNotRDB, "it is empty")
	case !ok:
		s.in.failf(ErrNotRDB, "it starts with %q", header)
	case valkey && version != valkeyVersion:
		s.in.failf(ErrUnsupported, "Valkey RDB version %d, where %d is the newest known", version, valkeyVersion)
	case !valkey && (version < 1 || version > redisVersion):
		s.in.failf(ErrUnsupported, "RDB version %d, where %d is the newest known", version, redisVersion)
	}
	s.in.skip(headerBytes)
	s.info.Version, s.info.Valkey = version, valkey
}

func (s *Scanner) valkeyFormat() bool { return s.info.Version == valkeyVersion }

func (s *Scanner) readRecord(code byte) {
	in := &s.in
	switch code {
	case opExpireMillis:
		s.key.HasTTL, s.key.ExpireAt = true, int64(in.uint64())
	case opExpireSeconds:
		s.key.HasTTL, s.key.ExpireAt = true, in.signed(4)*1000
	case opIdle:
		s.key.Idle = in.count()
	case opFrequency:
		s.key.Frequency = int(in.byte())
	case opSelect:
		db := in.count()
		if db >= maxDatabase {
			in.failf(ErrCorrupt, "database number %d", db)
		}
		s.key.DB, s.info.Database = int(db), Table{Index: int(db)}
	case opResize:
		s.info.Database.Keys, s.info.Database.WithTTL = in.count(), in.count()
	case opSlotInfo:
		s.info.Cluster, s.info.Slot = true, Table{int(in.count()), in.count(), in.count()}
	case opAux:
		s.readAux()
	case opFunction, opEarlyFunction:
		s.skipFunction(code)
	case opModuleAux:
		in.skipNumbers(3)
		s.skipModuleData()
	case opMetadata:
		s.skipMetadata()
	case opTemplate:
		s.readTemplate()
	case opEnterpriseLRU:
		in.number()
	case opEnd:
		s.readEnd()
	}
}

func (s *Scanner) readAux() {
	const keep = 64
	if s.info.Version < firstChecksumVersion {
		// Otherwise one flipped bit in the header could turn the checksum off.
		s.in.failf(ErrCorrupt, "a record that version %d does not have", s.info.Version)
	}
	value := &s.skipped
	s.readString(&s.auxName, keep)
	s.readString(value, keep)
	switch string(s.auxName.Data) {
	case "redis-ver":
		if !s.info.Valkey {
			s.info.ServerVersion = string(value.Data)
		}
	case "valkey-ver":
		s.info.Valkey, s.info.ServerVersion = true, string(value.Data)
	case "redis-bits":
		s.info.Bits = int(value.Int)
	case "ctime":
		s.info.Created = value.Int
	case "used-mem":
		s.info.UsedMemory = value.Int
	case "aof-base", "aof-preamble":
		s.info.AOF = value.Int == 1
	case "slot-info":
		var numbers [3]int64
		for i, text := range bytes.SplitN(value.Data, []byte(","), len(numbers)+1) {
			if i < len(numbers) {
				n, _ := strconv.ParseUint(string(text), 10, 40)
				numbers[i] = int64(n)
			}
		}
		s.info.Cluster, s.info.Slot = true, Table{int(numbers[0]), numbers[1], numbers[2]}
	}
}

func (s *Scanner) skipFunction(code byte) {
	s.info.Functions++
	if code == opEarlyFunction {
		s.skipString() // name
		s.skipString() // engine
		if described := s.in.number() != 0; described {
			s.skipString()
		}
	}
	s.skipString()
}

func (s *Scanner) skipMetadata() {
	if s.valkeyFormat() {
		s.skipString()                              // the import's name
		s.in.repeat(func() { s.in.skipNumbers(2) }) // its slot ranges
		return
	}
	s.in.repeat(func() {
		s.in.uint32() // class
		s.skipModuleData()
	})
}

func (s *Scanner) readEnd() {
	s.ended = true
	if s.info.Version >= firstChecksumVersion {
		computed := s.in.feed.crc(len(s.in.buf) - s.in.pos)
		stored := s.in.uint64()
		if stored != 0 && stored != computed {
			s.in.failf(ErrChecksum, "the file says %016x and its content gives %016x", stored, computed)
		}
		s.info.Verified = stored != 0 && s.in.ok()
	}
	s.info.Trailing = s.in.more(1)
}
