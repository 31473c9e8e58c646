package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// reply is Prometheus's answer to a query.
type reply struct {
	Status, Error string
	Warnings      []string
	Data          struct {
		ResultType string
		Result     json.RawMessage
	}
}

func (c *contents) addReply(r *reply) error {
	if r.Status != "success" {
		return fmt.Errorf("the answer from Prometheus is an error, %s; correct the query, or ask for less", units.Name(r.Error))
	}
	if r.Data.ResultType != "matrix" {
		return errors.New("it is the reply for one moment; save one from /api/v1/query_range")
	}
	var matrix []model.SampleStream
	if err := json.Unmarshal(r.Data.Result, &matrix); err != nil {
		return fmt.Errorf("its series cannot be read (%w); save the reply again", err)
	}
	for _, warning := range r.Warnings {
		c.notes = append(c.notes, "Prometheus warned: "+units.Name(warning)+".")
	}
	for _, stream := range matrix {
		all := labels{}
		for name, value := range stream.Metric {
			all[string(name)] = string(value)
		}
		s := newExportedSeries(all)
		// Other collectors keep INFO's own names.
		if name := all[metricLabel]; s.figure == noFigure && (strings.HasSuffix(name, "_used_memory") || strings.HasSuffix(name, "_maxmemory")) {
			s, _ = named(name)
			s.labels = newExportedSeries(all).labels
		}
		for _, point := range stream.Values {
			s.add(point.Timestamp.Time(), float64(point.Value))
		}
		// A function drops the metric's name.
		c.keep(s, all[metricLabel] != "")
	}
	return nil
}
