package live

import (
	"context"
	"time"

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

// seesExpiry reports whether SCAN deletes expired keys here, in a way that the counters show.
func (l *keyReader) seesExpiry() bool {
	return l.isOneProcess() && !l.evidence.Replication.IsReplica() && l.evidence.Counters.Expired.Known
}

// scan reads the pages in one exchange, and returns the expired keys that it thereby deleted.
func (l *keyReader) scan(ctx context.Context, db *database, pages ...*page) (expired diagnose.Tally, err error) {
	scans := make([]redis.Cmder, len(pages))
	for i, p := range pages {
		scans[i] = redis.NewScanCmd(ctx, nil, append([]any{"SCAN", p.cursor, "COUNT", p.count}, p.filter...)...)
	}
	if !db.hasTTL || !l.seesExpiry() || len(pages[0].filter) > 0 {
		err = l.exchange(ctx, scans...)
	} else {
		expired, err = l.scanCountingExpired(ctx, db, scans)
	}
	for i, p := range pages {
		p.names, p.next = scans[i].(*redis.ScanCmd).Val()
		p.refused = scans[i].Err() != nil
		l.pace.noteNames(p.names)
	}
	db.reclaimed = db.reclaimed.Plus(expired)
	return expired, err
}

// walk is how far a SCAN from the first key has come.
type walk struct {
	// asked is about how many keys the server went through, whether or not they passed the filter.
	names, asked int64
	complete     bool
}

// walk hands every name in the database to visit, page by page, while more says to go on.
func (l *keyReader) walk(ctx context.Context, db *database, filter []any, more func() bool, visit func(names []string) error) (w walk, err error) {
	if entered, err := l.enter(ctx, db); !entered {
		return w, err
	}
	// Freeing expired values is the one cost of a SCAN that its COUNT does not bound.
	const slowFreeing, fewest = 3 * time.Millisecond, 32
	most := fewest * 4
	for cursor := uint64(0); !w.complete && (w.names == 0 && cursor == 0 || more()); {
		p := page{cursor: cursor, count: min(l.pace.size(namesPerScan), most), filter: filter}
		expired, err := l.scan(ctx, db, &p)
		if err != nil {
			return w, err
		}
		if db.refused = p.refused; p.refused {
			return w, nil
		}
		if most = 2 * p.count; expired.Bytes > largeBuffer && l.lastBatch > l.pace.baseline+slowFreeing {
			most = max(p.count/2, fewest)
		}
		cursor, w.complete = p.next, p.next == 0
		w.names, w.asked = w.names+int64(len(p.names)), w.asked+int64(p.count)
		if err := visit(p.names); err != nil {
			return w, err
		}
	}
	if w.complete || !db.lastWalk.complete && w.names > db.lastWalk.names {
		db.lastWalk = w
	}
	return w, nil
}
