package render

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/rmemdiag/rmemdiag/internal/redistest"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/diff"
)

var hostileNames = []string{
	`</script></pre></title><img src=x onerror=alert(1)><b a="`,
	`"' onmouseover=alert(1) {{.}} &amp; \`,
	"\x1b[2J\x1b]0;title\a\u009b31m\x00\x7f",
	"\u202egnp.exe\u2066\u200b\u2028",
	"one\r\n\n# INJECTED\n```\n\ttwo",
	"]]><![CDATA[<!--",
	"=cmd|' /C calc'!A0",
	`a*b?[c]\|_d_ **e** ~~f~~`,
	"[link](http://example.com) www.example.com @someone #1 `x` ``y ![i](z) a@example.com $x$ :smile:",
	"1. - + > ---",
	"\xff\xfe\xc3(",
	strings.Repeat("long", 400),
	strings.Repeat("鍵が長い🔑e\u0301", 20),
}

// rewrite applies change to every string and number that can be reached from the result.
func rewrite[T any](result T, change func(reflect.Value)) T {
	seen := map[uintptr]bool{}
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if !v.IsNil() {
				walk(v.Elem())
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					walk(value)
				}
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		default:
			if !seen[v.UnsafeAddr()] {
				seen[v.UnsafeAddr()] = true
				change(v)
			}
		}
	}
	walk(reflect.ValueOf(result))
	return result
}

// poisoned puts the name before every text of the result, as a tampered snapshot could.
func poisoned[T any](result T, name string) T {
	return rewrite(result, func(v reflect.Value) {
		if v.Kind() == reflect.String && v.Type() != reflect.TypeFor[diagnose.SourceKind]() {
			v.SetString(name + v.String())
		}
	})
}

// everything is a report that has every part, and a node that has none.
func everything() *diagnose.Report {
	r := cluster()
	r.Findings = append(r.Findings, findings()[1])
	r.Evidence.Assumed, r.Evidence.Notes = []string{"maxmemory=4gb"}, []string{"A note."}
	return r
}

func wantPrintable(t *testing.T, format, output string) {
	t.Helper()
	if at := strings.IndexFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }); at >= 0 || !utf8.ValidString(output) {
		t.Errorf("%s is not printable UTF-8: %q", format, output[max(at-40, 0):min(at+40, len(output))])
	}
	if strings.Contains(output, "\n# INJECTED") {
		t.Errorf("in %s, a name began a line of its own", format)
	}
}

func wantNarrow(t *testing.T, output string) {
	t.Helper()
	for line := range strings.Lines(output) {
		if width := twwidth.Width(strings.TrimSuffix(line, "\n")); width > 100 && !strings.Contains(line, "-cli ") && !strings.Contains(line, "Look closer: ") {
			t.Errorf("%d columns: %s", width, line)
		}
	}
}

// printEveryWay renders the results in each format, and checks what holds for any content.
func printEveryWay(t *testing.T, r *diagnose.Report, s *diagnose.Simulation, d *diff.Result) {
	t.Helper()
	for _, format := range CheckFormats {
		o := Options{Format: format, Verbose: true}
		outputs := []string{rendered(t, Check, r, o)}
		if slices.Contains(PlainFormats, format) {
			outputs = append(outputs, rendered(t, Keys, r, o), rendered(t, Simulation, s, o), rendered(t, Diff, d, o))
		}
		for _, output := range outputs {
			wantPrintable(t, format, output)
			if format == "text" {
				wantNarrow(t, output)
			} else if format == "json" && !json.Valid([]byte(output)) {
				t.Errorf("not JSON: %s", output)
			}
		}
	}
	scraped(t, r)
}

func TestHostileNamesStayText(t *testing.T) {
	shapes := func(name string) []string {
		r := poisoned(everything(), name)
		return append(xmlShape(t, rendered(t, Check, r, Options{Format: "junit"})), markdownShape(t, rendered(t, Check, r, Options{Format: "markdown", Verbose: true}))...)
	}
	harmless := shapes("x")
	for _, name := range hostileNames {
		printEveryWay(t, poisoned(everything(), name), poisoned(simulation(), name), poisoned(growth(), name))
		if got := shapes(name); !slices.Equal(got, harmless) {
			t.Errorf("%.40q changed the structure of the XML or the Markdown:\n%v\nwant\n%v", name, got, harmless)
		}
	}
}

func TestJSONKeepsNamesExact(t *testing.T) {
	for _, name := range hostileNames {
		type key struct {
			Key    string
			Base64 string `json:"key_base64"`
		}
		got := decoded[struct{ Keyspace struct{ Biggest []key } }](t, rendered(t, Keys, poisoned(incident(), name), asJSON)).Keyspace.Biggest[0]
		if want := name + "queue:mailers"; got.Key != string([]rune(want)) || got.Base64 != base64.StdEncoding.EncodeToString([]byte(want)) {
			t.Errorf("%q became %+v", want, got)
		}
	}
}

func TestCommandsAreNeverWrappedOrCut(t *testing.T) {
	r := incident()
	command := "redis-cli EVAL '" + strings.Repeat("local  鍵 = `x` | ```y``` ", 60) + "' 0"
	r.Findings[0].Fixes[0].Commands = []string{command}
	for _, format := range []string{"text", "markdown"} {
		if got := rendered(t, Check, r, Options{Format: format}); !strings.Contains(got, command+"\n") {
			t.Errorf("%s changed the command:\n%s", format, got)
		}
	}
}

func TestAbsurdFiguresBreakNothing(t *testing.T) {
	redistest.Slow(t)
	random := rand.New(rand.NewPCG(1, 2))
	figures := []int64{0, 1, -1, 1 << 40, math.MaxInt64, math.MinInt64}
	garble := func(v reflect.Value) {
		switch figure := figures[random.IntN(len(figures))]; {
		case random.IntN(3) > 0:
		case v.Kind() == reflect.Int64:
			v.SetInt(figure)
		case v.Kind() == reflect.Float64:
			v.SetFloat(float64(figure))
		case v.Kind() == reflect.Bool:
			v.SetBool(!v.Bool())
		}
	}
	for range 40 {
		printEveryWay(t, rewrite(everything(), garble), rewrite(simulation(), garble), rewrite(growth(), garble))
	}
}

func TestMarkdownProseIsInert(t *testing.T) {
	pieces := strings.Split("a,1,\\,`,``,*,_,~, , ,(,),[,],<b>,.,:,-,+,#,|,@,!,&lt;,www.,http://,=,>", ",")
	shape := func(t testing.TB, text string) []string {
		r := reportOn(bare().Evidence, diagnose.Finding{Title: "x" + text, Evidence: []string{text + "x", text}, Fixes: []diagnose.Fix{{Summary: text + "x", Outcome: "x" + text}}})
		return markdownShape(t, rendered(t, Check, r, Options{Format: "markdown"}))
	}
	harmless := shape(t, "x")
	texts := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8)
	for seed := range 1500 {
		if text := strings.Join(texts.Example(seed), ""); strings.TrimSpace(text) != "" && !slices.Equal(shape(t, text), harmless) {
			t.Fatalf("%q gives\n%v\nwant\n%v", text, shape(t, text), harmless)
		}
	}
}

// xmlShape lists the elements of a document.
func xmlShape(t *testing.T, document string) (shape []string) {
	t.Helper()
	for decoder := xml.NewDecoder(strings.NewReader(document)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return shape
		}
		check(t, err)
		if start, ok := token.(xml.StartElement); ok {
			shape = append(shape, start.Name.Local)
		}
	}
}

// markdownShape lists what a GFM parser finds, apart from text and code spans.
func markdownShape(t testing.TB, document string) (shape []string) {
	t.Helper()
	source := []byte(document)
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	check(t, ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			if strings.ContainsAny(string(node.Segment.Value(source)), "@#`*|") {
				shape = append(shape, "bare "+string(node.Segment.Value(source)))
			}
		default:
			if entering {
				shape = append(shape, node.Kind().String())
			}
		}
		return ast.WalkContinue, nil
	}))
	return shape
}
