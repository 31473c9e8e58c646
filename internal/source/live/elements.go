package live

import (
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// elementRead is one command that returns elements of a key, and then what it returned.
type elementRead struct {
	key     *diagnose.Key
	command []any
	// most, if set, is how many of a hash's fields to go on with, chosen at random.
	most int

	elements []rdbscan.Element
	// cursor is where a scan goes on, and "0" at its end.
	cursor string
}

// scansFieldsAlone reports whether HSCAN has NOVALUES.
func (l *keyReader) scansFieldsAlone() bool { return l.evidence.Source.Release().AtLeast(7, 4) }

// mayReadFields reports whether a hash's field names and lengths may be asked for.
func (l *keyReader) mayReadFields() bool { return l.conn.NoTouch() || l.readsMembers }

// readElements sends the reads in one batch, and then asks for the lengths of the values that did not come
// with their fields. A key that has gone has no elements. The error is of class Refused when the server
// bars a command.
func (s *inspection) readElements(ctx context.Context, db int, reads ...*elementRead) error {
	var commands [][]any
	for _, r := range reads {
		commands = append(commands, r.command)
		s.noteTouch(string(r.key.Name))
	}
	replies, err := s.askAtCost(ctx, db, commands, func(i int) int64 {
		if reads[i].command[0] == "HKEYS" {
			return commandCost + reads[i].key.Elements.Or(elementsPerKey)
		}
		return commandCost + elementsPerKey
	})
	if err != nil {
		return err
	}
	var lengths [][]any
	var values []*rdbscan.String
	for i, r := range reads {
		if !r.parse(replies[i]) {
			continue
		}
		if r.most > 0 && len(r.elements) > r.most {
			s.random.Shuffle(len(r.elements), func(i, j int) { r.elements[i], r.elements[j] = r.elements[j], r.elements[i] })
			r.elements = r.elements[:r.most]
		}
		for j := range r.elements {
			e := &r.elements[j]
			lengths, values = append(lengths, []any{"HSTRLEN", string(r.key.Name), e.Member.Data}), append(values, &e.Value)
		}
	}
	replies, err = s.askIn(ctx, db, lengths...)
	for i := range replies {
		values[i].Len, _ = replies[i].(int64)
	}
	return err
}

// parse reads a reply into elements, and reports whether those are fields without their values.
func (r *elementRead) parse(reply any) (namesAlone bool) {
	items, _ := reply.([]any)
	name := r.command[0]
	if r.cursor = "0"; len(items) == 2 && slices.Contains([]any{"HSCAN", "SSCAN", "ZSCAN"}, name) {
		r.cursor, items = element[string](items, 0), element[[]any](items, 1)
	}
	withValues := name == "HSCAN" && r.command[len(r.command)-1] != "NOVALUES"
	switch {
	case name == "XRANGE":
		r.parseEntries(items)
	case withValues || name == "ZSCAN":
		for pair := range slices.Chunk(items, 2) {
			e := rdbscan.Element{Member: textOf(pair, 0)}
			if withValues {
				e.Value = textOf(pair, 1)
			} else {
				e.Score, _ = strconv.ParseFloat(element[string](pair, 1), 64)
			}
			r.elements = append(r.elements, e)
		}
	default:
		for i := range items {
			r.elements = append(r.elements, rdbscan.Element{Member: textOf(items, i)})
		}
	}
	return r.key.Type == "hash" && !withValues
}

// parseEntries makes an element of each field of a stream's entries. The cursor is the id after the last.
func (r *elementRead) parseEntries(entries []any) {
	for _, entry := range listOfPairs(entries) {
		text := element[string](entry, 0)
		id := rdbscan.StreamID{Millis: uint64(idMillis(text).Value)}
		id.Sequence, _ = strconv.ParseUint(text[min(len(strconv.FormatUint(id.Millis, 10))+1, len(text)):], 10, 64)
		for pair := range slices.Chunk(element[[]any](entry, 1), 2) {
			r.elements = append(r.elements, rdbscan.Element{ID: id, Member: textOf(pair, 0), Value: textOf(pair, 1)})
		}
		r.cursor = "(" + text
	}
}

// textOf describes one string of a reply as a file's reader would.
func textOf(items []any, i int) rdbscan.String {
	const longestInteger = 20
	text := element[string](items, i)
	s := rdbscan.String{Data: []byte(text), Len: int64(len(text))}
	if len(text) <= longestInteger {
		number, err := strconv.ParseInt(text, 10, 64)
		s.Int, s.IsInt = number, err == nil && strconv.FormatInt(number, 10) == text
	}
	return s
}

// askIn is askAbout for commands that read any keys of one database.
func (s *inspection) askIn(ctx context.Context, db int, commands ...[]any) (replies []any, err error) {
	return s.askAtCost(ctx, db, commands, func(int) int64 { return commandCost })
}

func (s *inspection) askAtCost(ctx context.Context, db int, commands [][]any, cost func(i int) int64) (replies []any, err error) {
	if err := s.conn.Select(ctx, db); err != nil {
		return nil, err
	}
	cmds := make([]redis.Cmder, len(commands))
	for i, command := range commands {
		cmds[i] = redis.NewCmd(ctx, command...)
	}
	if err := s.fly(ctx, s.divide(cmds, cost)); err != nil {
		return nil, err
	}
	for _, cmd := range cmds {
		if isBarred(cmd.Err()) {
			return nil, s.conn.Explain(cmd.Err())
		} else if cmd.Err() == nil {
			s.hits++
		}
		replies = append(replies, cmd.(*redis.Cmd).Val())
	}
	return replies, nil
}
