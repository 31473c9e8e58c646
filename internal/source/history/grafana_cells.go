package history

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

func isBlank(cell string) bool {
	return slices.Contains([]string{"", "-", "null", "nan", "n/a", "na", "#n/a", "undefined", "no data", "none"}, strings.ToLower(cell))
}

// number is a cell as Grafana formats it, such as "1.25 GiB", "87%" or "1.2K ops/s".
type number struct {
	value, rounding            float64
	scaled, percent, perSecond bool
}

var (
	numberSyntax = regexp.MustCompile(`^\+?(\d[\d.,]*|[.,]\d+)(?:[eE]([-+]?\d{1,2}))?(Mil|Bil|[kKMGT]i?)?(B|bytes|%|s|ops|c)?(/s|ps)?$`)
	// ambiguous could have its mark before thousands, or before decimals.
	ambiguous = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}(\D|$)`)
	blanks    = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "")

	decimalComma = regexp.MustCompile(`,(\d{1,2}|\d{4,})(\D*$|[eE])|^0,|\.\d{3}[.,]`)
	decimalPoint = regexp.MustCompile(`\.(\d{1,2}|\d{4,})(\D*$|[eE])|^0\.|,\d{3}[.,]`)
	headerUnit   = regexp.MustCompile(`(?i)[ (\[_]([KMGT]i?)B\b`)
)

var scales = map[string]float64{
	"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "MIL": 1e6, "BIL": 1e9, "KI": 1 << 10, "MI": 1 << 20, "GI": 1 << 30, "TI": 1 << 40,
}

// decimalMark returns the mark that a column has before decimals, and whether any cell proves it.
func decimalMark(cells []string) (mark string, sure bool) {
	for _, cell := range cells {
		if decimalComma.MatchString(cell) {
			return ",", true
		} else if decimalPoint.MatchString(cell) {
			return ".", true
		}
	}
	return ".", false
}

func parseNumber(cell, mark string) (n number, valid bool) {
	m := numberSyntax.FindStringSubmatch(blanks.Replace(cell))
	if m == nil {
		return n, false
	}
	whole, decimals, _ := strings.Cut(m[1], mark)
	groups := strings.FieldsFunc(whole, func(r rune) bool { return r == '.' || r == ',' })
	if len(groups) > 1 && len(groups[len(groups)-1]) != 3 {
		return n, false
	}
	value, err := strconv.ParseFloat(strings.Join(groups, "")+"."+decimals+"0", 64)
	exponent, _ := strconv.Atoi(m[2])
	scale := scales[strings.ToUpper(m[3])] * math.Pow10(exponent)
	return number{value * scale, scale / math.Pow10(len(decimals)), m[3] != "" || m[4] == "B", m[4] == "%", m[5] != "" || m[4] == "ops"}, err == nil
}

// unitInHeader is the scale of a column such as "used (MiB)".
func unitInHeader(header string) float64 {
	if m := headerUnit.FindStringSubmatch(header); m != nil {
		return scales[strings.ToUpper(m[1])]
	}
	return 1
}

// layouts are the ways to write a time. A fraction of a second is read without being listed.
var layouts = func() (all []string) {
	for _, date := range []string{"2006-01-02T", "2006-1-2 ", "2006/1/2 ", "1/2/2006 ", "2/1/2006 ", "1/2/06 ", "2/1/06 ", "2.1.2006 ", "2-1-2006 ", "2-Jan-2006 ", "2 Jan 2006 ", "Jan 2 2006 "} {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "15:04:05Z07:00", "15:04:05Z0700", "15:04:05 Z07:00", "15:04:05 Z0700", "15:04Z07:00"} {
			all = append(all, date+clock)
		}
	}
	return append(all, time.DateOnly)
}()

// times reads the column of times, and reports whether they lack a zone. Where day and month could
// change places, the reading in which the rows are closer together is the true one.
func (t *table) times(zone *time.Location) (times []time.Time, zoneless bool, err error) {
	cells := slices.Clone(t.columns[t.timeColumn])
	tidy := strings.NewReplacer(", ", " ", "\u202f", " ", "\u00a0", " ", " UTC", "Z", " GMT", "Z", "am", "AM", "pm", "PM")
	for i := range cells {
		cells[i] = tidy.Replace(cells[i])
	}
	times, furthest := readTimes(cells, parseEpoch)
	if times != nil {
		return times, false, nil
	}
	span := func(times []time.Time) time.Duration { return times[len(times)-1].Sub(times[0]).Abs() }
	var tied bool
	for _, layout := range layouts {
		read, rows := readTimes(cells, func(cell string) (time.Time, error) {
			at, err := time.ParseInLocation(layout, cell, zone)
			// A spreadsheet leaves out the clock at midnight.
			if date, _, found := strings.Cut(layout, " 15"); err != nil && found {
				return time.ParseInLocation(date, cell, zone)
			}
			return at, err
		})
		switch furthest = max(furthest, rows); {
		case read == nil:
		case times == nil || span(read) < span(times)-2*time.Hour:
			times, zoneless, tied = read, !strings.Contains(layout, "Z07"), false
		case span(read) <= span(times)+2*time.Hour && !read[0].Equal(times[0]):
			tied = true
		}
	}
	if tied {
		return nil, false, fmt.Errorf("line %d: the day and month of %s could be either way round; export it again, with Formatted data off", t.lines[0], units.Name(cells[0]))
	} else if times == nil {
		return nil, false, fmt.Errorf("line %d: %s is not a time like the others, or like 2026-01-31 14:05:00; export it again, with Formatted data off", t.lines[furthest], units.Name(cells[furthest]))
	}
	return times, zoneless, nil
}

// readTimes returns nil, and the row at which it stopped, unless every cell can be read.
func readTimes(cells []string, parse func(string) (time.Time, error)) (times []time.Time, row int) {
	for row, cell := range cells {
		at, err := parse(cell)
		if err != nil {
			return nil, row
		}
		times = append(times, at)
	}
	return times, 0
}

// parseEpoch reads seconds or milliseconds. A spreadsheet's 1.7E+12 has lost the time, and is refused.
func parseEpoch(cell string) (time.Time, error) {
	mark, _ := decimalMark([]string{cell})
	switch n, valid := parseNumber(cell, mark); {
	case valid && n.value >= 1e12 && n.value < 1e13 && n.rounding <= 1000:
		return time.UnixMilli(int64(n.value)), nil
	case valid && n.value >= 1e9 && n.value < 1e10 && n.rounding <= 1:
		return time.UnixMilli(int64(n.value * 1000)), nil
	}
	return time.Time{}, strconv.ErrSyntax
}
