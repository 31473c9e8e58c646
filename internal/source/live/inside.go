package live

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// A page of one key has at most pageElements elements, and about pageBytes bytes of them.
	pageElements, pageBytes = 500, 128 << 10
	// Where the fields of a long hash cannot be scanned without their values, up to fieldsDrawn are drawn at random.
	fieldsDrawn = 100_000
)

// lookInside measures the one key that was asked for, in each database that has it.
func (s *inspection) lookInside(ctx context.Context, name string) (*diagnose.Keyspace, error) {
	census := diagnose.NewCensus()
	var insides []diagnose.Inside
	defer s.conn.AllowMembers(false)
	defer s.conn.AllowFields(false)
	s.conn.AllowMembers(s.readsMembers)
	s.conn.AllowFields(true)
	for _, db := range s.databases {
		if entered, err := s.enter(ctx, db); err != nil {
			return nil, err
		} else if !entered {
			continue
		}
		records, hidden, err := s.measure(ctx, []string{name}, listing)
		if err != nil {
			return nil, err
		}
		// In a cluster, all nodes but one say that the key is elsewhere.
		if db.lastWalk.complete = true; !s.evidence.Source.Cluster {
			db.hidden = hidden
		}
		for _, r := range records {
			inside, err := s.open(ctx, db, r)
			if err != nil {
				return nil, err
			}
			census.Add([]byte(name), &inside.Key, 1)
			insides = append(insides, inside)
		}
	}
	k := census.Keyspace()
	k.Part, k.Inside = s.options.Part.Pattern, insides
	return k, nil
}

func (s *inspection) open(ctx context.Context, db *database, r *record) (diagnose.Inside, error) {
	key, err := s.measureClosely(ctx, db, r)
	limit := s.cannotOpen(&key)
	if err == nil && limit == "" {
		var inside diagnose.Inside
		if inside, err = s.readParts(ctx, db, key); err == nil {
			return inside, nil
		}
	}
	if conn.ClassOf(err) == conn.Refused {
		return contents.Outline(key, "The server refuses a command that reads this key's elements; allow it, or give an RDB file."), nil
	}
	inside := contents.Outline(key, limit)
	if err == nil && key.Type == "zset" && s.can.lengths {
		inside.Age, err = s.ageByCounting(ctx, &key)
	}
	return inside, err
}

// measureClosely adds what the user's leave allows to be asked of an old server, and a stream's groups.
func (s *inspection) measureClosely(ctx context.Context, db *database, r *record) (diagnose.Key, error) {
	key := s.key(db, r, 1)
	if command := lengthCommands[r.kind]; r.elements == unknown && s.readsMembers && command != "" {
		replies, err := s.askAbout(ctx, &key, []any{command, r.name})
		if err != nil {
			return key, err
		}
		r.elements = element[int64](replies, 0)
	}
	if err := s.deepen(ctx, []*record{r}, func(*record) int64 { return mostDepth }); err != nil {
		return key, err
	}
	key = s.key(db, r, 1)
	s.addModelDoubt(r, &key)
	if key.Type == "stream" && (key.Stream.Known || s.readsMembers) {
		err := s.describeStream(ctx, &key)
		return key, err
	}
	return key, nil
}

// cannotOpen says why the key's elements are not read, or returns "".
func (s *inspection) cannotOpen(key *diagnose.Key) string {
	const offer = "; add --read-members, or give an RDB file."
	switch {
	case key.Type == "string" || lengthCommands[key.Type] == "":
		return "A value of this type is not taken apart."
	case s.readsMembers:
		return ""
	case key.Type == "stream":
		return "The entries of a stream cannot be named, sized or dated without fetching them" + offer
	case key.Type != "hash":
		return fmt.Sprintf("The elements of a %s cannot be named or sized without fetching them%s", key.Type, offer)
	case !s.can.lengths:
		return "This server cannot list a hash's fields without resetting its idle time, which takes CLIENT NO-TOUCH from Redis 7.2" + offer
	}
	return ""
}

func (s *inspection) readParts(ctx context.Context, db *database, key diagnose.Key) (diagnose.Inside, error) {
	parts, length := contents.NewParts(s.model, key.Type, s.serverNow()), key.Elements.Value
	next, seen := s.pager(&key), map[string]bool{}
	for read := next(nil, 0); read != nil; read = next(read, parts.Examined()) {
		if err := s.readElements(ctx, key.DB, read); err != nil {
			return diagnose.Inside{}, err
		}
		for i := range read.elements {
			e := &read.elements[i]
			if read.command[0] == "HRANDFIELD" {
				if seen[string(e.Member.Data)] {
					continue
				}
				seen[string(e.Member.Data)] = true
			}
			parts.Add(e)
		}
		if s.progress("Reading the key's elements", parts.Examined(), length); !s.hasTime() {
			break
		}
	}
	own := s.model.Key(int64(len(key.Name)), key.HasTTL()).Bytes + db.perKey
	whole := parts.Examined() >= length
	if whole && key.BytesAbove > 0 && (key.Encoding == memmodel.Hashtable || key.Encoding == memmodel.Skiplist) {
		// The server sized the key from a part of its elements, and now all are known.
		key.Bytes, key.BytesBelow, key.BytesAbove = int64(own+parts.TableBytes()), 0, 0
	}
	inside := parts.Inside(key, float64(key.Bytes)-own)
	if !whole {
		which, more := "", "raise --budget, or use --full"
		if len(seen) > 0 {
			more = "this server scans fields only with their values, which --read-members allows"
		} else if key.Type == "stream" {
			which, inside.Age = "the oldest ", contents.Outline(key).Age
		}
		inside.Limits = append(inside.Limits, fmt.Sprintf("The figures are scaled up from %s%s of %s; %s.", which, units.Count(parts.Examined()), units.Plural(length, "element"), more))
	}
	return inside, nil
}

// pager returns a function that gives the next read of a key after the last, or nil at the end.
func (s *inspection) pager(key *diagnose.Key) func(last *elementRead, examined int64) *elementRead {
	name, length := string(key.Name), key.Elements.Value
	count := int64(s.pace.sizeAlone(pageElements))
	namesAlone := key.Type == "hash" && (s.scansFieldsAlone() || !s.readsMembers || length <= listedFields)
	if !namesAlone {
		count = min(count, pageBytes*length/max(key.Bytes, 1)+1)
	}
	// A list's pages are read in random order, so that any number of them is a fair sample.
	var pages []int
	if key.Type == "list" {
		pages = s.random.Perm(int((length + count - 1) / count))
	}
	var drawn int64
	return func(last *elementRead, examined int64) *elementRead {
		read := func(command ...any) *elementRead { return &elementRead{key: key, command: command} }
		cursor := map[bool]string{true: "-", false: "0"}[key.Type == "stream"]
		if last != nil {
			cursor = last.cursor
		}
		switch {
		case len(pages) > 0:
			start := int64(pages[0]) * count
			pages = pages[1:]
			return read("LRANGE", name, start, start+count-1)
		case namesAlone && !s.scansFieldsAlone() && length > listedFields:
			if drawn += count; drawn > 2*length || examined >= fieldsDrawn {
				return nil
			}
			return read("HRANDFIELD", name, count)
		// A stream can grow as fast as it is read.
		case key.Type == "list", last != nil && cursor == "0", key.Type == "stream" && examined >= length:
			return nil
		case key.Type == "stream":
			return read("XRANGE", name, cursor, "+", "COUNT", count)
		case namesAlone && length > listedFields:
			return read("HSCAN", name, cursor, "COUNT", count, "NOVALUES")
		case namesAlone:
			return read("HKEYS", name)
		}
		return read(map[string]string{"hash": "HSCAN", "set": "SSCAN", "zset": "ZSCAN"}[key.Type], name, cursor, "COUNT", count)
	}
}

// ageByCounting needs no member: ZCOUNT tells how many scores lie in a range.
func (s *inspection) ageByCounting(ctx context.Context, key *diagnose.Key) (age diagnose.Maybe[diagnose.Age], err error) {
	score := func(number float64) string { return strconv.FormatFloat(math.Floor(number), 'f', -1, 64) }
	age = contents.AgeByCounting(key.Elements.Value, s.serverNow(), func(from, to float64) int64 {
		var replies []any
		if err == nil {
			replies, err = s.askAbout(ctx, key, []any{"ZCOUNT", string(key.Name), score(from), "(" + score(to)})
		}
		return element[int64](replies, 0)
	})
	if conn.ClassOf(err) == conn.Refused {
		return diagnose.Maybe[diagnose.Age]{}, nil
	}
	return age, err
}
