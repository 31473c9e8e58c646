package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rmemdiag/rmemdiag/internal/compressed"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// mostBytes bounds a file, once unpacked, and a reply.
const mostBytes = 128 << 20

const formats = "a saved query_range reply, the JSON of aws cloudwatch get-metric-data or get-metric-statistics, or a CSV from Grafana"

// contents is what a file or a reply holds.
type contents struct {
	series []*series
	// unnamed holds those whose figure nothing tells.
	unnamed []*series
	notes   []string
}

// keep files a series that has samples and may be of use.
func (c *contents) keep(s *series, known bool) {
	// Dashboards fill gaps with zeros, and no server uses no memory.
	if s.figure == used || s.figure == usedPercent || !known && s.couldBeBytes() {
		s.samples = slices.DeleteFunc(s.samples, func(p sample) bool { return p.value == 0 })
	}
	switch s.order(); {
	case len(s.samples) == 0:
	case !known:
		c.unnamed = append(c.unnamed, s)
	case s.figure != noFigure:
		c.series = append(c.series, s)
	}
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, mostBytes+1))
	if err == nil && len(data) > mostBytes {
		return nil, fmt.Errorf("it is over %s; ask for fewer servers, a shorter time or a longer step", units.Bytes(mostBytes))
	}
	return data, err
}

func readFile(path string, zone *time.Location) (contents, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return contents{}, fmt.Errorf("%w; give a file that exists, or Prometheus as http://host:9090", errors.Unwrap(err))
		}
		defer func() { _ = file.Close() }()
	}
	unpacked, err := compressed.Open(file)
	if err != nil {
		return contents{}, err
	}
	defer func() { _ = unpacked.Close() }()
	data, err := readAll(transform.NewReader(unpacked, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return contents{}, err
	}
	return parse(data, filepath.Base(path), zone)
}

// jsonStart allows for a prompt or a title on the lines above.
var jsonStart = regexp.MustCompile(`(?m)^\s*(\{\s*"|\[\s*\{)`)

// parse reads any of the formats. The file's name may say what series without a name are.
func parse(data []byte, fileName string, zone *time.Location) (c contents, err error) {
	head := data[:min(len(data), 4096)]
	switch start := jsonStart.FindIndex(head); {
	case len(bytes.TrimSpace(data)) == 0:
		err = errors.New("it is empty; give " + formats)
	case start != nil:
		err = c.readJSON(data[start[0]:])
	case bytes.Contains(head, []byte("DATAPOINTS\t")) || bytes.Contains(head, []byte("METRICDATARESULTS\t")) || bytes.Contains(head, []byte("GetMetric")):
		err = errors.New("it is not the JSON of aws cloudwatch; run the command again with --output json")
	default:
		err = c.readCSV(data, zone)
	}
	// A panel often has the server's name as the legend of used memory, and "max" for its limit.
	onlyLimits := !slices.ContainsFunc(c.series, func(s *series) bool { return s.figure != limit })
	if err == nil && (len(c.series) == 0 || onlyLimits && len(c.unnamed) > 0 && c.unnamed[0].couldBeBytes()) {
		err = c.nameByFile(fileName)
	}
	return c, err
}

// nameByFile settles the figure of a file in which no series has a name that tells it.
func (c *contents) nameByFile(fileName string) error {
	if len(c.unnamed) == 0 {
		return errors.New("it has no points of used memory, the limit, keys or evictions; check the query and its time range")
	}
	title := strings.NewReplacer("-", " ", ".", " ").Replace(fileName)
	hint, known := named(title)
	large := c.unnamed[0].couldBeBytes()
	if !known || len(c.series) > 0 || hint.figure == noFigure || hint.figure.inBytes() && !large {
		if !large {
			return errors.New("nothing in it says what the figures are; name the file or the column after the metric, like redis_memory_used_bytes")
		}
		hint.figure = used
		c.notes = append(c.notes, "The figures in "+fileName+" have no name, and are taken to be used memory.")
	}
	for _, s := range c.unnamed {
		if s.figure = hint.figure; s.form == sinceStart {
			s.form = unsaid
		}
	}
	c.series = append(c.series, c.unnamed...)
	return nil
}

// couldBeBytes reports whether the series is ever as large as an empty server.
func (s *series) couldBeBytes() bool {
	return slices.ContainsFunc(s.samples, func(p sample) bool { return p.value >= 500_000 })
}

// document is any of the JSON formats.
type document struct {
	reply
	metricData
	metricStatistics
}

// readJSON reads one document, or several in a row, as from a loop over metrics or pages.
func (c *contents) readJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for decoder.More() {
		var d document
		var into any = &d
		// promtool and jq print the result alone.
		rest := bytes.TrimSpace(data[decoder.InputOffset():])
		if bytes.HasPrefix(rest, []byte("[")) {
			d.Status, d.Data.ResultType, into = "success", "matrix", &d.Data.Result
		} else if !bytes.HasPrefix(rest, []byte("{")) {
			break
		}
		err := decoder.Decode(into)
		switch {
		case err != nil:
			err = fmt.Errorf("its JSON is damaged or cut short (%w); save it again", err)
		case d.Status != "":
			err = c.addReply(&d.reply)
		case d.MetricDataResults != nil:
			c.addMetricData(&d.metricData)
		case d.Datapoints != nil:
			err = c.addStatistics(&d.metricStatistics)
		default:
			err = errors.New("it is JSON of another kind; give " + formats)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
