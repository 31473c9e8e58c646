package render

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

func TestContentsFitTheSchemasAndStayText(t *testing.T) {
	const hostile = "a\x1b[2J\xff"
	r := incident()
	k, half := r.Evidence.Keyspace, diagnose.Exactly(r.Evidence.Keyspace.Bytes.Value/2)
	k.Families[0].Fields = []diagnose.Field{{Name: hostile, Bytes: 5}}
	k.Families[0].Values = diagnose.Known(diagnose.Values{Sampled: 1, Compression: half, Duplicates: diagnose.Known(half)})
	wantValid(t, "check", rendered(t, Keys, r, asJSON))
	text := rendered(t, Keys, r, Options{})

	k.Inside = []diagnose.Inside{{
		Key: diagnose.Key{Name: hostile, Type: "hash"}, Largest: k.Families[0].Fields, Sizes: diagnose.Histogram{diagnose.SizeBucket(9)},
		Parts: []diagnose.KeyPart{{Name: hostile}, {Kind: "consumers"}},
		Age:   diagnose.Known(diagnose.Age{Oldest: time.Unix(1, 0), Newest: time.Unix(2, 0), Bands: []diagnose.AgeBand{{Elements: 1}}}),
	}}
	wantValid(t, "inside", rendered(t, Keys, r, asJSON))
	text += rendered(t, Keys, r, Options{})
	if wantAll(t, text, "Compress each value", "(consumers)", `\x1b[2J`); strings.ContainsAny(text, "\x1b"+string(utf8.RuneError)) {
		t.Errorf("a name reaches the terminal raw:\n%q", text)
	}
}
