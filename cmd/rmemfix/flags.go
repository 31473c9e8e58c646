package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
	"github.com/rmemdiag/rmemdiag/internal/apply"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/shell"
	"github.com/rmemdiag/rmemdiag/rules"
)

const serverHelp = `A SERVER is a redis://, rediss://, valkey://, valkeys:// or unix:// URL, or host:port. Without one, the
plan's own address is used, and never a default. The journal can be given in place of the PLAN.`

// session is the flags that every command has, and the terminal.
type session struct {
	apply.Options
	connection cli.Connection
	progress   *cli.ProgressLine
	reported   time.Time

	path string
	plan *plan.Plan
}

func needsPlan(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("usage: %s; make a plan with rmemdiag check --plan FILE", cmd.UseLine())
	}
	return nil
}

func (s *session) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.Journal, "journal", "", "the journal's `file` (default PLAN.journal)")
	cli.DurationFlag(flags, &s.MaxLatency, "max-latency", 25*time.Millisecond, "pause while the server takes this much longer than usual to answer; 0 never does")
	cli.DurationFlag(flags, &s.Reconnect, "reconnect", time.Minute, "how long to look for the primary after a lost connection or a failover")
	s.connection.Register(cmd)
	// A plan says which databases and nodes it is for.
	for _, name := range []string{"db", "prefer-replica", "one-node"} {
		_ = flags.MarkHidden(name)
	}
}

// registerWriting declares the flags of the commands that change a server.
func (s *session) registerWriting(cmd *cobra.Command, q *questions) {
	flags := cmd.Flags()
	flags.BoolVarP(&q.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&q.dryRun, "dry-run", false, "show what would be done, and stop")
	flags.BoolVar(&s.PastLimit, "past-limit", false, "go on even if that takes memory over maxmemory, and so evicts keys or refuses writes")
	flags.IntVar(&s.Rate, "rate", 0, "the most `keys` a second (default: as fast as the server stays well)")
	cli.DurationFlag(flags, &s.MaxLag, "max-lag", time.Second, "pause while a replica is this far behind; 0 never does")
}

func (s *session) registerRestarted(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.Restarted, "restarted", false, "the SERVER named is the plan's, although it has restarted and so has a new id")
}

// open reads the plan, and settles how to reach its servers.
func (s *session) open(ctx context.Context, args []string) (err error) {
	s.path, s.progress, s.reported = args[0], cli.NewProgressLine(), time.Now()
	if s.Rate < 0 || s.MaxKeys < 0 {
		return errors.New("--rate and --max-keys cannot be below zero")
	}
	if s.plan = apply.PlanIn(s.path); s.plan != nil {
		s.Journal = s.path
	} else if s.plan, err = readPlan(s.path); err != nil {
		return err
	}
	s.Journal = cmp.Or(s.Journal, s.path+".journal")
	if s.Servers, s.Login, s.Sentinel, err = s.connection.Targets(args[1:]); err != nil {
		return err
	}
	s.Say, s.Progress = s.say, s.show
	s.WayToSet = func(server conn.Target, setting, value string) []string {
		source, err := s.examine(ctx, []conn.Target{server}, rmemdiag.WithBudget(0), rmemdiag.WithObserve(0))
		if err != nil {
			return nil
		}
		return rules.WayToSet(source.Evidence.Source, setting, value)
	}
	return nil
}

// arguments lets another command reach the same plan, journal and servers. They hold no password.
func (s *session) arguments(cmd *cobra.Command) string {
	words := []string{s.path}
	if strings.HasPrefix(s.path, "-") {
		words[0] = "./" + s.path
	}
	for _, server := range s.Servers {
		words = append(words, server.URL())
	}
	if s.Login.User != "" {
		words = append(words, "--user", s.Login.User)
	}
	for _, name := range []string{"journal", "password-file", "cacert", "cert", "key", "sni", "sentinel", "sentinel-user"} {
		if cmd.Flags().Changed(name) {
			words = append(words, "--"+name, cmd.Flag(name).Value.String())
		}
	}
	if s.Login.Insecure {
		words = append(words, "--insecure")
	}
	if !slices.Contains([]string{"", os.Getenv("REDISCLI_AUTH"), os.Getenv("VALKEYCLI_AUTH")}, s.Login.Password) && !cmd.Flags().Changed("password-file") {
		words = append(words, "--askpass")
	}
	return shell.Words(words...)
}

func readPlan(path string) (*plan.Plan, error) {
	file, err := os.Open(path)
	if err != nil && conn.IsAddress(path) {
		return nil, errors.New("the plan comes first, and then the server")
	} else if err != nil {
		return nil, fmt.Errorf("%w; make a plan with rmemdiag check --plan FILE", err)
	}
	defer func() { _ = file.Close() }()
	p, err := plan.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func (s *session) say(sentence string) {
	s.progress.Clear()
	fmt.Fprintln(os.Stderr, view.Printable(sentence))
}

// show draws a line on a terminal, and elsewhere writes one now and then.
func (s *session) show(step string, done, total int64) {
	s.progress.Show(rmemdiag.Progress{Step: step, Done: done, Total: total})
	if !cli.IsTerminal(os.Stderr) && time.Since(s.reported) > 2*time.Second && total > 0 {
		s.reported = time.Now()
		s.say(fmt.Sprintf("%s: %d%%", step, done*100/total))
	}
}

// print writes lines of the result.
func (s *session) print(lines ...string) {
	s.progress.Clear()
	fmt.Println(view.Lines(lines))
}

// explain adds to an error how things stand.
func explain(ctx context.Context, err error, standing string) error {
	if ctx.Err() != nil {
		return errors.New("interrupted. " + standing)
	}
	return fmt.Errorf("%w. %s", err, standing)
}

const nothingChanged = "Nothing was changed."
