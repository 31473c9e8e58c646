package recording

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// A report rests on so many readings of each track, and so many in all.
const readingsPerTrack, mostReadings = 12_000, 100_000

var errEmpty = errors.New("the recording holds no reading yet; let watch run for a moment, and see whether it reaches the server")

// examine returns the evidence at the time that is asked for, or at the end, with the readings up to then.
func (c contents) examine(ctx context.Context, request source.Request) (source.Reading, error) {
	whole, found, err := c.period(ctx)
	if err != nil {
		return source.Reading{}, err
	}
	at := whole.to
	if request.At != "" {
		if at, err = whole.moment(request.At, time.Local); err != nil {
			return source.Reading{}, err
		}
	}
	index, err := c.index(ctx, at)
	if err != nil {
		return source.Reading{}, err
	}
	roster, err := load[Roster](c, index.roster())
	if err != nil {
		return source.Reading{}, err
	}
	if roster == nil {
		return source.Reading{}, damaged("it does not say which servers it is of")
	}
	tracks, err := c.readings(ctx, roster, period{whole.from, at}, min(readingsPerTrack*len(roster.Members), mostReadings))
	if err != nil {
		return source.Reading{}, err
	}
	if gap, inGap := index.gap(roster, tracks); inGap && request.At != "" {
		return source.Reading{}, fmt.Errorf("--at %s is in a gap: nothing was recorded %s; give a time outside it", request.At, gap)
	}
	reading := source.Reading{Unrelated: roster.Unrelated}
	for _, member := range roster.Members {
		e, err := index.evidence(member, tracks[member.Track], request)
		if err != nil {
			return source.Reading{}, err
		}
		if e != nil {
			reading.Nodes = append(reading.Nodes, e)
		}
	}
	reached := slices.IndexFunc(reading.Nodes, func(e *diagnose.Evidence) bool { return e.Unreachable == "" })
	if reached < 0 {
		return source.Reading{}, errEmpty
	}
	notes := []string{"The recording runs " + whole.String() + "."}
	if request.At != "" {
		notes[0] += " This is " + stamp(at) + ", and what led up to it."
	}
	if found.lost > 0 {
		notes = append(notes, units.Bytes(found.lost)+" of the recording is damaged, and was passed over.")
	}
	changes, err := index.changes()
	reading.Nodes[reached].Notes = slices.Concat(notes, changes, reading.Nodes[reached].Notes)
	return reading, err
}

// period runs from the first reading to the last.
func (c contents) period(ctx context.Context) (p period, found extent, err error) {
	found, err = c.eachHead(ctx, func(h head) {
		if h.kind != kindReading {
			return
		}
		if p.to = latest(p.to, h.at); p.from.IsZero() || h.at.Before(p.from) {
			p.from = h.at
		}
	})
	switch {
	case err != nil || !p.to.IsZero():
	case found.lost > 0:
		err = damaged("no reading in it can be read")
	default:
		err = errEmpty
	}
	return p, found, err
}

// index holds the records on either side of a moment.
type index struct {
	contents
	at time.Time
	// before includes the moment itself.
	before, after map[series]head
	// rosters are those up to the moment.
	rosters []head
}

func (c contents) index(ctx context.Context, at time.Time) (*index, error) {
	x := &index{contents: c, at: at, before: map[series]head{}, after: map[series]head{}}
	_, err := c.eachHead(ctx, func(h head) {
		if next, known := x.after[h.series()]; h.at.After(at) && (!known || h.at.Before(next.at)) {
			x.after[h.series()] = h
		} else if !h.at.After(at) && !h.at.Before(x.before[h.series()].at) {
			if x.before[h.series()] = h; h.kind == kindRoster {
				x.rosters = append(x.rosters, h)
			}
		}
	})
	return x, err
}

func (x *index) roster() head {
	if len(x.rosters) == 0 {
		return x.after[series{kind: kindRoster}]
	}
	return x.rosters[len(x.rosters)-1]
}

// missed reports whether the moment lies in a gap of a track that has these readings before it.
func (x *index) missed(track int, readings diagnose.Series) bool {
	next := x.after[series{kindReading, track}]
	if len(readings) == 0 || next.flags&AfterGap == 0 {
		return false
	}
	last := readings[len(readings)-1]
	return x.at.Sub(last.At).Seconds() > 2*max(last.StepSeconds, 1)
}

// gap returns the time around the moment in which no server was read.
func (x *index) gap(roster *Roster, tracks map[int]diagnose.Series) (gap period, inGap bool) {
	for _, member := range roster.Members {
		if !x.missed(member.Track, tracks[member.Track]) {
			return gap, false
		}
		s := series{kindReading, member.Track}
		if gap.from = latest(gap.from, x.before[s].at); gap.to.IsZero() || x.after[s].at.Before(gap.to) {
			gap.to = x.after[s].at
		}
	}
	return gap, true
}

// changes says when slots moved, since that looks like growth on one node and loss on another.
func (x *index) changes() (notes []string, err error) {
	var moving period
	var earlier *Roster
	for _, h := range x.rosters {
		roster, err := load[Roster](x.contents, h)
		if err != nil {
			return nil, err
		}
		if earlier != nil && earlier.Resharded(roster) {
			if moving.to = h.at; moving.from.IsZero() {
				moving.from = h.at
			}
		}
		earlier = roster
	}
	if moving.to.IsZero() {
		return nil, nil
	}
	when := moving.String()
	if moving.from.Equal(moving.to) {
		when = "by " + stamp(moving.to)
	}
	return []string{"Slots moved between shards " + when + ", and their memory with them. For a shard that has left, give --at an earlier time."}, nil
}

// Resharded reports whether a later roster has other shards, or shards with other numbers of slots.
func (r *Roster) Resharded(later *Roster) bool {
	slots := func(r *Roster) map[int]int {
		served := map[int]int{}
		for _, m := range r.Members {
			if m.Shard.Slots > 0 {
				served[m.Track] = m.Shard.Slots
			}
		}
		return served
	}
	return !maps.Equal(slots(r), slots(later))
}
