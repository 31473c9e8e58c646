package live

import (
	"context"
	"time"
)

// walk is how far a SCAN of all keys has come.
type walk struct {
	// asked is about how many keys the server went through, whether or not they passed the filter.
	names, asked int64
	complete     bool
}

// walker goes through one database.
type walker struct {
	*keyReader
	walk
	db     *database
	filter []any
	route  route
	// most bounds a page, since freeing expired values is the one cost of a SCAN that its COUNT does not bound.
	most int
	// reclaimed counts the expired keys that the walk has deleted.
	reclaimed int64
}

// fewestNames is the least that a walk asks for in a page.
const fewestNames = 32

// walk hands every name in the database to visit, a flight of pages at a time, while more says to go on.
func (l *keyReader) walk(ctx context.Context, db *database, filter []any, more func() bool, visit func(names []string) error) (walk, error) {
	if entered, err := l.enter(ctx, db); !entered {
		return walk{}, err
	}
	w := &walker{keyReader: l, db: db, filter: filter, route: newRoute(l, db), most: 4 * fewestNames}
	defer func() { l.riders = nil }()
	if err := w.run(ctx, more, visit); err != nil || db.refused {
		return w.walk, err
	}
	if w.complete || !db.lastWalk.complete && w.names > db.lastWalk.names {
		db.lastWalk = w.walk
	}
	return w.walk, nil
}

func (w *walker) run(ctx context.Context, more func() bool, visit func(names []string) error) error {
	scans, batches, err := w.plan(ctx)
	for err == nil {
		var names []string
		if names, err = w.read(ctx, scans, batches); err != nil || w.db.refused {
			break
		}
		if w.complete {
			return visit(names)
		}
		// Where round trips count, the next pages go out with the first questions about these names.
		riding := w.pace.inFlight() > 1 && more()
		if riding {
			if scans, w.riders, err = w.plan(ctx); err != nil {
				break
			}
		}
		if err = visit(names); err != nil {
			break
		}
		batches, w.riders = w.riders, nil
		switch goOn := more(); {
		case !goOn && riding && batches == nil:
			return w.finishScans(ctx, w.db, scans)
		case !goOn:
			return nil
		case !riding:
			scans, batches, err = w.plan(ctx)
		}
	}
	return err
}

// plan makes the next pages.
func (w *walker) plan(ctx context.Context) ([]*scan, []*batch, error) {
	const leastSeen, fewExpired = 10_000, 0.001
	light := len(w.filter) == 0 && w.names >= leastSeen && float64(w.reclaimed) < fewExpired*float64(w.names)
	if light {
		var err error
		if light, err = w.mayCountLightly(ctx); err != nil {
			return nil, nil, err
		}
	}
	var scans []*scan
	for _, p := range w.route.nextPages() {
		p.count, p.filter = min(p.count, w.most), w.filter
		scans = append(scans, &scan{pages: []*page{p}, light: light})
	}
	return scans, w.scanBatches(ctx, w.db, scans), nil
}

// read sends the batches that have not gone yet, and returns the names that the pages add.
func (w *walker) read(ctx context.Context, scans []*scan, unsent []*batch) (names []string, err error) {
	const slowFreeing = 3 * time.Millisecond
	start := time.Now()
	if err := w.fly(ctx, unsent); err != nil {
		return nil, err
	}
	slow := unsent == nil || time.Since(start) > w.pace.baseline+slowFreeing
	if err := w.finishScans(ctx, w.db, scans); err != nil {
		return nil, err
	}
	w.most = min(2*w.most, w.pace.namesPerLoneScan())
	var pages []*page
	for _, s := range scans {
		p := s.pages[0]
		if w.db.refused = p.refused; p.refused {
			return nil, nil
		}
		if slow && s.expired.Bytes > largeBuffer {
			w.most = min(w.most, max(p.count/2, fewestNames))
		}
		pages, w.asked, w.reclaimed = append(pages, p), w.asked+int64(p.count), w.reclaimed+s.expired.Keys
	}
	names = w.route.advance(pages)
	w.names, w.complete = w.names+int64(len(names)), len(w.route.open) == 0
	return names, nil
}
