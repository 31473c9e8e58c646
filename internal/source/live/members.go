package live

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source/references"
)

const (
	// membersPerFamily puts a share within about four points.
	membersPerFamily    = 512
	mostListingFamilies = 64
	// A collection whose members are larger than this on average holds data, and is not read.
	largestMember = 2 * references.LongestMember
	// LRANGE walks the list to its start, so a list is read in a few runs.
	runsPerList = 16
	// closerLook is the time for members and streams, even when the keys have used up the budget.
	closerLook = 2 * time.Second
)

// lookCloser adds what the sizes of keys do not tell: the state of streams, and which keys list which.
func (s *inspection) lookCloser(ctx context.Context, k *diagnose.Keyspace) error {
	if least := time.Now().Add(min(closerLook, s.options.Budget)); s.deadline.Before(least) {
		s.deadline = least
	}
	s.conn.AllowMembers(s.options.ReadMembers)
	defer s.conn.AllowMembers(false)
	s.fitStreams(k)
	if err := s.describeStreams(ctx, k); err != nil {
		return err
	}
	if s.options.ReadMembers {
		if err := s.testMembers(ctx, k); err != nil {
			return err
		}
	}
	if !k.MembersRead && !k.SizesGuessed && s.isRedisLike() {
		references.Suspect(k, s.model)
	}
	return s.addContents(ctx, k)
}

// mayHaveIndex reports whether to read every name, for the few collections that could list a large
// family without a TTL. A sample misses them, and without them all no key can be called an orphan.
func (s *inspection) mayHaveIndex() bool {
	const crowded, largeFamily = 0.75, 4
	if len(s.unfinished()) == 0 || s.options.ReadMembers {
		return s.options.ReadMembers
	}
	if s.report.Fullness().Value < crowded || s.report.Settings.Policy.Value.AllKeys() {
		return false
	}
	k := s.keyspace()
	return slices.ContainsFunc(k.Families, func(f diagnose.Family) bool { return f.NoTTLBytes.Value*largeFamily >= k.Bytes.Value })
}

func (s *inspection) testMembers(ctx context.Context, k *diagnose.Keyspace) error {
	var members []references.Member
	families := 0
	for i := 0; i < len(k.Families) && families < mostListingFamilies && s.hasTime(); i++ {
		before := len(members)
		for _, keyType := range k.Families[i].Types {
			drawn, err := s.drawFromFamily(ctx, k, &k.Families[i], keyType)
			if conn.ClassOf(err) == conn.Refused {
				s.report.Notes = append(s.report.Notes, "--read-members had no effect: the server refuses a command that reads members or their number.")
				return nil
			} else if err != nil {
				return err
			}
			members = append(members, drawn...)
		}
		if len(members) > before {
			families++
		}
	}
	if !s.hasTime() {
		s.report.Notes = append(s.report.Notes, "The budget ended before members could be tested; raise --budget.")
		return nil
	}
	return references.Find(k, members, references.Keys{Lookup: func(db int, names []string) ([]references.Presence, error) {
		return s.lookUp(ctx, db, names)
	}})
}

// drawFromFamily reads members of the family's largest collections, and of its examples, which stand for the rest.
func (s *inspection) drawFromFamily(ctx context.Context, k *diagnose.Keyspace, f *diagnose.Family, all diagnose.TypeTally) (members []references.Member, err error) {
	if !slices.Contains(references.Types, all.Type) {
		return nil, nil
	}
	const giantShare = 20
	var giants, examples []diagnose.Key
	var giantBytes, exampleBytes int64
	for _, key := range k.Biggest {
		if key.Type == all.Type && key.Bytes*giantShare > all.Bytes && k.FamilyOf(key.Name) == f {
			giants, giantBytes = append(giants, key), giantBytes+key.Bytes
		}
	}
	for _, key := range f.Examples {
		if key.Type == all.Type && !slices.ContainsFunc(giants, func(giant diagnose.Key) bool { return giant.Name == key.Name && giant.DB == key.DB }) {
			examples, exampleBytes = append(examples, key), exampleBytes+key.Bytes
		}
	}
	for i, key := range slices.Concat(giants, examples) {
		standsFor := 1.0
		if i >= len(giants) {
			standsFor = max(float64(all.Bytes-giantBytes)/float64(max(exampleBytes, 1)), 1)
		}
		wanted := int64(membersPerFamily*standsFor*float64(key.Bytes)/float64(max(all.Bytes, 1))) + 1
		texts, length, err := s.draw(ctx, &key, min(wanted, membersPerFamily))
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			if len(text) > references.LongestMember {
				text = ""
			}
			members = append(members, references.Member{Collection: string(key.Name), Type: key.Type, DB: key.DB, Text: text, Weight: standsFor * float64(length) / float64(len(texts))})
		}
	}
	return members, nil
}

// draw reads about so many members, spread over the collection, and returns them with its length.
func (s *inspection) draw(ctx context.Context, key *diagnose.Key, wanted int64) (texts []string, length int64, err error) {
	name := string(key.Name)
	replies, err := s.askAbout(ctx, key, []any{lengthCommands[key.Type], name})
	if err != nil {
		return nil, 0, err
	}
	if length, _ = replies[0].(int64); length == 0 || key.Type != "hash" && key.Bytes/length > largestMember {
		return nil, 0, nil
	}
	var commands [][]any
	switch wanted = min(wanted, length); key.Type {
	case "set":
		commands = append(commands, []any{"SRANDMEMBER", name, wanted})
	case "hash":
		if !s.evidence.Source.Release().Before(6, 2) {
			commands = append(commands, []any{"HRANDFIELD", name, wanted})
		}
	case "zset":
		for i := range wanted {
			rank := (2*i + 1) * length / (2 * wanted)
			commands = append(commands, []any{"ZRANGE", name, rank, rank})
		}
	case "list":
		runs := min(runsPerList, wanted)
		for i := range runs {
			start := (2*i+1)*length/(2*runs) - wanted/runs/2
			commands = append(commands, []any{"LRANGE", name, start, start + wanted/runs - 1})
		}
	}
	replies, err = s.askAbout(ctx, key, commands...)
	for _, reply := range replies {
		items, _ := reply.([]any)
		for i := range items {
			texts = append(texts, element[string](items, i))
		}
	}
	return texts, length, err
}

// lookUp prefers MEMORY USAGE, which counts as neither a hit nor a miss.
func (s *inspection) lookUp(ctx context.Context, db int, names []string) (results []references.Presence, err error) {
	if err := s.conn.Select(ctx, db); err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(names, s.pace.keysAtOnce(1)) {
		if !s.hasTime() {
			break
		}
		cmds := make([]redis.Cmder, len(batch))
		for i, name := range batch {
			if cmds[i] = redis.NewCmd(ctx, "TYPE", name); s.can.usage {
				cmds[i] = redis.NewCmd(ctx, "MEMORY", "USAGE", name, "SAMPLES", 1)
			}
		}
		if err := s.exchange(ctx, cmds...); err != nil {
			return nil, err
		}
		for _, cmd := range cmds {
			results = append(results, presence(cmd.(*redis.Cmd)))
		}
	}
	return results, nil
}

func presence(reply *redis.Cmd) references.Presence {
	switch class := conn.ClassOf(reply.Err()); {
	case class == conn.Moved:
		return references.Elsewhere
	case class != conn.None:
		return references.Untested
	case reply.Val() == nil || reply.Val() == "none":
		return references.Absent
	}
	return references.Present
}

// askAbout sends commands that read one key. A reply is nil where the key has gone, moved or changed its
// type. The error is of class Refused when the server bars a command.
func (s *inspection) askAbout(ctx context.Context, key *diagnose.Key, commands ...[]any) (replies []any, err error) {
	s.noteTouch(string(key.Name))
	return s.askIn(ctx, key.DB, commands...)
}

// isBarred tells the refusal of a command from an error about its key.
func isBarred(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") && !strings.Contains(err.Error(), "to access") || redis.HasErrorPrefix(err, "unknown")
}

// noteTouch records a key that is read without NO-TOUCH because the user asked for members.
func (l *keyReader) noteTouch(name string) {
	if !l.conn.NoTouch() && l.readsMembers {
		l.touched[name] = true
	}
}
