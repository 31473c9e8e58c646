package cli

import (
	"os"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

var urlCredentials = regexp.MustCompile(`://.*@`)

// Message makes an error fit to print. It covers those that quote a misplaced argument, such as a URL given to --port.
func Message(err error) string {
	message := err.Error()
	for _, argument := range os.Args[1:] {
		if at := strings.LastIndex(argument, "@"); at > 0 && strings.Contains(argument[:at], ":") {
			message = urlCredentials.ReplaceAllString(strings.ReplaceAll(message, argument[:at], "***"), "://***@")
		}
	}
	return view.Printable(message)
}

// Version is the one that the release build set, or else what the Go toolchain recorded: a tag, or a commit's pseudo-version.
func Version(set string) string {
	if build, ok := debug.ReadBuildInfo(); ok && set == "" {
		return build.Main.Version
	}
	return set
}
