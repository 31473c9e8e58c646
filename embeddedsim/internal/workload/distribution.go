package workload

import (
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Distribution is a quantity's values among keys, as rising ranges that are each evenly filled.
type Distribution []span

type span struct{ from, to, keys float64 }

func evenly(from, to float64) Distribution { return Distribution{{from, to, 1}} }

func fromHistogram(h diagnose.Histogram) Distribution {
	var d Distribution
	for _, b := range h {
		if b.Keys > 0 {
			d = append(d, span{float64(b.From), float64(b.To), float64(b.Keys)})
		}
	}
	return d
}

// fromSizes uses each bucket's own mean, so that the total comes out exact.
func fromSizes(h diagnose.Histogram) Distribution {
	var d Distribution
	for _, b := range h {
		if b.Keys > 0 && b.Bytes > 0 {
			mean := float64(b.Bytes) / float64(b.Keys)
			d = append(d, span{mean, mean, float64(b.Keys)})
		}
	}
	return d
}

func (d Distribution) keys() (total float64) {
	for _, s := range d {
		total += s.keys
	}
	return total
}

func (d Distribution) lowest() float64 { return d[0].from }

// Highest is the top of a distribution that is not empty.
func (d Distribution) Highest() float64 { return d[len(d)-1].to }

func (d Distribution) mean() float64 { return d.Slices(1)[0] }

// deviation is the standard deviation of the ranges' middles.
func (d Distribution) deviation() float64 {
	mean, squares := d.mean(), 0.0
	for _, s := range d {
		off := (s.from+s.to)/2 - mean
		squares += s.keys * off * off
	}
	return math.Sqrt(squares / d.keys())
}

// shareBelow is the share of the keys whose value is below x.
func (d Distribution) shareBelow(x float64) float64 {
	var below float64
	for _, s := range d {
		if x >= s.to {
			below += s.keys
		} else if x > s.from {
			below += s.keys * (x - s.from) / (s.to - s.from)
		}
	}
	return below / d.keys()
}

// between is the part from one share of the keys to another.
func (d Distribution) between(low, high float64) Distribution {
	var part Distribution
	total, passed := d.keys(), 0.0
	for _, s := range d {
		from, to := max(low*total-passed, 0), min(high*total-passed, s.keys)
		if to > from {
			width := (s.to - s.from) / s.keys
			part = append(part, span{s.from + from*width, s.from + to*width, to - from})
		}
		passed += s.keys
	}
	return part
}

// without takes up to so many keys out of the range that is nearest to x.
func (d Distribution) without(x, keys float64) Distribution {
	if len(d) == 0 {
		return d
	}
	d = slices.Clone(d)
	distance := func(s span) float64 { return max(s.from-x, x-s.to, 0) }
	nearest := 0
	for i, s := range d {
		if distance(s) <= distance(d[nearest]) {
			nearest = i
		}
	}
	d[nearest].keys -= keys
	return slices.DeleteFunc(d, func(s span) bool { return s.keys <= 0 })
}

// relative divides by the mean.
func (d Distribution) relative() Distribution {
	if len(d) == 0 {
		return evenly(1, 1)
	}
	mean, scaled := d.mean(), slices.Clone(d)
	for i := range scaled {
		scaled[i].from /= mean
		scaled[i].to /= mean
	}
	return scaled
}

// Slices cuts the keys into n equal parts by value, and returns the mean of each in rising order.
// All are zero when the distribution is empty.
func (d Distribution) Slices(n int) []float64 {
	means := make([]float64, n)
	each := d.keys() / float64(n)
	at, taken := 0, 0.0
	for i := range means {
		for need := each; need > each*1e-9 && at < len(d); {
			s := d[at]
			take := min(need, s.keys-taken)
			means[i] += (s.from + (s.to-s.from)*(taken+take/2)/s.keys) * take / each
			if need, taken = need-take, taken+take; taken >= s.keys*(1-1e-12) {
				at, taken = at+1, 0
			}
		}
	}
	return means
}
