package live

import (
	"context"
	"math"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

// unknown stands for a figure of a record that the server did not give.
const unknown = -1

// record is what the server said of one key. It is less than half the size of a diagnose.Key.
type record struct {
	name, kind, encoding string
	// use is the idle time or the LFU counter.
	usage, ttl, expireAt, use, elements int64
	stream                              *diagnose.StreamState
	refCount                            int32
	// depth is how many elements the usage is from, and doubt the share by which it may then be off.
	// The doubt is 0 for a key that was measured whole.
	depth int32
	doubt float32
	// gone is set when the key vanished before it was measured, and hidden when it could not be.
	gone, hidden bool
	// certain is set when the key would have been found in any sample, and so stands for itself alone.
	certain bool
}

func newRecord(name string) *record {
	return &record{name: name, usage: unknown, ttl: unknown, use: unknown, elements: unknown}
}

// fact is what a question asks about a key.
type fact uint8

const (
	factUsage fact = iota
	factTTL
	factType
	factUse
	factEncoding
	factLength
	factRefCount
	factGroups
)

// question holds its command in place, so that the millions of a long look leave no garbage.
type question struct {
	about  *record
	fact   fact
	words  [5]any
	length int
	cmd    redis.Cmd
	// elements is how many of a collection's the server goes through for it.
	elements int64
}

// questionsPerKey is how many are first asked of a key.
const questionsPerKey = 4

var lengthCommands = map[string]string{"string": "STRLEN", "hash": "HLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD", "stream": "XLEN"}

// detail is how much to ask about each key.
type detail int

const (
	// tallying asks what the tallies need.
	tallying detail = iota
	// listing asks for the encoding and length of strings too.
	listing
)

// measure returns a record for each key that could be measured, and counts those that were hidden.
func (l *keyReader) measure(ctx context.Context, names []string, depth detail) (records []*record, hidden int64, err error) {
	for batch := range slices.Chunk(names, l.pace.keysAtOnce(questionsPerKey)) {
		measured, err := l.measureBatch(ctx, batch, depth)
		if err != nil {
			return nil, 0, err
		}
		for _, r := range measured {
			if r.hidden {
				hidden++
			} else if !r.gone {
				records = append(records, r)
			}
		}
	}
	return records, hidden, nil
}

func (l *keyReader) measureBatch(ctx context.Context, names []string, depth detail) ([]*record, error) {
	records := make([]*record, len(names))
	for i, name := range names {
		records[i] = newRecord(name)
	}
	if err := l.measureBasics(ctx, records, depth); err != nil {
		return nil, err
	}
	for _, r := range records {
		if !r.gone && !r.hidden {
			l.askByType(r, depth)
		}
	}
	if err := l.send(ctx); err != nil {
		return nil, err
	}
	return records, l.deepen(ctx, records, l.usualDepth)
}

func (l *keyReader) measureBasics(ctx context.Context, records []*record, depth detail) error {
	if l.sparing != nil && l.can.usage && depth == tallying {
		return l.measureSparingly(ctx, records)
	}
	for _, r := range records {
		if l.can.usage {
			l.ask(r, factUsage, "MEMORY", "USAGE", r.name)
		}
		l.askLookups(r, depth)
	}
	return l.send(ctx)
}

// askLookups asks the questions that count as hits, but for those whose answers are known.
func (l *keyReader) askLookups(r *record, depth detail) {
	var name any = r.name
	asked := l.sparing != nil && l.sparing.everyTTL && l.can.usage
	if !l.untimed && !asked || depth == listing || l.thorough {
		l.ask(r, factTTL, l.can.ttl, name)
	}
	if r.kind == "" {
		l.ask(r, factType, "TYPE", name)
	}
	if l.can.use != "" {
		l.ask(r, factUse, "OBJECT", l.can.use, name)
	}
}

func (l *keyReader) askByType(r *record, depth detail) {
	var name any = r.name
	if l.can.refCount && l.mayBeShared(r) {
		l.ask(r, factRefCount, "OBJECT", "REFCOUNT", name)
	}
	if r.kind == "string" && depth == tallying && l.can.usage && r.usage < l.largeKey() {
		return
	}
	if l.can.encoding {
		l.ask(r, factEncoding, "OBJECT", "ENCODING", name)
	}
	if command := lengthCommands[r.kind]; l.can.lengths && command != "" {
		l.ask(r, factLength, command, name)
	}
	if r.kind == "stream" {
		l.askStream(r)
	}
}

// largeKey is the size from which a key is worth a closer look. At most 2,000 keys can reach it.
func (l *keyReader) largeKey() int64 { return max(l.keyMemory/2000, 32<<10) }

// namesOfAtLeast returns the keys whose MEMORY USAGE is least or more. It counts as no lookup.
func (l *keyReader) namesOfAtLeast(ctx context.Context, names []string, least int64) ([]string, error) {
	var large []string
	for batch := range slices.Chunk(names, l.pace.keysAtOnce(1)) {
		records := slices.Grow(l.recordRoom[:0], len(batch))[:len(batch)]
		l.recordRoom = records
		for i, name := range batch {
			records[i] = *newRecord(name)
			if l.shallowElements == 0 {
				l.ask(&records[i], factUsage, "MEMORY", "USAGE", name)
			} else {
				l.askToDepth(&records[i], searchDepth, l.shallowElements/l.keysMeasured)
			}
		}
		if err := l.send(ctx); err != nil {
			return nil, err
		}
		for i, name := range batch {
			if records[i].usage >= least {
				large = append(large, name)
			}
		}
	}
	return large, nil
}

func (l *keyReader) ask(about *record, what fact, args ...any) {
	l.questions = slices.Grow(l.questions, 1)[:len(l.questions)+1]
	q := &l.questions[len(l.questions)-1]
	q.about, q.fact, q.length, q.elements = about, what, copy(q.words[:], args), 0
}

// askToDepth asks for a size from up to depth elements, of which the key is expected to have so many.
func (l *keyReader) askToDepth(about *record, depth, elements int64) {
	l.ask(about, factUsage, "MEMORY", "USAGE", about.name, "SAMPLES", depth)
	l.questions[len(l.questions)-1].elements = elements
}

// send puts the waiting questions to the server, and stores the answers.
func (l *keyReader) send(ctx context.Context) error {
	questions := l.questions
	l.questions = questions[:0]
	if len(questions) == 0 {
		return nil
	}
	cmds := l.commandRoom[:0]
	for i := range questions {
		q := &questions[i]
		q.cmd = *redis.NewCmd(ctx, q.words[:q.length]...)
		cmds = append(cmds, &q.cmd)
	}
	l.commandRoom = cmds
	batches := l.divide(cmds, func(i int) int64 { return commandCost + questions[i].elements })
	if err := l.fly(ctx, batches); err != nil {
		return err
	}
	l.own.bytes += int64(conn.RequestBytes(cmds))
	for _, b := range batches {
		for i := range b.cmds {
			l.take(&questions[i], b.ranBy)
		}
		questions = questions[len(b.cmds):]
	}
	return nil
}

// take records the answer to a question, which the server gave at that time.
func (l *keyReader) take(q *question, now int64) {
	answered := conn.ClassOf(q.cmd.Err()) == conn.None
	switch {
	case q.cmd.Err() == nil:
		l.store(q, now)
	case answered:
		q.about.gone = true
	case q.fact <= factType:
		q.about.hidden = true
		l.noteHidden(q.about.name)
	}
	if q.fact != factUsage && answered {
		l.own.note(q.fact != factLength && q.fact != factGroups, !q.about.gone)
	}
}

// noteHidden records a key that exists and could not be measured.
func (l *keyReader) noteHidden(name string) {
	if l.probing {
		return
	}
	l.metHidden = true
	for _, pattern := range l.patterns {
		if glob.Match(pattern, name) && !slices.Contains(l.hiddenPatterns, pattern) {
			l.hiddenPatterns = append(l.hiddenPatterns, pattern)
		}
	}
}

func (l *keyReader) store(q *question, now int64) {
	r := q.about
	number, isNumber := q.cmd.Val().(int64)
	text, _ := q.cmd.Val().(string)
	if !isNumber {
		number = unknown
	}
	switch q.fact {
	case factUsage:
		r.usage = number
		return
	case factTTL:
		r.gone = r.gone || number == -2
		if number >= 0 && l.can.ttl == "PTTL" {
			r.ttl, r.expireAt = number, now+min(number, math.MaxInt64-now)
		} else if number >= 0 {
			r.ttl, r.expireAt = max(number-now, 0), number
		}
	case factType:
		r.kind, r.gone = l.intern(text), r.gone || text == "none"
	case factUse:
		r.use = number
	case factEncoding:
		r.encoding = l.intern(text)
	case factLength:
		r.elements = number
	case factRefCount:
		r.refCount = int32(min(number, math.MaxInt32))
	case factGroups:
		r.stream = parseGroups(q.cmd.Val())
	}
	if !r.gone {
		l.hits++
	}
}

func (l *keyReader) intern(text string) string {
	if _, seen := l.words[text]; !seen {
		l.words[text] = text
	}
	return l.words[text]
}

// mayBeShared reports whether the key could hold one of the small integers that older servers share.
func (l *keyReader) mayBeShared(r *record) bool {
	if r.kind != "string" || !l.sharesIntegers {
		return false
	}
	if r.usage == unknown {
		return r.encoding == "" || r.encoding == memmodel.Int
	}
	return float64(r.usage) <= l.model.Key(int64(len(r.name)), false).Usage
}
