package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

func newApplyCommand() *cobra.Command {
	var s session
	var q questions
	cmd := &cobra.Command{
		Use:   "apply PLAN [SERVER...]",
		Short: "Show what a plan will touch, ask, and carry it out",
		Long: `Apply counts the keys that the plan is for, shows some, and asks. It then starts with a few, and paces
itself. Each change is journaled before it is made. Run again, it resumes.

` + serverHelp,
		Example: `  rmemfix apply fix.json
  rmemfix apply fix.json redis://cache-1:6379 --user rmemfix --askpass
  rmemfix apply fix.json --yes --confirm 'render:* is a cache'`,
		Args: needsPlan,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := s.open(ctx, args); err != nil {
				return err
			}
			var began time.Time
			s.Ask = func(p apply.Preview) error {
				defer func() { began = time.Now() }()
				if s.print(s.previewLines(p)...); p.Resuming {
					return q.consent(ctx, nil, "Go on with it?")
				}
				return q.consent(ctx, p.Plan.Conditions, "Apply it?")
			}
			outcome, err := apply.Apply(ctx, s.plan, s.Options)
			s.progress.Clear()
			if hosted, is := errors.AsType[*apply.Hosted](err); is {
				s.print(hosted.Way...)
			}
			switch {
			case errors.Is(err, errDryRun):
				s.print("A dry run. " + nothingChanged)
				return nil
			case err != nil && !outcome.Begun:
				return explain(ctx, err, nothingChanged)
			case err != nil:
				s.print("Stopped, with " + changed(outcome) + ".")
				return explain(ctx, err, "Run the same command to resume, or rmemfix undo to go back.")
			case outcome.Already:
				s.print("This plan has been applied already. For the keys written since, make a new one.")
			default:
				s.print(s.outcomeLines(outcome, time.Since(began), s.arguments(cmd))...)
			}
			return nil
		},
	}
	s.registerWriting(cmd, &q)
	flags := cmd.Flags()
	flags.StringArrayVar(&q.confirmed, "confirm", nil, "confirm this `condition` of the plan, or all")
	flags.BoolVar(&s.NoBackup, "no-backup", false, "do not save the keys that are deleted, so that undo cannot bring them back")
	flags.Int64Var(&s.MaxKeys, "max-keys", 0, "the most `keys` that one change may touch (default: twice the plan's count)")
	s.DumpLimit = 2 << 20
	cli.SizeFlag(flags, &s.DumpLimit, "dump-limit", "the largest stream or module value to save, since that takes one blocking DUMP (default 2mb)")
	s.register(cmd)
	return cmd
}

func row(label, text string) string { return fmt.Sprintf("  %-9s %s", label, text) }

func (s *session) previewLines(p apply.Preview) []string {
	verdict := string(p.Plan.Verdict)
	if p.Plan.Outcome != "" {
		verdict += ": " + p.Plan.Outcome
	}
	lines := []string{p.Plan.Summary, "", row("Server", units.FirstFew(6, p.Servers)), row("Verdict", verdict)}
	for _, condition := range p.Plan.Conditions {
		lines = append(lines, row("Only if", condition))
	}
	for _, setting := range p.Settings {
		lines = append(lines, row("Change", setting))
	}
	for _, task := range p.Tasks {
		lines = append(lines, taskLines(task)...)
	}
	var loses []string
	for _, loss := range p.Plan.Loses {
		loses = append(loses, fmt.Sprintf("%s (%s)", units.Name(loss.Pattern), loss.Role))
	}
	if loses != nil {
		lines = append(lines, row("Can lose", units.FirstFew(5, loses)))
	}
	journal := s.Journal + ", up to about " + units.Bytes(p.JournalBytes)
	if p.HoldsValues {
		journal += ". It holds the deleted values, and only you can read it"
	}
	if lines = append(lines, row("Journal", journal)); p.Lasting != nil {
		lines = append(lines, row("No undo", "for "+units.List(p.Lasting...)))
	}
	for _, warning := range p.Warnings {
		lines = append(lines, row("Beware", warning))
	}
	return append(lines, "")
}

func taskLines(t apply.TaskState) []string {
	c := t.Change
	lines := []string{row("Change", t.Doing)}
	if c.Kind == diagnose.ReclaimExpired {
		return lines
	}
	count := units.Plural(t.Keys, "key")
	if c.Type != "" {
		count += " of type " + units.Name(c.Type)
	}
	if len(c.Databases) > 1 || c.Databases[0] != 0 {
		count += " in database " + strings.Trim(strings.ReplaceAll(fmt.Sprint(c.Databases), " ", ", "), "[]")
	}
	if t.Done > 0 {
		count += ", of which " + units.Count(t.Done) + " are done"
	} else if c.Keys.Low > 0 && !c.Key.Known {
		count += "; the plan expects " + units.Count(c.Keys.Value)
	}
	lines = append(lines, row("Keys", count))
	if _, single := c.OnlyKey(); !single && t.Examples != nil {
		lines = append(lines, row("Such as", strings.Join(names(t.Examples), "  ")))
	}
	if c.Spare != nil {
		lines = append(lines, row("Spares", units.FirstFew(8, names(c.Spare))))
	}
	if t.Strangers > 0 {
		lines = append(lines, row("", "The plan did not know of "+units.Plural(t.Strangers, "key")+" there, named unlike the family's own"))
	}
	return lines
}

func names[T ~string](list []T) (quoted []string) {
	const longest = 80
	for _, name := range list {
		if len(name) > longest {
			name = name[:longest] + "..."
		}
		quoted = append(quoted, units.Name(name))
	}
	return quoted
}

func changed(o apply.Outcome) string {
	var parts []string
	if o.Settings > 0 {
		parts = append(parts, units.Plural(int64(o.Settings), "setting"))
	}
	parts = append(parts, o.Changed...)
	if parts == nil {
		return "nothing changed"
	}
	return units.List(parts...) + " changed"
}

func (s *session) outcomeLines(o apply.Outcome, took time.Duration, arguments string) []string {
	what := ", with " + changed(o)
	if len(o.Tasks) == 1 && o.Tasks[0].Change.Kind == diagnose.ReclaimExpired {
		what = ""
	}
	lines := []string{fmt.Sprintf("Done in %s%s. Memory went from %s to %s.", units.Duration(took), what, units.Bytes(o.Before), units.Bytes(o.After))}
	var leftAlone int64
	needsWriter := false
	for _, t := range o.Tasks {
		leftAlone, needsWriter = leftAlone+t.LeftAlone, needsWriter || diagnose.Change{Kind: t.Change.Kind}.NeedsWriter()
	}
	if leftAlone > 0 {
		lines = append(lines, "Left alone: "+units.Plural(leftAlone, "key")+" that had changed or gone since the count.")
	}
	if needsWriter {
		lines = append(lines, "This covers the keys that were there: make the writer set the TTL too.")
	}
	if o.Settings > 0 {
		lines = append(lines, "A restart undoes a setting: run CONFIG REWRITE, or edit the config file.")
	}
	return append(lines, "To check it:  rmemfix verify "+arguments, "To go back:   rmemfix undo "+arguments)
}
