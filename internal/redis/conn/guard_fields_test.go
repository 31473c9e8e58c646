package conn

import (
	"strings"
	"testing"
)

func TestLeaveForFieldsLetsNoValueOut(t *testing.T) {
	for line, passes := range map[string]bool{
		"HKEYS h": true, "HSTRLEN h f": true, "ZCOUNT z 0 1": true, "HRANDFIELD h 5": true, "HSCAN h 0 COUNT 5 NOVALUES": true,
		"HRANDFIELD h 5 WITHVALUES": false, "HSCAN h 0 COUNT 5": false, "HSCAN h 0 MATCH NOVALUES": false, "HSCAN h 0 COUNT 5 MATCH NOVALUES": false,
		"SSCAN s 0": false, "ZSCAN z 0": false, "HVALS h": false,
	} {
		var args []any
		for word := range strings.FieldsSeq(line) {
			args = append(args, word)
		}
		if got := guard(args, leave{noTouch: true, fields: true}) == nil; got != passes {
			t.Errorf("%s passes: %v", line, got)
		}
		if guard(args, leave{fields: true}) == nil || guard(args, leave{noTouch: true}) == nil {
			t.Errorf("%s passes without NO-TOUCH, or without leave", line)
		}
	}
}
