package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/atomicfile"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// planFlags save a fix for rmemfix.
type planFlags struct{ path, fix string }

func (p *planFlags) registerForCheck(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.path, "plan", "", "also save the recommended fix to this `file`, for rmemfix to apply")
	cmd.Flags().StringVar(&p.fix, "fix", "", "with --plan, save this `fix` and print no report: its id, its place such as 1.2, or words of its summary")
	cmd.Args = p.prepare
}

// prepare finds a mistake in the flags before a server is asked anything.
func (p *planFlags) prepare(cmd *cobra.Command, sources []string) error {
	switch folder, err := os.Stat(filepath.Dir(p.path)); {
	case p.path == "" && p.fix != "":
		return errors.New("--fix chooses what --plan saves; add --plan FILE")
	case p.path == "":
		return nil
	case p.path == "-":
		return errors.New("--plan needs a file, beside which rmemfix keeps its journal")
	case err != nil || !folder.IsDir():
		return fmt.Errorf("cannot write %s: create its directory first", p.path)
	}
	if err := checkExtension(p.path, ".json"); err != nil {
		return err
	}
	for _, other := range append([]string{cmd.Flag("output").Value.String()}, sources...) {
		if filepath.Clean(other) == filepath.Clean(p.path) {
			return fmt.Errorf("%s is already in use by this command; give --plan a file of its own", p.path)
		}
	}
	return nil
}

// conclude ends a check. With --fix it is one step of applying a fix, so it reports and fails on findings only if asked to.
func (p *planFlags) conclude(cmd *cobra.Command, verdict *verdictFlags, source *rmemdiag.Source, report *diagnose.Report, options []rmemdiag.Option) error {
	var judged error
	if changed := cmd.Flags().Changed; p.fix == "" || changed("output") || changed("format") || changed("fail-on") {
		judged = verdict.conclude(report, nil)
	}
	if p.path == "" || judged != nil && !errors.Is(judged, rmemdiag.ErrFinding) {
		return judged
	}
	plan, err := rmemdiag.PlanFix(cmd.Context(), source, report, p.fix, options...)
	if err := p.save(plan, err); err != nil {
		return err
	}
	return judged
}

func (p *planFlags) save(plan *rmemdiag.Plan, err error) error {
	if err == nil {
		err = atomicfile.Write(p.path, func(w io.Writer) error { return plan.Write(w) })
	}
	if err != nil {
		return fmt.Errorf("--plan: %w", err)
	}
	lines := []string{fmt.Sprintf("Saved %s: %s (%s).", p.path, plan.Fix.Summary, plan.Fix.Verdict)}
	if plan.Fix.Verdict == diagnose.Unsafe {
		lines = append(lines, "rmemfix will refuse it: "+plan.Fix.Outcome+".")
	} else if p.fix == "" {
		lines = append(lines, "To see what it touches, and apply it:", "  "+plan.Command(p.path))
	}
	fmt.Fprintln(os.Stderr, view.Lines(lines))
	return nil
}
