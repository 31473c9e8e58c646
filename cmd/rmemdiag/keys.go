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
	inside  diagnose.Maybe[diagnose.Name]
	redact  bool

	baseline baselineFlag
}

func newKeysCommand() *cobra.Command {
	var k keysFlags
	cmd := &cobra.Command{
		Use:   "keys [SOURCE...]",
		Short: "Show key families, what is in them, and what would make them smaller",
		Long: `Keys shows what the data is made of, and what would make it smaller. --pattern narrows that to
some keys, and --inside opens one. With --each it lists every key of a server or an RDB file.

` + sourceHelp,
		Example: `  rmemdiag keys redis://cache-1:6379
  rmemdiag keys redis://cache-1:6379 --pattern 'bull:*'
  rmemdiag keys redis://cache-1:6379 --inside leaderboard:global
  rmemdiag keys dump.rdb --tree
  rmemdiag keys dump.rdb -o keys.pprof && go tool pprof -http : keys.pprof
  rmemdiag keys dump.rdb --each --no-ttl --min-size 1mb > large.csv
  rmemdiag keys --each --pattern 'session:*' --format jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := k.checkFlags(cmd.Flags().Changed("pattern")); err != nil {
				return err
			}
			if cmd.Flags().Changed("db") {
				k.filter.DB = diagnose.Known(k.sources.connection.DB())
			}
			if k.each {
				return k.list(cmd.Context(), args)
			}
			return k.summarise(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	k.output.register(cmd, slices.Concat(render.KeysFormats, render.KeyListFormats)...)
	flags.IntVar(&k.output.style.Families, "top", 0, "show this many families or prefixes; -1 shows all")
	flags.BoolVar(&k.output.style.Tree, "tree", false, "show the prefix tree, with bytes, keys and the share without TTL")
	flags.StringVar(&k.filter.Pattern, "pattern", "", "only the keys that match this `glob`, in finer families")
	flags.Func("inside", "show what the key of this `name` is made of", func(name string) error {
		k.inside = diagnose.Known(diagnose.Name(name))
		return nil
	})
	flags.BoolVar(&k.redact, "redact", false, "hide the names of keys and fields, and addresses")
	k.baseline.register(flags)
	cli.Group(cmd, "List", func() {
		flags.BoolVar(&k.each, "each", false, "list every key, as csv (default) or jsonl")
		flags.StringVar(&k.filter.Type, "type", "", "only this `type`: string, hash, list, set, zset, stream")
		flags.BoolVar(&k.filter.NoTTL, "no-ttl", false, "only keys without a TTL")
		cli.SizeFlag(flags, &k.filter.MinBytes, "min-size", "only keys of at least this size")
	})
	k.sources.register(cmd)
	return cmd
}

func (k *keysFlags) checkFlags(hasPattern bool) error {
	listsOnly := k.filter != (rmemdiag.KeyFilter{Pattern: k.filter.Pattern}) || render.KeyListFormats.Accept(cmp.Or(k.output.format, "text")) == nil
	switch {
	case k.each && k.output.style.Tree:
		return errors.New("--tree sums keys up, and --each lists them; give one of the two")
	case k.inside.Known && (k.each || hasPattern || k.output.style.Tree):
		return errors.New("--inside is about one key; leave out --pattern, --tree and --each")
	case k.each && k.redact:
		return errors.New("--redact hides names in a report, and --each lists them; give one of the two")
	case !k.each && listsOnly:
		return errors.New("--type, --no-ttl, --min-size and the csv and jsonl formats are for the list of keys; add --each")
	case !k.each && hasPattern && k.filter.Pattern == "":
		return errors.New("--pattern is empty; give a glob, like 'session:*'")
	}
	return nil
}

func (k *keysFlags) report(ctx context.Context, source *rmemdiag.Source, options ...rmemdiag.Option) (*rmemdiag.KeysReport, error) {
	switch {
	case k.inside.Known:
		return rmemdiag.KeyInside(ctx, source, k.inside.Value, k.filter.DB, options...)
	case k.filter.Pattern != "":
		return rmemdiag.KeysMatching(ctx, source, k.filter.Pattern, options...)
	}
	return rmemdiag.Keys(ctx, source, options...)
}

func (k *keysFlags) summarise(ctx context.Context, args []string) error {
	formats := render.KeysFormats
	if k.inside.Known {
		formats = render.PlainFormats
	}
	if err := k.output.prepare(formats); err != nil {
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
	report, err := k.report(ctx, source, append(options, rmemdiag.WithRedaction(k.redact))...)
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
