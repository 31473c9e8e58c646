package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
)

// checkPermissions fails unless the user may send, on every primary, all that the tasks and their undoing can.
func (r *run) checkPermissions(ctx context.Context, tallies []tally) error {
	for _, g := range r.groups {
		var commands [][]any
		for i, t := range r.tasks {
			p := place{r, g, t.Databases[0]}
			for j, key := range tallies[i].Probes {
				// The first two commands read and write a key, which tells whether the user's patterns reach it.
				needs := t.needs(p, string(key))
				if j > 0 {
					needs = needs[:min(len(needs), 2)]
				}
				commands = append(commands, needs...)
			}
			for kind, key := range tallies[i].Large {
				commands = append(commands, p.largeNeeds(string(key), kind)...)
			}
		}
		for _, n := range g.primaries {
			needed := slices.Clip(commands)
			if g.slots != nil && len(commands) > 0 {
				needed = append(needed, []any{"ASKING"})
			}
			if err := probe(ctx, n.target, needed); err != nil {
				return err
			}
		}
	}
	return nil
}

// probe queues the commands in a transaction that it never runs: the server checks permissions as it queues.
// It does so on a connection of its own, whose closing discards them.
func probe(ctx context.Context, target conn.Target, commands [][]any) error {
	var missing []string
	example := ""
	// A queue counts against maxmemory.
	for some := range slices.Chunk(commands, 64) {
		n, err := dial(ctx, target)
		if err != nil {
			return err
		}
		cmds, err := n.queue(some)
		n.close()
		if err != nil {
			return err
		}
		for _, cmd := range cmds {
			// Any other error, such as OOM or MOVED, comes after that check.
			reply := fmt.Sprint(cmd.Err())
			if name := grantOf(cmd.Args()); (strings.HasPrefix(reply, "NOPERM") || strings.HasPrefix(reply, "ERR unknown")) && !slices.Contains(missing, name) {
				if missing = append(missing, name); example == "" {
					example = target.Explain(cmd.Err()).Reason
				}
			}
		}
	}
	if missing != nil {
		return &missingPermission{fmt.Sprintf("%s: a permission is missing, to apply or undo this plan: %s (the server %s); grant it, on the plan's keys, or use another --user",
			target, strings.Join(missing, " "), example)}
	}
	return nil
}

type missingPermission struct{ message string }

func (m *missingPermission) Error() string { return m.message }

func (n *node) queue(commands [][]any) (cmds []redis.Cmder, err error) {
	// EXEC cannot be queued, so it is tried on nothing.
	if slices.ContainsFunc(commands, func(words []any) bool { return words[0] == "WATCH" }) && n.do("MULTI").Err() == nil {
		if err := n.do("EXEC").Err(); err != nil && !mayPass(err) {
			return nil, &missingPermission{fmt.Sprintf("%s: a permission is missing, to delete a large key: +exec; grant it, or use another --user", n.target)}
		}
	}
	// Nothing more may be sent until the server has agreed not to run it.
	if reply, err := n.do("MULTI").Text(); mayPass(err) {
		return nil, err
	} else if reply != "OK" {
		return nil, &missingPermission{fmt.Sprintf("%s: a permission is missing: +multi, by which the others are tested; grant it, or use another --user", n.target)}
	}
	for _, words := range commands {
		cmds = append(cmds, redis.NewCmd(context.Background(), words...))
	}
	_, err = n.send(cmds...)
	return cmds, err
}

// grantOf spells a command as an ACL does.
func grantOf(words []any) string {
	name := fmt.Sprint(words[0])
	if slices.Contains([]string{"CONFIG", "OBJECT", "MEMORY", "XINFO", "XGROUP"}, name) {
		name += fmt.Sprint("|", words[1])
	}
	return "+" + strings.ToLower(name)
}

// scriptNeeds is what the prelude of every script can send.
func (p place) scriptNeeds(key string) [][]any {
	needs := [][]any{{"EVAL", "return 0", 1, key}, {"EVALSHA", expireScript.sum, 1, key}, {"TYPE", key}}
	if p.owner(key).atLeast(7, 0) {
		return append(needs, []any{"PEXPIRETIME", key})
	}
	return append(needs, []any{"PTTL", key}, []any{"TIME"})
}
