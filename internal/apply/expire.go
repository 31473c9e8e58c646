package apply

import (
	"context"

	"github.com/cespare/xxhash/v2"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
)

const noTTL, noKey = -1, -2

// expiry gives a TTL, shortens one, or adds jitter to one.
type expiry struct {
	*plan.Change
	// afterNewTTLs is set for jitter on keys that an earlier change may yet give a TTL.
	afterNewTTLs bool
}

// isFor goes by the milliseconds that a key has left.
func (x expiry) isFor(left int64) bool {
	switch x.Kind {
	case diagnose.AddTTL:
		return left == noTTL
	case diagnose.ShortenTTL:
		return left > x.Seconds*1000
	}
	return left > 0
}

func (x expiry) pick(ctx context.Context, p place, keys []string) (picked []entry, err error) {
	calls := each(keys, func(key string) *call { return command("PTTL", key) })
	if err := p.send(ctx, "look", calls...); err != nil {
		return nil, err
	}
	for _, c := range calls {
		if x.isFor(c.number()) || x.afterNewTTLs && c.number() == noTTL {
			picked = append(picked, entry{Key: c.key})
		}
	}
	return picked, nil
}

func (x expiry) needs(p place, key string) [][]any {
	return append(p.scriptNeeds(key), []any{"PTTL", key}, []any{"PEXPIREAT", key, int64(1) << 50}, []any{"PERSIST", key})
}

func (x expiry) apply(ctx context.Context, w *work, keys []string) error {
	// The script sees for itself whether a key still has no TTL.
	present := each(keys, func(key string) *call { return expireScript.on(key) })
	var err error
	if x.Kind == diagnose.AddTTL {
		err = w.roomForTTLs(keys)
	} else {
		err = w.send(ctx, "expiry", present...)
	}
	if err != nil {
		return err
	}
	var entries []entry
	for i, key := range keys {
		e, now := entry{Key: key, Form: expiring, Expiry: noTTL}, w.owner(key).now()
		earlier, again := w.earlier[key]
		if x.Kind != diagnose.AddTTL {
			if e.Expiry = present[i].number(); e.Expiry < 0 || !x.isFor(e.Expiry-now) {
				continue
			}
			// Any other expiry is ours already, or has been set since.
			if again && max(e.Expiry-earlier.expiry, earlier.expiry-e.Expiry) > w.slack(key, true) {
				continue
			}
		}
		switch scatter := xxhash.Sum64String(key); {
		case x.Kind != diagnose.AddJitter:
			e.NewExpiry = now + x.Seconds*1000 - int64(scatter%uint64(x.JitterSeconds*1000+1))
		case again:
			e.Expiry, e.NewExpiry = earlier.expiry, earlier.newExpiry
		default:
			e.NewExpiry = e.Expiry + 1 + int64(scatter%uint64(x.Seconds*1000))
		}
		entries = append(entries, e)
	}
	return w.commit(ctx, "expire", entries, func(e entry) *call {
		_, again := w.earlier[e.Key]
		return expireScript.on(e.Key, e.Expiry, w.slack(e.Key, again), e.NewExpiry)
	})
}
