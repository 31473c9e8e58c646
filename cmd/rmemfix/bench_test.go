//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

// load is what some work did to a server and to another client.
type load struct{ took, p99, longestCall time.Duration }

func measure(b *testing.B, s *redistest.Server, work func()) load {
	s.Do("SLOWLOG", "RESET")
	ctx, stop := context.WithCancel(b.Context())
	other, waits := s.NewClient(0), make(chan []time.Duration)
	go func() {
		var all []time.Duration
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			began := time.Now()
			other.Get(b.Context(), "other")
			all = append(all, time.Since(began))
		}
		waits <- all
	}()
	began := time.Now()
	work()
	result := load{took: time.Since(began)}
	stop()
	all := slices.Sorted(slices.Values(<-waits))
	result.p99 = all[len(all)*99/100]
	for _, call := range s.Client.SlowLogGet(b.Context(), -1).Val() {
		result.longestCall = max(result.longestCall, call.Duration)
	}
	return result
}

// peakMemory runs the command, and returns its peak RSS. That of wait4 would include this process's, at the fork.
func peakMemory(b *testing.B, cmd *exec.Cmd) (mib float64) {
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended, peak := make(chan error, 1), regexp.MustCompile(`VmHWM:\s*(\d+)`)
	go func() { ended <- cmd.Wait() }()
	for ; len(ended) == 0; time.Sleep(20 * time.Millisecond) {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(cmd.Process.Pid) + "/status")
		if match := peak.FindSubmatch(status); match != nil {
			kib, _ := strconv.ParseFloat(string(match[1]), 64)
			mib = kib / 1024
		}
	}
	if err := <-ended; err != nil {
		b.Fatal(err)
	}
	return mib
}

// BenchmarkApply changes a million keys, or $RMEMFIX_BENCH_KEYS, beside redis-cli --scan | xargs redis-cli unlink.
func BenchmarkApply(b *testing.B) {
	keys, err := strconv.Atoi(cmp.Or(os.Getenv("RMEMFIX_BENCH_KEYS"), "1000000"))
	if err != nil {
		b.Fatal(err)
	}
	s := redistest.Start(b, "--slowlog-log-slower-than", "500", "--slowlog-max-len", "100000")
	quiet := measure(b, s, func() { time.Sleep(2 * time.Second) })
	fill(s, keys, "page:%d")
	peer := measure(b, s, func() {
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
				own := measure(b, s, func() { mib = peakMemory(b, u.command(append([]string{"apply", "fix.json", "--yes"}, c.flags...)...)) })
				if !regexp.MustCompile(c.left).MatchString(s.Info("db0")) {
					b.Fatal("afterwards: ", s.Info("db0"))
				}
				b.ReportMetric(float64(own.took), "ns/op")
				b.ReportMetric(float64(own.took)/float64(peer.took), "x-xargs")
				b.ReportMetric((own.p99-quiet.p99).Seconds()*1000, "p99-added-ms")
				b.ReportMetric(own.longestCall.Seconds()*1000, "longest-call-ms")
				b.ReportMetric(mib, "peak-MiB")
				b.ReportMetric(float64(u.journalBytes())/(1<<20), "journal-MiB")
			}
		})
	}
	fmt.Printf("xargs: %v, with a p99 of %v against %v when quiet, and a longest call of %v\n", peer.took, peer.p99, quiet.p99, peer.longestCall)
}
