package conn

import (
	"fmt"
	"strings"
)

type permission int

const (
	never permission = iota
	always
	// untouched commands reset a key's idle time and raise its LFU counter, unless NO-TOUCH is on.
	untouched
	// ofStream commands are untouched ones that AllowStreams also lets through.
	ofStream
	// members commands return members, and need AllowMembers.
	members
	// fields commands are untouched ones that give a hash's field names or a count, and need AllowFields or AllowMembers.
	fields
	bySubcommand
)

// permitted lists every command that may be sent. None writes or blocks.
var permitted = map[string]permission{
	"PING": always, "INFO": always, "DBSIZE": always, "SELECT": always, "READONLY": always,
	"SCAN": always, "TYPE": always, "PTTL": always, "PEXPIRETIME": always,

	"STRLEN": untouched, "HLEN": untouched, "LLEN": untouched, "SCARD": untouched, "ZCARD": untouched,
	"XLEN": ofStream, "XPENDING": ofStream,

	"SRANDMEMBER": members, "HRANDFIELD": members, "ZRANGE": members, "LRANGE": members, "XRANGE": members, "XREVRANGE": members,
	"HSCAN": members, "SSCAN": members, "ZSCAN": members,

	"HKEYS": fields, "HSTRLEN": fields, "ZCOUNT": fields,

	"MEMORY": bySubcommand, "OBJECT": bySubcommand, "CLIENT": bySubcommand, "CONFIG": bySubcommand,
	"SLOWLOG": bySubcommand, "XINFO": bySubcommand, "CLUSTER": bySubcommand, "SENTINEL": bySubcommand,
}

var permittedSubcommands = map[[2]string]permission{
	{"MEMORY", "USAGE"}: always, {"MEMORY", "STATS"}: always, {"MEMORY", "MALLOC-STATS"}: always,
	{"OBJECT", "ENCODING"}: always, {"OBJECT", "IDLETIME"}: always, {"OBJECT", "FREQ"}: always, {"OBJECT", "REFCOUNT"}: always,
	{"CLIENT", "LIST"}: always, {"CLIENT", "ID"}: always, {"CLIENT", "SETNAME"}: always, {"CLIENT", "NO-TOUCH"}: always,
	{"CONFIG", "GET"}:  always,
	{"SLOWLOG", "GET"}: always, {"SLOWLOG", "LEN"}: always,
	{"XINFO", "GROUPS"}: ofStream, {"XINFO", "CONSUMERS"}: ofStream,
	{"CLUSTER", "NODES"}: always, {"CLUSTER", "COUNTKEYSINSLOT"}: always,
	{"SENTINEL", "MASTERS"}: always, {"SENTINEL", "GET-MASTER-ADDR-BY-NAME"}: always,
}

// word returns an argument in upper case; "" when it is absent or not a string.
func word(args []any, i int) string {
	if i >= len(args) {
		return ""
	}
	text, _ := args[i].(string)
	return strings.ToUpper(text)
}

// leave is what a connection may send beyond the commands that are always permitted.
type leave struct{ noTouch, streams, members, fields bool }

// AllowStreams lets a stream's length and groups be asked for without NO-TOUCH. The caller answers for its idle time.
func (c *Conn) AllowStreams() { c.streams = true }

// AllowMembers lets members and lengths be read, even where that touches the key. Only the user may ask for it.
func (c *Conn) AllowMembers(allow bool) { c.members = allow }

// AllowFields lets the names of a hash's fields and the lengths of its values be read, under NO-TOUCH.
func (c *Conn) AllowFields(allow bool) { c.fields = allow }

// namesFieldsAlone reports whether a command that can return values is in a form that does not.
func namesFieldsAlone(args []any) bool {
	name := word(args, 0)
	return name == "HRANDFIELD" && len(args) == 3 || name == "HSCAN" && len(args) == 6 && word(args, 3) == "COUNT" && word(args, 5) == "NOVALUES"
}

// guard returns an error unless the command is safe to send to a production server.
func guard(args []any, may leave) error {
	name, subcommand := word(args, 0), ""
	allowed := permitted[name]
	if allowed == bySubcommand {
		subcommand = word(args, 1)
		allowed = permittedSubcommands[[2]string{name, subcommand}]
	}
	if (allowed == fields || allowed == members && namesFieldsAlone(args)) && may.fields {
		allowed = untouched
	}
	var why string
	switch {
	case allowed == never:
		why = "is not on the list of read-only commands"
	case (allowed == members || allowed == fields) && !may.members:
		why = "returns members, which were not asked for"
	case (allowed == untouched || allowed == ofStream && !may.streams) && !may.noTouch && !may.members:
		why = "would touch the key, as CLIENT NO-TOUCH is not on"
	case subcommand == "NO-TOUCH" && word(args, 2) != "ON":
		why = "may only be turned on"
	case name == "CONFIG" && !harmlessSettings(args):
		why = "could return a secret"
	default:
		return nil
	}
	return &Error{Class: Forbidden, Reason: fmt.Sprintf("%s %s, so it was not sent; this is a bug in rmemdiag", strings.TrimSpace(name+" "+subcommand), why)}
}

func harmlessSettings(args []any) bool {
	for i := 2; i < len(args); i++ {
		name := word(args, i)
		if name == "" || strings.ContainsAny(name, `*?[\`) {
			return false
		}
		for _, secret := range []string{"AUTH", "PASS", "SECRET", "TLS", "TOKEN"} {
			if strings.Contains(name, secret) {
				return false
			}
		}
	}
	return true
}
