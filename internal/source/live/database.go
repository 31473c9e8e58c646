package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
)

// database is one numbered database, and what is known of its keys so far.
type database struct {
	index int
	// keys counts the resident keys, expired ones included, when the counters were read.
	keys   int64
	hasTTL bool
	tableShares
	// refused is set when the database cannot be selected or scanned.
	refused bool

	// slots is nil unless the keys were counted by cluster slot.
	slots   []diagnose.Slot
	sampler sampler
	records []*record
	byName  map[string]*record
	// hidden counts the sampled keys that an ACL or a slot move kept from being measured.
	hidden int64

	// reclaimed tallies the expired keys that our SCANs deleted.
	reclaimed diagnose.Tally
	// strata are equal parts of the database, each with the piece that was sampled.
	strata []stratum
	// lastWalk is the walk that came furthest.
	lastWalk walk
	// allSized is set once no large key can have been missed, and allMeasured once no key at all was.
	allSized, allMeasured bool
}

// listDatabases lists those that hold keys, smallest first: what those leave of a budget goes to the large.
func (l *keyReader) listDatabases(ctx context.Context) error {
	listed, known := l.evidence.Databases.Get()
	if !known {
		reply, _, err := l.try(ctx, "DBSIZE")
		if err != nil {
			return err
		}
		keys, isCount := reply.Val().(int64)
		if !isCount {
			l.can.noKeys = "neither INFO nor DBSIZE gives the number of keys"
		}
		listed = []diagnose.Database{{Keys: keys}}
	}
	served := keyslot.Count
	if l.model.TablesPerSlot() {
		var err error
		if l.served, err = l.servedSlots(ctx); err != nil {
			return err
		}
		served = len(l.served)
	}
	for _, line := range listed {
		if line.Keys > 0 {
			l.databases = append(l.databases, &database{
				index: line.Index, keys: line.Keys, hasTTL: line.WithTTL.Or(1) > 0,
				tableShares: l.shareTables(line, int64(served)), byName: map[string]*record{},
			})
		}
	}
	slices.SortStableFunc(l.databases, func(a, b *database) int { return cmp.Compare(a.keys, b.keys) })
	return nil
}

// tableShares are one key's parts of the key and TTL tables.
type tableShares struct {
	perKey, perTTL float64
	// buckets is the part of both that stays allocated when the key goes.
	buckets float64
}

// shareTables prefers the server's own figures to the model's, since a table stays large after
// deletions, is held twice while it grows, and puts off growing near maxmemory.
func (l *keyReader) shareTables(db diagnose.Database, servedSlots int64) tableShares {
	// More than this is a table about to shrink, which is no key's doing.
	const most = 256
	r := l.evidence.Source.Release()
	if r.Server == release.Dragonfly {
		keys, _ := l.evidence.KeyCounts()
		return tableShares{perKey: min(float64(l.fields.Int("table_used_memory"))/float64(max(keys.Value, 1)), most)}
	}
	// MEMORY STATS counts a fixed part for each key in with the buckets.
	measured := func(fixedPerKey, fixedPerTTL float64) tableShares {
		share := func(table string, keys int64, fixed float64) float64 {
			bytes := l.fields.Int(fmt.Sprintf("db.%d.overhead.hashtable.%s", db.Index, table))
			return min(max(float64(bytes)/float64(max(keys, 1))-fixed, 0), most)
		}
		perKey, perTTL := share("main", db.Keys, fixedPerKey), share("expires", db.WithTTL.Value, fixedPerTTL)
		return tableShares{perKey, perTTL, perKey + perTTL}
	}
	// The model spreads keys over every slot. A shard's lie in fewer, and so share each slot's table among more.
	perKey, perTTL := l.model.Shares(db.Keys*keyslot.Count/servedSlots, db.WithTTL.Value*keyslot.Count/servedSlots)
	switch {
	case !l.evidence.Memory.KeyTables.Known || r.Server == release.KeyDB || r.IsValkey() && r.AtLeast(8, 0) && r.Before(8, 1):
		return tableShares{perKey, perTTL, perKey + perTTL}
	case r.IsValkey() && r.AtLeast(8, 1):
		return measured(16, 0)
	case r.AtLeast(8, 2):
		// Here the model's shares also hold the entries of keys that collide.
		shares := measured(32, 16)
		return tableShares{max(shares.perKey, perKey), max(shares.perTTL, perTTL), shares.buckets}
	}
	return measured(40, 24)
}

// enter selects the database, and reports whether its keys can be looked at.
func (l *keyReader) enter(ctx context.Context, db *database) (bool, error) {
	if db.refused {
		return false, nil
	}
	l.untimed = !db.hasTTL
	err := l.conn.Select(ctx, db.index)
	if db.refused = conn.ClassOf(err) == conn.Refused; db.refused {
		return false, nil
	}
	return err == nil, err
}

// keep adds a measured key, unless it is there already.
func (db *database) keep(r *record) {
	if db.byName[r.name] == nil {
		db.byName[r.name] = r
		db.records = append(db.records, r)
	}
}

// markCertain marks the keys that were measured before as certain, and returns the names of the others.
func (db *database) markCertain(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		known := db.byName[name]
		if known != nil {
			known.certain = true
		}
		return known != nil
	})
}

func (l *keyReader) sumOver(figure func(*database) int64) (sum int64) {
	for _, db := range l.databases {
		sum += figure(db)
	}
	return sum
}

func (l *keyReader) totalKeys() int64 {
	return l.sumOver(func(db *database) int64 { return db.keys })
}
