package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Past is a server's history, ready to be drawn in columns of equal time.
type Past struct {
	Title, From, To string
	// Sentences say what the data did, and what is to come.
	Sentences []string
	Columns   []Moment
	// Top is the memory at the top of the chart. The limit is in it unless it would flatten the rest.
	Top   int64
	Marks []Mark
	// Events has a row for each mark.
	Events *Table
}

// Moment is the fullest reading of a column.
type Moment struct {
	// Read is false in a gap.
	Read                 bool
	Used, Buffers, Limit int64
	At                   time.Time
}

// Mark is an event's place on the chart, as shares of its width.
type Mark struct {
	Letter, Text string
	Tone         Tone
	From, To     float64
}

// NewPast returns nil for a report without a history. It marks at most so many events, the gravest.
func NewPast(r *diagnose.Report, columns, events int) *Past {
	h := r.History
	if h == nil || !h.To.After(h.From) {
		return nil
	}
	p := &Past{Title: "Memory over " + units.Duration(h.To.Sub(h.From)), From: h.Clock(h.From), To: h.Clock(h.To)}
	p.draw(h, r.Evidence, columns)
	p.mark(h, events)
	// A finding may have said it already.
	said := func(sentence string) bool {
		return sentence == "" || slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return slices.Contains(f.Evidence, sentence) })
	}
	if h.Trend != nil {
		p.Sentences = slices.DeleteFunc([]string{h.Describe(), h.Trend.DescribeFamilies()}, said)
	}
	switch f := r.Forecast; {
	case f == nil:
	case f.FullAfterSeconds.High == 0:
		p.Sentences = append(p.Sentences, "The limit has been reached"+prefixed(" on ", f.Node)+".")
	default:
		when := h.To.Add(time.Duration(f.FullAfterSeconds.Value) * time.Second).UTC().Format("Jan 2 15:04 UTC")
		p.Sentences = append(p.Sentences, fmt.Sprintf("Forecast: the limit is reached%s in %s, around %s. %s", prefixed(" on ", f.Node), f, when, f.Basis))
	}
	return p
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func place(h *diagnose.History, t time.Time) float64 {
	return Share(int64(t.Sub(h.From)), int64(h.To.Sub(h.From)))
}

func (p *Past) draw(h *diagnose.History, e *diagnose.Evidence, columns int) {
	s := e.Readings
	if !slices.ContainsFunc(s, func(r diagnose.Reading) bool { return r.Used.Value > 0 }) {
		return
	}
	p.Columns = make([]Moment, columns)
	column := func(i int) int { return min(int(place(h, s[i].At)*float64(columns)), columns-1) }
	var limit int64
	for i := range s {
		r, last := &s[i], column(i)
		if !r.Used.Known {
			continue
		}
		// Where readings are sparser than columns, each fills those since the one before.
		first := last
		if i > 0 && !s.GapBefore(i) {
			first = min(column(i-1)+1, last)
		}
		m := Moment{true, r.Used.Value, min(r.Buffers().Value, r.Used.Value), r.MaxMemory.Or(e.Settings.MaxMemory.Value), r.At}
		for c := first; c <= last; c++ {
			if m.Used >= p.Columns[c].Used {
				p.Columns[c] = m
			}
		}
		p.Top, limit = max(p.Top, m.Used), max(limit, m.Limit)
	}
	if limit <= 3*p.Top {
		p.Top = max(p.Top, limit)
	}
}

var eventTones = map[diagnose.EventKind]Tone{
	diagnose.EventRefusedWrites: Bad, diagnose.EventEvictionSurge: Bad, diagnose.EventClientBuffers: Caution, diagnose.EventReplicationBuffers: Caution,
	diagnose.EventAOFBuffer: Caution, diagnose.EventEvictions: Caution, diagnose.EventFork: Muted, diagnose.EventGap: Muted, diagnose.EventCountersReset: Muted,
}

// gravest returns at most so many events, in order: the largest of each kind, then the second largest, and so on.
func gravest(events []diagnose.Event, most int) []diagnose.Event {
	order := make([]int, len(events))
	for i := range order {
		order[i] = i
	}
	size := func(i int) int64 {
		return events[i].Bytes + events[i].Count + int64(events[i].At.Sub(events[i].Before).Seconds())
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(size(b), size(a)), cmp.Compare(b, a)) })
	rank, seen := make([]int, len(events)), map[diagnose.EventKind]int{}
	for _, i := range order {
		rank[i] = seen[events[i].Kind]
		if seen[events[i].Kind]++; eventTones[events[i].Kind] == Muted {
			seen[events[i].Kind] += 3
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank[a], rank[b]) })
	var kept []diagnose.Event
	for _, i := range slices.Sorted(slices.Values(order[:min(most, len(order))])) {
		kept = append(kept, events[i])
	}
	return kept
}

func (p *Past) mark(h *diagnose.History, most int) {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	p.Events = &Table{Columns: []Column{{"", Label}, {"Time", Label}, {"For", Number}, {"Event", Words}}}
	shown := gravest(h.Events, min(most, len(letters)))
	for i, e := range shown {
		began, lasted := e.At, blank
		if e.Kind == diagnose.EventGap {
			began = e.Before
		} else if e.Until.After(e.At) {
			lasted = text(units.Duration(e.Until.Sub(e.Before).Round(time.Second)))
		}
		m := Mark{letters[i : i+1], EventText(e), cmp.Or(eventTones[e.Kind], Notice), place(h, began), place(h, e.Until)}
		p.Marks = append(p.Marks, m)
		p.Events.add(text(m.Letter).toned(m.Tone), text(began.UTC().Format("Jan 2 15:04:05")), lasted, text(m.Text))
	}
	p.Events.dropSilentColumns()
	if more := len(h.Events) - len(shown); more > 0 {
		p.Events.Note = "And " + units.Plural(int64(more), "lesser event") + ", which --format json lists."
	}
}

// EventText says what happened, to whom, and whether it goes on.
func EventText(e diagnose.Event) string {
	var client, ongoing string
	if c := e.Client; c != nil {
		client = "most for " + units.Name(c.Addr)
		if c.Name != "" {
			client = "most for " + units.Name(c.Name) + " at " + units.Name(c.Addr)
		}
	}
	if e.Ongoing && e.Kind != diagnose.EventFork {
		ongoing = "going on"
	}
	return joined(": ", e.Node, joined(", ", e.String(), client, ongoing))
}
