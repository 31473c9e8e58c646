package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// OwnerName also names diagnose.Nobody.
func OwnerName(owner string) string {
	if owner == diagnose.Nobody {
		return "(nobody)"
	}
	return owner
}

// ownersCell names the first of the owners, and counts the rest.
func ownersCell(owners []string) Cell {
	switch len(owners) {
	case 0:
		return blank
	case 1:
		return text(OwnerName(owners[0]))
	}
	return text(fmt.Sprintf("%s +%d", OwnerName(owners[0]), len(owners)-1))
}

// FamilyOwner names who has most of a family, and counts its other owners. It is blank without owners.
func FamilyOwner(r *diagnose.Report, pattern string) Cell {
	var owners []string
	for _, h := range r.Owners.OfFamily(pattern) {
		owners = append(owners, h.Owner)
	}
	return ownersCell(owners)
}

// aboutAllKeys is the rules whose findings, where they name no family, are about all the keys together.
var aboutAllKeys = []string{"memory-full", "no-maxmemory", "eviction-pressure", "policy-mismatch", "volatile-without-ttl", "missing-ttl", "cold-keys", "retention"}

// FindingOwners says whose the keys of a finding are; it is empty for one that is not about keys.
func FindingOwners(r *diagnose.Report, f *diagnose.Finding) string {
	if len(f.Owners) == 0 && slices.Contains(aboutAllKeys, f.Rule) {
		return largestOwners(r.NodeOf(f))
	}
	teams := slices.DeleteFunc(slices.Clone(f.Owners), func(owner string) bool { return owner == diagnose.Nobody })
	var rest string
	switch {
	case len(f.Owners) == 0:
		return ""
	case len(teams) == 0:
		return "Owner: nobody."
	case len(teams) < len(f.Owners):
		rest = " Some of the keys have none."
	}
	if len(teams) == 1 {
		return "Owner: " + teams[0] + "." + rest
	}
	return "Owners: " + units.FirstFew(6, teams) + "." + rest
}

func largestOwners(r *diagnose.Report) string {
	const named = 3
	if r.Owners == nil {
		return ""
	}
	totals := slices.Clone(r.Owners.Totals)
	slices.SortStableFunc(totals, func(a, b diagnose.OwnerTotal) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) })
	var shares []string
	for _, total := range totals[:min(named, len(totals))] {
		share := units.Percent(Share(total.Bytes.Value, r.Evidence.Keyspace.Bytes.Value))
		if total.Guessed {
			share = "a guess: " + share
		}
		if total.Bytes.Value > 0 {
			shares = append(shares, remark(cmp.Or(total.Name, "nobody"), share))
		}
	}
	if len(shares) == 0 {
		return ""
	}
	return "Largest owners, by the keys' memory: " + strings.Join(shares, ", ") + "."
}

// Owners totals the keys of each owner, and those of nobody. It is empty without owners.
func Owners(r *diagnose.Report) *Table {
	t := &Table{Title: "By owner", Columns: []Column{
		{"Owner", Name}, {"Keys", Number}, {"Memory", Number}, {"Error", Number}, {"Share", Number}, {"No TTL", Number}, {"Growth", Number}, {"Rate", Number}, {"Largest family", Name},
	}}
	t.Spare = []string{"Largest family"}
	w := r.Owners
	if w == nil {
		return t
	}
	if w.Unknown != "" {
		t.Note = "Unknown: " + w.Unknown + "."
		return t
	}
	var guessed, unmet, unmatched []string
	for i := range w.Totals {
		total := &w.Totals[i]
		doubt, noTTL, largest, growth, rate := bounds(total.Bytes), blank, blank, blank, blank
		if len(total.Holdings) > 0 {
			noTTL, largest = percent(total.NoTTLBytes.Value, total.Bytes.Value), text(FamilyName(total.Holdings[0].Family))
		} else if total.Keys.High > 0 && !total.Guessed {
			unmet = append(unmet, OwnerName(total.Name))
		} else if total.Keys.High == 0 && total.Name != diagnose.Nobody && r.Evidence.Keyspace.Part == "" {
			unmatched = append(unmatched, remark(total.Name, units.FirstFew(2, total.Patterns)))
		}
		if total.Bytes.High > 2*total.Bytes.Value {
			doubt = text("up to " + units.Bytes(total.Bytes.High)).toned(Muted)
		}
		if change, known := OwnerGrowth(w, total); known {
			growth, rate = movement(change), perHour(change)
		}
		if total.Guessed || total.GrowthGuessed {
			guessed = append(guessed, OwnerName(total.Name))
		}
		keys, size := number(total.Keys.Value, units.Count), number(total.Bytes.Value, units.Bytes)
		if total.Guessed {
			keys.Text, size.Text = "~"+keys.Text, "~"+size.Text
		}
		t.add(text(OwnerName(total.Name)), keys, size, doubt,
			percent(total.Bytes.Value, r.Evidence.Keyspace.Bytes.Value), noTTL, growth, rate, largest)
	}
	t.Note = joined(" ", growthPeriod(w), guessedOwners(guessed))
	if len(unmet) > 0 {
		t.Note = joined(" ", t.Note, "The sample met no key of "+units.FirstFew(4, unmet)+"; --full counts every key.")
	}
	if len(unmatched) > 0 {
		t.Note = joined(" ", t.Note, "No key belongs to "+units.FirstFew(4, unmatched)+"; a pattern must match a whole name.")
	}
	t.dropSilentColumns()
	return t
}

// OwnerGrowth is the change in an owner's bytes, where something earlier is known.
func OwnerGrowth(w *diagnose.Ownership, total *diagnose.OwnerTotal) (diff.Change, bool) {
	by, known := total.Growth.Get()
	change := diff.Change{Old: total.Bytes.Value - by.Value, New: total.Bytes.Value, By: by}
	if seconds, timed := w.GrowthSeconds.Get(); timed {
		change.PerHour = diagnose.Known(float64(by.Value) * 3600 / seconds)
	}
	return change, known
}

func growthPeriod(w *diagnose.Ownership) string {
	switch {
	case !w.Totals[0].Growth.Known:
		return "For growth, give --baseline SNAPSHOT, or a recording."
	case w.GrowthSeconds.Known:
		return "Growth is over " + units.Seconds(w.GrowthSeconds.Value) + "."
	}
	return "Growth is from the baseline."
}

func guessedOwners(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "The figures of " + units.FirstFew(4, names) + " are guesses: a family that they may share was counted without their patterns. " +
		"Take snapshots and recordings with this config file."
}

// Unowned lists the families in which nobody owns some keys, at most that many.
func Unowned(r *diagnose.Report, most int) *Table { return unowned(r.Owners, most) }

func unowned(w *diagnose.Ownership, most int) *Table {
	t := &Table{Title: "Owned by nobody", Columns: []Column{{"Family", Name}, {"Keys", Number}, {"Memory", Number}, {"Error", Number}, {"Shared with", Name}}}
	nobody := w.Total(diagnose.Nobody)
	if nobody == nil {
		return t
	}
	var rest diagnose.Volume
	for i, h := range nobody.Holdings {
		if i >= most {
			rest = rest.Plus(h.Volume)
			continue
		}
		var others []string
		for _, other := range w.OfFamily(h.Family) {
			if other.Owner != diagnose.Nobody {
				others = append(others, other.Owner)
			}
		}
		t.add(text(FamilyName(h.Family)), number(h.Keys.Value, units.Count), number(h.Bytes.Value, units.Bytes), bounds(h.Bytes), ownersCell(others))
	}
	if left := len(nobody.Holdings) - len(t.Rows); left > 0 {
		t.Note = fmt.Sprintf("Not shown: %s with %s, %s.", families(left), units.Plural(rest.Keys.Value, "key"), units.Bytes(rest.Bytes.Value))
	}
	t.dropSilentColumns()
	return t
}

// OwnerLines is Owners in sentences, for a format without tables.
func OwnerLines(r *diagnose.Report) (lines []string) {
	if r.Owners == nil {
		return nil
	}
	for i := range r.Owners.Totals {
		total := &r.Owners.Totals[i]
		line := fmt.Sprintf("Owner %s: %s in %s", OwnerName(total.Name), estimatedBytes(total.Bytes), units.Plural(total.Keys.Value, "key"))
		if change, known := OwnerGrowth(r.Owners, total); known {
			line += "; growth: " + movement(change).Text
		}
		lines = append(lines, line+".")
	}
	return lines
}
