package recording

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

var errNoRecording = errors.New("it is not a recording")

// contents is a recording as far as it had been written when it was opened.
type contents struct {
	io.ReaderAt
	size int64
}

func sniff(header []byte) bool { return bytes.HasPrefix(header, []byte(title)) }

func (c contents) checkVersion() error {
	start := make([]byte, len(firstLine)+8)
	n, _ := c.ReadAt(start, 0)
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	number, _ := strconv.Atoi(strings.TrimPrefix(line, title))
	switch {
	case !sniff(start[:n]):
		return errNoRecording
	case number > version:
		return fmt.Errorf("the recording has format version %d, from a newer release, and this one reads up to %d; upgrade rmemdiag", number, version)
	case strings.HasSuffix(line, "\r"):
		return damaged("its line ends were changed, as if it were text")
	case number < 1:
		return damaged("it has no format version")
	}
	return nil
}

// extent says how much of a file is records.
type extent struct {
	// end is where the last sound record ends.
	end int64
	// lost counts the damaged bytes. A last record that is cut short is no damage: it may be on its way.
	lost int64
}

// scan visits the sound records in the order in which they were written. Visit must not keep the bytes.
func (c contents) scan(ctx context.Context, visit func(h head, record []byte) error) (extent, error) {
	found := extent{end: int64(len(firstLine))}
	reader := bufio.NewReaderSize(io.NewSectionReader(c, found.end, c.size-found.end), 64<<10)
	var record []byte
	for offset := found.end; offset+headBytes <= c.size; {
		start, err := reader.Peek(headBytes)
		if err != nil {
			return found, unlessShrunk(err)
		}
		h, valid := parseHead(start)
		if !valid {
			skipped, _ := reader.Discard(1)
			offset, found.lost = offset+int64(skipped), found.lost+int64(skipped)
			continue
		}
		if h.offset = offset; offset+h.size > c.size {
			break
		}
		record = slices.Grow(record[:0], int(h.size))[:h.size]
		if _, err := io.ReadFull(reader, record); err != nil {
			return found, unlessShrunk(err)
		}
		if offset += h.size; !isIntact(record) {
			found.lost += h.size
			continue
		}
		if found.end = offset; ctx.Err() != nil {
			return found, ctx.Err()
		}
		if err := visit(h, record); err != nil {
			return found, err
		}
	}
	return found, nil
}

// unlessShrunk passes over the end of a file whose writer has just taken back half a record.
func unlessShrunk(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// eachHead is scan for those who unpack nothing.
func (c contents) eachHead(ctx context.Context, visit func(head)) (extent, error) {
	return c.scan(ctx, func(h head, _ []byte) error {
		visit(h)
		return nil
	})
}

// load reads a record that a scan has found. It returns nil for the zero head.
func load[T body](c contents, h head) (*T, error) {
	if h.size == 0 {
		return nil, nil
	}
	record := make([]byte, h.size)
	if _, err := c.ReadAt(record, h.offset); err != nil {
		return nil, err
	}
	return decode[T](record)
}
