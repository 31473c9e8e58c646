package infoevidence

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
)

var (
	databaseRow = regexp.MustCompile(`^db\d{1,9}$`)
	commandRow  = regexp.MustCompile(`^cmdstat_[\w|.-]+$`)
)

// matching returns the names of the fields that match, sorted.
func matching(f info.Fields, pattern *regexp.Regexp) []string {
	var names []string
	for name := range f {
		if pattern.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// column reads one figure of a row such as db0:keys=1,expires=0.
func (r *reader) column(row, name string) diagnose.Maybe[int64] {
	label := row + "." + name
	cell := reader{Fields: info.Fields{label: info.Pairs(r.Fields[row], ",")[name]}}
	value := cell.count(label)
	r.notes = append(r.notes, cell.notes...)
	return value
}

func (r *reader) databases() diagnose.Maybe[[]diagnose.Database] {
	databases := []diagnose.Database{}
	rows := matching(r.Fields, databaseRow)
	for _, row := range rows {
		keys := r.column(row, "keys")
		if !keys.Known {
			return diagnose.Maybe[[]diagnose.Database]{}
		}
		index, _ := strconv.Atoi(row[len("db"):])
		databases = append(databases, diagnose.Database{
			Index: index, Keys: keys.Value, WithTTL: r.column(row, "expires"), AvgTTLMillis: r.column(row, "avg_ttl"),
			WithFieldTTLs: cmp.Or(r.column(row, "subexpiry"), r.column(row, "keys_with_volatile_items")),
		})
	}
	slices.SortFunc(databases, func(a, b diagnose.Database) int { return cmp.Compare(a.Index, b.Index) })
	if len(rows) > 0 || r.has(info.Heading("keyspace")) {
		return diagnose.Known(databases)
	}
	// MEMORY STATS gives only a total.
	keys := r.count("keys.count")
	if !keys.Known {
		return diagnose.Maybe[[]diagnose.Database]{}
	}
	if keys.Value > 0 {
		databases = append(databases, diagnose.Database{Keys: keys.Value})
	}
	return diagnose.Known(databases)
}

func (r *reader) commands() diagnose.Maybe[[]diagnose.CommandStat] {
	var commands []diagnose.CommandStat
	for _, row := range matching(r.Fields, commandRow) {
		if calls := r.column(row, "calls"); calls.Known {
			commands = append(commands, diagnose.CommandStat{
				Name:     strings.ToLower(strings.TrimPrefix(row, "cmdstat_")),
				Calls:    calls.Value,
				Micros:   r.column(row, "usec").Value,
				Rejected: r.column(row, "rejected_calls").Value,
				Untimed:  r.has(info.Heading("latencystats")) && !r.has("latency_percentiles_usec_"+strings.TrimPrefix(row, "cmdstat_")),
			})
		}
	}
	if commands == nil && r.has(info.Heading("commandstats")) && r.Fields["total_commands_processed"] == "0" {
		return diagnose.Known([]diagnose.CommandStat{})
	}
	return diagnose.Maybe[[]diagnose.CommandStat]{Value: commands, Known: commands != nil}
}

// rejectedWrites is 0 when the errorstats section is there without an OOM line.
func (r *reader) rejectedWrites() diagnose.Maybe[int64] {
	switch {
	case r.has("errorstat_OOM"):
		return r.column("errorstat_OOM", "count")
	case r.has("oom_rejections"):
		return r.count("oom_rejections")
	case r.has("errorstat_ERRORSTATS_DISABLED"):
		return diagnose.Maybe[int64]{}
	}
	return diagnose.Maybe[int64]{Known: r.has(info.Heading("errorstats"))}
}
