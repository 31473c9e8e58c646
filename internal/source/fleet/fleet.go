// Package fleet finds the servers behind some addresses (a cluster's primaries, a Sentinel's
// master, or just those named) and examines them side by side.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
)

// maxParallel bounds the servers that are examined at once, and with that our memory and sockets.
const maxParallel = 16

// Options say which servers to examine.
type Options struct {
	// PreferReplica looks at the keys on a replica, where one is in step with its primary.
	PreferReplica bool
	// OneNode examines only the cluster nodes that were named.
	OneNode bool

	// Master says that the addresses are Sentinels, and names the master to ask them for.
	Master string
	// SentinelUser and SentinelPassword log in to the Sentinels, where those differ from the servers'.
	SentinelUser, SentinelPassword string
}

// Servers is the servers behind some addresses, as a source. It keeps its connections between readings,
// and finds the servers anew for each, so that it follows restarts, failovers and resharding.
type Servers struct {
	targets []conn.Target
	options Options
	pool    pool
	// opened is what Open found, until the first reading.
	opened *plan
}

// Open connects, and fails when no address leads to a server.
func Open(ctx context.Context, targets []conn.Target, options Options) (*Servers, error) {
	f := &Servers{targets: targets, options: options}
	f.opened = discover(ctx, &f.pool, targets, options)
	if err := f.opened.failure(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close ends every connection.
func (f *Servers) Close() { f.pool.close() }

// plan spares the servers a second discovery when the first reading follows Open at once.
func (f *Servers) plan(ctx context.Context) *plan {
	const fresh = time.Second
	if opened := f.opened; opened != nil {
		if f.opened = nil; time.Since(opened.made) < fresh {
			return opened
		}
		f.pool.release()
	}
	return discover(ctx, &f.pool, f.targets, f.options)
}

// Examine returns the evidence of each server, in which one that failed is marked Unreachable. It
// returns an error when none could be examined.
func (f *Servers) Examine(ctx context.Context, request source.Request) (source.Reading, error) {
	found := f.plan(ctx)
	defer f.pool.release()
	defer runtime.KeepAlive(ballast())

	shares := share(request, len(found.shards))
	nodes := make([]*diagnose.Evidence, len(found.shards))
	inParallel(found.shards, func(i int, s *shard) { nodes[i] = s.examine(ctx, shares[i], f.options) })
	if err := found.failure(ctx); err != nil {
		return source.Reading{}, err
	}
	for _, node := range nodes {
		if node.Unreachable == "" {
			node.Notes = append(node.Notes, found.notes...)
			break
		}
	}
	return source.Reading{Nodes: nodes, Unrelated: found.unrelated(), Listable: true}, nil
}

// Each hands visit every key that passes the filter, one call at a time and in no order. When a
// server fails it lists the keys of the others, and then returns an error.
func (f *Servers) Each(ctx context.Context, request source.Request, filter source.Filter, visit source.Visit) (notes []string, err error) {
	found := f.plan(ctx)
	defer f.pool.release()
	defer runtime.KeepAlive(ballast())

	if len(f.targets) > 0 && f.targets[0].DB != 0 && !filter.DB.Known {
		filter.DB = diagnose.Known(f.targets[0].DB)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var turn sync.Mutex
	var visitErr error
	inTurn := func(name []byte, key *diagnose.Key) error {
		turn.Lock()
		defer turn.Unlock()
		if visitErr == nil {
			if visitErr = visit(name, key); visitErr != nil {
				stop()
			}
		}
		return visitErr
	}
	shares := share(request, len(found.shards))
	inParallel(found.shards, func(i int, s *shard) { s.each(ctx, shares[i], f.options, filter, inTurn) })
	if visitErr != nil {
		return nil, visitErr
	}
	if err := found.failure(ctx); err != nil {
		return nil, err
	}
	notes = found.notes
	for _, s := range found.shards {
		notes = append(notes, s.notes...)
	}
	if failed := found.failed(); len(failed) > 0 {
		return notes, fmt.Errorf("the list lacks the keys of %d of %d nodes: %w", len(failed), len(found.shards), failed[0].failure)
	}
	return notes, nil
}

func inParallel[T any](items []T, do func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i, item := range items {
		group.Go(func() error {
			do(i, item)
			return nil
		})
	}
	_ = group.Wait()
}

// share gives each server its part of the run. Servers that wait their turn split the budget.
func share(request source.Request, servers int) []live.Options {
	whole := request.Sampling
	part := live.Options{
		Budget: whole.Budget, Full: whole.Full, Sparing: whole.Sparing, Routine: whole.Routine, Observe: whole.Observe, Seed: whole.Seed, WantAllNames: whole.WantAllNames, WantMoreKeys: whole.WantMoreKeys,
		Status: whole.Status, Assume: request.Assume, Patterns: request.Patterns, Part: request.Part, LoneHashes: whole.Savings, Claims: request.Claims, Shards: servers, ReadMembers: whole.ReadMembers,
	}
	if turns := (servers + maxParallel - 1) / maxParallel; turns > 1 && whole.Budget > 0 {
		part.Budget = max(whole.Budget/time.Duration(turns), 1)
	}
	shares := slices.Repeat([]live.Options{part}, servers)
	if request.Progress == nil {
		return shares
	}
	var turn sync.Mutex
	latest := make([]live.Progress, servers)
	for i := range shares {
		shares[i].Progress = func(progress live.Progress) {
			turn.Lock()
			defer turn.Unlock()
			latest[i] = progress
			sum := source.Progress{Step: progress.Step}
			for _, one := range latest {
				sum.Done, sum.Total = sum.Done+one.Done, sum.Total+one.Total
			}
			request.Progress(sum)
		}
	}
	return shares
}

func (p *plan) failed() []*shard {
	return slices.DeleteFunc(slices.Clone(p.shards), func(s *shard) bool { return s.failure == nil })
}

// failure returns an error when the run has nothing to show.
func (p *plan) failure(ctx context.Context) error {
	switch failed := p.failed(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(p.shards) == 0:
		return errors.New("no server was named")
	case len(failed) < len(p.shards):
		return nil
	case len(failed) == 1:
		return failed[0].failure
	default:
		return fmt.Errorf("none of the %d nodes could be examined: %w", len(failed), failed[0].failure)
	}
}

// ballast makes garbage collections rare while it is held, and is itself never touched. With a small heap
// they come many times a second, and each takes every idle core from a server on the same host.
func ballast() []byte { return make([]byte, 9<<20) }
