package diagnose

// Topic says which ledger a rule is about: how keys leave, or memory that is not keys.
type Topic string

// The topics.
const (
	TopicExpiry   Topic = "expiry"
	TopicEviction Topic = "eviction"
	TopicDeletion Topic = "deletion"
	TopicOverhead Topic = "overhead"
	TopicCapacity Topic = "capacity"
)

// Scope says what evidence a rule is run on.
type Scope int

// The scopes.
const (
	// EachNode rules run on every server by itself.
	EachNode Scope = iota
	// Fleet rules run once, and only when several nodes belong together.
	Fleet
	// Total rules run once, on the one server or on the sum of several.
	Total
)

// Rule turns evidence into findings. It does no I/O.
type Rule struct {
	// ID is fixed for good, such as "missing-ttl".
	ID string
	// Group is "core", "field" or "fleet".
	Group string
	Topic Topic
	Scope Scope
	// Summary says in one line what the rule finds.
	Summary string
	// Doc is the manual page, in Markdown that also reads well as plain text, without a title.
	Doc string
	// Needs is checked by the driver, which skips the rule when one is not met.
	Needs []Need
	Run   func(*Pass)
}

// Pass is one run of one rule.
type Pass struct {
	// Evidence is one node's, or the sum of all nodes for a Fleet or Total rule. It is read-only.
	*Evidence
	Ledger Ledger
	// Roles says which families are state, and which a cache.
	Roles *Roles
	// Nodes holds every node, unreachable ones too, for a Fleet or Total rule.
	Nodes []*Evidence
	// Peers is the number of other nodes that were examined as shards of the same data.
	Peers int
	// Trend needs six readings, and History more than any check takes. Each may be nil, as may Forecast.
	Trend    *Trend
	History  *History
	Forecast *Forecast
	// Replayed is set when the evidence is one moment of a replay, which has rates and no readings.
	Replayed bool

	rule   *Rule
	report *Report
}

// Report adds a finding.
func (p *Pass) Report(finding Finding) {
	finding.Rule, finding.Topic = p.rule.ID, p.rule.Topic
	for i := range finding.Fixes {
		if finding.Fixes[i].Verdict == "" {
			finding.Fixes[i].Verdict = NotSimulated
		}
	}
	p.report.Findings = append(p.report.Findings, finding)
}

// Skip says that the rule lacked the evidence to decide.
func (p *Pass) Skip(reason string) {
	p.report.Skipped = append(p.report.Skipped, Skipped{p.rule.ID, reason})
}

// Note adds a caveat to the report, for what is neither a finding nor a skip.
func (p *Pass) Note(sentence string) {
	noted := *p.report.Evidence
	noted.Notes = appendNew(noted.Notes, sentence)
	p.report.Evidence = &noted
}

// Require skips the rule and returns false unless every need is met.
func (p *Pass) Require(needs ...Need) bool {
	for _, need := range needs {
		if reason := p.Missing(need); reason != "" {
			p.Skip(reason)
			return false
		}
	}
	return true
}
