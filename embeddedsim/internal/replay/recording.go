package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
	"github.com/rmemdiag/rmemdiag/internal/redis/trace"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// mostRequests bounds a trace, so that one with a new key in each request is replayed in under 2 GiB.
const mostRequests = 30_000_000

// Recording is a trace, and the keyspace that it starts from.
type Recording struct {
	// Workload describes the trace, and its Horizon is the trace's length.
	Workload diagnose.Workload
	// Notes are caveats, a sentence each.
	Notes []string

	// model holds the source's keys that the trace does not name.
	model    *workload.Model
	requests requestLog
	// kindOf is by key, and gives a place in kinds. wanted holds the patterns that a plan can change.
	kindOf []uint16
	kinds  []keyKind
	wanted []string
	// held lists the traced keys that the source holds, and isHeld is by key.
	held   []heldKey
	isHeld bitset
	// meanSize is that of the values that requests give.
	meanSize float64
	// room is shared out among the runs, by the entries that each may need.
	room *semaphore.Weighted
}

type heldKey struct {
	bytes int64
	// ttl is zero for none, and frequency is -1 when unknown.
	ttl       engine.Time
	key, idle uint32
	frequency int16
}

// nameHash is in two halves, since a map then packs it with a key's number in 12 bytes.
type nameHash [2]uint32

func hashName[T string | []byte](db int, name T) nameHash {
	id := engine.NumberID(uint64(engine.NameID(name)) + uint64(db)<<1)
	return nameHash{uint32(id), uint32(id >> 32)}
}

// EachKey calls visit for every key of a source.
type EachKey func(visit func(name []byte, key *diagnose.Key) error) error

// Record reads a trace. each may be nil, and then only the keys that the evidence names can be hit.
func Record(ctx context.Context, source *diagnose.Evidence, wanted []string, r io.Reader, each EachKey) (*Recording, error) {
	model, err := workload.Still(source, wanted)
	if err != nil {
		return nil, err
	}
	rec := &Recording{model: model, wanted: wanted, room: semaphore.NewWeighted(entriesAtOnce)}
	numbers, sorter := map[nameHash]uint32{}, newNameSorter(source.Keyspace, wanted)
	summary, err := trace.Read(r, func(request *trace.Request) error { return cmp.Or(ctx.Err(), rec.add(request, numbers, sorter)) })
	if err != nil {
		return nil, err
	}
	rec.kinds, rec.isHeld = sorter.settle(), newBitset(len(rec.kindOf))
	rec.describe(summary)
	if each == nil {
		each = rec.namedKeys
	}
	var seen int64
	err = each(func(name []byte, key *diagnose.Key) error {
		seen++
		if number, traced := numbers[hashName(key.DB, name)]; traced {
			rec.adopt(number, name, key)
		}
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

func (rec *Recording) add(r *trace.Request, numbers map[nameHash]uint32, sorter *nameSorter) error {
	if rec.requests.count == mostRequests {
		return fmt.Errorf("more than %s requests: replay a part of the trace", units.Count(mostRequests))
	}
	hash := hashName(r.DB, r.Key)
	number, known := numbers[hash]
	if !known {
		kind, err := sorter.sort(r.Key)
		if err != nil {
			return err
		}
		number = uint32(len(rec.kindOf))
		numbers[hash], rec.kindOf = number, append(rec.kindOf, kind)
	}
	rec.requests.add(&request{engine.Time(r.At), engine.Time(r.TTL), number, int32(r.Size), int64(len(r.Key)), r.Op})
	return nil
}

func (rec *Recording) patternOf(key uint32) string { return rec.kinds[rec.kindOf[key]].pattern }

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

func (rec *Recording) adopt(number uint32, name []byte, key *diagnose.Key) {
	if rec.isHeld.has(int(number)) || key.Expired() {
		return
	}
	held := heldKey{key: number, bytes: key.Bytes, idle: uint32(min(key.IdleSeconds.Value, math.MaxUint32)), frequency: int16(key.Frequency.Or(-1))}
	if key.HasTTL() {
		held.ttl = max(engine.Seconds(float64(key.TTLMillis)/1000), 1)
	}
	rec.held = append(rec.held, held)
	rec.isHeld.add(int(number))
	named := *key
	named.Name = diagnose.Name(name)
	rec.model.Remove(&named, rec.patternOf(number))
}

func (rec *Recording) describe(summary trace.Summary) {
	var reads, grown, sized, bytes float64
	for _, r := range rec.requests.all {
		if r.size > 0 {
			sized, bytes = sized+1, bytes+float64(r.size)
		}
		switch r.op {
		case trace.Get:
			reads++
		case trace.Grow:
			grown++
		}
	}
	rec.meanSize = bytes / max(sized, 1)
	// The horizon must take in the last request, and have room for every step.
	length := max(rec.requests.last-rec.requests.first, engine.Millisecond)
	seconds := max(length.Seconds(), 1)
	w := rec.model.Workload
	w.Kind, w.Horizon = diagnose.WorkloadTrace, time.Duration(min(length, engine.Span(1<<62)))*time.Microsecond
	w.Reads = diagnose.ReadsTraced
	w.ReadsPerSecond, w.WritesPerSecond = reads/seconds, (float64(rec.requests.count)-reads)/seconds
	w.Measured = append(w.Measured, units.Plural(int64(rec.requests.count), "request")+" for "+units.Plural(int64(len(rec.kindOf)), "key"))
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
