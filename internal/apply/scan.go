package apply

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

func (p place) scanNode(ctx context.Context, n *node, filter []any, visit func(keys []string) error) error {
	const checkEvery = 50 * time.Millisecond
	total, seen := n.database(p.db).Int("keys"), int64(0)
	for cursor := uint64(0); ; {
		if time.Since(n.readAt) > checkEvery {
			if err := p.awaitScan(ctx, n); err != nil {
				return err
			}
			p.Progress("Looking for the keys on "+n.target.String(), min(seen, total), total)
		}
		if err := cmp.Or(ctx.Err(), n.use(p.db)); err != nil {
			return err
		}
		count := max(min(p.pace.size("scan"), int(n.replyRoom()/64)), 10)
		page := redis.NewScanCmd(ctx, nil, append([]any{"SCAN", cursor, "COUNT", count}, filter...)...)
		took, err := n.send(page)
		if err = cmp.Or(err, n.failure(page)); err != nil {
			return err
		}
		p.pace.spent("scan", count, took)
		var keys []string
		keys, cursor = page.Val()
		if seen += int64(count); len(keys) > 0 {
			err = visit(keys)
		}
		if err != nil || cursor == 0 {
			return err
		}
	}
}

// awaitScan is awaitHealth for work that only reads, which troubles neither a save nor a replica.
func (r *run) awaitScan(ctx context.Context, n *node) error {
	for paused := false; ; paused = true {
		slow, err := r.isSlow(n)
		if err = cmp.Or(err, ctx.Err()); err != nil || !slow {
			return cmp.Or(err, n.refreshPrimary())
		}
		if !paused {
			r.Say(fmt.Sprintf("Paused: %s is slow to answer (--max-latency).", n.target))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// scan visits, once or more, every key that is there from its start to its end, even if it changes nodes.
//
// A key is seen if it stays on a node while that is scanned. One that leaves has arrived at the importing
// node by the time that its owner's scan ends, so importers come second. Only a slot that has been in
// other hands as well needs another round.
func (p place) scan(ctx context.Context, filter []any, visit func(keys []string) error) error {
	if p.slots == nil {
		return p.scanNode(ctx, p.group.primaries[0], filter, visit)
	}
	open := slices.Repeat([]bool{true}, keyslot.Count)
	for slices.Contains(open, true) {
		if err := p.remap(ctx); err != nil {
			return err
		}
		var owners, importers []*node
		held := map[*node][]bool{}
		for _, n := range p.group.primaries {
			isOpen := func(slot int) bool { return open[slot] }
			if slices.ContainsFunc(n.owns, isOpen) {
				owners = append(owners, n)
			}
			if slices.ContainsFunc(n.imports, isOpen) {
				importers = append(importers, n)
			}
			held[n] = make([]bool, keyslot.Count)
			for _, slot := range slices.Concat(n.owns, n.imports) {
				held[n][slot] = true
			}
		}
		before := slices.Clone(p.slots)
		for _, n := range append(owners, importers...) {
			if err := p.scanNode(ctx, n, filter, visit); err != nil {
				return err
			}
		}
		if err := p.remap(ctx); err != nil {
			return err
		}
		stillOpen := make([]bool, keyslot.Count)
		for _, n := range p.group.primaries {
			for _, slot := range n.owns {
				stillOpen[slot] = stillOpen[slot] || open[slot] && (held[n] == nil || !held[n][slot])
			}
			for _, slot := range n.imports {
				stillOpen[slot] = stillOpen[slot] || open[slot] && (held[n] == nil || !held[n][slot] || before[slot] == n)
			}
		}
		open = stillOpen
	}
	return nil
}

// eachOwned visits the keys that a change looks at, each once, a step's worth at a time. Their names pass
// through files in the folder, so that memory does not grow with their number. If spared is set, it
// gets the strangers among them, which are not visited.
func (p place) eachOwned(ctx context.Context, c *plan.Change, folder string, spared *strangers, visit func(keys []string) error) error {
	if key, single := c.OnlyKey(); single {
		keys, err := existing(ctx, p, c, []string{key})
		if err != nil || len(keys) == 0 || !c.Owns(key) {
			return err
		}
		return visit(keys)
	}
	var total int64
	for _, n := range p.group.primaries {
		total += n.database(p.db).Int("keys")
	}
	names, err := newSpool(folder, total)
	defer names.close()
	if err != nil {
		return err
	}
	filter := []any{"MATCH", string(c.Pattern)}
	if c.Type != "" {
		filter = append(filter, "TYPE", c.Type)
	}
	var seen shapes
	err = p.scan(ctx, filter, func(keys []string) error {
		if keys = slices.DeleteFunc(keys, func(key string) bool { return !c.Owns(key) }); c.Inferred && spared != nil {
			seen.add(keys)
		}
		return names.add(keys)
	})
	if err != nil {
		return err
	}
	rare := seen.rare(c)
	if rare == nil {
		return names.each(visit)
	}
	spared.Patterns = slices.Compact(slices.Sorted(slices.Values(append(spared.Patterns, rare...))))
	return names.each(func(keys []string) error {
		if keys = spared.sift(rare, keys); len(keys) == 0 {
			return nil
		}
		return visit(keys)
	})
}

// spool holds names on disk, in parts that are each small enough to be rid of repeats in memory.
type spool struct {
	files   []*os.File
	writers []*bufio.Writer
	seed    maphash.Seed
}

func newSpool(folder string, keys int64) (*spool, error) {
	const keysInPart, mostParts = 100_000, 900
	s := &spool{seed: maphash.MakeSeed()}
	for range min(keys/keysInPart+1, mostParts) {
		file, err := os.CreateTemp(folder, ".rmemfix-")
		if err != nil {
			return s, fmt.Errorf("cannot list the keys: %w", err)
		}
		// Where an open file can be removed, even kill -9 then leaves nothing behind.
		_ = os.Remove(file.Name())
		s.files, s.writers = append(s.files, file), append(s.writers, bufio.NewWriterSize(file, 8<<10))
	}
	return s, nil
}

func (s *spool) close() {
	for _, file := range s.files {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}

func (s *spool) add(names []string) error {
	for _, name := range names {
		w := s.writers[maphash.String(s.seed, name)%uint64(len(s.writers))]
		if _, err := w.Write(append(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(name))), name...)); err != nil {
			return fmt.Errorf("cannot list the keys: %w", err)
		}
	}
	return nil
}

func (s *spool) each(visit func(names []string) error) error {
	const mostBytes = 1 << 20
	var names []string
	var name []byte
	seen, bytes := map[uint64]struct{}{}, 0
	for i, file := range s.files {
		if err := s.writers[i].Flush(); err != nil {
			return fmt.Errorf("cannot list the keys: %w", err)
		}
		clear(seen)
		for r := bufio.NewReader(io.NewSectionReader(file, 0, 1<<62)); ; {
			length, err := binary.ReadUvarint(r)
			if errors.Is(err, io.EOF) {
				break
			}
			name = slices.Grow(name[:0], int(length))[:length]
			if _, readErr := io.ReadFull(r, name); cmp.Or(err, readErr) != nil {
				return fmt.Errorf("cannot list the keys: %w", cmp.Or(err, readErr))
			}
			sum := maphash.Bytes(s.seed, name)
			if _, repeat := seen[sum]; repeat {
				continue
			}
			seen[sum], names, bytes = struct{}{}, append(names, string(name)), bytes+len(name)
			if len(names) == stepKeys || bytes > mostBytes {
				if err := visit(names); err != nil {
					return err
				}
				names, bytes = nil, 0
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return visit(names)
}
