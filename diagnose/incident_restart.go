package diagnose

import (
	"slices"
	"time"
)

// Climb is a steep rise in memory after which the process was gone, as when the system kills a server.
type Climb struct {
	// From is where it began, Last the last reading of the process, and Back the first of the next, if any.
	From, Last, Back Reading
	// Buffer is set when a buffer made most of the rise.
	Buffer *Event
	Intruders
}

// Climbs finds the restarts and silences before which memory had risen by half within minutes, and was near its highest.
func (e *Evidence) Climbs(events []Event) (climbs []Climb) {
	const steep = 10 * time.Minute
	s := e.Readings
	for last := range s {
		c, highest, lately := Climb{From: s[last], Last: s[last]}, int64(0), int64(0)
		if last+1 < len(s) && Between(s[last], s[last+1]).Restarted {
			c.Back = s[last+1]
		} else if !c.Last.WentSilent {
			continue
		}
		for i := last; i > 0 && Between(s[i-1], s[i]).SameProcess() && c.Last.At.Sub(s[i-1].At) <= steep; i-- {
			used := s[i-1].Used
			if highest = max(highest, used.Value); used.Known && used.Value < c.From.Used.Value {
				c.From = s[i-1]
			}
			if used.Known && c.Last.At.Sub(s[i].At) < lull {
				lately = max(lately, c.Last.Used.Value-used.Value)
			}
		}
		rise := c.Last.Used.Value - c.From.Used.Value
		if rise < max(c.From.Used.Value/2, 8*eventBytes) || lately < rise/50 || c.Last.Used.Value < highest/10*9 {
			continue
		}
		if i := slices.IndexFunc(events, func(b Event) bool { return b.Kind.IsBuffer() && b.Until.Equal(c.Last.At) && b.Bytes > rise/2 }); i >= 0 {
			c.Buffer = &events[i]
		}
		c.Intruders = intruders(slices.DeleteFunc(e.familyCaptures(c.From.At, c.Last.At), func(r Reading) bool { return r.At.After(c.Last.At) }), rise/5)
		climbs = append(climbs, c)
	}
	return climbs
}
