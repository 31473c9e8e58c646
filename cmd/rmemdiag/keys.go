package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render"
)

type keysFlags struct {
	sources sourceFlags
	output  outputFlags
	each    bool
	filter  rmemdiag.KeyFilter

	baseline baselineFlag
}

func newKeysCommand() *cobra.Command {
	var k keysFlags
	cmd := &cobra.Command{
		Use:   "keys [SOURCE...]",
		Short: "Show key families, the biggest keys, and TTL and idle times",
		Long: `Keys shows what the data is made of. With --each it lists every key of a server or an RDB file.

` + sourceHelp,
		Example: `  rmemdiag keys redis://cache-1:6379
  rmemdiag keys dump.rdb --tree
  rmemdiag keys dump.rdb -o keys.pprof && go tool pprof -http : keys.pprof
  rmemdiag keys dump.rdb --each --no-ttl --min-size 1mb > large.csv
  rmemdiag keys --each --pattern 'session:*' --format jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if k.each && k.output.style.Tree {
				return errors.New("--tree sums keys up, and --each lists them; give one of the two")
			}
			if k.each {
				if cmd.Flags().Changed("db") {
					k.filter.DB = diagnose.Known(k.sources.connection.DB())
				}
				return k.list(cmd.Context(), args)
			}
			if k.filter != (rmemdiag.KeyFilter{}) || render.KeyListFormats.Accept(cmp.Or(k.output.format, "text")) == nil {
				return errors.New("filters and the csv and jsonl formats are for the list of keys; add --each")
			}
			return k.summarise(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	k.output.register(cmd, slices.Concat(render.KeysFormats, render.KeyListFormats)...)
	flags.IntVar(&k.output.style.Families, "top", 0, "show this many families or prefixes; -1 shows all")
	flags.BoolVar(&k.output.style.Tree, "tree", false, "show the prefix tree, with bytes, keys and the share without TTL")
	k.baseline.register(flags)
	cli.Group(cmd, "List", func() {
		flags.BoolVar(&k.each, "each", false, "list every key, as csv (default) or jsonl")
		flags.StringVar(&k.filter.Pattern, "pattern", "", "only names that match this `glob`")
		flags.StringVar(&k.filter.Type, "type", "", "only this `type`: string, hash, list, set, zset, stream")
		flags.BoolVar(&k.filter.NoTTL, "no-ttl", false, "only keys without a TTL")
		cli.SizeFlag(flags, &k.filter.MinBytes, "min-size", "only keys of at least this size")
	})
	k.sources.register(cmd)
	return cmd
}

func (k *keysFlags) summarise(ctx context.Context, args []string) error {
	if err := k.output.prepare(render.KeysFormats); err != nil {
		return err
	}
	if k.output.format == "pprof" && !k.output.toFile() && cli.IsTerminal(os.Stdout) {
		return errors.New("a profile is binary; save it with -o keys.pprof, then run go tool pprof -http : keys.pprof")
	}
	source, err := k.sources.open(ctx, args...)
	if err != nil {
		return err
	}
	options, err := k.baseline.open(ctx, &k.sources)
	if err != nil {
		return err
	}
	report, err := rmemdiag.Keys(ctx, source, options...)
	k.sources.close()
	return deliver(&k.output, report, err)
}

func (k *keysFlags) list(ctx context.Context, args []string) error {
	if err := k.output.prepare(render.KeyListFormats); err != nil {
		return err
	}
	if !k.output.toFile() && cli.IsTerminal(os.Stdout) {
		k.sources.progress.Hide()
	}
	source, err := k.sources.open(ctx, args...)
	if err != nil {
		return err
	}
	var notes []string
	err = k.output.write(func(w io.Writer) (err error) {
		notes, err = rmemdiag.ListKeys(ctx, w, source, k.filter, k.output.format)
		return err
	})
	k.sources.close()
	printNotes(notes)
	return err
}
