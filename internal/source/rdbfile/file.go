package rdbfile

import (
	"context"
	"io"
	"math"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/cluster"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// file reads a file's keys into batches, and counts them.
type file struct {
	input    *input
	scanner  *rdbscan.Scanner
	settings diagnose.Settings
	progress func(int64)
	filled   *cluster.Filled
	part     source.Part
	// narrowed is set unless the part is all the keys.
	narrowed bool
	// opened holds the parts of the key whose inside was asked for, by database.
	opened map[int]*contents.Parts
	// listing is set when the keys are only listed, so that nothing is sampled.
	listing bool
	values  bool

	// These are set at the first key, when the file has named its writer.
	pricer *pricer
	loader *loader

	names     nameFilter
	shares    tableShares
	databases map[int]*database
	database  *database
	// cutNames counts the names that were too long to keep.
	cutNames int64
	// undecided counts the keys that expired in the second in which the file was written: before it, or after.
	undecided int64
}

type database struct {
	index                 int
	keys, withTTL, timing int64
	// ttlMillis sums the TTLs of the keys that timing counts: those with time left.
	ttlMillis float64
}

func open(ctx context.Context, r io.Reader, options Options) (*file, error) {
	input, err := openInput(ctx, r)
	if err != nil {
		return nil, err
	}
	if options.Filled == nil {
		options.Filled = new(cluster.Filled)
	}
	return &file{
		input: input, scanner: rdbscan.NewScanner(input), settings: options.Settings, progress: options.Progress, filled: options.Filled,
		part: options.Part, narrowed: !options.Part.IsAll(), values: options.Values, opened: map[int]*contents.Parts{}, databases: map[int]*database{},
	}, nil
}

func (f *file) close() {
	f.scanner.Stop()
	_ = f.input.content.Close()
}

// fill reads the next batch of keys, and reports whether more may follow.
func (f *file) fill(b *batch) (more bool) {
	b.reset()
	for more = true; more && !b.full(); {
		if more = f.scanner.Next(); more {
			f.add(b, f.scanner.Key())
		}
	}
	if b.pricer = f.pricer; f.progress != nil {
		f.progress(f.input.raw.bytes.Load())
	}
	return more
}

func (f *file) add(b *batch, stored *rdbscan.Key) {
	if f.pricer == nil {
		f.chooseModel(stored)
	}
	// The entry is filled in where it lies, and kept at the end.
	n := len(b.entries)
	e := &b.entries[:n+1][n]
	e.db, e.kind, e.nameAt, e.nameLen = int32(stored.DB), stored.Type, uint32(len(b.names)), stored.Name.Len
	e.hasTTL, e.expireAt, e.idle, e.frequency = stored.HasTTL, stored.ExpireAt, int32(min(stored.Idle, math.MaxInt32)), int16(stored.Frequency)
	info, expired := f.scanner.Info(), stored.HasTTL && stored.ExpireAt < f.pricer.now && f.pricer.dated
	e.filterBound, e.tableShare = 0, f.shares.of(f.pricer.model, info, stored.HasTTL)
	if !expired {
		e.filterBound = f.names.admit(stored.DB, info.Database.Keys)
	}
	sampler := f.loader.contents
	sampler.start(f.narrowed && !f.enterPart(stored) || f.listing || expired)
	if stored.Type == rdbscan.TypeString {
		value, err := f.scanner.Value(&sampler.strings)
		if err != nil {
			return
		}
		e.length, e.integer, e.isInteger = value.Len, value.String.Int, value.String.IsInt
		sampler.finishString(&value.String, e, f.pricer)
	} else {
		size, ok := f.loader.load(f.scanner)
		if !ok {
			return
		}
		e.integer, e.isInteger = int64(len(b.values)), false
		b.addValue(size, &f.loader.key)
		sampler.finishCollection(size, &f.loader.key, e)
	}
	b.entries = b.entries[:n+1]
	b.addName(stored.Name.Data)
	f.count(stored)
}

// ahead is as [memberSampler.ahead].
func (f *file) ahead() float64 {
	info := f.scanner.Info()
	if info.Cluster || f.database == nil || f.database.index != f.scanner.Key().DB {
		return 0
	}
	return max(float64(info.Database.Keys)/float64(f.database.keys)-1, 0)
}

func (f *file) count(stored *rdbscan.Key) {
	if f.database == nil || f.database.index != stored.DB {
		if f.databases[stored.DB] == nil {
			f.databases[stored.DB] = &database{index: stored.DB}
		}
		f.database = f.databases[stored.DB]
		if !f.narrowed {
			f.loader.contents.expect(f.scanner.Info().Database.Keys)
		}
	}
	db := f.database
	db.keys++
	if stored.DB == 0 {
		f.markSlot(stored, db.keys)
	}
	if stored.HasTTL {
		db.withTTL++
		if f.pricer.dated && stored.ExpireAt >= f.pricer.now && stored.ExpireAt < f.pricer.now+1000 {
			f.undecided++
		}
		if stored.ExpireAt > f.pricer.now {
			db.timing++
			db.ttlMillis += float64(stored.ExpireAt - f.pricer.now)
		}
	}
	if stored.Name.Len > rdbscan.MaxName {
		f.cutNames++
	}
}

// markSlot hashes only the first names, which is a fair sample unless the file is in the order of slots.
// Such a file names each slot.
func (f *file) markSlot(stored *rdbscan.Key, number int64) {
	const hashed = 100_000
	if info := f.scanner.Info(); info.Cluster && info.Slot.Index >= 0 && info.Slot.Index < keyslot.Count {
		f.filled[info.Slot.Index] = true
	} else if number <= hashed {
		f.filled[keyslot.OfBytes(stored.Name.Data)] = true
	}
}
