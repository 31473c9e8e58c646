package redistest

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

// Cost is what some work did to a server, and to another client that sends a GET every millisecond.
type Cost struct {
	Took, CPU, P99 time.Duration
	// LongestCall is from the slow log, and so 0 below its threshold.
	LongestCall time.Duration
}

// CostOf does the work and measures it.
func (s *Server) CostOf(work func()) Cost {
	s.Do("SLOWLOG", "RESET")
	ctx, stop := context.WithCancel(context.Background())
	other, waits := s.NewClient(0), make(chan []time.Duration)
	go func() {
		var all []time.Duration
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			began := time.Now()
			other.Get(context.Background(), "other")
			all = append(all, time.Since(began))
		}
		waits <- all
	}()
	began, cpu := time.Now(), s.CPU()
	work()
	cost := Cost{Took: time.Since(began), CPU: s.CPU() - cpu}
	stop()
	all := slices.Sorted(slices.Values(<-waits))
	cost.P99 = all[len(all)*99/100]
	for _, call := range s.Client.SlowLogGet(context.Background(), -1).Val() {
		cost.LongestCall = max(cost.LongestCall, call.Duration)
	}
	return cost
}

// CPU is the time that the server has used.
func (s *Server) CPU() time.Duration {
	system, _ := strconv.ParseFloat(s.Info("used_cpu_sys"), 64)
	user, _ := strconv.ParseFloat(s.Info("used_cpu_user"), 64)
	return time.Duration((system + user) * float64(time.Second))
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// Run runs a program, and returns its wall time and, on Linux, its peak RSS. That of wait4 would include
// this process's, at the fork.
func Run(t testing.TB, cmd *exec.Cmd) (took time.Duration, peakMiB float64) {
	t.Helper()
	began := time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				t.Fatal(cmd, ": ", err)
			}
			return time.Since(began), peakMiB
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile("/proc/" + strconv.Itoa(cmd.Process.Pid) + "/status")
			if match := peakLine.FindSubmatch(status); match != nil {
				kib, _ := strconv.ParseFloat(string(match[1]), 64)
				peakMiB = kib / 1024
			}
		}
	}
}
