package diagnose

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// A change in memory is an event from this size, and this share of the memory in use.
	eventBytes = 1 << 20
	eventShare = 0.05
	// sudden is the time within which data has to change by that much, where readings are closer.
	sudden = 10 * time.Second
	// lull is the longest pause within one spell of evictions, refusals or forks.
	lull = 30 * time.Second
	// recentSteps show what is usual for a server.
	recentSteps = 60
)

// Events returns what happened, in the order in which it began. The steps may vary, and a window of a
// minute is enough.
func (s Series) Events() []Event {
	if len(s) < 2 {
		return nil
	}
	t := newSteps(s)
	events := slices.Concat(
		t.breaks(),
		t.spells(EventFork, t.forks),
		t.swellings(EventClientBuffers, func(r *Reading) Maybe[int64] { return r.ClientBuffers }),
		t.swellings(EventReplicationBuffers, func(r *Reading) Maybe[int64] { return r.ReplicationBuffers }),
		t.swellings(EventAOFBuffer, func(r *Reading) Maybe[int64] { return r.AOFBuffer }),
		t.jumps(EventJump, 1),
		t.spells(EventEvictions, func(i int) int64 { return t.deltas[i].Evicted.Value }),
		t.spells(EventEvictionSurge, t.surge),
		t.spells(EventRefusedWrites, func(i int) int64 { return t.deltas[i].RejectedWrites.Value }),
		t.jumps(EventDrop, -1),
	)
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	return events
}

// NewEvents returns the events that the last reading is the first to reveal. Called on a sliding
// window after each reading, it gives each event once.
func (s Series) NewEvents() []Event {
	return slices.DeleteFunc(s.Events(), func(e Event) bool { return !e.Noticed.Equal(s[len(s)-1].At) })
}

// steps is a series with what changed up to each reading. The first has no change.
type steps struct {
	Series
	deltas []Delta
}

func newSteps(s Series) *steps {
	t := &steps{s, make([]Delta, len(s))}
	for i := 1; i < len(s); i++ {
		t.deltas[i] = Between(s[i-1], s[i])
	}
	return t
}

func (t *steps) event(kind EventKind, first, noticed, last int) Event {
	s := t.Series
	return Event{Kind: kind, Before: s[max(first-1, 0)].At, At: s[first].At, Noticed: s[noticed].At, Until: s[last].At}
}

// GapBefore reports whether readings are missing before the one at this index.
func (s Series) GapBefore(i int) bool {
	if i == 0 {
		return false
	}
	seconds := func(i int) float64 { return s[i].At.Sub(s[i-1].At).Seconds() }
	step := s[i].StepSeconds
	if step == 0 {
		// The steps change where a series was thinned, so a gap is longer than those on both sides.
		for _, j := range []int{i - 1, i + 1} {
			if j >= 1 && j < len(s) {
				step = max(step, seconds(j))
			}
		}
	}
	return step > 0 && seconds(i) > max(2.5*step, step+3)
}

// breaks are the events that take no time.
func (t *steps) breaks() (events []Event) {
	for i := 1; i < len(t.Series); i++ {
		d, old, limit := &t.deltas[i], t.Series[i-1].MaxMemory, t.Series[i].MaxMemory
		add := func(kind EventKind, happened bool, bytes int64) {
			if happened {
				event := t.event(kind, i, i, i)
				event.Bytes = bytes
				events = append(events, event)
			}
		}
		add(EventGap, t.GapBefore(i), 0)
		add(EventRestart, d.Restarted, 0)
		add(EventFailover, d.FailedOver, 0)
		add(EventCountersReset, d.CountersReset, 0)
		add(EventLimitChanged, old.Known && limit.Known && old != limit, limit.Value)
	}
	return events
}

// spells joins the steps in which something was counted.
func (t *steps) spells(kind EventKind, count func(i int) int64) (events []Event) {
	s, last := t.Series, 0
	for i := 1; i < len(s); i++ {
		n := count(i)
		if n <= 0 {
			continue
		}
		if len(events) == 0 || s[i-1].At.Sub(s[last].At) > lull {
			events = append(events, t.event(kind, i, i, i))
			events[len(events)-1].Underway = i == 1
		}
		spell := &events[len(events)-1]
		spell.Until, spell.Count, spell.Ongoing, last = s[i].At, spell.Count+n, i == len(s)-1, i
	}
	return events
}

func (t *steps) forks(i int) int64 {
	if forks, counted := t.deltas[i].Forks.Get(); counted {
		return forks
	}
	if t.Series[i].Forking && !t.Series[i-1].Forking {
		return 1
	}
	return 0
}

// usual is the median of a rate over the steps before this one, or early in a series, around it.
func (t *steps) usual(i int, change func(*Delta) Maybe[int64]) float64 {
	const fewest = 10
	var rates []float64
	for j := max(i-recentSteps, 1); j < min(max(i, fewest+1), len(t.deltas)); j++ {
		if d := &t.deltas[j]; j != i && d.Seconds > 0 && change(d).Known {
			rates = append(rates, math.Abs(float64(change(d).Value))/d.Seconds)
		}
	}
	if len(rates) == 0 {
		return 0
	}
	slices.Sort(rates)
	return rates[len(rates)/2]
}

// surge counts the evictions of a step that stands out from a steady flow of them.
func (t *steps) surge(i int) int64 {
	const factor, fewest = 5, 100
	evicted := t.deltas[i].Evicted.Value
	if evicted < max(fewest, t.Series[i-1].Keys.Value/100) {
		return 0
	}
	usual := t.usual(i, func(d *Delta) Maybe[int64] { return d.Evicted })
	if usual == 0 {
		usual = t.trickle(i)
	}
	if usual == 0 || float64(evicted) < factor*usual*t.deltas[i].Seconds {
		return 0
	}
	return evicted
}

// trickle is the mean rate of evictions that have gone on for a while before a step, with pauses, as on a
// full cache with few writes. It is 0 unless the step belongs to their spell.
func (t *steps) trickle(i int) float64 {
	s, first := t.Series, i
	var evicted int64
	for j := i - 1; j >= max(i-recentSteps, 1) && s[first-1].At.Sub(s[j].At) <= lull; j-- {
		if n := t.deltas[j].Evicted.Value; n > 0 {
			evicted, first = evicted+n, j
		}
	}
	if span := s[i-1].At.Sub(s[first-1].At); span >= sudden {
		return float64(evicted) / span.Seconds()
	}
	return 0
}

func (t *steps) notable(i int) int64 {
	// What was much for a server that had just started is nothing beside its size now.
	used := max(t.Series[i].Used.Value, t.Series[len(t.Series)-1].Used.Value/2)
	return max(eventBytes, int64(eventShare*float64(used)), 3*t.Series[i].RoundedTo)
}

// jumps finds the runs of steps in which the data moved one way, fast for this server and far.
func (t *steps) jumps(kind EventKind, sign int64) (events []Event) {
	const factor = 4
	s := t.Series
	moved := func(i int) int64 {
		if !t.deltas[i].SameProcess() || s.GapBefore(i) {
			return 0
		}
		return sign * t.deltas[i].Data.Value
	}
	for first := 1; first < len(s); first++ {
		least := float64(t.notable(first - 1))
		needed := func(i int) float64 { return least * min(t.deltas[i].Seconds/sudden.Seconds(), 1) }
		if float64(moved(first)) < max(needed(first), 1) {
			continue
		}
		usual := t.usual(first, func(d *Delta) Maybe[int64] { return d.Data })
		var bytes int64
		last, noticed := first-1, 0
		for last+1 < len(s) && float64(moved(last+1)) >= max(needed(last+1), factor*usual*t.deltas[last+1].Seconds, 1) {
			last++
			if bytes += moved(last); noticed == 0 && float64(bytes) >= least {
				noticed = last
			}
		}
		if noticed > 0 {
			event := t.event(kind, first, noticed, last)
			event.Bytes, event.Underway, event.Ongoing = bytes, first == 1, last == len(s)-1
			events = append(events, event)
		}
		first = max(first, last)
	}
	return events
}

// swellings finds the times at which a buffer was far above its usual size.
func (t *steps) swellings(kind EventKind, size func(*Reading) Maybe[int64]) (events []Event) {
	s, usual := t.Series, t.usualSize(kind, size)
	excess := func(i int) int64 { return size(&s[i]).Value - usual }
	for first := 0; first < len(s); first++ {
		peak, noticed, last := first, -1, first-1
		for last+1 < len(s) && excess(last+1) >= t.notable(last+1)/4 {
			// The backlog that a first replica leaves behind stays for good.
			if kind == EventReplicationBuffers && noticed >= 0 && excess(last+1) < excess(peak)/10 {
				break
			}
			last++
			if noticed < 0 && excess(last) >= max(t.notable(last), 2*eventBytes) {
				noticed = last
			}
			if excess(last) > excess(peak) {
				peak = last
			}
		}
		if noticed >= 0 {
			event := t.event(kind, first, max(noticed, 1), last)
			event.Bytes, event.Underway, event.Ongoing = size(&s[peak]).Value, first == 0, last == len(s)-1
			event.Client = s[first : last+1].heaviestClient(kind)
			events = append(events, event)
		}
		first = max(first, last)
	}
	return events
}

// usualSize is a buffer's size at quiet times. Clients may have been swollen all along, so theirs is
// at most what so many ordinary ones take.
func (t *steps) usualSize(kind EventKind, size func(*Reading) Maybe[int64]) int64 {
	const ordinaryClient = 64 << 10
	var sizes []int64
	var clients Maybe[int64]
	for i := range t.Series {
		r := &t.Series[i]
		if size(r).Known {
			sizes = append(sizes, size(r).Value)
		}
		clients = Maybe[int64]{max(clients.Value, r.Clients.Value), clients.Known || r.Clients.Known}
	}
	if len(sizes) == 0 {
		return 0
	}
	slices.Sort(sizes)
	if kind == EventClientBuffers && clients.Known {
		return min(sizes[len(sizes)/10], clients.Value*ordinaryClient)
	}
	return sizes[len(sizes)/10]
}

// heaviestClient is the captured client that held the most of a buffer, if that was a good part of it.
func (s Series) heaviestClient(kind EventKind) *Client {
	var heavy []Client
	for i := range s {
		for _, c := range s[i].clients() {
			replica := slices.Contains([]byte(c.Flags), 'S') && !slices.Contains([]byte(c.Flags), 'O')
			if kind == EventClientBuffers && !replica && c.TotalBytes >= s[i].ClientBuffers.Value/4 || kind == EventReplicationBuffers && replica {
				heavy = append(heavy, c)
			}
		}
	}
	heavy = slices.DeleteFunc(heavy, func(c Client) bool { return c.TotalBytes < eventBytes/4 })
	if len(heavy) == 0 {
		return nil
	}
	heaviest := slices.MaxFunc(heavy, func(a, b Client) int { return cmp.Compare(a.TotalBytes, b.TotalBytes) })
	return &heaviest
}
