package diagnose

import (
	"cmp"
	"slices"
	"time"
)

// Owner is a team, with the patterns of its keys.
type Owner struct {
	Name     string
	Patterns []string
}

// Owners says whose the keys are. A key belongs to the owner of the most specific pattern that it matches.
type Owners []Owner

// Nobody stands in place of an owner's name for the keys that match no owner's pattern.
const Nobody = ""

// Patterns lists the patterns of all owners, the most specific first.
func (o Owners) Patterns() []string {
	var patterns []string
	for _, owner := range o {
		patterns = append(patterns, owner.Patterns...)
	}
	return rankPatterns(patterns)
}

// Holding is the keys of one family that one owner has.
type Holding struct {
	Owner, Family string
	Volume
	// Shared is set when the family has other keys too. Guessed is set when the evidence was gathered
	// without the owner's patterns, so that the family was divided by its example keys.
	Shared, Guessed bool
}

// OwnerTotal is all the keys of one owner, or of Nobody.
type OwnerTotal struct {
	Owner
	Volume
	// Holdings is largest first.
	Holdings []Holding
	// Guessed is set when one of the holdings is, or when a guess gave this owner nothing.
	Guessed bool
	// Growth is the rise in Bytes since Ownership.Since. Its bounds hold for all owners at once.
	// GrowthGuessed is Guessed, for either end of it.
	Growth        Maybe[Estimate]
	GrowthGuessed bool
}

// Ownership divides a keyspace among its owners. The methods of a nil Ownership find no owner.
type Ownership struct {
	// Totals has every owner, largest first, and then Nobody. It is empty when Unknown says why.
	Totals  []OwnerTotal
	Unknown string
	// Since is when the reading that Growth is measured from was taken; zero when that is unknown.
	// GrowthSeconds is the time from then to now.
	Since         time.Time
	GrowthSeconds Maybe[float64]

	claims   *claims
	families map[string][]Holding
}

// Divide says whose the keys are. It returns nil when there are no owners.
func (o Owners) Divide(e *Evidence) *Ownership {
	if len(o) == 0 {
		return nil
	}
	if e.Source.Redaction != "" {
		return &Ownership{Unknown: "the snapshot's names are redacted"}
	}
	w := &Ownership{claims: newClaims(o), families: map[string][]Holding{}}
	k := e.Keyspace
	if k == nil {
		w.Unknown = e.Missing(NeedKeys)
		return w
	}
	place := map[string]int{}
	for i, owner := range slices.Concat(o, Owners{{Name: Nobody}}) {
		place[owner.Name], w.Totals = i, append(w.Totals, OwnerTotal{Owner: owner})
	}
	for i := range k.Families {
		for _, h := range w.claims.divide(k, &k.Families[i]) {
			total := &w.Totals[place[h.Owner]]
			total.Volume, total.Guessed = total.Plus(h.Volume), total.Guessed || h.Guessed
			if h.Keys.Value > 0 {
				total.Holdings, w.families[h.Family] = append(total.Holdings, h), append(w.families[h.Family], h)
			}
		}
	}
	for i := range w.Totals {
		total := &w.Totals[i]
		slices.SortStableFunc(total.Holdings, largestHoldingFirst)
		couldHaveKeys := total.Name != Nobody || !slices.Contains(w.claims.ranked, "*")
		if total.Keys.High == 0 && !k.AllNamesSeen && couldHaveKeys {
			total.Volume = k.unmet()
		}
	}
	slices.SortStableFunc(w.Totals[:len(o)], func(a, b OwnerTotal) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) })
	return w
}

func largestHoldingFirst(a, b Holding) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) }

// unmet bounds a kind of key that a sample did not meet: about three samples' worth of the usual keys.
func (k *Keyspace) unmet() Volume {
	share := min(3/float64(max(k.Sampled, 1)), 1)
	keys, bytes := Estimate{High: round(share*float64(k.Keys.Value)) + k.HiddenKeys}, Estimate{High: round(share * float64(k.Bytes.Value))}
	return Volume{Keys: keys, Bytes: bytes, NoTTLKeys: keys, NoTTLBytes: bytes}
}

// Total returns the keys of one owner, or of Nobody; nil when they are unknown.
func (w *Ownership) Total(owner string) *OwnerTotal {
	if w == nil {
		return nil
	}
	if i := slices.IndexFunc(w.Totals, func(t OwnerTotal) bool { return t.Name == owner }); i >= 0 {
		return &w.Totals[i]
	}
	return nil
}

// OfFamily lists who has the family's keys, largest first. Nobody can be among them.
func (w *Ownership) OfFamily(pattern string) []Holding {
	if w == nil {
		return nil
	}
	return w.families[pattern]
}

// OfKey returns the owner of a key, or Nobody.
func (w *Ownership) OfKey(name Name) string {
	if w == nil || w.claims == nil {
		return Nobody
	}
	return w.claims.ownerOf(name)
}

// AssignOwners fills in the Owners of the report, of its nodes and of their findings.
func (r *Report) AssignOwners(owners Owners) {
	if r.Owners = owners.Divide(r.Evidence); r.Owners == nil {
		return
	}
	for _, node := range r.Nodes {
		node.AssignOwners(owners)
	}
	for i := range r.Findings {
		r.assignOwnersTo(&r.Findings[i])
	}
	for i := range r.Waived {
		r.assignOwnersTo(&r.Waived[i].Finding)
	}
}

func (r *Report) assignOwnersTo(f *Finding) {
	if len(f.Owners) > 0 {
		return
	}
	// A node can name a family more narrowly than the sum does, and hold only one owner's part of it.
	places := slices.DeleteFunc(slices.Clone(r.Nodes), func(node *Report) bool { return !slices.Contains(f.Nodes, node.Evidence.Source.Name) })
	if len(places) == 0 {
		places = []*Report{r}
	}
	for _, place := range places {
		f.Owners = appendNew(f.Owners, place.Owners.concernedBy(f)...)
	}
}

func (w *Ownership) concernedBy(f *Finding) (owners []string) {
	if w.claims == nil {
		return nil
	}
	for _, name := range f.Keys {
		owners = appendNew(owners, w.OfKey(name))
	}
	if len(owners) > 0 {
		return owners
	}
	for _, pattern := range f.Families {
		owners = appendNew(owners, w.concernedIn(f, pattern)...)
	}
	return owners
}

// concernedIn spares the owners whose part of a shared family is not what the finding is about.
func (w *Ownership) concernedIn(f *Finding, family string) (owners []string) {
	holdings := w.families[family]
	// Keys without a TTL are at stake where the cure is to give them one, and not to shorten others.
	var addsTTL, shortensTTL bool
	for _, fix := range f.Fixes {
		for _, c := range fix.Changes {
			if c.Pattern == family && c.Key.Known && len(holdings) > 1 {
				owners = appendNew(owners, w.OfKey(c.Key.Value))
			}
			addsTTL = addsTTL || c.Pattern == family && c.Kind == AddTTL
			shortensTTL = shortensTTL || c.Pattern == family && (c.Kind == CapTTL || c.Kind == ShortenTTL)
		}
	}
	if len(owners) > 0 {
		return owners
	}
	lacksTTL := func(h Holding) bool { return h.NoTTLKeys.Value > 0 }
	forWantOfTTL := addsTTL && !shortensTTL && slices.ContainsFunc(holdings, lacksTTL)
	for _, h := range holdings {
		if !forWantOfTTL || lacksTTL(h) {
			owners = append(owners, h.Owner)
		}
	}
	return owners
}
