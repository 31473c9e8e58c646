package main

import (
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func TestTheLinesPrintedAfterApplyRun(t *testing.T) {
	s, u := redistest.Start(t), newUser(t)
	fill(s, 50, "page:%d")
	u.saves(planFor(t, s, remove))
	s.Do("ACL", "SETUSER", "admin", "on", ">hunter2", "~*", "+@all")
	output := u.sees("Done", exitDone, "apply", "fix.json", "redis://admin:hunter2@"+s.Addr, "--journal", "elsewhere", "--yes")
	if strings.Contains(output, "hunter2") || !strings.Contains(output, "--user admin --journal elsewhere --askpass") {
		t.Fatal(output)
	}
	u.env, u.stdin = append(u.env, "REDISCLI_AUTH=hunter2"), "y\n"
	printed := strings.Split(output, " rmemfix ")
	for i, phrase := range []string{"Predicted", "Put back 50 keys"} {
		line, _, _ := strings.Cut(printed[i+1], "\n")
		u.sees(phrase, exitDone, strings.Fields(line)...)
	}
}
