package recording

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// period is a stretch of time, with both of its ends.
type period struct{ from, to time.Time }

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// entry is a reading with what thinning needs to know of it.
type entry struct {
	head
	reading diagnose.Reading
}

// readings returns the series of the roster's tracks up to the period's end, thinned to about so many in all.
func (c contents) readings(ctx context.Context, roster *Roster, p period, most int) (map[int]diagnose.Series, error) {
	s, last := sieve{now: p.to, span: p.to.Sub(p.from)}, map[int]time.Time{}
	wanted := func(h head) bool { return h.kind == kindReading && !h.at.After(p.to) && roster.has(h.track) }
	if _, err := c.eachHead(ctx, func(h head) {
		if wanted(h) {
			s.count(h, 1)
			last[h.track] = latest(last[h.track], h.at)
		}
	}); err != nil {
		return nil, err
	}
	s.fit(int64(most))
	entries := map[int][]entry{}
	_, err := c.scan(ctx, func(h head, record []byte) error {
		if !wanted(h) || !s.keeps(h) && !h.at.Equal(last[h.track]) {
			return nil
		}
		reading, err := decode[diagnose.Reading](record)
		if err == nil {
			entries[h.track] = append(entries[h.track], entry{h, *reading})
		}
		return err
	})
	tracks := map[int]diagnose.Series{}
	for track, own := range entries {
		tracks[track] = join(own)
	}
	return tracks, err
}

// join makes a series in which only the readings that were missed are gaps, and not those that were thinned.
func join(entries []entry) diagnose.Series {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(b.flags, a.flags)) })
	joined := make(diagnose.Series, 0, len(entries))
	for i, e := range entries {
		if i > 0 && e.at.Equal(entries[i-1].at) {
			continue
		}
		if i > 0 && e.flags&AfterGap == 0 {
			if step := e.at.Sub(entries[i-1].at).Seconds(); step > 1.5*e.reading.StepSeconds {
				e.reading.StepSeconds = step
			}
		}
		joined = append(joined, e.reading)
	}
	return joined
}

// Past is the last days of one track, thinned as a recording is so that its memory stays the same. A
// copy can be read while the original is added to, since entries are never changed in place.
type Past struct {
	// Most is the number of readings that it may hold.
	Most    int
	levels  levels
	entries []entry
}

// Add adds the latest reading. As with a Writer, an earlier one can be given again as OfEvent.
func (p *Past) Add(r diagnose.Reading, flags Flags) {
	const mostFamilies = 20
	if p.levels == nil {
		p.levels, p.entries = levels{}, make([]entry, 0, p.Most)
	}
	if c := r.Capture; c != nil {
		r.Capture = &diagnose.Capture{Claims: c.Claims, Clients: slices.Clone(c.Clients[:min(len(c.Clients), 1)]), Families: slices.Clone(c.Families[:min(len(c.Families), mostFamilies)])}
	}
	h := head{kind: kindReading, flags: flags, at: r.At}
	if r.At.After(p.levels[h.series()]) {
		h.level = p.levels.nextReading(0, r.At, r.Capture != nil && len(r.Capture.Families) > 0)
	}
	if len(p.entries) >= p.Most {
		p.thin(p.levels[h.series()])
	}
	p.entries = append(p.entries, entry{h, r})
}

func (p *Past) thin(now time.Time) {
	// A week shows a daily cycle. Events are of interest for less long, and must not crowd it out.
	const longest, eventsFor = 8 * 24 * time.Hour, time.Hour
	s := sieve{now: now, span: eventsFor}
	p.entries = slices.DeleteFunc(append(make([]entry, 0, p.Most), p.entries...), func(e entry) bool { return now.Sub(e.at) > longest })
	for i := range p.entries {
		if e := &p.entries[i]; now.Sub(e.at) > eventsFor {
			e.flags &^= OfEvent
		}
		s.count(p.entries[i].head, 1)
	}
	s.fit(int64(p.Most * 7 / 8))
	p.entries = slices.DeleteFunc(p.entries, func(e entry) bool { return !s.keeps(e.head) })
}

// Series returns a copy of the readings.
func (p *Past) Series() diagnose.Series { return join(slices.Clone(p.entries)) }
