package history

import (
	"regexp"
	"slices"
	"strings"
)

// figure is one quantity that monitoring keeps.
type figure int

const (
	noFigure figure = iota
	used
	// usedPercent is used memory over the limit, from 0 to 100.
	usedPercent
	limit
	rss
	peak
	clientBuffers
	replicaBuffers
	backlog
	aofBuffer
	notCounted
	keys
	keysWithTTL
	clients
	uptime
	forking
	// identity has the run id, the role and the policy in its labels.
	identity

	// The rest count events.
	evicted
	expired
	refused
	hits
	misses
	forks
)

func (f figure) counts() bool { return f >= evicted }

func (f figure) inBytes() bool { return f >= used && f <= notCounted && f != usedPercent }

// exported lists redis_exporter's metrics without their namespace. Several for one figure add up.
var exported = []struct {
	name   string
	figure figure
	// brief is set for what can come and go between the points of a coarse query.
	brief bool
}{
	{"memory_used_bytes", used, true},
	{"mem_clients_normal", clientBuffers, true},
	{"mem_clients_slaves", replicaBuffers, true},
	{"mem_aof_buffer", aofBuffer, true},
	{"rdb_bgsave_in_progress", forking, true},
	{"aof_rewrite_in_progress", forking, true},
	{"memory_max_bytes", limit, false},
	{"config_maxmemory", limit, false},
	{"memory_used_rss_bytes", rss, false},
	{"memory_used_peak_bytes", peak, false},
	{"repl_backlog_history_bytes", backlog, false},
	{"mem_not_counted_for_eviction_bytes", notCounted, false},
	{"db_keys", keys, false},
	{"db_keys_expiring", keysWithTTL, false},
	{"connected_clients", clients, false},
	{"uptime_in_seconds", uptime, false},
	{"instance_info", identity, false},
	{"evicted_keys_total", evicted, false},
	{"expired_keys_total", expired, false},
	{"errors_total", refused, false},
	{"keyspace_hits_total", hits, false},
	{"keyspace_misses_total", misses, false},
	{"total_forks", forks, false},
}

// exportedFigure returns the figure of a metric in any namespace.
func exportedFigure(metric string) figure {
	for _, m := range exported {
		if metric == m.name || strings.HasSuffix(metric, "_"+m.name) && !strings.Contains(metric, "jvm") {
			return m.figure
		}
	}
	return noFigure
}

var cloudWatchMetrics = map[string]figure{
	"bytesusedforcache": used, "bytesusedformemorydb": used,
	"databasememoryusagepercentage": usedPercent, "databasememoryusagecountedforevictpercentage": usedPercent,
	"curritems": keys, "currvolatileitems": keysWithTTL, "currconnections": clients, "saveinprogress": forking,
	"evictions": evicted, "reclaimed": expired, "cachehits": hits, "cachemisses": misses, "keyspacehits": hits, "keyspacemisses": misses,
}

// legends are the words by which people name a figure, the most particular first.
var legends = []struct {
	words  *regexp.Regexp
	figure figure
}{
	{words(`freeable\w*|free|swap\w*|cpu|network|(memory)?frag\w*|lua|scripts?|dataset|overhead|startup|system|host|latency|commands?|ratio|allocator`), noFigure},
	{words(`not expiring|non expiring|without ttl|no ttl|avg ttl`), noFigure},
	{words(`evict(ed|ions?)( keys)?`), evicted},
	{words(`expired( keys)?|expirations`), expired},
	{words(`oom|refused( writes)?|rejected writes`), refused},
	{words(`(keys )?(expiring|volatile|with ttl)( keys)?`), keysWithTTL},
	{words(`(mem )?clients normal|(client|output) buffers?`), clientBuffers},
	{words(`rss|resident`), rss},
	{words(`peak`), peak},
	{words(`used|usage|in use`), used},
	{words(`max|maxmemory|maximum|limit`), limit},
	{words(`memory|mem`), used},
	{words(`keys|items|db\d+`), keys},
	{words(`clients|connections`), clients},
	{words(`uptime`), uptime},
}

func words(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^| )(` + pattern + `)( |$)`)
}

var (
	identifier = regexp.MustCompile(`[A-Za-z_][A-Za-z0-9_]*`)
	labelPair  = regexp.MustCompile(`(\w+)\s*=~?\s*"([^"]*)"`)
	database   = regexp.MustCompile(`\bdb\d+\b`)
	filler     = words(`redis|valkey|total|memory|mem|bytes|used|max|maximum|average|avg|sum|configured|keys|value|-`)
)

// named returns an empty series for the text that a person or a tool gave it: a query, a metric's
// name, or a legend. It is false when the text names nothing that is known. A series that is known
// to be of no use has noFigure.
func named(text string) (s *series, known bool) {
	s = &series{labels: labels{}, part: database.FindString(text)}
	for _, pair := range labelPair.FindAllStringSubmatch(text, -1) {
		s.labels[pair[1]] = pair[2]
	}
	for _, word := range identifier.FindAllString(text, -1) {
		if f := exportedFigure(word); f != noFigure {
			s.labels[metricLabel] = word
			s = newExportedSeries(s.labels)
			if strings.Contains(text, "rate(") {
				s.form = perSecond
			} else if strings.Contains(text, "increase(") || strings.Contains(text, "delta(") {
				s.form = perStep
			}
			return s, true
		}
		if f := cloudWatchMetrics[strings.ToLower(strings.Split(word, "_")[0])]; f != noFigure {
			s.figure, s.form = f, perStep
			s.setName(strings.Replace(text, word, " ", 1))
			return s, true
		}
	}
	// Any other metric of the exporter's would be misread by its words.
	if strings.HasPrefix(s.labels[metricLabel], "redis_") || strings.HasPrefix(text, "redis_") && strings.Contains(text, "{") {
		return s, true
	}
	spaced := strings.NewReplacer("_", " ", "(", " ", ")", " ", ",", " ", ": ", " ", "/s", " ").Replace(labelPair.ReplaceAllString(text, ""))
	for _, legend := range legends {
		if legend.words.MatchString(spaced) {
			s.figure, s.form = legend.figure, unsaid
			s.setName(database.ReplaceAllString(legend.words.ReplaceAllString(spaced, " "), ""))
			return s, true
		}
	}
	s.setName(text)
	return s, false
}

// setName keeps what is left of a legend, which may tell one server from another.
func (s *series) setName(rest string) {
	if len(s.labels) > 0 {
		return
	}
	left := slices.DeleteFunc(strings.Fields(rest), func(word string) bool { return filler.MatchString(word) || word == "{}" })
	if len(left) > 0 {
		s.labels[nameLabel] = strings.Join(left, " ")
	}
}
