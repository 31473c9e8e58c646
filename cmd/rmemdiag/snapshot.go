package main

import (
	"cmp"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/internal/compressed"
)

func newSnapshotCommand() *cobra.Command {
	var (
		sources sourceFlags
		output  outputFlags
		redact  bool
	)
	cmd := &cobra.Command{
		Use:   "snapshot [SOURCE...] -o FILE",
		Short: "Save the evidence, without values or credentials",
		Long: `Snapshot saves what check would see in one small file, which every command takes as a SOURCE.

` + sourceHelp,
		Example: `  rmemdiag snapshot redis://cache-1:6379 -o monday.snap
  rmemdiag snapshot monday.snap --redact -o public.snap`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if output.path == "" {
				return errors.New("say where to save the snapshot with -o FILE, or -o - for standard output")
			}
			name, _ := compressed.CutExtension(output.path)
			if err := cmp.Or(checkExtension(name, ".snap", ".json"), output.checkPath()); err != nil {
				return err
			}
			source, err := sources.open(cmd.Context(), args...)
			if err != nil {
				return err
			}
			saved, err := rmemdiag.Snapshot(cmd.Context(), source, rmemdiag.WithRedaction(redact))
			sources.close()
			if saved == nil {
				return err
			}
			return cmp.Or(output.write(func(w io.Writer) error { return compressed.WriteFor(output.path, w, saved) }), err)
		},
	}
	cmd.Flags().StringVarP(&output.path, "output", "o", "", "write to this `file`, atomically")
	cmd.Flags().BoolVar(&redact, "redact", false, "also hide key names, client names and addresses")
	sources.register(cmd)
	return cmd
}
