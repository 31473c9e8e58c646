// Package history reads the past that monitoring has kept: from Prometheus, or from the saved output
// of Prometheus, CloudWatch or Grafana. It is a source by itself, or adds readings to another's.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// DefaultRange is how far back Prometheus is asked. It is what Prometheus keeps by default.
const DefaultRange = 15 * 24 * time.Hour

// Options are those of rmemdiag.HistoryOptions, which describes them.
type Options struct {
	Labels          []string
	Range           time.Duration
	End             time.Time
	Zone            *time.Location
	Password, Token string
	Headers         []string
}

// Source is the history of one or more servers.
type Source struct {
	name    string
	servers []*server
	// series holds all that the files have, and from Prometheus only enough to tell servers apart.
	series     []*series
	prometheus *prometheus
	notes      []string
}

// Open reads the files, and asks a Prometheus which servers it has.
func Open(ctx context.Context, names []string, options Options) (*Source, error) {
	choices, err := parseChoices(options.Labels)
	if err != nil {
		return nil, err
	}
	s := &Source{}
	var shown []string
	for _, name := range names {
		name, err := s.read(ctx, name, choices, options)
		if err != nil {
			return nil, fmt.Errorf("--history %s: %w", name, err)
		}
		shown = append(shown, name)
	}
	s.name = units.FirstFew(3, shown)
	if s.servers, err = findServers(s.series, choices); err != nil {
		return nil, fmt.Errorf("--history %s: %w", s.name, err)
	}
	return s, nil
}

// read returns the name as it may be shown.
func (s *Source) read(ctx context.Context, name string, choices []choice, options Options) (shown string, err error) {
	var found contents
	if lower := strings.ToLower(name); !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://") {
		shown = name[strings.LastIndex(name, "@")+1:]
		if found, err = readFile(name, cmp.Or(options.Zone, time.Local)); err == nil {
			shown = name
		}
	} else if s.prometheus != nil {
		return "URL", errors.New("give one Prometheus; any others can be saved replies")
	} else if s.prometheus, err = newPrometheus(name, options); err != nil {
		return "URL", err
	} else {
		shown = s.prometheus.String()
		found, err = s.prometheus.list(ctx, choices)
	}
	s.series, s.notes = append(s.series, found.series...), append(s.notes, found.notes...)
	return shown, err
}

func (s *Source) pastOf(ctx context.Context, server *server) (*past, error) {
	found := contents{series: s.series}
	if s.prometheus != nil {
		var err error
		if found, err = s.prometheus.fetch(ctx, server); err != nil {
			return nil, fmt.Errorf("--history %s: %w", s.prometheus, err)
		}
		found.series = append(found.series, slices.DeleteFunc(slices.Clone(s.series), s.prometheus.listed)...)
	}
	p := newPast(server, found.series, len(s.servers) == 1)
	p.notes = slices.Compact(slices.Concat(s.notes, found.notes, p.notes))
	return p, nil
}

// Examine gives the server as of its last reading. Several must be declared to be shards.
func (s *Source) Examine(ctx context.Context, request source.Request) (source.Reading, error) {
	if len(s.servers) > 1 && !request.Shards {
		return source.Reading{}, fmt.Errorf("%w; or add them up with --shards", errWhichServer(s.servers))
	}
	var reading source.Reading
	for _, server := range s.servers {
		p, err := s.pastOf(ctx, server)
		if err != nil {
			return source.Reading{}, err
		}
		readings, err := p.readings(request.Assume.Settings().MaxMemory.Value)
		if err != nil {
			return source.Reading{}, fmt.Errorf("--history %s: %w", s.name, err)
		}
		_, label, _ := strings.Cut(server.name, "=")
		e := p.evidence(cmp.Or(label, s.name), readings)
		e.Notes = append(e.Notes, fmt.Sprintf("Read from %s: %s. The figures are those of the last, at %s.",
			s.name, units.Plural(int64(len(readings)), "reading"), e.Taken.Format("2006-01-02 15:04 UTC")))
		request.Assume.Apply(e)
		reading.Nodes = append(reading.Nodes, e)
	}
	return reading, nil
}

// AddTo gives each node its past. One node gets the only server of a history, whatever its labels.
func (s *Source) AddTo(ctx context.Context, nodes []*diagnose.Evidence) error {
	var missing []*diagnose.Evidence
	var taken []*server
	for _, node := range nodes {
		server := serverOf(node, s.servers, s.series)
		if len(nodes) == 1 && len(s.servers) == 1 {
			server = s.servers[0]
		}
		// Nodes on one host can all match the one exporter there.
		shared := len(nodes) > 1 && slices.ContainsFunc(nodes, func(other *diagnose.Evidence) bool {
			return other != node && serverOf(other, s.servers, s.series) == server
		})
		if server == nil || shared && !server.hasRunID(node, s.series) || node.Unreachable != "" {
			missing = append(missing, node)
			continue
		}
		p, err := s.pastOf(ctx, server)
		if err != nil {
			return err
		}
		if err := p.prepend(node); err != nil {
			return fmt.Errorf("--history %s: %w", s.name, err)
		}
		node.Notes, taken = append(node.Notes, strings.TrimSuffix("The history is from "+s.name+", "+server.name, ", ")+"."), append(taken, server)
	}
	switch {
	case len(taken) > 0:
	case len(nodes) == 1:
		return errWhichServer(s.servers)
	default:
		return fmt.Errorf("--history %s: no server in it has the run id or address of a node; check one node with --one-node and --history-label, or the history alone", s.name)
	}
	for _, node := range missing {
		node.Notes = append(node.Notes, "The history has nothing for "+node.Source.Name+".")
	}
	return nil
}

// Each fails, since a history has no keys.
func (s *Source) Each(context.Context, source.Request, source.Filter, source.Visit) ([]string, error) {
	return nil, errors.New("a history has no keys to list; give a dump or a server")
}

// Close has nothing to do.
func (s *Source) Close() {}
