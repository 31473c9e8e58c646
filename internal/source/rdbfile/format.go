package rdbfile

import (
	"context"
	"io"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/cluster"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// Format makes RDB files a source.
var Format = source.Format{
	Sniff: Sniff,
	Examine: func(ctx context.Context, name string, content io.Reader, request source.Request) (source.Reading, error) {
		options := requestedOptions(request)
		options.Filled, options.Part, options.Values = new(cluster.Filled), request.Part, request.Sampling.Savings
		node, err := Examine(ctx, name, content, options)
		return source.Reading{Nodes: []*diagnose.Evidence{node}, Filled: []cluster.Slots{options.Filled.Slots()}}, err
	},
	Each: func(ctx context.Context, name string, content io.Reader, request source.Request, filter source.Filter, visit source.Visit) ([]string, error) {
		return Each(ctx, name, content, requestedOptions(request), func(name []byte, key *diagnose.Key) error {
			if !filter.Passes(name, key) {
				return nil
			}
			return visit(name, key)
		})
	},
}

func requestedOptions(request source.Request) Options {
	return Options{Settings: request.Assume.Settings(), Patterns: request.Patterns, Claims: request.Claims}
}
