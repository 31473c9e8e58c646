package diagnose

import (
	"testing"
	"time"
)

func TestWhatIsNotGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(r *Reading, second int64)
		forecast bool
	}{
		"a leak":              {func(*Reading, int64) {}, true},
		"a leak as two slots": {func(r *Reading, second int64) { r.Slots = 5000 + int(second/50) }, true},
		"slots that arrive":   {func(r *Reading, second int64) { r.Slots = 5000 + int(second) }, false},
		"command statistics":  {func(r *Reading, second int64) { r.CommandStatistics = 1 + second<<14 }, false},
	} {
		e := &Evidence{Settings: Settings{MaxMemory: Known[int64](30 << 20)}}
		for second := range int64(120) {
			r := Reading{At: time.Unix(1772421160+second, 0), Used: Known(20<<20 + second<<14)}
			c.change(&r, second)
			e.Readings, e.Memory.Used = append(e.Readings, r), r.Used
		}
		if report := Run(nil, Options{}, e); (report.Forecast != nil) != c.forecast {
			t.Errorf("%s: the forecast is %v", name, report.Forecast)
		}
	}
}
