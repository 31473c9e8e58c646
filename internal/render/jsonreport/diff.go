package jsonreport

import (
	"io"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
)

// Diff writes the report of `diff`.
func Diff(w io.Writer, d *diff.Result, version string) error {
	out := difference{
		header: newHeader(version), Old: newSide(d.Old), New: newSide(d.New), Seconds: d.Seconds, FullAfterSeconds: d.FullAfterSeconds,
		KeysChange: diagnose.Maybe[int64]{Value: d.Keys.Value.By.Value, Known: d.Keys.Known},
		UsedChange: diagnose.Maybe[int64]{Value: d.Used.Value.By.Value, Known: d.Used.Known}, UsedPerHour: d.Used.Value.PerHour,
		Families: each(d.Families, func(f *diff.Family) familyChange {
			return newFamilyChange(f, d.FamilyOwners[f.Pattern])
		}),
		Owners: []ownerChange{},
		Ledger: each(d.Rows, func(row *diff.Row) rowChange { return rowChange{row.Name, newBytesChange(row.Bytes)} }),
		Notes:  list(d.Notes),
	}
	for _, o := range d.Owners {
		change := ownerChange{given(o.Name), o.Guessed, newVolumeChange(o.Bytes, o.Keys, o.NoTTLBytes)}
		if o.Name != diagnose.Nobody {
			out.Owners = append(out.Owners, change)
		} else {
			out.Unowned = &change
		}
	}
	return write(w, out)
}

type difference struct {
	header
	Old              side                    `json:"old"`
	New              side                    `json:"new"`
	Seconds          diagnose.Maybe[float64] `json:"seconds"`
	UsedChange       diagnose.Maybe[int64]   `json:"used_memory_change"`
	UsedPerHour      diagnose.Maybe[float64] `json:"used_memory_per_hour"`
	KeysChange       diagnose.Maybe[int64]   `json:"keys_change"`
	FullAfterSeconds diagnose.Maybe[float64] `json:"full_after_seconds"`
	Families         []familyChange          `json:"families"`
	Owners           []ownerChange           `json:"owners"`
	Unowned          *ownerChange            `json:"unowned"`
	Ledger           []rowChange             `json:"ledger"`
	Notes            []string                `json:"notes"`
}

type side struct {
	Source     source                 `json:"source"`
	TakenAt    diagnose.Maybe[string] `json:"taken_at"`
	UsedMemory diagnose.Maybe[int64]  `json:"used_memory"`
	MaxMemory  diagnose.Maybe[int64]  `json:"maxmemory"`
}

func newSide(e *diagnose.Evidence) side {
	return side{newSource(e.Source), timestamp(e.Taken), e.Memory.Used, e.Settings.MaxMemory}
}

type familyChange struct {
	Pattern  string `json:"pattern"`
	Presence string `json:"presence"`
	owned
	volumeChange
	MeanBytes *shift `json:"mean_bytes"`
	TTLShare  *shift `json:"ttl_share"`
}

func newFamilyChange(f *diff.Family, owners []string) familyChange {
	return familyChange{
		f.Pattern, presence(f), owned{soleOwner(owners), teams(owners)}, newVolumeChange(f.Bytes, f.Keys, f.NoTTLBytes), newShift(f.MeanBytes), newShift(f.TTLShare),
	}
}

func presence(f *diff.Family) string {
	switch {
	case f.New:
		return "new"
	case f.Gone:
		return "gone"
	case f.Keys.Old > 0 && f.Keys.New > 0:
		return "both"
	}
	return "unknown"
}

type ownerChange struct {
	Name    diagnose.Maybe[string] `json:"name"`
	Guessed bool                   `json:"guessed"`
	volumeChange
}

type volumeChange struct {
	bytesChange
	KeysTrend   string `json:"keys_trend"`
	OldKeys     int64  `json:"old_keys"`
	NewKeys     int64  `json:"new_keys"`
	KeysChange  int64  `json:"keys_change"`
	NoTTLChange int64  `json:"no_ttl_bytes_change"`
}

func newVolumeChange(bytes, keys, noTTLBytes diff.Change) volumeChange {
	return volumeChange{newBytesChange(bytes), trend(keys.Grew(), keys.Shrank()), keys.Old, keys.New, keys.By.Value, noTTLBytes.By.Value}
}

type shift struct {
	Trend  string  `json:"trend"`
	Old    float64 `json:"old"`
	New    float64 `json:"new"`
	Margin float64 `json:"margin"`
}

func newShift(maybe diagnose.Maybe[diff.Shift]) *shift {
	s, known := maybe.Get()
	if !known {
		return nil
	}
	return &shift{trend(s.Moved() && s.New > s.Old, s.Moved() && s.New < s.Old), s.Old, s.New, s.Margin}
}

type rowChange struct {
	Name string `json:"name"`
	bytesChange
}

type bytesChange struct {
	Trend   string                  `json:"trend"`
	Old     int64                   `json:"old_bytes"`
	New     int64                   `json:"new_bytes"`
	Change  int64                   `json:"bytes_change"`
	Low     int64                   `json:"bytes_change_low"`
	High    int64                   `json:"bytes_change_high"`
	PerHour diagnose.Maybe[float64] `json:"bytes_per_hour"`
}

func newBytesChange(c diff.Change) bytesChange {
	return bytesChange{trend(c.Grew(), c.Shrank()), c.Old, c.New, c.By.Value, c.By.Low, c.By.High, c.PerHour}
}

func trend(grew, shrank bool) string {
	switch {
	case grew:
		return "grew"
	case shrank:
		return "shrank"
	}
	return "steady"
}
