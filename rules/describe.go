package rules

import (
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/rules/internal/services"
)

// Describe puts changes to the report's server into words, as a rule would. It leaves out those that
// the server cannot take, and does not judge them.
func Describe(report *diagnose.Report, config Config, changes []diagnose.Change) diagnose.Fix {
	return newPass(&diagnose.Pass{Evidence: report.Evidence, Ledger: report.Ledger, Roles: report.Roles}, &config).fix.Of(changes...)
}

// WayToSet returns the commands or steps by which a hosted service takes a setting. It returns nothing
// where CONFIG SET does.
func WayToSet(source diagnose.Source, name, value string) []string {
	if !services.OwnWay(source) {
		return nil
	}
	way, possible := services.WayToSet(source, name, value)
	switch {
	case !possible:
		return []string{"This service has no way to change " + name + "."}
	case slices.ContainsFunc(way.Commands, func(line string) bool { return strings.HasPrefix(line, "redis-cli ") }):
		return nil
	}
	return slices.Concat(way.Commands, way.Advice)
}
