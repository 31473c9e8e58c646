//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

// BenchmarkApply changes a million keys, or $RMEMFIX_BENCH_KEYS, beside redis-cli --scan | xargs redis-cli unlink.
func BenchmarkApply(b *testing.B) {
	keys, err := strconv.Atoi(cmp.Or(os.Getenv("RMEMFIX_BENCH_KEYS"), "1000000"))
	if err != nil {
		b.Fatal(err)
	}
	s := redistest.Start(b, "--slowlog-log-slower-than", "500", "--slowlog-max-len", "100000")
	quiet := s.CostOf(func() { time.Sleep(2 * time.Second) })
	fill(s, keys, "page:%d")
	peer := s.CostOf(func() {
		pipeline := exec.Command("sh", "-c", `"$0" -p $1 --scan --pattern 'page:*' | xargs "$0" -p $1 unlink`, s.Build.Tool("cli"), strconv.Itoa(s.Port))
		if err := pipeline.Run(); err != nil {
			b.Fatal(err)
		}
	})
	for _, c := range []struct {
		name   string
		change diagnose.Change
		flags  []string
		left   string
	}{{"delete-no-backup", remove, []string{"--no-backup"}, "^$"}, {"delete", remove, nil, "^$"}, {"ttl", addTTL, nil, "expires=" + strconv.Itoa(keys) + ","}} {
		b.Run(c.name, func(b *testing.B) {
			for range b.N {
				s.Do("FLUSHALL")
				fill(s, keys, "page:%d")
				u := newUser(b)
				u.saves(applytest.PlanFrom(b, diagnose.Run(nil, diagnose.Options{}, livetest.Examine(b, s, live.Options{})), c.change))
				var mib float64
				own := s.CostOf(func() {
					_, mib = redistest.Run(b, u.command(append([]string{"apply", "fix.json", "--yes"}, c.flags...)...))
				})
				if !regexp.MustCompile(c.left).MatchString(s.Info("db0")) {
					b.Fatal("afterwards: ", s.Info("db0"))
				}
				b.ReportMetric(float64(own.Took), "ns/op")
				b.ReportMetric(float64(own.Took)/float64(peer.Took), "x-xargs")
				b.ReportMetric((own.P99-quiet.P99).Seconds()*1000, "p99-added-ms")
				b.ReportMetric(own.LongestCall.Seconds()*1000, "longest-call-ms")
				b.ReportMetric(mib, "peak-MiB")
				b.ReportMetric(float64(u.journalBytes())/(1<<20), "journal-MiB")
			}
		})
	}
	fmt.Printf("xargs: %v, with a p99 of %v against %v when quiet, and a longest call of %v\n", peer.Took, peer.P99, quiet.P99, peer.LongestCall)
}
