package live

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
)

// gauges are the two cheap sections of INFO that show expiry.
type gauges struct{ memory, stats *redis.StringCmd }

func newGauges(ctx context.Context) gauges {
	return gauges{redis.NewStringCmd(ctx, "INFO", "memory"), redis.NewStringCmd(ctx, "INFO", "stats")}
}

func (g gauges) read() info.Fields { return info.Parse(g.memory.Val() + "\n" + g.stats.Val()) }

const (
	// replyBlock is the step in which a server's output buffer grows.
	replyBlock = 20 << 10
	// parsedCommand is the most that a server holds for a command that it has read ahead.
	parsedCommand = 512
	smallestKey   = 32

	usedMemory, beingFreed = "used_memory", "lazyfree_pending_objects"
)

// expiryReadings are those taken with a scan.
//
// SCAN never returns an expired key, so they show only by their going. A server runs a short
// pipeline in one go, so readings around the SCANs count them exactly. Their bytes are the fall in
// used_memory, which those readings give only roughly, as they include our commands and replies.
// Readings taken alone do not, but include other clients' doings. So the first pair bounds the second.
type expiryReadings struct {
	first, last gauges
	// A light scan has these in place of the gauges, which cost the server a third as much as its names.
	keysBefore, keysAfter *redis.IntCmd
	// earlier and later are taken alone. Either may be nil.
	earlier, later *redis.StringCmd
}

// seesExpiry reports whether SCAN deletes expired keys here, in a way that the counters show.
func (l *keyReader) seesExpiry() bool {
	return l.isOneProcess() && !l.evidence.Replication.IsReplica() && l.evidence.Counters.Expired.Known
}

// mayCountLightly reports whether DBSIZE tells of expired keys. On a full server it tells of evicted ones too.
func (l *keyReader) mayCountLightly(ctx context.Context) (bool, error) {
	if l.pace.full || !l.seesExpiry() || l.untimed {
		return false, nil
	}
	if !l.can.keyCount.Known {
		_, allowed, err := l.try(ctx, "DBSIZE")
		l.can.keyCount = diagnose.Known(allowed)
		return allowed, err
	}
	return l.can.keyCount.Value, nil
}

// withExpiryReadings returns the batches of the scans, with readings in them and between them.
func (l *keyReader) withExpiryReadings(ctx context.Context, db *database, scans []*scan) (batches []*batch) {
	const lightScansPerReading = 16
	readAlone := func() *redis.StringCmd {
		l.latestMemory, l.scansSinceMemory = redis.NewStringCmd(ctx, "INFO", "memory"), 0
		batches = append(batches, &batch{cmds: []redis.Cmder{l.latestMemory}})
		return l.latestMemory
	}
	// Where a round trip is cheap, the later reading is taken only if it turns out to be needed.
	together := l.pace.inFlight() > 1
	if first := scans[0]; together || !first.light && db.reclaimed.Keys > 0 || first.light && (l.latestMemory == nil || l.scansSinceMemory >= lightScansPerReading) {
		readAlone()
	} else if !first.light {
		l.latestMemory = nil
	}
	unread := 0
	for i, s := range scans {
		s.earlier, l.scansSinceMemory = l.latestMemory, l.scansSinceMemory+1
		if s.light {
			s.keysBefore, s.keysAfter = redis.NewIntCmd(ctx, "DBSIZE"), redis.NewIntCmd(ctx, "DBSIZE")
			batches = append(batches, &batch{cmds: slices.Concat([]redis.Cmder{s.keysBefore}, s.cmds, []redis.Cmder{s.keysAfter})})
		} else {
			s.first, s.last = newGauges(ctx), newGauges(ctx)
			batches = append(batches, &batch{cmds: slices.Concat([]redis.Cmder{s.first.memory, s.first.stats}, s.cmds, []redis.Cmder{s.last.stats, s.last.memory})})
		}
		if together && (!s.light || i == len(scans)-1 || l.scansSinceMemory >= lightScansPerReading) {
			for later := readAlone(); unread <= i; unread++ {
				scans[unread].later = later
			}
		}
	}
	return batches
}

// countExpired works out the expired keys that each scan deleted.
func (l *keyReader) countExpired(ctx context.Context, db *database, scans []*scan) error {
	// A fall in memory is counted once, though several scans may lie between its two readings.
	var counted *redis.StringCmd
	var awaited bool
	for _, s := range scans {
		before, after := s.read()
		if s.expired.Keys <= 0 {
			s.expired.Keys = 0
			continue
		}
		earlier, fall := before, int64(0)
		if s.earlier != nil {
			earlier = info.Parse(s.earlier.Val())
		}
		if !awaited && (s.later == nil || s.later != counted) {
			var later info.Fields
			if s.later != nil {
				later = info.Parse(s.later.Val())
			}
			if pending := max(earlier.Int(beingFreed), before.Int(beingFreed)); later == nil || later.Int(beingFreed) > pending {
				var err error
				if later, err = l.memoryOnceFreed(ctx, pending); err != nil {
					return err
				}
				awaited, l.latestMemory = true, nil
			}
			counted, fall = s.later, earlier.Int(usedMemory)-later.Int(usedMemory)
		}
		s.expired.Bytes = max(l.boundFall(s, fall, before, after), s.expired.Keys*smallestKey) + int64(float64(s.expired.Keys)*db.buckets)
		db.reclaimed = db.reclaimed.Plus(s.expired)
	}
	return nil
}

// read sets the number of expired keys, and returns the gauges if there are any.
func (s *scan) read() (before, after info.Fields) {
	switch {
	case s.keysBefore != nil:
		s.expired.Keys = s.keysBefore.Val() - s.keysAfter.Val()
	case s.first.memory != nil:
		if before, after = s.first.read(), s.last.read(); before["expired_keys"] != "" {
			s.expired.Keys = after.Int("expired_keys") - before.Int("expired_keys")
		}
	}
	return before, after
}

func (l *keyReader) boundFall(s *scan, fall int64, before, after info.Fields) int64 {
	if s.light {
		// Other clients have had longer to move the memory, so only a large fall is taken for ours.
		if fall > 2*replyBlock {
			return fall
		}
		return s.expired.Keys * min(l.keyMemory/max(l.totalKeys(), 1), replyBlock)
	}
	const gaugeCommands = 4
	rise := func(field string) int64 { return after.Int(field) - before.Int(field) }
	if rise("evicted_keys") == 0 {
		fall = max(fall, -rise(usedMemory)-int64(len(s.cmds)+gaugeCommands)*parsedCommand)
	}
	if rise(beingFreed) <= 0 {
		fall = min(fall, -rise(usedMemory)+replyBytes(s.cmds)+2*replyBlock)
	}
	return fall
}

func (l *keyReader) memoryAlone(ctx context.Context) (info.Fields, error) {
	memory := redis.NewStringCmd(ctx, "INFO", "memory")
	err := l.pipeline(ctx, memory)
	return info.Parse(memory.Val()), err
}

// memoryOnceFreed waits a little for the background thread, which frees large values.
func (l *keyReader) memoryOnceFreed(ctx context.Context, pendingBefore int64) (info.Fields, error) {
	const patience, step = 250, 2 * time.Millisecond
	for tries := 0; ; tries++ {
		fields, err := l.memoryAlone(ctx)
		if err != nil || fields.Int(beingFreed) <= pendingBefore || tries == patience {
			return fields, err
		}
		sleep(ctx, step)
	}
}

func replyBytes(scans []redis.Cmder) (bytes int64) {
	const framing = 10
	for _, cmd := range scans {
		names, _ := cmd.(*redis.ScanCmd).Val()
		bytes += int64(totalLength(names) + framing*len(names))
	}
	return bytes
}
