package live

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// partOf is what is known of one database's keys that match the part.
type partOf struct {
	db *database
	// names is a sample of those that were met, in random order once the walk has ended.
	names []drawnName
	// matched counts the names that were met in the covered share of the database.
	matched int64
	covered float64
	// asked counts those that the server was asked about.
	asked int64
}

type drawnName struct {
	name string
	lot  uint64
}

// partLook measures the keys that match a glob: it reads their names, and then spends the sample on them.
type partLook struct {
	*inspection
	filter []any
	census *contents.PartCensus
	parts  []*partOf
}

func (s *inspection) lookAtPart(ctx context.Context) (*diagnose.Keyspace, error) {
	o := s.options
	p := &partLook{inspection: s, filter: []any{"MATCH", o.Part.Pattern}, census: contents.NewPartCensus(o.Part.Pattern, o.Patterns, o.Claims)}
	s.drawn = contents.NewKeyPool[drawnKey](s.salt)
	steps := []func(context.Context) error{p.findNames, p.measureSample, p.findLarge}
	if o.Full {
		steps = []func(context.Context) error{p.measureEach}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return p.keyspace(), nil
}

func (p *partLook) count(db *database, r *record, weight float64) {
	name, key := []byte(r.name), p.key(db, r, 1)
	// No sum of all keys can confirm the model's guesses here.
	p.addModelDoubt(r, &key)
	p.census.Add(name, &key, weight)
	offer(p.drawn, db, r, name, key.Bytes, weight)
}

func (p *partLook) measureEach(ctx context.Context) error {
	var done int64
	for _, db := range p.databases {
		w, err := p.walk(ctx, db, p.filter, p.hasTime, func(names []string) error {
			records, hidden, err := p.measure(ctx, names, tallying)
			for _, r := range records {
				p.count(db, r, 1)
			}
			db.hidden, done = db.hidden+hidden, done+int64(len(names))
			p.progress("Measuring the keys that match", done, 0)
			return err
		})
		if db.allMeasured, db.allSized = w.complete, w.complete; err != nil {
			return err
		}
	}
	return nil
}

// findNames leaves a part of the budget for measuring.
func (p *partLook) findNames(ctx context.Context) error {
	const walkShare = 0.75
	end := time.Now().Add(time.Duration(walkShare * float64(time.Until(p.deadline))))
	for i, db := range p.databases {
		part, bar := &partOf{db: db}, uint64(math.MaxUint64)
		p.parts = append(p.parts, part)
		until := time.Now().Add(time.Until(end) / time.Duration(len(p.databases)-i))
		w, err := p.walk(ctx, db, p.filter, func() bool { return time.Now().Before(until) }, func(names []string) error {
			for _, name := range names {
				if lot := xxhash.Sum64String(name) * p.salt; lot <= bar {
					part.names = append(part.names, drawnName{name, lot})
				}
			}
			if part.matched += int64(len(names)); len(part.names) > 2*p.mostNames() {
				part.shuffle(p.mostNames())
				bar = part.names[len(part.names)-1].lot
			}
			p.progress("Finding the keys that match", part.matched, 0)
			return nil
		})
		if err != nil {
			return err
		}
		part.shuffle(p.mostNames())
		const nearlyAll = 0.99
		if part.covered = min(float64(w.asked)/float64(db.keys), nearlyAll); w.complete {
			part.covered = 1
		}
	}
	return nil
}

// mostNames bounds the sample of one database, and with it our memory.
func (p *partLook) mostNames() int {
	return max(min(mostGrowth*p.firstSampleSize(), mostHeld/(recordBytes+p.pace.nameLength)), fewKeys)
}

func (o *partOf) shuffle(most int) {
	slices.SortFunc(o.names, func(a, b drawnName) int { return cmp.Compare(a.lot, b.lot) })
	// SCAN can give a name twice.
	o.names = slices.Compact(o.names)
	o.names = o.names[:min(len(o.names), most)]
}

// measureSample takes turns among the databases, so that each has a sample when the time runs out.
func (p *partLook) measureSample(ctx context.Context) error {
	var done, total int64
	for _, part := range p.parts {
		total += int64(len(part.names))
	}
	for turn := 0; done < total && (turn == 0 || p.hasTime() && p.held < mostHeld); turn++ {
		for _, part := range p.parts {
			batch := make([]string, min(len(part.names), p.pace.keysAtOnce(questionsPerKey)))
			if len(batch) == 0 {
				continue
			}
			for i := range batch {
				batch[i] = part.names[i].name
			}
			part.names, done = part.names[len(batch):], done+int64(len(batch))
			if err := p.conn.Select(ctx, part.db.index); err != nil {
				return err
			}
			if err := p.measureNew(ctx, part.db, batch, false); err != nil {
				return err
			}
			part.asked += int64(len(batch))
			p.progress("Sampling the keys that match", done, total)
		}
	}
	for _, part := range p.parts {
		part.db.allMeasured = part.covered == 1 && part.asked >= part.matched
		part.db.allSized = part.db.allMeasured
	}
	return nil
}

// findLarge asks every matching key's size, for the giants that a sample misses or overweighs.
func (p *partLook) findLarge(ctx context.Context) error {
	for _, part := range p.parts {
		db := part.db
		if db.allMeasured || len(db.records) == 0 || !p.can.usage || !p.hasTime() {
			continue
		}
		var sampled int64
		for _, r := range db.records {
			sampled += r.usage
		}
		const timesMean = 50
		least := max(timesMean*sampled/int64(len(db.records)), 4<<10)
		w, err := p.walk(ctx, db, p.filter, p.hasTime, func(names []string) error {
			large, err := p.namesOfAtLeast(ctx, names, least)
			if err != nil {
				return err
			}
			return p.measureNew(ctx, db, db.markCertain(large), true)
		})
		if db.allSized = w.complete; err != nil {
			return err
		}
	}
	return nil
}

func (p *partLook) keyspace() *diagnose.Keyspace {
	var unseen, countError float64
	for _, part := range p.parts {
		db, keys := part.db, float64(part.matched)/max(part.covered, 1e-9)
		drawn, missed := float64(db.hidden), (1-part.covered)*float64(db.keys)
		if unseen += missed; missed > 0 && !db.refused {
			countError = max(countError, 2*math.Sqrt((1-part.covered)/float64(max(part.matched, 1)))+0.01)
		}
		for _, r := range db.records {
			if r.certain {
				keys--
			} else {
				drawn++
			}
		}
		for _, r := range db.records {
			if r.certain || db.allMeasured {
				p.count(db, r, 1)
			} else {
				p.count(db, r, max(keys/drawn, 1))
			}
		}
	}
	k := p.census.Keyspace()
	k.Exact, k.AllNamesRead, k.AllSized = true, true, true
	for _, db := range p.databases {
		k.Exact, k.AllNamesRead, k.AllSized = k.Exact && db.allMeasured && db.hidden == 0, k.AllNamesRead && db.lastWalk.complete, k.AllSized && db.allSized
	}
	p.addHidden(k)
	if !p.can.usage {
		p.widenGuesses(k)
	}
	if !k.Exact {
		widenForModel(k)
	}
	if countError > 0 {
		widenBy(k, countError)
		p.report.Notes = append(p.report.Notes, fmt.Sprintf("The budget ended when %s of all names had been read, and the figures are scaled up from those; raise --budget, or use --full.",
			units.Percent(1-unseen/float64(p.totalKeys()))))
	}
	return k
}

// widenBy allows for a count of keys that is off by this share.
func widenBy(k *diagnose.Keyspace, share float64) {
	widen := func(e *diagnose.Estimate) {
		by := int64(share * float64(e.Value))
		e.Low, e.High = max(e.Low-by, 0), e.High+by
	}
	eachSize(k, widen)
	widen(&k.Keys)
	widen(&k.NoTTLKeys)
	for i := range k.Families {
		widen(&k.Families[i].Keys)
		widen(&k.Families[i].NoTTLKeys)
	}
}
