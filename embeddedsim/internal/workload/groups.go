package workload

import (
	"math"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// AllKeys is the pattern of the groups that belong to no family.
	AllKeys = "*"
	// The largest ownFamilies are replayed each by itself, and so are smaller ones that are asked for,
	// up to mostFamilies. The rest are replayed as one.
	ownFamilies, mostFamilies = 40, 200
	// A giant holds giantShare of all key memory, and is giantFactor times its family's median.
	giantShare, giantFactor = 0.005, 20
	// A storm is kept apart when its second holds stormKeys keys and stormShare of the family.
	stormKeys, stormShare = 1000, 0.02
	// defaultTTL stands in where INFO gives no avg_ttl.
	defaultTTL = time.Hour
	// briefTTL is the seconds given to keys that were seen only once they had expired.
	briefTTL = 1
)

func (m *Model) addFamilies() {
	keyspace, rest, own := m.Source.Keyspace, &diagnose.Family{Pattern: AllKeys}, 0
	for i := range keyspace.Families {
		f := &keyspace.Families[i]
		if own < ownFamilies || own < mostFamilies && m.Wanted(f.Pattern) {
			m.addFamily(f)
			own++
			continue
		}
		rest.Keys, rest.Bytes, rest.NoTTLKeys, rest.NoTTLBytes = rest.Keys.Plus(f.Keys), rest.Bytes.Plus(f.Bytes), rest.NoTTLKeys.Plus(f.NoTTLKeys), rest.NoTTLBytes.Plus(f.NoTTLBytes)
		rest.TTL, rest.Idle, rest.Frequency, rest.Sizes = rest.TTL.Plus(f.TTL), rest.Idle.Plus(f.Idle), rest.Frequency.Plus(f.Frequency), rest.Sizes.Plus(f.Sizes)
		rest.Sampled, rest.LongestTTLMillis = rest.Sampled+f.Sampled, max(rest.LongestTTLMillis, f.LongestTTLMillis)
	}
	m.addFamily(rest)
	if keys, bytes := float64(keyspace.ExpiredKeys.Value.Value), float64(keyspace.ExpiredBytes.Value.Value); keys > 0 && bytes > 0 {
		m.add(&Group{Pattern: AllKeys, Keys: keys, Sizes: evenly(1, 1), Left: evenly(-1, -1), ShortestTTL: briefTTL, LongestTTL: briefTTL, closed: true}, bytes)
	}
	if keyspace.SizesGuessed {
		m.guessed("the sizes of keys, which the server would not give")
	} else {
		m.measured("the sizes and TTLs of %s", units.Plural(keyspace.Sampled, "key"))
	}
}

func (m *Model) add(g *Group, bytes float64) {
	if g.Keys >= 1 && bytes > 0 {
		g.KeyBytes, g.WrittenBytes = bytes/g.Keys, bytes/g.Keys
		m.Groups = append(m.Groups, g)
	}
}

// addFamily splits a family into its giants, its storms, and the rest with and without a TTL.
func (m *Model) addFamily(f *diagnose.Family) {
	persistent := Group{Pattern: f.Pattern, Family: f, Idle: fromHistogram(f.Idle), Frequency: fromHistogram(f.Frequency), closed: len(glob.Literals(f.Pattern)) == 1}
	volatile := persistent
	persistent.Keys, volatile.Keys = float64(f.NoTTLKeys.Value), float64(f.Keys.Value-f.NoTTLKeys.Value)
	persistentBytes, timedBytes := float64(f.NoTTLBytes.Value), float64(f.Bytes.Value-f.NoTTLBytes.Value)
	sizes, left := fromSizes(f.Sizes), secondsLeft(f)

	for _, key := range m.giantsOf(f) {
		m.addGiant(f, key)
		sizes = sizes.without(float64(key.Bytes), 1)
		if key.HasTTL() {
			volatile.Keys, timedBytes = volatile.Keys-1, timedBytes-float64(key.Bytes)
		} else {
			persistent.Keys, persistentBytes = persistent.Keys-1, persistentBytes-float64(key.Bytes)
		}
	}
	persistent.Sizes, volatile.Sizes = sizes.relative(), sizes.relative()
	m.add(&persistent, persistentBytes)
	if volatile.Keys < 1 {
		return
	}

	keyBytes := timedBytes / volatile.Keys
	volatile.ShortestTTL, volatile.LongestTTL = m.writtenTTL(left, volatile.Idle)
	for _, storm := range m.stormsOf(f) {
		due, wave := float64(storm.At*1000-m.Source.Taken.UnixMilli())/1000, volatile
		wave.Keys, wave.Left, wave.closed = min(float64(storm.KeysOf(f)), volatile.Keys), evenly(max(due, 0), max(due+1, 0)), true
		volatile.Keys -= wave.Keys
		m.add(&wave, wave.Keys*keyBytes)
		if rest := left.without(due, wave.Keys); len(rest) > 0 {
			left = rest
		}
	}
	volatile.Left = left
	m.add(&volatile, volatile.Keys*keyBytes)
}

func (m *Model) giantsOf(f *diagnose.Family) []*diagnose.Key {
	var giants []*diagnose.Key
	keyspace := m.Source.Keyspace
	least := max(giantShare*float64(keyspace.Bytes.Value), giantFactor*f.Sizes.Quantile(0.5))
	for i := range keyspace.Biggest {
		if key := &keyspace.Biggest[i]; float64(key.Bytes) >= least && keyspace.FamilyOf(key.Name) == f {
			giants = append(giants, key)
		}
	}
	return giants
}

func (m *Model) addGiant(f *diagnose.Family, key *diagnose.Key) {
	exactly := func(value diagnose.Maybe[int64]) Distribution {
		if !value.Known {
			return nil
		}
		return evenly(float64(value.Value), float64(value.Value))
	}
	g := &Group{Pattern: f.Pattern, Family: f, Giant: key, Keys: 1, Sizes: evenly(1, 1), Idle: exactly(key.IdleSeconds), Frequency: exactly(key.Frequency), closed: true}
	if key.HasTTL() {
		left := max(float64(key.TTLMillis), 1) / 1000
		g.Left, g.ShortestTTL, g.LongestTTL = evenly(left, left), left, left
	}
	m.add(g, float64(key.Bytes))
}

func (m *Model) stormsOf(f *diagnose.Family) []diagnose.Storm {
	return slices.DeleteFunc(slices.Clone(m.Source.Keyspace.Storms), func(s diagnose.Storm) bool {
		// The keys of a steady writer also share seconds, but evenly: a storm stands out from its neighbours.
		due := s.At - m.Source.Taken.Unix()
		width := max(due/4, 8)
		nearby := f.TTL.AtLeast(due-width).Keys - f.TTL.AtLeast(due+width).Keys
		own := s.KeysOf(f)
		return m.Source.Taken.IsZero() || own*width < 2*nearby || float64(own) < max(stormKeys, stormShare*float64(f.Keys.Value))
	})
}

// secondsLeft is the family's TTLs, with the last bucket cut down to the longest seen.
func secondsLeft(f *diagnose.Family) Distribution {
	longest := max(float64(f.LongestTTLMillis), 1) / 1000
	left := fromHistogram(f.TTL)
	if len(left) == 0 {
		return evenly(0, longest)
	}
	last := &left[len(left)-1]
	last.to = max(min(last.to, longest), last.from, 0.001)
	return left
}

// writtenTTL works out the range of TTLs that keys get, from the time that they have left. A steady
// writer with one TTL leaves that evenly spread, so a spread that leans low means shorter TTLs too.
func (m *Model) writtenTTL(left, idle Distribution) (shortest, longest float64) {
	longest = left.Highest()
	if usual := left.between(0, 0.98).Highest(); longest > 1.5*usual {
		left, longest = left.between(0, 0.98), usual
	}
	typical := 2 * left.mean()
	if len(idle) > 0 && m.Source.Counters.Hits.Known && m.Source.Counters.Hits.Value == 0 {
		// Where nothing is read, a key's idle time is its age.
		typical = min(typical, left.mean()+idle.mean())
	}
	const evenEnough = 0.88
	switch {
	case typical >= evenEnough*longest:
		return longest, longest
	case typical <= longest*2/3:
		return 0, 1.5 * typical
	}
	// Resident keys favour long TTLs: of those even over [a, L], their mean is 2(a²+aL+L²)/3(a+L).
	b, c := longest-1.5*typical, longest*(longest-1.5*typical)
	return (-b + math.Sqrt(b*b-4*c)) / 2, longest
}

// addUnseenKeys makes up two groups from the counts in INFO.
func (m *Model) addUnseenKeys() {
	e := m.Source
	keys, withTTL := e.KeyCounts()
	ledger := diagnose.NewLedger(e)
	bytes := float64(ledger.Bytes(diagnose.RowKeys) + ledger.Bytes(diagnose.RowUnexplained) + ledger.Bytes(diagnose.RowKeyTables))
	if !keys.Known {
		const typicalKeyBytes = 1000
		keys.Value = int64(bytes / typicalKeyBytes)
		m.guessed("the number of keys")
	}
	if !withTTL.Known {
		m.guessed("that no key has a TTL")
	}
	if keys.Value > 0 {
		m.guessed("that all keys are of one size, since none was looked at")
	}
	keyBytes := bytes / float64(max(keys.Value, 1))
	persistent := float64(keys.Value - withTTL.Value)
	m.add(&Group{Pattern: AllKeys, Keys: persistent, Sizes: evenly(1, 1)}, persistent*keyBytes)

	var left float64
	for _, db := range e.Databases.Value {
		left += float64(db.AvgTTLMillis.Value) / 1000 * float64(db.WithTTL.Value) / float64(max(withTTL.Value, 1))
	}
	if left <= 0 {
		left = defaultTTL.Seconds() / 2
	}
	// Keys that are evicted young have most of their TTL left.
	age := left
	if evicted, uptime := float64(e.Counters.Evicted.Value), float64(e.Process.UptimeSeconds.Value); evicted > 0 && uptime > 0 {
		age = min(age, float64(withTTL.Value)/2*uptime/(evicted+float64(e.Counters.Expired.Value+withTTL.Value)))
	}
	volatile := &Group{Pattern: AllKeys, Keys: float64(withTTL.Value), Sizes: evenly(1, 1), Left: evenly(left-age, left+age), Idle: evenly(0, 2*age), ShortestTTL: left + age, LongestTTL: left + age}
	if m.add(volatile, volatile.Keys*keyBytes); volatile.Keys > 0 {
		m.guessed("a TTL of %s for the keys that have one", units.Seconds(volatile.LongestTTL))
	}
}

// fitToUsedMemory shrinks an estimate that overshot, which would leave memory below zero once the
// keys were gone.
func (m *Model) fitToUsedMemory() {
	room, bytes := float64(m.Used()-m.Source.Memory.Startup.Value), sum(m.Groups, (*Group).bytes)
	if room > 0 && bytes > room {
		for _, g := range m.Groups {
			g.KeyBytes *= room / bytes
		}
	}
}
