package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

// changes lists what is said to have changed in each family, but for its bytes.
func changes(r *Result) string {
	var all []string
	for _, f := range r.Families {
		for what, changed := range map[string]bool{
			"new": f.New, "gone": f.Gone, "keys": f.Keys.direction() != 0 && !f.New && !f.Gone, "size": f.MeanBytes.Value.Moved(), "ttl": f.TTLShare.Value.Moved(),
		} {
			if changed {
				all = append(all, f.Pattern+" "+what)
			}
		}
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func TestEachKindOfChangeIsToldApart(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		set := func(format string, n, size int, options ...any) {
			s.Load(n, func(i int) []any {
				return append([]any{"SET", fmt.Sprintf(format, i), strings.Repeat("v", size)}, options...)
			})
		}
		set("same:%d", 1000, 300)
		set("more:%d", 500, 300)
		set("fatter:%d", 500, 300)
		set("legacy:%d", 3, 300)
		set("token:%d", 500, 300, "EX", 9000)
		old := saved(t, s, live.Options{Full: true})
		set("more:%d", 900, 300)
		set("fatter:%d", 500, 1200)
		set("fresh:%d", 20, 300)
		s.Load(3, func(i int) []any { return []any{"DEL", fmt.Sprintf("legacy:%d", i)} })
		s.Load(100, func(i int) []any { return []any{"PERSIST", fmt.Sprintf("token:%d", i)} })

		r := compare(t, old, saved(t, s, live.Options{Full: true}))
		// A key that loses its TTL does get smaller.
		if got := strings.Replace(changes(r), "token:* size, ", "", 1); got != "fatter:* size, fresh:* new, legacy:* gone, more:* keys, token:* ttl" {
			t.Error(got)
		}
		for _, f := range r.Families {
			if share := f.TTLShare.Value; f.Pattern == "token:*" && (share.Old != 1 || share.New != 0.8) {
				t.Errorf("with TTL: %+v", share)
			}
			usage := s.Do("MEMORY", "USAGE", "fatter:1").Val().(int64)
			if size := f.MeanBytes.Value; f.Pattern == "fatter:*" && math.Abs(size.New/float64(usage)-1) > 0.05 {
				t.Errorf("mean size: %+v, and MEMORY USAGE gives %d", size, usage)
			}
		}
	})
}

// drawn is a sample of one in a hundred from families of all sizes, whose keys have long-tailed sizes.
func drawn(random *rand.Rand, scale, ttlShare float64) *diagnose.Evidence {
	const weight = 100
	census := diagnose.NewCensus()
	for f, keys := range []int{200_000, 50_000, 10_000, 3000, 1000, 500, 300, 200, 100, 50, 20} {
		for i := int(random.ExpFloat64() * weight); i < keys; i += 1 + int(random.ExpFloat64()*weight) {
			key := diagnose.Key{Type: "string", Bytes: 64 + int64(scale*200*math.Exp(random.NormFloat64()))}
			if random.Float64() < ttlShare {
				key.ExpireAt, key.TTLMillis = diagnose.Known[int64](1), 1000
			}
			census.AddTo(fmt.Sprintf("%c:*", 'a'+f), &key, weight)
		}
	}
	k := census.Keyspace()
	return &diagnose.Evidence{Keyspace: k, Databases: diagnose.Known([]diagnose.Database{{Keys: 265_170}})}
}

func TestSamplingNoiseIsNoChange(t *testing.T) {
	const diffs = 200
	random := rand.New(rand.NewPCG(1, 2))
	alarms := map[string]int{}
	for range diffs {
		got := changes(compare(t, nodes{drawn(random, 1, 0.9)}, nodes{drawn(random, 1, 0.9)}))
		for _, what := range []string{"new", "gone", "size", "ttl"} {
			if strings.Contains(got, what) {
				alarms[what]++
			}
		}
	}
	t.Log(alarms)
	for what, n := range alarms {
		if n > diffs/20 {
			t.Errorf("%d of %d diffs of the same keys report %q", n, diffs, what)
		}
	}
	if got := changes(compare(t, nodes{drawn(random, 1, 0.9)}, nodes{drawn(random, 1.5, 0.8)})); !strings.Contains(got, "a:* size, a:* ttl") {
		t.Errorf("a real change gave %q", got)
	}
}

func TestOwnerGrowthFromAnEarlierCapture(t *testing.T) {
	s := redistest.Start(t)
	owners := diagnose.Owners{{Name: "acme", Patterns: []string{"tenant:7:*"}}, {Name: "platform", Patterns: []string{"tenant:*"}}, {Name: "web", Patterns: []string{"page:*"}}}
	fill(s, "tenant:%d:doc", 2000)
	fill(s, "page:%d", 500)
	with, without := livetest.Examine(t, s, live.Options{Full: true, Claims: owners.Patterns()}), livetest.Examine(t, s, live.Options{Full: true})
	fill(s, "tenant:7:%d:doc", 1000)
	fill(s, "page:%d", 1500)
	for earlier, want := range map[*diagnose.Evidence]string{with: "acme web", without: "web"} {
		e := livetest.Examine(t, s, live.Options{Full: true, Claims: owners.Patterns()})
		e.Taken, e.Readings = earlier.Taken.Add(time.Hour), diagnose.Series{earlier.Reading()}
		report := diagnose.Run(nil, diagnose.Options{}, e)
		report.AssignOwners(owners)
		AddOwnerGrowth(report, owners, nil)
		var grew []string
		for _, total := range report.Owners.Totals {
			if total.Growth.Value.Low > 0 && !total.GrowthGuessed {
				grew = append(grew, total.Name)
			}
		}
		if slices.Sort(grew); strings.Join(grew, " ") != want || report.Owners.GrowthSeconds.Value != 3600 {
			t.Errorf("%v grew in %v s, want %s", grew, report.Owners.GrowthSeconds, want)
		}
	}
}
