package live

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// page is one SCAN: what to ask, and then the answer.
type page struct {
	cursor uint64
	count  int
	// filter holds any MATCH and TYPE arguments.
	filter []any

	names   []string
	next    uint64
	refused bool
}

// scan is the pages of one batch.
type scan struct {
	pages []*page
	// light asks for the cheaper way of counting expired keys, which is good enough where they are few.
	light bool
	// expired is the keys that the pages deleted.
	expired diagnose.Tally

	cmds []redis.Cmder
	expiryReadings
}

// scan reads the pages of some batches.
func (l *keyReader) scan(ctx context.Context, db *database, scans ...*scan) error {
	if err := l.fly(ctx, l.scanBatches(ctx, db, scans)); err != nil {
		return err
	}
	return l.finishScans(ctx, db, scans)
}

func (l *keyReader) scanBatches(ctx context.Context, db *database, scans []*scan) (batches []*batch) {
	for _, s := range scans {
		for _, p := range s.pages {
			s.cmds = append(s.cmds, redis.NewScanCmd(ctx, nil, slices.Concat([]any{"SCAN", p.cursor, "COUNT", p.count}, p.filter)...))
		}
	}
	if db.hasTTL && l.seesExpiry() && len(scans[0].pages[0].filter) == 0 {
		return l.withExpiryReadings(ctx, db, scans)
	}
	for _, s := range scans {
		batches = append(batches, &batch{cmds: s.cmds})
	}
	return batches
}

func (l *keyReader) finishScans(ctx context.Context, db *database, scans []*scan) error {
	for _, s := range scans {
		for i, p := range s.pages {
			p.names, p.next = s.cmds[i].(*redis.ScanCmd).Val()
			p.refused = s.cmds[i].Err() != nil
			l.pace.noteNames(p.names)
		}
	}
	return l.countExpired(ctx, db, scans)
}
