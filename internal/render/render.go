// Package render prints results in every format. Each format has a package below this one.
package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/render/htmlreport"
	"github.com/rmemdiag/rmemdiag/internal/render/jsonreport"
	"github.com/rmemdiag/rmemdiag/internal/render/junit"
	"github.com/rmemdiag/rmemdiag/internal/render/markdown"
	"github.com/rmemdiag/rmemdiag/internal/render/metrics"
	"github.com/rmemdiag/rmemdiag/internal/render/pprof"
	"github.com/rmemdiag/rmemdiag/internal/render/terminal"
)

// Formats is the formats that a command can print, the default first.
type Formats []string

// The formats of Check, of Keys, of Diff, of a KeyWriter, and of everything else.
var (
	CheckFormats   = Formats{"text", "json", "markdown", "junit", "prometheus", "html"}
	KeysFormats    = Formats{"text", "json", "pprof"}
	DiffFormats    = Formats{"text", "json", "markdown", "html"}
	KeyListFormats = Formats{"csv", "jsonl"}
	PlainFormats   = Formats{"text", "json"}
)

// Accept returns an error unless the format is one of these, or empty for the default.
func (f Formats) Accept(format string) error {
	if format == "" || slices.Contains(f, format) {
		return nil
	}
	last := len(f) - 1
	return fmt.Errorf("cannot print this as %q: use --format %s or %s", format, strings.Join(f[:last], ", "), f[last])
}

// Options says how to print.
type Options struct {
	// Format is empty for text.
	Format string
	Color  bool
	// Verbose shows how to apply every fix, every skipped rule, and more families.
	Verbose bool
	// Version is the tool's own.
	Version string
	// Families is the most families to list for people: 0 for a default, below 0 for all.
	Families int
	// Tree has Keys print the prefix tree.
	Tree bool
	// FailOn is the least severity that fails a JUnit case: Critical by default, above that for never.
	FailOn diagnose.Severity
}

// How many families are listed by default.
const fewFamilies, manyFamilies, treeRows = 5, 25, 40

func (o Options) families(usual int) int {
	switch {
	case o.Families < 0:
		return math.MaxInt
	case o.Families > 0:
		return o.Families
	case o.Verbose:
		return max(usual, manyFamilies)
	}
	return usual
}

// Check prints a diagnosis in one of CheckFormats.
func Check(w io.Writer, r *diagnose.Report, o Options) error {
	if err := CheckFormats.Accept(o.Format); err != nil {
		return err
	}
	switch o.Format {
	case "json":
		return jsonreport.Check(w, r, o.Version)
	case "markdown":
		return markdown.Write(w, r, o.families(manyFamilies/2), o.Verbose)
	case "html":
		return htmlreport.Write(w, r, o.families(math.MaxInt), o.Verbose, o.Version)
	case "junit":
		return junit.Write(w, r, cmp.Or(o.FailOn, diagnose.Critical))
	case "prometheus":
		return metrics.Write(w, r, o.Version)
	}
	return o.text(w, fewFamilies, func(p *terminal.Page) { p.Check(r) })
}

// Keys prints the families, biggest keys and distributions, or the prefix tree, in one of KeysFormats.
func Keys(w io.Writer, r *diagnose.Report, o Options) error {
	if err := KeysFormats.Accept(o.Format); err != nil {
		return err
	}
	opened := r.Evidence.Keyspace != nil && len(r.Evidence.Keyspace.Inside) > 0
	switch {
	case opened && o.Format == "json":
		return jsonreport.Inside(w, r, o.Version)
	case opened:
		return o.text(w, manyFamilies, func(p *terminal.Page) { p.Inside(r) })
	case o.Format == "pprof":
		return pprof.Write(w, r)
	case o.Format == "json" && o.Tree:
		return jsonreport.Tree(w, r, o.Version)
	case o.Format == "json":
		return jsonreport.Keys(w, r, o.Version)
	case o.Tree:
		return o.text(w, treeRows, func(p *terminal.Page) { p.Tree(r) })
	}
	return o.text(w, manyFamilies, func(p *terminal.Page) { p.Keys(r) })
}

// Simulation prints what-if runs in one of PlainFormats.
func Simulation(w io.Writer, s *diagnose.Simulation, o Options) error {
	if o.Format == "json" {
		return jsonreport.Simulation(w, s, o.Version)
	}
	return o.text(w, 0, func(p *terminal.Page) { p.Simulation(s) })
}

// Diff prints what changed in one of DiffFormats.
func Diff(w io.Writer, d *diff.Result, o Options) error {
	if err := DiffFormats.Accept(o.Format); err != nil {
		return err
	}
	switch o.Format {
	case "json":
		return jsonreport.Diff(w, d, o.Version)
	case "markdown":
		return markdown.Diff(w, d, o.families(manyFamilies))
	case "html":
		return htmlreport.Diff(w, d, o.families(math.MaxInt), o.Version)
	}
	return o.text(w, manyFamilies, func(p *terminal.Page) { p.Diff(d) })
}

// Rule prints a rule's manual page in one of PlainFormats.
func Rule(w io.Writer, rule *diagnose.Rule, o Options) error {
	if o.Format == "json" {
		return jsonreport.Rules(w, []*diagnose.Rule{rule}, o.Version)
	}
	return o.text(w, 0, func(p *terminal.Page) { p.Rule(rule) })
}

// Rules lists the rules in one of PlainFormats.
func Rules(w io.Writer, rules []*diagnose.Rule, o Options) error {
	if o.Format == "json" {
		return jsonreport.Rules(w, rules, o.Version)
	}
	return o.text(w, 0, func(p *terminal.Page) { p.Rules(rules) })
}

// text is the last resort of every command, so it refuses the formats that nothing else took.
func (o Options) text(w io.Writer, usualFamilies int, show func(*terminal.Page)) error {
	if err := PlainFormats.Accept(o.Format); err != nil {
		return err
	}
	page := &terminal.Page{Out: bufio.NewWriter(w), Color: o.Color, Verbose: o.Verbose, Families: o.families(usualFamilies)}
	show(page)
	return page.Out.Flush()
}
