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
)

// KeysReport says what the data is made of, in its Evidence.Keyspace. Its fixes have not been judged.
type KeysReport diagnose.Report

// Keys reads the source for its key families, its biggest keys, and their TTLs and idle times. It can
// return a report together with [ErrIncomplete].
func Keys(ctx context.Context, s *Source, options ...Option) (*KeysReport, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, err
	}
	reading, err := j.examineAfterBaseline(ctx, s)
	if err != nil {
		return nil, err
	}
	return (*KeysReport)(j.diagnose(reading)), incomplete(reading)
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
