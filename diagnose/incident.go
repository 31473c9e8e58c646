package diagnose

import (
	"slices"
	"time"
)

// Incident is a time at which keys were evicted or writes refused, with what led up to it.
type Incident struct {
	// Events are the causes and the harm, in the order in which they began.
	Events []Event
	// Cause is the event that took the most room; nil when none came with the harm.
	Cause *Event
	// At and Until bound the harm, which is Ongoing if the last reading shows it.
	At, Until time.Time
	Ongoing   bool

	Evicted, Refused int64
	// Keys and Bytes are the data just before, and LostKeys and LostBytes how far below that it fell.
	Keys, Bytes, LostKeys, LostBytes int64
	// Lost lists the families that shrank, most first.
	Lost []FamilyChange
	Intruders
}

type totals struct{ Evicted, RejectedWrites int64 }

// totals adds up the steps, since the counters begin anew at a restart.
func (s Series) totals() (sum totals) {
	for i := 1; i < len(s); i++ {
		d := Between(s[i-1], s[i])
		sum.Evicted, sum.RejectedWrites = sum.Evicted+d.Evicted.Value, sum.RejectedWrites+d.RejectedWrites.Value
	}
	return sum
}

func middle(values []int64) int64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Incidents finds the harm among the events of the evidence's readings. Evictions count only if something
// set them off, or if the data fell with them: a full cache evicts all day.
func (e *Evidence) Incidents(events []Event) (incidents []Incident) {
	for _, harm := range e.harms(events) {
		incident := e.incident(harm, events)
		emptied := incident.LostBytes > incident.Bytes/10 && incident.Evicted >= incident.LostKeys/2
		if incident.Cause != nil || incident.Refused > 0 || emptied {
			incidents = append(incidents, incident)
		}
	}
	return incidents
}

// harms returns the spells of harm, joined where they overlap. Within a spell of evictions far longer
// than a buffer's swelling or a surge, the harm is only that part.
func (e *Evidence) harms(events []Event) (harms []Event) {
	for _, event := range events {
		switch event.Kind {
		case EventRefusedWrites, EventEvictionSurge:
			harms = append(harms, event)
		case EventEvictions:
			parts := slices.DeleteFunc(slices.Clone(events), func(part Event) bool {
				brief := part.Until.Sub(part.Before) < event.Until.Sub(event.Before)/3
				return !brief || !part.overlaps(event, 0) || !part.Kind.IsBuffer() && part.Kind != EventEvictionSurge
			})
			if len(parts) == 0 {
				harms = append(harms, event)
			}
			for _, part := range parts {
				part.Kind = EventEvictions
				harms = append(harms, part)
			}
		}
	}
	slices.SortStableFunc(harms, func(a, b Event) int { return a.At.Compare(b.At) })
	var joined []Event
	for _, harm := range harms {
		if n := len(joined); n == 0 || !joined[n-1].overlaps(harm, 0) {
			joined = append(joined, harm)
		} else if last := &joined[n-1]; harm.Until.After(last.Until) {
			last.Until, last.Ongoing = harm.Until, harm.Ongoing
		}
	}
	return joined
}

// overlaps reports whether the event lasted until at most so long before the other, and began before that ended.
func (e Event) overlaps(other Event, lead time.Duration) bool {
	return !e.Until.Before(other.Before.Add(-lead)) && !e.At.After(other.Until)
}

func (e *Evidence) incident(harm Event, events []Event) Incident {
	s := e.Readings
	first, last := s.Nearest(harm.Before), s.Nearest(harm.Until)
	sum := s[first : last+1].totals()
	in := Incident{At: harm.At, Until: harm.Until, Ongoing: harm.Ongoing, Evicted: sum.Evicted, Refused: sum.RejectedWrites}
	in.Keys, in.Bytes = s[first].Keys.Value, s[first].Data().Value
	// A buffer counts as data until INFO has seen it, so the fall shows only once the buffer has gone.
	for _, r := range s[first:min(last+3, len(s))] {
		if r.Keys.Known {
			in.LostKeys = max(in.LostKeys, min(in.Keys-r.Keys.Value, in.Evicted))
		}
		if r.Data().Known && in.Evicted > 0 {
			in.LostBytes = max(in.LostBytes, in.Bytes-r.Data().Value)
		}
	}

	step := harm.At.Sub(harm.Before)
	var largest int64
	for _, event := range events {
		if !event.overlaps(harm, max(lull, step)) || event.Kind == EventDrop || event.Kind == EventGap || event.Kind == EventCountersReset {
			continue
		}
		in.Events = append(in.Events, event)
		// What began well into the harm did not set it off.
		if taken := e.roomTaken(event); taken > largest && event.overlaps(harm, step) && !event.At.After(harm.At.Add(2*step+2*time.Second)) {
			in.Cause, largest = new(event), taken
		}
	}
	if in.Cause != nil && in.Cause.Kind == EventJump {
		in.Cause = wholeJump(*in.Cause, events)
	}
	e.findFamilies(&in, harm.Before)
	return in
}

// wholeJump adds the jumps that came shortly before one, since a job writes in spurts.
func wholeJump(jump Event, events []Event) *Event {
	for _, e := range slices.Backward(events) {
		if !e.Until.Before(jump.At) || e.Until.Before(jump.Before.Add(-lull)) {
			continue
		}
		if e.Kind == EventDrop || e.Kind == EventRestart {
			break
		}
		if e.Kind == EventJump {
			jump.Before, jump.At, jump.Underway, jump.Bytes = e.Before, e.At, e.Underway, jump.Bytes+e.Bytes
		}
	}
	return &jump
}

// roomTaken is how much less room an event left for the keys that were there.
func (e *Evidence) roomTaken(event Event) int64 {
	switch event.Kind {
	case EventClientBuffers, EventReplicationBuffers, EventAOFBuffer, EventJump:
		return event.Bytes
	case EventLimitChanged:
		if event.Bytes > 0 {
			return e.Readings[e.Readings.Nearest(event.Before)].Used.Value - event.Bytes
		}
	}
	return 0
}

// withPresentRates leaves out the evictions and refusals of an incident that is over. Spread over a
// long watch, they would pass for what the server does now.
func (e *Evidence) withPresentRates() *Evidence {
	const roomy, quiet = 0.9, 5 * time.Second
	s := e.Readings
	if !s.followed() || e.Fullness().Value >= roomy {
		return e
	}
	lately := s[min(s.Nearest(s[len(s)-1].At.Add(-quiet)), len(s)-2):].totals()
	// A cache that evicted at most readings only pauses when something gives it room.
	evicting := 0
	for i := 1; i < len(s); i++ {
		if Between(s[i-1], s[i]).Evicted.Value > 0 {
			evicting++
		}
	}
	present := *e
	if lately.Evicted == 0 && evicting < len(s)/3 {
		present.Rates.Evicted.Value = 0
	}
	if lately.RejectedWrites == 0 {
		present.Rates.RejectedWrites.Value = 0
	}
	return &present
}
