package main

import (
	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/internal/render"
)

func newDiffCommand() *cobra.Command {
	var (
		sources sourceFlags
		output  outputFlags
	)
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what grew between two sources",
		Long: `Diff shows what grew, by owner, family and ledger row, how fast, and when the limit will be reached.
It lists families that are new or gone, and changes in key count, mean size and the share with a TTL.
OLD and NEW are each a snapshot, an RDB file, saved INFO, a recording or a server. One recording alone is
compared from its start to its end, or from one --at to the next.`,
		Example: "  rmemdiag diff monday.snap tuesday.snap\n  rmemdiag diff monday.snap redis://cache-1:6379 -o changes.html",
		Args:    func(cmd *cobra.Command, args []string) error { return argumentCount(2, 2)(cmd, bothEnds(cmd, args)) },
		RunE: func(cmd *cobra.Command, args []string) error {
			args = bothEnds(cmd, args)
			if err := output.prepare(render.DiffFormats); err != nil {
				return err
			}
			defer sources.close()
			older, err := sources.open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			newer, err := sources.open(cmd.Context(), args[1])
			if err != nil {
				return err
			}
			result, err := rmemdiag.Diff(cmd.Context(), older, newer)
			sources.close()
			return deliver(&output, result, err)
		},
	}
	output.register(cmd, render.DiffFormats...)
	cmd.Flags().IntVar(&output.style.Families, "top", 0, "show this many families for each kind of change; -1 shows all")
	sources.register(cmd)
	return cmd
}
