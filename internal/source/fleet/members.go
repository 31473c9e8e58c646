package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/cluster"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
)

// Members is the servers that hold the data at one time, for a caller that keeps its own connections.
type Members struct {
	// Named are the addresses that the user gave.
	Named     []string
	Servers   []Member
	Unrelated bool
	// Fixed is set when no cluster or Sentinel could name other servers later.
	Fixed bool

	// peers holds, for each address that has led to a cluster, that cluster's nodes.
	peers map[int][]conn.Target
	// sentinels is set once a Sentinel has named a server.
	sentinels bool
}

// Member is one of them. Its methods may be called concurrently.
type Member struct {
	Source diagnose.Source
	Shard  diagnose.Shard
	Slots  cluster.Slots

	shard   *shard
	options Options
	servers int
}

// Members finds the servers as they are now. Given those that it found before, it asks another node of
// a cluster when the one that was named has gone, and fails rather than leave out some of them.
func (f *Servers) Members(ctx context.Context, before *Members) (*Members, error) {
	defer f.pool.release()
	found, now := f.plan(ctx), &Members{Fixed: true, peers: map[int][]conn.Target{}}
	if before != nil {
		var err error
		if found, err = f.workAround(ctx, found, before); err != nil {
			return nil, err
		}
	}
	if err := found.failure(ctx); err != nil {
		return nil, err
	}
	now.Unrelated = found.unrelated()
	for i, s := range found.seeds {
		now.Named, now.sentinels = append(now.Named, f.targets[i].String()), now.sentinels || s.sentinel != nil
		for _, node := range s.cluster {
			if !node.Failed && node.Host != "" {
				now.peers[i] = append(now.peers[i], s.targetOf(node))
			}
		}
	}
	for _, s := range found.shards {
		m := Member{Source: s.seed.identify(diagnose.Source{Cluster: s.seed.cluster != nil}, s.target), shard: s, options: f.options, servers: len(found.shards)}
		if s.name != "" {
			m.Source.Name, m.Source.ClientArgs = s.name, nil
		}
		if node := cmp.Or(s.member, s.seed.ownView.OwnShard()); node != nil {
			m.Shard, m.Slots = diagnose.Shard{ID: node.ID, Slots: len(node.Slots)}, node.Slots
		}
		now.Servers = append(now.Servers, m)
		now.Fixed = now.Fixed && s.seed.failure == nil && !s.seed.inCluster() && s.seed.sentinel == nil
	}
	return now, nil
}

// workAround finds the servers through another node of each cluster whose named one has failed.
func (f *Servers) workAround(ctx context.Context, found *plan, before *Members) (*plan, error) {
	targets, changed := slices.Clone(f.targets), false
	for i, s := range found.seeds {
		if s.failure == nil || len(before.peers[i]) == 0 {
			continue
		}
		answers := slices.IndexFunc(before.peers[i], func(peer conn.Target) bool {
			other := &seed{pool: &f.pool, target: peer}
			return peer.String() != s.target.String() && other.probe(ctx, f.options) == nil
		})
		if answers < 0 {
			return nil, s.failure
		}
		targets[i], changed = before.peers[i][answers], true
	}
	if changed {
		f.pool.release()
		found = discover(ctx, &f.pool, targets, f.options)
	}
	for _, s := range found.shards {
		if s.seed.failure != nil && (before.sentinels || changed && !slices.Contains(before.Named, s.target.String())) {
			return nil, s.seed.failure
		}
	}
	return found, nil
}

// Dial opens a connection of the caller's own.
func (m Member) Dial(ctx context.Context) (*conn.Conn, error) {
	s := m.shard
	if s.name != "" {
		return nil, s.failure
	}
	c, err := conn.Dial(ctx, s.target)
	// Through a tunnel, only the address that was given works.
	if err != nil && s.member != nil && s.member.Myself && s.seed.target.String() != s.target.String() {
		return conn.Dial(ctx, s.seed.target)
	}
	return c, err
}

// Unreachable is the evidence of a member that has failed.
func (m Member) Unreachable(err error) *diagnose.Evidence {
	return &diagnose.Evidence{Source: m.Source, Unreachable: reason(err)}
}

// Examine looks at the member as Servers.Examine would, over connections that it closes again.
func (m Member) Examine(ctx context.Context, request source.Request, clock live.Clock) *diagnose.Evidence {
	c, err := m.Dial(ctx)
	if err != nil {
		return m.Unreachable(err)
	}
	defer c.Close()
	own, through := *m.shard, *m.shard.seed
	through.conn, through.pool, through.sentinel = c, &pool{idle: map[string]*conn.Conn{own.target.String(): c}}, nil
	defer through.pool.close()
	own.seed, own.failure, own.notes = &through, nil, slices.Clip(own.notes)
	options := share(request, 1)[0]
	// A look that comes again and again takes the sample of one shard in six: half the keys, time and memory.
	options.Shards, options.Clock = max(m.servers, 6), clock
	return own.examine(ctx, options, m.options)
}
