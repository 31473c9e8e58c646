// Package rdbfile turns an RDB file into evidence, pricing each key as the release that wrote the
// file would hold it after loading it.
package rdbfile

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/cluster"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// Options supply what a file does not hold.
type Options struct {
	// Settings are the assumed ones. The encoding limits, the allocator's quantum, cluster mode,
	// maxmemory and the policy change the sizes of keys.
	Settings diagnose.Settings
	// Patterns are the user's own families.
	Patterns []string
	// Claims are the owners' patterns.
	Claims []string
	// Part narrows the evidence to some keys.
	Part source.Part
	// Values asks for a sample of the values, to see how they compress and repeat.
	Values bool
	// Filled, if set, collects cluster slots that hold keys: in a large file, those of a fair sample.
	Filled *cluster.Filled
	// Progress, if set, is told how many bytes have been taken from the reader, every thousand keys
	// or so. It is called on the goroutine that called Examine or Each.
	Progress func(bytesRead int64)
}

// Sniff reports whether content that starts with these bytes, nine or more, is an RDB file. That
// includes an append-only file with an RDB preamble, and versions too new to be read.
func Sniff(header []byte) bool { return rdbscan.IsRDB(header) }

// Examine reads a whole file, which may be compressed. A damaged file gives an error and no evidence.
func Examine(ctx context.Context, name string, r io.Reader, options Options) (*diagnose.Evidence, error) {
	file, err := open(ctx, r, options)
	if err != nil {
		return nil, explain(name, err)
	}
	defer file.close()
	var keyspace *diagnose.Keyspace
	var others int64
	if options.Part.IsAll() {
		keyspace = takeCensus(file, options).Keyspace()
	} else {
		keyspace, others = takePart(file, options)
	}
	if err := file.scanner.Err(); err != nil {
		return nil, explain(name, err)
	}
	if file.loader != nil {
		file.loader.contents.attach(keyspace)
	}
	e := file.evidence(name, keyspace)
	e.Memory.Used.Value += others
	return e, nil
}

// Each calls visit for every key in a file, expired ones too, and returns the caveats that a report
// would print. Neither of visit's arguments may be kept, and the key's Name is not set.
// Damage can show as late as the checksum, when every key has been visited.
func Each(ctx context.Context, name string, r io.Reader, options Options, visit func(name []byte, key *diagnose.Key) error) (notes []string, err error) {
	file, err := open(ctx, r, options)
	if err != nil {
		return nil, explain(name, err)
	}
	defer file.close()
	file.listing = true
	for keys, more := newBatch(), true; more; {
		more = file.fill(keys)
		if err := keys.inFileOrder().each(visit); err != nil {
			return nil, err
		}
	}
	if err := file.scanner.Err(); err != nil {
		return nil, explain(name, err)
	}
	return file.notes(), nil
}

// explain adds the file's name and the next step to an error.
func explain(name string, err error) error {
	const fetchAgain = "copy it again, or take a new one with redis-cli --rdb FILE"
	var next string
	switch {
	case errors.Is(err, rdbscan.ErrNotRDB):
		next = "; give a dump.rdb, or the .base.rdb file of an appendonlydir"
	case errors.Is(err, rdbscan.ErrTruncated):
		next = "; if it is still being written, wait; otherwise " + fetchAgain
	case errors.Is(err, rdbscan.ErrUnsupported):
		next = "; use a newer rmemdiag, or load the file into a server and check that"
	case errors.Is(err, rdbscan.ErrCorrupt), errors.Is(err, rdbscan.ErrChecksum), errors.Is(err, errCompression):
		next = "; " + fetchAgain
	}
	return fmt.Errorf("%s: %w%s", units.Name(name), err, next)
}
