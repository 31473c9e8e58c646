package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// grains is how often over the horizon the expiry cursor can sweep a sample that has no traffic.
const grains = 200

// earlyStops lets the cursor sweep a sample between two early looks, which are less than a grain apart.
const earlyStops = 100

var (
	// earlyLooks are the seconds at which the first step is cut, so that what passes quickly is seen.
	earlyLooks = []engine.Time{1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}
	// lookSteps are the steps that end in a look.
	lookSteps = []engine.Time{1, 4, 12, 24, 36, steps}
)

// run is a server under a modelled workload.
type run struct {
	*server
	model *workload.Model
	// streams is by class.
	streams []*stream
	due     queue
	// stepEnd is the end of the present step, and requests counts those made in it.
	stepEnd  engine.Time
	requests int
	// watched is the reading that rates start from, and unwatched counts the requests since.
	watched   engine.Reading
	unwatched int
	// refusedSeen is the refused writes as of the last look, and shown the last evidence.
	refusedSeen int64
	shown       diagnose.Maybe[shown]
}

// Run replays the model's traffic on a weighted sample of its keys.
func Run(ctx context.Context, model *workload.Model, plan Plan) (Result, error) {
	r, err := play(ctx, model, plan)
	if err != nil {
		return Result{}, err
	}
	result := r.result(r.read().Counts)
	if hitRatio, known := result.HitRatio.Get(); known {
		outcome := workload.Outcome{
			Settings: &result.Settings, Changed: len(plan.Changes) > 0 || plan.ExactLRU, HitRatio: hitRatio,
			Keys: map[*workload.Group]float64{}, Evicts: result.EvictedKeys > 0,
		}
		for _, s := range r.streams {
			outcome.Keys[s.group] = float64(r.Tallies[s.class].Entries) * s.weight
		}
		result.HitRange = model.Doubt(outcome)
	}
	return result, nil
}

// Calibrate ties a model with measured reuse times to the server's own hit ratio, by a short run of it as it is.
func Calibrate(ctx context.Context, model *workload.Model) error {
	const ages, entries, longest = 16, 3000, 7 * 86400
	if age := model.EvictionAge(); age > 0 {
		if model.Source.Settings.Policy.Value.LFU() {
			// Counters decay by the minute, and take hours to settle.
			age = max(age, 3600)
		}
		r, err := play(ctx, model, Plan{Horizon: time.Duration(min(max(ages*age, 1), longest) * float64(time.Second)), Entries: entries})
		if err != nil {
			return err
		}
		model.Calibrate(r.absent())
	}
	return nil
}

func play(ctx context.Context, model *workload.Model, plan Plan) (*run, error) {
	config, err := plan.config(model.Source)
	if err != nil {
		return nil, err
	}
	changes, err := plan.byGroup(model, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	if err := checkVolume(model, &plan); err != nil {
		return nil, err
	}
	horizon := engine.Span(plan.Horizon)
	config.Grain = max(horizon/grains, 1)
	r := &run{server: newServer(&plan, model.Source, config), model: model}
	r.sampled = true
	r.populate(changes)

	for _, seconds := range earlyLooks {
		if look := seconds * engine.Second; look < horizon/steps && ctx.Err() == nil {
			r.step(look, earlyStops)
			r.observe()
		}
	}
	for step := engine.Time(1); step <= steps && ctx.Err() == nil; step++ {
		r.step(horizon*step/steps, grains/steps)
		r.readMemory()
		if slices.Contains(lookSteps, step) {
			r.observe()
		}
	}
	return r, ctx.Err()
}

// checkVolume refuses traffic whose byte counts would overflow.
func checkVolume(model *workload.Model, plan *Plan) error {
	const mostBytes = 1 << 58
	var perSecond float64
	for _, g := range model.Groups {
		perSecond += g.Writes*g.WrittenBytes + g.Growth
	}
	if !(perSecond*plan.Horizon.Seconds() < mostBytes) {
		return fmt.Errorf("the workload moves more than %s: lower its rates or sizes, or shorten the horizon", units.Bytes(mostBytes))
	}
	return nil
}

func (r *run) populate(changes map[*workload.Group]keyChanges) {
	var keys []resident
	used := r.model.Used()
	for i, weight := range weigh(r.model, changes, r.config.Settings.MaxMemory.Value, r.plan) {
		g := r.model.Groups[i]
		class := r.addClass(g.Pattern, weight)
		sample, growth := r.sample(g, class, changes[g])
		keys, used = append(keys, sample...), used+growth
		r.streams = append(r.streams, r.newStream(g, class, r.plan.ofWriter(changes[g]), len(sample)))
	}
	r.load(keys)
	r.begin(used)
	r.watched = r.read()
}

// step runs until so long after the start. The expiry cursor catches up at each of the stops, however
// few requests there are.
func (r *run) step(until, stops engine.Time) {
	start := r.Now()
	r.stepEnd, r.requests, r.due = r.started+until, 0, r.due[:0]
	for _, s := range r.streams {
		if s.active() {
			s.beginStep(r)
			r.due = append(r.due, s)
		}
	}
	r.due.sort()
	for stop := engine.Time(1); stop <= stops; stop++ {
		end := start + (r.stepEnd-start)*stop/stops
		for len(r.due) > 0 && r.due[0].next < float64(end-r.started) {
			r.serve(r.due[0])
		}
		r.AdvanceTo(end)
	}
}

func (r *run) serve(s *stream) {
	r.AdvanceTo(r.started + engine.Time(s.next))
	s.request(r)
	r.requests++
	r.unwatched++
	if s.roundLeft--; s.roundLeft <= 0 && r.endRound(s) {
		r.due.sort()
	} else {
		r.due.sinkFirst()
	}
}

// read is the engine's reading with the workload's own hits and misses: most reads are never made,
// since they could only hit.
func (r *run) read() engine.Reading {
	reading := r.Read()
	seconds := r.elapsed(reading.At)
	lookups := int64(r.model.Workload.ReadsPerSecond * seconds)
	reading.Misses = min(int64(r.model.Misses(r.absent())*seconds), lookups)
	reading.Hits = lookups - reading.Misses
	return reading
}

// absent is the rate so far at which the keys that are read were not there.
func (r *run) absent() float64 {
	var count int64
	for _, s := range r.streams {
		if p := s.group.Popular; p != nil && !p.Unread {
			count += r.Tallies[s.class].Misses
		}
	}
	return float64(count) / max(r.elapsed(r.Now()), 1e-6)
}

// queue is a binary heap of streams by their next request. None is ever added or taken out.
type queue []*stream

func (q queue) sort() {
	slices.SortStableFunc(q, func(a, b *stream) int { return cmp.Compare(a.next, b.next) })
}

func (q queue) sinkFirst() {
	for at, child := 0, 1; child < len(q); at, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].next < q[child].next {
			child++
		}
		if q[at].next <= q[child].next {
			return
		}
		q[at], q[child] = q[child], q[at]
	}
}
