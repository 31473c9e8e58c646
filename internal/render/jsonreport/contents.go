package jsonreport

import (
	"io"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// Inside writes the report of `keys --inside`.
func Inside(w io.Writer, r *diagnose.Report, version string) error {
	e, inside := r.Evidence, &r.Evidence.Keyspace.Inside[0]
	return write(w, struct {
		header
		Source    source                 `json:"source"`
		TakenAt   diagnose.Maybe[string] `json:"taken_at"`
		Key       openedKey              `json:"key"`
		Footprint footprint              `json:"footprint"`
		Notes     []string               `json:"notes"`
	}{newHeader(version), newSource(e.Source), timestamp(e.Taken), newOpenedKey(inside), footprint(e.Footprint), list(slices.Concat(inside.Limits, e.Notes))})
}

type openedKey struct {
	bigKey
	Examined int64        `json:"examined"`
	Parts    []keyPart    `json:"parts"`
	Largest  []field      `json:"largest"`
	Sizes    []sizeBucket `json:"element_sizes"`
	Age      *age         `json:"age"`
}

type keyPart struct {
	Name     string `json:"name"`
	Elements int64  `json:"elements"`
	Bytes    int64  `json:"bytes"`
}

type sizeBucket struct {
	From     int64 `json:"from"`
	To       int64 `json:"to"`
	Elements int64 `json:"elements"`
	Bytes    int64 `json:"bytes"`
}

type age struct {
	Oldest diagnose.Maybe[string] `json:"oldest"`
	Newest diagnose.Maybe[string] `json:"newest"`
	Bands  []diagnose.AgeBand     `json:"bands"`
}

func newOpenedKey(inside *diagnose.Inside) openedKey {
	out := openedKey{
		bigKey: newBigKey(&inside.Key), Examined: inside.Examined, Largest: each(inside.Largest, newField),
		Sizes: each(inside.Sizes, func(b *diagnose.Bucket) sizeBucket { return sizeBucket{b.From, b.To, b.Keys, b.Bytes} }),
		Parts: each(inside.Parts, func(p *diagnose.KeyPart) keyPart {
			if p.Kind != "" {
				return keyPart{view.PartName(*p), p.Elements, p.Bytes}
			}
			return keyPart{p.Name, p.Elements, p.Bytes}
		}),
	}
	if a, known := inside.Age.Get(); known {
		out.Age = &age{timestamp(a.Oldest), timestamp(a.Newest), list(a.Bands)}
	}
	return out
}

type field struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

func newField(f *diagnose.Field) field { return field{string(f.Name), f.Bytes} }

// familyContents is what a family's keys hold.
type familyContents struct {
	Fields []field `json:"fields"`
	Values *values `json:"values"`
}

type values struct {
	Sampled        int64                             `json:"sampled"`
	Bytes          int64                             `json:"bytes"`
	Compression    diagnose.Estimate                 `json:"compression_saves"`
	Duplicates     diagnose.Maybe[diagnose.Estimate] `json:"duplicates"`
	DuplicateBytes diagnose.Maybe[diagnose.Estimate] `json:"duplicate_bytes"`
}

func newFamilyContents(f *diagnose.Family) familyContents {
	out := familyContents{Fields: each(f.Fields, newField)}
	if v, known := f.Values.Get(); known {
		out.Values = new(values(v))
	}
	return out
}

type saving struct {
	Kind    diagnose.SavingKind    `json:"kind"`
	Pattern diagnose.Maybe[string] `json:"pattern"`
	Bytes   diagnose.Estimate      `json:"bytes"`
	Summary string                 `json:"summary"`
	Cost    string                 `json:"cost"`
	Set     []string               `json:"set"`
}

func newSaving(s *diagnose.Saving) saving {
	return saving{s.Kind, given(s.Pattern), s.Bytes, s.Summary, s.Cost, list(s.Set)}
}
