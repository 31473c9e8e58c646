package contents

import (
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

const (
	minute, hour, day = 60, 3600, 86400
	// A number is taken for a time if it lies between the years 2005 and 2060.
	earliest, latest = 1_104_537_600, 2_840_140_800
	// mostAreTimes is the share of a key's scores that must be times of one unit.
	mostAreTimes = 0.9
)

// unitsPerSecond lists the units in which times are stored. BullMQ keeps a counter in the twelve bits
// below the milliseconds.
var unitsPerSecond = [...]float64{1, 1e3, 1e6, 4096e3, 1e9}

// bandEnds are the ages in seconds at which the bands end. One more holds all that is older.
var bandEnds = [...]int64{0, minute, 10 * minute, hour, 6 * hour, day, 7 * day, 30 * day, 365 * day}

// times counts numbers by their age, in each unit by which they could be times.
type times struct {
	now    int64
	all    int64
	byUnit [len(unitsPerSecond)]struct {
		count          int64
		oldest, newest float64
		bands          [len(bandEnds) + 1]int64
	}
}

func (t *times) add(number float64) {
	t.all++
	for i, unit := range unitsPerSecond {
		if seconds, u := number/unit, &t.byUnit[i]; seconds >= earliest && seconds <= latest {
			if u.count++; u.count == 1 {
				u.oldest = seconds
			}
			u.oldest, u.newest = min(u.oldest, seconds), max(u.newest, seconds)
			band := 0
			// A file gives its own time only to the second.
			for age := float64(t.now)/1000 + 1 - seconds; band < len(bandEnds) && age > float64(bandEnds[band]); {
				band++
			}
			u.bands[band]++
			return
		}
	}
}

// age is unknown unless nearly all the numbers are times. Each stands for so many elements.
func (t *times) age(each float64) diagnose.Maybe[diagnose.Age] {
	for _, u := range t.byUnit {
		if u.count > 0 && float64(u.count) >= mostAreTimes*float64(t.all) {
			age := span(int64(u.oldest*1000), int64(u.newest*1000))
			for i, count := range u.bands {
				age.Value.Bands = append(age.Value.Bands, band(i, int64(each*float64(count)+0.5)))
			}
			age.Value.Bands = trimmed(age.Value.Bands)
			return age
		}
	}
	return diagnose.Maybe[diagnose.Age]{}
}

func band(i int, elements int64) diagnose.AgeBand {
	if i == len(bandEnds) {
		return diagnose.AgeBand{Elements: elements}
	}
	return diagnose.AgeBand{UpToSeconds: diagnose.Known(bandEnds[i]), Elements: elements}
}

// trimmed drops the empty bands after the oldest element.
func trimmed(bands []diagnose.AgeBand) []diagnose.AgeBand {
	for len(bands) > 0 && bands[len(bands)-1].Elements == 0 {
		bands = bands[:len(bands)-1]
	}
	return slices.Clip(bands)
}

// span is the age of elements between two Unix milliseconds, if those are times.
func span(oldest, newest int64) diagnose.Maybe[diagnose.Age] {
	if oldest/1000 < earliest || newest/1000 > latest {
		return diagnose.Maybe[diagnose.Age]{}
	}
	return diagnose.Known(diagnose.Age{Oldest: time.UnixMilli(oldest).UTC(), Newest: time.UnixMilli(newest).UTC()})
}

// AgeByCounting finds the age of a sorted set of that length without seeing a member, from the number of
// scores that are at least from and below to.
func AgeByCounting(length, nowMillis int64, count func(from, to float64) int64) diagnose.Maybe[diagnose.Age] {
	for _, unit := range unitsPerSecond {
		between := func(from, to int64) int64 { return count(float64(from)*unit, float64(to)*unit) }
		all := between(earliest, latest)
		if all == 0 || float64(all) < mostAreTimes*float64(length) {
			continue
		}
		// secondOf is the one in which the nth oldest lies.
		secondOf := func(n int64) int64 {
			low, high := int64(earliest), int64(latest)
			for high-low > 1 {
				if middle := (low + high) / 2; between(earliest, middle) >= n {
					high = middle
				} else {
					low = middle
				}
			}
			return low
		}
		age, to := span(1000*secondOf(1), 1000*secondOf(all)), int64(latest)
		for i := range len(bandEnds) + 1 {
			from := int64(earliest)
			if i < len(bandEnds) {
				from = nowMillis/1000 + 1 - bandEnds[i]
			}
			age.Value.Bands, to = append(age.Value.Bands, band(i, between(from, to))), from
		}
		age.Value.Bands = trimmed(age.Value.Bands)
		return age
	}
	return diagnose.Maybe[diagnose.Age]{}
}
