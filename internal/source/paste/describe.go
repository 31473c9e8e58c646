package paste

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
)

// describe returns the evidence of each server, of which there may be several readings.
func describe(name string, readings []*output) []*diagnose.Evidence {
	var servers [][]*output
	for _, reading := range readings {
		if i := slices.IndexFunc(servers, func(server []*output) bool { return sameServer(server[0], reading) }); i >= 0 {
			servers[i] = append(servers[i], reading)
		} else {
			servers = append(servers, []*output{reading})
		}
	}
	if len(servers) == 2 && metricsBesideInfo(servers[0][0], servers[1][0]) {
		servers = [][]*output{slices.Concat(servers...)}
	}
	var all []*diagnose.Evidence
	for _, server := range servers {
		e, address := evidenceOf(server)
		if !tellsAnything(e) {
			continue
		}
		e.Source.Kind, e.Source.Name = diagnose.SourceInfo, cmp.Or(address, name)
		if host, port, err := net.SplitHostPort(address); err == nil && address != "127.0.0.1:6379" && !strings.HasPrefix(address, exporterPrefix) {
			e.Source.ClientArgs = []string{"-h", host, "-p", port}
		}
		if e.KeySummary != nil && len(e.KeySummary.Largest) > 0 {
			e.Lack(diagnose.NeedKeys, "redis-cli names only the largest keys, and shows no TTLs")
		} else {
			e.Lack(diagnose.NeedKeys, "pasted text does not show the keys")
		}
		all = append(all, e)
	}
	numberNamesakes(all)
	return all
}

// tellsAnything discounts the fields whose names any text could hold by chance.
func tellsAnything(e *diagnose.Evidence) bool {
	byChance := diagnose.Evidence{Notes: e.Notes, OtherMemory: e.OtherMemory}
	byChance.Replication.Role, byChance.Process.Hz = e.Replication.Role, e.Process.Hz
	byChance.Settings.Save, byChance.Settings.Hz = e.Settings.Save, e.Settings.Hz
	return !reflect.DeepEqual(e, &byChance)
}

// sameServer wants proof: 127.0.0.1:6379 is every server's prompt, and people zero a run_id.
func sameServer(a, b *output) bool {
	idA, idB := a.fields["run_id"], b.fields["run_id"]
	if isRunID(idA) && isRunID(idB) {
		return idA == idB
	}
	return a.address == b.address && !isLocal(a.address)
}

// metricsBesideInfo takes one page of metrics and one other reading for one server, unless they show otherwise.
func metricsBesideInfo(page, other *output) bool {
	differ := func(a, b string) bool { return a != b && a != "" && b != "" }
	return page.scraped() && !other.scraped() && (!differ(page.address, other.address) || strings.HasPrefix(page.address, exporterPrefix)) &&
		!slices.ContainsFunc([]string{"run_id", "redis_version", "role", "maxmemory"}, func(name string) bool { return differ(page.fields[name], other.fields[name]) })
}

func isRunID(id string) bool {
	return len(id) == 40 && strings.Trim(id, "0123456789abcdef") == "" && strings.Trim(id, id[:1]) != ""
}

func evidenceOf(readings []*output) (e *diagnose.Evidence, address string) {
	slices.SortStableFunc(readings, func(a, b *output) int { return cmp.Compare(elapsed(b, a), 0) })
	all, pages := newOutput(""), 0
	for _, reading := range readings {
		if reading.address != "" && strings.HasPrefix(all.address, exporterPrefix) {
			all.address = reading.address
		}
		if all.absorb(reading); reading.scraped() {
			pages++
		}
	}
	// A key report by itself has no clock.
	if timed := slices.DeleteFunc(slices.Clone(readings), func(o *output) bool { return len(o.fields) == 0 }); len(timed) > 0 {
		readings = timed
	}
	first, last := readings[0], readings[len(readings)-1]
	fields := all.infoFields()
	// Its rows are not kept, and without them the heading would say that the server tracks no latency.
	delete(fields, info.Heading("latencystats"))
	e = infoevidence.From(fields)
	if between := elapsed(first, last); between >= time.Second {
		// A figure that only the first reading has would seem not to have moved.
		before := first.infoFields()
		latest := last.infoFields()
		maps.DeleteFunc(before, func(name, _ string) bool { _, again := latest[name]; return !again })
		e = infoevidence.Between(before, fields, between)
	} else if pages > 1 || len(readings)-pages > 1 {
		all.note(fmt.Sprintf("The text holds %d readings of this server but not the time between them, so the last figures were used and rates are unknown.", len(readings)))
	}
	if len(all.clients) > 0 {
		infoevidence.AddClientList(e, strings.Join(all.clients, "\n"), "")
	}
	all.addSettings(&e.Settings)
	e.Notes = append(all.notes, e.Notes[:min(len(e.Notes), 10)]...)
	addKeyReports(e, all.reports)
	return e, all.address
}

// elapsed is the time from one reading to another by the server's own clock; 0 when unknown.
func elapsed(from, to *output) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	for _, clock := range []struct {
		field string
		unit  time.Duration
	}{{"server_time_usec", time.Microsecond}, {"uptime_in_seconds", time.Second}} {
		start, end := from.fields.Int(clock.field), to.fields.Int(clock.field)
		if min(start, end) > 0 && max(start, end) < int64(century/clock.unit) {
			return time.Duration(end-start) * clock.unit
		}
	}
	return 0
}

// infoFields puts the fields back in the form that a server gives them.
func (o *output) infoFields() info.Fields {
	fields := maps.Clone(o.fields)
	hasKeyspace := fields["keys.count"] != ""
	for name, value := range o.fields {
		switch row, column, found := strings.Cut(name, "/"); {
		case !found:
		case strings.HasPrefix(row, "db."):
			fields[row+"."+column] = value
		default:
			fields[row] += column + "=" + strings.ReplaceAll(value, ",", "") + ","
			hasKeyspace = hasKeyspace || column == "keys"
		}
	}
	for name, size := range o.fields {
		if db, found := strings.CutPrefix(name, sizePrefix); found && !hasKeyspace {
			fields["db"+db] = "keys=" + strings.ReplaceAll(size, ",", "")
			o.note("The number of keys is from DBSIZE, which leaves out the other databases.")
		}
	}
	return fields
}

// addSettings fills in what INFO did not give. INFO wins, since a redis.conf may be out of date.
func (o *output) addSettings(settings *diagnose.Settings) {
	fromInfo := *settings
	for _, field := range slices.Sorted(maps.Keys(o.fields)) {
		if name, found := strings.CutPrefix(field, settingPrefix); found {
			value := o.fields[field]
			if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) || settings.Set(name, value) != nil {
				o.note(fmt.Sprintf("Ignored the setting %s, whose value is not valid.", name))
			}
		}
	}
	settings.MaxMemory = cmp.Or(fromInfo.MaxMemory, settings.MaxMemory)
	settings.Policy = cmp.Or(fromInfo.Policy, settings.Policy)
}

// numberNamesakes tells apart servers that the text gives one name, or none.
func numberNamesakes(servers []*diagnose.Evidence) {
	byName := map[string][]*diagnose.Evidence{}
	for _, e := range servers {
		byName[e.Source.Name] = append(byName[e.Source.Name], e)
	}
	for name, namesakes := range byName {
		if len(namesakes) == 1 {
			continue
		}
		for i, e := range namesakes {
			e.Source.Name = fmt.Sprintf("%s #%d", name, i+1)
			e.Notes = append(e.Notes, "Fields repeat in the text, so it was read as several servers. If it is one server at two times, save each reading to a file and compare them with rmemdiag diff.")
		}
	}
}
