package rdbscan

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

// outline reads a file as a census does, keeping nothing of most strings.
func outline(r io.Reader) (lines []string) {
	var elements int64
	visitor := &Visitor{
		Long:    func(length int64) (int, bool) { return int(length % 2 * 100), true },
		Element: func(e *Element) { elements += e.Member.Len + e.Value.Len + e.Member.Int },
	}
	scanner := NewScanner(r)
	for scanner.Next() {
		if value, err := scanner.Value(visitor); err == nil {
			lines = append(lines, fmt.Sprint(*scanner.Key(), *value, elements))
		}
	}
	return append(lines, fmt.Sprint("failed: ", scanner.Err() != nil))
}

// A file that comes a byte at a time never has enough in the buffer for the short cuts.
func wantSameWithoutShortCuts(t *testing.T, data []byte) {
	t.Helper()
	whole, trickled := outline(bytes.NewReader(data)), outline(iotest.OneByteReader(bytes.NewReader(data)))
	if !slices.Equal(whole, trickled) {
		at := 0
		for whole[at] == trickled[at] {
			at++
		}
		t.Errorf("key %d is %.300s, and a byte at a time %.300s", at, whole[at], trickled[at])
	}
}

func TestShortCutsReadWhatTheGeneralCodeReads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, path := range corpusFiles(t) {
		data := readFile(t, path)
		if len(data) > 200<<10 {
			continue
		}
		wantSameWithoutShortCuts(t, data)
		for range 5 {
			damaged := slices.Clone(data)
			damaged[random.IntN(len(data))] = byte(random.Uint32())
			wantSameWithoutShortCuts(t, damaged)
		}
	}
}
