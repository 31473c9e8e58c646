package diagnose

import (
	"cmp"
	"slices"
	"time"
)

// Intruders are the keys that took the room.
type Intruders struct {
	// Grew lists the families that grew, most first, each at its highest.
	Grew []FamilyChange
	// Seen is when the first of them was at its highest.
	Seen time.Time
	// BigKey is one key that made much of that growth, at its largest.
	BigKey *Key
}

// findFamilies says which families took the room, and which lost it. The harm began after that time.
func (e *Evidence) findFamilies(in *Incident, began time.Time) {
	byData, least := in.Cause == nil || in.Cause.Kind == EventJump, in.Bytes/20
	switch {
	case in.Cause != nil && byData:
		began, least = in.Cause.Before, max(in.Cause.Bytes/5, least)
	case byData && in.Evicted == 0:
		began = e.Readings[:e.Readings.Nearest(began)+1].lowest().At
	}
	captures := e.capturesAround(began, in.Until)
	if byData {
		in.Intruders = intruders(captures, least)
	}
	lost, keys, bytes := losses(captures, in.Grew)
	// Where one family pushed another out, the totals show no loss, or that of the intruder as it leaves.
	displaced := len(in.Grew) > 0 || byData && in.Cause != nil && bytes > 0
	if displaced && in.Evicted > 0 && in.Evicted >= keys/2 {
		then := e.Readings[e.Readings.Nearest(began)]
		in.Keys, in.Bytes, in.LostKeys, in.LostBytes = then.Keys.Value, then.Data().Value, min(keys, in.Evicted), bytes
	}
	// A look that came halfway would give a smaller loss than there was.
	if in.LostBytes > 0 && bytes >= in.LostBytes/4*3 {
		in.Lost = slices.DeleteFunc(lost, func(f FamilyChange) bool { return f.From-f.To < in.LostBytes/20 })
	}
}

// capturesAround goes one capture further than familyCaptures if that came soon, since a look that
// ends after an incident may have begun before it.
func (e *Evidence) capturesAround(from, to time.Time) Series {
	near := e.familyCaptures(from, to)
	if len(near) == 0 {
		return nil
	}
	further := e.familyCaptures(from, near[len(near)-1].At.Add(time.Nanosecond))
	if further[len(further)-1].At.Sub(to) <= lull {
		return further
	}
	return near
}

// lowest is the reading with the least data since the process began.
func (s Series) lowest() Reading {
	low := s[len(s)-1]
	for i := len(s) - 1; i > 0 && Between(s[i-1], s[i]).SameProcess(); i-- {
		if s[i-1].Data().Known && s[i-1].Data().Value < low.Data().Value {
			low = s[i-1]
		}
	}
	return low
}

// intruders compares the first capture with each family's highest, since what did the harm may have gone.
func intruders(captures Series, least int64) (found Intruders) {
	if len(captures) < 2 {
		return found
	}
	first, grown := &captures[0], int64(0)
	for i := range captures {
		for _, now := range captures[i].families() {
			then := first.family(now.Pattern).Bytes
			if now.Bytes.Value-then.Value < least || now.Bytes.Low <= then.High {
				continue
			}
			if at := slices.IndexFunc(found.Grew, func(f FamilyChange) bool { return f.Pattern == now.Pattern }); at >= 0 {
				found.Grew[at].To = max(found.Grew[at].To, now.Bytes.Value)
			} else {
				found.Grew = append(found.Grew, FamilyChange{Pattern: now.Pattern, From: then.Value, To: now.Bytes.Value})
			}
			if now.Bytes.Value-then.Value > grown {
				grown, found.Seen = now.Bytes.Value-then.Value, captures[i].At
			}
		}
	}
	slices.SortStableFunc(found.Grew, func(a, b FamilyChange) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	for i := range captures {
		for _, key := range captures[i].Capture.BigKeys {
			gain := key.Bytes
			if at := slices.IndexFunc(first.Capture.BigKeys, func(k Key) bool { return k.Name == key.Name && k.DB == key.DB }); at >= 0 {
				gain -= first.Capture.BigKeys[at].Bytes
			}
			if grown > 0 && gain >= grown/2 && (found.BigKey == nil || key.Bytes > found.BigKey.Bytes) {
				found.BigKey = &key
			}
		}
	}
	return found
}

// losses compares the first capture with each other family's lowest, since a cache soon fills again.
func losses(captures Series, grew []FamilyChange) (lost []FamilyChange, keys, bytes int64) {
	if len(captures) < 2 {
		return nil, 0, 0
	}
	for _, then := range captures[0].families() {
		low := then
		for i := range captures {
			if now := captures[i].family(then.Pattern); now.Bytes.Value < low.Bytes.Value {
				low = now
			}
		}
		if low.Bytes.High < then.Bytes.Low && !slices.ContainsFunc(grew, func(f FamilyChange) bool { return f.Pattern == then.Pattern }) {
			lost = append(lost, FamilyChange{Pattern: then.Pattern, From: then.Bytes.Value, To: low.Bytes.Value})
			keys, bytes = keys+max(then.Keys.Value-low.Keys.Value, 0), bytes+then.Bytes.Value-low.Bytes.Value
		}
	}
	slices.SortStableFunc(lost, func(a, b FamilyChange) int { return cmp.Compare(b.From-b.To, a.From-a.To) })
	return lost, keys, bytes
}
