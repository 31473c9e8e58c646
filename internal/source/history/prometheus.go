package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// The latest hours are read sample by sample, and the rest in at most so many steps.
	recent     = 3 * time.Hour
	mostPoints = 4500
	timeout    = 2 * time.Minute
)

// prometheus asks a server that has Prometheus's HTTP API.
type prometheus struct {
	base       *url.URL
	header     http.Header
	start, end time.Time
	// listing is the coarse series by which its servers were found.
	listing  []*series
	listStep time.Duration
}

// newPrometheus never puts the URL in an error, since it may hold a password.
func newPrometheus(address string, options Options) (*prometheus, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || strings.Contains(base.Path+base.RawQuery+base.Fragment, "@") && base.User == nil {
		return nil, errors.New("it cannot be read; write it like http://user:password@host:9090, with any / ? # or % in the password percent-encoded")
	}
	p := &prometheus{base: base, header: http.Header{"User-Agent": {"rmemdiag"}}, end: options.End}
	if p.end.IsZero() {
		p.end = time.Now()
	}
	p.end = p.end.Truncate(time.Millisecond)
	p.start = p.end.Add(-cmp.Or(options.Range, DefaultRange))
	for _, line := range options.Headers {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, errors.New("write --history-header as 'NAME: VALUE'")
		}
		p.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if user := base.User; user != nil {
		password, _ := user.Password()
		(&http.Request{Header: p.header}).SetBasicAuth(user.Username(), cmp.Or(password, options.Password))
	} else if token := strings.TrimSpace(options.Token); token != "" {
		p.header.Set("Authorization", "Bearer "+token)
	}
	// People copy the address of the API, or of the page that they are looking at.
	base.Path = strings.TrimRight(base.Path, "/")
	for _, page := range []string{"/query_range", "/query", "/api/v1", "/graph"} {
		base.Path = strings.TrimSuffix(base.Path, page)
	}
	base.User, base.RawPath, base.RawQuery, base.Fragment = nil, "", "", ""
	return p, nil
}

func (p *prometheus) String() string { return p.base.String() }

func (p *prometheus) listed(s *series) bool { return slices.Contains(p.listing, s) }

// selector matches the metrics, in either namespace, of servers with these labels.
func selector(with labels, metrics ...string) string {
	matchers := []string{fmt.Sprintf(`%s=~"(redis|valkey)_(%s)"`, metricLabel, strings.Join(metrics, "|"))}
	for _, name := range slices.Sorted(maps.Keys(with)) {
		if identifier.FindString(name) == name {
			matchers = append(matchers, name+"="+strconv.Quote(with[name]))
		}
	}
	return "{" + strings.Join(matchers, ",") + "}"
}

// window leaves out the sample at its very start, which belongs to the step before.
func window(step time.Duration) string { return fmt.Sprintf("[%dms]", max(step.Milliseconds()-1, 1)) }

func seconds(t time.Time) string { return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', 3, 64) }

// list finds the servers, and roughly when each has data.
func (p *prometheus) list(ctx context.Context, choices []choice) (c contents, err error) {
	with := labels{}
	for _, choice := range choices {
		if choice.name != "" {
			with[choice.name] = choice.value
		}
	}
	span := p.end.Sub(p.start)
	p.listStep = max(span/400, time.Second).Round(time.Second)
	find := func(with labels) error {
		return p.queryRange(ctx, &c, "last_over_time("+selector(with, "memory_used_bytes", "instance_info")+window(p.listStep)+")", p.start, p.end, p.listStep)
	}
	// Without the labels, the error can say which there are.
	if err = find(with); err == nil && len(c.series) == 0 && len(with) > 0 {
		err = find(nil)
	}
	if p.listing = c.series; err == nil && len(c.series) == 0 {
		err = fmt.Errorf("it has no redis_memory_used_bytes for the %s up to %s; check that it scrapes redis_exporter, or set --history-range and --history-end",
			units.Duration(span), p.end.UTC().Format(time.RFC3339))
	}
	return c, err
}

// fetch reads one server's metrics, under each set of labels that it has had.
func (p *prometheus) fetch(ctx context.Context, s *server) (c contents, err error) {
	for _, found := range s.memory {
		if p.listed(found) {
			from := slices.MaxFunc([]time.Time{found.first().Add(-p.listStep), p.start}, time.Time.Compare)
			if err := p.fetchSpan(ctx, &c, found.labels, from, found.last()); err != nil {
				return contents{}, err
			}
		}
	}
	return c, nil
}

func (p *prometheus) fetchSpan(ctx context.Context, c *contents, with labels, from, to time.Time) error {
	var all, lasting []string
	for _, m := range exported {
		if all = append(all, m.name); !m.brief {
			lasting = append(lasting, m.name)
		}
	}
	// The listing's last step can begin long before the last sample.
	tail := min(max(recent, p.listStep), to.Sub(from))
	known := len(c.series)
	if err := p.query(ctx, c, "query", url.Values{"query": {selector(with, all...) + window(tail)}, "time": {seconds(to)}}); err != nil {
		return err
	}
	if to = to.Add(-tail); !to.After(from) {
		return nil
	}
	step := max(to.Sub(from)/mostPoints, 10*time.Second)
	if i := slices.IndexFunc(c.series[known:], func(s *series) bool { return s.figure == used }); i >= 0 {
		scraped := c.series[known+i]
		step = max(step, scraped.stepAt(len(scraped.samples)/2)*9/10)
		// Steps that end on a sample's own time give it its true time.
		to = scraped.first().Add(-scraped.stepAt(0))
	}
	for _, round := range []time.Duration{10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600} {
		if round*time.Second >= step {
			step = round * time.Second
			break
		}
	}
	step = step.Round(time.Second)
	if err := p.queryRange(ctx, c, "last_over_time("+selector(with, lasting...)+window(step)+")", from, to, step); err != nil {
		return err
	}
	for _, m := range exported {
		if !m.brief {
			continue
		}
		// A function drops the name, by which the reply is read.
		query := fmt.Sprintf(`label_replace(max_over_time(%s%s), "%s", "redis_%s", "", "")`, selector(with, m.name), window(step), metricLabel, m.name)
		if err := p.queryRange(ctx, c, query, from, to, step); err != nil {
			return err
		}
	}
	return nil
}

// queryRange asks for steps that end at to.
func (p *prometheus) queryRange(ctx context.Context, c *contents, query string, from, to time.Time, step time.Duration) error {
	from = to.Add(-max(to.Sub(from), 0).Truncate(step))
	return p.query(ctx, c, "query_range", url.Values{"query": {query}, "start": {seconds(from)}, "end": {seconds(to)}, "step": {fmt.Sprint(int64(step.Seconds()))}})
}

// A redirect is to a login page as a rule, and the headers are for the host that was named.
var client = &http.Client{Timeout: timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if next.URL.Host != via[0].URL.Host || len(via) > 3 {
		return http.ErrUseLastResponse
	}
	return nil
}}

func (p *prometheus) query(ctx context.Context, c *contents, endpoint string, parameters url.Values) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.base.JoinPath("api/v1", endpoint).String()+"?"+parameters.Encode(), nil)
	if err != nil {
		return err
	}
	request.Header = p.header
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%w; check the address, and that Prometheus is running", cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = response.Body.Close() }()
	body, err := readAll(response.Body)
	if err != nil {
		return err
	}
	var r reply
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("it refused the login (HTTP %d); give http://USER:PASSWORD@host for basic auth, or a bearer token in $RMEMDIAG_HISTORY_TOKEN", code)
	case json.Unmarshal(body, &r) != nil || r.Status == "":
		return fmt.Errorf("its answer (HTTP %d) is not from Prometheus's API; give the URL that /api/v1/query_range is under, and any login that it needs", code)
	}
	return c.addReply(&r)
}
