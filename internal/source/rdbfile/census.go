package rdbfile

import (
	"runtime"
	"sync"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// lanes is how many censuses run beside the reader. It is fixed, and batches go to the lanes in turn, so
// that a file gives the same report on every run and every machine. Three keep up with the reader, and
// each more costs memory when no two names are alike.
const lanes = 3

type lane struct {
	census  *diagnose.Census
	batches chan *batch
}

// takeCensus counts the file's keys up to its end, or to an error.
func takeCensus(f *file, options Options) *diagnose.Census {
	// Spare batches let the reader run ahead of a lane that waits for a core. On one core they would only
	// push each other out of the cache.
	const sparePerCore = 6
	empty := make(chan *batch, 1+sparePerCore*min(runtime.GOMAXPROCS(0)-1, lanes))
	for range cap(empty) {
		empty <- newBatch()
	}
	var all [lanes]lane
	var working sync.WaitGroup
	for i := range all {
		l := lane{diagnose.NewCensus(options.Patterns...).Claiming(options.Claims), make(chan *batch, cap(empty))}
		working.Go(func() {
			count := func(name []byte, key *diagnose.Key) error {
				l.census.Add(name, key, 1)
				return nil
			}
			for b := range l.batches {
				_ = b.likeTogether().each(count)
				f.names.store(b)
				empty <- b
			}
		})
		all[i] = l
	}
	for turn, more := 0, true; more; turn++ {
		b := <-empty
		more = f.fill(b)
		all[turn%lanes].batches <- b
	}
	for _, l := range all {
		close(l.batches)
	}
	working.Wait()
	for _, l := range all[1:] {
		all[0].census.Merge(l.census)
	}
	return all[0].census
}
