package live

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
)

// Probe reads one server's INFO again and again, and lists its clients when one may hold a buffer.
// After an error it is of no more use.
type Probe struct {
	server *server
	panel  *Panel
	own    *OwnLookups
	// listed is when the clients were last listed, and held what INFO then said of their buffers.
	listed time.Time
	held   int64
}

// NewProbe takes over the connection. The panel, which outlasts connections, and the clock may be nil.
func NewProbe(ctx context.Context, c *conn.Conn, panel *Panel, own *OwnLookups, clock Clock) (*Probe, error) {
	s, err := attach(ctx, c)
	if err != nil {
		c.Close()
		return nil, err
	}
	s.clock = cmp.Or(clock, s.clock)
	return &Probe{server: s, panel: panel, own: own}, nil
}

// Close ends the connection.
func (p *Probe) Close() {
	p.server.detach()
	p.server.lent.Close()
}

// Read returns what INFO tells, which is the caller's own, and the seconds of CPU that the server has used.
func (p *Probe) Read(ctx context.Context) (e *diagnose.Evidence, cpu float64, err error) {
	s, looked := p.server, p.own.looked.Swap(false)
	if s.fields, err = s.info(ctx); err != nil {
		return nil, 0, err
	}
	e = infoevidence.From(s.fields)
	if p.wantsClients(s.evidence, e) {
		p.listed, p.held = s.clock.Now(), heldByClients(e)
		listed, err := s.readWithClients(ctx)
		if err != nil {
			return nil, 0, err
		}
		e = cmp.Or(listed, e)
	}
	if e.Taken.IsZero() {
		e.Taken = s.clock.Now().UTC()
	}
	for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
		seconds, _ := strconv.ParseFloat(s.fields[field], 64)
		cpu += seconds
	}
	if p.panel != nil {
		p.panel.sideLooks.discount(e)
		p.panel.Discount(e)
		p.own.discount(e, looked)
		err = p.panel.Poll(ctx, s.conn, s.clock.Now(), e)
	}
	s.evidence = new(*e)
	return e, cpu, err
}

// heldByClients is what INFO shows of buffers beyond the ordinary.
func heldByClients(e *diagnose.Evidence) int64 {
	c := &e.Clients
	return max(c.MaxOutputBuffer.Value, c.MaxInputBuffer.Value, e.Memory.ClientsNormal.Value-c.Connected.Value*ordinaryClient, e.Memory.ClientsReplica.Value)
}

// wantsClients spends a small share of the server's time on CLIENT LIST while a buffer is likely, and
// a large one while memory is moving fast.
func (p *Probe) wantsClients(old, e *diagnose.Evidence) bool {
	const perClient, usualShare, urgentShare = 2 * time.Microsecond, 0.0005, 0.05
	held, used := heldByClients(e), e.Memory.Used.Value
	grown, evicted := used-old.Memory.Used.Value, e.Counters.Evicted.Value-old.Counters.Evicted.Value
	keys, _ := e.KeyCounts()
	var share float64
	switch {
	case held >= largeBuffer && held > p.held+p.held/10, grown >= max(largeBuffer, used/50), evicted > max(keys.Value/50, 100):
		share = urgentShare
	case max(held, grown) >= 4*notableGrowth:
		share = usualShare
	default:
		p.held = 0
		return false
	}
	return share*p.server.clock.Now().Sub(p.listed).Seconds() >= perClient.Seconds()*float64(e.Clients.Connected.Value)
}
