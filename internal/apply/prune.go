package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// pruning removes from collections the members whose key is gone.
type pruning struct{ *plan.Change }

// keyOf returns the key that a member of the collection names, if it names one.
func (x pruning) keyOf(collection, member string) (key string, names bool) {
	const javaHeader, javaLength = "\xac\xed\x00\x05t", 2
	switch x.Link.Wrapping {
	case diagnose.JSONString:
		if len(member) < 3 || member[0] != '"' || strings.IndexAny(member[1:], `"\`) != len(member)-2 || member[len(member)-1] != '"' {
			return "", false
		}
		member = member[1 : len(member)-1]
	case diagnose.JavaString:
		if !strings.HasPrefix(member, javaHeader) || len(member) <= len(javaHeader)+javaLength {
			return "", false
		}
		member = member[len(javaHeader)+javaLength:]
	}
	parts := strings.SplitAfter(collection+":", ":")
	if x.Link.Shared >= len(parts) {
		return "", false
	}
	key = strings.Join(parts[:x.Link.Shared], "") + string(x.Link.Prefix) + member + string(x.Link.Suffix)
	return key, glob.Match(x.Link.Keys, key)
}

// pick sizes the collections, which is the most that the journal can take of them.
func (x pruning) pick(ctx context.Context, p place, keys []string) ([]entry, error) {
	entries, err := sizes(ctx, p, keys)
	for i := range entries {
		// Each member is journaled with its collection's name.
		entries[i].Bytes *= 3
	}
	return entries, err
}

func (x pruning) needs(p place, key string) [][]any {
	own := map[string][][]any{
		"set":  {{"SREM", key, ""}, {"SADD", key, ""}},
		"zset": {{"ZSCORE", key, ""}, {"ZREM", key, ""}, {"ZADD", key, 0, ""}},
		"hash": {{"HGET", key, ""}, {"HDEL", key, ""}, {"HSETNX", key, "", ""}},
	}[x.Type]
	listed := strings.Join(glob.Literals(x.Link.Keys), "0")
	return slices.Concat(p.scriptNeeds(key), own, [][]any{
		copiers[x.Type].readWords(key, 0, 1), {"MEMORY", "USAGE", key}, {"PEXPIREAT", key, int64(1) << 50}, {"EXISTS", listed}, {"EVALSHA", pruneScript.sum, 1, listed},
	})
}

func (x pruning) apply(ctx context.Context, w *work, keys []string) error {
	const mostBytes = 2 << 20
	expiries := each(keys, func(key string) *call { return expireScript.on(key) })
	if err := w.send(ctx, "expiry", expiries...); err != nil {
		return err
	}
	c := copiers[x.Type]
	var gathered []entry
	var bytes int
	for _, collection := range expiries {
		var holder *node
		for cursor, more := uint64(0), true; more; {
			count := min(w.pace.size("members"), int(w.owner(collection.key).replyRoom()>>8))
			page := &call{key: collection.key, words: c.readWords(collection.key, cursor, count), items: count, tolerated: "WRONGTYPE"}
			if err := w.send(ctx, "members", page); err != nil {
				return err
			}
			items, next := c.pieceOf(page.Val(), 0)
			// A cursor means nothing on another node.
			if cursor, more = next, next != 0; holder != nil && page.node != holder {
				cursor, more = 0, true
			}
			holder = page.node
			for element := range slices.Chunk(items, c.width) {
				e := entry{Key: collection.key, Form: member, Expiry: max(collection.number(), noTTL), Data: append([]string{x.Type}, append(element, "")[:2]...)}
				if _, names := x.keyOf(e.Key, element[0]); names {
					gathered, bytes = append(gathered, e), bytes+dataBytes(&e)
				}
				if w.enough(gathered) || bytes > mostBytes {
					if err := x.remove(ctx, w, gathered); err != nil {
						return err
					}
					gathered, bytes = nil, 0
				}
			}
		}
	}
	return x.remove(ctx, w, gathered)
}

// remove takes out those of the members whose key is gone, now and again when it comes to each.
func (x pruning) remove(ctx context.Context, w *work, members []entry) error {
	looks := each(members, func(e entry) *call {
		key, _ := x.keyOf(e.Key, e.Data[1])
		return command("EXISTS", key)
	})
	if err := w.send(ctx, "look", looks...); err != nil {
		return err
	}
	var dead []entry
	for i, look := range looks {
		if look.number() == 0 {
			dead = append(dead, members[i])
		}
	}
	if err := w.awaitHealth(ctx, w.ownersOf(keysOf(members))...); err != nil {
		return err
	}
	return w.commit(ctx, "prune", dead, func(e entry) *call {
		key, _ := x.keyOf(e.Key, e.Data[1])
		if w.sameSlot(e.Key, key) {
			return pruneScript.onAll([]string{e.Key, key}, x.Type, e.Data[1], e.Data[2])
		}
		// The server fails the script if it does not hold that key's slot.
		return pruneScript.on(e.Key, x.Type, e.Data[1], e.Data[2], key)
	})
}
