package live

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// linkDelay is long enough for dozens of cursors.
const linkDelay = 12 * time.Millisecond

func dialSlowly(t testing.TB, s *redistest.Server) *conn.Conn {
	return dialTarget(t, conn.Target{Port: s.SlowLink(linkDelay)})
}

func wantEachKeyOnce(t *testing.T, s *redistest.Server, filter Filter, want int) {
	t.Helper()
	listed := map[string]int{}
	err := Each(t.Context(), dialSlowly(t, s), Options{}, filter, func(name []byte, _ *diagnose.Key) error {
		if listed[string(name)]++; listed[string(name)] > 1 {
			return fmt.Errorf("%s came twice", name)
		}
		return nil
	})
	if err != nil || len(listed) != want {
		t.Errorf("listed %d keys of %d that match %q: %v", len(listed), want, filter.Pattern, err)
	}
}

func TestSeveralCursorsGiveEachKeyOnce(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t)
		for _, keys := range []int{700, 3000, 20_000} {
			populate(s, keys, "user", 0)
			wantEachKeyOnce(t, s, Filter{}, keys)
		}
		wantEachKeyOnce(t, s, Filter{Pattern: "*7"}, 2000)
		// Deletions leave the table sparse.
		s.Load(16_000, func(i int) []any { return []any{"DEL", fmt.Sprint("user:", i)} })
		wantEachKeyOnce(t, s, Filter{}, 4000)
	})
}

func TestSeveralCursorsShareAClusterNode(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t, "--cluster-enabled", "yes")
		s.Load(16384, func(slot int) []any { return []any{"CLUSTER", "ADDSLOTS", slot} })
		redistest.Eventually(t, "the cluster is up", func() bool { return strings.Contains(s.Do("CLUSTER", "INFO").String(), "cluster_state:ok") })
		setMany(s, 8000, "{tag}:item:%d", 200)
		setMany(s, 24_000, "user:%d", 200)
		wantEachKeyOnce(t, s, Filter{}, 32_000)
		e := examineOn(t, dialSlowly(t, s), sampling)
		wantNear(t, "tagged keys", familyIn(t, e, "{tag}:item:*").Keys.Value, 8000, 0.1)
	})
}

func TestSlowLinkFindsAGiantInOnePassOfShortPages(t *testing.T) {
	redistest.Slow(t)
	s := startWithUsers(t, redistest.Builds(t)[0])
	s.Do("SETRANGE", "user:77777", 7<<20, "x")
	s.Do("CONFIG", "SET", "slowlog-log-slower-than", 0)
	s.Do("CONFIG", "SET", "slowlog-max-len", 1_000_000)
	e := examineOn(t, dialSlowly(t, s), sampling)
	if k := e.Keyspace; k.Biggest[0].Name != "user:77777" || familyIn(t, e, "user:*").Keys.Value != 150_000 {
		t.Errorf("the biggest of %+v keys is %s", k.Keys, k.Biggest[0].Name)
	}
	var asked int
	for _, call := range s.Client.SlowLogGet(t.Context(), 1_000_000).Val() {
		if call.Args[0] == "SCAN" && call.Args[2] == "COUNT" {
			count, _ := strconv.Atoi(call.Args[3])
			if asked += count; count > namesPerScan {
				t.Fatalf("sent %v", call.Args)
			}
		}
	}
	if asked > 200_000 {
		t.Errorf("asked for %d names, which is more than a sample and one pass", asked)
	}
}

func TestSlowLinkWeighsExpiredKeys(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t)
		setMany(s, 12_000, "session:%d", 100, "EX", 86400)
		setExpired(s, 4000, 2000)
		settle(t, s)
		before := s.InfoInt("used_memory")
		k := examineOn(t, dialSlowly(t, s), full).Keyspace
		if k.ExpiredKeys.Value != diagnose.Exactly(4000) || k.Keys != diagnose.Exactly(12_000) {
			t.Errorf("counted %+v expired keys and %+v others", k.ExpiredKeys.Value, k.Keys)
		}
		wantNear(t, "expired bytes", k.ExpiredBytes.Value.Value, before-s.InfoInt("used_memory"), 0.1)
	})
}

func TestFewExpiredKeysAreCountedWithoutGauges(t *testing.T) {
	redistest.Slow(t)
	s := redistest.Start(t)
	setMany(s, 100_000, "session:%d", 100, "EX", 86400)
	for name, connect := range map[string]func(testing.TB, *redistest.Server) *conn.Conn{"near": dial, "far": dialSlowly} {
		setExpired(s, 30, 100)
		s.Do("CONFIG", "RESETSTAT")
		k := examineOn(t, connect(t, s), full).Keyspace
		if sent := calls(s); k.ExpiredKeys.Value != diagnose.Exactly(30) || sent["info"] > 2*sent["scan"] {
			t.Errorf("%s: counted %+v expired keys, with %d INFOs for %d SCANs", name, k.ExpiredKeys.Value, sent["info"], sent["scan"])
		}
	}
}

func TestFlightsGrowUntilRepliesQueue(t *testing.T) {
	p := pacer{baseline: 100 * time.Millisecond}
	fly := func(took time.Duration) int {
		p.noteFlight(p.inFlight(), took)
		return p.inFlight()
	}
	if first := p.inFlight(); first != firstFlight || fly(p.baseline) != 2*first {
		t.Errorf("flights start at %d and go on to %d", first, p.inFlight())
	}
	for range 10 {
		fly(p.baseline)
	}
	if longest := p.inFlight(); longest != p.mostInFlight() || fly(10*p.baseline) >= longest {
		t.Errorf("flights grew to %d, and a late answer leaves them at %d", longest, p.inFlight())
	}
	scanning := pacer{baseline: p.baseline}
	for range 10 {
		scanning.noteFlight(scanning.inFlight()/2, p.baseline)
	}
	if scanning.inFlight() != scanning.mostInFlight() {
		t.Errorf("flights of SCANs alone stay at %d", scanning.inFlight())
	}
	if near := (pacer{baseline: 100 * time.Microsecond}); near.inFlight() != 1 {
		t.Errorf("a fast link has %d batches in flight", near.inFlight())
	}
}
