package view

import (
	"fmt"
	"strconv"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// KeysSummary sums the keyspace up, or says why it is unknown.
func KeysSummary(e *diagnose.Evidence) string {
	k := e.Keyspace
	if k == nil {
		return "Key families are unknown: " + e.Missing(diagnose.NeedKeys) + "."
	}
	summary := fmt.Sprintf("%s in %s: %s.", units.Plural(k.Keys.Value, "key"), familiesSeen(k), estimatedBytes(k.Bytes))
	if k.Keys.Value > 0 {
		summary += fmt.Sprintf(" Without TTL: %s of the bytes.", units.Percent(Share(k.NoTTLBytes.Value, k.Bytes.Value)))
	}
	if k.ExpiredKeys.Value.Value > 0 {
		size := "size unknown"
		if bytes, known := k.ExpiredBytes.Get(); known {
			size = estimatedBytes(bytes)
		}
		summary += " Expired but still held: " + units.Plural(k.ExpiredKeys.Value.Value, "key") + ", " + size + "."
	}
	return summary
}

// summaryByType starts with a space, unless it is empty.
func summaryByType(s *diagnose.KeySummary) string {
	if s == nil || len(s.Types) == 0 {
		return ""
	}
	var parts []string
	for _, t := range s.Types {
		var keys, size string
		if t.Keys.Known {
			keys = units.Plural(t.Keys.Value, "key")
		}
		if bytes := t.Least(t.Type); bytes > 0 {
			size = units.Bytes(bytes)
		} else if t.Elements.Known {
			size = units.Plural(t.Elements.Value, "element")
		}
		parts = append(parts, remark(units.Name(t.Type), joined(", ", keys, size)))
	}
	return " By type: " + joined(", ", parts...) + "."
}

// familiesSeen allows for the small families that a sample misses.
func familiesSeen(k *diagnose.Keyspace) string {
	if k.AllNamesSeen {
		return families(len(k.Families))
	}
	return "at least " + families(len(k.Families))
}

func families(n int) string {
	if n == 1 {
		return "1 family"
	}
	return units.Count(int64(n)) + " families"
}

// Families lists the largest families, at most that many, and sums up the rest in its note.
func Families(r *diagnose.Report, most int) *Table {
	k := r.Evidence.Keyspace
	t := &Table{Title: "Top families", Columns: []Column{
		{"Family", Name}, {"Owner", Name}, {"Type", Label}, {"Role", Label}, {"Keys", Number}, {"Memory", Number}, {"Error", Number}, {"Share", Number},
		{"Expired", Number}, {"No TTL", Number}, {"Max TTL", Number}, {"Median idle", Number}, {"Median LFU", Number},
	}}
	if k == nil {
		return t
	}
	if r.Owners != nil {
		t.Spare = []string{"Median idle", "Median LFU", "Max TTL", "Type"}
	}
	var rest diagnose.Tally
	for i := range k.Families {
		f := &k.Families[i]
		if i >= most {
			rest = rest.Plus(diagnose.Tally{Keys: f.Keys.Value, Bytes: f.Bytes.Value})
			continue
		}
		t.add(text(FamilyName(f.Pattern)), FamilyOwner(r, f.Pattern), types(f), role(r.Roles.Of(f.Pattern).Role), number(f.Keys.Value, units.Count), number(f.Bytes.Value, units.Bytes), bounds(f.Bytes), percent(f.Bytes.Value, k.Bytes.Value),
			expiredBytes(f), percent(f.NoTTLBytes.Value, f.Bytes.Value), longestTTL(f), median(f.Idle, units.Seconds), median(f.Frequency, whole))
	}
	if left := len(k.Families) - len(t.Rows); left > 0 {
		t.Note = fmt.Sprintf("Not shown: %s with %s, %s.", families(left), units.Plural(rest.Keys, "key"), units.Bytes(rest.Bytes)) +
			hiddenWithoutTTL(k.Families, most)
	}
	t.dropSilentColumns()
	return t
}

// hiddenWithoutTTL names the family with the most memory that never expires, if it is not among those
// shown. It starts with a space, unless it is empty.
func hiddenWithoutTTL(all []diagnose.Family, shown int) string {
	worst := 0
	for i := range all {
		if all[i].NoTTLBytes.Value > all[worst].NoTTLBytes.Value {
			worst = i
		}
	}
	if worst < shown {
		return ""
	}
	return fmt.Sprintf(" Among them is the largest without a TTL: %s, %s.", FamilyName(all[worst].Pattern), units.Bytes(all[worst].NoTTLBytes.Value))
}

func bounds(e diagnose.Estimate) Cell {
	if m := margin(e); m != "" {
		return Cell{m, Muted, diagnose.Known(e.Margin())}
	}
	return blank
}

func keySize(key diagnose.Key) Cell {
	size := number(key.Bytes, units.Bytes)
	if key.Guessed {
		size.Text = "~" + size.Text
	}
	return size
}

func role(role diagnose.Role) Cell {
	if role == diagnose.RoleUnknown {
		return unknown
	}
	return text(string(role))
}

func types(f *diagnose.Family) Cell {
	switch {
	case len(f.Types) == 0 || f.Types[0].Type == "":
		return unknown
	case len(f.Types) > 1:
		return text(fmt.Sprintf("%s +%d", f.Types[0].Type, len(f.Types)-1))
	}
	return text(f.Types[0].Type)
}

// expiredBytes is memory beside the family's own, which only a file can put a name to.
func expiredBytes(f *diagnose.Family) Cell {
	if f.Expired.Keys == 0 {
		return blank
	}
	return number(f.Expired.Bytes, units.Bytes)
}

func longestTTL(f *diagnose.Family) Cell {
	switch {
	case f.LongestTTLMillis > 0:
		return number(float64(f.LongestTTLMillis)/1000, units.Seconds)
	case f.NoTTLKeys.Value >= f.Keys.Value:
		return blank
	}
	return unknown
}

// median rounds down, because the values in a histogram are whole and its first buckets one wide.
func median(h diagnose.Histogram, format func(float64) string) Cell {
	if len(h) == 0 {
		return unknown
	}
	return number(float64(int64(h.Quantile(0.5))), format)
}

func whole(n float64) string { return strconv.FormatFloat(n, 'f', 0, 64) }

// Biggest lists the largest keys that were seen, at most that many.
func Biggest(k *diagnose.Keyspace, most int) *Table {
	t := &Table{Title: "Biggest keys", Columns: []Column{
		{"Key", Name}, {"DB", Number}, {"Type", Label}, {"Memory", Number}, {"Elements", Number}, {"TTL", Number}, {"Idle", Number},
	}}
	if k == nil {
		return t
	}
	for _, key := range k.Biggest[:min(most, len(k.Biggest))] {
		kind, size, ttl := unknown, keySize(key), text("none")
		if key.Type != "" {
			kind = text(key.Type)
		}
		if key.HasTTL() {
			ttl = number(float64(key.TTLMillis)/1000, units.Seconds)
		}
		if key.Expired() {
			ttl.Text = "expired"
		}
		idle := maybe(key.IdleSeconds, func(s int64) string { return units.Seconds(float64(s)) })
		t.add(text(units.Name(key.Name)), number(int64(key.DB), units.Count), kind, size, maybe(key.Elements, units.Count), ttl, idle)
	}
	if !k.Exact && len(t.Rows) > 0 {
		t.Note = "Of the keys that were measured; --full measures all."
	}
	t.dropSilentColumns()
	return t
}
