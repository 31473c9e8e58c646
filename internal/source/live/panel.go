package live

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
)

// shortestGap is the seconds between two polls from which they do not count as time watched.
const shortestGap = 120

// PanelOptions adjust a Panel. The zero PanelOptions suit a recorder.
type PanelOptions struct {
	// Patterns are the user's own families.
	Patterns []string
	// CommandsPerSecond bounds the polls on average. Zero is 600, which costs a server about 0.1% of a core.
	CommandsPerSecond float64
	// Seed chooses which keys are let go; 0 chooses at random.
	Seed uint64
	// Turn, unless nil, is shared by panels that are not to draw at once, since a draw takes megabytes.
	Turn *sync.Mutex
}

// Panel measures how soon one server's keys are used again. It draws a few thousand keys, and polls each
// until its next use, without touching it. Its memory and its cost are bounded however long it runs, and
// it outlasts connections, restarts and failovers. It is not safe for concurrent use.
type Panel struct {
	options PanelOptions
	random  *rand.Rand
	members []member
	tables  map[string]*lifeTable
	// cursors holds where each database's SCAN goes on.
	cursors map[int]uint64

	// Times are seconds since start. followed counts those in which the panel had members. primed is since
	// when this process is known to have recorded reads.
	start                   time.Time
	now, followed           float64
	drawn, nextDraw, primed float64
	// blind counts the seconds in which a fork kept the server from recording uses.
	blind float64

	// The rest describe the server as of the latest poll.
	last            diagnose.Reading
	byCounter, full bool
	// phase is how far into its second the server's clock is.
	phase float64

	// misses counts our own lookups that missed since the server's counter, last seen at missesSeen, began.
	misses, missesSeen int64
	sideLooks          sideLooks
	// hits and sentBytes count what our commands added to the server's hits and input.
	hits, sentBytes int64
}

// NewPanel returns a panel that has sent nothing yet.
func NewPanel(options PanelOptions) *Panel {
	const recorderRate = 600
	options.CommandsPerSecond = cmp.Or(options.CommandsPerSecond, recorderRate)
	return &Panel{options: options, random: rand.New(rand.NewPCG(cmp.Or(options.Seed, rand.Uint64()), 1)), tables: map[string]*lifeTable{}, cursors: map[int]uint64{}}
}

// Poll does the work that is due, and is best called each second. e is made from an INFO reply that has
// just come over c, and now is the caller's clock. Nothing is sent to a replica, to a server without
// reads, or to one that refuses the commands. After an error, call it again with a new connection.
func (p *Panel) Poll(ctx context.Context, c *conn.Conn, now time.Time, e *diagnose.Evidence) error {
	if p.start.IsZero() {
		p.start = now
	}
	elapsed, reading := now.Sub(p.start).Seconds()-p.now, e.Reading()
	change, policy := diagnose.Between(p.last, reading), e.Settings.Policy.Value
	if reading.Forking || p.last.Forking {
		p.blind += elapsed
	}
	first := p.last.At.IsZero() && !p.last.Used.Known
	p.now, p.last, p.full = p.now+elapsed, reading, isFull(e)
	p.phase = float64(e.Taken.Nanosecond()) / float64(time.Second)

	if policy.LFU() != p.byCounter {
		p.members, p.byCounter, p.followed, p.nextDraw = nil, policy.LFU(), 0, p.now
		clear(p.tables)
	}
	recordsReads := !e.Replication.IsReplica() && !strings.HasSuffix(string(policy), "-lrm") && !e.Source.Release().OwnEngine()
	if first || !recordsReads || !change.SameProcess() || change.FailedOver || elapsed < 0 {
		p.members, p.primed, p.nextDraw = nil, p.now, p.now
		return nil
	}
	if len(p.members) > 0 && elapsed < shortestGap {
		p.followed += elapsed
	}
	if err := p.pollMembers(ctx, c, e); err != nil {
		return err
	}
	if p.now >= p.nextDraw && change.Hits.Value+change.Misses.Value > 0 && !reading.Forking {
		if turn := p.options.Turn; turn != nil {
			if !turn.TryLock() {
				return nil
			}
			defer turn.Unlock()
		}
		return p.draw(ctx, c, e, change.Rates().Evicted.Value)
	}
	return nil
}

// Discount takes the panel's own misses out of the counters of e, which is fresh from INFO. Call it on
// every reading. The panel's hits need no such help, since INFO counts the calls that made them.
func (p *Panel) Discount(e *diagnose.Evidence) {
	misses := &e.Counters.Misses.Value
	if *misses < max(p.missesSeen, p.misses) || p.last.RunID != e.Process.RunID.Value {
		p.misses = 0
	}
	p.missesSeen = *misses
	discountLookups(e, 0, p.misses)
}

// discountLookups takes some of our own lookups out of the counters. The misses are those of commands
// such as OBJECT, whose every call would otherwise be taken for a hit.
func discountLookups(e *diagnose.Evidence, hits, misses int64) {
	c := &e.Counters
	c.Hits.Value, c.Misses.Value = max(c.Hits.Value+misses-hits, 0), max(c.Misses.Value-misses, 0)
}

// Reuse returns what has been measured so far, for Evidence.Reuse; nil when that is nothing. What was
// seen a day ago counts for about a third as much as what is seen now.
func (p *Panel) Reuse() *diagnose.Reuse {
	if p.followed == 0 || len(p.tables) == 0 {
		return nil
	}
	reuse := &diagnose.Reuse{Seconds: math.Round(p.followed), ByCounter: p.byCounter}
	for _, pattern := range slices.Sorted(maps.Keys(p.tables)) {
		reuse.Families = append(reuse.Families, diagnose.FamilyReuse{Pattern: pattern, Ages: p.tables[pattern].ages()})
	}
	return reuse
}
