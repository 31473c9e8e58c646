package diff

import (
	"math"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// This file compares what a family's keys are like: their mean size, and the share that has a TTL.

// Shift is how a mean over a family's keys moved.
type Shift struct {
	Old, New float64
	// Margin is how far apart the two could come out by chance.
	Margin float64
}

// Moved reports whether the two differ by more than chance.
func (s Shift) Moved() bool { return math.Abs(s.New-s.Old) > s.Margin }

// mean is the mean of some property of one side's keys.
type mean struct {
	value, variance float64
	// doubt is the error that does not come from sampling.
	doubt float64
}

// luck is the variance of a mean over the side's sample, for each unit of the keys' own variance.
func (s *sums) luck() float64 {
	keys, drawn := float64(s.Keys.Value), float64(max(s.sampled, 1))
	if s.sampled >= s.Keys.High {
		return 0
	}
	// Keys that a search found are no part of the draw, whose size shows in the bounds of their number.
	if below := float64(s.Keys.Value-s.Keys.Low) / keys; below > 0 {
		drawn = min(drawn, max(z95*z95/(below*below), 1))
	}
	return 1 / drawn
}

const z95 = 1.96

func (s *sums) meanSize() mean {
	keys, counted := float64(s.Keys.Value), s.sizes.Total()
	m := mean{value: float64(s.Bytes.Value) / keys}
	for _, b := range s.sizes {
		away, width := float64(b.Bytes)/float64(max(b.Keys, 1))-m.value, float64(b.To-b.From)
		m.variance += (away*away + width*width/4) * float64(b.Keys) / keys
	}
	if s.luck() == 0 || s.guessed || len(s.sizes) == 0 {
		m.doubt = s.Bytes.Margin() * m.value
	} else {
		// A sample's sizes are scaled to fit used_memory, and long collections are measured in part.
		m.doubt = math.Abs(m.value-float64(counted.Bytes)/float64(max(counted.Keys, 1))) + s.sizeDoubt*m.value
	}
	return m
}

func (s *sums) ttlShare() mean {
	share := 1 - min(float64(s.NoTTLKeys.Value)/float64(s.Keys.Value), 1)
	// A sample moves in steps of one key.
	return mean{share, share * (1 - share), s.luck() / 2}
}

// shift compares a mean. A few keys can all be alike by chance, so the difference itself counts
// towards the variance, as it would if both samples were dealt from one pile.
func shift(before, after *sums, of func(*sums) mean, widen, slack float64) diagnose.Maybe[Shift] {
	if before.Keys.Value == 0 || after.Keys.Value == 0 {
		return diagnose.Maybe[Shift]{}
	}
	old, now := of(before), of(after)
	by := now.value - old.value
	variance := max(old.variance, now.variance) + by*by/4
	chance := widen * z95 * math.Sqrt(variance*(before.luck()+after.luck()))
	return diagnose.Known(Shift{old.value, now.value, chance + old.doubt + now.doubt + slack})
}

// sizeDoubt is the error in the sizes of the family's own keys, as a share of them.
func sizeDoubt(f *diagnose.Family) float64 {
	var doubt, bytes int64
	for i := range f.Examples {
		key := &f.Examples[i]
		doubt, bytes = doubt+max(key.BytesBelow, key.BytesAbove), bytes+key.Bytes
	}
	return float64(doubt) / float64(max(bytes, 1))
}
