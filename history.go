package rmemdiag

import (
	"context"
	"errors"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/history"
)

// DefaultHistoryRange is how far back Prometheus is asked, unless [HistoryOptions] says otherwise.
const DefaultHistoryRange = history.DefaultRange

// HistoryOptions says which server's past to read, and how. The zero value suits a history of one server.
type HistoryOptions struct {
	// Labels choose the server, each as NAME=VALUE, or as the value of any label.
	Labels []string
	// Range is how far back from End Prometheus is asked. A zero End is now. Files are read whole.
	Range time.Duration
	End   time.Time
	// Zone is that of times in a CSV that give none. Nil is the local one.
	Zone *time.Location
	// Password is for a user in the URL, and Token a bearer token for a URL without one.
	Password, Token string
	// Headers are sent to Prometheus, each as "Name: value".
	Headers []string
}

// OpenHistory opens the past that monitoring has kept. A name is the URL of a Prometheus that scrapes
// redis_exporter, or a file: a saved query_range reply, the output of aws cloudwatch get-metric-data or
// get-metric-statistics, or a CSV from Grafana. [Check] takes the result as its source, or beside
// another through [WithHistory].
func OpenHistory(ctx context.Context, names []string, which HistoryOptions, options ...Option) (*Source, error) {
	j, err := defaults().job(options)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errors.New("no history was named")
	}
	past, err := history.Open(ctx, names, history.Options(which))
	if err != nil {
		return nil, err
	}
	return &Source{settings: j.settings, parts: past}, nil
}

// WithHistory makes [Check] put a history from [OpenHistory] before the source's own readings.
func WithHistory(past *Source) Option { return func(s *settings) { s.history = past } }

func (j *job) addHistory(ctx context.Context, reading source.Reading) error {
	if j.history == nil {
		return nil
	}
	j.history.turn.Lock()
	defer j.history.turn.Unlock()
	past, isHistory := j.history.parts.(*history.Source)
	if !isHistory {
		return errors.New("the history is closed, or is not from OpenHistory")
	}
	return past.AddTo(ctx, reading.Nodes)
}
