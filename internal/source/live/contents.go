package live

import (
	"context"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
)

const (
	// elementsRead is about how many elements are read in all, and elementsPerKey how many of one key.
	elementsRead, elementsPerKey = 4096, 64
	// Sets and sorted sets of up to listedFields members are read whole, where that takes under membersRead in all.
	membersRead = 32 << 10
	// A hash of up to listedFields fields has them all listed, to choose from.
	listedFields = 2048
	// Of the families after the largest readFamilies, nothing more is read.
	readFamilies = 64
)

// drawnKey is a measured key that stands for weight keys.
type drawnKey struct {
	db     *database
	record record
	weight float64
}

// offer gives a measured key its chance to be looked into.
func offer(pool *contents.Pool[drawnKey], db *database, r *record, name []byte, bytes int64, weight float64) {
	if lot, size := pool.Lot(name, uint8(len(r.kind))), weight*float64(bytes); lot.Wins(size) {
		pool.Add(lot, size, &drawnKey{db, *r, weight})
	}
}

// drawKeys returns some of the measured keys, drawn by their size.
func (s *inspection) drawKeys() (draws []*contents.Draw, keys map[*contents.Draw]*diagnose.Key) {
	pool := s.drawn
	if pool == nil {
		pool = contents.NewKeyPool[drawnKey](s.salt)
		for _, db := range s.databases {
			each := s.weight(db)
			for _, r := range db.records {
				key, weight := s.key(db, r, 1), each
				if r.certain || s.isOutlier(&key, weight) {
					weight = 1
				}
				offer(pool, db, r, []byte(r.name), key.Bytes, weight)
			}
		}
	}
	keys = map[*contents.Draw]*diagnose.Key{}
	pool.Each(func(drawn *drawnKey, weight float64) {
		key, share := s.key(drawn.db, &drawn.record, 1), drawn.db.perKey
		if key.HasTTL() {
			share += drawn.db.perTTL
		}
		s.cutRoom(&key)
		d := &contents.Draw{Name: key.Name, DB: key.DB, Specimen: key.Specimen(s.model, int64(len(key.Name)), share)}
		d.Keys = weight * drawn.weight
		draws, keys[d] = append(draws, d), &key
	})
	return draws, keys
}

// addContents gives the families their fields, and the specimens by which their keys can be priced anew.
func (s *inspection) addContents(ctx context.Context, k *diagnose.Keyspace) error {
	if !s.isRedisLike() || !s.can.usage || s.options.Sparing {
		k.FieldsUnread = true
		return nil
	}
	s.conn.AllowFields(true)
	defer s.conn.AllowFields(false)
	draws, keys := s.drawKeys()
	groups, specimens := contents.Groups(k, draws), contents.Specimens*s.firstSampleSize()/firstSample
	for _, g := range groups[:min(len(groups), readFamilies)] {
		var err error
		switch {
		case g.Type == "string":
			g.Thin(g.Quota(specimens))
			err = s.readStrings(ctx, g, keys)
		case g.Type == "stream" && s.readsMembers:
			g.Thin(g.Quota(min(specimens, elementsRead/meanRead(g))))
			err = s.readStreamHeads(ctx, g, keys)
		case g.Type == "hash" && g.Keys < 2 && !s.options.LoneHashes:
		case g.Type == "hash" && (!s.mayReadFields() || k.FieldsUnread || !s.hasTime()):
			k.FieldsUnread = true
		case g.Type == "hash", s.readsMembers && g.InTables.Keys > 0 && (g.Type == "set" || g.Type == "zset"):
			g.Thin(g.Quota(min(specimens, elementsRead/meanRead(g))))
			err = s.readCollections(ctx, g, keys)
		}
		if conn.ClassOf(err) == conn.Refused {
			k.FieldsUnread = k.FieldsUnread || g.Type == "hash"
		} else if err != nil {
			return err
		}
	}
	contents.Attach(k, groups, specimens)
	return nil
}

// meanRead is how many elements would be read of the group's mean draw.
func meanRead(g *contents.Group) int {
	var elements int64
	for _, d := range g.Draws {
		elements += min(d.Elements, elementsPerKey)
	}
	return int(elements)/len(g.Draws) + 1
}

// inBatches hands over the draws of one database at a time, as many as cost a flight, while there is time.
func (s *inspection) inBatches(draws []*contents.Draw, cost func(*contents.Draw) int64, read func([]*contents.Draw) error) error {
	draws = slices.Clone(draws)
	slices.SortStableFunc(draws, func(a, b *contents.Draw) int { return a.DB - b.DB })
	for len(draws) > 0 && s.hasTime() {
		n := 1
		for left := int64(s.pace.keysAtOnce(1)) - cost(draws[0]); n < len(draws) && draws[n].DB == draws[0].DB; n++ {
			if left -= cost(draws[n]); left < 0 {
				break
			}
		}
		if err := read(draws[:n]); err != nil {
			return err
		}
		draws = draws[n:]
	}
	return nil
}

// readStrings asks for the lengths that the sample left out, since a size tells only their class.
func (s *inspection) readStrings(ctx context.Context, g *contents.Group, keys map[*contents.Draw]*diagnose.Key) error {
	open := slices.DeleteFunc(slices.Clone(g.Draws), func(d *contents.Draw) bool {
		return !s.can.lengths || keys[d].Elements.Known || d.Encoding == memmodel.Int && s.sharesIntegers
	})
	return s.inBatches(open, func(*contents.Draw) int64 { return 2 }, func(batch []*contents.Draw) error {
		if err := s.conn.Select(ctx, batch[0].DB); err != nil {
			return err
		}
		records := make([]*record, len(batch))
		for i, d := range batch {
			records[i] = newRecord(string(d.Name))
			s.ask(records[i], factLength, "STRLEN", records[i].name)
			// Where a short text lies in its key's own allocation, it can be the size of an integer.
			if d.Encoding == memmodel.Int && s.can.encoding {
				s.ask(records[i], factEncoding, "OBJECT", "ENCODING", records[i].name)
			}
		}
		err := s.send(ctx)
		for i, d := range batch {
			if key, r := keys[d], records[i]; r.elements > 0 {
				key.Elements, key.Encoding = diagnose.Known(r.elements), r.encoding
				weight := d.Keys
				d.Specimen = key.Specimen(s.model, d.NameLen, d.Share)
				d.Keys = weight
			}
		}
		return err
	})
}

func (s *inspection) readCollections(ctx context.Context, g *contents.Group, keys map[*contents.Draw]*diagnose.Key) error {
	unreadable := func(d *contents.Draw) bool { return s.sampleCommand(d) == nil }
	elements := contents.Elements{Blind: g.Type == "hash"}
	// A part cannot tell the size class of a packed value, and among few keys such errors do not cancel out.
	readWhole := min(int64(g.Quota(membersRead)/len(g.Draws)), listedFields)
	// Listing a name costs the server much less than a command does.
	const namesPerCommand = 8
	cost := func(d *contents.Draw) int64 {
		return 1 + min(d.Elements, elementsPerKey) + min(d.Elements, listedFields)/namesPerCommand
	}
	return s.inBatches(g.Draws, cost, func(batch []*contents.Draw) error {
		if err := s.readLengths(ctx, batch); err != nil {
			return err
		}
		if batch = slices.DeleteFunc(slices.Clone(batch), unreadable); len(batch) == 0 {
			return nil
		}
		reads := make([]*elementRead, len(batch))
		for i, d := range batch {
			reads[i] = &elementRead{key: keys[d], command: s.sampleCommand(d), most: elementsPerKey}
		}
		if err := s.readElements(ctx, batch[0].DB, reads...); err != nil {
			return err
		}
		for i, d := range batch {
			if d.Type != "hash" && d.Elements <= readWhole {
				if err := s.readRest(ctx, d, reads[i]); err != nil {
					return err
				}
			}
			elements.Reset(d.Type == "hash")
			for j := range reads[i].elements {
				elements.Add(&reads[i].elements[j])
			}
			elements.Describe(d, s.model)
		}
		return nil
	})
}

// readRest follows a scan to its end, while there is time and the key has not grown.
func (s *inspection) readRest(ctx context.Context, d *contents.Draw, r *elementRead) (err error) {
	for err == nil && r.cursor != "0" && int64(len(r.elements)) < d.Elements && s.hasTime() {
		r.command = []any{r.command[0], string(d.Name), r.cursor, "COUNT", elementsPerKey}
		err = s.readElements(ctx, d.DB, r)
	}
	return err
}

// readLengths asks for the lengths of collections, where only the user's leave allows that.
func (s *inspection) readLengths(ctx context.Context, draws []*contents.Draw) error {
	if s.can.lengths {
		return nil
	}
	commands := make([][]any, len(draws))
	for i, d := range draws {
		commands[i] = []any{lengthCommands[d.Type], string(d.Name)}
		s.noteTouch(string(d.Name))
	}
	replies, err := s.askIn(ctx, draws[0].DB, commands...)
	for i := range replies {
		draws[i].Elements = max(element[int64](replies, i), 1)
	}
	return err
}

// sampleCommand returns a command that gives some of the key's elements and no value, or nil.
func (s *inspection) sampleCommand(d *contents.Draw) []any {
	name := string(d.Name)
	switch {
	case d.Type == "hash" && d.Elements <= listedFields:
		return []any{"HKEYS", name}
	case d.Type == "hash" && s.scansFieldsAlone():
		return []any{"HSCAN", name, 0, "COUNT", elementsPerKey, "NOVALUES"}
	case d.Type == "hash", !d.InTable(), d.Lengths[0][0] > largestMember:
		return nil
	case d.Type == "set":
		return []any{"SSCAN", name, 0, "COUNT", elementsPerKey}
	}
	return []any{"ZSCAN", name, 0, "COUNT", elementsPerKey}
}
