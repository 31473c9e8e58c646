package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

func newCheckCommand() *cobra.Command {
	var (
		sources  sourceFlags
		verdict  verdictFlags
		history  historyFlags
		plan     planFlags
		baseline baselineFlag
	)
	cmd := &cobra.Command{
		Use:   "check [SOURCE...]",
		Short: "Say where the memory is, why it is filling, and which fix works",
		Long: `Check accounts for every byte, runs the triage rules, and replays each fix.

` + sourceHelp + `

Exit codes: 0 passed; 1 a finding reached --fail-on; 2 could not do the job, or judge a budget.`,
		Example: `  rmemdiag check redis://cache-1:6379
  rmemdiag check dump.rdb --assume maxmemory=4gb --assume maxmemory-policy=volatile-lru
  rmemdiag check redis://cache-1:6379 --history http://prometheus:9090
  redis-cli info | rmemdiag check -
  rmemdiag check --fail-on warning --baseline last.snap -o report.html`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := verdict.prepare(&sources.config); err != nil {
				return err
			}
			defer sources.close()
			options, err := baseline.open(ctx, &sources)
			if err != nil {
				return err
			}
			options = append(append(options, verdict.options()...), rmemdiag.WithValueSample(verdict.output.format == "html"))
			source, err := history.open(ctx, &sources)
			if err != nil {
				return err
			}
			// A history is checked alone unless a source is named too.
			if source == nil || len(args) > 0 || namesServer(cmd) {
				options = append(options, rmemdiag.WithHistory(source))
				if source, err = sources.open(ctx, args...); err != nil {
					return verdict.output.markDown(&sources, err)
				}
			}
			report, err := rmemdiag.Check(ctx, source, options...)
			sources.close()
			if err != nil {
				return verdict.conclude(report, verdict.output.markDown(&sources, err))
			}
			return plan.conclude(cmd, &verdict, source, report, options)
		},
	}
	verdict.register(cmd, "critical")
	plan.registerForCheck(cmd)
	baseline.register(cmd.Flags())
	history.register(cmd.Flags())
	sources.register(cmd)
	return cmd
}

// verdictFlags lead to a printed report and an exit code, for check and demo.
type verdictFlags struct {
	output     outputFlags
	gate       rmemdiag.Gate
	replay     replayFlags
	noSimulate bool
}

func (v *verdictFlags) register(cmd *cobra.Command, failOn string) {
	v.output.register(cmd, render.CheckFormats...)
	failOnFlag(cmd.Flags(), &v.gate.FailOn, failOn)
	cmd.Flags().StringSliceVar(&v.gate.Require, "require", nil, "exit 2 when this `rule` could not be checked")
	cmd.Flags().BoolVar(&v.noSimulate, "no-simulate", false, "do not replay the fixes; their safety is still judged")
	v.replay.register(cmd.Flags())
}

// prepare finds a mistake in the flags before a server is asked anything.
func (v *verdictFlags) prepare(config *configFlag) (err error) {
	if err := v.output.prepare(render.CheckFormats); err != nil {
		return err
	}
	if v.gate.Config, err = config.load(); err != nil {
		return err
	}
	v.output.style.FailOn = v.gate.FailOn
	return v.gate.Validate()
}

func (v *verdictFlags) options() []rmemdiag.Option {
	return append(v.replay.options(), rmemdiag.WithReplays(!v.noSimulate))
}

func (v *verdictFlags) conclude(report *diagnose.Report, checkErr error) error {
	if err := deliver(&v.output, report, checkErr); err != nil {
		return err
	}
	err := v.gate.Judge(report)
	if errors.Is(err, rmemdiag.ErrFinding) && v.output.toFile() && len(report.Findings) > 0 {
		// A pipeline's log should say why the step failed.
		worst := report.Findings[0]
		fmt.Fprintln(os.Stderr, view.Printable(fmt.Sprintf("%s: %s (%s); see %s", worst.Severity, worst.Title, worst.Rule, v.output.path)))
	}
	return err
}
