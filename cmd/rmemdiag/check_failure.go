package main

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/render/metrics"
)

// markDown replaces a file of metrics after a run that examined nothing, or a collector would go on
// serving the last good figures. It returns the run's error.
func (o *outputFlags) markDown(sources *sourceFlags, failure error) error {
	if failure == nil || o.format != "prometheus" || !o.toFile() {
		return failure
	}
	var earlier []byte
	if stat, err := os.Stat(o.path); err == nil && stat.Mode().IsRegular() {
		earlier, _ = os.ReadFile(o.path)
	}
	// An argument can hold a password, and the name in a connection's error cannot.
	name := "unknown"
	if known, ok := errors.AsType[*conn.Error](failure); ok {
		name = known.Server
	}
	// The run's own error is the one to report.
	_ = o.write(func(w io.Writer) error {
		return metrics.WriteFailure(w, bytes.NewReader(earlier), name, sources.budget > 0 || sources.full)
	})
	return failure
}
