// Package ratio estimates what share of a known total a weighted sample shows.
package ratio

import "math"

// Sample sums the items that were drawn. The zero Sample is empty.
type Sample struct {
	part, whole float64
	// These sum weight*(weight-1) times part², part*whole and whole².
	parts, mixed, wholes float64
}

// Add counts an item that stands for weight items, of whose whole the part is of interest.
func (s *Sample) Add(part, whole, weight float64) {
	s.part, s.whole = s.part+weight*part, s.whole+weight*whole
	doubt := weight * max(weight-1, 0)
	s.parts, s.mixed, s.wholes = s.parts+doubt*part*part, s.mixed+doubt*part*whole, s.wholes+doubt*whole*whole
}

// Share returns the parts over the wholes, and the margin of its 95% bounds.
func (s *Sample) Share() (share, margin float64) {
	if s.whole <= 0 {
		return 0, 0
	}
	const z = 1.96
	share = s.part / s.whole
	return share, z * math.Sqrt(max(s.parts-2*share*s.mixed+share*share*s.wholes, 0)) / s.whole
}
