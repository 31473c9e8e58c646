package diagnose

import (
	"fmt"
	"strings"
	"time"
)

// Severity says how much a finding matters. A report with no finding is OK.
type Severity int

// The severities, in rising order.
const (
	OK Severity = iota
	Info
	Warning
	Critical
)

var severityNames = [...]string{"ok", "info", "warning", "critical"}

func (s Severity) String() string { return severityNames[min(max(s, OK), Critical)] }

// MarshalText writes the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	for severity, name := range severityNames {
		if strings.EqualFold(name, string(text)) {
			*s = Severity(severity)
			return nil
		}
	}
	return fmt.Errorf("%q is not info, warning or critical", text)
}

// Finding is one cause, with its evidence and fixes. All its text is printable: a rule quotes the
// names that it puts there.
type Finding struct {
	// Rule and Topic are filled in by the driver.
	Rule     string
	Topic    Topic
	Severity Severity
	// Title is a short sentence without a full stop.
	Title string
	// Bytes is the memory at stake.
	Bytes Maybe[int64]
	// Evidence holds the numbers behind the finding, a sentence each.
	Evidence []string
	// Families holds the patterns of the families concerned, the main one first.
	Families []string
	// Keys names the keys concerned, where the finding is about single keys.
	Keys []Name
	// Seen is when the main family was at its largest, where that is past.
	Seen time.Time
	// Owners says whose the keys concerned are, the main owner first. Nobody can be among them.
	Owners []string
	// Fixes are best first.
	Fixes []Fix
	// Closer is a shell line that looks closer at the finding, on the same source. It holds no password.
	Closer string
	// Explains lists the rules whose findings are symptoms of this one. The driver folds such a
	// finding into this one, unless both name families and the symptom's main one is not among these,
	// or they are on different nodes.
	Explains []string
	// Symptoms lists the rules whose findings the driver folded into this one.
	Symptoms []string
	// Nodes names the nodes that share the finding, worst first; empty with a single server.
	Nodes []string
}
