package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

// call is one command about one key, and then its reply.
type call struct {
	key    string
	words  []any
	script *script
	// writes is set for a change. tolerated is the code of an error reply that the caller will deal with.
	writes    bool
	tolerated string
	// bytes is about how much it sends or brings back, where that is much, and items how many things it works on.
	bytes int64
	items int

	*redis.Cmd
	// node is where it was last sent, and asked says that a slot's owner sent it there.
	node  *node
	asked bool
}

// command returns a call whose first argument is the key.
func command(name, key string, args ...any) *call {
	return &call{key: key, words: append([]any{name, key}, args...)}
}

func subcommand(name, sub, key string, args ...any) *call {
	return &call{key: key, words: append([]any{name, sub, key}, args...)}
}

func (c *call) writing() *call {
	c.writes = true
	return c
}

// number is 0 for a reply that is none.
func (c *call) number() int64 {
	n, _ := c.Val().(int64)
	return n
}

func each[T any](items []T, make func(T) *call) []*call {
	var calls []*call
	for _, item := range items {
		calls = append(calls, make(item))
	}
	return calls
}

// place is one database of one group.
type place struct {
	*run
	*group
	db int
}

// send makes the calls on their keys' owners, in bursts that each hold a server only briefly. kind names
// the sort of work, whose cost is learnt as it goes.
func (p place) send(ctx context.Context, kind string, calls ...*call) error {
	for _, c := range calls {
		c.node, c.asked = p.owner(c.key), false
	}
	for began, rounds := time.Now(), 0; len(calls) > 0; rounds++ {
		var again []*call
		for len(calls) > 0 {
			var burst []*call
			burst, calls = p.nextBurst(kind, calls)
			if err := p.sendBurst(kind, burst); err != nil {
				return err
			}
			for _, c := range burst {
				if repeat, err := p.follow(ctx, c); err != nil {
					return err
				} else if repeat {
					again = append(again, c)
				}
			}
		}
		// A command on several keys has to wait for their slot to finish moving.
		if calls = again; rounds > 2 && len(calls) > 0 {
			if time.Since(began) > p.Reconnect {
				return fmt.Errorf("slot %d is still on the move; let the resharding finish", keyslot.Of(calls[0].key))
			}
			if err := sleep(ctx, 20*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

// nextBurst takes some calls for one node from the rest.
func (p place) nextBurst(kind string, calls []*call) (burst, rest []*call) {
	n := calls[0].node
	most, room := p.pace.size(kind), n.replyRoom()
	for i, c := range calls {
		if c.node != n {
			rest = append(rest, c)
			continue
		}
		if most, room = most-max(c.items, 1), room-c.bytes; len(burst) > 0 && (most < 0 || room < 0) {
			if rest == nil {
				return burst, calls[i:]
			}
			return burst, append(rest, calls[i:]...)
		}
		burst = append(burst, c)
	}
	return burst, rest
}

func (p place) sendBurst(kind string, burst []*call) error {
	n, items := burst[0].node, 0
	if err := n.use(p.db); err != nil {
		return err
	}
	cmds := make([]redis.Cmder, 0, len(burst))
	for _, c := range burst {
		if c.asked {
			cmds = append(cmds, redis.NewCmd(context.Background(), "ASKING"))
		}
		c.Cmd = redis.NewCmd(context.Background(), n.spell(c)...)
		cmds, items, n.wrote = append(cmds, c.Cmd), items+max(c.items, 1), n.wrote || c.writes
	}
	took, err := n.send(cmds...)
	if err == nil {
		p.pace.spent(kind, items, took)
	}
	return err
}

// spell sends a script's text the first time, which needs no SCRIPT LOAD.
func (n *node) spell(c *call) []any {
	if c.script == nil || n.loaded[c.script] {
		return c.words
	}
	n.loaded[c.script] = true
	return slices.Concat([]any{"EVAL", c.script.text}, c.words[2:])
}

// follow reports whether the call was not carried out and must be made again, perhaps on another node.
func (p place) follow(ctx context.Context, c *call) (repeat bool, err error) {
	err = c.node.failure(c.Cmd)
	switch code := codeOf(err); {
	case err == nil || code == c.tolerated:
		return false, nil
	case code == "NOSCRIPT":
		delete(c.node.loaded, c.script)
	case code == "TRYAGAIN":
		c.node, c.asked = p.owner(c.key), false
	case code == "MOVED" || code == "ASK":
		if c.node, err = p.redirection(ctx, c.Err()); err != nil {
			return false, err
		}
		if c.asked = code == "ASK"; !c.asked {
			p.slots[keyslot.Of(c.key)] = c.node
		}
	case code == "OOM":
		return false, errors.Join(errNoRoom, err)
	default:
		return false, fmt.Errorf("%w (about %s)", err, nameOf(c.key))
	}
	return true, nil
}
