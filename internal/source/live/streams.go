package live

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
)

const (
	mostGroups = 16
	// XINFO CONSUMERS returns every consumer, so it is sent only for a group with few.
	mostConsumers = 500
	// mostStreamFamilies is how many families of small streams have their examples described.
	mostStreamFamilies = 4
	// entryBytesRead is about how much --read-members reads of each end of a stream.
	entryBytesRead, mostEntriesRead = 64 << 10, 20
	smallestEntry                   = 20
)

// mayAskStream reports whether a stream's length and groups may be asked for. Without NO-TOUCH that
// resets its idle time, which changes nothing if it is 0.
func (l *keyReader) mayAskStream(bytes int64, idle diagnose.Maybe[int64]) bool {
	return l.can.groups || bytes >= l.largeKey() && (l.readsMembers || idle == diagnose.Known[int64](0))
}

func (l *keyReader) askStream(r *record) {
	var idle diagnose.Maybe[int64]
	if l.can.use == "IDLETIME" {
		idle = ifKnown(r.use)
	}
	if !l.mayAskStream(r.usage, idle) {
		return
	}
	l.conn.AllowStreams()
	if l.ask(r, factGroups, "XINFO", "GROUPS", r.name); !l.can.groups {
		l.noteTouch(r.name)
		l.ask(r, factLength, "XLEN", r.name)
	}
}

// pairs is a reply that alternates names and values.
type pairs []any

func (p pairs) get(name string) any {
	for at := 0; at+1 < len(p); at += 2 {
		if p[at] == name {
			return p[at+1]
		}
	}
	return nil
}

func (p pairs) number(name string) (n diagnose.Maybe[int64]) {
	n.Value, n.Known = p.get(name).(int64)
	return n
}

func (p pairs) text(name string) string {
	text, _ := p.get(name).(string)
	return text
}

func listOfPairs(reply any) (list []pairs) {
	items, _ := reply.([]any)
	for i := range items {
		list = append(list, element[[]any](items, i))
	}
	return list
}

// parseGroups reads XINFO GROUPS. XINFO STREAM would tell more, but it returns entries.
func parseGroups(reply any) *diagnose.StreamState {
	state := &diagnose.StreamState{Consumers: diagnose.Known[int64](0)}
	for _, group := range listOfPairs(reply) {
		state.Groups++
		state.Pending += group.number("pending").Value
		state.Consumers.Value += group.number("consumers").Value
		if read, lag := group.number("entries-read"), group.number("lag"); read.Known && lag.Known {
			state.EntriesAdded = diagnose.Known(max(read.Value+lag.Value, state.EntriesAdded.Value))
		}
	}
	return state
}

// idMillis returns the first part of a stream id.
func idMillis(id string) diagnose.Maybe[int64] {
	first, _, _ := strings.Cut(id, "-")
	millis, err := strconv.ParseInt(first, 10, 64)
	return diagnose.Maybe[int64]{Value: millis, Known: err == nil}
}

// eachStream visits every copy of the streams that are known by name, the largest first.
func eachStream(k *diagnose.Keyspace, families int, visit func(*diagnose.Key)) {
	lists := [][]diagnose.Key{k.Streams, k.Biggest}
	for i := range k.Families {
		if f := &k.Families[i]; families > 0 && slices.ContainsFunc(f.Types, func(t diagnose.TypeTally) bool { return t.Type == "stream" }) {
			lists, families = append(lists, f.Examples), families-1
		}
	}
	for _, list := range lists {
		for i := range list {
			if list[i].Type == "stream" {
				visit(&list[i])
			}
		}
	}
}

// readStreamHeads reads the first entries of the streams whose size does not tell how full their last node is.
func (s *inspection) readStreamHeads(ctx context.Context, g *contents.Group, keys map[*contents.Draw]*diagnose.Key) error {
	const nodeBytes, mostEntries = 4096, 100
	open := slices.DeleteFunc(slices.Clone(g.Draws), func(d *contents.Draw) bool { return d.RoomDoubt == 0 })
	return s.inBatches(open, func(d *contents.Draw) int64 { return 4 + min(d.Elements, mostEntries)/4 }, func(batch []*contents.Draw) error {
		if err := s.readLengths(ctx, batch); err != nil {
			return err
		}
		reads := make([]*elementRead, len(batch))
		for i, d := range batch {
			count := min(2*nodeBytes*d.Elements/max(d.Bytes, 1)+1, mostEntries)
			reads[i] = &elementRead{key: keys[d], command: []any{"XRANGE", string(d.Name), "-", "+", "COUNT", count}}
		}
		if err := s.readElements(ctx, batch[0].DB, reads...); err != nil {
			return err
		}
		for i, d := range batch {
			d.DescribeStream(reads[i].elements, s.model)
		}
		return nil
	})
}

// describeStreams looks closely at the largest streams, and at the examples of families of small ones.
func (s *inspection) describeStreams(ctx context.Context, k *diagnose.Keyspace) (err error) {
	type place struct {
		db   int
		name diagnose.Name
	}
	described := map[place]*diagnose.Key{}
	eachStream(k, mostStreamFamilies, func(key *diagnose.Key) {
		if first := described[place{key.DB, key.Name}]; first != nil {
			key.Stream, key.Elements = first.Stream, first.Elements
		} else if err == nil && s.hasTime() && (key.Stream.Known || s.readsMembers) {
			described[place{key.DB, key.Name}], err = key, s.describeStream(ctx, key)
		}
	})
	return err
}

func (s *inspection) describeStream(ctx context.Context, key *diagnose.Key) error {
	// What the server refuses stays unknown.
	var failure error
	ask := func(command ...any) any {
		if failure != nil {
			return nil
		}
		replies, err := s.askAbout(ctx, key, command)
		if conn.ClassOf(err) == conn.Refused {
			return nil
		}
		failure = err
		return element[any](replies, 0)
	}
	name := string(key.Name)
	s.conn.AllowStreams()
	groups := ask("XINFO", "GROUPS", name)
	length, counted := ask("XLEN", name).(int64)
	if groups == nil || !counted {
		return failure
	}
	state := parseGroups(groups)
	state.Detail = s.streamParts(key, state, length)
	if s.readsMembers && length > 0 {
		count := min(max(entryBytesRead*length/max(key.Bytes, 1), 1), mostEntriesRead)
		state.Detail.First, state.Detail.OldEntryBytes = parseEntries(ask("XRANGE", name, "-", "+", "COUNT", count))
		state.Detail.Last, state.Detail.NewEntryBytes = parseEntries(ask("XREVRANGE", name, "+", "-", "COUNT", count))
	}
	for _, reply := range listOfPairs(groups)[:min(state.Groups, mostGroups)] {
		g := diagnose.StreamGroup{
			Name: diagnose.Name(reply.text("name")), Consumers: reply.number("consumers").Value, Pending: reply.number("pending").Value,
			Delivered: idMillis(reply.text("last-delivered-id")).Value,
		}
		if g.Consumers > 0 && g.Consumers <= mostConsumers {
			g.IdleSeconds = leastIdle(ask("XINFO", "CONSUMERS", name, string(g.Name)))
		}
		var oldestPending diagnose.Maybe[int64]
		if g.Pending > 0 {
			pending, _ := ask("XPENDING", name, string(g.Name), "-", "+", 1).([]any)
			oldestPending = idMillis(element[string](element[[]any](pending, 0), 0))
		}
		if d := state.Detail; oldestPending.Known && g.Delivered-oldestPending.Value >= g.Pending {
			d.PendingBytes += min(s.model.SparsePending(g.Pending), max(key.Bytes-d.PendingBytes-d.ConsumerBytes-length*smallestEntry, 0))
		}
		placeGroup(&g, state.Detail, length, reply.number("lag"), oldestPending)
		state.Detail.Groups = append(state.Detail.Groups, g)
	}
	// Where pending lists outweigh the entries, a small error in their cost would swamp entries whose size was read.
	if d := state.Detail; d.NewEntryBytes.Known && 2*d.PendingBytes > key.Bytes {
		entries := 2 * length * (max(d.OldEntryBytes.Value, d.NewEntryBytes.Value) + smallestEntry)
		d.PendingBytes = max(d.PendingBytes, key.Bytes-d.ConsumerBytes-entries)
	}
	key.Stream, key.Elements = diagnose.Known(*state), diagnose.Known(length)
	return failure
}

// streamParts divides the key's bytes, which may have been cut to fit, in the model's proportions.
func (s *inspection) streamParts(key *diagnose.Key, state *diagnose.StreamState, length int64) *diagnose.StreamDetail {
	observed := memmodel.Observed{
		Type: key.Type, NameLen: int64(len(key.Name)), TTL: key.HasTTL(), Elements: length,
		Groups: state.Groups, Pending: state.Pending, Consumers: state.Consumers.Value,
	}
	usage := key.MemoryUsage.Or(key.Bytes)
	pending, consumers := s.model.StreamParts(observed, usage)
	scale := float64(key.Bytes) / float64(max(s.model.FromUsage(observed, usage), 1))
	return &diagnose.StreamDetail{PendingBytes: int64(scale * float64(pending)), ConsumerBytes: int64(scale * float64(consumers))}
}

// placeGroup works out how far into the stream a group has come. Where the server gives no lag, the
// entries are taken to be evenly spread between the first id and the last.
func placeGroup(g *diagnose.StreamGroup, stream *diagnose.StreamDetail, length int64, lag, oldestPending diagnose.Maybe[int64]) {
	before := func(millis int64) int64 {
		share := float64(millis-stream.First.Value) / float64(max(stream.Last.Value-stream.First.Value, 1))
		return int64(min(max(share, 0), 1) * float64(length))
	}
	switch spanned := stream.First.Known && stream.Last.Known; {
	case lag.Known:
		g.Unread = diagnose.Known(min(max(lag.Value, 0), length))
	case g.Delivered == 0:
		g.Unread = diagnose.Known(length)
	case spanned && g.Delivered >= stream.Last.Value:
		g.Unread = diagnose.Known[int64](0)
	case spanned:
		g.Unread = diagnose.Known(length - before(g.Delivered))
	}
	read := length - g.Unread.Value
	switch {
	case !g.Unread.Known:
	case g.Pending == 0:
		g.Finished = diagnose.Known(read)
	case oldestPending.Known && stream.First.Known:
		g.Finished = diagnose.Known(min(before(oldestPending.Value), max(read-g.Pending, 0)))
	// The pending entries are the latest ones, and are being worked on.
	case oldestPending.Known && g.Delivered-oldestPending.Value <= g.Pending+time.Second.Milliseconds():
		g.Finished = diagnose.Known(max(read-g.Pending, 0))
	}
}

func leastIdle(consumers any) (seconds diagnose.Maybe[int64]) {
	for _, consumer := range listOfPairs(consumers) {
		if idle, known := consumer.number("idle").Get(); known && (!seconds.Known || idle/1000 < seconds.Value) {
			seconds = diagnose.Known(idle / 1000)
		}
	}
	return seconds
}

// parseEntries keeps, of a reply to XRANGE, only its first id and the mean length of its entries.
func parseEntries(reply any) (firstMillis, meanBytes diagnose.Maybe[int64]) {
	entries := listOfPairs(reply)
	if len(entries) == 0 {
		return firstMillis, meanBytes
	}
	var bytes int
	for _, entry := range entries {
		fields := element[[]any](entry, 1)
		for i := range fields {
			bytes += len(element[string](fields, i))
		}
	}
	return idMillis(element[string](entries[0], 0)), diagnose.Known(int64(bytes / len(entries)))
}
