package snapshot

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

var secret = []byte("a secret that only tests use")

func redact(t *testing.T, s Snapshot, secret []byte) Snapshot {
	t.Helper()
	hidden, err := Redact(s, secret)
	if err != nil {
		t.Fatal(err)
	}
	return hidden
}

func outline(report *diagnose.Report) (lines []string) {
	for _, f := range report.Findings {
		lines = append(lines, fmt.Sprint(f.Rule, f.Severity, f.Bytes, len(f.Families), len(f.Fixes), f.Symptoms))
	}
	return lines
}

func TestRedactionHidesNamesAndKeepsFindings(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		taken := troubled(t, build)
		original := encode(t, taken)
		hidden := redact(t, taken, secret)
		file := encode(t, hidden)
		for _, name := range []string{"invoices", "acme", "session", "user", "zebra", "mail", "audit", "пароль", "base64", "billing", "127.0.0.1"} {
			if !bytes.Contains(original, []byte(name)) {
				t.Errorf("%q is not in the plain snapshot either", name)
			}
			if at := bytes.Index(bytes.ReplaceAll(file, []byte("lazy-user-del"), nil), []byte(name)); at >= 0 {
				t.Errorf("%q shows near %s", name, file[max(at-60, 0):at+60])
			}
		}
		report := judge(decode(t, file))
		if got, want := outline(report), outline(judge(taken)); !slices.Equal(got, want) || report.Finding("library-leak") == nil {
			t.Errorf("got  %q\nwant %q", got, want)
		}
		for _, f := range hidden.Nodes[0].Keyspace.Families {
			for _, key := range f.Examples {
				if !glob.Match(f.Pattern, key.Name) {
					t.Errorf("%s no longer matches %s", f.Pattern, key.Name)
				}
			}
		}
		if !bytes.Equal(encode(t, taken), original) || !bytes.Equal(encode(t, redact(t, taken, secret)), file) {
			t.Error("redacting changed its input, or gives other stand-ins each time")
		}
	})
}

func TestStandInsGiveNothingToGuessFrom(t *testing.T) {
	mine, guesser := standIns{secret: secret}, standIns{secret: []byte("another secret, of a guesser")}
	for _, name := range []string{"a", "id", "7", "user", "internationalisation"} {
		if hidden := mine.name(name); len(hidden) != wordLength || hidden == guesser.name(name) {
			t.Errorf("%s became %s", name, hidden)
		}
	}
	slot := keyslot.Of("hot")
	k := &diagnose.Keyspace{HashTags: []diagnose.HashTag{{Tag: "hot"}}, Slots: []diagnose.Slot{{Slot: slot}, {Slot: 7}}}
	mine.hideKeyspace(k)
	if k.Slots[0].Slot == slot || k.Slots[0].Slot != keyslot.Of(string(k.HashTags[0].Tag)) || k.Slots[1].Slot == 7 {
		t.Errorf("slots %v for %v", k.Slots, k.HashTags)
	}
}

// fill gives every field a value, and every text its own path.
func fill(v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("TEXT" + strings.ReplaceAll(path, ".Value", "") + ";")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(len(path)))
	case reflect.Float64:
		v.SetFloat(float64(len(path)) + 0.5)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), path)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), path)
	case reflect.Map:
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, path)
		fill(item, path)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, item)
	case reflect.Struct:
		if at, isTime := v.Addr().Interface().(*time.Time); isTime {
			*at = time.Unix(1_800_000_000, 0).UTC()
		}
		for field, inner := range v.Fields() {
			if field.IsExported() {
				fill(inner, path+"."+field.Name)
			}
		}
	}
}

// A new text field fails here until it is either redacted or listed as harmless.
func TestEveryTextIsRedactedOrHarmless(t *testing.T) {
	var s Snapshot
	fill(reflect.ValueOf(&s).Elem(), "")
	s.Nodes[0].Source.Redaction = ""
	harmless := []string{
		".Kind", ".Server", ".Version", ".Service", ".Allocator", ".Role", ".SaveStatus", ".RewriteStatus", ".Assumed", ".Partial", ".Type", ".Encoding",
		".Flags", ".LastCommand", ".Commands.Name", ".SlowLog.Name", ".Policy", ".MaxMemoryClients", ".OutputBufferLimit", ".Save", ".KeyspaceEvents", ".Link.Wrapping", ".Inside.Limits",
	}
	for _, rest := range strings.Split(string(encode(t, redact(t, s, secret))), "TEXT")[1:] {
		path, _, _ := strings.Cut(rest, ";")
		if !slices.ContainsFunc(harmless, func(suffix string) bool { return strings.HasSuffix(path, suffix) }) {
			t.Errorf("%s is not redacted", path)
		}
	}
}

func TestSecret(t *testing.T) {
	get := func() string {
		secret, err := Secret()
		return fmt.Sprint(string(secret), err)
	}
	moveTo := func(folder string) {
		for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
			t.Setenv(variable, folder)
		}
	}
	t.Setenv(secretVariable, "")
	moveTo(t.TempDir())
	first := get()
	if again := get(); again != first {
		t.Error("the secret was not kept")
	}
	moveTo(os.DevNull)
	if other, again := get(), get(); other == first || again == other || !strings.HasSuffix(other, "<nil>") {
		t.Errorf("with nowhere to keep it: %s, then %s", other, again)
	}
	t.Setenv(secretVariable, string(secret))
	if got := get(); got != string(secret)+"<nil>" {
		t.Errorf("from the environment: %s", got)
	}
	t.Setenv(secretVariable, "short")
	if got := get(); !strings.Contains(got, "at least 20") {
		t.Errorf("a short secret: %s", got)
	}
}

func TestRedactionCoversPastedKeysAndModuleFields(t *testing.T) {
	e := &diagnose.Evidence{
		KeySummary:  &diagnose.KeySummary{Largest: []diagnose.NamedKey{{Name: "invoices:acme", Type: "list"}}},
		OtherMemory: []diagnose.Row{{Name: "index_invoices_bytes", Bytes: 1 << 30}},
	}
	if file := encode(t, redact(t, Snapshot{Nodes: []*diagnose.Evidence{e}}, secret)); bytes.Contains(file, []byte("invoices")) || !bytes.Contains(file, []byte("1073741824")) {
		t.Errorf("%s", file)
	}
}
