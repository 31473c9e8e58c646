// Package junit writes a diagnosis as JUnit XML: a suite for each server, a test case for each rule.
package junit

import (
	"bufio"
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/terminal"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type counts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type suites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	counts
	Suites []suite `xml:"testsuite"`
}

type suite struct {
	Name string `xml:"name,attr"`
	counts
	Skipped int        `xml:"skipped,attr"`
	Seconds float64    `xml:"time,attr"`
	Cases   []testCase `xml:"testcase"`
	Output  string     `xml:"system-out"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Failure *outcome `xml:"failure"`
	Skipped *outcome `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

type outcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Detail  string `xml:",chardata"`
}

// Write writes the report. A rule fails when a finding of it reaches failOn; a lesser finding is the
// output of a case that passes, so that the file agrees with the exit code.
func Write(w io.Writer, report *diagnose.Report, failOn diagnose.Severity) error {
	all := suites{Name: "rmemdiag"}
	for _, r := range view.Servers(report) {
		s := newSuite(r, failOn)
		all.Suites, all.Tests, all.Failures = append(all.Suites, s), all.Tests+s.Tests, all.Failures+s.Failures
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	return err
}

func newSuite(r *diagnose.Report, failOn diagnose.Severity) suite {
	s := suite{Name: view.Printable(r.Evidence.Source.Name), Seconds: r.Evidence.Footprint.Seconds}
	s.Output = view.Lines(slices.Concat([]string{view.State(r)}, view.OwnerLines(r), view.Footer(r, true)))
	findings := view.Findings(r)
	for _, rule := range view.RuleIDs(r) {
		c := testCase{Name: view.Printable(rule), Class: "rmemdiag." + s.Name}
		own := slices.DeleteFunc(slices.Clone(findings), func(f view.Finding) bool { return f.Rule != rule })
		switch reason := whyNotPassed(r, rule); {
		case len(own) > 0 && own[0].Severity >= failOn:
			c.Failure = &outcome{view.Printable(own[0].Title), own[0].Severity.String(), describe(own)}
			s.Failures++
		case len(own) > 0:
			c.Output = describe(own)
		case reason != "":
			c.Skipped = &outcome{Message: view.Printable(reason)}
			s.Skipped++
		}
		s.Cases = append(s.Cases, c)
	}
	s.Tests = len(s.Cases)
	return s
}

// whyNotPassed says why a rule without findings does not count as passed, if it does not.
func whyNotPassed(r *diagnose.Report, rule string) string {
	for _, f := range r.Findings {
		if slices.Contains(f.Symptoms, rule) {
			return "reported as a symptom of " + f.Rule
		}
	}
	for _, waived := range r.Waived {
		if waived.Finding.Rule == rule {
			return view.WaivedNote(waived)
		}
	}
	for _, skipped := range r.Skipped {
		if skipped.Rule == rule {
			return skipped.Reason
		}
	}
	return ""
}

func describe(findings []view.Finding) string {
	var text strings.Builder
	page := terminal.Page{Out: bufio.NewWriter(&text)}
	page.Findings(findings)
	page.Remedies(findings)
	_ = page.Out.Flush() // a strings.Builder does not fail
	return strings.TrimSpace(text.String())
}
