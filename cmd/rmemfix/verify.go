package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

var errParted = errors.New("the server and the prediction part")

func newVerifyCommand() *cobra.Command {
	var s session
	var configPath string
	cmd := &cobra.Command{
		Use:   "verify PLAN [SERVER...]",
		Short: "Put the prediction beside what the server has done since",
		Long: `Verify compares memory, the hit ratio and refused writes with the plan's prediction, checks the server
again for the finding, and looks for a writer that still makes keys without a TTL. It only reads.

` + serverHelp + `

Exit codes: 0 as predicted; 1 they part; 2 could not do the job.`,
		Args: needsPlan,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := s.open(ctx, args); err != nil {
				return err
			}
			v, err := apply.Verify(ctx, s.plan, s.Options, func(servers []conn.Target) (*diagnose.Report, error) {
				options := []rmemdiag.Option{rmemdiag.WithReadMembers(s.plan.Recheck.ReadMembers), rmemdiag.WithProgress(s.progress.Show)}
				if path := cmp.Or(configPath, s.plan.Recheck.Config); path != "" {
					config, err := rmemdiag.LoadConfig(path)
					if err != nil {
						return nil, fmt.Errorf("%w; give the check's config file with --config", err)
					}
					options = append(options, rmemdiag.WithConfig(config))
				}
				return s.examine(ctx, servers, options...)
			})
			if s.progress.Clear(); err != nil {
				return err
			}
			if s.print(verificationLines(v)...); parts(v) {
				return errParted
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&configPath, "config", "", "rmemdiag's config `file` (default: the one that the plan was made with)")
	s.registerRestarted(cmd)
	s.register(cmd)
	return cmd
}

// examine checks the servers as rmemdiag does, over its read-only connection.
func (s *session) examine(ctx context.Context, servers []conn.Target, options ...rmemdiag.Option) (*diagnose.Report, error) {
	var names []string
	for _, server := range servers {
		names = append(names, server.URL())
	}
	t := servers[0]
	source, err := rmemdiag.OpenAll(ctx, names, append(options, rmemdiag.WithReplays(false), rmemdiag.WithShards(len(names) > 1),
		rmemdiag.WithAssumptions(s.plan.Recheck.Assume...), rmemdiag.WithConnection(rmemdiag.Connection{
			User: t.User, Password: t.Password, Timeout: t.Timeout, CACert: t.CACert, Cert: t.Cert, Key: t.Key, SNI: t.SNI, Insecure: t.Insecure,
		}))...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }()
	return rmemdiag.Check(ctx, source)
}

func parts(v *apply.Verification) bool {
	return slices.ContainsFunc(v.Comparisons, func(c apply.Comparison) bool { return c.Parts })
}

func verificationLines(v *apply.Verification) []string {
	where := "On " + units.FirstFew(6, v.Servers)
	if since, known := v.Since.Get(); known {
		where += ", " + units.Duration(since) + " after it was applied"
	}
	var table strings.Builder
	var notes []string
	columns := tabwriter.NewWriter(&table, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, "\tPredicted\tHappened\t")
	for _, c := range v.Comparisons {
		mark := ""
		if c.Parts {
			mark = "NOT AS PREDICTED"
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", view.Printable(c.What), view.Printable(c.Predicted), view.Printable(c.Actual), mark)
		if c.Note != "" {
			notes = append(notes, c.Note)
		}
	}
	_ = columns.Flush()
	lines := []string{v.Plan.Summary, where + ".", ""}
	for line := range strings.Lines(table.String()) {
		lines = append(lines, "  "+strings.TrimRight(line, " \n"))
	}
	conclusion := "Nothing that could be checked goes against the prediction."
	if parts(v) {
		conclusion = "The server has not done as predicted."
	} else if v.Full {
		conclusion = "Nothing that could be checked goes against the prediction, but memory is still full."
	}
	return slices.Concat(lines, []string{"", conclusion}, notes)
}
