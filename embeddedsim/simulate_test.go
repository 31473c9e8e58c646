package embeddedsim_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

const day = 86400

func set(pairs ...string) embeddedsim.Scenario { return embeddedsim.Scenario{Set: pairs} }

func change(kind diagnose.ChangeKind, pattern string, d time.Duration) embeddedsim.Scenario {
	return embeddedsim.Scenario{Changes: []diagnose.Change{{Kind: kind, Pattern: pattern, Duration: d}}}
}

func wantText(t *testing.T, lines []string, phrase string) {
	t.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), phrase) {
		t.Errorf("no %q in %q", phrase, lines)
	}
}

func TestAHugeCacheKeepsItsMeasuredRates(t *testing.T) {
	run := simulate(t, hugeCache(t), embeddedsim.Scenario{}, embeddedsim.Options{}).Runs[0]
	wantNear(t, "evictions", run.EvictedKeys, 50_000*day, 0.1)
	wantNear(t, "the hit ratio", run.HitRatio.Value, 0.9, 0.015)
	if run.FullAfterSeconds != diagnose.Known(0.0) || run.PeakBytes > run.MaxMemory || run.Evicted[0].Pattern != "item:*" {
		t.Errorf("got %+v", run)
	}
}

// The fast family turns over 17,000 times in the day, and nearly all of that is skipped.
func TestASlowLeakShowsBesideFastChurn(t *testing.T) {
	e := scene(t, []string{"maxmemory=400mb"}, family{format: "token:%d", keys: 50_000, bytes: 1000, ttl: 5 * time.Second}, family{format: "audit:%d", keys: 10_000, bytes: 1000})
	e.Rates = growing(10_000, 5)
	runs := simulate(t, e, set("maxmemory=0"), embeddedsim.Options{}).Runs
	// At 10,000 writes a second, servers hold 22% dead keys.
	churning := 50_000 * 1000 / 0.78
	wantNear(t, "seconds to full", runs[0].FullAfterSeconds.Value, (400*mib-mib-churning-10e6)/5000, 0.05)
	wantNear(t, "expired keys", runs[1].ExpiredKeys, 10_000*day, 0.05)
	wantNear(t, "memory", float64(runs[1].FinalBytes), mib+churning+10e6+5000*day, 0.03)
}

func TestEvictingFamiliesKeepTheirShares(t *testing.T) {
	e := full(scene(t, []string{"maxmemory-policy=allkeys-lru"}, family{format: "fast:%d", keys: 99_000, bytes: 1000}, family{format: "slow:%d", keys: 1000, bytes: 1000}))
	run := simulate(t, e, embeddedsim.Scenario{}, embeddedsim.Options{Workload: []string{"writes:fast:*=9900", "writes:slow:*=100"}}).Runs[0]
	wantNear(t, "fast keys evicted", run.Evicted[0].Keys, 9900*day, 0.05)
	wantNear(t, "slow keys evicted", run.Evicted[1].Keys, 100*day, 0.15)
}

func TestAGiantGoesAsOneKey(t *testing.T) {
	e := full(scene(t, []string{"maxmemory-policy=allkeys-lru"}, family{format: "item:%d", keys: 10_000_000, bytes: 100}, family{format: "leaderboard", keys: 1, bytes: 300 * mib}))
	run := simulate(t, e, embeddedsim.Scenario{}, embeddedsim.Options{Workload: []string{"writes=1000"}}).Runs[0]
	if want := (diagnose.FamilyTally{Pattern: "leaderboard", Tally: diagnose.Tally{Keys: 1, Bytes: 300 * mib}}); !slices.Contains(run.Evicted, want) {
		t.Errorf("evicted %+v", run.Evicted)
	}
}

func TestChangesToFamilies(t *testing.T) {
	e := scene(t, nil, family{format: "page:%d", keys: day, bytes: 10_000}, family{format: "session:%d", keys: 2 * day, bytes: 1000, ttl: 24 * time.Hour})
	e.Rates = growing(2, 1)
	const pages, sessions = day * 10_000, 2 * day * 1000
	for want, scenario := range map[float64]embeddedsim.Scenario{
		pages/24 + sessions:     change(diagnose.AddTTL, "page:*", time.Hour),
		pages/12 + sessions:     change(diagnose.AddTTL, "*", 2*time.Hour),
		(pages + sessions) / 12: change(diagnose.CapTTL, "*", 2*time.Hour),
		pages + sessions:        change(diagnose.DeleteFamily, "page:*", 0),
		2*pages + sessions*1.5:  change(diagnose.AddJitter, "session:*", 24*time.Hour),
	} {
		runs := simulate(t, e, scenario, embeddedsim.Options{}).Runs
		wantNear(t, "unchanged memory", runs[0].FinalBytes, 2*pages+sessions, 0.02)
		wantNear(t, runs[1].Name, float64(runs[1].FinalBytes), want, 0.06)
	}
}

func TestAnIdleServerStillGetsAnAnswer(t *testing.T) {
	e := full(scene(t, []string{"maxmemory-policy=volatile-lru"}, family{format: "page:%d", keys: 100_000, bytes: 1000}))
	simulation := simulate(t, e, set("maxmemory-policy=allkeys-lru"), embeddedsim.Options{})
	before, after := simulation.Runs[0], simulation.Runs[1]
	if simulation.Workload.Kind != diagnose.WorkloadAssumed || before.RejectedWrites == 0 || before.HitRatio.Known || after.RejectedWrites > 0 || after.Evicted[0].Pattern != "page:*" {
		t.Errorf("got %+v", simulation)
	}
	wantText(t, simulation.Workload.Guessed, "(writes)")
	wantText(t, simulation.Notes, "what happens and not when")
}

func TestAnEarlierCheckIsNotTakenForReads(t *testing.T) {
	server := redistest.Start(t)
	server.Load(2000, func(i int) []any { return []any{"SET", fmt.Sprint("page:", i), "value"} })
	earlier := examine(t, server, 0)
	later := examine(t, server, 0)
	for _, scenario := range []embeddedsim.Scenario{{}, {Earlier: earlier}} {
		if simulation := simulate(t, later, scenario, embeddedsim.Options{}); simulation.Workload.ReadsPerSecond > 0 || simulation.Runs[0].HitRatio.Known {
			t.Errorf("got %+v", simulation.Workload)
		}
	}
}

func TestInputsCanBeGivenForAnEmptyServer(t *testing.T) {
	run := simulate(t, scene(t, nil), embeddedsim.Scenario{}, embeddedsim.Options{Workload: []string{"ttl=1h", "size=2kb", "writes=10"}}).Runs[0]
	wantNear(t, "memory", run.FinalBytes, mib+10*3600*2*kib, 0.05)
}

func TestTwoReadingsGiveEachFamilyItsGrowth(t *testing.T) {
	at := func(logs int64, taken time.Time) *diagnose.Evidence {
		e := scene(t, nil, family{format: "log:%d", keys: logs, bytes: 4000}, family{format: "user:%d", keys: 500_000, bytes: 100})
		e.Taken = taken
		return e
	}
	earlier, later := at(10_000, sceneTime.Add(-time.Hour)), at(13_600, sceneTime)
	simulation := simulate(t, later, embeddedsim.Scenario{Earlier: earlier}, embeddedsim.Options{})
	wantNear(t, "growth", simulation.Runs[0].FinalBytes-later.Memory.Used.Value, day*4000, 0.02)
	if simulation.Workload.Kind != diagnose.WorkloadMeasured {
		t.Errorf("the workload is %s", simulation.Workload.Kind)
	}
	if _, err := embeddedsim.Simulate(t.Context(), earlier, embeddedsim.Scenario{Earlier: later}, embeddedsim.Options{}); err == nil {
		t.Error("readings in the wrong order were taken")
	}
}

func TestACollectionThatGrowsFillsTheServer(t *testing.T) {
	e := scene(t, []string{"maxmemory=101mb"}, family{format: "jobs", keys: 1, bytes: 20 * mib, keyType: "list"})
	e.Rates = diagnose.Rates{Seconds: 1, UsedMemory: diagnose.Known(float64(8 * kib))}
	e.Commands = diagnose.Known([]diagnose.CommandStat{{Name: "rpush", PerSecond: diagnose.Known(50.0)}})
	simulation := simulate(t, e, set("maxmemory-policy=allkeys-lru"), embeddedsim.Options{})
	refusing, evicting := simulation.Runs[0], simulation.Runs[1]
	wantNear(t, "writes a second", simulation.Workload.WritesPerSecond, 50, 0)
	wantNear(t, "seconds to full", refusing.FullAfterSeconds.Value, 10_240, 0.05)
	wantNear(t, "refused writes", refusing.RejectedWrites, 50*(day-10_240), 0.05)
	if evicted := evicting.Evicted[0].Bytes; evicted > 20*mib+8*kib*day || evicted+evicting.FinalBytes < 8*kib*day {
		t.Errorf("%d bytes were evicted, of %d written", evicted, 8*kib*day)
	}
}

func TestATracedCollectionStartsAgainOnceEvicted(t *testing.T) {
	var recording strings.Builder
	for second := range 100 {
		fmt.Fprintf(&recording, "%d.0 [0 lua] \"RPUSH\" \"jobs\" \"%s\"\n", second, strings.Repeat("j", 100*kib))
	}
	e := scene(t, []string{"maxmemory=2mb", "maxmemory-policy=allkeys-lru"})
	run := simulate(t, e, embeddedsim.Scenario{Trace: strings.NewReader(recording.String())}, embeddedsim.Options{}).Runs[0]
	// Eleven elements pass the limit.
	if run.EvictedKeys != 9 || run.PeakBytes > 2*mib+101*kib {
		t.Errorf("got %+v", run)
	}
}

// zipfTrace is the generated traffic as CSV, at 100 requests a second.
func zipfTrace() *strings.Reader {
	csv := []byte("time,op,key,size\n")
	for i, key := range zipfTraffic(30_000, 0).keys {
		csv = fmt.Appendf(csv, "%.2f,get,item:%d,1000\n", float64(i)/100, key)
	}
	return strings.NewReader(string(csv))
}

func hitRatios(simulation *diagnose.Simulation) (names []string, ratios []float64) {
	for _, run := range simulation.Runs[1:] {
		names, ratios = append(names, run.Name), append(ratios, run.HitRatio.Value)
	}
	return names, ratios
}

func TestSweeps(t *testing.T) {
	e := scene(t, []string{"maxmemory=2mb", "maxmemory-policy=allkeys-lru"})
	sweep := func(list string) ([]string, []float64) {
		return hitRatios(simulate(t, e, embeddedsim.Scenario{Set: []string{list}, Trace: zipfTrace()}, embeddedsim.Options{}))
	}
	if names, _ := sweep("maxmemory-policy=all"); len(names) != 8 || names[0] != "maxmemory-policy=allkeys-lfu" || names[2] != "maxmemory-policy=allkeys-random" {
		t.Errorf("the policies are ranked %q", names)
	}
	if _, ratios := sweep("maxmemory=1500kb, 2mb,4mb"); len(ratios) != 3 || !slices.IsSorted(ratios) {
		t.Errorf("more memory gives %v", ratios)
	}
	if names, ratios := sweep("maxmemory-samples=1,10"); names[2] != "exact LRU" || ratios[0] > ratios[1]-0.02 || math.Abs(ratios[1]-ratios[2]) > 0.005 {
		t.Errorf("%q give %v", names, ratios)
	}
}

func TestASweepNamesEveryPolicyThatCanEvictAQueue(t *testing.T) {
	for _, policy := range []string{"noeviction", "allkeys-lfu"} {
		e := full(scene(t, []string{"maxmemory-policy=" + policy}, family{format: "page:%d", keys: 1000, bytes: 1000},
			family{format: "queue:mailers", keys: 1, bytes: 100, keyType: "list"}, family{format: "queues", keys: 1, bytes: 100, keyType: "set"}))
		notes := simulate(t, e, set("maxmemory-policy=all"), embeddedsim.Options{Horizon: time.Minute}).Notes
		wantText(t, notes, "(Sidekiq queue). That goes for maxmemory-policy=allkeys-lru; maxmemory-policy=allkeys-lfu; maxmemory-policy=allkeys-random.")
	}
}

func TestASweepStatesEachConditionOnce(t *testing.T) {
	e := full(scene(t, nil, family{format: "page:%d", keys: 1000, bytes: 1000, ttl: time.Hour}, family{format: "order:%d", keys: 1000, bytes: 1000}))
	notes := strings.Join(simulate(t, e, set("maxmemory-policy=all"), embeddedsim.Options{Horizon: time.Minute}).Notes, "\n")
	for _, condition := range []string{"page:* is a cache", "order:* is a cache"} {
		if strings.Count(notes, condition) != 1 {
			t.Errorf("%q is not said once in:\n%s", condition, notes)
		}
	}
}

func TestAWhatIfSaysWhatItsSourceLacks(t *testing.T) {
	e := full(scene(t, nil, family{format: "page:%d", keys: 100_000, bytes: 1000}))
	e.Source.Kind, e.Keyspace.AllNamesSeen = diagnose.SourceRDB, false
	simulation := simulate(t, e, set("maxmemory-policy=allkeys-lru"), embeddedsim.Options{Horizon: time.Minute})
	wantText(t, simulation.Notes, "every key whose name was not read is a cache")
	wantText(t, simulation.Workload.Guessed, "a file does not show buffers")
}

// The sampled model of reads is held to the engine's replay of every request, which real servers vouch for.
func TestModelledReadsPredictAnotherLimit(t *testing.T) {
	play := func(limit string) *diagnose.Evidence {
		e := embeddedsim.New(embeddedsim.Config{Settings: settings(t, "maxmemory="+limit, "maxmemory-policy=allkeys-lru")})
		for i, key := range zipfTraffic(200_000, 0).keys {
			if i == 150_000 {
				e.Watch()
			}
			if name := fmt.Sprint("item:", key); !e.Get(name) {
				e.Set(name, 1000, 0)
			}
			e.Advance(5 * time.Millisecond)
		}
		return e.Evidence()
	}
	e, limits := play("10mb"), set("maxmemory=3mb,25mb")
	guessed, measured := simulate(t, e, limits, embeddedsim.Options{Workload: []string{"skew=0.9"}}), simulate(t, e, limits, embeddedsim.Options{})
	if guessed.Workload.Reads != diagnose.ReadsGuessed || measured.Workload.Reads != diagnose.ReadsMeasured {
		t.Errorf("the reads are %s with a skew, and %s without", guessed.Workload.Reads, measured.Workload.Reads)
	}
	for i, limit := range []string{"10mb", "3mb", "25mb"} {
		want := play(limit).Rates.HitRatio().Value
		if got := guessed.Runs[i].HitRatio.Value; math.Abs(got-want) > 0.02 {
			t.Errorf("at %s Zipf's law hits %.3f, and the traffic itself %.3f", limit, got, want)
		}
		// One look cannot speak of more memory.
		if run := measured.Runs[i]; limit == "25mb" {
			wantInRange(t, run, want)
		} else {
			wantFigure(t, run, want, 0.02)
		}
	}
}

func TestLeastMemoryThatKeepsAHitRatio(t *testing.T) {
	e := scene(t, []string{"maxmemory=100mb", "maxmemory-policy=allkeys-lru"})
	least := simulate(t, e, embeddedsim.Scenario{Trace: zipfTrace(), KeepHitRatio: diagnose.Known(0.5)}, embeddedsim.Options{}).Runs[1]
	less := simulate(t, e, embeddedsim.Scenario{Trace: zipfTrace(), Set: []string{fmt.Sprint("maxmemory=", least.MaxMemory*95/100)}}, embeddedsim.Options{}).Runs[1]
	if least.HitRatio.Value < 0.5 || less.HitRatio.Value >= 0.5 {
		t.Errorf("%d bytes hit %.3f, and 5%% less %.3f", least.MaxMemory, least.HitRatio.Value, less.HitRatio.Value)
	}
	wantText(t, simulate(t, e, embeddedsim.Scenario{Trace: zipfTrace(), KeepHitRatio: diagnose.Known(0.99)}, embeddedsim.Options{}).Notes, "No amount of memory")
}

func TestATraceStartsFromTheSourcesKeys(t *testing.T) {
	e := scene(t, nil, family{format: "user:%d", keys: 500, bytes: 1000})
	scenario := change(diagnose.DeleteFamily, "user:*", 0)
	scenario.Trace = strings.NewReader("time,op,key,size\n0,get,user:1400,\n1,get,user:7,\n2,del,user:1400,\n")
	scenario.Keys = func(visit func([]byte, *diagnose.Key) error) error {
		return visit([]byte("user:1400"), &diagnose.Key{Type: "string", Bytes: 1000})
	}
	runs := simulate(t, e, scenario, embeddedsim.Options{}).Runs
	if runs[0].HitRatio.Value != 0.5 || runs[1].HitRatio.Value != 0 || runs[1].FinalBytes != mib {
		t.Errorf("got %+v", runs)
	}
	wantNear(t, "bytes freed", e.Memory.Used.Value-runs[0].FinalBytes, 1000, 0.02)
}

func TestRunsAreRepeatable(t *testing.T) {
	run := func(seed uint64) *diagnose.Simulation {
		return simulate(t, hugeCache(t), set("maxmemory-policy=allkeys-random"), embeddedsim.Options{Seed: seed, Horizon: time.Hour})
	}
	if !reflect.DeepEqual(run(1), run(1)) || reflect.DeepEqual(run(1), run(2)) {
		t.Error("runs with one seed differ, or runs with two do not")
	}
}

func TestBadScenariosAreExplained(t *testing.T) {
	e := scene(t, nil, family{format: "page:%d", keys: 100, bytes: 1000})
	inputs := func(pairs ...string) embeddedsim.Options { return embeddedsim.Options{Workload: pairs} }
	for _, c := range []struct {
		want     string
		scenario embeddedsim.Scenario
		options  embeddedsim.Options
	}{
		{want: "hz, lfu-decay-time, lfu-log-factor, maxmemory", scenario: set("maxmem=1gb")},
		{want: "can be replayed", scenario: set("activedefrag=yes")},
		{want: "hz=VALUE", scenario: set("hz")},
		{want: "maxmemory=A,B", scenario: set("maxmemory=1gb", "MAXMEMORY=2gb")},
		{want: "is not a size", scenario: set("maxmemory=1gb,")},
		{want: "more than 100 runs", scenario: set("maxmemory-policy=all", "hz=1,2,3,4", "maxmemory-samples=1,2,3,4")},
		{want: "the largest are page:*", scenario: change(diagnose.AddTTL, "pages:*", time.Hour)},
		{want: "longer than zero", scenario: change(diagnose.AddTTL, "page:*", 0)},
		{want: "no reads", scenario: embeddedsim.Scenario{KeepHitRatio: diagnose.Known(0.9)}},
		{want: "day.csv: line 3", scenario: embeddedsim.Scenario{TraceName: "day.csv", Trace: strings.NewReader("time,op,key,size\n0,get,a,1\n1,put,a,1\n")}},
		{want: "hit-ratio, skew", options: inputs("speed=3")},
		{want: "from 0 to 1", options: inputs("hit-ratio=NaN")},
		{want: "takes no pattern", options: inputs("reads:page:*=5")},
		{want: "moves more than", options: inputs("writes=1e9", "size=4gb")},
		{want: "horizon", options: embeddedsim.Options{Horizon: -time.Hour}},
	} {
		if _, err := embeddedsim.Simulate(t.Context(), e, c.scenario, c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := embeddedsim.Simulate(ctx, e, embeddedsim.Scenario{}, embeddedsim.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
}

func TestAnyWorkloadGivesFiguresThatMakeSense(t *testing.T) {
	check(t, func(rt *rapid.T) {
		pick := func(name string, values ...string) string {
			return name + "=" + rapid.SampledFrom(values).Draw(rt, name)
		}
		var families []family
		for _, format := range []string{"a:%d", "b:%d"}[:rapid.IntRange(0, 2).Draw(rt, "families")] {
			families = append(families, family{
				format: format, keys: rapid.SampledFrom([]int64{2, 30, 1e7}).Draw(rt, "keys"), bytes: rapid.SampledFrom([]int64{50, mib}).Draw(rt, "bytes"),
				ttl: rapid.SampledFrom([]time.Duration{0, time.Second, 1e6 * time.Hour}).Draw(rt, "ttl"),
			})
		}
		e := scene(t, []string{pick("maxmemory", "0", "1", "10mb"), "maxmemory-policy=" + string(rapid.SampledFrom(diagnose.Policies()).Draw(rt, "policy"))}, families...)
		e.Rates = busy(rapid.SampledFrom([]float64{0, 1000}).Draw(rt, "evicted"), 10, rapid.SampledFrom([]float64{0, 1e6}).Draw(rt, "hits"))
		inputs := []string{pick("writes", "0", "0.001", "1e5"), pick("ttl", "0", "1ms", "1h"), pick("skew", "0", "1", "2"), pick("hit-ratio", "0", "1")}
		options := embeddedsim.Options{
			Workload: slices.DeleteFunc(inputs, func(string) bool { return rapid.Bool().Draw(rt, "left out") }),
			Horizon:  rapid.SampledFrom([]time.Duration{time.Millisecond, time.Minute}).Draw(rt, "horizon"),
		}
		run := simulate(t, e, embeddedsim.Scenario{}, options).Runs[0]
		if min(slices.Min(run.Memory), run.EvictedKeys, run.ExpiredKeys, run.RejectedWrites) < 0 || run.PeakBytes < slices.Max(run.Memory) ||
			!(run.HitRatio.Value >= 0 && run.HitRatio.Value <= 1) || run.FullAfterSeconds.Value > options.Horizon.Seconds() {
			rt.Fatalf("got %+v", run)
		}
	})
}
