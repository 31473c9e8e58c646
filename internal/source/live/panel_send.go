package live

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
)

// keysPerPoll is the size of a panel's batches, which are few and far between.
const keysPerPoll = 350

// ask sends a command with each member's name after it, in batches, and hands over the numbers that come
// back. A member is let go where the answer is an error, as when its slot has moved.
func (p *Panel) ask(ctx context.Context, c *conn.Conn, members []*member, command []any, answer func(m *member, number int64, found bool)) error {
	pace := pacer{full: p.full}
	for len(members) > 0 {
		pace.nameLength = len(members[0].name)
		batch := members[:min(len(members), pace.sizeAlone(keysPerPoll))]
		if other := slices.IndexFunc(batch, func(m *member) bool { return m.db != batch[0].db }); other > 0 {
			batch = batch[:other]
		}
		members = members[len(batch):]
		cmds := make([]redis.Cmder, len(batch))
		for i, m := range batch {
			cmds[i] = redis.NewCmd(ctx, append(slices.Clip(command), m.name)...)
		}
		// A part of a second matters only to the youngest keys, which are those of a draw.
		clock := redis.NewCmd(ctx, "INFO", "server")
		if batch[0].table == nil && command[len(command)-1] == "IDLETIME" {
			cmds = append(cmds, clock)
		}
		if err := p.send(ctx, c, batch[0].db, cmds...); err != nil {
			return err
		}
		p.readPhase(clock)
		for i, m := range batch {
			number, isNumber := cmds[i].(*redis.Cmd).Val().(int64)
			if m.done = conn.ClassOf(cmds[i].Err()) != conn.None; m.done {
				continue
			}
			found := isNumber && number != -2
			if looksUp := command[0] != "MEMORY"; looksUp && found {
				p.hits++
			} else if looksUp {
				p.misses++
			}
			answer(m, number, found)
		}
	}
	return nil
}

// readPhase takes the phase from a reply to INFO server, if that has it. The clock of idle times is a copy
// that is renewed ten times a second, and so ticks late.
func (p *Panel) readPhase(reply *redis.Cmd) {
	const usualDelay = 0.05
	text, _ := reply.Text()
	fields := info.Parse(text)
	if micros := fields.Int("server_time_usec"); micros > 0 && fields["lru_clock"] != "" {
		behind := (micros/1e6 - fields.Int("lru_clock")) & oldestAge
		p.phase = max(float64(micros%1e6)/1e6+float64(min(behind, 1))-usualDelay, 0)
	}
}

func (p *Panel) send(ctx context.Context, c *conn.Conn, db int, cmds ...redis.Cmder) error {
	if err := c.Select(ctx, db); conn.ClassOf(err) == conn.Refused {
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return nil
	} else if err != nil {
		return err
	}
	p.sentBytes += int64(conn.RequestBytes(cmds))
	return c.Pipeline(ctx, cmds...)
}
