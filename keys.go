package rmemdiag

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/snapshot"
)

// KeysReport says what the data is made of, in its Evidence.Keyspace. Its fixes have not been judged.
type KeysReport diagnose.Report

// WithValueSample makes [Check] also sample the values of an RDB file, as [Keys] and [Snapshot] always do,
// so that its savings include compression and duplicates. That takes longer.
func WithValueSample(sample bool) Option { return func(s *settings) { s.sampling.Savings = sample } }

// Keys reads the source for its key families, its biggest keys, and their TTLs and idle times. It can
// return a report together with [ErrIncomplete].
func Keys(ctx context.Context, s *Source, options ...Option) (*KeysReport, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	j.request.Sampling.Savings = true
	reading, err := j.examineAfterBaseline(ctx, s)
	if err != nil {
		return nil, err
	}
	if reading, err = j.forKeysReport(reading); err != nil {
		return nil, err
	}
	return (*KeysReport)(j.diagnose(reading)), incomplete(reading)
}

// forKeysReport says why fields are missing, and hides the names if that was asked for.
func (j *job) forKeysReport(reading source.Reading) (source.Reading, error) {
	for _, node := range reading.Nodes {
		if k := node.Keyspace; k != nil && k.FieldsUnread && slices.ContainsFunc(k.Families, hasHashes) {
			reason := "the server refused, or the budget ended; an RDB file shows them."
			if node.Source.Release().Before(7, 2) {
				reason = "before Redis 7.2 that resets their idle times. Add --read-members to accept that, or give an RDB file."
			}
			node.Notes = append(node.Notes, "The fields of hashes were not read: "+reason)
		}
	}
	if !j.redact {
		return reading, nil
	}
	secret, err := snapshot.Secret()
	if err != nil {
		return reading, err
	}
	hidden, err := snapshot.Redact(snapshot.Snapshot{Nodes: reading.Nodes}, secret)
	for _, node := range hidden.Nodes {
		node.Notes = []string{"Names and addresses are stand-ins, and notes were left out."}
	}
	reading.Nodes = hidden.Nodes
	return reading, err
}

func hasHashes(f diagnose.Family) bool {
	return slices.ContainsFunc(f.Types, func(t diagnose.TypeTally) bool { return t.Type == "hash" && t.Keys > 1 })
}

// KeyFilter chooses keys. The zero KeyFilter chooses them all.
type KeyFilter struct {
	// Pattern is a glob over names, and Type is as the TYPE command spells it.
	Pattern, Type string
	DB            diagnose.Maybe[int]
	NoTTL         bool
	MinBytes      int64
}

var keyTypes = []string{"string", "hash", "list", "set", "zset", "stream", "array"}

// EachKey calls visit, one call at a time, for every key of a server or an RDB file that passes the
// filter. Visit must keep neither of its arguments, nor use the source. The notes are caveats for the
// reader. A list that is not whole ends with an error.
func EachKey(ctx context.Context, s *Source, filter KeyFilter, visit func(name []byte, key *diagnose.Key) error, options ...Option) (notes []string, err error) {
	const moduleTypeLength = 9
	// A module's type keeps its case.
	if lower := strings.ToLower(filter.Type); slices.Contains(keyTypes, lower) {
		filter.Type = lower
	} else if lower != "" && len(lower) != moduleTypeLength {
		return nil, fmt.Errorf("--type %s is not a type; use %s, or a module's name as TYPE gives it", filter.Type, strings.Join(keyTypes, ", "))
	}
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	return s.each(ctx, j, source.Filter(filter), visit)
}

// ListKeys writes what [EachKey] visits, a line for each key, as "csv" or "jsonl".
func ListKeys(ctx context.Context, w io.Writer, s *Source, filter KeyFilter, format string, options ...Option) (notes []string, err error) {
	list, err := render.NewKeyWriter(w, format)
	if err != nil {
		return nil, err
	}
	listed := false
	notes, err = EachKey(ctx, s, filter, func(name []byte, key *diagnose.Key) error {
		listed = true
		return list.Write(name, key)
	}, options...)
	if err != nil && !listed {
		// A heading alone would pass for an empty list.
		return notes, err
	}
	return notes, cmp.Or(err, list.Flush())
}
