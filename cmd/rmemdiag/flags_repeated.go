package main

import (
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// repeatedFlags returns the flags given that a printed command needs too, and that the library knows
// only by their effect.
func repeatedFlags(flags *pflag.FlagSet) (words []string) {
	flags.Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch flag.Name {
		case "config", "password-file":
			// A pipe cannot be read twice.
			if file, err := os.Stat(value); err == nil && file.Mode().IsRegular() {
				words = append(words, "--"+flag.Name, value)
			}
		}
	})
	return append(words, repeatedHistory(flags)...)
}

// repeatedHistory returns the --history flags, each as one word. It returns none if the history cannot
// be read again, or not without printing what may be a secret.
func repeatedHistory(flags *pflag.FlagSet) (words []string) {
	names, err := flags.GetStringArray("history")
	if err != nil || flags.Changed("history-token") || flags.Changed("history-header") {
		return nil
	}
	for _, name := range names {
		file, err := os.Stat(name)
		if err == nil && !file.Mode().IsRegular() || err != nil && strings.ContainsAny(name, "@?") {
			return nil
		}
	}
	flags.Visit(func(flag *pflag.Flag) {
		if !strings.HasPrefix(flag.Name, "history") {
			return
		}
		values := []string{flag.Value.String()}
		if list, is := flag.Value.(pflag.SliceValue); is {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	return words
}
