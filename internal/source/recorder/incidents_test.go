package recorder

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// wantIncident holds the worst finding of the night to be a past incident with these phrases.
func (n *night) wantIncident(phrases ...string) {
	n.Helper()
	report := n.check("")
	f := report.Finding("past-incident")
	if f == nil || f.Severity != diagnose.Warning {
		n.Fatalf("the findings are %v, after %v", report.Findings, report.History.Events)
	}
	text := f.Title + "\n" + strings.Join(f.Evidence, "\n")
	n.Log(text)
	wantText(n, text, phrases...)
}

func TestAGiantKeyThatHasGoneIsNamed(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		server := build.StartVirtual(t, "--maxmemory", "20mb", "--maxmemory-policy", "volatile-lru")
		server.Load(3000, func(i int) []any {
			return []any{"SET", fmt.Sprint("page:", i), strings.Repeat("x", 4000), "EX", 9000 + i}
		})
		n := newNight(t, server.Clock, 40)
		push := func() {
			server.Load(300, func(int) []any { return []any{"RPUSH", "report:tmp", strings.Repeat("x", 10_000)} })
		}
		n.script = map[int]func(){10: push, 13: push, 14: push, 15: push, 22: func() { server.Do("DEL", "report:tmp") }}
		n.watch(server)
		n.wantIncident("report:tmp filled the server", "The list report:tmp alone held", "of 3,000 keys", "page:* fell from")
	})
}

func TestAJobThatPushesAFullCacheOutIsNamed(t *testing.T) {
	server := redistest.StartVirtual(t, "--maxmemory", "12mb", "--maxmemory-policy", "allkeys-lru")
	fill(server, 4000, "page:%d", 4000)
	n := newNight(t, server.Clock, 70)
	n.each = func(second int) { fill(server, 5, fmt.Sprint("page:", 100+second, "%d"), 4000) }
	n.script = map[int]func(){
		30: func() { fill(server, 700, "import:1%d", 4000) },
		31: func() { fill(server, 700, "import:2%d", 4000) },
	}
	n.watch(server)
	n.wantIncident("import:* took the room", "page:* fell from")
}

func TestAFloodOfConnectionsIsNamed(t *testing.T) {
	server := redistest.StartVirtual(t, "--maxmemory", "12mb", "--maxmemory-policy", "allkeys-lru")
	fill(server, 2200, "page:%d", 4000)
	n := newNight(t, server.Clock, 30)
	var pool []net.Conn
	n.script = map[int]func(){
		10: func() {
			for range 300 {
				c, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Addr)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = fmt.Fprintf(c, "CLIENT SETNAME web-pool\r\nMULTI\r\nSET a %s\r\n", strings.Repeat("x", 20_000))
				_, _ = c.Read(make([]byte, 100))
				pool = append(pool, c)
			}
		},
		15: func() {
			for _, c := range pool {
				_ = c.Close()
			}
		},
	}
	n.watch(server)
	n.wantIncident("a flood of connections", "Connections rose from", "web-pool")
}

func TestAClimbThatEndsInARestartIsAnIncident(t *testing.T) {
	for _, climbs := range []bool{true, false} {
		server := redistest.StartVirtual(t)
		fill(server, 1000, "page:%d", 1000)
		n := newNight(t, server.Clock, 80)
		n.each = func(second int) {
			// One that has been level for a while was not brought down by the climb.
			if from := map[bool]int{true: 54, false: 10}[climbs]; second >= from && second < from+6 {
				fill(server, 600, fmt.Sprint("export:", second, "%d"), 4000)
			}
		}
		n.script = map[int]func(){60: server.Kill, 65: func() { server.Build.StartOn(t, server.Port) }}
		if n.watch(server); climbs {
			n.wantIncident("went down as memory climbed", "export:* grew from 0 B", "cannot say whether")
		} else if f := n.check("").Finding("past-incident"); f != nil {
			t.Errorf("a plain restart gives %v", f)
		}
	}
}

func TestTheFirstSecondsRaiseNoAlarm(t *testing.T) {
	server := redistest.StartVirtual(t, "--maxmemory", "40mb")
	fill(server, 1000, "page:%d", 1000)
	n := newNight(t, server.Clock, 12)
	n.script = map[int]func(){3: func() { fill(server, 750, "page:9999%d", 4000) }}
	n.watch(server)
	for second := range 12 {
		if report := n.check(fmt.Sprintf("+%ds", second)); report.Finding("memory-full") != nil || report.Forecast != nil || report.History == nil {
			t.Errorf("after %d s: %v", second, report.Findings)
		}
	}
}

func TestADeletedOrEmptiedRecordingBeginsAgain(t *testing.T) {
	server := redistest.StartVirtual(t)
	fill(server, 300, "job:%d", 100)
	for _, spoil := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		n := newNight(t, server.Clock, 30)
		n.script = map[int]func(){10: func() {
			if err := spoil(n.Path); err != nil {
				t.Fatal(err)
			}
		}}
		n.watch(server)
		if e := n.reading("").Nodes[0]; e.Readings[0].At.Sub(n.second(10)).Abs() > time.Second || e.Keyspace.Keys.Value != 300 {
			t.Errorf("it begins %s into the night, with the notes %q", e.Readings[0].At.Sub(n.began), e.Notes)
		}
	}
}
