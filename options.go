package rmemdiag

import (
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/config"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// The defaults of [WithBudget] and [WithObserve].
const (
	DefaultBudget  = 10 * time.Second
	DefaultObserve = time.Second
)

// An Option does what the command's flag of the same name does. Given to [Open], it holds for every
// use of that source. Given to another function, it holds for that call.
type Option func(*settings)

type settings struct {
	connection Connection
	shards     bool
	config     config.Config
	assume     []string
	sampling   source.Sampling
	progress   func(source.Progress)
	baseline   *Source
	history    *Source
	replay     embeddedsim.Options
	noReplays  bool
	redact     bool
	style      Style
	// hasBudget is set when the budget is the caller's own.
	hasBudget bool
	at        string
	// commandFlags are repeated in printed commands.
	commandFlags []string
}

func defaults() settings {
	return settings{sampling: source.Sampling{Budget: DefaultBudget, Observe: DefaultObserve}}
}

func (s settings) with(options []Option) settings {
	for _, option := range options {
		option(&s)
	}
	return s
}

// WithConnection says how to reach servers. Only [Open] and [OpenAll] heed it.
func WithConnection(c Connection) Option { return func(s *settings) { s.connection = c } }

// WithShards says that the servers or files are all the parts of one dataset, as a proxy's backends are.
// The nodes of a Redis Cluster need no such help.
func WithShards(shards bool) Option { return func(s *settings) { s.shards = shards } }

// WithConfig applies a config file. A nil config stands for none.
func WithConfig(c *Config) Option { return func(s *settings) { s.config = c.contents() } }

// WithAssumptions supplies what the source cannot tell, as NAME=VALUE: a setting such as
// "maxmemory=4gb", or the role of some keys, as in "cache=render:*" and "must-keep=job:*". They are
// added to those of the config file and of earlier options.
func WithAssumptions(pairs ...string) Option {
	return func(s *settings) { s.assume = slices.Concat(s.assume, pairs) }
}

// WithBudget sets the time allowed for looking at a server's keys. With 0, no key command is sent.
func WithBudget(budget time.Duration) Option {
	return func(s *settings) { s.sampling.Budget, s.hasBudget = budget, true }
}

// WithFullScan looks at every key of a server, however long that takes.
func WithFullScan(full bool) Option { return func(s *settings) { s.sampling.Full = full } }

// WithReadMembers lets a sample of the members of a server's collections be read, to see whether the
// keys that they name exist. No member is kept or shown. Before Redis 7.2 it resets the idle times of
// the collections that are read.
func WithReadMembers(read bool) Option { return func(s *settings) { s.sampling.ReadMembers = read } }

// WithObserve sets how long to watch a server's counters for rates.
func WithObserve(period time.Duration) Option {
	return func(s *settings) { s.sampling.Observe = period }
}

// WithSeed makes the sample and the replays repeatable.
func WithSeed(seed uint64) Option {
	return func(s *settings) { s.sampling.Seed, s.replay.Seed = seed, seed }
}

// WithBaseline names an earlier state of the same data, usually a snapshot. [Check] and [Keys] measure
// growth from it, for budgets and owners, and [Simulate] the traffic.
func WithBaseline(earlier *Source) Option { return func(s *settings) { s.baseline = earlier } }

// WithReplays, given false, makes [Check] judge the fixes for their safety only.
func WithReplays(replay bool) Option { return func(s *settings) { s.noReplays = !replay } }

// WithHorizon sets how long a replay runs. With 0 it runs for a day, or for the length of a trace.
func WithHorizon(horizon time.Duration) Option {
	return func(s *settings) { s.replay.Horizon = horizon }
}

// WithWorkload replaces guesses about the traffic, as [embeddedsim.Options] describes.
func WithWorkload(pairs ...string) Option {
	return func(s *settings) { s.replay.Workload = slices.Concat(s.replay.Workload, pairs) }
}

// WithRedaction makes [Snapshot], [Watch], [Keys] and their like hide the names of keys, fields and clients, and addresses.
func WithRedaction(redact bool) Option { return func(s *settings) { s.redact = redact } }

// WithStyle says how [Write] prints.
func WithStyle(style Style) Option { return func(s *settings) { s.style = style } }

// Progress is how far one step of reading a source has come.
type Progress struct {
	// Step is a phrase such as "Sampling keys".
	Step string
	// Done and Total count keys, or bytes if InBytes is set. Total is 0 when unknown.
	Done, Total int64
	InBytes     bool
}

// WithProgress calls report while a source is read, one call at a time.
func WithProgress(report func(Progress)) Option {
	return func(s *settings) { s.progress = func(p source.Progress) { report(Progress(p)) } }
}

// job is the settings of one call, with their assumptions parsed.
type job struct {
	settings
	request source.Request
}

func (s settings) job(options []Option) (*job, error) {
	j := &job{settings: s.with(options)}
	assumed, err := source.ParseAssumptions(slices.Concat(j.config.Assume, j.assume))
	if err != nil {
		return nil, fmt.Errorf("--assume %w", err)
	}
	j.config.Rules.MustKeep = slices.Concat(j.config.Rules.MustKeep, assumed.MustKeep)
	j.config.Options.MustKeep, j.replay.MustKeep = j.config.Rules.MustKeep, j.config.Rules.MustKeep
	j.config.Options.Cache = slices.Concat(j.config.Options.Cache, assumed.Cache)
	j.replay.Cache = j.config.Options.Cache
	j.request = source.Request{Assume: assumed, Patterns: j.config.Patterns, Shards: j.shards, Sampling: j.sampling, Progress: j.progress}
	j.request.Claims = j.config.Owners.Patterns()
	j.request.At = j.at
	j.request.Sampling.WantMoreKeys = j.config.Rules.Budgets.Undecided
	return j, nil
}
