package htmlreport

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// chart is memory over time with a fix, beside the unchanged run.
type chart struct {
	// Fixed and Unchanged are SVG points in a square of 100.
	Fixed, Unchanged string
	// Limit is the height of maxmemory with the fix, as a share; LimitText is empty without one.
	Limit     float64
	LimitText string
	Horizon   string
	// Results tell apart runs that all stay at the limit.
	Results []result
}

type result struct{ Label, Fixed, Unchanged string }

// newChart returns nil unless the fix was replayed at a known rate. All the charts of a finding have one scale.
func newChart(f view.Finding, fix *diagnose.Fix) *chart {
	if fix.Replay == nil || len(fix.Replay.Memory) < 2 || f.Simulation == nil || len(f.Simulation.Runs) == 0 || f.Simulation.Workload.GuessedRate {
		return nil
	}
	unchanged := f.Simulation.Runs[0]
	top := view.Ceiling(unchanged)
	for _, other := range f.Fixes {
		if other.Replay != nil {
			top = max(top, view.Ceiling(*other.Replay))
		}
	}
	c := &chart{
		Fixed: points(fix.Replay.Memory, top), Unchanged: points(unchanged.Memory, top), Horizon: units.Duration(f.Simulation.Workload.Horizon),
		Results: []result{
			{"At the end", units.Bytes(fix.Replay.FinalBytes), units.Bytes(unchanged.FinalBytes)},
			{"Refused", units.Count(fix.Replay.RejectedWrites), units.Count(unchanged.RejectedWrites)},
			{"Evicted", units.Count(fix.Replay.EvictedKeys), units.Count(unchanged.EvictedKeys)},
		},
	}
	if limit := fix.Replay.MaxMemory; limit > 0 {
		c.Limit, c.LimitText = view.Share(limit, top), units.Bytes(limit)
	}
	return c
}

func points(memory []int64, top int64) string {
	pairs := make([]string, len(memory))
	for i, bytes := range memory {
		pairs[i] = fmt.Sprintf("%.1f,%.1f", 100*view.Share(int64(i), int64(len(memory)-1)), 100-100*view.Share(bytes, top))
	}
	return strings.Join(pairs, " ")
}

// shard is one node's memory, as shares of a scale that all nodes have in common.
type shard struct {
	Name, Used               string
	Status                   diagnose.Severity
	NoTTL, TTL, Other, Limit float64
}

func shards(r *diagnose.Report) []shard {
	var top int64
	for _, node := range r.Nodes {
		top = max(top, node.Evidence.Memory.Used.Value, node.Evidence.Settings.MaxMemory.Value)
	}
	var all []shard
	for _, node := range r.Nodes {
		e := node.Evidence
		s := shard{Name: e.Source.Name, Used: "unknown", Status: view.NodeStatus(r, node), Limit: view.Share(e.Settings.MaxMemory.Value, top)}
		if used, known := e.Memory.Used.Get(); known {
			keys := node.Ledger.Bytes(diagnose.RowKeys)
			s.Used, s.TTL, s.Other = units.Bytes(used), view.Share(keys, top), view.Share(used-keys, top)
		}
		if k := e.Keyspace; k != nil {
			s.NoTTL = s.TTL * view.Share(k.NoTTLBytes.Value, k.Bytes.Value)
			s.TTL -= s.NoTTL
		}
		all = append(all, s)
	}
	return all
}

// timeline is the key memory that falls due in each step of the time to come.
type timeline struct {
	Bars                        []timelineBar
	Step, Top, Halfway, Horizon string
	Notes                       []string
}

type timelineBar struct {
	Height float64
	Title  string
}

const minute, hour, day, year = 60, 3600, 86400, 365 * 86400

// timelineSpans are the horizons to choose from, each with a round step.
var timelineSpans = []timelineSpan{
	{minute, 1}, {10 * minute, 10}, {hour, minute}, {6 * hour, 10 * minute}, {day, 30 * minute}, {8 * day, 4 * hour}, {30 * day, day}, {364 * day, 7 * day},
	{2 * year, year / 24}, {4 * year, year / 12}, {12 * year, year / 5},
}

type timelineSpan struct{ horizon, step int64 }

// spanOf returns the shortest span that holds nearly all of the bytes: a few keys with far-off TTLs must
// not squeeze the rest into one bar.
func spanOf(ttls diagnose.Histogram) timelineSpan {
	fits := func(span timelineSpan) bool {
		return view.Share(ttls.AtLeast(span.horizon+1).Bytes, ttls.Total().Bytes) <= 0.05
	}
	if i := slices.IndexFunc(timelineSpans, fits); i >= 0 {
		return timelineSpans[i]
	}
	// A Unix time given as a TTL is decades, and one in milliseconds is millennia.
	const longestTTL = math.MaxInt64 / 1000
	span := timelineSpan{100 * year, 2 * year}
	for !fits(span) && span.horizon < longestTTL {
		span = timelineSpan{10 * span.horizon, 10 * span.step}
	}
	return span
}

// newTimeline returns nil when nothing has a TTL.
func newTimeline(e *diagnose.Evidence) *timeline {
	var ttls diagnose.Histogram
	for i := range e.Keyspace.Families {
		ttls = append(ttls, view.TTLs(&e.Keyspace.Families[i])...)
	}
	total := ttls.Total().Bytes
	if total <= 0 {
		return nil
	}
	span := spanOf(ttls)
	due := make([]int64, span.horizon/span.step)
	left := total
	for i := range due {
		after := ttls.AtLeast(int64(i+1)*span.step + 1).Bytes
		due[i], left = left-after, after
	}
	top := slices.Max(due)
	t := &timeline{Step: seconds(span.step), Top: units.Bytes(top), Halfway: seconds(span.horizon / 2), Horizon: seconds(span.horizon)}
	for i, bytes := range due {
		t.Bars = append(t.Bars, timelineBar{view.Share(bytes, top), units.Bytes(bytes) + " due in " + seconds(int64(i+1)*span.step)})
	}
	if left > 0 {
		t.Notes = append(t.Notes, "Due later: "+units.Bytes(left)+".")
	}
	if storms := e.Keyspace.Storms; len(storms) > 0 && !e.Taken.IsZero() {
		storm, mostly := storms[0], ""
		// With many families, the one that leads a storm can be a small part of it.
		if f := e.Keyspace.Family(storm.Pattern); f != nil && 2*storm.KeysOf(f) > storm.Keys.Value {
			mostly = ", mostly " + view.FamilyName(storm.Pattern)
		}
		t.Notes = append(t.Notes, fmt.Sprintf("The busiest second comes in %s: %s%s.", seconds(max(storm.At-e.Taken.Unix(), 0)), units.Plural(storm.Keys.Value, "key"), mostly))
	}
	return t
}

func seconds(n int64) string { return units.Seconds(float64(n)) }
