package recording

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Append opens the recording at the path, or starts one. It leaves any other file alone.
func Append(ctx context.Context, path string, limit int64) (*Writer, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	stat, missing := os.Stat(path)
	if missing == nil && !stat.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot record to %s: it is not an ordinary file; choose another --output", path)
	}
	w := &Writer{path: path, limit: limit, levels: levels{}, newest: map[series]head{}, missed: map[int]bool{}}
	err := w.open()
	if err == nil {
		if err = w.resume(ctx); err != nil {
			_ = w.file.Close()
			if errors.Is(missing, fs.ErrNotExist) {
				_ = os.Remove(path)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot record to %s: %w; choose another --output", path, withoutPath(err))
	}
	return w, nil
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

func (w *Writer) open() (err error) {
	if w.file, err = os.OpenFile(w.path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	if !lock(w.file) {
		_ = w.file.Close()
		return errors.New("another watch is writing it")
	}
	return nil
}

// resume finds the end of the last sound record, and drops what a crash left after it.
func (w *Writer) resume(ctx context.Context) (err error) {
	if w.size, err = w.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if w.size == 0 {
		return w.write([]byte(firstLine))
	}
	if err := w.contents().checkVersion(); err != nil {
		return err
	}
	// What a killed thinning left.
	_ = os.Remove(w.pendingPath())
	found, err := w.contents().eachHead(ctx, func(h head) {
		w.note(h)
		w.levels[h.series()] = w.newest[h.series()].at
	})
	if err != nil {
		return err
	}
	w.size = found.end
	return w.file.Truncate(w.size)
}

// beginAgainIfGone starts a new recording where the file has been deleted, moved away or emptied, as
// people do when a disk is full. What is written would otherwise be lost without a word.
func (w *Writer) beginAgainIfGone(now time.Time) error {
	there, err := os.Stat(w.path)
	if err == nil && there.Size() > 0 {
		if ours, err := w.file.Stat(); err != nil || !os.SameFile(there, ours) || there.Size() < w.size {
			return errors.New("something else has replaced it or cut it short; move it away")
		}
		return nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	start, h := []byte(firstLine), head{kind: kindRoster, flags: OfEvent, at: now}
	roster, err := encode(h, w.roster)
	if err != nil {
		return err
	}
	_, _ = w.awaitSync(), w.file.Close()
	w.size, w.first, w.newest = 0, time.Time{}, map[series]head{}
	if err := w.open(); err != nil {
		return err
	}
	if w.roster != nil {
		start, h.offset, h.size = append(start, roster...), int64(len(start)), int64(len(roster))
	}
	if err = w.write(start); err == nil && h.size > 0 {
		w.note(h)
	}
	return err
}
