package apply

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/plan"
)

func fixture(f *testing.F, name string) []byte {
	content, err := os.ReadFile("../../cmd/rmemfix/testdata/" + name)
	if err != nil {
		f.Fatal(err)
	}
	return content
}

func FuzzAPlanThatIsReadIsWrittenTheSame(f *testing.F) {
	f.Add(fixture(f, "version1.json"))
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := plan.Read(bytes.NewReader(text))
		var written bytes.Buffer
		if err != nil || p.Write(&written) != nil {
			return
		}
		if again, err := plan.Read(&written); err != nil || !again.SameWork(p) || len(tasksOf(again)) != len(tasksOf(p)) {
			t.Errorf("it reads back as %+v, %v", again, err)
		}
	})
}

// The record is framed here, since its CRC would stop any that was made up.
func FuzzAJournalKeepsWhatPrecedesAnyRecord(f *testing.F) {
	whole := fixture(f, "version1.journal")
	f.Add(byte(entriesRecord), (&batch{Entries: []entry{{Key: "k", Form: dumped, Data: []string{"string", "v"}}}}).encode())
	f.Add(byte(doneRecord), []byte(`{"step":1,"marks":[]}`))
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		content := append(bytes.Clone(whole), frame(recordKind(kind), body)...)
		var j journal
		if err := j.load(bytes.NewReader(content), int64(len(content))); err == nil && j.size < int64(len(whole)) {
			t.Errorf("only %d bytes of %d were read", j.size, len(whole))
		}
		if b, err := decodeBatch(body); err == nil {
			if again, err := decodeBatch(b.encode()); err != nil || !reflect.DeepEqual(again, b) {
				t.Errorf("%+v reads back as %+v, %v", b, again, err)
			}
		}
	})
}
