package source

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Group is several sources, read as one.
type Group []Source

// Examine takes the sources for shards only when they show that they are, or the user says so.
func (g Group) Examine(ctx context.Context, request Request) (Reading, error) {
	parts, err := g.examineEach(ctx, request)
	if err != nil {
		return Reading{}, err
	}
	all := Reading{Listable: true}
	for _, part := range parts {
		all.Nodes, all.Filled = append(all.Nodes, part.Nodes...), append(all.Filled, part.Filled...)
		all.Unrelated, all.Listable, all.Whole = all.Unrelated || part.Unrelated, all.Listable && part.Listable, part.Whole && len(g) == 1
	}
	all.recogniseShards()
	all.Unrelated = !request.Shards && (all.Unrelated || len(g) > 1 && !all.areShards())
	all.MissingShards = all.missingShards(request.Shards || all.Whole)
	return all, nil
}

// examineEach reads as many sources at once as there are cores. Of several failures it gives the first
// source's, so a failure stops only the later ones.
func (g Group) examineEach(ctx context.Context, request Request) ([]Reading, error) {
	parts, failures, stops := make([]Reading, len(g)), make([]error, len(g)), make([]context.CancelFunc, len(g))
	contexts := make([]context.Context, len(g))
	for i := range g {
		contexts[i], stops[i] = context.WithCancel(ctx)
		defer stops[i]()
		// Each source works under the context of the one before it.
		ctx = contexts[i]
	}
	var running errgroup.Group
	running.SetLimit(runtime.GOMAXPROCS(0))
	shared := sharedProgress{report: request.Progress, files: make([]Progress, len(g))}
	for i, source := range g {
		own := request
		if len(g) > 1 && request.Progress != nil {
			own.Progress = func(p Progress) { shared.update(i, p) }
		}
		running.Go(func() error {
			if failures[i] = contexts[i].Err(); failures[i] == nil {
				parts[i], failures[i] = source.Examine(contexts[i], own)
			}
			if failures[i] != nil {
				stops[i]()
			}
			return nil
		})
	}
	_ = running.Wait()
	return parts, cmp.Or(failures...)
}

// sharedProgress reports the files that are being read as one step.
type sharedProgress struct {
	turn   sync.Mutex
	report func(Progress)
	files  []Progress
}

func (s *sharedProgress) update(source int, p Progress) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if !p.InBytes {
		s.report(p)
		return
	}
	s.files[source] = p
	sum, begun, sized := Progress{InBytes: true}, 0, true
	for _, file := range s.files {
		if file.InBytes {
			sum.Done, sum.Total, begun, sized = sum.Done+file.Done, sum.Total+file.Total, begun+1, sized && file.Total > 0
		}
	}
	if sum.Step = fmt.Sprintf("Reading %d of %d files", begun, len(s.files)); !sized {
		sum.Total = 0
	}
	s.report(sum)
}

// Each lists the keys of one source after another.
func (g Group) Each(ctx context.Context, request Request, filter Filter, visit Visit) (notes []string, err error) {
	for _, source := range g {
		more, err := source.Each(ctx, request, filter, visit)
		if notes = append(notes, more...); err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// Close closes every source.
func (g Group) Close() {
	for _, source := range g {
		source.Close()
	}
}
