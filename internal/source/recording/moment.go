package recording

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Start is the name of a recording's first moment.
const Start = "start"

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 UTC") }

func (p period) String() string { return "from " + stamp(p.from) + " to " + stamp(p.to) }

// moment finds the time that the user means. One with no zone is local, and one with no date is the
// last such time in the period. A whole second or minute stands for what was read as it began.
func (p period) moment(text string, local *time.Location) (time.Time, error) {
	at, within, valid := p.parse(strings.ToUpper(strings.Join(strings.Fields(text), " ")), local)
	switch {
	case !valid:
		return at, fmt.Errorf("--at %q is not a time; write it like 03:12, '2026-03-01 03:12:40 UTC', 2026-03-01T03:12:40+01:00, -10m, +10m, start or end", text)
	case !at.Add(within).After(p.from) || at.After(p.to.Add(time.Second)):
		return at, fmt.Errorf("--at %s is %s, but the recording runs %s; a time with no zone is this machine's", text, stamp(at), p)
	}
	// Times are printed in whole seconds, so the reading that an event names lies within the second.
	if within >= time.Second {
		at = at.Add(time.Second - time.Microsecond)
	}
	if at.After(p.to) {
		return p.to, nil
	}
	return latest(at, p.from), nil
}

// parse also returns how precise the text is.
func (p period) parse(text string, local *time.Location) (at time.Time, within time.Duration, valid bool) {
	if offset, err := units.ParseDuration(strings.TrimLeft(text, "+-")); err == nil && text[0] == '+' {
		return p.from.Add(offset), 1, true
	} else if err == nil && text[0] == '-' {
		return p.to.Add(-offset), 1, true
	}
	// Unix seconds, or the milliseconds of a Grafana link.
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == 10 {
		return time.Unix(number, 0), time.Second, true
	} else if err == nil && len(text) == 13 {
		return time.UnixMilli(number), time.Millisecond, true
	}
	switch text {
	case strings.ToUpper(Start):
		return p.from, 1, true
	case "END":
		return p.to, 1, true
	}
	if rest, inUTC := strings.CutSuffix(text, "UTC"); inUTC {
		text = strings.TrimSpace(rest) + "Z"
	}
	for _, date := range []string{"2006-01-02T", "2006-01-02 ", "Jan 2 ", ""} {
		for clock, within := range map[string]time.Duration{"15:04:05": time.Second, "15:04": time.Minute} {
			for _, zone := range []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"} {
				at, err := time.ParseInLocation(date+clock+zone, text, local)
				if err != nil {
					continue
				}
				if zone != "" {
					_, offset := at.Zone()
					local = time.FixedZone("", offset)
				}
				switch date {
				case "":
					at = p.lastTimeOfDay(at, local)
				case "Jan 2 ":
					// This is how a report gives a time.
					if at = at.AddDate(p.to.Year(), 0, 0); at.Sub(p.to) > 180*24*time.Hour {
						at = at.AddDate(-1, 0, 0)
					}
				}
				if at.Nanosecond() > 0 {
					within = time.Millisecond
				}
				return at, within, true
			}
		}
	}
	return at, 0, false
}

func (p period) lastTimeOfDay(clock time.Time, zone *time.Location) time.Time {
	year, month, day := p.to.In(zone).Date()
	on := func(day int) time.Time {
		return time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
	}
	if on(day).After(p.to.Add(time.Second)) && on(day-1).Add(time.Minute).After(p.from) {
		return on(day - 1)
	}
	return on(day)
}
