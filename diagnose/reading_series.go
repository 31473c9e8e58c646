package diagnose

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

// Series is the readings of one server, oldest first, at any steps.
type Series []Reading

// Seconds is the time from the first reading to the last.
func (s Series) Seconds() float64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].At.Sub(s[0].At).Seconds()
}

// Nearest returns the index of the reading closest to a time. The series must not be empty.
func (s Series) Nearest(at time.Time) int {
	i, _ := slices.BinarySearchFunc(s, at, func(r Reading, at time.Time) int { return r.At.Compare(at) })
	if i == len(s) || i > 0 && at.Sub(s[i-1].At) < s[i].At.Sub(at) {
		return i - 1
	}
	return i
}

// stepAround is the shorter of the steps on either side of a reading, of which one may be a gap.
func (s Series) stepAround(i int) time.Duration {
	var steps []time.Duration
	for j := max(i, 1); j <= min(i+1, len(s)-1); j++ {
		steps = append(steps, s[j].At.Sub(s[j-1].At))
	}
	if len(steps) == 0 {
		return 0
	}
	return slices.Min(steps)
}

// sumSeries adds up the nodes at the times of the one that was followed for longest. A time at which some
// of the data was not read is left out, since its share would pass for a fall.
func sumSeries(nodes []*Evidence) Series {
	if len(nodes) == 1 {
		return nodes[0].Readings
	}
	if slices.ContainsFunc(nodes, func(e *Evidence) bool { return len(e.Readings) == 0 }) {
		return nil
	}
	var sum Series
	var restarts, resets, slots int
	for _, node := range nodes {
		slots += node.Readings[len(node.Readings)-1].Slots
	}
	previous := make([]*Reading, len(nodes))
	oldest := slices.MinFunc(nodes, func(a, b *Evidence) int { return a.Readings[0].At.Compare(b.Readings[0].At) })
	for _, first := range oldest.Readings {
		found := readingsAt(nodes, first.At, min(slots, keyslot.Count))
		if found == nil {
			continue
		}
		var parts []Reading
		for i, part := range found {
			if part == nil {
				continue
			}
			// One node's fall can hide in the sum, so each is looked at by itself.
			if d := Between(*cmp.Or(previous[i], part), *part); !d.SameProcess() {
				restarts++
			} else if d.CountersReset {
				resets++
			}
			parts, previous[i] = append(parts, *part), part
		}
		total := sumReadings(parts)
		total.At, total.RunID, total.Resets = first.At, jointID(parts, restarts), resets
		sum = append(sum, total)
	}
	return sum
}

// readingsAt returns each node's reading of a time, or nil unless they hold all the data. Where the slots
// are known, they tell that: a shard may not have joined yet, or one that has left may have had some.
func readingsAt(nodes []*Evidence, at time.Time, slots int) []*Reading {
	found, served := make([]*Reading, len(nodes)), 0
	for n, node := range nodes {
		if i := node.Readings.Nearest(at); node.Readings[i].At.Sub(at).Abs() <= node.Readings.stepAround(i) {
			found[n], served = &node.Readings[i], served+node.Readings[i].Slots
		}
	}
	if served == 0 && slices.Contains(found, nil) || served > 0 && served < slots {
		return nil
	}
	return found
}

// jointID is a run id for several nodes, which changes when any of them restarts.
func jointID(parts []Reading, restarts int) string {
	hash := fnv.New64a()
	for i := range parts {
		_, _ = hash.Write([]byte(parts[i].RunID))
	}
	return fmt.Sprintf("%x-%d", hash.Sum64(), restarts)
}

func sumReadings(parts []Reading) Reading {
	figures := func(r *Reading) []*Maybe[int64] {
		counters := r.counters()
		return append(r.levels(), counters[:]...)
	}
	sum := parts[0]
	sum.ReplicationID, sum.Replica, sum.Slots, sum.Capture = "", Maybe[bool]{}, 0, sumCaptures(parts)
	totals := figures(&sum)
	for _, part := range parts[1:] {
		unlimited := sum.MaxMemory.Value == 0 || part.MaxMemory.Value == 0
		for i, figure := range figures(&part) {
			*totals[i] = addKnown(*totals[i], *figure)
		}
		if unlimited {
			sum.MaxMemory.Value = 0
		}
		sum.UptimeSeconds = Maybe[int64]{min(sum.UptimeSeconds.Value, part.UptimeSeconds.Value), sum.UptimeSeconds.Known && part.UptimeSeconds.Known}
		sum.Forking, sum.CommandStatistics = sum.Forking || part.Forking, sum.CommandStatistics+part.CommandStatistics
	}
	return sum
}

// sumCaptures adds up the families, if every node has them. Clients and keys stay with their nodes.
func sumCaptures(parts []Reading) *Capture {
	var families []FamilySize
	for i := range parts {
		if len(parts[i].families()) == 0 {
			return nil
		}
		for _, f := range parts[i].families() {
			families = addFamilySize(families, f)
		}
	}
	slices.SortStableFunc(families, func(a, b FamilySize) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) })
	return &Capture{Families: families, Claims: sumClaimSizes(parts)}
}

func addFamilySize(families []FamilySize, f FamilySize) []FamilySize {
	i := slices.IndexFunc(families, func(other FamilySize) bool { return other.Pattern == f.Pattern })
	if i < 0 {
		return append(families, f)
	}
	sum := &families[i]
	sum.Keys, sum.Bytes, sum.NoTTLBytes = sum.Keys.Plus(f.Keys), sum.Bytes.Plus(f.Bytes), sum.NoTTLBytes+f.NoTTLBytes
	return families
}
