package recorder

import (
	"context"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
)

// link is the connection to a track's server.
type link struct {
	probe *live.Probe
	// to names the server that the probe is connected to.
	to    string
	panel *live.Panel
	own   live.OwnLookups
}

func (l *link) disconnect() {
	if l.probe != nil {
		l.probe.Close()
		l.probe = nil
	}
}

// ask reads the server. A connection that has been dropped while the server stayed up is made again at once.
func (l *link) ask(ctx context.Context, server fleet.Member, clock live.Clock) (e *diagnose.Evidence, cpu float64, err error) {
	if l.probe != nil && l.to == server.Source.Name {
		if e, cpu, err = l.probe.Read(ctx); conn.ClassOf(err) != conn.Network {
			if conn.ClassOf(err) > conn.Busy {
				l.disconnect()
			}
			return e, cpu, err
		}
	}
	l.disconnect()
	c, err := server.Dial(ctx)
	if err != nil {
		return nil, 0, err
	}
	if l.probe, err = live.NewProbe(ctx, c, l.panel, &l.own, clock); err != nil {
		return nil, 0, err
	}
	l.to = server.Source.Name
	return l.probe.Read(ctx)
}
