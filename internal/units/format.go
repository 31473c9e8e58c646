// Package units reads and writes sizes, counts, durations and names for people.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Bytes gives a size such as "3.1 GiB".
func Bytes(n int64) string {
	if n < 0 {
		return "-" + Bytes(-max(n, -math.MaxInt64))
	}
	// Nearly a GiB reads better as 1.0 GiB than as 1023 MiB.
	for unit := int64(1 << 20); unit <= 1<<50; unit <<= 10 {
		if n < unit && n >= unit/1024*1000 {
			n = unit
		}
	}
	return humanize.IBytes(uint64(n))
}

// Count gives "20,480" below 100,000 and "480k" or "1.4M" from there.
func Count(n int64) string {
	if n > -100_000 && n < 100_000 {
		return humanize.Comma(n)
	}
	// Rounding comes first, so that 999,900 is 1M and not 1,000k.
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2e", float64(n)), 64)
	value, prefix := humanize.ComputeSI(rounded)
	return short(value) + strings.Replace(prefix, "G", "B", 1)
}

// Plural gives "1 key" or "20,480 keys".
func Plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Percent gives a ratio as "96%", with a decimal where rounding would hide a small part.
func Percent(ratio float64) string {
	if percent := ratio * 100; percent > 0 && percent < 0.95 || percent > 99.5 && percent < 99.95 {
		return fmt.Sprintf("%.1f%%", percent)
	}
	return fmt.Sprintf("%.0f%%", ratio*100)
}

// Duration gives a time such as "90 s", "19 h" or "3.5 days".
func Duration(d time.Duration) string { return Seconds(d.Seconds()) }

// Seconds is Duration for times that can exceed what a time.Duration holds.
func Seconds(s float64) string {
	const minute, hour, day, year = 60, 3600, 86400, 365 * 86400
	switch size := math.Abs(s); {
	case size > 0 && size < 1:
		return short(s*1000) + " ms"
	case size < 2*minute:
		return short(s) + " s"
	case size < hour-minute/2:
		return short(s/minute) + " min"
	case size < 2*day:
		return short(s/hour) + " h"
	case size < 2*year:
		return short(s/day) + " days"
	}
	return short(s/year) + " years"
}

// short keeps one decimal below 10.
func short(value float64) string {
	if math.Abs(value) < 10 {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0")
	}
	return humanize.Commaf(math.Round(value))
}

// Name returns a key or client name as it is when it is plain text, and otherwise in double quotes
// with escapes. Names longer than 200 bytes are cut.
func Name[T ~string](name T) string {
	const longest = 200
	text := string(name)
	if len(text) > longest {
		return Name(strings.ToValidUTF8(text[:longest], "")) + "..."
	}
	if text == "" || text[0] == '"' || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// AtStake says how much memory a fix could free, and is empty if there is none.
func AtStake(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	return Bytes(bytes) + " at stake"
}

// BudgetFlag gives a --budget that leaves room for work of so many seconds to run slower.
func BudgetFlag(seconds int64) string {
	const step = 10
	if seconds += seconds / 2; seconds > 90 {
		return fmt.Sprintf("--budget %dm", (seconds+59)/60)
	}
	return fmt.Sprintf("--budget %ds", (seconds+step)/step*step)
}
