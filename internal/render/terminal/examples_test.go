package terminal

import (
	"bufio"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

func TestALongFamilyCutsNoExampleShort(t *testing.T) {
	k, names := &diagnose.Keyspace{}, []string{}
	for _, prefix := range []string{":1:views.decorators.cache.cache_page..GET.en-us.UTC.", "bull:mail:"} {
		f := diagnose.Family{Pattern: prefix + "*"}
		for _, id := range []string{"1", "2"} {
			f.Examples = append(f.Examples, diagnose.Key{Name: diagnose.Name(prefix + strings.Repeat(id, 18))})
		}
		k.Families, names = append(k.Families, f), append(names, string(f.Examples[0].Name))
	}
	var out strings.Builder
	p := Page{Out: bufio.NewWriter(&out)}
	p.examples(view.ExampleKeys(k, len(k.Families)))
	if err := p.Out.Flush(); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if got := out.String(); !strings.Contains(got, name) || strings.Contains(got, "…") {
			t.Errorf("%s is not whole in\n%s", name, got)
		}
	}
}
