package history

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// mostReadings is more than a year at one a minute.
const mostReadings = 600_000

// past is the series of one server, by figure. Those of one figure are its parts.
type past struct {
	figures map[figure][]*series
	// summed is set when the totals were added up here, and so do not count from the server's start.
	summed bool
	notes  []string
}

// newPast joins the pieces of each of the server's series, as from several files or pages.
func newPast(s *server, all []*series, alone bool) *past {
	p := &past{figures: map[figure][]*series{}}
	for _, piece := range all {
		if !s.owns(piece) && (!alone || !piece.namedAlone(all)) {
			continue
		}
		parts := p.figures[piece.figure]
		i := slices.IndexFunc(parts, func(part *series) bool { return part.part == piece.part })
		if i < 0 || piece.figure == identity {
			own := *piece
			own.samples = slices.Clone(piece.samples)
			p.figures[piece.figure] = append(parts, &own)
		} else if !piece.figure.counts() || parts[i].form == piece.form {
			parts[i].samples, parts[i].rounding = append(parts[i].samples, piece.samples...), max(parts[i].rounding, piece.rounding)
		}
	}
	for f, parts := range p.figures {
		// A total beside its parts must not be added to them.
		if whole := slices.IndexFunc(parts, func(part *series) bool { return part.part == "" }); whole >= 0 && f != identity {
			parts = parts[whole : whole+1]
			p.figures[f] = parts
		}
		for _, part := range parts {
			if part.order(); f.counts() && part.accumulate() && f == evicted {
				p.notes = append(p.notes, "The history's evictions are taken to be per second.")
			}
			p.summed = p.summed || f.counts() && part.form != sinceStart
		}
	}
	return p
}

// namedAlone reports whether the series has only a legend, and no other of its figure has a different one.
func (s *series) namedAlone(all []*series) bool {
	return len(s.labels) == 1 && s.labels[nameLabel] != "" &&
		!slices.ContainsFunc(all, func(other *series) bool { return other.figure == s.figure && !other.labels.agree(s.labels) })
}

// value adds up the parts of a figure.
func (p *past) value(f figure, at time.Time, step time.Duration) (sum diagnose.Maybe[int64]) {
	for _, part := range p.figures[f] {
		if value, found := part.near(at, step); found {
			sum = diagnose.Known(sum.Value + int64(math.Round(value)))
		}
	}
	return sum
}

// identityAt returns the labels of instance_info that were current.
func (p *past) identityAt(at time.Time) (current labels) {
	var latest time.Time
	for _, s := range p.figures[identity] {
		if i := s.latest(at); i >= 0 && !s.samples[i].at.Before(latest) {
			current, latest = s.labels, s.samples[i].at
		}
	}
	return current
}

// readings has one for each sample of used memory. A history in percent needs the limit.
func (p *past) readings(knownLimit int64) (diagnose.Series, error) {
	memory, scale := p.figures[used], 1.0
	if len(memory) == 0 {
		memory, scale = p.figures[usedPercent], float64(knownLimit)/100
		if limits := p.figures[limit]; scale == 0 && len(limits) > 0 {
			scale = limits[0].samples[len(limits[0].samples)-1].value / 100
		}
	}
	if len(memory) == 0 || scale == 0 {
		return nil, errors.New("the history has used memory only as a percentage; add BytesUsedForCache, or --assume maxmemory=SIZE")
	}
	if n := len(memory[0].samples); n > mostReadings {
		return nil, fmt.Errorf("the history has %s, and at most %s are read; export it with a longer step", units.Plural(int64(n), "point"), units.Count(mostReadings))
	}
	readings := make(diagnose.Series, len(memory[0].samples))
	for i, point := range memory[0].samples {
		r := &readings[i]
		*r = p.reading(point.at, memory[0].stepAt(i))
		r.Used, r.RoundedTo = diagnose.Known(int64(min(point.value*scale, 1<<60))), int64(memory[0].rounding*scale)
	}
	p.fillLimit(readings)
	return readings, nil
}

func (p *past) reading(at time.Time, step time.Duration) diagnose.Reading {
	value := func(f figure) diagnose.Maybe[int64] { return p.value(f, at, step) }
	info, replicas, log := p.identityAt(at), value(replicaBuffers), value(backlog)
	r := diagnose.Reading{
		At: at, StepSeconds: step.Seconds(), RunID: info["run_id"], UptimeSeconds: value(uptime),
		Replica: diagnose.Maybe[bool]{Value: info["role"] == "slave", Known: info["role"] == "slave" || info["role"] == "master"},
		RSS:     value(rss), MaxMemory: value(limit), ClientBuffers: value(clientBuffers), AOFBuffer: value(aofBuffer),
		ReplicationBuffers: diagnose.Maybe[int64]{Value: replicas.Value + log.Value, Known: replicas.Known || log.Known},
		Keys:               value(keys), KeysWithTTL: value(keysWithTTL), Clients: value(clients), Forking: value(forking).Value > 0,
		Evicted: value(evicted), Expired: value(expired), RejectedWrites: value(refused), Hits: value(hits), Misses: value(misses), Forks: value(forks),
	}
	// An error has no series until it first occurs.
	r.RejectedWrites.Known = len(p.figures[refused]) > 0
	return r
}

// fillLimit gives every reading the limit last seen. CloudWatch has it only as the ratio of two
// figures that are rounded and not read at quite one time, so only a change that lasts is taken.
func (p *past) fillLimit(readings diagnose.Series) {
	if len(p.figures[limit]) == 0 && len(p.figures[usedPercent]) > 0 {
		p.deriveLimit(readings)
	}
	first := slices.IndexFunc(readings, func(r diagnose.Reading) bool { return r.MaxMemory.Known })
	if parts := p.figures[limit]; first < 0 && len(parts) > 0 {
		first, readings[0].MaxMemory = 0, diagnose.Known(int64(parts[0].samples[len(parts[0].samples)-1].value))
	}
	if first < 0 {
		return
	}
	last := readings[first].MaxMemory
	for i := range readings {
		last = cmp.Or(readings[i].MaxMemory, last)
		readings[i].MaxMemory = last
	}
}

func (p *past) deriveLimit(readings diagnose.Series) {
	const lasting, differs = 10, 0.05
	var at []int
	var limits []float64
	for i, r := range readings {
		if percent, found := p.figures[usedPercent][0].near(r.At, time.Duration(r.StepSeconds*float64(time.Second))); found && percent > 0.01 {
			at, limits = append(at, i), append(limits, min(float64(r.Used.Value)/percent*100, 1<<60))
		}
	}
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for first := 0; first < len(limits); {
		level := middle(limits[first:min(first+lasting, len(limits))])
		same := func(limit float64) bool { return math.Abs(limit/level-1) < differs }
		next := first + 1
		for next < len(limits) && (next+lasting/2 > len(limits) || slices.ContainsFunc(limits[next:min(next+lasting, len(limits))], same)) {
			next++
		}
		readings[at[first]].MaxMemory = diagnose.Known(int64(middle(limits[first:next])))
		first = next
	}
}

// evidence is the server as of its last reading.
func (p *past) evidence(name string, readings diagnose.Series) *diagnose.Evidence {
	last := readings[len(readings)-1]
	value := func(f figure) diagnose.Maybe[int64] {
		return p.value(f, last.At, time.Duration(last.StepSeconds*float64(time.Second)))
	}
	info := p.identityAt(last.At)
	e := &diagnose.Evidence{Source: diagnose.Source{Kind: diagnose.SourceHistory, Name: name}, Taken: last.At, Readings: readings, Notes: slices.Clone(p.notes)}
	// Valkey gives the Redis version that it is compatible with, and the exporter may leave out its own.
	if version := info["valkey_version"]; version != "" {
		e.Source.Server, e.Source.Version = release.Valkey, version
	} else if version := info["redis_version"]; version != "" && version != "7.2.4" {
		e.Source.Server, e.Source.Version = release.Redis, version
	}
	e.Process.UptimeSeconds, e.Clients.Connected, e.Settings.MaxMemory = last.UptimeSeconds, last.Clients, last.MaxMemory
	e.Replication.Role = diagnose.Maybe[string]{Value: info["role"], Known: last.Replica.Known}
	e.Memory = diagnose.Memory{
		Used: last.Used, RSS: last.RSS, Peak: value(peak), ClientsNormal: last.ClientBuffers, ClientsReplica: value(replicaBuffers),
		Backlog: value(backlog), AOFBuffer: last.AOFBuffer, NotCounted: value(notCounted),
	}
	// A policy that cannot be read stays unknown.
	_ = e.Settings.Set("maxmemory-policy", info["maxmemory_policy"])
	if last.Keys.Known {
		last.KeysWithTTL.Value = min(last.KeysWithTTL.Value, last.Keys.Value)
		e.Databases = diagnose.Known([]diagnose.Database{{Keys: last.Keys.Value, WithTTL: last.KeysWithTTL}})
	}
	if !p.summed {
		e.Counters = diagnose.Counters{Evicted: last.Evicted, Expired: last.Expired, RejectedWrites: last.RejectedWrites, Hits: last.Hits, Misses: last.Misses}
	}
	if len(readings) > 1 && (last.Evicted.Known || last.Expired.Known || last.Keys.Known) {
		lately := last.At.Add(-min(5*time.Minute, last.At.Sub(readings[0].At)/20))
		e.Rates = diagnose.Between(readings[min(readings.Nearest(lately), len(readings)-2)], last).Rates()
	}
	return e
}

// prepend puts the history before the node's own readings, and supplies the settings that it lacks.
func (p *past) prepend(node *diagnose.Evidence) error {
	readings, err := p.readings(node.Settings.MaxMemory.Value)
	if err != nil {
		return err
	}
	own := node.Readings
	if len(own) == 0 && !node.AtRest() && !node.Taken.IsZero() && node.Memory.Used.Known {
		own = diagnose.Series{node.Reading()}
	}
	if len(own) > 0 {
		began := readings[0].At
		if readings = slices.DeleteFunc(readings, func(r diagnose.Reading) bool { return !r.At.Before(own[0].At) }); len(readings) == 0 {
			return fmt.Errorf("the history begins at %s, after %s was read; give an earlier one, or check it alone", began.Format(time.RFC3339), node.Source.Name)
		}
		own = slices.Clone(own)
		own[0].StepSeconds = readings[len(readings)-1].StepSeconds
		p.lineUp(readings, &own[0], node)
	}
	then := p.evidence("", readings)
	node.Settings.MaxMemory, node.Settings.Policy = cmp.Or(node.Settings.MaxMemory, then.Settings.MaxMemory), cmp.Or(node.Settings.Policy, then.Settings.Policy)
	node.Readings, node.Notes = slices.Concat(readings, own), slices.Concat(node.Notes, p.notes)
	return nil
}

// lineUp keeps what the two sources measure differently from passing for an event where they meet.
func (p *past) lineUp(readings diagnose.Series, next *diagnose.Reading, node *diagnose.Evidence) {
	const ordinaryClient = 64 << 10
	last := readings[len(readings)-1]
	if a, b := last.Used.Value, next.Used.Value; max(a, b) > 2*min(a, b) && (last.RunID == "" || last.RunID != next.RunID) {
		p.notes = append(p.notes, fmt.Sprintf("The history ends with %s in use, and %s has %s: check that they are the same server.", units.Bytes(a), node.Source.Name, units.Bytes(b)))
	}
	usualClients := next.ClientBuffers
	usualClients.Value = min(usualClients.Value, next.Clients.Value*ordinaryClient)
	for i := range readings {
		r := &readings[i]
		r.ClientBuffers, r.ReplicationBuffers = cmp.Or(r.ClientBuffers, usualClients), cmp.Or(r.ReplicationBuffers, next.ReplicationBuffers)
		r.Hits, r.Misses = diagnose.Maybe[int64]{}, diagnose.Maybe[int64]{}
		if p.summed {
			r.Evicted.Value += next.Evicted.Value - last.Evicted.Value
			r.Expired.Value += next.Expired.Value - last.Expired.Value
			r.RejectedWrites.Value += next.RejectedWrites.Value - last.RejectedWrites.Value
		}
	}
}
