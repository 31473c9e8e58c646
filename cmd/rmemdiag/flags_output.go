package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/cmd/internal/cli"
	"github.com/rmemdiag/rmemdiag/internal/atomicfile"
	"github.com/rmemdiag/rmemdiag/internal/render"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// outputFlags say where results go, and in what form.
type outputFlags struct {
	path, format string
	style        rmemdiag.Style
}

func (o *outputFlags) register(cmd *cobra.Command, formats ...string) {
	cmd.Flags().StringVar(&o.format, "format", "", "output `format`: "+strings.Join(formats, ", ")+" (default "+formats[0]+", or by the --output extension)")
	cmd.Flags().StringVarP(&o.path, "output", "o", "", "write to this `file`, atomically")
	cmd.Flags().BoolVarP(&o.style.Verbose, "verbose", "v", false, "show more: every fix's commands, and more families")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

func (o *outputFlags) toFile() bool { return o.path != "" && o.path != "-" }

// prepare settles the format, and finds a mistake in the flags before a server is asked anything.
func (o *outputFlags) prepare(formats render.Formats) (err error) {
	if o.format = strings.ToLower(o.format); o.format == "" {
		if o.format, err = formatOfPath(o.path, formats); err != nil {
			return err
		}
	}
	o.style.Version = toolVersion()
	o.style.Color = !o.toFile() && cli.IsTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""
	if err := formats.Accept(o.format); err != nil {
		return err
	}
	return o.checkPath()
}

func (o *outputFlags) checkPath() error {
	if !o.toFile() {
		return nil
	}
	if folder, err := os.Stat(filepath.Dir(o.path)); err != nil || !folder.IsDir() {
		return fmt.Errorf("cannot write %s: create its directory first", o.path)
	}
	return nil
}

func (o *outputFlags) write(print func(io.Writer) error) error {
	if o.toFile() {
		return atomicfile.Write(o.path, print)
	}
	buffered := bufio.NewWriter(os.Stdout)
	return cmp.Or(print(buffered), buffered.Flush())
}

// deliver prints the result of a call, and returns the call's error. What is only incomplete is
// still worth having.
func deliver[R rmemdiag.Result](o *outputFlags, result R, callErr error) error {
	if callErr != nil && !errors.Is(callErr, rmemdiag.ErrIncomplete) {
		return callErr
	}
	return cmp.Or(o.write(func(w io.Writer) error { return rmemdiag.Write(w, result, o.format, rmemdiag.WithStyle(o.style)) }), callErr)
}

func printNotes(notes []string) {
	for _, note := range notes {
		fmt.Fprintln(os.Stderr, "note:", view.Printable(note))
	}
}
