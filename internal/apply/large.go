package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

// copier is how one type is read and written a piece at a time, since DUMP would hold up the server.
type copier struct {
	read, write string
	// width is how many strings make an element. ordered types are read by place, and the others by SCAN.
	width   int
	ordered bool
}

var copiers = map[string]copier{
	"string": {"GETRANGE", "APPEND", 1, true},
	"list":   {"LRANGE", "RPUSH", 1, true},
	"set":    {"SSCAN", "SADD", 1, false},
	"hash":   {"HSCAN", "HSET", 2, false},
	"zset":   {"ZSCAN", "ZADD", 2, false},
}

func (c copier) readWords(key string, at uint64, count int) []any {
	if c.ordered {
		return []any{c.read, key, at, at + uint64(count) - 1}
	}
	return []any{c.read, key, at, "COUNT", count}
}

// pieceOf reads the reply to readWords. next is 0 at the end.
func (c copier) pieceOf(reply any, at uint64) (items []string, next uint64) {
	list, _ := reply.([]any)
	if text, isString := reply.(string); isString && text != "" {
		return []string{text}, at + uint64(len(text))
	}
	if !c.ordered && len(list) == 2 {
		next, _ = strconv.ParseUint(fmt.Sprint(list[0]), 10, 64)
		list, _ = list[1].([]any)
	} else if len(list) > 0 {
		next = at + uint64(len(list))
	}
	for _, item := range list {
		text, _ := item.(string)
		items = append(items, text)
	}
	return items, next
}

// largeNeeds is what saving and restoring a large key of the type can send, beyond what any key needs.
func (p place) largeNeeds(key, kind string) [][]any {
	c, draft := copiers[kind], p.draftOf(key)
	write := []any{c.write, draft, 0, 0}[:2+c.width]
	// Inside MULTI, WATCH is refused only after its permission is checked.
	return [][]any{c.readWords(key, 0, 1), write, {"WATCH", key}, {"UNWATCH"}, {"EXISTS", key}, {"UNLINK", draft}, {"PEXPIREAT", draft, int64(1) << 50}, {"PERSIST", key}, {"RENAMENX", draft, key}}
}

// deleteLarge saves a key piece by piece under WATCH, and deletes it if nothing has changed it meanwhile.
func (d deletion) deleteLarge(ctx context.Context, w *work, e *entry) error {
	n := w.owner(e.Key)
	if err := cmp.Or(checkDisk(filepath.Dir(w.Journal), 2*e.Bytes), n.use(w.db)); err != nil {
		return err
	}
	if err := n.do("WATCH", e.Key).Err(); err != nil {
		return err
	}
	defer n.do("UNWATCH")
	about := d.call(w.place, e.Key, deleteCall{mode: "describe", idle: d.idleFor(w, e.Key)})
	if err := w.send(ctx, "describe", about); err != nil || !e.fill(about, copied) {
		return err
	}
	if _, can := copiers[e.Data[0]]; !can {
		return nil
	}
	if err := w.copyOut(ctx, n, e); err != nil || !w.isAsBefore(e) {
		return err
	}
	if err := w.announce([]entry{*e}); err != nil {
		return err
	}
	n.wrote = true
	deleted, err := n.ifUnchanged(d.call(w.place, e.Key, deleteCall{mode: "delete", idle: d.idleFor(w, e.Key), saved: e}))
	if err != nil {
		return err
	}
	if deleted {
		return w.conclude(ctx, result{Changed: 1})
	}
	// A key that has moved to another node has not changed. This reply starts the step again.
	if err := n.do("EXISTS", e.Key).Err(); err != nil {
		return err
	}
	return w.conclude(ctx, result{Left: []int{0}})
}

func (w *work) copyOut(ctx context.Context, n *node, e *entry) error {
	c, kind := copiers[e.Data[0]], "copy "+e.Data[0]
	e.From = w.journal.size
	var digest, place uint64
	for at, each := uint64(0), int64(1024); ; {
		count := int(max(min(int64(w.pace.size(kind)), n.replyRoom()/each), 1))
		if c.read == "GETRANGE" {
			count = int(n.replyRoom())
		}
		read := redis.NewCmd(ctx, c.readWords(e.Key, at, count)...)
		took, err := n.send(read)
		// A key of another type has changed, which WATCH will tell.
		if err = cmp.Or(err, n.failure(read)); err != nil && codeOf(err) != "WRONGTYPE" {
			return err
		}
		w.pace.spent(kind, count, took)
		piece := entry{Key: e.Key, Form: copied, Data: []string{e.Data[0], ""}}
		var items []string
		items, at = c.pieceOf(read.Val(), at)
		piece.Data = append(piece.Data, items...)
		// A sum is the same in whatever order and pieces the elements come.
		for i := 0; i+c.width <= len(items); i += c.width {
			if place++; c.read == "GETRANGE" {
				for _, b := range []byte(items[i]) {
					digest = digest*1099511628211 + uint64(b) + 1
				}
			} else if sum := xxhash.Sum64String(strings.Join(items[i:i+c.width], "\x00")); c.ordered {
				digest += sum * (2*place + 1)
			} else {
				digest += sum
			}
		}
		if len(items) > 0 {
			each = int64(dataBytes(&piece)*c.width/len(items)) + 1
			if err := w.journal.add(partRecord, &batch{Step: int64(w.step), Entries: []entry{piece}}); err != nil {
				return err
			}
		}
		if e.Data[1] = strconv.FormatUint(digest, 16); at == 0 {
			return nil
		}
		if time.Since(n.readAt) > 50*time.Millisecond {
			w.Progress("Saving "+nameOf(e.Key), int64(place), 0)
			if err := w.awaitScan(ctx, n); err != nil {
				return err
			}
		}
	}
}

// ifUnchanged makes the call unless the key under WATCH has changed, and reports whether it answered 1.
func (n *node) ifUnchanged(c *call) (bool, error) {
	words := append([]any{"EVAL", c.script.text}, c.words[2:]...)
	if err := n.refreshPrimary(); err != nil {
		return false, err
	}
	// A full server refuses all that is queued, and so ends the watch. It refuses as well any write that
	// adds to the key, so there an empty transaction just before is enough.
	room, limited := n.room()
	full := limited && room < 64<<10
	if err := n.do("MULTI").Err(); err != nil {
		return false, err
	}
	var queueErr error
	if !full {
		queueErr = n.do(words...).Err()
	}
	replies, err := n.do("EXEC").Slice()
	switch {
	case codeOf(queueErr) == "OOM" || strings.Contains(fmt.Sprint(err), "OOM"):
		return false, fmt.Errorf("%w: it has filled up", errMoved)
	case errors.Is(err, redis.Nil):
		return false, nil
	case queueErr != nil || err != nil:
		return false, cmp.Or(queueErr, err)
	case full:
		done, err := n.do(words...).Int()
		return done == 1, err
	}
	if err, failed := replies[0].(error); failed {
		return false, n.target.Explain(err)
	}
	return replies[0] == int64(1), nil
}

// draftOf names the key, in the same slot, in which a large value is built up before it gets its own name back.
func (g *group) draftOf(key string) string {
	for i := 0; ; i++ {
		if draft := key + ":rmemfix-undo:" + strconv.Itoa(i); g.slots == nil || keyslot.Of(draft) == keyslot.Of(key) {
			return draft
		}
	}
}

// copyIn restores a large key from the parts that precede its entry, and reports whether its name was free.
func (p place) copyIn(ctx context.Context, e *entry, entryAt int64) (bool, error) {
	// If we die, the draft expires.
	const draftMillis = 3600 * 1000
	c, draft := copiers[e.Data[0]], p.draftOf(e.Key)
	taken := command("EXISTS", e.Key)
	if err := p.send(ctx, "look", taken, command("UNLINK", draft).writing()); err != nil || taken.number() == 1 {
		return false, err
	}
	for at, begun := e.From, false; at < entryAt; {
		part, next, err := p.journal.batchAt(at)
		if at = next; err != nil {
			return false, err
		} else if len(part.Entries) != 1 || part.Entries[0].Key != e.Key || part.Entries[0].Form != copied {
			continue
		}
		items, n := part.Entries[0].Data[2:], p.owner(e.Key)
		args := []any{begun, n.now() + draftMillis, c.write}
		for i := range items {
			// ZSCAN gives a member before its score, and ZADD takes it after.
			if c.write == "ZADD" && len(items)%2 == 0 {
				i ^= 1
			}
			args = append(args, items[i])
		}
		if err := p.awaitHealth(ctx, n); err != nil {
			return false, err
		}
		if begun, err = true, p.send(ctx, "restore part", draftScript.on(draft, args...).writing()); err != nil {
			return false, err
		}
	}
	rename := draftScript.onAll([]string{e.Key, draft}, e.Expiry).writing()
	err := p.send(ctx, "rename", rename)
	return err == nil && rename.number() == 1, err
}
