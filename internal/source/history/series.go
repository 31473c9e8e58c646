package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"time"
)

// labels say which server a series is of.
type labels map[string]string

const (
	metricLabel = "__name__"
	// nameLabel holds the text of a legend or a CloudWatch label, less the figure's own words.
	nameLabel = "name"
)

// agree reports whether no label has another value in the other set.
func (l labels) agree(other labels) bool {
	for name, value := range l {
		if theirs, has := other[name]; has && theirs != value {
			return false
		}
	}
	return true
}

// form is how a series gives a figure that counts events.
type form int

const (
	sinceStart form = iota
	perStep
	perSecond
	// perMinute is CloudWatch's Average or Maximum of a count.
	perMinute
	// unsaid is a column whose legend does not tell.
	unsaid
)

type sample struct {
	at    time.Time
	value float64
}

// series is one figure of one server, or one part of it, such as the keys of a database.
type series struct {
	figure figure
	part   string
	labels labels
	form   form
	// rounding is the unit in which the values were printed, or 0.
	rounding float64
	samples  []sample
}

// newExportedSeries takes the labels of one of redis_exporter's metrics.
func newExportedSeries(all labels) *series {
	s := &series{figure: exportedFigure(all[metricLabel]), part: all["db"], labels: maps.Clone(all)}
	if s.figure == refused && all["err"] != "OOM" {
		s.figure = noFigure
	}
	if s.figure == forking {
		s.part = all[metricLabel]
	}
	for _, name := range []string{metricLabel, "db", "err"} {
		delete(s.labels, name)
	}
	return s
}

// add leaves out what is no measurement.
func (s *series) add(at time.Time, value float64) {
	if value >= 0 && value < 1<<60 {
		s.samples = append(s.samples, sample{at.UTC(), value})
	}
}

// order sorts the samples, and keeps one for each time.
func (s *series) order() {
	slices.SortStableFunc(s.samples, func(a, b sample) int { return a.at.Compare(b.at) })
	s.samples = slices.CompactFunc(s.samples, func(a, b sample) bool { return a.at.Equal(b.at) })
}

func (s *series) first() time.Time { return s.samples[0].at }
func (s *series) last() time.Time  { return s.samples[len(s.samples)-1].at }

// stepAt is the usual time between the samples near one; 0 with a single sample. The step can change
// within a series, so it is the longer of those before and after.
func (s *series) stepAt(i int) time.Duration {
	const near = 3
	usual := func(from, to int) time.Duration {
		var steps []time.Duration
		for j := max(from, 1); j < min(to, len(s.samples)); j++ {
			steps = append(steps, s.samples[j].at.Sub(s.samples[j-1].at))
		}
		if len(steps) == 0 {
			return 0
		}
		slices.Sort(steps)
		return steps[(len(steps)-1)/2]
	}
	return cmp.Or(max(usual(i-near, i), usual(i+1, i+1+near)), usual(i, i+1))
}

// latest returns the index of the last sample up to a time, or -1.
func (s *series) latest(at time.Time) int {
	return sort.Search(len(s.samples), func(i int) bool { return s.samples[i].at.After(at) }) - 1
}

// near returns the value at about a time, for a reading that is one of those at this step.
func (s *series) near(at time.Time, step time.Duration) (float64, bool) {
	i := s.latest(at)
	// A later sample stands in only if it is nearer, or a reading would get the counts of the next.
	if next := i + 1; next < len(s.samples) {
		if ahead := s.samples[next].at.Sub(at); ahead <= step/2 && (i < 0 || ahead < at.Sub(s.samples[i].at)) {
			i = next
		}
	}
	if i < 0 {
		return 0, false
	}
	if age := at.Sub(s.samples[i].at); age > step/2 && age > s.stepAt(i) {
		return 0, false
	}
	return s.samples[i].value, true
}

// accumulate turns amounts and rates into a running total. It returns whether it had to guess which they were.
func (s *series) accumulate() (guessed bool) {
	if s.form == unsaid {
		rising := slices.IsSortedFunc(s.samples, func(a, b sample) int { return cmp.Compare(a.value, b.value) })
		whole := !slices.ContainsFunc(s.samples, func(p sample) bool { return p.value != math.Trunc(p.value) })
		if rising && whole {
			s.form = sinceStart
		} else {
			s.form, guessed = perSecond, true
		}
	}
	if s.form == sinceStart {
		return false
	}
	total := 0.0
	for i := range s.samples {
		switch p := &s.samples[i]; s.form {
		case perSecond:
			total += p.value * s.stepAt(i).Seconds()
		case perMinute:
			total += p.value * max(s.stepAt(i).Minutes(), 1)
		default:
			total += p.value
		}
		s.samples[i].value = min(total, 1<<60)
	}
	return guessed
}
