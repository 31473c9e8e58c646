package jsonreport

import (
	"io"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type prefix struct {
	Prefix     string            `json:"prefix"`
	Families   int               `json:"families"`
	Keys       diagnose.Estimate `json:"keys"`
	Bytes      diagnose.Estimate `json:"bytes"`
	NoTTLBytes diagnose.Estimate `json:"no_ttl_bytes"`
	NoTTLShare float64           `json:"no_ttl_share"`
	Children   []prefix          `json:"children"`
}

// Tree writes the report of `keys`, with the prefix tree.
func Tree(w io.Writer, r *diagnose.Report, version string) error {
	var top []*view.Prefix
	if k := r.Evidence.Keyspace; k != nil {
		top = view.Tree(k)
	}
	return write(w, struct {
		report
		Tree []prefix `json:"tree"`
	}{newReport(r, newHeader(version), false), newPrefixes(top)})
}

func newPrefixes(level []*view.Prefix) []prefix {
	out := make([]prefix, len(level))
	for i, p := range level {
		out[i] = prefix{p.Name, p.Families, p.Keys, p.Bytes, p.NoTTLBytes, view.Share(p.NoTTLBytes.Value, p.Bytes.Value), newPrefixes(p.Children)}
	}
	return out
}
