package recorder

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// subscribeAndStall connects a subscriber that never reads.
func subscribeAndStall(t testing.TB, server *redistest.Server, name string) net.Conn {
	client, err := net.Dial("tcp", server.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	_ = client.(*net.TCPConn).SetReadBuffer(4096)
	_, _ = fmt.Fprintf(client, "CLIENT SETNAME %s\r\nSUBSCRIBE news\r\n", name)
	redistest.Eventually(t, "it subscribes", func() bool { return server.InfoInt("pubsub_channels") == 1 })
	return client
}

// slowSubscriber scripts a buffer that takes the place of half of a cache, from the given second on.
func slowSubscriber(n *night, server *redistest.Server, from int) {
	server.Do("CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0")
	var client net.Conn
	message := strings.Repeat("y", 10_000)
	publish := func() {
		for range 5 {
			server.Load(100, func(int) []any { return []any{"PUBLISH", "news", message} })
		}
	}
	n.script = map[int]func(){
		from - 1: func() { client = subscribeAndStall(n.TB, server, "feed-reader") },
		from:     publish, from + 1: publish, from + 2: publish, from + 3: publish,
		from + 6: func() {
			_ = client.Close()
			redistest.Eventually(n.TB, "it has gone", func() bool { return server.InfoInt("pubsub_channels") == 0 })
		},
	}
}

var fullCache = []string{"--maxmemory", "24mb", "--maxmemory-policy", "allkeys-lru"}

func TestASubscriberThatHasGoneIsNamedWithWhatItCost(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t, fullCache...)
		fill(server, 4000, "page:%d", 4000)
		n := newNight(t, server.Clock, 120)
		slowSubscriber(n, server, 20)
		n.watch(server)
		evicted := server.InfoInt("evicted_keys")
		if evicted < 4000/3 {
			t.Fatalf("the buffer evicted only %d keys", evicted)
		}

		swelled := n.logged(1, diagnose.EventClientBuffers)[0]
		wantText(t, swelled.Text, "feed-reader")
		if swelled.At.Before(n.second(20).Add(-time.Second/2)) || swelled.At.After(n.second(22)) {
			t.Errorf("the buffer is said to have begun %s into the night", swelled.At.Sub(n.began))
		}
		report := n.check("")
		if len(report.Findings) == 0 || report.Status < diagnose.Warning {
			t.Fatalf("the status is %s, with %v", report.Status, report.Findings)
		}
		worst := report.Findings[0]
		wantText(t, worst.Title+" "+strings.Join(worst.Evidence, " "), "feed-reader", swelled.At.Format("15:04"), units.Count(evicted), "page:*")

		if before := n.check("+15s"); before.Status > diagnose.Info || before.Evidence.Keyspace.Keys.Value != 4000 {
			t.Errorf("before the incident: %d keys, and %v", before.Evidence.Keyspace.Keys.Value, before.Findings)
		}
		during := n.check("+25s")
		if clients := during.Evidence.Clients.Largest.Value; during.Finding("client-buffers") == nil || clients[0].Name != "feed-reader" {
			t.Errorf("during the incident: %v", during.Findings)
		}
	})
}

func TestEachTriggerCapturesWhatIsBehindIt(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t, "--maxmemory", "12mb")
		fill(server, 1000, "user:%d", 100)
		n := newNight(t, server.Clock, 14)
		n.script = map[int]func(){
			3: func() { server.Do("SETRANGE", "export:big", 3<<20, "x") },
			5: func() { server.Do("DEL", "export:big") },
			7: func() {
				if fill(server, 4000, "upload:%d", 4000) == 0 {
					t.Fatal("no write was refused")
				}
			},
			10: func() { server.Do("BGSAVE") },
		}
		n.watch(server)
		n.logged(2, diagnose.EventJump)
		n.logged(1, diagnose.EventRefusedWrites)
		n.logged(1, diagnose.EventFork)
		series := n.reading("").Nodes[0].Readings
		// The key was there for two seconds, between two rounds of looks.
		if c := series[series.Nearest(n.second(4))].Capture; c == nil || len(c.BigKeys) == 0 || c.BigKeys[0].Name != "export:big" {
			t.Errorf("the first jump has the capture %+v", c)
		}
		if c := series[series.Nearest(n.second(8))].Capture; c == nil || len(c.Families) == 0 || c.Families[0].Pattern != "upload:*" {
			t.Errorf("the refusals have the capture %+v", c)
		}
		if c := series[series.Nearest(n.second(11))].Capture; c == nil || len(c.Families) == 0 {
			t.Errorf("the fork has the capture %+v", c)
		}
	})
}

func TestARestartLeavesAGap(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t)
		fill(server, 300, "old:%d", 100)
		n := newNight(t, server.Clock, 60)
		n.script = map[int]func(){
			5:  func() { server.Do("CLIENT", "KILL", "TYPE", "normal") },
			10: server.Kill,
			30: func() { fill(server.Build.StartOn(t, server.Port), 200, "new:%d", 100) },
		}
		n.watch(server)
		// A connection that is only dropped loses no reading.
		n.logged(1, Unreachable)
		n.logged(1, diagnose.EventRestart)
		n.logged(1, diagnose.EventGap)
		e := n.reading("").Nodes[0]
		if gaps := recorded(e.Readings, diagnose.EventGap); len(gaps) != 1 || gaps[0].At.Sub(gaps[0].Before).Round(time.Second) != 21*time.Second {
			t.Errorf("the gaps are %+v", gaps)
		}
		if before := n.reading("+8s").Nodes[0]; e.Keyspace.Family("new:*") == nil || before.Keyspace.Family("old:*") == nil {
			t.Errorf("the families are %v, and were %v", e.Keyspace.Families, before.Keyspace.Families)
		}
		if _, err := n.tryReading("+20s"); err == nil || !strings.Contains(err.Error(), "is in a gap") {
			t.Errorf("a moment in the gap gives %v", err)
		}
	})
}

func TestAServerThatDiedKeepsItsLastFigures(t *testing.T) {
	server := redistest.StartVirtual(t)
	fill(server, 300, "job:%d", 100)
	n := newNight(t, server.Clock, 20)
	n.script = map[int]func(){10: server.Kill}
	n.watch(server)
	e := n.reading("").Nodes[0]
	if wantText(t, strings.Join(e.Notes, " "), "stopped answering"); e.Keyspace.Keys.Value != 300 {
		t.Errorf("%d keys", e.Keyspace.Keys.Value)
	}
	n.wantIncident("the server stopped answering", "had not come back")
	if n.status.Nodes[0].Now.Unreachable == "" {
		t.Error("the status does not show the server as down")
	}
}

func TestARecordingIsAddedTo(t *testing.T) {
	server := redistest.StartVirtual(t)
	n := newNight(t, server.Clock, 10)
	n.watch(server)
	first := n.began
	server.Clock.Jump(time.Hour)
	n.watch(server)
	n.logged(1, diagnose.EventGap)
	n.logged(0, diagnose.EventRestart)
	if series := n.reading("").Nodes[0].Readings; series[0].At.Sub(first).Abs() > time.Second || len(recorded(series, diagnose.EventGap)) != 1 {
		t.Errorf("the readings begin at %s, not %s, with the events %v", series[0].At, first, series.Events())
	}
}

func TestThinningKeepsAnOldIncident(t *testing.T) {
	redistest.Slow(t)
	server := redistest.StartVirtual(t, fullCache...)
	fill(server, 1200, "page:%d", 16000)
	n := newNight(t, server.Clock, 2400)
	n.MaxSize, n.jumps = 200<<10, true
	slowSubscriber(n, server, 100)
	var written, last int64
	n.each = func(int) {
		size := n.size()
		if written, last = written+max(size-last, 0), size; size > n.MaxSize {
			t.Fatalf("the file has grown to %d bytes", size)
		}
	}
	n.watch(server)
	if written < 4*n.MaxSize {
		t.Fatalf("only %d bytes were written, which needs little thinning", written)
	}
	report := n.check("")
	series := report.Evidence.Readings
	if swelled := recorded(series, diagnose.EventClientBuffers); len(swelled) != 1 || swelled[0].Client == nil || swelled[0].Client.Name != "feed-reader" || swelled[0].At.Sub(n.second(101)).Abs() > 2*time.Second {
		t.Errorf("the buffer is recorded as %+v", swelled)
	}
	if gaps := recorded(series, diagnose.EventGap); len(gaps) > 0 || series.Seconds() < 2399 {
		t.Errorf("the readings cover %v s, with the gaps %v", series.Seconds(), gaps)
	}
	if !slices.ContainsFunc(report.Findings, func(f diagnose.Finding) bool { return strings.Contains(fmt.Sprint(f.Title, f.Evidence), "feed-reader") }) {
		t.Errorf("no finding names the client: %v", report.Findings)
	}
}

func TestAnIdleServerIsSeenToHaveNoReads(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t)
		fill(server, 50, "page:%d", 3000)
		server.Load(100, func(i int) []any { return []any{"HSET", fmt.Sprint("user:", i), "name", "x"} })
		n := newNight(t, server.Clock, 40)
		n.watch(server)
		e, node := n.reading("").Nodes[0], n.status.Nodes[0]
		if server.InfoInt("keyspace_hits") == 0 || node.Hits+node.Misses > 0 || e.Lookups().HitRatio().Known || len(n.events) > 0 {
			t.Errorf("%d hits and %d misses, the counters %+v, and the events %v", node.Hits, node.Misses, e.Lookups(), n.events)
		}
	})
}

func TestOurOwnLookupsAreNotTheApplications(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t)
		fill(server, 1000, "page:%d", 100)
		n := newNight(t, server.Clock, 60)
		var reads int64
		n.each = func(second int) {
			// One read in five misses.
			for i := range 50 {
				server.Client.Get(t.Context(), fmt.Sprint("page:", (second*50+i)*7919%1250))
				reads++
			}
		}
		n.watch(server)
		node := n.status.Nodes[0]
		if counted := node.Hits + node.Misses; counted < reads*97/100 || counted > reads*103/100 || node.Misses < reads*17/100 || node.Misses > reads*23/100 {
			t.Errorf("%d hits and %d misses, of %d reads", node.Hits, node.Misses, reads)
		}
		if reuse := n.reading("").Nodes[0].Reuse; reuse == nil || reuse.Seconds < 50 || reuse.Families[0].Pattern != "page:*" {
			t.Errorf("the recording's measured reads are %+v", reuse)
		}
	})
}
