package live

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
)

const (
	// mostReadings bounds a series: a watch of over an hour is read less often than each second.
	mostReadings = 3600
	// leastTrendReadings are enough to tell growth from a blip.
	leastTrendReadings = 6
	// notableGrowth is the least change in memory that is worth a closer look.
	notableGrowth = 64 << 10
)

// observation is a series of readings in the making.
type observation struct {
	first    *diagnose.Evidence
	readings diagnose.Series
	// asked is when the latest reading was asked for, by our clock.
	asked time.Time
	// sent holds our own commands since the first reading, which are no part of the server's traffic.
	sent [][]any
	// panel is nil unless keys are followed.
	panel *Panel
}

// observe takes the readings that the evidence rests on, about one a second. The one in attach came
// before them all, so that what the server allocates for our sake is not growth.
func (s *server) observe(ctx context.Context, options Options) error {
	panel, err := s.startPanel(ctx, options)
	if err != nil {
		return err
	}
	o, period := observation{panel: panel}, options.Observe
	s.own = lookCost{}
	if err := s.addReading(ctx, &o); err != nil {
		return err
	}
	steps := min(max(int(period.Round(time.Second)/time.Second), 1), mostReadings)
	step, start := period/time.Duration(steps), o.asked
	for i := 1; period > 0 && (i <= steps || o.needsConfirming() || o.needsMoreReads()); i++ {
		if capturesAt(i-1, steps, options) {
			if err := s.capture(ctx, &o.readings[i-1], options); err != nil {
				return err
			}
		}
		if i == steps && panel != nil {
			panel.windUp()
		}
		s.clock.Sleep(ctx, max(start.Add(time.Duration(i)*step).Sub(s.clock.Now()), step/2))
		if err := s.addReading(ctx, &o); err != nil {
			return err
		}
		o.readings[i].StepSeconds = step.Seconds()
	}
	e := s.evidence
	if o.panel != nil {
		e.Reuse, s.own.bytes = o.panel.Reuse(), s.own.bytes+o.panel.sentBytes
		s.observed.Hits += o.panel.hits
	}
	if period > 0 {
		infoevidence.AddSeries(e, o.first, o.readings)
	}
	s.discountOwnTraffic(&o)
	s.clockAhead = e.Taken.Sub(o.asked)
	e.Source.Kind, e.Source.Name, e.Source.ClientArgs = diagnose.SourceLive, s.conn.Target().String(), s.conn.Target().ClientArgs()
	return s.addMemoryStats(ctx)
}

// needsConfirming reports whether the data has grown in too few readings to say that it goes on.
func (o *observation) needsConfirming() bool {
	return len(o.readings) < leastTrendReadings && diagnose.Between(o.readings[0], o.readings[len(o.readings)-1]).Data.Value >= notableGrowth
}

// needsMoreReads reports whether a cache that evicts has had too few reads to tell its hit ratio.
func (o *observation) needsMoreReads() bool {
	const enough = 1000
	d := diagnose.Between(o.readings[0], o.readings[len(o.readings)-1])
	evicts := o.first.Counters.Evicted.Value > 0 && isFull(o.first)
	return len(o.readings) < leastTrendReadings && evicts && d.Hits.Value > 0 && d.Hits.Value+d.Misses.Value < enough
}

// addReading reads the server into s.evidence and the series.
func (s *server) addReading(ctx context.Context, o *observation) error {
	old, asked := s.evidence, s.clock.Now()
	fields, err := s.info(ctx)
	if err != nil {
		return err
	}
	e, sent := infoevidence.From(fields), [][]any{s.infoCommand}
	if mayBeBuffering(old, e) {
		listed, err := s.readWithClients(ctx)
		if err != nil {
			return err
		}
		if listed != nil {
			e, sent = listed, append(sent, s.infoCommand, []any{"CLIENT", "LIST"})
		}
	}
	if e.Taken.IsZero() {
		e.Taken = asked.UTC()
	}
	if o.panel != nil {
		o.panel.Discount(e)
	}
	s.own.discount(old, e)
	reading := e.Reading()
	if o.first == nil {
		o.first = e
	} else {
		previous := o.readings[len(o.readings)-1]
		reading, o.sent = infoevidence.NextReading(previous, old, e), append(o.sent, sent...)
		if o.panel != nil && reading.Resets == o.readings[0].Resets && reading.RunID == o.readings[0].RunID {
			// Our own lookups are known exactly. Left in, so many would hide a quiet server's reads as noise.
			first := o.readings[0].Inspections
			reading.Hits.Value, reading.Inspections = max(reading.Hits.Value-(reading.Inspections.Value-first.Value), previous.Hits.Value), first
		}
		// The server's clock can be set back.
		if !reading.At.After(previous.At) {
			reading.At = previous.At.Add(asked.Sub(o.asked))
		}
	}
	s.fields, s.evidence = fields, e
	o.readings, o.asked = append(o.readings, reading), asked
	if o.panel == nil {
		return nil
	}
	return o.panel.Poll(ctx, s.conn, asked, e)
}

// mayBeBuffering reports whether a client may hold much memory, on a server with few enough clients
// to list them at every reading. INFO is slow to count a buffer, which meanwhile looks like data.
func mayBeBuffering(old, e *diagnose.Evidence) bool {
	clients := e.Clients.Connected.Value
	held := max(e.Clients.MaxOutputBuffer.Value, e.Memory.ClientsNormal.Value-clients*ordinaryClient, e.Memory.ClientsReplica.Value)
	return clients <= manyClients && e.Memory.ClientsNormal.Known && max(held, e.Memory.Used.Value-old.Memory.Used.Value) >= 4*notableGrowth
}

// readWithClients takes INFO and CLIENT LIST at one moment; nil where the list is not allowed.
func (s *server) readWithClients(ctx context.Context) (*diagnose.Evidence, error) {
	// A refusal can close the connection, so it is met outside the pipeline, and only once.
	if !s.listsClients.Known {
		_, allowed, err := s.try(ctx, "CLIENT", "LIST", "TYPE", "master")
		if err != nil {
			return nil, err
		}
		s.listsClients = diagnose.Known(allowed)
	}
	if !s.listsClients.Value {
		return nil, nil
	}
	reply, list := redis.NewCmd(ctx, s.infoCommand...), redis.NewCmd(ctx, "CLIENT", "LIST")
	if err := s.pipeline(ctx, reply, list); err != nil {
		return nil, err
	}
	fields, err := s.parseInfo(reply)
	if err != nil {
		return nil, err
	}
	e := infoevidence.From(fields)
	if text, _ := list.Text(); text != "" {
		infoevidence.AddClientList(e, text, clientName)
	}
	return e, nil
}

// discountOwnTraffic takes our commands out of the totals, and those between the readings out of the rates.
func (s *server) discountOwnTraffic(o *observation) {
	e := s.evidence
	// The login is not among the connection's commands, and the last INFO not yet among the server's.
	e.Counters.Commands.Value = max(e.Counters.Commands.Value-s.commands(), 0)
	if e.Rates.Seconds == 0 {
		return
	}
	discount := func(rate *diagnose.Maybe[float64], own int) {
		rate.Value = max(rate.Value-float64(own)/e.Rates.Seconds, 0)
	}
	bytes, infos := int(s.own.bytes), 0
	for _, command := range o.sent {
		bytes += len("*1\r\n")
		for _, arg := range command {
			bytes += len(fmt.Sprintf("$1\r\n%s\r\n", arg))
		}
		if command[0] == "INFO" {
			infos++
		}
	}
	discount(&e.Rates.InputBytes, bytes)
	for i := range e.Commands.Value {
		if command := &e.Commands.Value[i]; command.Name == "info" {
			discount(&command.PerSecond, infos)
		}
	}
}
