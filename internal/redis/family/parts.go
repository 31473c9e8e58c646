package family

import (
	"bytes"
)

// This file finds the variable parts that hold separators of their own.

const uuidLength = 36

func isUUID(text []byte) bool {
	if len(text) < uuidLength || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return false
	}
	var seen uint16
	for _, c := range text[9:uuidLength] {
		seen |= classes[c]
	}
	return seen&^(hex|weakSeparator) == 0 && (len(text) == uuidLength || classes[text[uuidLength]]&separator != 0)
}

// hexGroupsEnd returns the end of the IPv6 or MAC address at start, or 0 when there is none.
func hexGroupsEnd(name []byte, start int, joint byte) int {
	groups, end, shortened := 0, start, false
	for at := start; ; at++ {
		from := at
		for at < len(name) && classes[name[at]]&hex != 0 {
			at++
		}
		if at-from > 4 || at < len(name) && classes[name[at]]&separator == 0 {
			break
		}
		if at == from {
			shortened = joint == ':' && at < len(name) && name[at] == joint
		} else {
			groups, end = groups+1, at
		}
		if at == len(name) || name[at] != joint {
			break
		}
	}
	if groups >= 6 || shortened && groups >= 2 {
		return end
	}
	return 0
}

func fieldStart(name []byte, at int) int {
	for at > 0 && classes[name[at-1]] != strongSeparator && name[at-1] != '/' {
		at--
	}
	return at
}

// emailPart spans the address whose last word before the @ is name[start:end].
func emailPart(name []byte, start, end int) (span, bool) {
	stop := end + 1
	for stop < len(name) && (classes[name[stop]]&(letter|digit) != 0 || name[stop] == '.' || name[stop] == '-') {
		stop++
	}
	if !bytes.Contains(name[end:stop], []byte(".")) {
		return span{}, false
	}
	from := fieldStart(name, start)
	if from == 0 {
		// With no field before it, the first word is more likely a prefix than a first name.
		from = bytes.IndexAny(name[:start], "-_. ") + 1
	}
	return span{start: from, end: stop}, true
}

// hashTagPart spans a hash tag, unless it has fields of its own that tell more, or is plain words.
func hashTagPart(name []byte, start int) (span, bool) {
	end := start
	for end < len(name) && classes[name[end]] != strongSeparator {
		end++
	}
	plain := count(name[start:end], letter|weakSeparator) == end-start
	return span{start: start, end: end, inWord: true}, !plain && end < len(name) && name[end] == '}'
}

var endsPrefix = [256]bool{':': true, '/': true, '|': true, '_': true, '-': true, '.': true}

// binaryPart spans the binary id in the word at start. Such ids hold separators and letters by
// chance, so only what is too regular for chance is kept on either side.
func binaryPart(name []byte, start int) span {
	end := lastUnprintableEnd(name)
	if rest := name[end:]; len(rest) < 6 || count(rest[:4], lower|digit|weakSeparator|strongSeparator) < 4 {
		end = len(name)
	}
	for ; start > 0; start-- {
		prefix := name[:start-1]
		if endsPrefix[name[start-1]] && len(prefix) > 0 && count(prefix, symbol|nonASCII) == 0 &&
			(count(prefix[max(len(prefix)-3, 0):], lower|digit) == min(len(prefix), 3) || count(prefix, separator) == 0) {
			break
		}
	}
	return span{start: start, end: end}
}
