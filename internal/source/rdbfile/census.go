package rdbfile

import (
	"sync"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

const (
	// lanes is how many censuses run beside the reader. It is fixed, and batches go to the lanes in
	// turn, so that a file gives the same report on every run and every machine. Three keep up
	// with the reader, and each more costs memory when no two names are alike.
	lanes = 3
	// batchesPerLane lets the reader run ahead of a lane that is waiting for a core.
	batchesPerLane = 8
)

type lane struct {
	census      *diagnose.Census
	full, empty chan *batch
}

// takeCensus counts the file's keys up to its end, or to an error.
func takeCensus(f *file, options Options) *diagnose.Census {
	var all [lanes]lane
	var working sync.WaitGroup
	for i := range all {
		l := lane{diagnose.NewCensus(options.Patterns...).Claiming(options.Claims), make(chan *batch, batchesPerLane), make(chan *batch, batchesPerLane)}
		for range batchesPerLane {
			l.empty <- newBatch()
		}
		working.Go(func() {
			count := func(name []byte, key *diagnose.Key) error {
				l.census.Add(name, key, 1)
				return nil
			}
			for b := range l.full {
				_ = b.each(count)
				f.names.store(b)
				l.empty <- b
			}
		})
		all[i] = l
	}
	for turn, more := 0, true; more; turn++ {
		l := &all[turn%lanes]
		b := <-l.empty
		more = f.fill(b)
		l.full <- b
	}
	for _, l := range all {
		close(l.full)
	}
	working.Wait()
	for _, l := range all[1:] {
		all[0].census.Merge(l.census)
	}
	return all[0].census
}
