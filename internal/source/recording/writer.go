package recording

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// LeastSize is the smallest limit that a recording can be given.
	LeastSize = 64 << 10
	// mostWaiting bounds the records of events that are held back while the disk is full.
	mostWaiting = 2 << 20
	// syncEvery bounds what a power cut can take.
	syncEvery = 30 * time.Second
)

// Writer adds to a recording. It outlives a full disk: Err says whether the latest record was written.
// A nil Writer writes nothing.
type Writer struct {
	path        string
	file        *os.File
	size, limit int64
	levels      levels
	// first is the time of the oldest record, and newest holds the last of each series.
	first  time.Time
	newest map[series]head

	err error
	// missed holds the tracks whose latest reading was lost.
	missed  map[int]bool
	waiting []byte
	// roster is the latest, with which the file begins again if somebody empties it.
	roster *Roster
	// synced is when the latest sync began. While it is not waited for, syncing brings its result.
	synced  time.Time
	syncing chan error
	// failedAt is when thinning last failed, and thinningErr why.
	failedAt    time.Time
	thinningErr error
}

func (w *Writer) contents() contents { return contents{w.file, w.size} }

func (w *Writer) note(h head) {
	if w.first.IsZero() || h.at.Before(w.first) {
		w.first = h.at
	}
	if !h.at.Before(w.newest[h.series()].at) {
		w.newest[h.series()] = h
	}
}

// Earlier returns the roster with which the recording ends, and up to so many readings of each track.
// The roster is nil for a new recording.
func (w *Writer) Earlier(ctx context.Context, readings int) (*Roster, map[int]diagnose.Series, error) {
	if w == nil {
		return nil, nil, nil
	}
	roster, err := load[Roster](w.contents(), w.newest[series{kind: kindRoster}])
	if w.roster = roster; roster == nil {
		return nil, nil, err
	}
	var end time.Time
	for _, h := range w.newest {
		end = latest(end, h.at)
	}
	tracks, err := w.contents().readings(ctx, roster, period{w.first, end}, readings*len(roster.Members))
	return roster, tracks, err
}

// NextTrack is a number that no track in the recording has.
func (w *Writer) NextTrack() (next int) {
	for s := range w.newest {
		next = max(next, s.track+1)
	}
	return next
}

// Roster records who is followed from now on.
func (w *Writer) Roster(at time.Time, roster *Roster, flags Flags) {
	if add(w, head{kind: kindRoster, flags: flags, at: at}, roster); w != nil {
		w.roster = roster
	}
}

// State records what INFO says of a track, or why it does not answer.
func (w *Writer) State(track int, at time.Time, e *diagnose.Evidence, flags Flags) {
	add(w, head{kind: kindState, flags: flags, track: track, at: at}, e)
}

// Look records a look at a track's keys.
func (w *Writer) Look(track int, at time.Time, e *diagnose.Evidence, flags Flags) {
	add(w, head{kind: kindLook, flags: flags, track: track, at: at}, e)
}

// KeepLook marks a track's latest look as OfEvent, once it proves to have come before one.
func (w *Writer) KeepLook(track int) {
	if w == nil {
		return
	}
	h := w.newest[series{kindLook, track}]
	if h.size == 0 || h.flags&OfEvent != 0 {
		return
	}
	record := make([]byte, h.size)
	if _, w.err = w.file.ReadAt(record, h.offset); w.err == nil {
		h.flags |= OfEvent
		w.save(h, seal(h, record))
	}
}

// Reading records a reading. An earlier one can be given again as OfEvent, once it proves to have led up to one.
func (w *Writer) Reading(track int, r *diagnose.Reading, flags Flags) {
	if w == nil {
		return
	}
	h := head{kind: kindReading, flags: flags, track: track, at: r.At}
	isNew := r.At.After(w.levels[h.series()])
	if isNew {
		h.level = w.levels.nextReading(track, r.At, r.Capture != nil && len(r.Capture.Families) > 0)
	}
	if w.missed[track] {
		h.flags |= AfterGap
	}
	if add(w, h, r); isNew {
		w.missed[track] = w.err != nil && (flags&OfEvent == 0 || len(w.waiting) >= mostWaiting)
	}
}

func add[T body](w *Writer, h head, value *T) {
	if w == nil {
		return
	}
	if h.kind != kindReading && h.at.After(w.levels[h.series()]) {
		h.level = w.levels.next(h.series(), h.at)
	}
	record, err := encode(h, value)
	if w.err = err; err == nil {
		w.save(h, record)
	}
}

func (w *Writer) save(h head, record []byte) {
	if w.err = w.put(h, record); w.err != nil && h.flags&OfEvent != 0 && len(w.waiting) < mostWaiting && int64(len(w.waiting)+len(record)) < w.limit/4 {
		w.waiting = append(w.waiting, record...)
	}
}

// put writes the records that have been waiting for room, and then this one.
func (w *Writer) put(h head, record []byte) error {
	if err := w.beginAgainIfGone(h.at); err != nil {
		return err
	}
	if err := w.makeRoom(h.at, int64(len(w.waiting)+len(record))); err != nil {
		return err
	}
	for len(w.waiting) > 0 {
		earlier, _ := parseHead(w.waiting)
		if err := w.append(earlier, w.waiting[:earlier.size]); err != nil {
			return err
		}
		w.waiting = w.waiting[earlier.size:]
	}
	w.waiting = nil
	if err := w.append(h, record); err != nil || time.Since(w.synced) < syncEvery {
		return err
	}
	return w.sync()
}

// sync does not wait for the disk, which a server's own save can keep busy just when readings matter
// most. It returns the error of the sync before.
func (w *Writer) sync() error {
	if w.syncing != nil && len(w.syncing) == 0 {
		return nil
	}
	err, file, result := w.awaitSync(), w.file, make(chan error, 1)
	w.synced, w.syncing = time.Now(), result
	go func() { result <- file.Sync() }()
	return err
}

func (w *Writer) awaitSync() (err error) {
	if w.syncing != nil {
		err, w.syncing = <-w.syncing, nil
	}
	return err
}

func (w *Writer) append(h head, record []byte) error {
	h.offset, h.size = w.size, int64(len(record))
	err := w.write(record)
	if err == nil {
		w.note(h)
	}
	return err
}

// write adds all of the bytes, or none.
func (w *Writer) write(data []byte) error {
	if _, err := w.file.WriteAt(data, w.size); err != nil {
		_ = w.file.Truncate(w.size)
		return err
	}
	w.size += int64(len(data))
	return nil
}

// Size is the size of the file.
func (w *Writer) Size() int64 {
	if w == nil {
		return 0
	}
	return w.size
}

// Err says why the latest record was not written, or is nil.
func (w *Writer) Err() error {
	if w == nil || w.err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", w.path, withoutPath(w.err))
}

// Close flushes the file, and returns Err.
func (w *Writer) Close() error {
	if w == nil {
		return nil
	}
	w.err = cmp.Or(w.err, w.awaitSync(), w.file.Sync(), w.file.Close())
	return w.Err()
}

func (w *Writer) tooSmall() error {
	return fmt.Errorf("%s is too little for one look at these servers; raise --max-size", units.Bytes(w.limit))
}
