package recording

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/snapshot"
	"github.com/rmemdiag/rmemdiag/rules"
)

// The fixture is 16 s of Redis 7.2.11, in which a subscriber's buffer evicts 13,293 of 30,000 keys.
// Every later release must read it, so it is never edited.
const fixture, fixtureSum = "testdata/version-1.rec", "818d8b82a84605db52d6d1c358afbcd2eb1fa782a4902e91acbef5746d6fcc9f"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixtureBytes(t testing.TB) []byte {
	data, err := os.ReadFile(fixture)
	must(t, err)
	return data
}

func examineBytes(data []byte, at string) (source.Reading, error) {
	return Format.Examine(context.Background(), "standard input", bytes.NewReader(data), source.Request{At: at})
}

func examineFile(path, at string) (source.Reading, error) {
	return source.NewFile(path, []source.Format{Format}).Examine(context.Background(), source.Request{At: at})
}

func saved(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "night.rec")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func eventsOf(series diagnose.Series, kind diagnose.EventKind) []diagnose.Event {
	return slices.DeleteFunc(series.Events(), func(e diagnose.Event) bool { return e.Kind != kind })
}

func TestVersion1StillOpens(t *testing.T) {
	data := fixtureBytes(t)
	if fmt.Sprintf("%x", sha256.Sum256(data)) != fixtureSum {
		t.Fatal("the fixture has been changed")
	}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = zip.Write(data)
	must(t, zip.Close())
	for _, path := range []string{fixture, saved(t, packed.Bytes())} {
		whole, err := examineFile(path, "")
		must(t, err)
		e := whole.Nodes[0]
		swelled := eventsOf(e.Readings, diagnose.EventClientBuffers)
		if e.Keyspace.Family("cache:*").Keys.Value != 16707 || e.Counters.Evicted.Value != 13293 || len(swelled) != 1 || swelled[0].Client.Name != "feed-reader" {
			t.Errorf("%s ends with %+v, after %+v", path, e.Counters, swelled)
		}
		start, err := examineFile(path, "2026-12-29 10:56:37 UTC")
		must(t, err)
		if e := start.Nodes[0]; e.Keyspace.Keys.Value != 30000 || len(e.Readings) != 3 || !MayBe(path) {
			t.Errorf("%s begins with %d keys in %d readings", path, e.Keyspace.Keys.Value, len(e.Readings))
		}
	}
}

func TestAFileCutAnywhereKeepsWhatCameBefore(t *testing.T) {
	data, most := fixtureBytes(t), 0
	for size := len(firstLine); size < len(data); size += 193 {
		reading, err := examineBytes(data[:size], "")
		if err != nil {
			if most > 0 || !strings.Contains(err.Error(), "no reading yet") {
				t.Fatalf("cut at %d: %v", size, err)
			}
			continue
		}
		e := reading.Nodes[0]
		if len(e.Readings) < most || strings.Contains(strings.Join(e.Notes, " "), "damaged") {
			t.Fatalf("cut at %d: %d readings after %d, with the notes %q", size, len(e.Readings), most, e.Notes)
		}
		most = len(e.Readings)
	}
	if most < 16 {
		t.Errorf("at most %d readings were read", most)
	}
}

func TestDamageCostsOnlyTheRecordsThatItHits(t *testing.T) {
	whole, err := examineBytes(fixtureBytes(t), "")
	must(t, err)
	for offset := 5000; offset < 35000; offset += 1009 {
		data := fixtureBytes(t)
		clear(data[offset : offset+40])
		reading, err := examineBytes(data, "")
		must(t, err)
		if e := reading.Nodes[0]; len(e.Readings) < len(whole.Nodes[0].Readings)-2 || !strings.Contains(strings.Join(e.Notes, " "), "damaged") {
			t.Errorf("damage at %d leaves %d readings, with the notes %q", offset, len(e.Readings), e.Notes)
		}
	}
}

func TestFilesThatCannotBeReadSayWhy(t *testing.T) {
	data := fixtureBytes(t)
	for want, content := range map[string][]byte{
		"upgrade rmemdiag":  bytes.Replace(data, []byte("recording 1"), []byte("recording 2"), 1),
		"line ends":         bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")),
		"no format version": []byte(title + "x"),
		"no reading in it":  []byte(firstLine + strings.Repeat("text", 100)),
	} {
		if _, err := examineBytes(content, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzExamine(f *testing.F) {
	f.Add(fixtureBytes(f)[:6000], "+1s")
	f.Add([]byte(firstLine+marker), "03:12")
	f.Fuzz(func(t *testing.T, data []byte, at string) {
		if reading, err := examineBytes(data, at); err == nil && len(reading.Nodes) == 0 {
			t.Error("neither evidence nor an error")
		}
	})
}

// Checksums keep FuzzExamine from the bodies of records, so this one seals what it changes.
func FuzzBodies(f *testing.F) {
	var records [][]byte
	var heads []head
	data := fixtureBytes(f)
	_, err := contents{bytes.NewReader(data), int64(len(data))}.scan(f.Context(), func(h head, record []byte) error {
		text, err := unpacker().DecodeAll(record[headBytes:], nil)
		if !slices.ContainsFunc(heads, func(seen head) bool { return seen.kind == h.kind }) {
			f.Add(uint8(len(records)), byte(h.kind), text)
		}
		records, heads = append(records, slices.Clone(record)), append(heads, h)
		return err
	})
	must(f, err)
	f.Add(uint8(0), byte(kindRoster), []byte("{}"))
	f.Add(uint8(len(records)-1), byte(kindLook), []byte("null"))
	f.Fuzz(func(t *testing.T, index uint8, of byte, text []byte) {
		i, changed := int(index)%len(records), slices.Clone(records)
		h := heads[i]
		h.kind = kind(of)
		changed[i] = seal(h, packer().EncodeAll(text, make([]byte, headBytes)))
		for _, at := range []string{"", Start} {
			if reading, err := examineBytes(append([]byte(firstLine), slices.Concat(changed...)...), at); err == nil {
				diagnose.Run(rules.All(rules.Config{}), diagnose.Options{}, reading.Nodes...)
			}
		}
	})
}

func TestMoments(t *testing.T) {
	at := func(text string) time.Time {
		parsed, err := time.Parse(time.DateTime, "2026-03-"+text)
		must(t, err)
		return parsed
	}
	night, berlin := period{at("01 21:00:30"), at("02 07:00:00")}, time.FixedZone("", 3600)
	for text, want := range map[string]string{
		"03:12": "02 02:12:00", "3:12:40": "02 02:12:40", "23:30": "01 22:30:00", "22:00": "01 21:00:30", " 03:12  utc ": "02 03:12:00", "03:12+03:00": "02 00:12:00",
		"2026-03-02 03:12": "02 02:12:00", "2026-03-02T03:12:40Z": "02 03:12:40", "2026-03-02T03:12:40.5+01:00": "02 02:12:40", "2026-03-02 03:12 UTC": "02 03:12:00",
		"Mar 2 03:12:40 UTC": "02 03:12:40", "1772421160": "02 03:12:40", "1772421160000": "02 03:12:40",
		"start": "01 21:00:30", "END": "02 07:00:00", "+90s": "01 21:02:00", "-1h": "02 06:00:00",
	} {
		if got, err := night.moment(text, berlin); err != nil || !got.Truncate(time.Second).Equal(at(want)) {
			t.Errorf("%q is %s (%v), want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{"12:00": "recording runs from", "-11h": "recording runs from", "2026-03-03 03:12": "recording runs from", "noon": "not a time", " ": "not a time", "25:00": "not a time", "10m": "not a time", "+": "not a time"} {
		if _, err := night.moment(text, berlin); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestARedactedCopyHoldsNoName(t *testing.T) {
	t.Setenv("RMEMDIAG_REDACT_SECRET", "a secret that is long enough")
	names, err := snapshot.NewRedactor()
	must(t, err)
	var hidden, again bytes.Buffer
	must(t, Redact(t.Context(), &hidden, fixture, names))
	text := func(data []byte) (all []byte) {
		_, err := contents{bytes.NewReader(data), int64(len(data))}.scan(t.Context(), func(_ head, record []byte) (err error) {
			all, err = unpacker().DecodeAll(record[headBytes:], all)
			return err
		})
		must(t, err)
		return all
	}
	plain, err := examineFile(fixture, "")
	must(t, err)
	for _, name := range []string{"feed-reader", "cache:", "127.0.0.1", plain.Nodes[0].Process.RunID.Value} {
		if !bytes.Contains(text(fixtureBytes(t)), []byte(name)) || bytes.Contains(text(hidden.Bytes()), []byte(name)) {
			t.Errorf("%q is in the copy, or was not in the original", name)
		}
	}
	reading, err := examineBytes(hidden.Bytes(), "")
	must(t, err)
	if got, want := reading.Nodes[0].Readings.Events(), plain.Nodes[0].Readings.Events(); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the copy has the events %v, and the original %v", got, want)
	}
	must(t, Redact(t.Context(), &again, saved(t, hidden.Bytes()), names))
	if !bytes.Equal(text(again.Bytes()), text(hidden.Bytes())) {
		t.Error("redacting again changes the stand-ins")
	}
}

// A member that is renamed or dropped would be passed over in silence, and read as unknown.
func TestEveryMemberOfVersion1IsStillRead(t *testing.T) {
	data := fixtureBytes(t)
	_, err := contents{bytes.NewReader(data), int64(len(data))}.scan(t.Context(), func(h head, record []byte) error {
		text, err := unpacker().DecodeAll(record[headBytes:], nil)
		must(t, err)
		strict := json.NewDecoder(bytes.NewReader(text))
		strict.DisallowUnknownFields()
		switch h.kind {
		case kindRoster:
			return strict.Decode(new(Roster))
		case kindReading:
			return strict.Decode(new(diagnose.Reading))
		}
		return strict.Decode(new(diagnose.Evidence))
	})
	must(t, err)
}

func TestWhatALaterReleaseAddsIsPassedOver(t *testing.T) {
	whole, err := examineBytes(fixtureBytes(t), "")
	must(t, err)
	readings := whole.Nodes[0].Readings
	at := readings[len(readings)-1].At.Add(time.Second)
	record := func(of kind, text string) []byte {
		return seal(head{kind: of, flags: 1 << 7, at: at}, packer().EncodeAll([]byte(text), make([]byte, headBytes)))
	}
	reading := fmt.Sprintf(`{"at":%q,"used":7,"new":[1]}`, at.Format(time.RFC3339Nano))
	later, err := examineBytes(slices.Concat(fixtureBytes(t), record('X', "not JSON"), record(kindReading, reading)), "")
	must(t, err)
	if e := later.Nodes[0]; e.Readings[len(readings)].Used.Value != 7 || strings.Contains(strings.Join(e.Notes, " "), "damaged") {
		t.Errorf("the notes are %q", e.Notes)
	}
}
