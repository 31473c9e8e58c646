package replay

import (
	"cmp"
	"context"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/trace"
)

const (
	// mostBystanders is the number of entries for the source's keys that a trace does not name.
	mostBystanders = 1_000_000
	// mostTicks is the number of expiry cycles from which a trace is played with the steady cursor.
	mostTicks = 5_000_000
	// Runs take turns where they would hold more than entriesAtOnce together.
	entriesAtOnce = 1_000_000
)

// playback is a server under a trace.
type playback struct {
	*server
	*Recording
	sizes *memmodel.Model
	// classes is by kind of key, and changes by class.
	classes []engine.Class
	changes map[engine.Class]*keyChanges
}

// Run replays every request of the trace.
func (rec *Recording) Run(ctx context.Context, plan Plan) (Result, error) {
	config, err := plan.config(rec.model.Source)
	if err != nil {
		return Result{}, err
	}
	entries := rec.mostEntries(config.Settings.MaxMemory.Value)
	if err := rec.room.Acquire(ctx, min(entries, entriesAtOnce)); err != nil {
		return Result{}, err
	}
	defer rec.room.Release(min(entries, entriesAtOnce))
	if entries >= entriesAtOnce {
		// What reading the trace or an earlier run left behind would otherwise stay beside this run's entries.
		debug.FreeOSMemory()
	}
	horizon := engine.Span(plan.Horizon)
	// The clock keeps the trace's own seconds, in which the server's LRU clock ticked.
	const year = 365 * 24 * time.Hour
	config.Start = time.UnixMicro(int64(rec.requests.first)).Add(year)
	config.Tables = engine.Sizes(config.Release, &config.Settings)
	if horizon.Seconds()*float64(config.Settings.Hz.Value) > mostTicks {
		config.Grain = horizon / grains
	}
	p := &playback{server: newServer(&plan, rec.model.Source, config), Recording: rec, sizes: config.Tables, changes: map[engine.Class]*keyChanges{}}
	p.Reserve(int(entries))
	if err := p.populate(); err != nil {
		return Result{}, err
	}

	step := engine.Time(1)
	// endSteps ends those that end before the time.
	endSteps := func(until engine.Time) {
		for ; step <= steps; step++ {
			end := p.started + horizon/steps*step + horizon%steps*step/steps
			if end >= until {
				return
			}
			p.AdvanceTo(end)
			p.readMemory()
		}
	}
	const requestsPerCheck = 1 << 16
	for i, r := range rec.requests.all {
		at := p.started + r.at - rec.requests.first
		if endSteps(at); step > steps || i%requestsPerCheck == 0 && ctx.Err() != nil {
			break
		}
		p.AdvanceTo(at)
		p.play(r)
	}
	if ctx.Err() == nil {
		endSteps(math.MaxInt64)
	}
	return p.result(p.Total()), ctx.Err()
}

// mostEntries is about the most keys that a run under the limit comes to hold.
func (rec *Recording) mostEntries(limit int64) int64 {
	const leastOverhead, margin = 32, 1.5
	all, _ := rec.model.Source.KeyCounts()
	traced := int64(len(rec.kindOf))
	if limit > 0 {
		traced = min(traced, int64(len(rec.held))+int64(margin*float64(limit)/(leastOverhead+rec.meanSize)))
	}
	return traced + min(max(all.Value-int64(len(rec.held)), 0), mostBystanders) + int64(2*fewestEntries*len(rec.model.Groups))
}

func (p *playback) populate() error {
	if err := p.classify(); err != nil {
		return err
	}
	changes, err := p.plan.byGroup(p.model, func(pattern string) bool {
		return slices.ContainsFunc(p.kinds, func(kind keyKind) bool { return p.matches(kind, pattern) })
	})
	if err != nil {
		return err
	}
	keys, used := p.residents()
	used += p.model.Used()
	all, withTTL := p.source.KeyCounts()
	weight := int64(max(math.Ceil(float64(all.Value)/mostBystanders), 1))
	for _, g := range p.model.Groups {
		sample, growth := p.sample(g, p.addClass(g.Pattern, min(weight, max(int64(g.Keys)/fewestEntries, 1))), changes[g])
		keys, used = append(keys, sample...), used+growth
	}
	// A source's sizes include a share of the tables, which the engine prices by itself here.
	perKey, perTTL := p.sizes.Shares(all.Value, withTTL.Value)
	for i := range keys {
		share := perKey
		if keys[i].ExpireAt != 0 {
			share += perTTL
		}
		keys[i].Bytes = max(keys[i].Bytes-int64(share), 0)
	}
	p.load(keys)
	p.begin(used)
	return nil
}

// classify gives one class to the keys of a family that the same changes reach.
func (p *playback) classify() error {
	type kind struct {
		pattern string
		keyChanges
	}
	classes := map[kind]engine.Class{}
	p.classes = make([]engine.Class, len(p.kinds))
	for i, key := range p.kinds {
		own := kind{pattern: key.pattern}
		for _, change := range p.plan.Changes {
			if changesKeys(change) && p.matches(key, change.Pattern) {
				if err := own.include(change); err != nil {
					return err
				}
			}
		}
		class, found := classes[own]
		if !found {
			class = p.addClass(own.pattern, 1)
			changes := own.keyChanges
			classes[own], p.changes[class] = class, &changes
		}
		p.classes[i] = class
	}
	return nil
}

func (p *playback) matches(kind keyKind, pattern string) bool {
	i := slices.Index(p.wanted, pattern)
	return i >= 0 && kind.matches[i] == 1
}

// identify gives a traced key an ID that keyID gives to none of the source's.
func (p *playback) identify(key uint32) (engine.ID, engine.Class) {
	return engine.NumberID(1<<47 + uint64(key)), p.classes[p.kindOf[key]]
}

// residents returns the traced keys that the source holds, and the change in memory from the plan.
func (p *playback) residents() (keys []resident, growth int64) {
	keys = make([]resident, 0, len(p.held))
	for _, held := range p.held {
		id, class := p.identify(held.key)
		if p.changes[class].deleted {
			growth -= held.bytes
			continue
		}
		entry := engine.Entry{ID: id, Class: class, Bytes: held.bytes, ExpireAt: p.expireAt(class, held.ttl)}
		keys = append(keys, resident{entry, engine.Time(held.idle) * engine.Second, diagnose.Maybe[int64]{Value: int64(max(held.frequency, 0)), Known: held.frequency >= 0}})
	}
	return keys, growth
}

func (p *playback) expireAt(class engine.Class, ttl engine.Time) engine.Time {
	if ttl = p.changes[class].ttl(ttl, p.random.Float()); ttl == 0 {
		return 0
	}
	return p.Now() + ttl
}

func (p *playback) play(r *request) {
	id, class := p.identify(r.key)
	switch r.op {
	case trace.Get:
		if !p.Get(id, class) && r.size > 0 {
			p.setString(r, 0)
		}
	case trace.Set:
		p.setString(r, 0)
	case trace.SetIfAbsent, trace.SetIfPresent:
		if _, present := p.Peek(id); present == (r.op == trace.SetIfPresent) {
			p.setString(r, 0)
		}
	case trace.SetKeepingTTL:
		entry, _ := p.Peek(id)
		p.setString(r, entry.ExpireAt)
	case trace.Grow:
		p.grow(r)
	case trace.Expire:
		p.Expire(id, p.expireAt(class, r.ttl))
	case trace.Delete:
		p.Delete(id)
	case trace.Flush:
		p.Flush()
	}
}

// setString writes the request's key, with its own TTL unless one is kept.
func (p *playback) setString(r *request, kept engine.Time) {
	id, class := p.identify(r.key)
	expireAt := cmp.Or(kept, p.expireAt(class, r.ttl))
	p.Set(id, class, p.sizes.StringKey(r.nameLen, int64(r.size), expireAt != 0), expireAt)
}

func (p *playback) grow(r *request) {
	id, class := p.identify(r.key)
	// Eviction comes first, and may take this very key.
	p.MakeRoom()
	entry, found := p.Peek(id)
	if !found {
		entry.ExpireAt = p.expireAt(class, 0)
	}
	empty := int64(p.sizes.Key(r.nameLen, false).Bytes)
	if r.size < 0 {
		p.Shrink(id, -int64(r.size), empty)
	} else if found || r.size > 0 {
		p.Set(id, class, max(entry.Bytes, empty)+int64(r.size), entry.ExpireAt)
	}
}
