package live

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
)

// batch is commands that the server runs in one go.
type batch struct {
	cmds []redis.Cmder
	// ranBy is the server's clock when it had run them, at the latest. It is 0 until they are sent.
	ranBy int64
}

// exchange sends cheap key commands at the pace that the server can bear.
func (l *keyReader) exchange(ctx context.Context, cmds ...redis.Cmder) error {
	return l.fly(ctx, l.divide(cmds, func(int) int64 { return commandCost }))
}

// divide makes batches of about equal cost.
func (l *keyReader) divide(cmds []redis.Cmder, cost func(i int) int64) (batches []*batch) {
	var total, spent int64
	for i := range cmds {
		total += cost(i)
	}
	most := int64(l.pace.size(batchCost))
	each, first := total/(total/(most+1)+1)+commandCost, 0
	for i := range cmds {
		if spent += cost(i); spent > each && i > first {
			batches, first, spent = append(batches, &batch{cmds: cmds[first:i]}), i, cost(i)
		}
	}
	if first < len(cmds) {
		batches = append(batches, &batch{cmds: cmds[first:]})
	}
	return batches
}

// fly sends the batches, as many at a time as the link calls for. Any riders go with the first of them.
func (l *keyReader) fly(ctx context.Context, batches []*batch) error {
	for len(batches) > 0 {
		if err := l.waitTurn(ctx); err != nil {
			return err
		}
		n := min(len(batches), l.pace.inFlight())
		flight := interleave(batches[:n], l.riders)
		batches, l.riders = batches[n:], nil
		cmds := make([][]redis.Cmder, len(flight))
		for i, b := range flight {
			cmds[i] = b.cmds
		}
		start, apart := time.Now(), l.pace.spacing()
		if err := l.pipelineSpaced(ctx, apart, cmds...); err != nil {
			return err
		}
		took, now := time.Since(start), l.serverNow()
		if l.lastBatch = took; len(flight) > 1 {
			l.pace.noteFlight(len(flight), took)
			// The spacing has let the server rest.
			l.lastBatch = 0
		}
		for i, b := range flight {
			const step = 10 * time.Millisecond
			b.ranBy = now - (apart * time.Duration(len(flight)-1-i)).Truncate(step).Milliseconds()
		}
	}
	return nil
}

// interleave spreads riders evenly among batches. Should a network deliver them in a bunch, the server
// still reads only 16 KB at a time, and so few of the SCANs, which are short to send and long to run.
func interleave(batches, riders []*batch) []*batch {
	if len(riders) == 0 {
		return batches
	}
	flight := make([]*batch, 0, len(batches)+len(riders))
	for i, b := range batches {
		flight = append(append(flight, b), riders[i*len(riders)/len(batches):(i+1)*len(riders)/len(batches)]...)
	}
	return flight
}

func (l *keyReader) waitTurn(ctx context.Context) error {
	conn.Pause(l.pace.rest(l.lastBatch))
	start := time.Now()
	if start.Sub(l.pace.lastPing) < max(pingEvery, 20*l.pace.baseline) {
		return nil
	}
	err := l.pipeline(ctx, redis.NewCmd(ctx, "PING"))
	l.pace.lastPing = time.Now()
	l.pace.notePing(l.pace.lastPing.Sub(start))
	return err
}
