package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// burstTime is how long one round trip may take beyond the network's share. It is about the longest
	// that another client waits for us.
	burstTime = 350 * time.Microsecond
	// restShare is the least time that the server is left alone, as a share of the time that it works for us.
	restShare = 0.15
	mostBurst = 1000
)

// pace sizes each burst by what the last few of its kind cost, and rests between them.
type pace struct {
	// costs holds the latest times for one item, by kind of work.
	costs map[string][]time.Duration
	owed  time.Duration
	ended time.Time
}

func (p *pace) size(kind string) int {
	const first, fewest = 16, 32
	costs := p.costs[kind]
	if len(costs) == 0 {
		return first
	}
	// Waiting for other clients, or for a processor, only ever adds to a time.
	ideal := float64(burstTime) / float64(max(slices.Min(costs), 1))
	// On a busy server every burst waits its turn, and one key at a time would never end.
	return int(min(max(ideal, min(6*ideal, fewest), 1), mostBurst, float64(first*int(1)<<len(costs))))
}

func (p *pace) spent(kind string, items int, took time.Duration) {
	const remembered = 8
	if p.costs == nil {
		p.costs = map[string][]time.Duration{}
	}
	// The odd items at the end of a step say little.
	if costs := p.costs[kind]; items*2 >= p.size(kind) || took > burstTime {
		p.costs[kind] = append(costs[max(len(costs)-remembered+1, 0):], took/time.Duration(items))
	}
	idle := time.Since(p.ended) - took
	if p.owed = max(p.owed-idle, 0) + time.Duration(restShare*float64(min(took, 10*burstTime))); p.owed > time.Millisecond {
		time.Sleep(p.owed)
		p.owed = 0
	}
	p.ended = time.Now()
}

// awaitHealth returns once the nodes are fit for more work, with their figures fresh.
func (r *run) awaitHealth(ctx context.Context, nodes ...*node) error {
	for _, n := range nodes {
		for said := ""; ; {
			if err := ctx.Err(); err != nil {
				return err
			}
			trouble, err := r.troubleOf(n)
			if err != nil {
				return err
			}
			if trouble == "" {
				break
			}
			if trouble != said {
				r.Say(fmt.Sprintf("Paused: %s %s.", n.target, trouble))
			}
			said = trouble
			if err := sleep(ctx, 100*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) troubleOf(n *node) (string, error) {
	const fresh = 20 * time.Millisecond
	if time.Since(n.readAt) > fresh {
		if err := n.refreshPrimary(); err != nil {
			return "", err
		}
	}
	if n.info.Int("rdb_bgsave_in_progress")+n.info.Int("aof_rewrite_in_progress") > 0 {
		// Each page that changes meanwhile is copied.
		return "is saving", nil
	}
	if slow, err := r.isSlow(n); slow || err != nil {
		return "takes over " + units.Duration(r.MaxLatency) + " to answer (--max-latency)", err
	}
	if lags, err := r.lags(n); lags || err != nil {
		return "has a replica that is over " + units.Duration(r.MaxLag) + " behind (--max-lag)", err
	}
	return "", nil
}

// isSlow looks again after a slow call, since one can be our own host's doing.
func (r *run) isSlow(n *node) (bool, error) {
	const probes = 5
	if r.MaxLatency == 0 || n.slowest <= r.MaxLatency {
		return false, nil
	}
	n.slowest = 0
	for range probes {
		time.Sleep(10 * time.Millisecond)
		if err := n.refreshPrimary(); err != nil || n.slowest > r.MaxLatency {
			return true, err
		}
	}
	return false, nil
}

func (r *run) lags(n *node) (bool, error) {
	const every = 200 * time.Millisecond
	replicas := n.replicas()
	if r.MaxLag == 0 || len(replicas) == 0 {
		return false, nil
	}
	for _, replica := range replicas {
		// A replica reports once a second.
		if replica["state"] != "online" || time.Duration(replica.Int("lag")-1)*time.Second > r.MaxLag {
			return true, nil
		}
	}
	if time.Since(n.replicatedAt) < every {
		return false, nil
	}
	caughtUp, err := r.awaitReplicas(n)
	if caughtUp {
		n.replicatedAt = time.Now()
	}
	return !caughtUp, err
}

// awaitReplicas reports whether the replicas get all of our changes in time. Without WAIT, only INFO can tell.
func (r *run) awaitReplicas(n *node) (bool, error) {
	patience, slowest, replicas := r.MaxLag, n.slowest, len(n.replicas())
	if timeout := n.client.Options().ReadTimeout; patience == 0 || patience > timeout/2 {
		patience = timeout / 2
	}
	have, err := n.do("WAIT", replicas, max(patience.Milliseconds(), 1)).Int()
	n.slowest = slowest
	if mayPass(err) {
		return false, err
	}
	refused := codeOf(err) != ""
	return refused || have >= replicas, nil
}

// keepRate holds the work to --rate keys a second.
func (r *run) keepRate(ctx context.Context, keys int, began time.Time) error {
	if r.Rate <= 0 {
		return nil
	}
	return sleep(ctx, time.Duration(keys)*time.Second/time.Duration(r.Rate)-time.Since(began))
}
