package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
)

// awaitHandover waits while a former replica is a primary too. In a failover the old primary is the last
// to be told, and all that it takes until then is lost. It fails with errMoved once that one steps down.
func (r *run) awaitHandover(ctx context.Context) error {
	// A Sentinel takes about ten seconds to turn the old primary into a replica.
	const longest = 30 * time.Second
	for _, g := range r.groups {
		if r.watched || r.Restarted || g.slots != nil {
			continue
		}
		n := g.primaries[0]
		other, split := r.successorOf(ctx, g)
		if split {
			r.Say(fmt.Sprintf("Paused: %s was a replica of %s, and both are now primaries. In a failover, one is about to step down.", other, n.target))
		}
		for began := time.Now(); split && time.Since(began) < min(longest, r.Reconnect); other, split = r.successorOf(ctx, g) {
			if err := sleep(ctx, 250*time.Millisecond); err != nil {
				return err
			}
			if err := n.refreshPrimary(); err != nil {
				return err
			}
		}
		// A replica that was set free on purpose looks the same, and is nobody's to change.
		switch {
		case !split:
		case len(r.Servers) == 0:
			return fmt.Errorf("%s and its former replica %s are both primaries; name the one that the application uses after the plan", n.target, other)
		default:
			r.Say(fmt.Sprintf("Neither has stepped down. Going on with %s, which you named.", n.target))
			g.detached = append(g.detached, other.URL())
		}
	}
	return nil
}

// successorOf looks among a group's former members for a primary that has carried on from the present one's history.
func (r *run) successorOf(ctx context.Context, g *group) (conn.Target, bool) {
	n := g.primaries[0]
	present := append([]string{n.target.URL()}, g.detached...)
	for _, replica := range g.replicasOf(n) {
		present = append(present, replica.URL())
	}
	for _, address := range g.Addresses {
		target, err := conn.Parse(address, r.Login)
		if err != nil || slices.Contains(present, address) {
			continue
		}
		if other, err := dial(ctx, target); err == nil {
			if other.close(); other.isPrimary() && other.info["master_replid2"] == n.info["master_replid"] {
				return target, true
			}
		}
	}
	return conn.Target{}, false
}
