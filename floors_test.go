package rmemdiag

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rmemdiag/rmemdiag"

// floors is the table in docs/architecture.md. A folder's floor holds for those below it.
var floors = map[string]int{
	"cmd": 5, "tools": 5,
	".":               4,
	"internal/source": 3, "internal/render": 3, "internal/apply": 3, "internal/config": 3, "internal/diff": 3,
	"rules": 2, "internal/plan": 2, "embeddedsim": 2,
	"diagnose":       1,
	"internal/redis": 0, "internal/release": 0, "rdbscan": 0, "internal/units": 0, "internal/shell": 0, "internal/compressed": 0, "internal/atomicfile": 0,
}

// besides lists the imports between two parts of one floor. Floor 0 needs no leave.
var besides = map[string][]string{
	"internal/render": {"internal/diff", "internal/source"},
	"internal/config": {"internal/source"},
	"internal/apply":  {"internal/source"},
	"rules":           {"internal/plan"},
}

// partOf returns the folder in floors that holds the package, or "".
func partOf(pkg string) string {
	for part := range floors {
		if pkg == part || strings.HasPrefix(pkg, part+"/") {
			return part
		}
	}
	return ""
}

// eachSourceFile visits the files of the product, which leaves out tests and the packages that serve them.
func eachSourceFile(t *testing.T, visit func(path, pkg string)) {
	t.Helper()
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (strings.HasSuffix(path, "test") || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			visit(filepath.ToSlash(path), filepath.ToSlash(filepath.Dir(path)))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestRmemdiagCannotLinkTheCodeThatWrites(t *testing.T) {
	for program, writes := range map[string]bool{".": false, "./cmd/rmemdiag": false, "./cmd/rmemfix": true} {
		linked, err := exec.Command("go", "list", "-deps", program).Output()
		if err != nil {
			t.Fatal(err)
		}
		if links := strings.Contains(string(linked), module+"/internal/apply"); links != writes {
			t.Errorf("%s links internal/apply: %t", program, links)
		}
	}
	// Without that package, a command can reach a server only through the guarded connection.
	eachSourceFile(t, func(path, pkg string) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if ownClient.Match(text) && pkg != "internal/apply" && pkg != "internal/redis/conn" && partOf(pkg) != "tools" {
			t.Errorf("%s makes a connection that has no guard", path)
		}
	})
}

var ownClient = regexp.MustCompile(`redis\.New\w*(Client|Ring)\(|\.ClientOptions\(`)

func TestPackagesImportOnlyFromBelow(t *testing.T) {
	eachSourceFile(t, func(path, pkg string) {
		own := partOf(pkg)
		if own == "" {
			t.Errorf("%s is on no floor; add it here and to docs/architecture.md", pkg)
			return
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			rest, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			part := partOf(filepath.ToSlash(filepath.Clean("." + rest)))
			switch {
			case !ours || part == own:
			case part == "":
				t.Errorf("%s imports %s, which is on no floor", path, spec.Path.Value)
			case part == "internal/apply" && !strings.HasPrefix(pkg, "cmd/rmemfix"):
				t.Errorf("%s imports the code that writes to servers, which only cmd/rmemfix may", path)
			case own == "rdbscan":
				t.Errorf("%s imports %s, but rdbscan stands alone", path, spec.Path.Value)
			case floors[part] > floors[own], floors[part] == floors[own] && floors[own] > 0 && !slices.Contains(besides[own], part):
				t.Errorf("%s, on floor %d, imports %s, on floor %d", path, floors[own], spec.Path.Value, floors[part])
			}
		}
	})
}
