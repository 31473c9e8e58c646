package rmemdiag

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func loadStreams(s *redistest.Server, streams, entries int) {
	s.Load(streams*entries, func(i int) []any {
		return []any{"XADD", fmt.Sprint("inbox:", i%streams), fmt.Sprint(1_700_000_000_000+37*(i/streams), "-0"), "kind", "click", "body", strings.Repeat("x", 20+i%61)}
	})
}

func evidenceOf(t *testing.T, s *Source) *diagnose.Evidence {
	t.Helper()
	report, err := Keys(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return report.Evidence
}

func TestALoadGivesBackTheRoomOfARunningServer(t *testing.T) {
	redistest.Slow(t)
	cases := map[string]func(*redistest.Server){
		"short streams": func(s *redistest.Server) { loadStreams(s, 600, 3) },
		"pending entries": func(s *redistest.Server) {
			loadStreams(s, 10, 2000)
			for i := range 10 {
				s.Do("XGROUP", "CREATE", fmt.Sprint("inbox:", i), "workers", "0")
				s.Do("XREADGROUP", "GROUP", "workers", "one", "COUNT", 1000, "STREAMS", fmt.Sprint("inbox:", i), ">")
			}
		},
		"growing sets": func(s *redistest.Server) {
			s.Load(100*300, func(i int) []any { return []any{"SADD", fmt.Sprint("seen:", i%100), fmt.Sprint("member-", i)} })
		},
	}
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		targets := newerBuilds(t, build)
		if len(targets) == 0 {
			t.Skip("no other release among the servers can load this one's dumps")
		}
		for name, load := range cases {
			t.Run(name, func(t *testing.T) {
				server := build.Start(t)
				load(server)
				actual, quantum := loadedBytes(t, targets[0], server.Save())
				for _, members := range []bool{false, true} {
					e := evidenceOf(t, opened(t, server, snapshotOf(t, opened(t, server, server.URL(), WithReadMembers(members)))))
					r, err := e.Reload("version="+targets[0].Name(), fmt.Sprint("allocator-quantum=", quantum))
					if err != nil {
						t.Fatal(err)
					}
					saved := e.Keyspace.Bytes.Value - actual
					off := float64(saved-r.Saved.Value) / float64(actual)
					t.Logf("members %v: %+.1f%% off, called rough: %v", members, 100*off, r.Rough)
					if math.Abs(off) > 0.03 && (members || !r.Rough || saved < r.Saved.Low) {
						t.Errorf("members %v: saves %+v, in truth %d; called rough: %v", members, r.Saved, saved, r.Rough)
					}
					if name == "short streams" && slices.ContainsFunc(e.Savings(), func(s diagnose.Saving) bool { return s.Bytes.Value > saved/2 }) {
						t.Errorf("a restart's gain is listed among the savings: %+v", e.Savings())
					}
				}
			})
		}
	})
}

func TestShortStreamsAreSizedBeforeAndAfterALoad(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		for _, reload := range []bool{false, true} {
			// Without histograms, the ledger must leave their room to the keys.
			server := build.Start(t, map[bool][]string{true: {"--latency-tracking", "no"}}[build.AtLeast(7, 0)]...)
			// After a reload on Redis 8.8 the total can be about 80 KB high, for no known reason, so the streams must outweigh that.
			if loadStreams(server, 8000, 3); reload {
				server.Do("DEBUG", "RELOAD")
			}
			e := evidenceOf(t, opened(t, server, server.URL()))
			if charged := diagnose.NewLedger(e).Bytes(diagnose.RowCommandStats); charged != 0 {
				t.Errorf("%d bytes are charged for histograms that the server does not keep", charged)
			}
			got, actual := e.Keyspace.Bytes, server.Flush()
			if math.Abs(float64(got.Value-actual)) > 0.05*float64(actual) {
				t.Errorf("reloaded %v: the streams take %+v, in truth %d", reload, got, actual)
			}
		}
	})
}
