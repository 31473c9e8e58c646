package live

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

const (
	// The first draw is the largest, as only its keys can be followed for the whole watch. Later ones keep
	// the short reuse times up to date, at intervals that lengthen from firstDrawInterval seconds.
	firstDraw, laterDraw                   = 3000, 500
	firstDrawInterval, longestDrawInterval = 15, 300
	// memorySeconds is the time in which what was seen comes to count for 1/e.
	memorySeconds = 86400
	mostTables    = 24
)

// draw adds members. evictions is the server's rate of them.
func (p *Panel) draw(ctx context.Context, c *conn.Conn, e *diagnose.Evidence, evictions float64) error {
	wanted := laterDraw
	if len(p.members) == 0 && (p.followed == 0 || p.drawn < p.primed) {
		wanted = firstDraw
	}
	p.forget()
	// Whatever fails or is refused is not soon tried again.
	p.drawn, p.nextDraw = p.now, p.now+longestDrawInterval
	drawn, err := p.drawNames(ctx, c, e, wanted)
	if err == nil {
		drawn, err = p.measure(ctx, c, e, drawn)
	}
	if err != nil || len(drawn) == 0 {
		return err
	}
	p.nextDraw = p.now + min(max((p.now-p.primed)/4, firstDrawInterval), longestDrawInterval)
	p.enrol(drawn, e, p.leastStay(drawn, e, evictions))
	return nil
}

// drawNames takes names from each database in proportion. SCAN's order is that of a hash, and so is fair.
func (p *Panel) drawNames(ctx context.Context, c *conn.Conn, e *diagnose.Evidence, wanted int) (drawn []*member, err error) {
	const longestName = 1024
	keys, _ := e.KeyCounts()
	pace := pacer{full: p.full}
	for _, db := range e.Databases.Value {
		seen := map[string]bool{}
		share := min(int64(wanted)*db.Keys/max(keys.Value, 1), db.Keys)
		for asked, wrapped := int64(0), false; asked < share; {
			count := min(int64(pace.sizeAlone(keysPerPoll)), share-asked)
			scan := redis.NewScanCmd(ctx, nil, "SCAN", p.cursors[db.Index], "COUNT", count)
			if err := p.send(ctx, c, db.Index, scan); err != nil {
				return nil, err
			}
			if scan.Err() != nil {
				break
			}
			var names []string
			names, p.cursors[db.Index] = scan.Val()
			pace.noteNames(names)
			// The end of the table can hold few names or none, and the draw goes on from its start.
			if p.cursors[db.Index] == 0 && !wrapped {
				count, wrapped = 0, true
			}
			asked += max(count, int64(len(names)))
			for _, name := range names {
				if !seen[name] && len(name) <= longestName {
					seen[name], drawn = true, append(drawn, &member{name: name, db: db.Index, expires: math.Inf(1)})
				}
			}
		}
	}
	return drawn, nil
}

// measure asks each key's size, use and TTL, and returns the keys that answered.
func (p *Panel) measure(ctx context.Context, c *conn.Conn, e *diagnose.Evidence, drawn []*member) ([]*member, error) {
	ask := func(command []any, of func(*member) bool, store func(*member, int64)) error {
		asked := slices.DeleteFunc(slices.Clone(drawn), func(m *member) bool { return m.done || !of(m) })
		return p.ask(ctx, c, asked, command, func(m *member, number int64, found bool) {
			if m.done = !found; found {
				store(m, number)
			}
		})
	}
	all := func(*member) bool { return true }
	if err := ask([]any{"MEMORY", "USAGE"}, all, func(m *member, bytes int64) { m.bytes = float64(bytes) }); err != nil {
		return nil, err
	}
	if err := ask(p.useCommand(), all, func(m *member, use int64) { m.use, m.phase = use, p.phase }); err != nil {
		return nil, err
	}
	// Keys that hold the same small integer can share an object, and with it an idle time.
	model := memmodel.New(e.Source.Release(), memmodel.Options{})
	mayBeShared := func(m *member) bool {
		return model.SharesIntegers() && m.bytes <= model.Key(int64(len(m.name)), false).Usage+8
	}
	if err := ask([]any{"OBJECT", "REFCOUNT"}, mayBeShared, func(m *member, count int64) { m.done = count > 1 }); err != nil {
		return nil, err
	}
	mayExpire := func(m *member) bool {
		return slices.ContainsFunc(e.Databases.Value, func(db diagnose.Database) bool { return db.Index == m.db && db.WithTTL.Or(1) > 0 })
	}
	err := ask([]any{"PTTL"}, mayExpire, func(m *member, millis int64) {
		if millis >= 0 {
			m.expires = p.now + float64(millis)/1000
		}
	})
	return slices.DeleteFunc(drawn, func(m *member) bool { return m.done }), err
}

// leastStay is about the seconds for which nearly every new key escapes eviction.
func (p *Panel) leastStay(drawn []*member, e *diagnose.Evidence, evictions float64) float64 {
	// Where the victim is as good as random, new keys go as soon as old ones.
	const byChance = 8
	policy := e.Settings.Policy.Value
	keys, withTTL := e.KeyCounts()
	if policy.Volatile() {
		keys = withTTL
	}
	var uses []int64
	for _, m := range drawn {
		if !policy.Volatile() || !math.IsInf(m.expires, 1) {
			uses = append(uses, m.use)
		}
	}
	slices.Sort(uses)
	atRisk := float64(keys.Value)
	switch {
	case !p.full || e.Counters.Evicted.Value == 0 || len(uses) == 0:
		return math.Inf(1)
	case strings.HasSuffix(string(policy), "-lru"):
		return float64(uses[len(uses)*19/20]) / 2
	case p.byCounter:
		lowest, _ := slices.BinarySearch(uses, uses[len(uses)/20]+1)
		atRisk *= float64(lowest) / float64(len(uses))
	}
	// A moment can have no evictions at all.
	return atRisk / max(evictions, float64(e.Counters.Evicted.Value)/float64(max(e.Process.UptimeSeconds.Value, 1))) / byChance
}

// enrol sorts the keys into families, and makes members of those whose next use can be seen.
func (p *Panel) enrol(drawn []*member, e *diagnose.Evidence, stay float64) {
	census := diagnose.NewCensus(p.options.Patterns...)
	for _, m := range drawn {
		key := diagnose.Key{Type: "string", Bytes: int64(m.bytes)}
		if !math.IsInf(m.expires, 1) {
			key.ExpireAt, key.TTLMillis = diagnose.Known[int64](0), int64((m.expires-p.now)*1000)
		}
		census.Add([]byte(m.name), &key, 1)
	}
	keyspace := census.Keyspace()
	keyspace.Families = keyspace.Families[:min(len(keyspace.Families), 4*mostTables)]
	trusted, _ := e.TrustedIdle()
	for _, m := range drawn {
		family := keyspace.FamilyOf(diagnose.Name(m.name))
		if family == nil || p.tables[family.Pattern] == nil && !p.admit(family, keyspace) {
			continue
		}
		m.table, m.stay, m.luck = p.tables[family.Pattern], max(stay, 1), p.random.Float64()
		m.joined, m.polled, m.lastUse, m.blindAt = p.now, p.now, p.now, p.blind
		if family.LongestTTLMillis > 0 {
			m.stay = max(min(m.stay, float64(family.LongestTTLMillis)/4000), 1)
		}
		if p.byCounter && m.use > newCounter {
			continue
		}
		if !p.byCounter {
			m.lastUse, m.young = p.now-p.age(m.use, m.phase), m.use < youngest
		}
		m.table.find(p.now-m.lastUse, m.bytes)
		// A longer idle time is from before the server recorded reads.
		if p.byCounter || float64(m.use) < max(float64(trusted), p.now-p.primed) {
			p.schedule(m)
			p.members = append(p.members, *m)
		}
	}
	p.thin()
}

// admit gives a family a table, if there is room or it is one of the largest.
func (p *Panel) admit(family *diagnose.Family, keyspace *diagnose.Keyspace) bool {
	const leastKeys = 10
	largest := keyspace.Families[min(len(keyspace.Families), mostTables/2)-1].Bytes.Value
	if family.Keys.Value < leastKeys || len(p.tables) >= mostTables || len(p.tables) >= mostTables/2 && family.Bytes.Value < largest {
		return false
	}
	p.tables[family.Pattern] = &lifeTable{}
	return true
}

// forget lets old figures fade, and drops the tables of families that have all but gone.
func (p *Panel) forget() {
	const leastShare = 0.002
	factor, found, all := math.Exp((p.drawn-p.now)/memorySeconds), map[string]float64{}, 0.0
	for pattern, table := range p.tables {
		found[pattern] = table.fade(factor)
		all += found[pattern]
	}
	maps.DeleteFunc(p.tables, func(pattern string, _ *lifeTable) bool {
		return len(found) >= mostTables && found[pattern] < leastShare*all
	})
}
