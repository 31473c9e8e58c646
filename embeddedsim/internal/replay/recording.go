package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
	"github.com/rmemdiag/rmemdiag/internal/redis/trace"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// mostRequests bounds a trace, which is held in memory for all the runs at 32 bytes a request.
const mostRequests = 30_000_000

// Recording is a trace, and the keyspace that it starts from.
type Recording struct {
	// Workload describes the trace, and its Horizon is the trace's length.
	Workload diagnose.Workload
	// Notes are caveats, a sentence each.
	Notes []string

	// model holds the source's keys that the trace does not name.
	model    *workload.Model
	requests []request
	keys     []tracedKey
	numbers  map[engine.ID]uint32
}

type request struct {
	at, ttl engine.Time
	key     uint32
	size    int32
	op      trace.Op
}

type tracedKey struct {
	id            engine.ID
	name, pattern string
	// resident is nil unless the source holds the key.
	resident *diagnose.Key
}

// EachKey calls visit for every key of a source.
type EachKey func(visit func(name []byte, key *diagnose.Key) error) error

// Record reads a trace. each may be nil, and then only the keys that the evidence names can be hit.
func Record(ctx context.Context, source *diagnose.Evidence, wanted []string, r io.Reader, each EachKey) (*Recording, error) {
	model, err := workload.Still(source, wanted)
	if err != nil {
		return nil, err
	}
	rec := &Recording{model: model, numbers: map[engine.ID]uint32{}}
	summary, err := trace.Read(r, func(request *trace.Request) error { return cmp.Or(ctx.Err(), rec.add(request)) })
	if err != nil {
		return nil, err
	}
	rec.sortIntoFamilies()
	rec.describe(summary)
	if each == nil {
		each = rec.namedKeys
	}
	var seen int64
	err = each(func(name []byte, key *diagnose.Key) error {
		seen++
		rec.adopt(name, key)
		return nil
	})
	keys, _ := source.KeyCounts()
	allNames := seen >= keys.Value/2
	if summary.Monitor {
		rec.inferRefills(allNames)
	}
	if !allNames {
		rec.Workload.Guessed = append(rec.Workload.Guessed, "that the trace asks for none of the resident keys whose names the source does not give")
	}
	return rec, err
}

func tracedID(db int, name string) engine.ID {
	return engine.NumberID(uint64(engine.NameID(name)) + uint64(db)<<1)
}

func (rec *Recording) add(r *trace.Request) error {
	if len(rec.requests) == mostRequests {
		return fmt.Errorf("more than %s requests: replay a part of the trace", units.Count(mostRequests))
	}
	id := tracedID(r.DB, r.Key)
	number, known := rec.numbers[id]
	if !known {
		number = uint32(len(rec.keys))
		rec.numbers[id], rec.keys = number, append(rec.keys, tracedKey{id: id, name: strings.Clone(r.Key)})
	}
	rec.requests = append(rec.requests, request{engine.Time(r.At), engine.Time(r.TTL), number, int32(r.Size), r.Op})
	return nil
}

// sortIntoFamilies puts each name in the source's family for it, or else in one inferred from the trace.
func (rec *Recording) sortIntoFamilies() {
	census, own := diagnose.NewCensus(), cmp.Or(rec.model.Source.Keyspace, &diagnose.Keyspace{})
	for i := range rec.keys {
		if f := own.FamilyOf(diagnose.Name(rec.keys[i].name)); f != nil {
			rec.keys[i].pattern = f.Pattern
		} else {
			census.Add([]byte(rec.keys[i].name), &diagnose.Key{Type: "string", Bytes: 1}, 1)
		}
	}
	const mostInferred = 100
	inferred := census.Keyspace()
	inferred.Families = inferred.Families[:min(len(inferred.Families), mostInferred)]
	for i := range rec.keys {
		if key := &rec.keys[i]; key.pattern == "" {
			key.pattern = cmp.Or(inferred.FamilyOf(diagnose.Name(key.name)), &diagnose.Family{Pattern: workload.AllKeys}).Pattern
		}
	}
}

func (rec *Recording) namedKeys(visit func([]byte, *diagnose.Key) error) error {
	keyspace := cmp.Or(rec.model.Source.Keyspace, &diagnose.Keyspace{})
	keys := slices.Clone(keyspace.Biggest)
	for _, f := range keyspace.Families {
		keys = append(keys, f.Examples...)
	}
	for i := range keys {
		if err := visit([]byte(keys[i].Name), &keys[i]); err != nil {
			return err
		}
	}
	return nil
}

func (rec *Recording) adopt(name []byte, key *diagnose.Key) {
	number, traced := rec.numbers[tracedID(key.DB, string(name))]
	if !traced || rec.keys[number].resident != nil || key.Expired() {
		return
	}
	kept, own := *key, &rec.keys[number]
	kept.Name, own.resident = diagnose.Name(own.name), &kept
	rec.model.Remove(&kept, own.pattern)
}

func (rec *Recording) describe(summary trace.Summary) {
	var reads, grown float64
	for _, r := range rec.requests {
		switch r.op {
		case trace.Get:
			reads++
		case trace.Grow:
			grown++
		}
	}
	// The horizon must take in the last request, and have room for every step.
	length := max(rec.requests[len(rec.requests)-1].at-rec.requests[0].at, engine.Millisecond)
	seconds := max(length.Seconds(), 1)
	w := rec.model.Workload
	w.Kind, w.Horizon = diagnose.WorkloadTrace, time.Duration(min(length, engine.Span(1<<62)))*time.Microsecond
	w.Reads = diagnose.ReadsTraced
	w.ReadsPerSecond, w.WritesPerSecond = reads/seconds, (float64(len(rec.requests))-reads)/seconds
	w.Measured = append(w.Measured, units.Plural(int64(len(rec.requests)), "request")+" for "+units.Plural(int64(len(rec.keys)), "key"))
	if grown > 0 {
		w.Guessed = append(w.Guessed, "the sizes of collections, from the elements that the trace adds and removes")
	}
	rec.Workload = w
	if len(summary.Ignored) > 0 {
		names := slices.SortedFunc(maps.Keys(summary.Ignored), func(a, b string) int { return cmp.Or(summary.Ignored[b]-summary.Ignored[a], strings.Compare(a, b)) })
		names = names[:min(len(names), 5)]
		for i, name := range names {
			names[i] = fmt.Sprintf("%s (%s)", units.Name(name), units.Count(int64(summary.Ignored[name])))
		}
		rec.Notes = append(rec.Notes, "Commands that the engine does not model were left out, most often "+strings.Join(names, ", ")+".")
	}
}
