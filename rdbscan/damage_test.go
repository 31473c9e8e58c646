package rdbscan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// file frames records with a header, an end and a checksum.
func file(header, records string) []byte {
	data := []byte(header + records + "\xff")
	return binary.LittleEndian.AppendUint64(data, tableCRC(0, data))
}

const (
	oldLists = "\x01\x06linked\x02\x01a\xc0\x07" +
		"\x0a\x06zipped\x10\x10\x00\x00\x00\x0d\x00\x00\x00\x02\x00\x00\x01a\x03\xf8\xff"
	// Redis 7.4's release candidates stored field TTLs in two ways of their own.
	earlyFieldTTLs = "\x16\x05table\x02\x05\x01a\x01b\x00\x01c\x01d" +
		"\x17\x06packed\x0f\x0f\x00\x00\x00\x03\x00\x81a\x02\x81b\x02\x09\x01\xff"
	// An early function library, a module's own data, and Redis Enterprise's LRU mark.
	skippedRecords = "\xf6\x01n\x03LUA\x01\x01d\x01c" + "\xf7\x01\x02\x02\x05\x01x\x00" + "\x6b\x05" + "\xf8\x07\x00\x01k\x01v"
)

func TestRecordsThatNoCurrentServerWrites(t *testing.T) {
	keys, info, err := decode(bytes.NewReader(file("REDIS0012", oldLists+earlyFieldTTLs+skippedRecords)), keepAll)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, d := range keys {
		got = append(got, d.name+": "+strings.Join(d.parts, " "))
	}
	if want := []string{"linked: a 7", "zipped: a 7", "table: a=b@5 c=d", "packed: a=b@9", "k: v"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if keys[4].key.Idle != 7 || keys[3].key.Idle != -1 || info.Functions != 1 {
		t.Errorf("got %+v and %+v", keys, info)
	}
}

func TestFaults(t *testing.T) {
	const huge = "\x81\x00\x00\x10\x00\x00\x00\x00\x00"
	sound := file("REDIS0011", "\x00\x01k\x01v")
	for name, c := range map[string]struct {
		data   []byte
		reason error
		offset int64
	}{
		"empty":                  {nil, ErrNotRDB, 0},
		"text":                   {[]byte("*2\r\n$6\r\nSELECT\r\n"), ErrNotRDB, 0},
		"half a header":          {[]byte("REDIS00"), ErrTruncated, 7},
		"future Redis":           {file("REDIS0016", ""), ErrUnsupported, 0},
		"future Valkey":          {file("VALKEY081", ""), ErrUnsupported, 0},
		"wrong checksum":         {append(sound[:len(sound)-1:len(sound)-1], sound[len(sound)-1]+1), ErrChecksum, 23},
		"unknown type":           {file("REDIS0011", "\x08"), ErrCorrupt, 10},
		"Redis's type in Valkey": {file("VALKEY080", "\x18"), ErrCorrupt, 10},
		"early module":           {file("REDIS0008", "\x06\x01k\x01"), ErrUnsupported, 13},
		"huge name":              {file("REDIS0011", "\x00"+huge), ErrTruncated, 28},
		"huge string":            {file("REDIS0011", "\x00\x01k"+huge), ErrTruncated, 30},
		"huge set":               {[]byte("REDIS0011\x02\x01k" + huge + "\x00\x00"), ErrTruncated, 23},
		"impossible length":      {file("REDIS0011", "\x00\x01k\x81"+strings.Repeat("\xff", 8)), ErrCorrupt, 21},
		"huge once decompressed": {file("REDIS0011", "\x00\x01k\xc3\x05"+huge), ErrCorrupt, 23},
		"reference before start": {file("REDIS0011", "\x00\x01k\xc3\x02\x03\x20\x00"), ErrCorrupt, 17},
		"huge database number":   {file("REDIS0011", "\xfe"+huge), ErrCorrupt, 19},
		"listpack's length":      {file("REDIS0011", "\x14\x01k\x07\x08\x00\x00\x00\x00\x00\xff"), ErrCorrupt, 19},
		"listpack's count":       {file("REDIS0011", "\x14\x01k\x07\x07\x00\x00\x00\x01\x00\xff"), ErrCorrupt, 20},
		"listpack entry":         {file("REDIS0011", "\x14\x01k\x08\x08\x00\x00\x00\x01\x00\x85\xff"), ErrCorrupt, 21},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, _, err := decode(bytes.NewReader(c.data), keepAll)
			runtime.ReadMemStats(&after)
			if fault, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, c.reason) || fault.Offset != c.offset {
				t.Errorf("got %v, want %v at byte %d", err, c.reason, c.offset)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4*bufferBytes {
				t.Errorf("allocated %d bytes", allocated)
			}
		})
	}
}

func TestReadersErrorIsPassedOn(t *testing.T) {
	_, err := skim(io.MultiReader(strings.NewReader("REDIS0011\x00"), iotest.ErrReader(io.ErrClosedPipe)))
	if fault, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, io.ErrClosedPipe) || fault.Offset != 10 {
		t.Errorf("got %v", err)
	}
}

func TestChecksumWhereverTheBuffersEnd(t *testing.T) {
	for length := 3*bufferBytes - 40; length < 3*bufferBytes; length++ {
		size := binary.BigEndian.AppendUint32([]byte{0x80}, uint32(length))
		data := append(file("REDIS0011", "\x00\x01k"+string(size)+strings.Repeat("v", length)), "*1\r\n"...)
		if _, info, err := decode(bytes.NewReader(data), 0); err != nil || !info.Verified || !info.Trailing {
			t.Fatalf("a value of %d bytes: %+v, %v", length, info, err)
		}
		data[2*bufferBytes]++
		if _, err := skim(bytes.NewReader(data)); !errors.Is(err, ErrChecksum) {
			t.Fatalf("a damaged value of %d bytes: %v", length, err)
		}
	}
}

const smallFile = "testdata/corpus/redis-8.8.0/aof-base.rdb"

func TestEveryTruncationIsReported(t *testing.T) {
	data := readFile(t, smallFile)
	for n := headerBytes; n < len(data); n += min(7, max(len(data)-n-20, 1)) {
		_, err := skim(bytes.NewReader(data[:n]))
		if fault, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, ErrTruncated) || fault.Offset != int64(n) {
			t.Fatalf("cut at %d: got %v", n, err)
		}
	}
}

func TestEveryFlippedBitIsReported(t *testing.T) {
	data := readFile(t, smallFile)
	// Every bit of the start, and then a stride that reaches each place in a byte.
	for bit := 0; bit < 8*len(data); bit += 1 + 30*min(bit/800, 1) {
		data[bit/8] ^= 1 << (bit % 8)
		if _, err := skim(bytes.NewReader(data)); err == nil {
			t.Errorf("bit %d went unnoticed", bit)
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
}

func FuzzScanner(f *testing.F) {
	for _, path := range corpusFiles(f) {
		if data := readFile(f, path); len(data) < 1000 {
			f.Add(data)
		}
	}
	// Each key of two files becomes a file of its own, since small inputs mutate best.
	for _, path := range []string{smallFile, "testdata/corpus/redis-6.2.6/aof-preamble.aof"} {
		data := readFile(f, path)
		scanner := NewScanner(bytes.NewReader(data))
		for start := int64(headerBytes); scanner.Next(); start = scanner.Offset() {
			if _, _ = scanner.Value(nil); scanner.Key().Type != TypeString {
				f.Add(file(string(data[:headerBytes]), string(data[start:scanner.Offset()])))
			}
		}
	}
	f.Add(file("REDIS0015", templateTypes))
	f.Add(file("REDIS0012", oldLists+earlyFieldTTLs+skippedRecords))
	f.Fuzz(func(t *testing.T, data []byte) {
		keys, _, err := decode(bytes.NewReader(data), 100)
		wantSameWithoutShortCuts(t, append(slices.Clip(data), make([]byte, usualBytes)...))
		skimmed, skimErr := skim(bytes.NewReader(data))
		if err == nil && (skimErr != nil || skimmed != len(keys)) {
			t.Errorf("%d keys in full, and %d with error %v when skipping", len(keys), skimmed, skimErr)
		}
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Offset < 0 || fault.Offset > int64(len(data))) {
			t.Errorf("got %#v", err)
		}
	})
}
