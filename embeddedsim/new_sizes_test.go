package embeddedsim_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// A family of 1,000-byte values gains keys of another size, beside a cache that is read and expires.
func TestNewKeysAreReplayedAtTheirOwnSize(t *testing.T) {
	for _, c := range []struct {
		command string
		size    int
		reads   int
		watch   time.Duration
	}{
		{"SET", 4000, 0, time.Second}, {"SET", 4000, 20, 30 * time.Second}, {"HSET", 4000, 20, 30 * time.Second},
		{"SET", 200, 20, 30 * time.Second}, {"SET", 1000, 20, 30 * time.Second},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			server, random, next := redistest.StartVirtual(t), rand.New(rand.NewPCG(1, 2)), 0
			export := func(size int) []any {
				next++
				if c.command == "HSET" {
					return []any{"HSET", fmt.Sprint("export:", next), "body", strings.Repeat("v", size)}
				}
				return []any{"SET", fmt.Sprint("export:", next), strings.Repeat("v", size)}
			}
			server.Load(4500, func(int) []any { return export(1000) })
			server.Clock.Advance(time.Minute)
			size := 1000
			server.Clock.Every(time.Second, func() {
				server.Load(20, func(int) []any { return export(size) })
				for range c.reads {
					if page := fmt.Sprint("page:", random.IntN(300)); server.Client.StrLen(t.Context(), page).Val() == 0 {
						server.Do("SET", page, strings.Repeat("v", 500+random.IntN(1000)), "EX", 10)
					}
				}
			})
			server.Clock.Advance(20 * time.Second)
			size = c.size
			server.Clock.Advance(5 * time.Second)
			e := examine(t, server, c.watch)
			const horizon = 2 * time.Minute
			run := simulate(t, e, set("maxmemory=1gb"), embeddedsim.Options{Horizon: horizon}).Runs[0]
			server.Clock.Advance(horizon)
			start := e.Memory.Used.Value
			wantNear(t, "the growth", float64(run.FinalBytes-start), float64(server.InfoInt("used_memory")-start), 0.2)
		})
	}
}
