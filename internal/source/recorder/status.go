package recorder

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
)

// Status is what the recorder knows at one moment. Nothing in it changes, so it can be handed on.
type Status struct {
	// Name is the addresses that the user gave. Unlike those of the nodes, it outlasts a failover.
	Name      string
	Began, At time.Time
	Nodes     []Node
	Unrelated bool

	// Path is empty when nothing is saved. WriteErr says why records are being lost.
	Path     string
	Size     int64
	WriteErr error
}

// Node is the status of one server.
type Node struct {
	// Now is what INFO last said, with the rates of the last minute, or why there is no answer.
	Now *diagnose.Evidence
	// Hits and Misses are the application's, and Events the node's, since the recorder began.
	Hits, Misses int64
	Events       map[diagnose.EventKind]int64

	shard diagnose.Shard
	look  *diagnose.Evidence
	past  recording.Past
}

func (r *recorder) publish() {
	if r.OnStatus == nil {
		return
	}
	s := &Status{
		Name: strings.Join(r.roster.Named, " "), Began: r.began, At: r.now(), Unrelated: r.roster.Unrelated,
		Path: r.Path, Size: r.file.Size(), WriteErr: r.writeErr,
	}
	for _, t := range r.tracks {
		if now := cmp.Or(t.down, t.state); now != nil {
			s.Nodes = append(s.Nodes, Node{Now: now, Hits: t.hits, Misses: t.misses, Events: maps.Clone(t.counts), shard: t.Shard, look: t.look, past: t.past})
		}
	}
	if len(s.Nodes) > 0 {
		r.OnStatus(s)
	}
}

// Reading is the evidence that a check of the recording would rest on, but for a thinner past.
func (s *Status) Reading() source.Reading {
	reading := source.Reading{Unrelated: s.Unrelated}
	for _, node := range s.Nodes {
		var e *diagnose.Evidence
		switch {
		case node.Now.Unreachable != "":
			reading.Nodes = append(reading.Nodes, &diagnose.Evidence{Source: node.Now.Source, Unreachable: node.Now.Unreachable, Shard: node.shard})
			continue
		case node.look != nil && node.look.Keyspace != nil && recording.Differ(node.look, node.Now, recording.Tolerance):
			e = recording.WithTraffic(node.look, node.Now)
		default:
			e = recording.Combine(node.Now, node.look)
		}
		e.Readings, e.Shard.ID, e.Shard.Slots = node.past.Series(), node.shard.ID, node.shard.Slots
		reading.Nodes = append(reading.Nodes, e)
	}
	return reading
}

// lighten returns what is held in memory of a look, which is one for each node. The file has all of it.
func (r *recorder) lighten(look *diagnose.Evidence) *diagnose.Evidence {
	const fewExamples = 2
	light := *look
	if light.Keyspace = nil; r.OnStatus == nil || look.Keyspace == nil {
		return &light
	}
	k := *look.Keyspace
	k.Families, light.Keyspace = slices.Clone(k.Families), &k
	for i := range k.Families {
		if f := &k.Families[i]; f.Bytes.Value < k.Bytes.Value/50 && len(f.Examples) > fewExamples {
			f.Examples = slices.Clone(f.Examples[:fewExamples])
		}
	}
	return &light
}
