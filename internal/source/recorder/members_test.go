package recorder

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func userKey(i int) []any { return []any{"SET", fmt.Sprint("user:", i), "name"} }

func TestAClusterIsFollowedThroughFailovers(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		clock := redistest.NewClock(t)
		cluster := build.On(clock).StartCluster(t, redistest.ClusterShape{Shards: 3, Replicated: true}, "--repl-ping-replica-period", "3600", "--repl-timeout", "7200")
		cluster.Load(900, userKey)
		cluster.AwaitReplicas()
		named := cluster.Primaries[0]
		n := newNight(t, clock, 80)
		takeOver := func(heir, witness *redistest.Server) {
			heir.Do("CLUSTER", "FAILOVER", "TAKEOVER")
			clock.Flow(func() {
				redistest.Eventually(t, "the cluster has heard", func() bool {
					nodes, _ := witness.Do("CLUSTER", "NODES").Text()
					_, line, _ := strings.Cut(nodes, heir.NodeID()+" "+heir.Addr)
					line, _, _ = strings.Cut(line, "\n")
					return strings.Contains(line, "master")
				})
			})
		}
		n.script = map[int]func(){
			20: func() { takeOver(cluster.Replicas[1], named) },
			// The only node that the user named is lost for good.
			40: named.Kill,
			50: func() { takeOver(cluster.Replicas[0], cluster.Primaries[2]) },
		}
		n.watch(named)
		if failovers := n.logged(2, diagnose.EventFailover); failovers[0].Node != cluster.Replicas[1].Addr || failovers[1].Node != cluster.Replicas[0].Addr {
			t.Errorf("the failovers are %v", failovers)
		}
		n.logged(0, Resharding)
		for _, at := range []string{"+10s", "+35s", ""} {
			reading := n.reading(at)
			if k := reading.Total().Keyspace; len(reading.Nodes) != 3 || reading.Lacks() != "" || reading.Unrelated || k == nil || k.Keys.Value != 900 {
				t.Errorf("at %q: %d nodes, lacking %q, with the keys %v", at, len(reading.Nodes), reading.Lacks(), k)
			}
		}
		if heir := n.reading("").Node(cluster.Replicas[0].Addr); heir == nil || heir.Readings.Seconds() < 79 {
			t.Error("the heir does not go on with its shard's readings")
		}
		wantText(t, n.reading("+46s").Missed(), named.Addr)
		var summed int
		for _, r := range n.reading("").Total().Readings {
			if r.Capture != nil && len(r.Capture.Families) > 0 && r.Capture.Families[0].Keys.Value == 900 {
				summed++
			}
		}
		if summed < 2 {
			t.Errorf("the families add up at %d readings", summed)
		}
	})
}

func TestANewShardIsFollowed(t *testing.T) {
	redistest.Slow(t)
	clock := redistest.NewClock(t)
	build := redistest.Builds(t)[0].On(clock)
	cluster := build.StartCluster(t, redistest.ClusterShape{Shards: 2})
	from, joiner := cluster.Owner("{a}"), build.Start(t, "--cluster-enabled", "yes")
	fill(from, 100, "{a}:%d", 100)
	cluster.Load(400, userKey)
	n := newNight(t, clock, 60)
	n.script = map[int]func(){10: func() {
		from.Do("CLUSTER", "MEET", "127.0.0.1", joiner.Port)
		clock.Flow(func() {
			redistest.Eventually(t, "it has joined", func() bool {
				info, _ := joiner.Do("CLUSTER", "INFO").Text()
				nodes, _ := from.Do("CLUSTER", "NODES").Text()
				return strings.Contains(info, "cluster_state:ok") && strings.Contains(nodes, joiner.NodeID())
			})
		})
		slot := keyslot.Of("{a}")
		joiner.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.NodeID())
		from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", joiner.NodeID())
		keys, _ := from.Do("CLUSTER", "GETKEYSINSLOT", slot, 1000).Slice()
		from.Do(append([]any{"MIGRATE", "127.0.0.1", joiner.Port, "", 0, 60000, "KEYS"}, keys...)...)
		joiner.Do("CLUSTER", "SETSLOT", slot, "NODE", joiner.NodeID())
		from.Do("CLUSTER", "SETSLOT", slot, "NODE", joiner.NodeID())
	}}
	n.watch(from)
	wantText(t, fmt.Sprint(n.logged(2, Resharding)), joiner.Addr+" resharding serves 1 slot, where it had 0")
	before, after := n.reading("+5s"), n.reading("")
	if len(before.Nodes) != 2 || len(after.Nodes) != 3 || after.Lacks() != "" || after.Total().Keyspace.Keys.Value != 500 {
		t.Errorf("%d nodes and then %d, lacking %q, with %d keys", len(before.Nodes), len(after.Nodes), after.Lacks(), after.Total().Keyspace.Keys.Value)
	}
	wantText(t, strings.Join(after.Total().Notes, " "), "Slots moved")
	if sum := after.Total().Readings; sum.Seconds() < 59 || sum[0].Keys.Value != 500 {
		t.Errorf("the sum covers %v s, from %d keys", sum.Seconds(), sum[0].Keys.Value)
	}
}

func TestASentinelsNewMasterIsFollowed(t *testing.T) {
	redistest.Slow(t)
	build := redistest.Builds(t)[0]
	primary := build.Start(t)
	fill(primary, 100, "order:%d", 100)
	replica := primary.StartReplica()
	sentinel := build.StartSentinel(t, "orders", primary)
	// The servers keep the host's time, and only the recorder's is virtual.
	n := newNight(t, redistest.NewClock(t), 30)
	n.fleet.Master = "orders"
	n.script = map[int]func(){
		5: func() {
			redistest.Eventually(t, "the failover starts", func() bool { return sentinel.Client.Do(t.Context(), "SENTINEL", "FAILOVER", "orders").Err() == nil })
			redistest.Eventually(t, "the replica is named", func() bool {
				return strings.Contains(fmt.Sprint(sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "orders").Val()), fmt.Sprint(replica.Port))
			})
			primary.Kill()
		},
		15: sentinel.Kill,
	}
	n.watch(sentinel)
	reading := n.reading("")
	if e := reading.Nodes[0]; len(reading.Nodes) != 1 || e.Source.Name != replica.Addr || e.Readings.Seconds() < 29 || e.Keyspace.Keys.Value != 100 {
		t.Errorf("the recording ends with %s, after %s", e.Source.Name, time.Duration(e.Readings.Seconds())*time.Second)
	}
	// Losing the Sentinel loses no reading of its master.
	n.logged(1, Unreachable)
}
