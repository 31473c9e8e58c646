package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// closerLooks returns the command that ends each finding, by rule.
func (u *user) closerLooks(args ...string) map[string]string {
	u.Helper()
	looks := map[string]string{}
	for _, f := range decode[struct {
		Findings []struct {
			Rule   string
			Closer string `json:"look_closer"`
		}
	}](u, append([]string{"check", "--fail-on", "never", "--no-simulate", "--observe", "0"}, args...)...).Findings {
		if looks[f.Rule] = f.Closer; f.Closer == "" || strings.Contains(f.Closer, closerPassword) {
			u.Errorf("%s ends with %q", f.Rule, f.Closer)
		}
	}
	return looks
}

// types gives a line to an interactive shell, in which rmemdiag is the program under test.
func (u *user) types(shell, line string, env ...string) string {
	u.Helper()
	bin := u.TempDir()
	if err := os.Symlink(u.command().Path, filepath.Join(bin, "rmemdiag")); err != nil {
		u.Fatal(err)
	}
	flags := map[string]string{"bash": "--norc", "zsh": "-f"}
	cmd := exec.CommandContext(u.Context(), redistest.NeedTool(u.T, shell), flags[shell], "-i", "-c", line)
	cmd.Dir, cmd.Env = u.dir, append(append([]string{"PATH=" + bin}, u.env...), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("%s in %s: %v\n%s", line, shell, err, output)
	}
	return string(output)
}

const closerPassword = "hunter2secret"

func TestCloserLookRunsAsPrinted(t *testing.T) {
	redistest.Slow(t)
	u, server := newUser(t), redistest.Start(t)
	setStrings(server, 6000, "it's $(odd)!:%d:html", 2000)
	server.Do("CONFIG", "SET", "maxmemory", "12mb")
	server.Do("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	dump := filepath.Join(u.dir, "my dump.rdb")
	if err := os.Rename(server.Save(), dump); err != nil {
		t.Fatal(err)
	}
	u.run(exitPassed, "snapshot", server.URL(), "--observe", "0", "-o", "now.snap")
	u.saves("password", closerPassword)
	server.Do("ACL", "SETUSER", "ops", "on", ">"+closerPassword, "~*", "+@all")
	server.Do("ACL", "SETUSER", "default", "off")
	secretURL := fmt.Sprintf("redis://ops:%s@%s", closerPassword, server.Addr)
	limit := []string{"--assume", "maxmemory=12mb", "--assume", "maxmemory-policy=volatile-lru"}

	for i, c := range []struct {
		args []string
		// env is set for both commands, and answer stands in for typing the password.
		env, answer, want string
	}{
		{args: []string{secretURL}, answer: closerPassword, want: "--user ops --askpass"},
		{args: []string{"-p", strconv.Itoa(server.Port), "--user", "ops", "--password-file", "password"}, want: "--password-file password"},
		{args: []string{server.Addr, "--user", "ops"}, env: "REDISCLI_AUTH=" + closerPassword, want: "--user ops --pattern"},
		{env: "REDIS_URL=" + secretURL, want: `"$REDIS_URL"`},
		{args: append([]string{"my dump.rdb"}, limit...), want: "'my dump.rdb'"},
		{args: []string{"now.snap"}, want: "now.snap"},
	} {
		own := *u
		own.env = append(append([]string{}, u.env...), strings.Fields(c.env)...)
		line := own.closerLooks(c.args...)["volatile-without-ttl"]
		u.finds(line, c.want)
		var answer []string
		if c.answer != "" {
			answer = []string{"REDISCLI_AUTH=" + c.answer}
		}
		u.finds(own.types([]string{"zsh", "bash"}[i%2], line, answer...), "6,000", "it's $(odd)!:")
	}

	// Standard input cannot be read again.
	u.stdin = u.opens("my dump.rdb")
	line := u.closerLooks(append([]string{"-"}, limit...)...)["volatile-without-ttl"]
	u.finds(u.types("zsh", line), "volatile-without-ttl")
}

func TestCloserLookNamesTheServerAndKeyOfTheFinding(t *testing.T) {
	redistest.Slow(t)
	u, calm, heavy := newUser(t), redistest.Start(t), redistest.Start(t)
	setStrings(calm, 10, "calm:%d", 10)
	db := heavy.NewClient(2)
	for i := range 100 {
		if err := db.HSet(t.Context(), "carts of 2026", fmt.Sprint("user:", i), strings.Repeat("x", 100_000)).Err(); err != nil {
			t.Fatal(err)
		}
	}
	line := u.closerLooks(calm.URL(), heavy.URL())["big-key"]
	if want := "rmemdiag keys " + heavy.URL() + " --inside 'carts of 2026' --db 2"; line != want {
		t.Fatalf("got  %s\nwant %s", line, want)
	}
	u.finds(u.types("zsh", line), "carts of 2026")
}

func TestCloserLookAtMemoryThatIsNotKeysAsksTheServer(t *testing.T) {
	u, server := newUser(t), redistest.Start(t)
	server.Load(4000, func(i int) []any {
		return []any{"SCRIPT", "LOAD", fmt.Sprintf("return %d --%s", i, strings.Repeat("x", 20_000))}
	})
	u.finds(server.RunLines(u.closerLooks(server.URL())["script-cache"]), "number_of_cached_scripts:4000")
}
