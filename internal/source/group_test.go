package source

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

func groupOf(t *testing.T, examine func(ctx context.Context, name string) error, names ...string) (g Group) {
	format := Format{Examine: func(ctx context.Context, path string, _ io.Reader, _ Request) (Reading, error) {
		name := filepath.Base(path)
		return Reading{Nodes: []*diagnose.Evidence{{Source: diagnose.Source{Name: name}}}}, examine(ctx, name)
	}}
	for _, name := range names {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
		g = append(g, NewFile(path, []Format{format}))
	}
	return g
}

func TestFilesAreReadTogetherAndKeepTheirOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	var begun sync.WaitGroup
	begun.Add(3)
	var latest Progress
	reading, err := groupOf(t, func(context.Context, string) error {
		begun.Done()
		begun.Wait()
		return nil
	}, "c", "aa", "bbb").Examine(t.Context(), Request{Progress: func(p Progress) { latest = p }})
	var names []string
	for _, node := range reading.Nodes {
		names = append(names, node.Source.Name)
	}
	if want := (Progress{"Reading 3 of 3 files", 6, 6, true}); err != nil || strings.Join(names, " ") != "c aa bbb" || latest != want {
		t.Errorf("got %v and %+v: %v", names, latest, err)
	}
}

func TestFirstFilesFailureIsGivenAndStopsTheLaterOnes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	secondFailed := make(chan struct{})
	_, err := groupOf(t, func(ctx context.Context, name string) error {
		switch name {
		case "first":
			<-secondFailed
		case "second":
			close(secondFailed)
		default:
			<-ctx.Done()
		}
		return errors.New(name)
	}, "first", "second", "third").Examine(t.Context(), Request{})
	if err == nil || err.Error() != "first" {
		t.Errorf("got %v", err)
	}
}
