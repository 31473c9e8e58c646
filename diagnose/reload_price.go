package diagnose

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/ratio"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
)

// tableShares is the mean key's part of the key tables, and what one with a TTL pays on top.
func (e *Evidence) tableShares(model *memmodel.Model) (perKey, perTTL float64) {
	databases := e.Databases.Or([]Database{{Keys: e.Keyspace.Keys.Value}})
	var keys, timed float64
	for _, db := range databases {
		withTTL, spread := db.WithTTL.Or(db.Keys), 1.0
		if model.TablesPerSlot() && e.Shard.Slots > 0 {
			spread = keyslot.Count / float64(e.Shard.Slots)
		}
		key, ttl := model.Shares(int64(spread*float64(db.Keys)), int64(spread*float64(withTTL)))
		perKey, perTTL = perKey+key*float64(db.Keys), perTTL+ttl*float64(withTTL)
		keys, timed = keys+float64(db.Keys), timed+float64(withTTL)
	}
	return perKey / max(keys, 1), perTTL / max(timed, 1)
}

// repricer prices the families' samples anew.
type repricer struct {
	evidence *Evidence
	own      memmodel.Server
	// samples is by family.
	samples [][]Specimen
}

func newRepricer(e *Evidence) (*repricer, error) {
	const development = 255
	switch r := e.Source.Release(); {
	case e.Keyspace == nil:
		return nil, fmt.Errorf("other releases and encoding limits are priced from the keys: %s", e.Missing(NeedKeys))
	case r.OwnEngine() || r.Server == release.KeyDB || !r.AtLeast(0, 0) || r.AtLeast(development, 0):
		return nil, errors.New("other releases and encoding limits can be priced only from one known release of Redis or Valkey; load the keys into one, and give that")
	case e.Keyspace.SizesGuessed:
		return nil, errors.New("other releases and encoding limits cannot be priced from sizes that are guesses; allow MEMORY USAGE, or give an RDB file")
	}
	p := &repricer{evidence: e, own: e.storage(e.Source.Kind == SourceRDB)}
	perKey, perTTL := e.tableShares(p.own.Model)
	for i := range e.Keyspace.Families {
		p.samples = append(p.samples, e.Keyspace.Families[i].specimens(p.own.Model, perKey, perTTL))
	}
	return p, nil
}

// specimens is the family's sample, with its examples standing in for any type that the sample lacks.
func (f *Family) specimens(model *memmodel.Model, perKey, perTTL float64) []Specimen {
	all := slices.Clip(f.Sample)
	for _, part := range f.Types {
		if slices.ContainsFunc(f.Sample, func(s Specimen) bool { return s.Type == part.Type }) {
			continue
		}
		first, held := len(all), 0.0
		for _, key := range f.Examples {
			if key.Type == part.Type {
				share := perKey
				if key.HasTTL() {
					share += perTTL
				}
				all, held = append(all, key.Specimen(model, int64(len(key.Name)), share)), held+float64(key.Bytes)
			}
		}
		for i := first; i < len(all); i++ {
			all[i].Keys = float64(part.Bytes) / max(held, 1)
		}
	}
	return all
}

// Specimen describes the key as far as its own figures tell. share is its part of the key and TTL tables.
func (k *Key) Specimen(model *memmodel.Model, nameLen int64, share float64) Specimen {
	stream := k.Stream.Value
	s := model.Infer(memmodel.Observed{
		Type: k.Type, Encoding: k.Encoding, NameLen: nameLen, TTL: k.HasTTL(), Elements: k.Elements.Value,
		Groups: stream.Groups, Pending: stream.Pending, Consumers: stream.Consumers.Value,
	}, max(round(float64(k.Bytes)-share), 1), k.MemoryUsage.Value)
	s.Share = math.Round(10*share) / 10
	if payload, known := k.PayloadBytes.Get(); known {
		model.SetPayload(&s, payload)
		s.Longest = k.LongestElement.Value
	}
	if k.Type == "stream" {
		s.Guessed = !k.Stream.Known
	}
	if detail := stream.Detail; detail != nil {
		for _, group := range detail.Groups {
			s.MostPending = max(s.MostPending, group.Pending)
		}
		model.SetPendingBytes(&s, detail.PendingBytes)
	}
	return s
}

// reprice prices the keys under other settings. withSpare also takes off the room that any load gives back.
func (p *repricer) reprice(changed *Evidence, withSpare bool) Reloaded {
	e := p.evidence
	// Keys that stay on their release are not charged for the way that a load sizes its tables.
	moves := !sameSeries(changed.Source.Release(), e.Source.Release())
	to := changed.storage(moves || e.Source.Kind == SourceRDB)
	perKey, perTTL := changed.tableShares(to.Model)
	r := Reloaded{Evidence: changed, Ratios: map[string]float64{}}
	var doubt float64
	for i := range e.Keyspace.Families {
		f := &e.Keyspace.Families[i]
		saved, unsure := f.saving(p.samples[i], func(s *Specimen) (float64, float64) {
			bytes, doubt := p.own.Reload(s, to)
			if moves && s.TTL {
				bytes += perKey + perTTL - s.Share
			} else if moves {
				bytes += perKey - s.Share
			}
			return float64(s.Bytes) - bytes, doubt
		})
		if withSpare {
			spare, doubt := f.saving(p.samples[i], func(s *Specimen) (float64, float64) { return p.own.Spare(s, to) })
			saved, unsure, r.Spare = saved.Plus(spare), unsure+doubt, r.Spare+spare.Value
		}
		r.Saved, doubt = r.Saved.Plus(saved), doubt+unsure
		r.Ratios[f.Pattern] = 1 - float64(saved.Value)/float64(max(f.Bytes.Value, 1))
	}
	const modelError, negligible = 0.01, 0.03
	margin := round(doubt + modelError*math.Abs(float64(r.Saved.Value)))
	if moves {
		margin += round(modelError * float64(e.Keyspace.Bytes.Value))
	}
	r.Saved.Low, r.Saved.High = r.Saved.Low-margin, r.Saved.High+margin
	r.Rough = doubt > negligible*float64(e.Keyspace.Bytes.Value-r.Saved.Value)
	return r
}

// saving scales what each specimen saves up to the family. The bounds are those of the sample, and doubt
// sums the specimens' own.
func (f *Family) saving(sample []Specimen, each func(*Specimen) (saved, doubt float64)) (_ Estimate, doubt float64) {
	var drawn ratio.Sample
	var held float64
	for i := range sample {
		s := &sample[i]
		saved, unsure := each(s)
		drawn.Add(saved, float64(s.Bytes)+s.Share, s.Keys)
		held, doubt = held+s.Total(), doubt+s.Keys*unsure
	}
	share, margin := drawn.Share()
	value := share * float64(f.Bytes.Value)
	off := math.Hypot(margin*float64(f.Bytes.Value), value*f.Bytes.Margin())
	return Estimate{round(value), round(value - off), round(value + off)}, doubt * float64(f.Bytes.Value) / max(held, 1)
}

// scaled returns a copy with each family's sizes multiplied by its ratio.
func (k *Keyspace) scaled(ratios map[string]float64) *Keyspace {
	scaled := *k
	scaled.Families = slices.Clone(k.Families)
	for i := range scaled.Families {
		f := &scaled.Families[i]
		times := func(bytes int64) int64 { return round(ratios[f.Pattern] * float64(bytes)) }
		for _, sums := range [][2]*Estimate{{&f.Bytes, &scaled.Bytes}, {&f.NoTTLBytes, &scaled.NoTTLBytes}} {
			own, total := sums[0], sums[1]
			by := times(own.Value) - own.Value
			*own, *total = Estimate{own.Value + by, times(own.Low), times(own.High)}, Estimate{total.Value + by, total.Low + by, total.High + by}
		}
		f.Types, f.Sample, f.Fields = slices.Clone(f.Types), nil, nil
		for j := range f.Types {
			f.Types[j].Bytes, f.Types[j].InTables.Bytes = times(f.Types[j].Bytes), times(f.Types[j].InTables.Bytes)
		}
		for _, h := range []*Histogram{&f.TTL, &f.Idle, &f.Frequency, &f.Sizes} {
			*h = slices.Clone(*h)
			for j := range *h {
				(*h)[j].Bytes = times((*h)[j].Bytes)
			}
		}
	}
	return &scaled
}
