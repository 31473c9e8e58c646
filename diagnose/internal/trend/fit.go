package trend

import (
	"math"
	"slices"
)

const fewTerms, manyTerms = 3, 12

// term is one change in the trend, at a bin: a step up to it, or a new slope from it.
type term struct {
	at   int
	step bool
}

// fit is the least-squares fit of some terms and a season.
type fit struct {
	*grid
	*season
	terms []term
	// basis is the terms made orthonormal, and mixes says how each term is made of it.
	basis, mixes [][]float64
	residual     []float64
}

func newFit(g *grid, s *season) *fit { return &fit{grid: g, season: s, residual: s.centre(g.y)} }

func (f *fit) column(c term) []float64 {
	column := make([]float64, len(f.t))
	for i := c.at; i < len(column); i++ {
		if column[i] = f.t[i] - f.t[c.at]; c.step {
			column[i] = 1
		}
	}
	return column
}

// with returns the fit with more terms. One that adds nothing is left out.
func (f *fit) with(terms ...term) *fit {
	next := *f
	next.residual = slices.Clone(f.residual)
	for _, c := range terms {
		v := f.centre(f.column(c))
		size := dot(v, v)
		var mix []float64
		for _, q := range next.basis {
			mix = append(mix, subtractAlong(v, q))
		}
		if dot(v, v) <= 1e-10*size {
			continue
		}
		length := math.Sqrt(dot(v, v))
		for i := range v {
			v[i] /= length
		}
		subtractAlong(next.residual, v)
		next.terms, next.basis = append(slices.Clip(next.terms), c), append(slices.Clip(next.basis), v)
		next.mixes = append(slices.Clip(next.mixes), append(mix, length))
	}
	return &next
}

func subtractAlong(v, unit []float64) float64 {
	along := dot(v, unit)
	for i := range v {
		v[i] -= along * unit[i]
	}
	return along
}

// bestTerm finds the term that lowers the squared error most. Sums that run from the last bin back
// give each candidate's products with the residual and the basis, so that one pass tries them all.
func (f *fit) bestTerm() (best term) {
	vectors := append([][]float64{f.residual}, f.basis...)
	plain, timed := make([]float64, len(vectors)), make([]float64, len(vectors))
	counts, times := make([]float64, len(f.counts)), make([]float64, len(f.counts))
	// Each is a sum of squares or products, less what the phases' means take.
	var ones, mixed, squares, mostGain float64
	for i := len(f.t) - 1; i >= 0; i-- {
		t, p := (f.t[i]-f.end)/f.span(), f.phase[i]
		ones += 1 - (2*counts[p]+1)/f.counts[p]
		mixed += t - (times[p]+t*counts[p]+t)/f.counts[p]
		squares += t*t - (2*times[p]*t+t*t)/f.counts[p]
		counts[p], times[p] = counts[p]+1, times[p]+t
		for j, v := range vectors {
			plain[j], timed[j] = plain[j]+v[i], timed[j]+v[i]*t
		}
		stepSize, slopeSize := ones, squares-2*t*mixed+t*t*ones
		stepLeft, slopeLeft := stepSize, slopeSize
		for j := 1; j < len(vectors); j++ {
			along := timed[j] - t*plain[j]
			stepLeft, slopeLeft = stepLeft-plain[j]*plain[j], slopeLeft-along*along
		}
		try := func(c term, along, left, size float64) {
			if gain := along * along / left; left > max(1e-8*size, 1e-11) && gain > mostGain {
				best, mostGain = c, gain
			}
		}
		try(term{i, true}, plain[0], stepLeft, stepSize)
		try(term{i, false}, timed[0]-t*plain[0], slopeLeft, slopeSize)
	}
	return best
}

// extended adds the best term, and then moves each to where it now does most. The first stays: it is
// the slope of the whole, without which growth would be fitted as a flight of steps.
func (f *fit) extended() *fit {
	line := newFit(f.grid, f.season).with(term{})
	if len(f.terms) == 0 {
		return line
	}
	f = f.with(f.bestTerm())
	for pass := 0; pass < 3 && len(f.terms) > 2; pass++ {
		before := f.squares()
		for range len(f.terms) - 1 {
			rest := line.with(f.terms[min(2, len(f.terms)):]...)
			f = rest.with(rest.bestTerm())
		}
		if f.squares() > 0.98*before {
			break
		}
	}
	return f
}

// squares is the squared error, which is never less than the grain allows.
func (f *fit) squares() float64 {
	return dot(f.residual, f.residual) + f.freedom()*f.grain*f.grain
}

// freedom is the number of bins less the figures that were fitted to them.
func (f *fit) freedom() float64 {
	free := len(f.t) - len(f.terms)
	for _, count := range f.counts {
		if count > 0 {
			free--
		}
	}
	return float64(max(free, 1))
}

// noise is the standard deviation about the fit.
func (f *fit) noise() float64 { return math.Sqrt(f.squares() / f.freedom()) }

// memory is the number of bins that count as one, because their errors are alike.
func (f *fit) memory() float64 {
	bins, r := 1.0, f.residual
	for lag := 1; lag < len(r)/3; lag++ {
		likeness := dot(r[lag:], r) / f.squares()
		if likeness < 0.05 {
			break
		}
		bins += 2 * likeness
	}
	return bins
}

// price is the evidence that a term needs, which rises with the number of places tried.
func (f *fit) price() float64 { return 4 + 1.7*math.Log(float64(len(f.t))) }

// beats reports whether the fit is worth its further terms.
func (f *fit) beats(simpler *fit, independent float64) bool {
	// Real memory always has more detail than a model, so a long list of terms must also explain much.
	const leastCut = 0.25
	cut, added := math.Log(simpler.squares()/f.squares()), len(f.terms)-len(simpler.terms)
	return independent*cut >= f.price()*float64(added) && cut >= leastCut*float64(min(added, len(f.terms)-fewTerms))
}

// fitTerms returns the fullest fit that is worth its price against every simpler one.
func fitTerms(g *grid, s *season, mostTerms int) *fit {
	empty := newFit(g, s)
	best, fits := empty, []*fit{empty}
	for f := empty; len(fits) <= min(mostTerms, max(int(empty.freedom())/4, 2)); {
		f = f.extended()
		forms := []*fit{f}
		if len(f.terms) > 1 {
			forms = []*fit{empty.with(f.terms[1:]...), f}
		}
		for _, form := range forms {
			independent := form.freedom() / form.memory()
			rivals := slices.Concat(fits, forms[:1], []*fit{best})
			if !slices.ContainsFunc(rivals, func(rival *fit) bool { return !form.beats(rival, independent) }) {
				best = form
			}
		}
		if fits = append(fits, f); f.memory() < 1.5 && len(f.terms) > len(best.terms)+3 {
			break
		}
	}
	return best
}

// weights returns the size of each step, and each change in slope.
func (f *fit) weights() []float64 {
	w := make([]float64, len(f.terms))
	for j := len(w) - 1; j >= 0; j-- {
		w[j] = dot(f.y, f.basis[j])
		for k := j + 1; k < len(w); k++ {
			w[j] -= f.mixes[k][j] * w[k]
		}
		w[j] /= f.mixes[j][j]
	}
	return w
}

// parts splits the fit into the level at each bin, and what each phase adds to it.
func (f *fit) parts() (level, profile []float64) {
	level = make([]float64, len(f.t))
	for j, weight := range f.weights() {
		for i, v := range f.column(f.terms[j]) {
			level[i] += weight * v
		}
	}
	rest := make([]float64, len(level))
	for i := range rest {
		rest[i] = f.y[i] - level[i]
	}
	profile, offset := f.means(rest), mean(rest)
	for i := range level {
		level[i] += offset
	}
	for p := range profile {
		if f.counts[p] > 0 {
			profile[p] -= offset
		}
	}
	return level, profile
}

// risesAtTheEnd reports whether the last few bins stand above what went before.
func (f *fit) risesAtTheEnd() bool {
	const few = 10
	w := f.weights()
	for j, c := range f.terms {
		if c.at >= len(f.t)-few && w[j] > 0 {
			return true
		}
	}
	return f.residual[len(f.t)-1] > 4*f.noise()
}
