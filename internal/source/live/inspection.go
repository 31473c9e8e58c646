package live

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
)

// inspection is one look at a server's keys: a sample, and then a search for what it does not account for.
type inspection struct {
	*keyReader
	options Options
	// report is the evidence that gets the result. It is the primary's when a replica is scanned.
	report *diagnose.Evidence
	random *rand.Rand
	// salt is odd, and makes a choice of names by their hash differ from run to run.
	salt  uint64
	start time.Time

	// sampleSize is the number of keys that the sample has been asked to reach.
	sampleSize int
	// held is the memory that our records take.
	held int
	// searched is set once the budget has been spent on looking for large keys.
	searched bool
	speed    searchSpeed
	// census holds every key, when all were measured without being kept.
	census *diagnose.Census
	// drawn holds some of the keys that were measured without being kept.
	drawn *contents.Pool[drawnKey]
	// given holds every key that matches one of the user's patterns, when just those were all measured.
	given *diagnose.Keyspace
	// nearThreshold is set when another sample could have given the report another status.
	nearThreshold bool
	// stretched is the memory that was last counted with keys too long to measure whole.
	stretched int64
	// profiled is set when the census left out questions.
	profiled *profiledReader

	// loadedStreams is the share of the streams that are taken to have been loaded from a file.
	loadedStreams float64
}

// inspectKeys looks at the holder's keys, and adds what it finds to the report.
func inspectKeys(ctx context.Context, holder *server, report *diagnose.Evidence, options Options) error {
	start := time.Now()
	l, err := newKeyReader(ctx, holder)
	if err != nil {
		return err
	}
	if l.can.noKeys != "" {
		report.Lack(diagnose.NeedKeys, l.can.noKeys)
		return nil
	}
	seed := options.Seed
	if seed == 0 {
		seed = rand.Uint64()
	}
	s := &inspection{keyReader: l, options: options, report: report, random: rand.New(rand.NewPCG(seed, 0)), salt: seed*0x9e3779b97f4a7c15 | 1, start: start}
	l.deadline, l.thorough, l.patterns = start.Add(options.Budget), options.Full, options.Patterns
	l.readsMembers = options.ReadMembers
	k, err := s.look(ctx)
	if err != nil {
		return err
	}
	return s.conclude(ctx, k)
}

// look measures all the keys, a part of them or one.
func (s *inspection) look(ctx context.Context) (k *diagnose.Keyspace, err error) {
	switch part := s.options.Part; {
	case part.Inside.Known:
		return s.lookInside(ctx, string(part.Inside.Value))
	case part.IsAll():
		k, err = s.lookAtAll(ctx)
	default:
		k, err = s.lookAtPart(ctx)
	}
	if err != nil {
		return nil, err
	}
	return k, s.lookCloser(ctx, k)
}

func (s *inspection) lookAtAll(ctx context.Context) (*diagnose.Keyspace, error) {
	if err := s.countSlots(ctx); err != nil {
		return nil, err
	}
	measure := s.measureWithinBudget
	if s.options.Full {
		measure = s.measureAll
	}
	if err := measure(ctx); err != nil {
		return nil, err
	}
	return s.keyspace(), nil
}

func (s *inspection) progress(step string, done, total int64) {
	if s.options.Progress != nil {
		s.options.Progress(Progress{step, min(done, total), total})
	}
}

// unfinished lists the databases with keys that have not been measured.
func (s *inspection) unfinished() (open []*database) {
	for _, db := range s.databases {
		if !db.allMeasured && !db.refused && s.census == nil {
			open = append(open, db)
		}
	}
	return open
}

func (s *inspection) measureAll(ctx context.Context) error {
	// Guessed sizes are scaled to fit used_memory, and an ordinary look tells by how much.
	if !s.can.usage {
		if err := s.measureWithinBudget(ctx); err != nil || len(s.unfinished()) == 0 {
			return err
		}
	}
	return s.takeCensus(ctx)
}

func (s *inspection) measureWithinBudget(ctx context.Context) error {
	if _, err := s.growSample(ctx); err != nil {
		return err
	}
	if err := s.probeQueues(ctx); err != nil {
		return err
	}
	if err := s.measureDeepest(ctx); err != nil {
		return err
	}
	missing, err := s.findsMemoryMissing(ctx)
	if err != nil {
		return err
	}
	if s.searched = missing; missing || s.sampledLoneGiant() || s.hasUnseenGiants() || s.wants(s.options.WantAllNames) || s.mayHaveIndex() {
		if err := s.searchByName(ctx, (missing || s.hasUnseenGiants()) && s.can.usage); err != nil {
			return err
		}
		if missing, err = s.findsMemoryMissing(ctx); err != nil {
			return err
		}
		if (missing || s.hasUnseenGiants()) && s.can.usage && slices.ContainsFunc(s.unfinished(), func(db *database) bool { return !db.allSized }) {
			if err := s.searchBySize(ctx); err != nil {
				return err
			}
		}
		if err := s.measureDeepest(ctx); err != nil {
			return err
		}
	}
	if err := s.narrowOnRequest(ctx); err != nil {
		return err
	}
	s.markLoneKeys()
	return nil
}

// canAffordCensus judges by the pace so far, which a census betters as it stops for no estimate.
func (s *inspection) canAffordCensus() bool {
	perKey := time.Since(s.start).Seconds() / float64(int64(s.sampleSize)+s.namesSeen())
	return perKey*float64(s.totalKeys()) < 2*time.Until(s.deadline).Seconds()
}

func (s *inspection) namesSeen() int64 {
	return s.sumOver(func(db *database) int64 { return db.lastWalk.names })
}

// takeCensus measures every key and keeps none. If the budget ends first, the sample stands.
func (s *inspection) takeCensus(ctx context.Context) error {
	census := diagnose.NewCensus(s.options.Patterns...).Claiming(s.options.Claims)
	scale, drawn := s.guessScale(), contents.NewKeyPool[drawnKey](s.salt)
	measure := func(ctx context.Context, names []string) ([]*record, int64, error) {
		return s.measure(ctx, names, tallying)
	}
	var profiled *profiledReader
	if s.can.usage && s.totalKeys() >= manyKeys {
		profiled = &profiledReader{keyReader: s.keyReader}
		measure = profiled.measure
	}
	hidden := map[*database]int64{}
	var done int64
	var name []byte
	for _, db := range s.databases {
		w, err := s.walk(ctx, db, nil, s.hasTime, func(names []string) error {
			records, unmeasured, err := measure(ctx, names)
			for _, r := range records {
				key := s.key(db, r, scale)
				name = append(name[:0], r.name...)
				census.Add(name, &key, 1)
				offer(drawn, db, r, name, key.Bytes, 1)
			}
			hidden[db] += unmeasured
			done += int64(len(names))
			s.progress("Measuring every key", done, s.totalKeys())
			return err
		})
		if err != nil || !w.complete && !db.refused {
			return err
		}
	}
	s.census, s.profiled, s.drawn = census, profiled, drawn
	for _, db := range s.databases {
		db.hidden, db.allSized, db.allMeasured = hidden[db], !db.refused, !db.refused
	}
	return nil
}
