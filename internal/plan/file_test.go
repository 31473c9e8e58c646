package plan

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"
)

// The file has every field and kind of version 1, and is never edited. Some of their names come from other packages.
func TestVersion1KeepsEveryName(t *testing.T) {
	text, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	p, err := Read(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var written bytes.Buffer
	var want, got any
	if p.Write(&written) != nil || json.Unmarshal(text, &want) != nil || json.Unmarshal(written.Bytes(), &got) != nil || !reflect.DeepEqual(want, got) {
		t.Errorf("it is written back as:\n%s", &written)
	}
}
