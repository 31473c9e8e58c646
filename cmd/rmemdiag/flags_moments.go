package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rmemdiag/rmemdiag/internal/source/recording"
)

// momentFlags hand each --at to the next recording that is opened.
type momentFlags struct {
	at []string
	// recordings are those among the arguments.
	recordings []string
}

func (m *momentFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&m.at, "at", nil, "read a recording as of this `time`: 03:12, 2026-03-01T03:12:40Z, -10m; give it twice for OLD and NEW")
	cmd.PreRunE = m.prepare
}

func (m *momentFlags) prepare(cmd *cobra.Command, args []string) error {
	m.recordings = slices.DeleteFunc(slices.Clone(args), func(name string) bool { return !recording.MayBe(name) })
	moments := min(len(m.recordings), 1)
	if baseline := cmd.Flags().Lookup("baseline"); baseline != nil && slices.Contains(m.recordings, baseline.Value.String()) {
		moments = 2
	}
	if cmd.Name() == "diff" || cmd.Name() == "simulate" {
		args = bothEnds(cmd, args)
		if moments = len(m.recordings); moments > 0 && len(args) == 2 && args[0] == args[1] {
			if moments = 2; len(m.at) == 0 {
				m.at = []string{recording.Start}
			}
		}
	}
	switch {
	case slices.Contains(m.at, ""):
		return errors.New("--at needs a time, like 03:12")
	case len(m.at) > 0 && moments == 0:
		return errors.New("--at needs a recording, which rmemdiag watch makes; any other SOURCE is of one moment")
	case len(m.at) > moments:
		return errors.New("--at is given too often: once is enough, or twice for an earlier and a later SOURCE")
	}
	return nil
}

// bothEnds lets one recording stand for both sides of a diff.
func bothEnds(cmd *cobra.Command, args []string) []string {
	if cmd.Name() == "diff" && len(args) == 1 && args[0] != "-" && recording.MayBe(args[0]) {
		return []string{args[0], args[0]}
	}
	return args
}

// next returns the time at which to read these sources, or "".
func (m *momentFlags) next(names []string) (at string) {
	if len(m.at) > 0 && slices.ContainsFunc(names, func(name string) bool { return slices.Contains(m.recordings, name) }) {
		at, m.at = m.at[0], m.at[1:]
	}
	return at
}
