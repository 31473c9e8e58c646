package history

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// table is a CSV below its header, by column.
type table struct {
	header  []string
	columns [][]string
	// lines holds the line of each row.
	lines []int
	// timeColumn is the index of the times.
	timeColumn int
	// unended is set when the last row has no line break, and so may have been cut short.
	unended bool
}

var timeHeader = regexp.MustCompile(`(?i)^(time|timestamp|date|date ?time|time_?sec|label)\b`)

// readTable finds the header, which is the first line with a column of times and another, and its delimiter.
func readTable(data []byte) (*table, error) {
	const mostTitleLines = 20
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	offset, line := 0, 0
	for text := range bytes.Lines(data) {
		for _, delimiter := range "\t;,|" {
			header, _ := newCSVReader(text, delimiter).Read()
			column := slices.IndexFunc(header, func(name string) bool { return len(name) < 25 && timeHeader.MatchString(strings.TrimSpace(name)) })
			if column >= 0 && len(header) > 1 {
				t := &table{header: header, columns: make([][]string, len(header)), timeColumn: column, unended: !bytes.HasSuffix(data, []byte("\n"))}
				return t, t.readRows(newCSVReader(t.wholeRows(data[offset+len(text):], delimiter), delimiter), line+1)
			}
		}
		if offset, line = offset+len(text), line+1; line > mostTitleLines {
			break
		}
	}
	return nil, errors.New("it is not JSON, and has no header with a Time column; give " + formats)
}

// wholeRows leaves out a last row that was cut short before its last cell.
func (t *table) wholeRows(rows []byte, delimiter rune) []byte {
	last := bytes.LastIndexByte(rows, '\n') + 1
	if cells, _ := newCSVReader(rows[last:], delimiter).Read(); last > 0 && len(cells) < len(t.header) {
		t.unended = false
		return rows[:last]
	}
	return rows
}

func newCSVReader(data []byte, delimiter rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(data))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = delimiter, -1, true, delimiter != '\t'
	return r
}

func (t *table) readRows(r *csv.Reader, linesAbove int) error {
	const mostCells = 20_000_000
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := r.FieldPos(0)
		// Empty rows, totals and repeated headers have no time.
		if t.timeColumn >= len(row) || !strings.ContainsAny(row[t.timeColumn], "0123456789") || strings.HasPrefix(row[0], "#") {
			continue
		}
		if len(row) > len(t.header) && strings.TrimSpace(strings.Join(row[len(t.header):], "")) != "" {
			return fmt.Errorf("line %d has more cells than the header; export it again, with Formatted data off", line+linesAbove)
		}
		if t.lines = append(t.lines, line+linesAbove); len(t.lines) > mostReadings || len(t.lines)*len(t.header) > mostCells {
			return fmt.Errorf("it has over %s or %s; export fewer series, or a longer step", units.Plural(mostReadings, "row"), units.Plural(mostCells, "cell"))
		}
		for i := range t.columns {
			cell := ""
			if i < len(row) {
				cell = strings.TrimSpace(row[i])
			}
			t.columns[i] = append(t.columns[i], cell)
		}
	}
}

func (c *contents) readCSV(data []byte, zone *time.Location) error {
	t, err := readTable(data)
	if err != nil {
		return err
	}
	if len(t.lines) == 0 {
		return errors.New("it has a header and no rows; check the panel's time range")
	}
	times, zoneless, err := t.times(zone)
	if err != nil {
		return err
	}
	if zoneless {
		c.notes = append(c.notes, "The CSV's times have no zone, and are read as "+times[0].Format("MST")+"; --history-zone sets another.")
	}
	if t.isLong() {
		t.widen()
	}
	for i, name := range t.header {
		if i == t.timeColumn {
			continue
		}
		s, known := named(strings.TrimSpace(name))
		if known && s.figure == noFigure {
			continue
		}
		// A column that nothing names may be a remark.
		if err := t.readColumn(i, times, s); err == nil {
			c.keep(s, known || s.figure == usedPercent && len(t.header) == 2)
		} else if known || len(t.header) == 2 {
			return err
		}
	}
	return nil
}

// isLong reports whether each row is one point of a series that it names, as old versions and tables give.
func (t *table) isLong() bool {
	return len(t.header) == 3 && t.column("value") >= 0 && max(t.column("series"), t.column("metric")) >= 0
}

func (t *table) column(name string) int {
	return slices.IndexFunc(t.header, func(header string) bool { return strings.EqualFold(strings.TrimSpace(header), name) })
}

// widen gives each series a column.
func (t *table) widen() {
	const mostSeries = 30
	names, values := t.columns[max(t.column("series"), t.column("metric"))], t.columns[t.column("value")]
	t.header, t.columns, t.timeColumn = []string{"Time"}, [][]string{t.columns[t.timeColumn]}, 0
	for row, name := range names {
		i := slices.Index(t.header[1:], name) + 1
		if i == 0 && len(t.header) <= mostSeries {
			i, t.header, t.columns = len(t.header), append(t.header, name), append(t.columns, make([]string, len(names)))
		}
		if i > 0 {
			t.columns[i][row] = values[row]
		}
	}
}

func (t *table) readColumn(column int, times []time.Time, s *series) error {
	cells := t.columns[column]
	mark, sure := decimalMark(cells)
	var roundings []float64
	for row, cell := range cells {
		if isBlank(cell) {
			continue
		}
		n, valid := parseNumber(cell, mark)
		if t.unended && row > 0 && row == len(cells)-1 && column == len(t.columns)-1 {
			if above, _ := parseNumber(cells[row-1], mark); !valid || s.couldBeBytes() && n.value < above.value/8 {
				break
			}
		}
		if !valid || !sure && n.scaled && ambiguous.MatchString(cell) {
			return fmt.Errorf("line %d: %s is not a clear figure for %s; export it again, with Formatted data off", t.lines[row], units.Name(cell), units.Name(t.header[column]))
		}
		if n.percent && (s.figure == used || s.figure == noFigure) {
			s.figure = usedPercent
		} else if n.percent && s.figure != usedPercent {
			s.figure = noFigure
		}
		if n.perSecond {
			s.form = perSecond
		}
		if !n.scaled && s.figure.inBytes() {
			scale := unitInHeader(t.header[column])
			n.value, n.rounding = n.value*scale, n.rounding*scale
		}
		s.add(times[row], n.value)
		roundings = append(roundings, n.rounding)
	}
	// Zeros at the end of a figure are dropped, so the finer roundings are the true ones.
	if slices.Sort(roundings); len(roundings) > 0 && (roundings[len(roundings)/2] > 1 || s.figure == usedPercent) {
		s.rounding = roundings[len(roundings)/2]
	}
	if s.figure == used && len(s.samples) > 0 && !s.couldBeBytes() {
		return fmt.Errorf("%s is too small to be bytes; export it with its unit, or put that in the header, like \"used (MiB)\"", units.Name(t.header[column]))
	}
	return nil
}
