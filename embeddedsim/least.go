package embeddedsim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/replay"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// hitRatioNoise is how far two runs differ by chance, and so what "the same" hit ratio may lose.
	hitRatioNoise = 0.005
	// The search ends when its bounds are within limitPrecision of each other.
	limitPrecision = 1.02
	smallestLimit  = 64 << 10
)

// leastMemory finds the lowest maxmemory that reaches a hit ratio and refuses no write.
func (s *simulator) leastMemory(ctx context.Context, target float64, changes []diagnose.Change, first *replay.Result) (replay.Result, error) {
	switch {
	case !(target >= 0 && target <= 1):
		return replay.Result{}, fmt.Errorf("a hit ratio of %g cannot be kept: give one from 0 to 1", target)
	case !first.HitRatio.Known:
		return replay.Result{}, errors.New("there are no reads, and so no hit ratio to keep: replay a trace, or give the workload input reads")
	case target == 0:
		target = max(first.HitRatio.Value-hitRatioNoise, 0)
	}
	try := func(limit int64) (replay.Result, error) {
		plan := s.base
		plan.Changes = append(slices.Clip(changes), diagnose.Change{Kind: diagnose.SetSetting, Setting: limitSetting, Value: strconv.FormatInt(limit, 10)})
		plan.Name = limitSetting + "=" + units.Bytes(limit)
		return s.run(ctx, plan)
	}
	best, err := try(0)
	if best.Name = "no limit"; err != nil {
		return best, err
	}
	if r := best.HitRange; best.HitRatio.Value < target && r != nil && r.High >= target {
		s.notes = append(s.notes, fmt.Sprintf("It is not known whether any amount of memory gives a hit ratio of %.1f%%: with no limit it is %s.", 100*target, hitRatio(&best)))
		return best, nil
	} else if best.HitRatio.Value < target {
		s.notes = append(s.notes, fmt.Sprintf("No amount of memory gives a hit ratio of %.1f%%: with no limit it is %.1f%%.", 100*target, 100*best.HitRatio.Value))
		return best, nil
	}
	if best.Settings.Policy.Value == diagnose.NoEviction {
		changes = append(slices.Clip(changes), diagnose.Change{Kind: diagnose.SetSetting, Setting: policySetting, Value: string(diagnose.AllKeysLRU)})
		s.notes = append(s.notes, "The search for the least memory uses allkeys-lru, since noeviction frees nothing.")
	}
	for low, high := float64(smallestLimit), max(float64(best.PeakBytes), smallestLimit)*limitPrecision*limitPrecision; high > low*limitPrecision; {
		middle := math.Sqrt(low * high)
		result, err := try(int64(middle))
		switch {
		case err != nil:
			return result, err
		case result.HitRatio.Value >= target && result.RejectedWrites == 0:
			best, high = result, middle
		default:
			low = middle
		}
	}
	least := units.Bytes(max(best.MaxMemory, best.FinalBytes))
	if best.HitRange != nil {
		s.notes = append(s.notes, fmt.Sprintf("The best guess at the least memory that keeps a hit ratio of %.1f%% is %s, but the hit ratio there can be %s.", 100*target, least, hitRatio(&best)))
	} else {
		s.notes = append(s.notes, fmt.Sprintf("The least memory that keeps a hit ratio of %.1f%% is about %s.", 100*target, least))
	}
	return best, nil
}
