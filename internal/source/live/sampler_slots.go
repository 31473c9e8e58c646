package live

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/cluster"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

// countSlots counts the keys by slot in a cluster node's first database, and in any other that is to be sampled.
func (s *inspection) countSlots(ctx context.Context) error {
	if !s.evidence.Source.Cluster || !s.isOneProcess() {
		return nil
	}
	for _, db := range s.databases {
		if db.index != 0 && db.keys <= 2*leastPerDatabase {
			continue
		}
		entered, err := s.enter(ctx, db)
		if entered {
			db.slots, err = s.keysBySlot(ctx)
		}
		if err != nil {
			return err
		}
		// The counts are of no use unless they are this database's.
		var counted int64
		for _, slot := range db.slots {
			counted += slot.Keys
		}
		if len(s.databases) > 1 && max(counted-db.keys, db.keys-counted) > db.keys/20 {
			db.slots = nil
		}
	}
	return nil
}

// keysBySlot returns the slots that hold keys, in order; nil when the server will not tell.
func (l *keyReader) keysBySlot(ctx context.Context) ([]diagnose.Slot, error) {
	if _, allowed, err := l.try(ctx, "CLUSTER", "COUNTKEYSINSLOT", 0); !allowed {
		return nil, err
	}
	slots, err := l.servedSlots(ctx)
	if err != nil {
		return nil, err
	}
	var counted []diagnose.Slot
	for batch := range slices.Chunk(slots, l.pace.keysAtOnce(1)) {
		cmds := make([]redis.Cmder, len(batch))
		for i, slot := range batch {
			cmds[i] = redis.NewIntCmd(ctx, "CLUSTER", "COUNTKEYSINSLOT", slot)
		}
		if err := l.exchange(ctx, cmds...); err != nil {
			return nil, err
		}
		for i, cmd := range cmds {
			if keys := cmd.(*redis.IntCmd).Val(); keys > 0 {
				counted = append(counted, diagnose.Slot{Slot: batch[i], Keys: keys})
			}
		}
	}
	return counted, nil
}

func (l *keyReader) servedSlots(ctx context.Context) ([]int, error) {
	reply, _, err := l.try(ctx, "CLUSTER", "NODES")
	if err != nil {
		return nil, err
	}
	nodes, _ := reply.Text()
	return ownSlots(nodes), nil
}

// ownSlots reads from CLUSTER NODES the slots that this node, or its primary, serves. In any doubt,
// as while slots move, it returns them all.
func ownSlots(nodes string) []int {
	view, _ := cluster.Parse(nodes)
	if own := view.OwnShard(); own != nil && len(own.Slots) > 0 && len(own.Moving) == 0 {
		return own.Slots
	}
	all := make([]int, keyslot.Count)
	for slot := range all {
		all[slot] = slot
	}
	return all
}

func fullestSlots(slots []diagnose.Slot) []diagnose.Slot {
	const kept = 32
	slots = slices.Clone(slots)
	slices.SortStableFunc(slots, func(a, b diagnose.Slot) int { return cmp.Compare(b.Keys, a.Keys) })
	return slices.Clone(slots[:min(len(slots), kept)])
}

// With a table for each slot, a cursor is the table's own cursor above slotBits bits of slot.
const slotBits = 14

// slotSampler samples a cluster node that has a table for each slot. A plain SCAN would give a slot
// of a million keys no more weight than one of ten, so each slot gets a quota in proportion to its keys.
type slotSampler struct {
	*keyReader
	db     *database
	random *rand.Rand
	slots  []diagnose.Slot
	// starts holds the number of keys in the slots before each, and then the total.
	starts  []int64
	cursors map[int]uint64
	// busy holds the slots whose cursor is in a page that has not been answered.
	busy map[int]bool
	// drawn is the share that each stratum has been asked for so far, and waiting what it has yet to give of that.
	drawn   [strataCount]float64
	waiting [strataCount][]quota
	// asked holds the quotas whose pages have not been answered.
	asked [strataCount][]quota
}

func newSlotSampler(l *keyReader, db *database, slots []diagnose.Slot, random *rand.Rand) *slotSampler {
	f := &slotSampler{keyReader: l, db: db, random: random, slots: slots, starts: []int64{0}, cursors: map[int]uint64{}, busy: map[int]bool{}}
	for i, slot := range slots {
		f.starts = append(f.starts, f.starts[i]+slot.Keys)
	}
	return f
}

// quota is a number of keys to draw from one slot.
type quota struct {
	slot, keys int
	// restarted is set once the slot's end was reached, so that the rest comes from its start.
	restarted bool
}

func (f *slotSampler) perStratum() float64 { return float64(f.starts[len(f.slots)]) / strataCount }

func (f *slotSampler) next(i int, share float64) []*page {
	if len(f.waiting[i]) == 0 && share > f.drawn[i] {
		f.waiting[i], f.drawn[i] = f.quotas(float64(i)*f.perStratum(), f.perStratum(), share-f.drawn[i]), share
	}
	pages := f.nextPages(f.waiting[i])
	f.asked[i], f.waiting[i] = append(f.asked[i], f.waiting[i][:len(pages)]...), f.waiting[i][len(pages):]
	return pages
}

func (f *slotSampler) take(i int, s *scan) (names []string, works bool) {
	var returned int
	for at, p := range s.pages {
		if p.refused {
			return nil, false
		}
		delete(f.busy, f.asked[i][at].slot)
		taken, rest := f.fill(f.asked[i][at], p)
		if names, returned = append(names, taken...), returned+len(p.names); rest.keys > 0 {
			f.waiting[i] = append(f.waiting[i], rest)
		}
	}
	f.asked[i] = f.asked[i][len(s.pages):]
	f.db.strata[i].add(float64(returned+int(s.expired.Keys))/f.perStratum(), returned, s.expired.Keys, s.expired.Bytes)
	return names, true
}

// quotas lines up the keys by slot, and picks evenly spaced ones from a stretch of that line.
func (f *slotSampler) quotas(from, length, share float64) []quota {
	var quotas []quota
	for at := f.random.Float64() / share; at < length; at += 1 / share {
		after, _ := slices.BinarySearch(f.starts, int64(from+at)+1)
		slot := f.slots[min(after, len(f.slots))-1].Slot
		if len(quotas) == 0 || quotas[len(quotas)-1].slot != slot {
			quotas = append(quotas, quota{slot: slot})
		}
		quotas[len(quotas)-1].keys++
	}
	return quotas
}

// nextPages makes a page for as many of the first quotas as fit one batch.
func (f *slotSampler) nextPages(waiting []quota) []*page {
	// A SCAN costs about as much as this many names, and returns a few more than it was asked for.
	const overhead = 5
	var pages []*page
	left := f.pace.size(namesPerScan)
	if len(waiting) == 1 && 8*f.keysIn(waiting[0].slot) > f.starts[len(f.slots)] {
		left = f.pace.namesPerLoneScan()
	}
	for left > 0 && len(pages) < len(waiting) && !f.busy[waiting[len(pages)].slot] {
		q := waiting[len(pages)]
		f.busy[q.slot] = true
		cursor, begun := f.cursors[q.slot]
		if !begun {
			cursor = uint64(f.random.Uint32())<<slotBits | uint64(q.slot)
		}
		pages = append(pages, &page{cursor: cursor, count: min(q.keys, left)})
		left -= q.keys + overhead
	}
	return pages
}

func (f *slotSampler) keysIn(slot int) int64 {
	i, _ := slices.BinarySearchFunc(f.slots, slot, func(s diagnose.Slot, slot int) int { return s.Slot - slot })
	return f.slots[i].Keys
}

// fill returns the page's names for the quota, and what is left of it. SCAN runs on into later slots.
func (f *slotSampler) fill(q quota, p *page) (names []string, rest quota) {
	for _, name := range p.names {
		if len(names) < p.count && keyslot.Of(name) == q.slot && f.db.byName[name] == nil {
			names = append(names, name)
		}
	}
	if p.next != 0 && int(p.next%keyslot.Count) == q.slot {
		// Expired keys use up the quota too, as it was reckoned with them.
		f.cursors[q.slot] = p.next
		q.keys -= p.count - max(min(len(p.names), p.count)-len(names), 0)
		return names, q
	}
	f.cursors[q.slot] = uint64(q.slot)
	if q.restarted {
		return names, quota{}
	}
	return names, quota{q.slot, q.keys - len(names), true}
}
