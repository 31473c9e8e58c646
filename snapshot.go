package rmemdiag

import (
	"bytes"
	"context"

	"github.com/rmemdiag/rmemdiag/internal/source/snapshot"
)

// Snapshot reads the source and returns what [Check] would see, as the contents of a file that [Open]
// reads. It holds no values or credentials. It can be returned together with [ErrIncomplete], and then
// records which nodes were missed.
func Snapshot(ctx context.Context, s *Source, options ...Option) ([]byte, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	j.request.Sampling.Savings = true
	j.request.Sampling.WantAllNames, j.request.Sampling.Status = j.needsEveryName, j.status
	j.request.AtExactly = true
	reading, err := s.examine(ctx, j)
	if err != nil {
		return nil, err
	}
	saved := snapshot.Snapshot{Nodes: reading.Nodes, Unrelated: reading.Unrelated, Whole: reading.MissingShards == "" && reading.Missed() == "" && reading.Total().Source.Cluster}
	if j.redact {
		secret, err := snapshot.Secret()
		if err != nil {
			return nil, err
		}
		if saved, err = snapshot.Redact(saved, secret); err != nil {
			return nil, err
		}
	}
	var file bytes.Buffer
	if err := snapshot.Write(&file, saved); err != nil {
		return nil, err
	}
	return file.Bytes(), incomplete(reading)
}
