package rmemdiag

import (
	"cmp"
	"errors"
	"io"
	"reflect"
	"runtime/debug"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render"
)

// Result is what [Check], [Keys], [Simulate] or [Diff] returns.
type Result interface {
	*diagnose.Report | *KeysReport | *diagnose.Simulation | *DiffReport
}

// Style adjusts what [Write] prints. The zero Style is the command's when it writes to a file.
type Style struct {
	// Color paints text for a terminal.
	Color bool
	// Verbose shows how to apply every fix, every skipped rule, and more families.
	Verbose bool
	// Families is the most families to list for people: 0 for a default, below 0 for all.
	Families int
	// Tree shows the result of [Keys] as a prefix tree.
	Tree bool
	// FailOn is the least severity that fails a JUnit case, as in [Gate].
	FailOn diagnose.Severity
	// Version replaces the version of this module, which reports carry.
	Version string
}

// Write prints a result as "text" or "json". The report of [Check] can also be printed as "markdown",
// "html", "junit" or "prometheus", and that of [Diff] as "markdown" or "html", and that of [Keys] as "pprof".
func Write[R Result](w io.Writer, result R, format string, options ...Option) error {
	if result == nil {
		return errors.New("there is no result to write")
	}
	style := defaults().with(options).style
	how := render.Options{
		Format: format, Color: style.Color, Verbose: style.Verbose, Families: style.Families, Tree: style.Tree, FailOn: style.FailOn,
		Version: cmp.Or(style.Version, moduleVersion()),
	}
	switch result := any(result).(type) {
	case *KeysReport:
		return render.Keys(w, (*diagnose.Report)(result), how)
	case *diagnose.Simulation:
		return render.Simulation(w, result, how)
	case *DiffReport:
		return render.Diff(w, result, how)
	}
	return render.Check(w, any(result).(*diagnose.Report), how)
}

// moduleVersion is what the Go toolchain recorded: a tag, or a commit's pseudo-version.
func moduleVersion() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, module := range build.Deps {
		if module.Path == reflect.TypeFor[Source]().PkgPath() {
			return cmp.Or(module.Replace, module).Version
		}
	}
	return build.Main.Version
}
