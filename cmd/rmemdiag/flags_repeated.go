package main

import (
	"os"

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
	return words
}
