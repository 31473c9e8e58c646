package diagnose

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

// eventfulSeries has one event of each of several kinds, twenty seconds apart.
func eventfulSeries() (s Series) {
	const mib = 1 << 20
	for second := range int64(200) {
		since := func(at int64) int64 { return min(max(second-at+1, 0), 1) }
		if second > 140 && second < 160 {
			continue
		}
		buffer := 30 * mib * (since(40) - since(45))
		s = append(s, Reading{
			At: time.Unix(1e9+second, 0), StepSeconds: 1, RunID: fmt.Sprint(since(180)), UptimeSeconds: Known(second + 1000 - 1180*since(180)),
			Used: Known(100*mib + 20*mib*since(20) + buffer), ClientBuffers: Known(buffer), MaxMemory: Known(200*mib + 50*mib*since(120)),
			Evicted: Known(500 * (since(60) - since(180))), RejectedWrites: Known(7 * (since(80) - since(180))), Forks: Known(since(100) - since(180)),
		})
	}
	return s
}

func TestEachEventIsFoundOnce(t *testing.T) {
	want := []string{"20 memory-jump", "40 client-buffers", "60 evictions", "80 refused-writes", "100 fork", "120 limit-changed", "160 gap", "180 restart"}
	s := eventfulSeries()
	var sliding []Event
	for i := range s {
		sliding = append(sliding, s[max(i-60, 0):i+1].NewEvents()...)
	}
	var thinned Series
	for _, r := range s {
		if r.StepSeconds = 5; r.At.Unix()%5 == 0 {
			thinned = append(thinned, r)
		}
	}
	for name, events := range map[string][]Event{"whole": s.Events(), "sliding": sliding, "thinned": thinned.Events()} {
		var got []string
		for _, e := range events {
			got = append(got, fmt.Sprint(e.At.Unix()-1e9, " ", e.Kind))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestTheForecastOfAClusterIsThatOfItsFirstNodeToFill(t *testing.T) {
	node := func(name string, used, perSecond int64) *Evidence {
		e := &Evidence{Source: Source{Name: name}, Settings: Settings{MaxMemory: Known[int64](100e6)}}
		for second := range int64(100) {
			e.Memory.Used = Known(used + perSecond*second)
			e.Readings = append(e.Readings, Reading{At: time.Unix(1e9+second, 0), Used: e.Memory.Used})
		}
		return e
	}
	r := Run(nil, Options{}, node("fast", 10e6, 100e3), node("flat", 95e6, 0), node("near", 90e6, 20e3))
	if f := r.Forecast; f == nil || f.Node != "near" || math.Abs(float64(f.FullAfterSeconds.Value)-401) > 2 || r.History.Trend.Shape != ShapeLeak {
		t.Errorf("forecast %+v", f)
	}
}
