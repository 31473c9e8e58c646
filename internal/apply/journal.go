package apply

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unique"

	"github.com/rmemdiag/rmemdiag/internal/plan"
)

// journal is the keys that a plan is to touch, and all that has been done to them. Only the places of
// its records are kept in memory.
type journal struct {
	path string
	file *os.File
	size int64
	// damagedAt is the offset past which it cannot be read, or 0.
	damagedAt int64

	plan     *plan.Plan
	start    start
	groups   []identity
	steps    []step
	settings []settingChange
	finish   *finish
	// undoing is set once an undo has begun, and reversed when it has ended.
	undoing, reversed bool
	// open is the step whose last entries have no result.
	open int
}

// start is what was found and shown before the first change.
type start struct {
	Time       time.Time  `json:"time"`
	Tallies    []tally    `json:"tallies"`
	Bystanders bystanders `json:"bystanders"`
	// Refusing is set if the server already refused writes, as the plan knew.
	Refusing bool      `json:"refusing,omitempty"`
	Readings []reading `json:"readings"`
}

type finish struct {
	Time     time.Time `json:"time"`
	Readings []reading `json:"readings"`
}

// step is up to a thousand keys of one task in one place.
type step struct {
	listAt          int64
	task, group, db int
	keys            int
	records         []record
	// done and undone are nil until then. They say how far each primary had got.
	done, undone []mark
}

// record is where some entries are, and what came of them. Until that is known they count as made.
type record struct {
	at int64
	result
}

type result struct {
	// Left holds the places of the entries that were not carried out.
	Left    []int `json:"left,omitempty"`
	Changed int64 `json:"changed"`
}

// mark is a point in one primary's history.
type mark struct {
	RunID   string `json:"run_id"`
	History string `json:"replication_id"`
	Offset  int64  `json:"offset"`
}

type stepEnd struct {
	Step  int    `json:"step"`
	Marks []mark `json:"marks"`
}

// openJournal reads a journal. If it is opened to write, a torn last record is cut off.
func openJournal(path string, write bool) (*journal, error) {
	flags := os.O_RDONLY
	if write {
		flags = os.O_RDWR
	}
	file, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return nil, err
	}
	j := &journal{path: path, file: file}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		err = j.load(file, size)
	}
	if err == nil && write && j.damagedAt == 0 {
		err = file.Truncate(j.size)
	}
	if err != nil {
		j.close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return j, nil
}

func (j *journal) load(file io.ReaderAt, size int64) error {
	line := make([]byte, len(journalLine))
	if _, err := file.ReadAt(line, 0); err != nil || string(line) != journalLine {
		return errors.New("is not a journal that this rmemfix can read; move it away, or name another with --journal")
	}
	for j.size = int64(len(line)); j.size < size; {
		kind, body, err := readRecord(file, j.size, size)
		if err == nil {
			err = j.take(kind, body)
		}
		if errors.Is(err, errDamaged) {
			j.damagedAt = j.size
		} else if err != nil && !errors.Is(err, errTorn) {
			return err
		}
		if err != nil {
			break
		}
	}
	if j.start.Time.IsZero() || len(j.groups) == 0 ||
		slices.ContainsFunc(j.steps, func(s step) bool { return s.task >= len(j.start.Tallies) || s.group >= len(j.groups) }) {
		return fmt.Errorf("%w before its first change; move it away to start again", errDamaged)
	}
	return nil
}

// take brings the journal's state up to date with its next record.
func (j *journal) take(kind recordKind, body []byte) (err error) {
	switch kind {
	case planRecord:
		j.plan, err = plan.Read(bytes.NewReader(body))
	case listRecord, entriesRecord:
		var b batch
		if b, err = decodeBatch(body); err == nil {
			err = j.takeBatch(kind, &b)
		}
	case partRecord:
	case startRecord:
		if err = json.Unmarshal(body, &j.start); j.plan == nil || len(j.start.Tallies) != len(tasksOf(j.plan)) {
			err = errDamaged
		}
	case groupsRecord:
		var groups []identity
		if err = json.Unmarshal(body, &groups); len(groups) < len(j.groups) {
			return errDamaged
		}
		j.groups = groups
	case settingRecord:
		var s settingChange
		err = json.Unmarshal(body, &s)
		j.takeSetting(s)
	case resultRecord:
		if j.open >= len(j.steps) || len(j.steps[j.open].records) == 0 {
			return errDamaged
		}
		records := j.steps[j.open].records
		err = json.Unmarshal(body, &records[len(records)-1].result)
	case doneRecord, undoneRecord:
		err = j.takeEnd(kind, body)
	case finishRecord:
		err = json.Unmarshal(body, &j.finish)
	case reversedRecord:
		j.undoing, err = true, json.Unmarshal(body, &j.reversed)
	default:
		err = errDamaged
	}
	if err != nil {
		return errDamaged
	}
	j.size += int64(headerBytes + len(body))
	return nil
}

func (j *journal) takeBatch(kind recordKind, b *batch) error {
	switch {
	case min(b.Step, b.Task, b.Group, b.DB) < 0 || kind == entriesRecord && b.Step >= int64(len(j.steps)):
		return errDamaged
	case kind == listRecord:
		j.steps = append(j.steps, step{listAt: j.size, task: int(b.Task), group: int(b.Group), db: int(b.DB), keys: len(b.Entries)})
	default:
		j.open = int(b.Step)
		presumed := result{Changed: int64(len(b.Entries))}
		if len(b.Entries) > 0 && b.Entries[0].Form == touched {
			presumed.Changed = 0
		}
		j.steps[j.open].records = append(j.steps[j.open].records, record{j.size, presumed})
	}
	return nil
}

func (j *journal) takeEnd(kind recordKind, body []byte) error {
	var end stepEnd
	if err := json.Unmarshal(body, &end); err != nil || end.Step < 0 || end.Step >= len(j.steps) {
		return errDamaged
	}
	marks := []mark{}
	for _, m := range end.Marks {
		marks = append(marks, mark{unique.Make(m.RunID).Value(), unique.Make(m.History).Value(), m.Offset})
	}
	if kind == doneRecord {
		j.steps[end.Step].done = marks
	} else {
		j.steps[end.Step].undone = marks
	}
	return nil
}

func (j *journal) write(kind recordKind, body []byte) error {
	// What follows damage may yet be rescued, so nothing is written over it.
	if j.damagedAt > 0 {
		return nil
	}
	if _, err := j.file.WriteAt(frame(kind, body), j.size); err != nil {
		_ = j.file.Truncate(j.size)
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	return nil
}

// note adds a record in JSON.
func (j *journal) note(kind recordKind, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		err = j.write(kind, body)
	}
	if err != nil {
		return err
	}
	return j.take(kind, body)
}

func (j *journal) add(kind recordKind, b *batch) error {
	body := b.encode()
	err := j.write(kind, body)
	if err == nil && kind != partRecord {
		err = j.takeBatch(kind, b)
	}
	if err == nil {
		j.size += int64(headerBytes + len(body))
	}
	return err
}

func (j *journal) sync() error {
	if err := j.file.Sync(); err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	return nil
}

// batchAt also returns the offset of the next record.
func (j *journal) batchAt(at int64) (b batch, next int64, err error) {
	kind, body, err := readRecord(j.file, at, j.size)
	if err == nil && (kind == listRecord || kind == entriesRecord || kind == partRecord) {
		b, err = decodeBatch(body)
	}
	if err != nil {
		return b, 0, fmt.Errorf("%s: %w", j.path, err)
	}
	return b, at + int64(headerBytes+len(body)), nil
}

func (j *journal) close() { _ = j.file.Close() }

// newJournal begins a journal under another name, so that a refusal leaves none behind.
func newJournal(path string, p *plan.Plan) (*journal, error) {
	draft := path + ".new"
	_ = os.Remove(draft)
	file, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write the journal: %w; choose another place with --journal", err)
	}
	j := &journal{path: draft, file: file, size: int64(len(journalLine))}
	if _, err = file.WriteString(journalLine); err == nil {
		err = j.note(planRecord, p)
	}
	if err != nil {
		j.discard()
		return nil, err
	}
	return j, nil
}

func (j *journal) discard() {
	j.close()
	_ = os.Remove(j.path)
}

// publish gives a new journal its name. One that has the name already is kept under the name returned.
func (j *journal) publish(path string) (earlier string, err error) {
	if err := j.sync(); err != nil {
		return "", err
	}
	j.close()
	for i := 1; exists(path); i++ {
		if earlier = fmt.Sprintf("%s.%d", path, i); !exists(earlier) {
			if err := os.Rename(path, earlier); err != nil {
				return "", err
			}
		}
	}
	if err := os.Rename(j.path, path); err != nil {
		return "", err
	}
	j.path = path
	if j.file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return "", err
	}
	return earlier, syncFolder(filepath.Dir(path))
}

func earlierJournals(path string) (paths []string) {
	for i := 1; exists(fmt.Sprintf("%s.%d", path, i)); i++ {
		if j, err := openJournal(fmt.Sprintf("%s.%d", path, i), false); err == nil {
			if j.close(); !j.reversed {
				paths = slices.Insert(paths, 0, j.path)
			}
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
