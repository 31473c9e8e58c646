package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

func newUndoCommand() *cobra.Command {
	var s session
	var q questions
	cmd := &cobra.Command{
		Use:   "undo PLAN [SERVER...]",
		Short: "Put back the settings, TTLs and keys that the journal holds",
		Long: `Undo reverses what apply has done, last change first. It never overwrites newer data, and lists what
cannot come back. Run again, it resumes.

` + serverHelp,
		Args: needsPlan,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := s.open(ctx, args); err != nil {
				return err
			}
			s.Ask = func(p apply.Preview) error {
				lines := []string{"Undo: " + p.Plan.Summary, "", row("Server", units.FirstFew(6, p.Servers))}
				for _, setting := range p.Settings {
					lines = append(lines, row("Change", setting))
				}
				for _, task := range p.Tasks {
					lines = append(lines, row("Reverse", task.Doing+" ("+task.Phrase+")"))
				}
				s.print(append(lines, "")...)
				return q.consent(ctx, nil, "Undo it?")
			}
			reversal, err := apply.Undo(ctx, s.Options)
			s.progress.Clear()
			switch {
			case errors.Is(err, errDryRun):
				s.print("A dry run. " + nothingChanged)
				return nil
			case errors.Is(err, apply.ErrOtherServer) && !reversal.Begun:
				return fmt.Errorf("%w; if it has only restarted, name it and add --restarted. %s", err, nothingChanged)
			case err != nil && !reversal.Begun:
				return explain(ctx, err, nothingChanged)
			case reversal.Already:
				s.print(append([]string{"This plan has been undone already."}, earlierLines(reversal)...)...)
				return nil
			}
			if s.print(reversalLines(reversal)...); err != nil {
				return explain(ctx, err, "Run the same command to resume.")
			}
			if reversal.DamagedAt > 0 {
				return fmt.Errorf("the journal is damaged at byte %d, so any later changes are not undone; use a copy of it, if you have one", reversal.DamagedAt)
			}
			return nil
		},
	}
	s.registerWriting(cmd, &q)
	s.registerRestarted(cmd)
	s.register(cmd)
	return cmd
}

func reversalLines(r apply.Reversal) []string {
	lines := []string{"Put back nothing."}
	if r.Restored != nil {
		lines[0] = "Put back " + units.List(r.Restored...) + "."
	}
	if r.Lost != nil {
		lines = append(lines, "", "These cannot come back.")
	}
	for _, lost := range r.Lost {
		lines = append(lines, fmt.Sprintf("%s (%d):", lost.Reason, lost.Count))
		for _, example := range lost.Examples {
			lines = append(lines, "  "+example)
		}
		if more := lost.Count - int64(len(lost.Examples)); more > 0 {
			lines = append(lines, "  and "+units.Count(more)+" more")
		}
	}
	if r.LostFile != "" {
		lines = append(lines, "All that cannot come back is listed in "+r.LostFile+".")
	}
	return append(lines, earlierLines(r)...)
}

func earlierLines(r apply.Reversal) (lines []string) {
	for _, path := range r.Earlier {
		lines = append(lines, "An earlier run is not undone. To undo it too, give "+path+" in place of the plan.")
	}
	return lines
}
