package diagnose

import (
	"cmp"
	"slices"
	"time"
)

// FamilyChange is a family's size at the start and the end of some time.
type FamilyChange struct {
	Pattern  string
	From, To int64
	// Expires is set when most of it has a TTL.
	Expires bool
	// Inferred is set when it was measured only once, and no other family is large enough to hold the
	// growth. From is then unknown.
	Inferred bool
}

// Displacement is the keys that a full server has given up to make room for a leak.
type Displacement struct {
	// From and To count the keys with a TTL.
	From, To int64
	// SecondsLeft is until there are none, under a policy that can evict no others.
	SecondsLeft Maybe[Estimate]
}

// line is a least-squares line through some figure of the readings.
type line struct {
	// rise is over all their time, and fit the share of the variance that it explains.
	rise, fit float64
}

func (s Series) line(figure func(*Reading) Maybe[int64]) line {
	var n, x, y, xx, xy, yy, first float64
	for i := range s {
		value, known := figure(&s[i]).Get()
		if !known {
			continue
		}
		if n == 0 {
			first = float64(value)
		}
		t, v := s[i].At.Sub(s[0].At).Seconds(), float64(value)-first
		n, x, y, xx, xy, yy = n+1, x+t, y+v, xx+t*t, xy+t*v, yy+v*v
	}
	if xx, xy, yy = xx-x*x/n, xy-x*y/n, yy-y*y/n; !(xx > 0 && yy > 0) {
		return line{}
	}
	return line{xy / xx * s.Seconds(), xy * xy / xx / yy}
}

func withoutTTL(r *Reading) Maybe[int64] { return minus(r.Keys, r.KeysWithTTL) }
func withTTL(r *Reading) Maybe[int64]    { return r.KeysWithTTL }

func (r *Reading) family(pattern string) FamilySize {
	if i := slices.IndexFunc(r.families(), func(f FamilySize) bool { return f.Pattern == pattern }); i >= 0 {
		return r.families()[i]
	}
	return FamilySize{Pattern: pattern}
}

// familyCaptures returns the readings with families, from the last one before a time to the first
// after another. The evidence's own look at the keys serves as the last of all.
func (e *Evidence) familyCaptures(from, to time.Time) Series {
	var captures Series
	for _, r := range e.Readings {
		if len(r.families()) > 0 {
			captures = append(captures, r)
		}
	}
	if last := e.Readings[len(e.Readings)-1]; e.Keyspace != nil && len(last.families()) == 0 {
		last.Capture = e.capture()
		captures = append(captures, last)
	}
	for len(captures) > 1 && !captures[1].At.After(from) {
		captures = captures[1:]
	}
	if i := slices.IndexFunc(captures, func(r Reading) bool { return !r.At.Before(to) }); i >= 0 {
		captures = captures[:i+1]
	}
	return captures
}

func (t *Trend) findFamilies(e *Evidence) {
	s := e.Readings
	before := s[max(s.Nearest(t.Began)-1, 0)].At
	captures := e.familyCaptures(before, t.Ended)
	switch {
	case t.Shape == ShapeBurst:
		// A burst is in the capture with the most data, if any was taken while it lasted.
		if len(captures) > 2 {
			top := slices.MaxFunc(captures[1:len(captures)-1], func(a, b Reading) int { return cmp.Compare(a.Data().Value, b.Data().Value) })
			t.compareFamilies(Series{captures[0], top}, t.Bytes/3)
		}
	case len(captures) >= 2:
		share := 1.0
		if t.Shape != ShapeStep && t.Seconds() > 0 {
			share = min(captures.Seconds()/t.Seconds(), 1)
		}
		t.compareFamilies(captures, int64(share*float64(t.Bytes)/5))
	}
	if len(t.Grew) == 0 && t.Shape != ShapeBurst && e.Keyspace != nil {
		t.inferFamily(e.Keyspace, t.data-s[s.Nearest(before)].Data().Value)
	}
}

// compareFamilies lists those that grew by so much, beyond the error of the samples, and more than they wavered.
func (t *Trend) compareFamilies(captures Series, least int64) {
	const most = 3
	first, last := &captures[0], &captures[len(captures)-1]
	t.Grew, t.Others = nil, nil
	for _, now := range last.families() {
		then := first.family(now.Pattern)
		change := FamilyChange{Pattern: now.Pattern, From: then.Bytes.Value, To: now.Bytes.Value, Expires: now.NoTTLBytes < now.Bytes.Value/2}
		line := captures.line(func(r *Reading) Maybe[int64] { return Known(r.family(now.Pattern).Bytes.Value) })
		beyondError := now.Bytes.Plus(Estimate{-then.Bytes.Value, -then.Bytes.High, -then.Bytes.Low}).Low > 0
		if beyondError && line.fit >= 0.5 && min(int64(line.rise), change.To-change.From) >= max(least, 64<<10) {
			t.Grew = append(t.Grew, change)
		} else if max(change.From, change.To) >= t.data/20 {
			t.Others = append(t.Others, change)
		}
	}
	slices.SortStableFunc(t.Grew, func(a, b FamilyChange) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	slices.SortStableFunc(t.Others, func(a, b FamilyChange) int { return cmp.Compare(b.To, a.To) })
	if t.Grew, t.Others = t.Grew[:min(len(t.Grew), most)], t.Others[:min(len(t.Others), most)]; len(t.Grew) == 0 {
		t.Others = nil
	}
}

// inferFamily names the one family that must hold most of the growth, because the others together are
// too small. Keys whose TTL is short beside the growth cannot have piled up.
func (t *Trend) inferFamily(k *Keyspace, grown int64) {
	grown = min(grown, t.Bytes)
	var total, largest int64
	var holder *Family
	for i := range k.Families {
		f := &k.Families[i]
		held := f.Bytes.Value
		if float64(f.LongestTTLMillis)/1000 < t.Seconds()/4 && t.Shape == ShapeLeak && f.NoTTLBytes.Value < held/2 && k.NoTTLBytes.Value >= grown*3/4 {
			held = f.NoTTLBytes.Value
		}
		if total += held; held > largest {
			holder, largest = f, held
		}
	}
	if holder != nil && !holder.IsCatchAll() && largest >= grown/2 && total-largest < grown/2 {
		t.Grew = []FamilyChange{{Pattern: holder.Pattern, To: holder.Bytes.Value, Expires: holder.NoTTLBytes.Value < holder.Bytes.Value/2, Inferred: true}}
	}
}

// ttlOfGrowth is the TTL of the keys that the growth is in, or 0 unless it is known to be in such keys.
func (t *Trend) ttlOfGrowth(e *Evidence) float64 {
	s := e.Readings[e.Readings.Nearest(t.Began):]
	keys := s[len(s)-1].Keys.Value
	expiring, lasting := s.line(withTTL), s.line(withoutTTL)
	// One collection can grow while the count of some other keys drifts.
	inNewKeys := keys > 0 && expiring.fit > 0.7 && expiring.rise*float64(t.data)/float64(keys) > float64(t.Bytes)/5
	if len(t.Grew) == 0 || e.Keyspace == nil {
		if !inNewKeys || lasting.rise > expiring.rise/10 {
			return 0
		}
		return e.TypicalTTL()
	}
	var longest int64
	for _, grew := range t.Grew {
		f := e.Keyspace.Family(grew.Pattern)
		// A key that is written again may be given its TTL again, and so never expire.
		if f == nil || !grew.Expires || expiring.rise <= 0 {
			return 0
		}
		longest = max(longest, f.LongestTTLMillis)
	}
	return float64(longest) / 1000
}

// TypicalTTL is the TTL that keys are written with, in seconds, weighted by bytes; 0 when unknown.
// INFO gives only the time that is left, which is less.
func (e *Evidence) TypicalTTL() float64 {
	var sum, weight float64
	if e.Keyspace != nil {
		for i := range e.Keyspace.Families {
			f := &e.Keyspace.Families[i]
			bytes := float64(max(f.Bytes.Value-f.NoTTLBytes.Value, 0))
			sum, weight = sum+bytes*float64(f.LongestTTLMillis), weight+bytes
		}
	} else {
		for _, db := range e.Databases.Value {
			sum, weight = sum+float64(db.WithTTL.Value)*float64(db.AvgTTLMillis.Value), weight+float64(db.WithTTL.Value)
		}
	}
	return sum / max(weight, 1) / 1000
}

// findDisplacement looks for keys without a TTL that take the place of those with one. Memory is then
// flat at the limit, and only the families or the counts of keys show the leak.
func (t *Trend) findDisplacement(e *Evidence) {
	all, limit := e.Readings, e.Settings.MaxMemory.Value
	first := len(all)
	for first > 0 && all[first-1].Used.Value >= limit/10*9 {
		first--
	}
	s := all[first:]
	if !s.followed() {
		return
	}
	expiring, lasting, start, end := s.line(withTTL), s.line(withoutTTL), &s[0], &s[len(s)-1]
	if expiring.fit < 0.6 || -expiring.rise < 0.1*float64(start.KeysWithTTL.Value) {
		return
	}
	found := Trend{Shape: ShapeLeak, Began: start.At, Ended: end.At, Underway: first == 0, AtLimit: true, data: t.data}
	if captures := e.familyCaptures(start.At, end.At); len(captures) >= 2 {
		found.compareFamilies(captures, limit/20)
		found.Grew = slices.DeleteFunc(found.Grew, func(f FamilyChange) bool { return f.Expires })
	}
	if len(found.Grew) == 0 && (lasting.fit < 0.8 || lasting.rise < 0.1*float64(withoutTTL(end).Value)) {
		return
	}
	// Counts are scaled to pass for bytes, so that the fit's floors for noise suit them.
	size := max(t.data/max(start.Keys.Value, 1), 1)
	r, _ := fitSeries(s, func(r *Reading) Maybe[int64] { return Maybe[int64]{-r.KeysWithTTL.Value * size, r.KeysWithTTL.Known} })
	if shapes[r.Shape] != ShapeLeak {
		return
	}
	found.Displacing = &Displacement{From: start.KeysWithTTL.Value, To: end.KeysWithTTL.Value}
	if span, ends := r.Reaches(0); ends && e.Settings.Policy.Value.Volatile() {
		found.Displacing.SecondsLeft = Known(estimateOf(span))
	}
	if !r.Underway {
		found.Began, found.Underway = s.after(r.Began), false
	} else if t.AtLimit {
		found.Began, found.Underway = t.Began, t.Underway
	}
	for _, f := range found.Grew {
		found.Bytes += f.To - f.From
	}
	*t = found
}
