package rmemdiag

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/demo"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/source/paste"
	"github.com/rmemdiag/rmemdiag/internal/source/rdbfile"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
	"github.com/rmemdiag/rmemdiag/internal/source/snapshot"
)

// fileFormats are tried in this order.
var fileFormats = []source.Format{
	rdbfile.Format,
	recording.Format,
	snapshot.Format,
	paste.Format,
}

// ErrIncomplete is wrapped by the error that says that some nodes could not be examined. A function
// that returns it also returns its result for the other nodes.
var ErrIncomplete = errors.New("the result is incomplete")

var errClosed = errors.New("the source is closed")

// Source is an open server, cluster or file, or several of them. Each use reads it afresh, except that
// standard input and pipes give their first reading again. Concurrent uses take turns.
type Source struct {
	settings settings
	origin   origin
	turn     sync.Mutex
	// parts is nil once the source is closed.
	parts source.Source
}

// Open opens a redis://, rediss://, valkey://, valkeys:// or unix:// URL, host:port, a file, or "-" for
// standard input. A file is an RDB dump, a snapshot, a recording or saved INFO, plain or in gzip or zstd.
// One node of a cluster stands for the whole cluster.
//
// An empty name is the server that the [Connection] names, else $REDIS_URL, else 127.0.0.1:6379.
func Open(ctx context.Context, name string, options ...Option) (*Source, error) {
	return OpenAll(ctx, []string{name}, options...)
}

// OpenAll opens several sources as one. The nodes of one cluster, or their dumps, are added up.
// Other servers are reported side by side, unless [WithShards] is given.
func OpenAll(ctx context.Context, names []string, options ...Option) (*Source, error) {
	j, err := defaults().job(options)
	if err != nil {
		return nil, err
	}
	parts, targets, err := j.connection.classify(names)
	if err != nil {
		return nil, err
	}
	if len(targets) > 0 {
		servers, err := fleet.Open(ctx, targets, j.connection.fleetOptions())
		if err != nil {
			return nil, err
		}
		parts = append(parts, servers)
	}
	return &Source{settings: j.settings, origin: j.newOrigin(names), parts: parts}, nil
}

// classify tells files from servers, and refuses a bad name before anything is read.
func (c Connection) classify(names []string) (files source.Group, targets []conn.Target, err error) {
	if len(names) == 0 {
		return nil, nil, errors.New("no source was named")
	}
	for i, name := range names {
		_, statErr := os.Stat(name)
		switch isFile := name == "-" || statErr == nil; {
		case isFile && slices.Contains(names[:i], name):
			return nil, nil, fmt.Errorf("%s is given twice; give each source once", name)
		case isFile:
			files = append(files, source.NewFile(name, fileFormats))
		case name == "" || conn.IsAddress(name):
			target, err := c.target(name)
			if err != nil {
				return nil, nil, err
			}
			targets = append(targets, target)
		default:
			return nil, nil, fmt.Errorf("%s: %w; give a file that exists, or a server as host:port or redis://host", name, errors.Unwrap(statErr))
		}
	}
	return files, targets, nil
}

// OpenDemo opens an incident that is played in the embedded engine, and so needs no server. The names
// are those of rmemdiag demo --list, and an empty one is the first.
func OpenDemo(name string, options ...Option) (*Source, error) {
	incident, err := demo.Find(name)
	if err != nil {
		return nil, err
	}
	return &Source{settings: defaults().with(append([]Option{WithAssumptions(incident.Assume...)}, options...)), parts: incident}, nil
}

// Close ends the source's connections. It waits for a use that is under way.
func (s *Source) Close() error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.parts != nil {
		s.parts.Close()
		s.parts = nil
	}
	return nil
}

func (s *Source) examine(ctx context.Context, j *job) (source.Reading, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.parts == nil {
		return source.Reading{}, errClosed
	}
	return s.parts.Examine(ctx, j.request)
}

func (s *Source) each(ctx context.Context, j *job, filter source.Filter, visit source.Visit) (notes []string, err error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.parts == nil {
		return nil, errClosed
	}
	return s.parts.Each(ctx, j.request, filter, visit)
}

// incomplete returns an ErrIncomplete that names the nodes that were missed, or nil.
func incomplete(reading source.Reading) error {
	if missed := reading.Missed(); missed != "" {
		return fmt.Errorf("%w: %s", ErrIncomplete, missed)
	}
	return nil
}

// examineBaseline returns an empty reading when there is no baseline.
func (j *job) examineBaseline(ctx context.Context) (source.Reading, error) {
	if j.baseline == nil {
		return source.Reading{}, nil
	}
	earlier := *j
	earlier.request.At = j.baseline.settings.at
	reading, err := j.baseline.examine(ctx, &earlier)
	if missed := reading.Missed(); missed != "" {
		return source.Reading{}, fmt.Errorf("growth cannot be measured from it, because %s", missed)
	}
	return reading, err
}

// checkComparable refuses an earlier reading of some of the data beside a later one of all, since the
// rest would pass for growth.
func checkComparable(earlier, later source.Reading) error {
	if lacks := earlier.Lacks(); lacks != "" && later.Lacks() == "" {
		return fmt.Errorf("growth cannot be measured from it, because %s", lacks)
	}
	return nil
}
