// Package trace reads recorded traffic: the output of redis-cli MONITOR, or CSV.
package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rmemdiag/rmemdiag/internal/compressed"
)

// Op is what a request does to its key.
type Op uint8

// The operations.
const (
	// Get reads the key. With a Size, a miss writes it.
	Get Op = iota
	// Set writes a string of Size bytes, and its variants do so on a condition or keep the TTL.
	Set
	SetIfAbsent
	SetIfPresent
	SetKeepingTTL
	// Grow adds Size bytes of elements, creating the key. A negative Size takes them away.
	Grow
	// Expire sets the TTL, or with none removes it.
	Expire
	Delete
	// Flush deletes every key.
	Flush
)

// Request is one operation on one key. Times are in microseconds.
type Request struct {
	At  int64
	Op  Op
	DB  int
	Key string
	// Size is in bytes, and TTL is zero for none.
	Size, TTL int64
}

// Summary tells what a trace held beside its requests.
type Summary struct {
	// Monitor is set for MONITOR output.
	Monitor bool
	// Ignored counts the commands, by name, whose effect on keys is not known.
	Ignored map[string]int
}

const (
	// longestLine leaves room for a large value, which MONITOR prints in full and escaped.
	longestLine = 256 << 20
	// headerLines is how far down the first request or the header may be.
	headerLines = 50
	// mostSeconds bounds times and TTLs, so that their microseconds can be added up.
	mostSeconds = 1e12
	// latestTime is the year 5138 in Unix seconds, and 1973 in milliseconds.
	latestTime = 1e11
	// disorder is the microseconds by which a request may precede the one before it.
	disorder = 1e6
	// largestValue is the servers' own limit on a string.
	largestValue = 512 << 20
)

var errNoTrace = errors.New("not a trace: expected redis-cli MONITOR output, or CSV with the header time,op,key,size and optionally ttl")

// Read calls each for every request of a trace, which may be compressed with gzip or zstd. The
// Request is valid only during the call. Errors name the line, and never quote a value.
func Read(r io.Reader, each func(*Request) error) (Summary, error) {
	plain, err := compressed.Open(r)
	if err != nil {
		return Summary{}, err
	}
	defer func() { _ = plain.Close() }()
	t := &reader{lines: bufio.NewScanner(transform.NewReader(plain, unicode.BOMOverride(transform.Nop))), each: each}
	t.lines.Buffer(nil, longestLine)
	t.lines.Split(t.splitLines)
	err = t.read()
	switch failure := t.lines.Err(); {
	case errors.Is(failure, bufio.ErrTooLong):
		err = fmt.Errorf("line %d is longer than %d MiB", t.line+1, longestLine>>20)
	case failure != nil:
		err = fmt.Errorf("after line %d: %w", t.line, failure)
	case err == nil && t.requests == 0:
		err = errors.New("the trace holds no request for a key")
	}
	return t.summary, err
}

type reader struct {
	lines *bufio.Scanner
	line  int
	// unfinished is set on a last line that has no line end.
	unfinished bool
	// searched is how much of the next line is known to hold no line end.
	searched int

	each     func(*Request) error
	requests int
	latest   int64
	summary  Summary
}

func (t *reader) splitLines(data []byte, atEOF bool) (int, []byte, error) {
	// A long line comes in many reads, and to search it from its start after each would take quadratic time.
	if !atEOF && bytes.IndexByte(data[t.searched:], '\n') < 0 {
		t.searched = len(data)
		return 0, nil, nil
	}
	t.searched = 0
	advance, line, err := bufio.ScanLines(data, atEOF)
	if advance > 0 {
		t.line++
		t.unfinished = data[advance-1] != '\n'
	}
	return advance, line, err
}

// read passes over any prompt or title, and knows the format by the first line that has one.
func (t *reader) read() error {
	for t.line < headerLines && t.lines.Scan() {
		if t.line == 1 && t.unfinished && bytes.ContainsRune(t.lines.Bytes(), '\r') {
			return errors.New("lines end in a bare carriage return: save the file with LF or CRLF")
		}
		if monitorStart.Match(t.lines.Bytes()) {
			return t.readMonitor()
		}
		if header, found := parseHeader(t.lines.Text()); found {
			return t.readCSV(header)
		}
	}
	return errNoTrace
}

func (t *reader) emit(request Request) error {
	if t.requests > 0 && request.At < t.latest-disorder {
		return errors.New("the time goes backwards: sort the trace by time")
	}
	t.requests++
	t.latest = max(t.latest, request.At)
	request.At = t.latest
	return t.each(&request)
}

func parseTime(text string) (int64, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds >= 0) {
		return 0, fmt.Errorf("the time %s is not a number of seconds, such as 12.5", excerpt(text))
	}
	if seconds >= latestTime {
		return 0, fmt.Errorf("the time %s is too large for seconds: convert milliseconds or finer to seconds", excerpt(text))
	}
	return micros(seconds), nil
}

func micros(seconds float64) int64 {
	return int64(math.Round(max(min(seconds, mostSeconds), -mostSeconds) * 1e6))
}

func excerpt(text string) string {
	const longest = 30
	return strconv.Quote(strings.ToValidUTF8(text[:min(len(text), longest)], ""))
}
