package workload

import (
	"errors"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// flow is the server's traffic as a whole, per second.
type flow struct {
	// volatile and persistent are new keys with and without a TTL. Refused writes could have been either.
	volatile, persistent, refused, overwrites float64
	expired, evicted, hits, misses            float64
	// growth is bytes, and seconds how long the server was watched.
	growth, seconds float64
	// sustained is set when no writes were seen, so that each family is taken to carry on as it came.
	sustained bool
	// atypical is set when the keys were followed for far longer than these rates held.
	atypical bool
	// earlier is set when the rates are the difference from it.
	earlier *diagnose.Evidence
}

// fewWrites is the number of writes below which a rate is little better than a guess.
const fewWrites = 20

var (
	stringWrites     = []string{"set", "setex", "psetex", "getset"}
	collectionWrites = []string{"rpush", "lpush", "xadd", "sadd", "zadd", "hset", "hmset", "append"}
)

// measure takes the traffic from the best source that there is.
func (m *Model) measure(earlier *diagnose.Evidence) (flow, error) {
	e := m.Source
	m.Workload.Kind = diagnose.WorkloadMeasured
	if e.Replication.IsReplica() {
		m.guessed("that the primary has this replica's settings: it is the one that expires and evicts")
	}
	if earlier != nil {
		rates, err := ratesSince(earlier, e)
		f := m.flowOf(rates)
		f.earlier = earlier
		m.measured("new keys and reads between two readings %s apart", units.Seconds(f.seconds))
		return f, err
	}
	f := m.flowOf(e.Rates)
	if created := f.volatile + f.persistent + f.refused; commandRate(e, stringWrites) > 1.03*created {
		f.overwrites = commandRate(e, stringWrites) - created
	}
	seen := (f.volatile + f.persistent + f.refused + f.overwrites + commandRate(e, collectionWrites)) * f.seconds
	m.Workload.GuessedRate = seen < fewWrites
	switch {
	case seen >= fewWrites:
		m.measured("the rate of writes and reads over %s", units.Seconds(f.seconds))
	case seen >= 1:
		m.Workload.Kind = diagnose.WorkloadAssumed
		m.guessed("that the %s seen in %s are typical (writes)", units.Plural(int64(seen+0.5), "write"), units.Seconds(f.seconds))
	default:
		m.Workload.Kind = diagnose.WorkloadAssumed
		return m.sinceStart(f), nil
	}
	return f, nil
}

// flowOf counts new keys: the growth in keys, and those that left meanwhile.
func (m *Model) flowOf(r diagnose.Rates) flow {
	f := flow{
		refused: r.RejectedWrites.Value, expired: r.Expired.Value, evicted: r.Evicted.Value,
		hits: r.Hits.Value, misses: r.Misses.Value, growth: r.UsedMemory.Value, seconds: r.Seconds,
	}
	volatileShare := 1.0
	if keys := sum(m.Groups, keysOf); keys > 0 && !m.Source.Settings.Policy.Value.Volatile() {
		volatileShare = sum(m.where((*Group).HasTTL), keysOf) / keys
	}
	all := max(r.Keys.Value+f.expired+f.evicted, 0)
	f.volatile = min(max(r.KeysWithTTL.Value+f.expired+f.evicted*volatileShare, 0), all)
	f.persistent = all - f.volatile
	return f
}

// sinceStart stands in for writes that were not seen. Evictions since the start tell of traffic that
// the resident keys do not.
func (m *Model) sinceStart(watched flow) flow {
	e := m.Source
	uptime := float64(e.Process.UptimeSeconds.Value)
	average := func(count int64) diagnose.Maybe[float64] { return diagnose.Known(float64(count) / max(uptime, 1)) }
	keys, withTTL := e.KeyCounts()
	f := flow{sustained: true}
	// A volatile policy that has run out of keys to evict says nothing of the keys that it cannot touch.
	ranOut := e.Settings.Policy.Value.Volatile() && withTTL.Known && withTTL.Value*50 < keys.Value
	if c := &e.Counters; e.Process.UptimeSeconds.Known && c.Evicted.Value > 0 && !ranOut {
		f = m.flowOf(diagnose.Rates{Keys: average(keys.Value), KeysWithTTL: average(withTTL.Value), Expired: average(c.Expired.Value), Evicted: average(c.Evicted.Value)})
		m.guessed("that keys go on arriving at their average rate since the start (writes)")
	} else {
		m.guessed("that keys like these keep coming; no write was seen, so no time is given (writes)")
	}
	f.hits, f.misses = watched.hits, watched.misses
	if reads := e.Lookups(); f.hits+f.misses == 0 && e.Process.UptimeSeconds.Known && reads.HitRatio().Known {
		f.hits, f.misses = average(reads.Hits.Value).Value, average(reads.Misses.Value).Value
		m.guessed("that reads go on at their average rate since the start (reads, hit-ratio)")
	}
	return f
}

// age is how long the keys took to gather. A restart keeps the keys, so uptime only bounds it.
func (m *Model) age() float64 {
	const day = 86400
	age := max(float64(m.Source.Process.UptimeSeconds.Value), day)
	for _, g := range m.Groups {
		if len(g.Idle) > 0 && !g.HasTTL() {
			age = max(age, g.Idle.between(0, 0.9).Highest())
		}
	}
	return age
}

// ratesSince is the traffic between an earlier source and a later one.
func ratesSince(earlier, later *diagnose.Evidence) (diagnose.Rates, error) {
	d := diagnose.Between(earlier.Reading(), later.Reading())
	switch {
	case d.Seconds <= 0:
		return diagnose.Rates{}, errors.New("the two sources must say when they were taken, and the earlier one comes first")
	case !d.Keys.Known:
		return diagnose.Rates{}, errors.New("both sources must give their key counts: include INFO keyspace")
	case !d.SameProcess() || d.CountersReset:
		return diagnose.Rates{}, errors.New("the server restarted or its counters were reset between the two sources: use the later one alone")
	}
	// The earlier look's questions about lengths count as hits too.
	d.Hits.Value = min(d.Hits.Value, max(later.Lookups().Hits.Value-earlier.Lookups().Hits.Value, 0))
	if !later.Lookups().HitRatio().Known {
		d.Misses.Value = 0
	}
	return d.Rates(), nil
}

func commandRate(e *diagnose.Evidence, names []string) (rate float64) {
	for _, command := range e.Commands.Value {
		if slices.Contains(names, command.Name) {
			rate += command.PerSecond.Value
		}
	}
	return rate
}
