package live

import (
	"cmp"
	"context"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
)

const (
	// youngest is the least age at which a use can be told from the one before, by a clock of whole seconds.
	youngest = 2
	// A key in memory is polled each time that its age has grown by half, since its idle time dates a use.
	// An evicted key's return is dated only by the polls, so those are closer.
	residentStep, absentStep = 0.5, 0.2
	// newCounter is a new key's LFU counter. Up to it, every use raises the counter.
	newCounter = 5
)

// member is a key that is followed until its next use. Its times are the panel's.
type member struct {
	name  string
	db    int
	table *lifeTable
	bytes float64
	// lastUse is when it was used, and polled when it was last seen not to have been since.
	lastUse, polled, due float64
	joined, blindAt      float64
	// expires is infinite without a TTL. stay is the least time that the key stays once it is written.
	expires, stay float64
	// use is its latest idle time or LFU counter, and phase the panel's when the first was read.
	use   int64
	phase float64
	// luck is from 0 to 1, and decides which members are let go first.
	luck float64
	// young is set while a use could not be told from the one before.
	young, absent, done bool
}

// schedule sets the next poll, soon enough that the key cannot be used and leave unseen.
func (p *Panel) schedule(m *member) {
	step := residentStep
	if m.absent {
		step = absentStep
	}
	// A key that has been idle for hours has something to tell long before its age has grown by much.
	const firstPoll = 30
	m.due = p.now + max(min(step*(p.now-m.lastUse), m.stay, max(2*(p.now-m.joined), firstPoll)), 1)
	if m.young {
		m.due = p.now + float64(youngest-m.use)
	}
	if last := m.expires - 1; !m.absent && last > p.now {
		m.due = min(m.due, last)
	}
}

// windUp makes the next poll take in the members that have gone unseen for much of the watch.
func (p *Panel) windUp() {
	for i := range p.members {
		if m := &p.members[i]; p.now-m.polled > p.followed/4 && !m.young {
			m.due = p.now
		}
	}
}

func (p *Panel) pollMembers(ctx context.Context, c *conn.Conn, e *diagnose.Evidence) error {
	// Polls come about a second apart, and one that is a little early is as good.
	const early = 0.25
	var due []*member
	for i := range p.members {
		m := &p.members[i]
		switch age := p.now - m.lastUse; {
		case m.due > p.now+early:
		// After a gap, or a long fork, the key may have been used unseen.
		case p.now-m.polled > max(min(age*2/3, 2*m.stay), youngest+1.5), !m.absent && p.blind-m.blindAt > age/5+youngest:
			m.done = true
		default:
			due = append(due, m)
		}
	}
	defer func() {
		p.members = slices.DeleteFunc(p.members, func(m member) bool { return m.done })
		p.thin()
	}()
	// MEMORY USAGE counts as no lookup, so the keys that are gone add nothing to the server's misses.
	var present []*member
	err := p.ask(ctx, c, due, []any{"MEMORY", "USAGE"}, func(m *member, _ int64, found bool) {
		switch {
		case !found:
			p.sawAbsent(m, e)
		case m.absent:
			p.sawUse(m, p.sincePoll(m))
		default:
			present = append(present, m)
		}
	})
	if err != nil {
		return err
	}
	return p.ask(ctx, c, present, p.useCommand(), func(m *member, use int64, found bool) {
		switch {
		case !found:
			p.sawAbsent(m, e)
		case p.byCounter && use > m.use:
			p.sawUse(m, p.sincePoll(m))
		case !p.byCounter && float64(use) < p.now-m.polled+float64(m.use)/2:
			p.sawUse(m, min(max(p.now-p.age(use, p.phase), m.polled), p.now))
		default:
			m.use = use
			p.sawNoUse(m)
		}
	})
}

// sincePoll dates a use that only the polls show. The midpoint would crowd uses into some rows of the table.
func (p *Panel) sincePoll(m *member) float64 { return m.polled + (p.now-m.polled)*p.random.Float64() }

func (p *Panel) useCommand() []any {
	if p.byCounter {
		return []any{"OBJECT", "FREQ"}
	}
	return []any{"OBJECT", "IDLETIME"}
}

// age is the seconds since a use. An idle time counts the ticks of the server's clock since then,
// and phase is the seconds since its latest.
func (p *Panel) age(idle int64, phase float64) float64 {
	if idle == 0 {
		return phase * p.random.Float64()
	}
	return float64(idle) + phase - p.random.Float64()
}

func (p *Panel) sawNoUse(m *member) {
	if !m.young {
		m.table.watch(m.polled-m.lastUse, p.now-m.lastUse, m.bytes)
	}
	m.polled, m.young = p.now, !p.byCounter && !m.absent && m.use < youngest
	p.schedule(m)
}

func (p *Panel) sawAbsent(m *member, e *diagnose.Evidence) {
	// A key that was deleted would be gone at any size, so its return says nothing of memory.
	if !m.absent && m.expires > p.now+1 && e.Counters.Evicted == diagnose.Known[int64](0) {
		m.done = true
		return
	}
	m.absent = true
	p.sawNoUse(m)
}

func (p *Panel) sawUse(m *member, at float64) {
	if m.done = true; !m.young {
		m.table.watch(m.polled-m.lastUse, at-m.lastUse, m.bytes)
		m.table.use(at-m.lastUse, m.bytes)
	}
}

// thin lets members go until the rest fit the bounds. The chance to stay falls with the time in the panel,
// so that some of every age remain, and does not depend on what the key will do.
func (p *Panel) thin() {
	const mostMembers, mostNameBytes, settled = 5000, 1 << 20, 6
	within := func() int {
		commands, names := 0.0, 0
		for i := range p.members {
			m := &p.members[i]
			// A young key is polled more often, but not for long.
			commands, names = commands+1/min(max(absentStep*(p.now-m.lastUse), settled), m.stay), names+len(m.name)
			if commands > p.options.CommandsPerSecond || names > mostNameBytes || i == mostMembers {
				return i
			}
		}
		return len(p.members)
	}
	if within() == len(p.members) {
		return
	}
	rank := func(m *member) float64 { return m.luck * (p.now - m.joined + firstDrawInterval) }
	slices.SortFunc(p.members, func(a, b member) int { return cmp.Compare(rank(&a), rank(&b)) })
	p.members = slices.Delete(p.members, within(), len(p.members))
	slices.SortStableFunc(p.members, func(a, b member) int { return a.db - b.db })
}
