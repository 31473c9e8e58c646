package rdbscan

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestSumsOfLongValuesDoNotDependOnHowTheyAreRead(t *testing.T) {
	same, other := strings.Repeat("a", 300), strings.Repeat("a", 299)+"b"
	file := "REDIS0003"
	for _, value := range []string{same, other, same} {
		file += "\x00\x01k\x41\x2c" + value
	}
	sums := func(r io.Reader, keep int) (all []uint64) {
		visitor := &Visitor{Long: func(int64) (int, bool) { return keep, true }}
		for scanner := NewScanner(r); scanner.Next(); {
			value, err := scanner.Value(visitor)
			if err != nil || string(value.String.Data) != same[:keep] {
				t.Fatalf("kept %q: %v", value.String.Data, err)
			}
			all = append(all, value.String.Sum)
		}
		return all
	}
	whole := sums(strings.NewReader(file+"\xff"), 0)
	if len(whole) != 3 || whole[0] != whole[2] || whole[0] == whole[1] {
		t.Errorf("the sums are %v", whole)
	}
	if piecemeal := sums(iotest.OneByteReader(strings.NewReader(file+"\xff")), 100); !slices.Equal(piecemeal, whole) {
		t.Errorf("read byte by byte they are %v, not %v", piecemeal, whole)
	}
}
