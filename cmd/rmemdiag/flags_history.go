package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
	_ "time/tzdata" // --history-zone must work where the system has no zones.

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
)

// historyFlags name the past that monitoring has kept.
type historyFlags struct {
	names     []string
	options   rmemdiag.HistoryOptions
	tokenFile string
}

func (h *historyFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&h.names, "history", nil, "add the past from a Prometheus URL, or a saved Prometheus, CloudWatch or Grafana `file`; repeat for several")
	flags.StringArrayVar(&h.options.Labels, "history-label", nil, "choose the server in the history, as `NAME=VALUE`: instance=cache-1:9121")
	cli.DurationFlag(flags, &h.options.Range, "history-range", 0, "how far back to ask Prometheus (default 15d)")
	cli.ParsedFlag(flags, "history-end", "time", "", "ask Prometheus up to this time, like 2026-01-31T06:00:00Z (default now)", func(text string) (err error) {
		if h.options.End, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("write it like 2026-01-31T06:00:00Z")
		}
		return nil
	})
	cli.ParsedFlag(flags, "history-zone", "zone", "", "the time zone of a CSV whose times give none, like Europe/Berlin (default local)", func(text string) (err error) {
		h.options.Zone, err = time.LoadLocation(text)
		return err
	})
	flags.StringVar(&h.options.Token, "history-token", "", "bearer `token` for Prometheus, or $RMEMDIAG_HISTORY_TOKEN; for basic auth, put USER:PASSWORD@ in the URL")
	flags.StringVar(&h.tokenFile, "history-token-file", "", "read the bearer token from this `file`")
	flags.StringArrayVar(&h.options.Headers, "history-header", nil, "send this `header` to Prometheus, like 'X-Scope-OrgID: team'")
}

// open returns nil when no history was named. The options are for checking it alone.
func (h *historyFlags) open(ctx context.Context, sources *sourceFlags) (*rmemdiag.Source, error) {
	if len(h.names) == 0 {
		if len(h.options.Labels) > 0 || h.options.Range > 0 || !h.options.End.IsZero() {
			return nil, errors.New("the --history-* flags need --history FILE_OR_URL")
		}
		return nil, nil
	}
	if h.tokenFile != "" {
		token, err := os.ReadFile(h.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--history-token-file: %w", err)
		}
		h.options.Token = string(token)
	}
	h.options.Token, h.options.Password = cmp.Or(h.options.Token, os.Getenv("RMEMDIAG_HISTORY_TOKEN")), os.Getenv("RMEMDIAG_HISTORY_PASSWORD")
	config, err := sources.config.load()
	if err != nil {
		return nil, err
	}
	return rmemdiag.OpenHistory(ctx, h.names, h.options, rmemdiag.WithConfig(config), rmemdiag.WithAssumptions(sources.assume...), rmemdiag.WithShards(sources.shards))
}

// namesServer reports whether a flag stands for a SOURCE.
func namesServer(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"host", "port", "socket", "uri"}, cmd.Flags().Changed)
}
