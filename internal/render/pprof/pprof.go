// Package pprof writes the prefix tree as a profile, for go tool pprof.
package pprof

import (
	"fmt"
	"io"

	"github.com/google/pprof/profile"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// Write writes a sample for each family, whose stack is the prefixes of its pattern.
func Write(w io.Writer, r *diagnose.Report) error {
	e := r.Evidence
	if e.Keyspace == nil {
		return fmt.Errorf("there is no profile to write, because key families are unknown: %s", e.Missing(diagnose.NeedKeys))
	}
	b := builder{locations: map[string]*profile.Location{}, Profile: &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "keys", Unit: "count"}, {Type: "no_ttl", Unit: "bytes"}, {Type: "memory", Unit: "bytes"}},
		DefaultSampleType: "memory",
		PeriodType:        &profile.ValueType{Type: "memory", Unit: "bytes"},
		// With HasFunctions, pprof does not look for a program to take the names from.
		Mapping:  []*profile.Mapping{{ID: 1, File: "keyspace", HasFunctions: true}},
		Comments: []string{view.Printable(view.Subject(e.Source)), view.Printable(view.Looked(e))},
	}}
	if !e.Taken.IsZero() {
		b.TimeNanos = e.Taken.UnixNano()
	}
	for i := range e.Keyspace.Families {
		f := &e.Keyspace.Families[i]
		labels := map[string][]string{"role": {string(r.Roles.Of(f.Pattern).Role)}}
		if len(f.Types) > 0 && f.Types[0].Type != "" {
			labels["type"] = []string{view.Printable(f.Types[0].Type)}
		}
		if owners := r.Owners.OfFamily(f.Pattern); len(owners) > 0 {
			labels["owner"] = []string{view.Printable(view.OwnerName(owners[0].Owner))}
		}
		b.Sample = append(b.Sample, &profile.Sample{Location: b.stack(f.Pattern), Value: []int64{f.Keys.Value, f.NoTTLBytes.Value, f.Bytes.Value}, Label: labels})
	}
	return b.Write(w)
}

type builder struct {
	*profile.Profile
	locations map[string]*profile.Location
}

// stack is leaf first. It has every prefix, even one with a single child, so that a family has the same
// stack in any two profiles that are compared.
func (b builder) stack(pattern string) []*profile.Location {
	parts := view.Parts(pattern)
	stack, prefix := make([]*profile.Location, len(parts)), ""
	for i, part := range parts {
		prefix += part
		stack[len(parts)-1-i] = b.location(view.Printable(view.FamilyName(prefix)))
	}
	return stack
}

func (b builder) location(name string) *profile.Location {
	if b.locations[name] == nil {
		id := uint64(len(b.Location) + 1)
		// Without a SystemName, pprof does not take a name with :: or <> in it for C++, and trim it.
		function := &profile.Function{ID: id, Name: name}
		b.locations[name] = &profile.Location{ID: id, Mapping: b.Mapping[0], Line: []profile.Line{{Function: function}}}
		b.Function, b.Location = append(b.Function, function), append(b.Location, b.locations[name])
	}
	return b.locations[name]
}
