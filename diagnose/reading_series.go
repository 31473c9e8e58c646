package diagnose

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"time"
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

// sumSeries adds up the nodes at the first one's times. A time at which any node was not read is
// left out, since its share would pass for a fall.
func sumSeries(nodes []*Evidence) Series {
	if len(nodes) == 1 {
		return nodes[0].Readings
	}
	if slices.ContainsFunc(nodes, func(e *Evidence) bool { return len(e.Readings) == 0 }) {
		return nil
	}
	var sum Series
	var previous []Reading
	var restarts, resets int
	for _, first := range nodes[0].Readings {
		parts := readingsAt(nodes, first.At)
		if parts == nil {
			continue
		}
		// One node's fall can hide in the sum, so each is looked at by itself.
		for i := range previous {
			if d := Between(previous[i], parts[i]); !d.SameProcess() {
				restarts++
			} else if d.CountersReset {
				resets++
			}
		}
		total := sumReadings(parts)
		total.RunID, total.Resets = jointID(parts, restarts), resets
		sum, previous = append(sum, total), parts
	}
	return sum
}

func readingsAt(nodes []*Evidence, at time.Time) (parts []Reading) {
	for _, node := range nodes {
		i := node.Readings.Nearest(at)
		if node.Readings[i].At.Sub(at).Abs() > node.Readings.stepAround(i) {
			return nil
		}
		parts = append(parts, node.Readings[i])
	}
	return parts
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
	sum.ReplicationID, sum.Replica, sum.Capture = "", Maybe[bool]{}, sumCaptures(parts)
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
		sum.Forking = sum.Forking || part.Forking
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
