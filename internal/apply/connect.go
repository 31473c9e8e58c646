package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
)

// groupsOf is empty for a plan that does not say which server it is for.
func groupsOf(server plan.Server) (groups []*group) {
	for _, n := range server.Nodes {
		if groups == nil || !server.Cluster {
			groups = append(groups, &group{})
		}
		g := groups[len(groups)-1]
		given := func(texts ...string) []string {
			return slices.DeleteFunc(texts, func(t string) bool { return t == "" })
		}
		g.IDs, g.Addresses = append(g.IDs, given(n.RunID, n.ReplicationID, n.ClusterID)...), append(g.Addresses, given(n.Address)...)
	}
	return groups
}

func (r *run) disconnect() {
	for _, g := range r.groups {
		g.close()
	}
}

// connect finds each group's primaries: through the servers that the user named, and else at the
// addresses that the group is known to have had. It never falls back on a default address.
func (r *run) connect(ctx context.Context) error {
	r.disconnect()
	adopt := len(r.groups) == 0
	var failure error
	for i, target := range r.Servers {
		err := r.enter(ctx, target, true, func(ids []string) *group {
			at := slices.IndexFunc(r.groups, func(g *group) bool { return g.knows(ids) })
			switch {
			case at >= 0:
				return r.groups[at]
			case adopt:
				r.groups = append(r.groups, &group{})
				return r.groups[len(r.groups)-1]
			case r.Restarted && !r.connected && len(r.Servers) == len(r.groups):
				r.groups[i].IDs = nil
				return r.groups[i]
			}
			return nil
		})
		// Once work has begun, the server that was named may be the one that failed.
		if err != nil && !r.connected && (r.journal == nil || !mayPass(err)) {
			return err
		}
		failure = cmp.Or(failure, err)
	}
	for _, g := range r.groups {
		for _, address := range g.Addresses {
			if g.primaries != nil {
				break
			}
			target, err := conn.Parse(address, r.Login)
			if err == nil {
				err = r.enter(ctx, target, false, func(ids []string) *group {
					if g.knows(ids) {
						return g
					}
					return nil
				})
			}
			failure = cmp.Or(failure, err)
		}
	}
	if len(r.groups) == 0 || slices.ContainsFunc(r.groups, func(g *group) bool { return g.primaries == nil }) {
		return cmp.Or(failure, fmt.Errorf("the plan was made from %s, which does not say where the server is; name the server after the plan", r.plan.Server.Name))
	}
	r.connected = true
	if err := r.awaitHandover(ctx); mayPass(err) {
		return r.connect(ctx)
	} else if err != nil {
		return err
	}
	return r.remember()
}

// enter connects to one server, and through it to the group that choose gives for its ids.
func (r *run) enter(ctx context.Context, target conn.Target, named bool, choose func(ids []string) *group) error {
	var member *node
	var err error
	viaSentinel := named && r.Sentinel.Master != ""
	if !viaSentinel {
		if member, err = dial(ctx, target); err != nil {
			return err
		}
		if viaSentinel = cmp.Or(member.info["redis_mode"], member.info["server_mode"]) == "sentinel"; viaSentinel {
			member.close()
		}
	}
	if viaSentinel {
		r.watched = true
		if target, err = fleet.MasterOf(ctx, target, r.Sentinel); err == nil {
			member, err = dial(ctx, target)
		}
		if err != nil {
			return err
		}
	}
	view, err := viewOf(member)
	ids := member.ids()
	for _, n := range view {
		ids = append(ids, n.ID)
	}
	var g *group
	if err == nil {
		if g = choose(ids); g == nil {
			err = fmt.Errorf("%s: %w", target, ErrOtherServer)
		}
	}
	if err != nil || g.primaries != nil {
		member.close()
		return err
	}
	if err = g.enter(ctx, member, view); err == nil && len(g.IDs) == 0 {
		g.learn()
	}
	return err
}

// remember journals where the groups are, so that a later run finds them after a failover.
func (r *run) remember() error {
	changed := false
	for _, g := range r.groups {
		changed = g.learn() || changed
	}
	if !changed || r.journal == nil || r.readOnly {
		return nil
	}
	return r.journal.note(groupsRecord, r.identities())
}

func (r *run) identities() (all []identity) {
	for _, g := range r.groups {
		all = append(all, g.identity)
	}
	return all
}

// persist does the work, and after a lost connection or a failover connects again and does it again.
// The work must take up where it left off.
func (r *run) persist(ctx context.Context, work func() error) error {
	var since time.Time
	for err, calls := work(), r.progressed; ; {
		if err == nil || !mayPass(err) && (since.IsZero() || !errors.Is(err, ErrOtherServer)) {
			return err
		}
		if since.IsZero() || r.progressed > calls {
			since, calls = time.Now(), r.progressed
			r.Say(fmt.Sprintf("Looking for the primary again (%v).", err))
		} else if time.Since(since) > r.Reconnect {
			return err
		}
		if err := sleep(ctx, min(20*time.Millisecond+time.Since(since)/4, time.Second)); err != nil {
			return err
		}
		if err = r.connect(ctx); err == nil {
			err = work()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (r *run) primaries() (all []*node) {
	for _, g := range r.groups {
		all = append(all, g.primaries...)
	}
	return all
}

func (r *run) refreshAll() error {
	for _, n := range r.primaries() {
		if err := n.refreshPrimary(); err != nil {
			return err
		}
	}
	return nil
}
