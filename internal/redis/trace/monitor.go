package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	monitorStart = regexp.MustCompile(`^\s*\+?\d+\.\d+ \[\d+ `)
	// cliRemark matches what redis-cli and the terminal add around the commands.
	cliRemark = regexp.MustCompile(`^(\+?OK|\^C.*|\([\d.]+s\)|Error: Server closed the connection|)$`)

	errNotMonitor = errors.New(`not a MONITOR line, such as 1700000000.123456 [0 10.0.0.1:50000] "GET" "key"`)
)

// command is one line of MONITOR.
type command struct {
	at   int64
	db   int
	name string
	args []string
}

// readMonitor starts at the line that has been scanned.
func (t *reader) readMonitor() error {
	t.summary = Summary{Monitor: true, Ignored: map[string]int{}}
	effects := translator{reader: t}
	for more := true; more; more = t.lines.Scan() {
		line := strings.TrimSpace(t.lines.Text())
		c, err := parseCommand(line)
		if err == nil {
			err = effects.translate(&c)
		} else if cliRemark.MatchString(line) {
			continue
		}
		// Stopping the recording can cut the last line short.
		cutShort := t.unfinished && (errors.Is(err, errNotMonitor) || errors.Is(err, errArguments))
		if err != nil && !cutShort {
			return fmt.Errorf("line %d: %w", t.line, err)
		}
	}
	return nil
}

func parseCommand(line string) (c command, err error) {
	time, rest, _ := strings.Cut(strings.TrimPrefix(line, "+"), " [")
	db, rest, _ := strings.Cut(rest, " ")
	_, rest, found := strings.Cut(rest, `] "`)
	if c.db, err = strconv.Atoi(db); err != nil || !found || c.db < 0 {
		return c, errNotMonitor
	}
	if c.at, err = parseTime(time); err != nil {
		return c, err
	}
	for rest = `"` + rest; rest != ""; rest = strings.TrimPrefix(rest, " ") {
		// The server's escapes are a subset of Go's.
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil || quoted[0] != '"' {
			return c, errNotMonitor
		}
		word, _ := strconv.Unquote(quoted)
		c.args, rest = append(c.args, word), rest[len(quoted):]
	}
	c.name, c.args = strings.ToLower(c.args[0]), c.args[1:]
	return c, nil
}
