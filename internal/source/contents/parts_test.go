package contents

import (
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

func TestAStreamsElementSizesCountEntries(t *testing.T) {
	const entries = 50
	parts := NewParts(listpacks, "stream", 0)
	for i := range uint64(entries) {
		for _, name := range []string{"event", "data", "trace"} {
			field := rdbscan.String{Data: []byte(name), Len: int64(len(name))}
			parts.Add(&rdbscan.Element{ID: rdbscan.StreamID{Millis: i}, Member: field, Value: rdbscan.String{Len: 40}})
		}
	}
	sizes := parts.Inside(diagnose.Key{Type: "stream", Elements: diagnose.Known[int64](entries)}, 7000).Sizes
	if len(sizes) != 1 || sizes[0].From != diagnose.SizeBucket(3*40).From || sizes[0].Keys != entries {
		t.Errorf("%d entries of 120 bytes have the sizes %+v", entries, sizes)
	}
}
