package metrics

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

func (g *gauges) owners(w *diagnose.Ownership) {
	if w == nil {
		return
	}
	for _, total := range w.Totals {
		name := view.OwnerName(total.Name)
		g.set("owner_bytes", "The memory of an owner's keys.", float64(total.Bytes.Value), "owner", name)
		g.set("owner_keys", "The keys of an owner.", float64(total.Keys.Value), "owner", name)
		g.set("owner_no_ttl_bytes", "The memory of an owner's keys that have no TTL.", float64(total.NoTTLBytes.Value), "owner", name)
		if growth, known := total.Growth.Get(); known {
			g.set("owner_growth_bytes", "The rise in an owner's memory since the baseline, or the start of the recording.", float64(growth.Value), "owner", name)
		}
	}
}
