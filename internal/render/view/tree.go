package view

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// A part ends after a run of separators. A separator that is escaped, or in a [class], is not one.
var namePart = regexp.MustCompile(`(?s)[-:|/._#;,= ]*(?:\\.|\[(?:\\.|[^\]])*\]|[^-:|/._#;,= ])*[-:|/._#;,= ]*`)

// Parts splits a pattern into the steps that lead to it in the prefix tree. Together they spell it.
func Parts(pattern string) []string { return namePart.FindAllString(pattern, -1) }

// Prefix is a node of the prefix tree: one family, or the families whose patterns start alike.
type Prefix struct {
	// Name is the family's pattern, or the start that the patterns below have in common.
	Name                    string
	Keys, Bytes, NoTTLBytes diagnose.Estimate
	// Families counts the leaves from here down.
	Families int
	// Children is largest first. A family has none, and any other prefix at least two.
	Children []*Prefix
}

// Tree returns the top level of the prefix tree, largest first.
func Tree(k *diagnose.Keyspace) []*Prefix {
	leaves := make([]leaf, len(k.Families))
	for i := range k.Families {
		leaves[i] = leaf{&k.Families[i], Parts(k.Families[i].Pattern)}
	}
	return branches(leaves, 0)
}

type leaf struct {
	*diagnose.Family
	parts []string
}

// branches groups leaves that agree in their first parts, as many as depth, by the next one.
func branches(leaves []leaf, depth int) []*Prefix {
	var all []*Prefix
	groups := map[string][]leaf{}
	for _, l := range leaves {
		if depth < len(l.parts) {
			groups[l.parts[depth]] = append(groups[l.parts[depth]], l)
		} else {
			all = append(all, l.prefix())
		}
	}
	for _, group := range groups {
		all = append(all, branch(group, depth+1))
	}
	slices.SortStableFunc(all, func(a, b *Prefix) int {
		return cmp.Or(cmp.Compare(b.Bytes.Value, a.Bytes.Value), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (l leaf) prefix() *Prefix {
	return &Prefix{Name: l.Pattern, Keys: l.Keys, Bytes: l.Bytes, NoTTLBytes: l.NoTTLBytes, Families: 1}
}

func branch(leaves []leaf, depth int) *Prefix {
	if len(leaves) == 1 {
		return leaves[0].prefix()
	}
	children := branches(leaves, depth)
	if len(children) == 1 {
		return children[0]
	}
	p := sum(children)
	p.Name, p.Children = strings.Join(leaves[0].parts[:depth], ""), children
	return p
}

func sum(prefixes []*Prefix) *Prefix {
	total := &Prefix{}
	for _, p := range prefixes {
		total.Keys, total.Bytes, total.NoTTLBytes = total.Keys.Plus(p.Keys), total.Bytes.Plus(p.Bytes), total.NoTTLBytes.Plus(p.NoTTLBytes)
		total.Families += p.Families
	}
	return total
}

// TreeTable draws the largest prefixes, about that many. What it leaves out of a level is summed in a row.
func TreeTable(k *diagnose.Keyspace, most int) *Table {
	t := &Table{Title: "Prefix tree", Columns: []Column{
		{"Prefix", Name}, {"Families", Number}, {"Keys", Number}, {"Memory", Number}, {"Error", Number}, {"Share", Number}, {"No TTL", Number}, {"", Bar},
	}}
	if k == nil {
		return t
	}
	top := Tree(k)
	shown := largestPrefixes(top, most)
	row := func(name Cell, p *Prefix) {
		count := blank
		if p.Families > 1 {
			count = number(int64(p.Families), units.Count)
		}
		t.add(name, count, number(p.Keys.Value, units.Count), number(p.Bytes.Value, units.Bytes), bounds(p.Bytes),
			percent(p.Bytes.Value, k.Bytes.Value), percent(p.NoTTLBytes.Value, p.Bytes.Value), bar(p.Bytes.Value, k.Bytes.Value))
	}
	var draw func(level []*Prefix, indent string, guides treeGuides)
	draw = func(level []*Prefix, indent string, guides treeGuides) {
		for i, p := range level {
			if !shown[p] && i < len(level)-1 {
				// Where no child is shown, the parent's row has the sum already.
				if i > 0 {
					row(text(indent+guides.last+"("+units.Count(int64(len(level)-i))+" more)").toned(Muted), sum(level[i:]))
				}
				t.Note = "rmemdiag keys --tree --top -1 shows every prefix."
				return
			}
			own, below := guides.item, guides.through
			if i == len(level)-1 {
				own, below = guides.last, guides.past
			}
			row(text(indent+own+FamilyName(p.Name)), p)
			draw(p.Children, indent+below, treeGuides{"├─ ", "└─ ", "│  ", "   "})
		}
	}
	draw(top, "", treeGuides{})
	t.dropSilentColumns()
	return t
}

// treeGuides go before a prefix, before the last of its level, and before the children of those two.
type treeGuides struct{ item, last, through, past string }

// largestPrefixes chooses from every level. A parent is never smaller than its child, so it comes first.
func largestPrefixes(top []*Prefix, most int) map[*Prefix]bool {
	all := slices.Clone(top)
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Children...)
	}
	slices.SortStableFunc(all, func(a, b *Prefix) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) })
	chosen := map[*Prefix]bool{}
	for _, p := range all[:min(most, len(all))] {
		chosen[p] = true
	}
	return chosen
}
