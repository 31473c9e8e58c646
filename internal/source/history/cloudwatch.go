package history

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// metricData is the output of aws cloudwatch get-metric-data.
type metricData struct {
	MetricDataResults []struct {
		ID, Label, StatusCode string
		Timestamps            []awsTime
		Values                []float64
	}
}

// metricStatistics is the output of aws cloudwatch get-metric-statistics.
type metricStatistics struct {
	Label      string
	Datapoints []struct {
		Timestamp                                   awsTime
		Maximum, Average, Minimum, Sum, SampleCount *float64
	}
}

// awsTime is ISO 8601 from the command, and seconds from the service itself.
type awsTime struct{ time.Time }

func (t *awsTime) UnmarshalJSON(data []byte) (err error) {
	text := strings.Trim(string(data), `"`)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 && seconds < math.MaxUint32 {
		t.Time = time.Unix(int64(seconds), 0)
		return nil
	}
	text = strings.Replace(text, " ", "T", 1)
	if t.Time, err = time.Parse("2006-01-02T15:04:05Z0700", text); err != nil {
		t.Time, err = time.Parse(time.RFC3339, text)
	}
	return err
}

func (c *contents) addMetricData(d *metricData) {
	for _, result := range d.MetricDataResults {
		// A query can set its own label, and a search labels each series with its node alone.
		s, known := named(result.Label)
		if byID, idKnown := named(result.ID); !known && idKnown {
			s.figure, known = byID.figure, true
		}
		s.form = perStep
		for i := range min(len(result.Timestamps), len(result.Values)) {
			s.add(result.Timestamps[i].Time, result.Values[i])
		}
		if s.figure == used && strings.Contains(strings.ToLower(result.Label+result.ID), "percent") {
			s.figure = usedPercent
		}
		if result.StatusCode != "" && result.StatusCode != "Complete" && s.figure != noFigure {
			c.notes = append(c.notes, fmt.Sprintf("CloudWatch marked %s as %s, so points may be missing.", units.Name(result.Label), units.Name(result.StatusCode)))
		}
		// The names of the service's other metrics are one word, and none of them is used memory.
		c.keep(s, known || len(d.MetricDataResults) > 1 || len(result.Label) > 3 && !strings.ContainsAny(result.Label, " -.:"))
	}
}

func (c *contents) addStatistics(d *metricStatistics) error {
	s, _ := named(d.Label)
	for _, p := range d.Datapoints {
		value := cmp.Or(p.Maximum, p.Average, p.Minimum)
		switch {
		case s.figure.counts() && p.Sum != nil:
			value, s.form = p.Sum, perStep
		case s.figure.counts():
			value, s.form = cmp.Or(p.Average, value), perMinute
		case value == nil && p.Sum != nil && p.SampleCount != nil:
			value = new(*p.Sum / *p.SampleCount)
		}
		if value == nil || p.Timestamp.IsZero() {
			return fmt.Errorf("%s has no statistic of use; ask for Maximum, or Sum for evictions", units.Name(d.Label))
		}
		s.add(p.Timestamp.Time, *value)
	}
	c.keep(s, true)
	return nil
}
