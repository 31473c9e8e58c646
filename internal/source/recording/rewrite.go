package recording

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"
)

// makeRoom thins the recording if so many more bytes would take it past its limit.
func (w *Writer) makeRoom(now time.Time, bytes int64) error {
	// Each attempt reads the whole file, and fills what little is free on the disk.
	const retryAfter = time.Minute
	switch {
	case w.size+bytes <= w.limit:
		return nil
	case bytes > w.limit/2:
		return w.tooSmall()
	case now.Sub(w.failedAt) < retryAfter:
		return w.thinningErr
	}
	if w.thinningErr = w.thin(now, min(w.limit*2/3, w.limit-bytes)); w.thinningErr == nil && w.size+bytes > w.limit {
		w.thinningErr = w.tooSmall()
	}
	if w.thinningErr != nil {
		w.failedAt = now
	}
	return w.thinningErr
}

func (w *Writer) pendingPath() string {
	return filepath.Join(filepath.Dir(w.path), "."+filepath.Base(w.path)+".thinned")
}

// thin replaces the file with one of at most that size. Readers that have it open keep the old one.
func (w *Writer) thin(now time.Time, size int64) error {
	ctx, s := context.Background(), sieve{now: now, span: now.Sub(w.first)}
	// The present of each track is kept whatever its rank. A track that has ended has none.
	roster, err := load[Roster](w.contents(), w.newest[series{kind: kindRoster}])
	if err != nil {
		return err
	}
	isPresent := func(h head) bool {
		return w.newest[h.series()].offset == h.offset && (h.kind == kindRoster || roster.has(h.track))
	}
	size -= int64(len(firstLine))
	if _, err = w.contents().eachHead(ctx, func(h head) {
		if isPresent(h) {
			size -= h.size
		} else {
			s.count(h, h.size)
		}
	}); err != nil {
		return err
	}
	s.fit(size)

	thinned := &Writer{path: w.pendingPath(), newest: map[series]head{}}
	defer func() { _ = os.Remove(thinned.path) }()
	if err := thinned.copyFrom(ctx, w, func(h head) bool { return isPresent(h) || s.keeps(h) }); err != nil {
		return err
	}
	// Windows does not replace a file that is open.
	_, _ = w.awaitSync(), w.file.Close()
	if err = os.Rename(thinned.path, w.path); err == nil {
		w.size, w.first, w.newest = thinned.size, thinned.first, thinned.newest
	}
	return cmp.Or(w.open(), err)
}

// copyFrom fills a new file with some of another's records, and closes it.
func (w *Writer) copyFrom(ctx context.Context, old *Writer, keeps func(head) bool) error {
	stat, err := old.file.Stat()
	if err != nil {
		return err
	}
	if w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, stat.Mode().Perm()); err != nil {
		return err
	}
	out := bufio.NewWriterSize(w.file, 64<<10)
	_, _ = out.WriteString(firstLine)
	w.size = int64(len(firstLine))
	_, err = old.contents().scan(ctx, func(h head, record []byte) error {
		if !keeps(h) {
			return nil
		}
		h.offset, w.size = w.size, w.size+h.size
		w.note(h)
		_, err := out.Write(record)
		return err
	})
	return cmp.Or(err, out.Flush(), w.file.Sync(), w.file.Close())
}
