package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

var benchKeys = flag.Int("keys", 3_000_000, "the size of the benchmark keyspace")

// bench runs the program as it is built for users.
type bench struct{ program string }

func newBench(b *testing.B) bench {
	program := filepath.Join(b.TempDir(), "rmemdiag")
	redistest.Run(b, exec.Command("go", "build", "-o", program, "."))
	return bench{program}
}

type benchRun struct {
	seconds, peakMiB float64
	output           string
}

// run gives the program so many cores, or with 0 all.
func (p bench) run(b *testing.B, cores int, args ...string) benchRun {
	var output bytes.Buffer
	cmd := exec.Command(p.program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", cores)), &output, os.Stderr
	took, peak := redistest.Run(b, cmd)
	return benchRun{took.Seconds(), peak, output.String()}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func dumpOf(b *testing.B, load func(*redistest.Server)) string {
	s := redistest.Start(b)
	defer s.Kill()
	load(s)
	return s.Save()
}

// randomNames writes short strings, half with a TTL, whose names are 8 bytes of the alphabet and up to so many more.
func randomNames(alphabet string, more int) func(*redistest.Server) {
	return func(s *redistest.Server) {
		random := rand.New(rand.NewPCG(1, 1))
		s.Load(*benchKeys, func(i int) []any {
			name := make([]byte, 8+random.IntN(more))
			for at := range name {
				name[at] = alphabet[random.IntN(len(alphabet))]
			}
			return []any{"SET", name, "value", "EX", 100_000 + random.IntN(1e7)}[:3+2*(i%2)]
		})
	}
}

// BenchmarkDump times check in turns with redis-check-rdb, and gives medians.
func BenchmarkDump(b *testing.B) {
	p, peer := newBench(b), bench{redistest.Builds(b)[0].Tool("check-rdb")}
	dump := dumpOf(b, func(s *redistest.Server) { s.LoadBenchmarkKeys(*benchKeys, 1) })
	ids := dumpOf(b, randomNames("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 25))
	noise := dumpOf(b, randomNames("ghijklmnopqrstuvwxyz:::.-_{}1\x00\xfe", 60))
	var shards []string
	for seed := range 6 {
		shards = append(shards, dumpOf(b, func(s *redistest.Server) { s.LoadBenchmarkKeys(*benchKeys/6, seed) }))
	}
	figures := map[string][]float64{}
	note := func(name string, value float64) { figures[name] = append(figures[name], value) }
	for b.Loop() {
		own, theirs := p.run(b, 0, "check", dump), peer.run(b, 0, dump)
		note("check-s", own.seconds)
		note("peak-MiB", own.peakMiB)
		note("times-faster", theirs.seconds/own.seconds)
		note("times-faster-on-one-core", theirs.seconds/p.run(b, 1, "check", dump).seconds)
		note("random-ids-of-check", p.run(b, 0, "check", ids).seconds/own.seconds)
		note("noise-of-check", p.run(b, 0, "check", noise).seconds/own.seconds)
		together := p.run(b, 0, append([]string{"check", "--shards"}, shards...)...)
		note("six-shards-of-check", together.seconds/own.seconds)
		note("six-shards-peak-MiB", together.peakMiB)
	}
	for name, values := range figures {
		b.ReportMetric(median(values), name)
	}
}

func startTimed(b *testing.B) *redistest.Server {
	return redistest.Start(b, "--slowlog-log-slower-than", "200", "--slowlog-max-len", "100000")
}

// reportCost runs check, and returns the server's CPU time for it, less what the other client took.
func (p bench) reportCost(b *testing.B, s *redistest.Server, args ...string) (cpu float64, output string) {
	var run benchRun
	cpu = reportCostOf(b, s, func() { run = p.run(b, 0, append([]string{"check", "--format", "json"}, args...)...) })
	b.ReportMetric(run.peakMiB, "peak-MiB")
	return cpu, run.output
}

func reportCostOf(b *testing.B, s *redistest.Server, work func()) (cpu float64) {
	quiet := s.CostOf(func() { time.Sleep(3 * time.Second) })
	cost := s.CostOf(func() {
		for b.Loop() {
			work()
		}
	})
	cpu = (cost.CPU.Seconds() - quiet.CPU.Seconds()*cost.Took.Seconds()/quiet.Took.Seconds()) / float64(b.N)
	b.ReportMetric(cpu, "server-s")
	b.ReportMetric((cost.P99-quiet.P99).Seconds()*1000, "p99-rise-ms")
	b.ReportMetric(cost.LongestCall.Seconds()*1000, "longest-call-ms")
	return cpu
}

func reportNamed(b *testing.B, output string, giants ...string) {
	b.ReportMetric(float64(len(slices.DeleteFunc(giants, func(name string) bool { return !strings.Contains(output, strconv.Quote(name)) }))), "giants")
}

// BenchmarkLive gives what check does to a server, beside redis-cli --memkeys.
func BenchmarkLive(b *testing.B) {
	p, s := newBench(b), startTimed(b)
	s.LoadBenchmarkKeys(*benchKeys, 1)
	s.AwaitRehash()
	cli := func(b *testing.B, args ...string) float64 {
		return reportCostOf(b, s, func() {
			bench{s.Build.Tool("cli")}.run(b, 0, append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(s.Port)}, args...)...)
		})
	}
	var memkeys float64
	b.Run("memkeys", func(b *testing.B) { memkeys = cli(b, "--memkeys") })
	b.Run("names-alone", func(b *testing.B) { b.ReportMetric(cli(b, "--scan", "--count", "1000")/memkeys, "of-memkeys") })
	giants := []string{"leaderboard:global", "users:all", "queue:dead", "index:email", "blob:model"}
	check := func(args ...string) func(*testing.B) {
		return func(b *testing.B) {
			cpu, output := p.reportCost(b, s, append(args, s.URL())...)
			b.ReportMetric(cpu/memkeys, "of-memkeys")
			reportNamed(b, output, slices.Clone(giants)...)
		}
	}
	b.Run("check", check())
	b.Run("full", check("--full"))
	for _, name := range giants {
		s.Do("DEL", name)
	}
	b.Run("no-giants", check())
}

// BenchmarkSlowLink looks for one key of 60 MiB in a family of 400,000, with round trips of 100 ms.
func BenchmarkSlowLink(b *testing.B) {
	p, s := newBench(b), startTimed(b)
	s.Do("DEBUG", "POPULATE", 400_000, "user", 400)
	s.Do("SETRANGE", "user:77777", 60<<20, "x")
	_, output := p.reportCost(b, s, fmt.Sprint("127.0.0.1:", s.SlowLink(100*time.Millisecond)))
	reportNamed(b, output, "user:77777")
}

// BenchmarkTenTimesTheKeys shows how time and memory grow, with a giant inside an ordinary family.
func BenchmarkTenTimesTheKeys(b *testing.B) {
	p, s := newBench(b), startTimed(b)
	for _, times := range []int{1, 10} {
		s.Do("DEBUG", "POPULATE", times**benchKeys, "user")
		s.Do("SETRANGE", "user:7", min(10*times**benchKeys, 500<<20), "x")
		s.AwaitRehash()
		for _, args := range [][]string{{s.URL()}, {s.URL(), "--full"}} {
			b.Run(fmt.Sprint(times, "x", args[1:]), func(b *testing.B) {
				_, output := p.reportCost(b, s, args...)
				reportNamed(b, output, "user:7")
			})
		}
	}
}

var benchRequests = flag.Int("requests", 3_000_000, "the length of the benchmark trace")

// BenchmarkTrace gives the memory for a trace whose keys all stay resident, and for one in which each key is new.
func BenchmarkTrace(b *testing.B) {
	p, dump := newBench(b), dumpOf(b, func(s *redistest.Server) { s.Do("SET", "one", "key") })
	for _, names := range []int{*benchRequests * 2 / 3, *benchRequests} {
		b.Run(fmt.Sprint(names, "-names"), func(b *testing.B) {
			file, err := os.Create(filepath.Join(b.TempDir(), "trace.csv"))
			if err != nil {
				b.Fatal(err)
			}
			w := bufio.NewWriter(file)
			fmt.Fprintln(w, "time,op,key,size,ttl")
			for i := range *benchRequests {
				fmt.Fprintf(w, "%.4f,get,cache:user:%d:profile,%d,86400\n", float64(i)/5000, i%names, 100+i%900)
			}
			if w.Flush() != nil || file.Close() != nil {
				b.Fatal("the trace could not be written")
			}
			for b.Loop() {
				b.ReportMetric(p.run(b, 0, "simulate", dump, "--trace", file.Name(), "--set", "maxmemory=100mb", "--set", "maxmemory-policy=allkeys-lru").peakMiB, "peak-MiB")
			}
		})
	}
}
