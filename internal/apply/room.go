package apply

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

var errNoRoom = errors.New("there is no room under maxmemory")

// replyRoom is the most that one burst should carry. A server's buffers count against its limit.
func (n *node) replyRoom() int64 {
	const least, most = 16 << 10, 256 << 10
	if room, limited := n.room(); limited {
		return min(max(room/4, least), most)
	}
	return most
}

// bystanders counts the keys that the plan does not name, and those of them that have a TTL.
type bystanders struct {
	Keys    int64 `json:"keys"`
	WithTTL int64 `json:"with_ttl"`
}

// ttlCost is the most that so many new TTLs can take: a little for each, and a new table if they fill the present one.
func ttlCost(have, more int64) int64 {
	const each, eachInTable, buffers = 96, 20, 32 << 10
	cost := more*each + buffers
	for size := int64(1024); size <= have+more; size *= 2 {
		// Redis grows a table when it is full, or under its limit at 1.618 times that; Valkey has seven keys in a bucket.
		for _, full := range []int64{size, size * 1618 / 1000, size / 4 * 7} {
			if have <= full && full <= have+more {
				return cost + full*eachInTable
			}
		}
	}
	return cost
}

// roomForTTLs fails if giving the keys a TTL could make a server refuse writes, or evict keys that the plan does not name.
func (w *work) roomForTTLs(keys []string) error {
	// The server keeps the script, and statistics for each command that is new to it.
	const firstUse = 128 << 10
	for _, n := range w.ownersOf(keys) {
		room, limited := n.room()
		cost := ttlCost(n.database(w.db).Int("expires"), int64(len(keys)))
		if !n.loaded[expireScript] {
			cost += firstUse
		}
		if harm := w.harmOfTTLs(n, w.journal); limited && cost > room && harm != "" {
			return fmt.Errorf("%s: %w: %s is left and the next TTLs can take %s, so %s; %s",
				n.target, errNoRoom, units.Bytes(max(room, 0)), units.Bytes(cost), harm, wayToRoom(n, max(cost, w.costOfTTLs(n, w.journal))))
		}
	}
	return nil
}

// harmOfTTLs says what passing the limit would do that neither the plan nor the user has allowed for.
func (r *run) harmOfTTLs(n *node, j *journal) string {
	others, policy := j.start.Bystanders, n.policy()
	// A plan that chooses the policy or the limit names all that can be evicted.
	namesAll := len(r.plan.Loses) > 0 && r.sets(policySetting)
	switch {
	case r.PastLimit, policy.AllKeys() && (others.Keys <= 0 || namesAll), policy.Volatile() && (others.WithTTL <= 0 || namesAll):
		return ""
	case policy != diagnose.NoEviction:
		return string(policy) + " would evict keys that the plan does not name"
	case j.start.Refusing:
		return ""
	}
	return "writes would be refused"
}

func (r *run) sets(setting string) bool {
	return slices.ContainsFunc(r.plan.Changes, func(c plan.Change) bool { return c.Setting == setting })
}

// costOfTTLs is about the most that one primary needs for all the new TTLs that are left to give.
func (r *run) costOfTTLs(n *node, j *journal) int64 {
	const each, eachInTable, buffers = 32, 32, 256 << 10
	var more int64
	for _, t := range r.states(j) {
		if t.Change.Kind == diagnose.AddTTL {
			more += t.Keys - t.Done
		}
	}
	if more == 0 {
		return 0
	}
	keys, have := n.keyCounts()
	more = min(more, keys-have)
	return more*each + (have+more)*eachInTable + buffers
}

// wayToRoom says how to go on where so many more bytes do not fit.
func wayToRoom(n *node, bytes int64) string {
	raise := fmt.Sprintf("CONFIG SET maxmemory %dmb", (n.used()+bytes)>>20+1)
	if n.policy() != diagnose.NoEviction && n.info.Int("evicted_keys") > 0 {
		return fmt.Sprintf("it evicts already, and new writes take any room that you add: give --past-limit, to evict up to about %s more, or else run %s first", units.Bytes(bytes), raise)
	}
	return "run " + raise + " first, or accept that with --past-limit"
}

// roomWarnings names the primaries on which the TTLs may have to stop.
func (r *run) roomWarnings(j *journal) (warnings []string) {
	for _, n := range r.primaries() {
		room, limited := n.room()
		cost, harm := r.costOfTTLs(n, j), r.harmOfTTLs(n, j)
		if limited && cost > max(room, 0) && harm != "" && !r.sets(limitSetting) && !r.sets(policySetting) {
			warnings = append(warnings, fmt.Sprintf("%s has %s left and the TTLs can take %s, so this may stop where %s; %s",
				n.target, units.Bytes(max(room, 0)), units.Bytes(cost), harm, wayToRoom(n, cost)))
		}
	}
	return warnings
}

// roomToRestore fails if so many more bytes could take the server over its limit.
func (r *run) roomToRestore(n *node, bytes int64) error {
	if room, limited := n.room(); !limited || bytes <= room || r.PastLimit {
		return nil
	}
	harm := "other keys would be evicted"
	if n.policy() == diagnose.NoEviction {
		harm = "writes would be refused"
	}
	return noRoom(n, "the next keys take "+units.Bytes(bytes), harm)
}

func noRoom(n *node, need, harm string) error {
	room, _ := n.room()
	return fmt.Errorf("%s: %w: %s is left and %s, so %s; raise maxmemory, or accept that with --past-limit", n.target, errNoRoom, units.Bytes(max(room, 0)), need, harm)
}

func (g *group) ownersOf(keys []string) (owners []*node) {
	if g.slots == nil {
		return g.primaries
	}
	for _, key := range keys {
		if n := g.owner(key); !slices.Contains(owners, n) {
			owners = append(owners, n)
		}
	}
	return owners
}

// checkDisk fails unless the journal's disk has the bytes, and a reserve for whatever else writes there.
func checkDisk(folder string, bytes int64) error {
	const reserve = 32 << 20
	free, err := freeBytes(folder)
	if err != nil {
		return fmt.Errorf("cannot tell how much room %s has for the journal: %w; choose another place with --journal", folder, err)
	}
	if free < bytes+reserve {
		return fmt.Errorf("the journal can take %s and must leave %s, but its disk has %s free; put it elsewhere with --journal, or give --no-backup",
			units.Bytes(bytes), units.Bytes(reserve), units.Bytes(free))
	}
	return nil
}
