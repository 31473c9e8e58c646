// Package live examines one running server with read-only commands, paced and within a budget.
package live

import (
	"cmp"
	"context"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// Options say how closely to look. The zero Options reads the counters once and no key.
type Options struct {
	// Budget is the time allowed for looking at keys. With 0, and without Full, no key command is sent.
	Budget time.Duration
	// Full measures every key, however long that takes.
	Full bool
	// ReadMembers allows a sample of members to be read, even where that touches their collections.
	ReadMembers bool
	// Sparing leaves out questions that count as hits, by letting strings stand for others of their family and
	// size. Sizes stay as exact, but the TTLs and idle times of single keys do not.
	Sparing bool
	// Routine is for a look that comes again and again. It spares as Sparing does, but asks every key's TTL.
	Routine bool
	// Observe is how long to watch the counters for rates, and from a few seconds on, keys for their reuse.
	Observe time.Duration
	// Seed chooses the sample; 0 chooses at random.
	Seed uint64
	// Assume holds the settings that stand in for the server's.
	Assume source.Assumptions
	// Patterns are the user's own families.
	Patterns []string
	// Claims are the owners' patterns.
	Claims []string
	// LoneHashes reads field names of a hash that has no family too, which serves only to price it anew.
	LoneHashes bool
	// Part narrows the look to some keys, or to one.
	Part source.Part
	// KeysFrom is a replica on which to look at the keys, to spare the primary.
	KeysFrom *conn.Conn
	// Shards is how many servers share one report, and so one sample size.
	Shards int
	// Progress is told of each batch of keys.
	Progress func(Progress)
	// Clock stands in for the host's, for a test whose server is on a virtual one.
	Clock Clock

	// WantAllNames is asked once, after the sample, whether to read every name within the budget, so
	// that no family is missed however small.
	WantAllNames func(*diagnose.Evidence) bool
	// WantMoreKeys is asked again and again whether to narrow the bounds further within the budget.
	WantMoreKeys func(*diagnose.Evidence) bool
	// Status gives the status of a report on the evidence. More keys are measured while chance could change it.
	Status func(*diagnose.Evidence) diagnose.Severity
}

// Progress is how far one step has come, in keys.
type Progress struct {
	// Step is a phrase such as "Sampling keys".
	Step        string
	Done, Total int64
}

// Examine gathers the evidence of one server. It carries on without whatever the server refuses,
// but for INFO, and fails when the connection does.
func Examine(ctx context.Context, c *conn.Conn, options Options) (*diagnose.Evidence, error) {
	start := time.Now()
	s, err := attach(ctx, c)
	if err != nil {
		return nil, err
	}
	defer s.detach()
	s.clock = cmp.Or(options.Clock, s.clock)
	if err := s.observe(ctx, options); err != nil {
		return nil, err
	}
	if err := s.describe(ctx, options.Assume); err != nil {
		return nil, err
	}
	e := s.evidence
	if options.Budget <= 0 && !options.Full {
		e.Lack(diagnose.NeedKeys, "--budget 0 looks at no keys")
	} else if err := addKeyspace(ctx, s, options); err != nil {
		return nil, err
	}
	if last := len(e.Readings) - 1; last > 0 && e.Keyspace != nil && options.captures() {
		if err := s.capture(ctx, &e.Readings[last], options); err != nil {
			return nil, err
		}
	}
	e.Footprint.Hits, e.Footprint.Reclaimed = e.Footprint.Hits+s.observed.Hits, e.Footprint.Reclaimed+s.observed.Reclaimed
	e.Footprint.Commands += s.commands()
	e.Footprint.Seconds = time.Since(start).Seconds()
	return e, nil
}

// addKeyspace looks at the keys, on the replica if one is given.
func addKeyspace(ctx context.Context, primary *server, options Options) error {
	holder, e := primary, primary.evidence
	if options.KeysFrom != nil {
		var err error
		if holder, err = attachForKeys(ctx, options.KeysFrom, options.Assume); err != nil {
			return err
		}
		defer func() {
			e.Footprint.Commands += holder.commands()
			holder.detach()
		}()
		e.Notes = append(e.Notes, "The keys were read on the replica "+holder.evidence.Source.Name+".")
	}
	switch {
	case options.Full:
	case options.Routine:
		holder.sparing = &sparing{asked: askedForRoutine, everyTTL: true}
	case options.Sparing:
		holder.sparing = &sparing{asked: askedForReplay}
	}
	err := inspectKeys(ctx, holder, e, options)
	if holder.sparing != nil && e.Keyspace != nil {
		holder.sparing.dropBorrowed(e.Keyspace.Biggest)
	}
	return err
}
