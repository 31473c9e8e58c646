package recording

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/compressed"
	"github.com/rmemdiag/rmemdiag/internal/source/snapshot"
)

// Hide puts stand-ins in place of the roster's names, unless they are stand-ins already.
func (r *Roster) Hide(names *snapshot.Redactor) {
	if r.Redaction() != "" {
		return
	}
	for i := range r.Named {
		r.Named[i] = names.Address(r.Named[i])
	}
	for i, m := range r.Members {
		e := diagnose.Evidence{Source: m.Source, Shard: m.Shard}
		names.Evidence(&e)
		r.Members[i].Source, r.Members[i].Shard = e.Source, e.Shard
	}
}

// Redaction is that of the members' sources.
func (r *Roster) Redaction() string {
	if len(r.Members) == 0 {
		return ""
	}
	return r.Members[0].Source.Redaction
}

// Redact writes a copy of the recording at the path, with stand-ins for its names and addresses.
// Records of a kind that this release does not know are left out, since they could hold names.
func Redact(ctx context.Context, w io.Writer, path string, names *snapshot.Redactor) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w; check the file's path and permissions", err)
	}
	defer func() { _ = file.Close() }()
	content, err := compressed.Open(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer func() { _ = content.Close() }()
	return use(path, content, func(c contents) error {
		// The words that are kept are settled first, so that a family has one stand-in throughout.
		if _, err := c.scan(ctx, func(h head, record []byte) error {
			if h.kind != kindLook {
				return nil
			}
			return rewrite(io.Discard, h, record, names.Evidence)
		}); err != nil {
			return err
		}
		if _, err := io.WriteString(w, firstLine); err != nil {
			return err
		}
		var hidden bool
		_, err := c.scan(ctx, func(h head, record []byte) error {
			switch h.kind {
			case kindRoster:
				return rewrite(w, h, record, func(r *Roster) {
					hidden = r.Redaction() != ""
					r.Hide(names)
				})
			case kindReading:
				return rewrite(w, h, record, func(r *diagnose.Reading) {
					if !hidden {
						names.Reading(r)
					}
				})
			case kindState, kindLook:
				return rewrite(w, h, record, names.Evidence)
			}
			return nil
		})
		return err
	})
}

func rewrite[T body](w io.Writer, h head, record []byte, change func(*T)) error {
	value, err := decode[T](record)
	if err != nil {
		return err
	}
	change(value)
	if record, err = encode(h, value); err == nil {
		_, err = w.Write(record)
	}
	return err
}
