package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestPrintedCommandsRepeatAHistoryThatHoldsNoSecret(t *testing.T) {
	for given, want := range map[string]string{
		"--history http://prom:9090 --history-label job=a --history-range 2d": "--history=http://prom:9090 --history-label=job=a --history-range=2d",
		"--history http://me:secret@prom:9090":                                "",
		"--history http://prom:9090/?key=secret":                              "",
		"--history http://prom:9090 --history-token secret":                   "",
		"--history http://prom:9090 --history-header Authorization:secret":    "",
	} {
		flags := pflag.NewFlagSet("check", pflag.ContinueOnError)
		new(historyFlags).register(flags)
		if err := flags.Parse(strings.Fields(given)); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(repeatedFlags(flags), " "); got != want {
			t.Errorf("%s is repeated as %q", given, got)
		}
	}
}
