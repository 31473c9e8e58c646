package diff

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// forecast finds when the limit is reached: on the first node to fill, where nodes can be paired.
func (r *Result) forecast(oldNodes, newNodes []*diagnose.Evidence) {
	if !r.Seconds.Known || !r.Used.Known {
		return
	}
	var soonest diagnose.Maybe[float64]
	var first *diagnose.Evidence
	for _, node := range newNodes {
		i := slices.IndexFunc(oldNodes, func(old *diagnose.Evidence) bool { return old.Source.Name == node.Source.Name })
		if i < 0 {
			r.FullAfterSeconds = fullAfter(r.Old, r.New, r.Seconds.Value)
			return
		}
		if after := fullAfter(oldNodes[i], node, r.Seconds.Value); after.Known && (!soonest.Known || after.Value < soonest.Value) {
			soonest, first = after, node
		}
	}
	r.FullAfterSeconds = soonest
	if soonest.Known && len(newNodes) > 1 {
		r.FullNode = first
		r.note("The first node to reach its limit is %s.", first.Source.Name)
	}
}

func fullAfter(old, now *diagnose.Evidence, seconds float64) diagnose.Maybe[float64] {
	fullness, limited := now.Fullness().Get()
	if !limited {
		return diagnose.Maybe[float64]{}
	}
	if fullness >= 1 {
		return diagnose.Known(0.0)
	}
	// Readings all the way from one to the other tell a leak from a cycle or a step, as two cannot.
	if report := diagnose.Run(nil, diagnose.Options{}, now); report.History != nil && report.History.Trend != nil && !old.Taken.Before(report.History.From) {
		if report.Forecast == nil {
			return diagnose.Maybe[float64]{}
		}
		return diagnose.Known(float64(report.Forecast.FullAfterSeconds.Value))
	}
	// Clients that have left hide growth in the data, but ones that grow do fill the server.
	d := diagnose.Between(old.Reading(), now.Reading())
	growth := max(d.Data.Value, d.Used.Value)
	if !isTrend(old, now, growth) {
		return diagnose.Maybe[float64]{}
	}
	return diagnose.Known((1 - fullness) * float64(now.Settings.MaxMemory.Value) / float64(growth) * seconds)
}

// isTrend tells growth from the little by which an idle server's memory wanders, or looking at it adds.
func isTrend(old, now *diagnose.Evidence, growth int64) bool {
	const wander = 1 << 20
	if growth >= max(wander, now.Memory.Used.Value/1000) {
		return true
	}
	return growth > 0 && old.Keyspace != nil && now.Keyspace != nil && now.Keyspace.Bytes.Low-old.Keyspace.Bytes.High > growth/2
}
