package diff

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// sums holds one side's part of a family.
type sums struct {
	diagnose.Volume
	sampled int64
	sizes   diagnose.Histogram
	// sizeDoubt is the error in the keys' own sizes, as a share. guessed is set when they were not measured.
	sizeDoubt float64
	guessed   bool
}

func (s *sums) add(f *diagnose.Family, k *diagnose.Keyspace) {
	*s = sums{s.Plus(f.Volume()), s.sampled + f.Sampled, s.sizes.Plus(f.Sizes), max(s.sizeDoubt, sizeDoubt(f)), k.SizesGuessed}
}

func (r *Result) compareFamilies() {
	old, now := r.Old.Keyspace, r.New.Keyspace
	switch {
	case old == nil || now == nil:
		r.note("Families are compared only when keys were looked at on both sides.")
		return
	case r.Old.Source.Redaction != r.New.Source.Redaction:
		r.note("The two were not redacted with the same secret, so their families cannot be matched.")
		return
	}
	common := lineUp(old, now)
	groups := map[string]*[2]sums{}
	for side, keyspace := range []*diagnose.Keyspace{old, now} {
		for i := range keyspace.Families {
			pattern := common(keyspace.Families[i].Pattern)
			if groups[pattern] == nil {
				groups[pattern] = new([2]sums)
			}
			groups[pattern][side].add(&keyspace.Families[i], keyspace)
		}
	}
	widen := simultaneous(len(groups))
	oldRoom, newRoom := unaccounted(r.Old), unaccounted(r.New)
	for _, pattern := range slices.Sorted(maps.Keys(groups)) {
		before, after := &groups[pattern][0], &groups[pattern][1]
		if before.Keys.Value == 0 {
			before.Volume = unseen(old, oldRoom, after.Volume)
		} else if after.Keys.Value == 0 {
			after.Volume = unseen(now, newRoom, before.Volume)
		}
		f := Family{Pattern: pattern, TTLShare: shift(before, after, (*sums).ttlShare, widen, 0)}
		f.Keys, f.Bytes, f.NoTTLBytes = r.volumeChange(before.Volume, after.Volume, widen)
		// Sizes are whole bytes, so a mean that moves by less than one says nothing.
		slack := max(r.tableDrift()+r.modelError(before.Bytes.Value/max(before.Keys.Value, 1)), 1)
		f.MeanBytes = shift(before, after, (*sums).meanSize, widen, float64(slack))
		f.New = f.Keys.Old == 0 && f.Keys.Grew() && !mayHaveFolded(old, pattern)
		f.Gone = f.Keys.New == 0 && f.Keys.Shrank() && !mayHaveFolded(now, pattern)
		r.Families = append(r.Families, f)
	}
	slices.SortStableFunc(r.Families, func(a, b Family) int { return largestGrowthFirst(a.Bytes, b.Bytes) })
}

func largestGrowthFirst(a, b Change) int {
	return cmp.Or(cmp.Compare(b.direction(), a.direction()), cmp.Compare(b.By.Value, a.By.Value))
}

func (r *Result) volumeChange(before, after diagnose.Volume, widen float64) (keys, bytes, noTTLBytes Change) {
	keys, slack := r.change(before.Keys, after.Keys, widen, 0), r.modelError(before.Bytes.Value)
	// Bytes that move with the number of keys are no accident of the tables.
	if int64(keys.direction())*(after.Bytes.Value-before.Bytes.Value) <= 0 {
		slack += r.tableDrift() * min(before.Keys.Value, after.Keys.Value)
	}
	return keys, r.change(before.Bytes, after.Bytes, widen, slack), r.change(before.NoTTLBytes, after.NoTTLBytes, widen, min(slack, before.NoTTLBytes.Value))
}

// mayHaveFolded reports whether a family that the keyspace lacks could lie in one of its mixed families.
func mayHaveFolded(k *diagnose.Keyspace, pattern string) bool {
	return slices.ContainsFunc(k.Families, func(f diagnose.Family) bool { return f.Mixed && glob.Covers(f.Pattern, pattern) })
}

func (c Change) direction() int {
	switch {
	case c.Grew():
		return 1
	case c.Shrank():
		return -1
	}
	return 0
}

// simultaneous stretches 95% bounds so that they hold for all of n families at once. Otherwise one
// family in forty would seem to have grown on a server where nothing changed.
func simultaneous(n int) float64 {
	return math.Erfinv(1-0.05/float64(max(n, 1))) / math.Erfinv(0.95)
}

// unaccounted is the most that keys which were not seen can hold.
func unaccounted(e *diagnose.Evidence) int64 {
	if !e.Memory.Used.Known {
		return math.MaxInt64
	}
	// Sizes that are measured a little high leave less unexplained than the unseen keys hold.
	return max(rowEstimate(e, diagnose.NewLedger(e), diagnose.RowUnexplained).High, 0) + e.Keyspace.Bytes.Value/100
}

// unseen bounds a family that a sample did not meet: about three samples' worth of the other side's keys.
func unseen(keyspace *diagnose.Keyspace, room int64, other diagnose.Volume) diagnose.Volume {
	if keyspace.AllNamesSeen || other.Keys.Value == 0 {
		return diagnose.Volume{}
	}
	keys := 3 * float64(keyspace.Keys.Value) / float64(max(keyspace.Sampled, keyspace.NamesSeen, 1))
	atMost := func(bytes diagnose.Estimate) diagnose.Estimate {
		return diagnose.Estimate{High: int64(min(float64(room), float64(bytes.Value)*min(keys/float64(other.Keys.Value), 1)))}
	}
	return diagnose.Volume{Keys: diagnose.Estimate{High: int64(keys)}, Bytes: atMost(other.Bytes), NoTTLBytes: atMost(other.NoTTLBytes)}
}

// tableDrift is how far the bytes of an untouched key can move. Each is charged a share of the key
// and TTL tables, which changes as other keys come and go, and when a rehash ends.
func (r *Result) tableDrift() int64 {
	const usual, most = 16, 32
	before, after, keys := r.Old.Memory.KeyTables, r.New.Memory.KeyTables, r.Keys.Value
	switch {
	case r.Keys.Known && keys.By.Value == 0 && before == after:
		return 0
	case !before.Known || !after.Known || min(keys.Old, keys.New) <= 0:
		return usual
	}
	// The mean can hide a larger move in one of the two tables, and sizes are rounded.
	mean := math.Abs(float64(after.Value)/float64(keys.New) - float64(before.Value)/float64(keys.Old))
	return int64(min(2*mean+2, most))
}
