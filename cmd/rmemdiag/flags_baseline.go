package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/rmemdiag/rmemdiag"
)

// baselineFlag names the earlier source that growth is measured from.
type baselineFlag struct{ name string }

func (b *baselineFlag) register(flags *pflag.FlagSet) {
	flags.StringVar(&b.name, "baseline", "", "the snapshot `file` that growth is measured from, for budgets and owners")
}

// open returns no option when the flag was not given. The baseline is closed with the other sources.
func (b *baselineFlag) open(ctx context.Context, sources *sourceFlags) ([]rmemdiag.Option, error) {
	if b.name == "" {
		return nil, nil
	}
	earlier, err := sources.open(ctx, b.name)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	return []rmemdiag.Option{rmemdiag.WithBaseline(earlier)}, nil
}
