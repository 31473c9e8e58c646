package jsonreport

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// ownership is the part of a report that totals the keys by owner.
type ownership struct {
	Owners  []owner `json:"owners"`
	Unowned *owner  `json:"unowned"`
}

type owner struct {
	Name       diagnose.Maybe[string] `json:"name"`
	Patterns   []string               `json:"patterns"`
	Keys       diagnose.Estimate      `json:"keys"`
	Bytes      diagnose.Estimate      `json:"bytes"`
	NoTTLBytes diagnose.Estimate      `json:"no_ttl_bytes"`
	Guessed    bool                   `json:"guessed"`
	Growth     *ownerGrowth           `json:"growth"`
	Families   []ownedFamily          `json:"families"`
}

type ownerGrowth struct {
	Trend   string                  `json:"trend"`
	Bytes   diagnose.Estimate       `json:"bytes"`
	PerHour diagnose.Maybe[float64] `json:"bytes_per_hour"`
	Since   diagnose.Maybe[string]  `json:"since"`
	Guessed bool                    `json:"guessed"`
}

type ownedFamily struct {
	Pattern string            `json:"pattern"`
	Shared  bool              `json:"shared"`
	Keys    diagnose.Estimate `json:"keys"`
	Bytes   diagnose.Estimate `json:"bytes"`
}

// owned is the part of a family or a finding that says whose it is.
type owned struct {
	Owner  diagnose.Maybe[string] `json:"owner"`
	Owners []string               `json:"owners"`
}

func (out *report) addOwners(w *diagnose.Ownership) {
	for i := range out.Keyspace.Families {
		f := &out.Keyspace.Families[i]
		owners := each(w.OfFamily(f.Pattern), func(h *diagnose.Holding) string { return h.Owner })
		f.owned = owned{soleOwner(owners), teams(owners)}
	}
	out.Owners = []owner{}
	if w == nil {
		return
	}
	for i := range w.Totals {
		if o := newOwner(w, &w.Totals[i]); o.Name.Known {
			out.Owners = append(out.Owners, o)
		} else {
			out.Unowned = &o
		}
	}
}

func newOwner(w *diagnose.Ownership, t *diagnose.OwnerTotal) owner {
	out := owner{
		Name: given(t.Name), Patterns: list(t.Patterns), Keys: t.Keys, Bytes: t.Bytes, NoTTLBytes: t.NoTTLBytes, Guessed: t.Guessed,
		Families: each(t.Holdings, func(h *diagnose.Holding) ownedFamily { return ownedFamily{h.Family, h.Shared, h.Keys, h.Bytes} }),
	}
	if c, known := view.OwnerGrowth(w, t); known {
		out.Growth = &ownerGrowth{trend(c.Grew(), c.Shrank()), c.By, c.PerHour, timestamp(w.Since), t.GrowthGuessed}
	}
	return out
}

// findingOwners gives as the owner that of the main family.
func findingOwners(f *diagnose.Finding) owned {
	return owned{soleOwner(f.Owners[:min(len(f.Owners), 1)]), teams(f.Owners)}
}

func soleOwner(owners []string) diagnose.Maybe[string] {
	if len(owners) != 1 {
		return diagnose.Maybe[string]{}
	}
	return given(owners[0])
}

func teams(owners []string) []string {
	return slices.DeleteFunc(list(owners), func(owner string) bool { return owner == diagnose.Nobody })
}
