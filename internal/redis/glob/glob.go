// Package glob implements the patterns of SCAN MATCH.
package glob

import "strings"

// Match reports whether name matches the pattern, byte by byte, as the server decides it.
func Match[T ~string | ~[]byte](pattern string, name T) bool {
	p, n := 0, 0
	// Going back to the last star alone is enough, and keeps the time quadratic at worst.
	starAt, starName := -1, 0
	for n < len(name) {
		if p < len(pattern) && pattern[p] == '*' {
			p++
			starAt, starName = p, n
			continue
		}
		if p < len(pattern) {
			if width, matched := matchByte(pattern[p:], name[n]); matched {
				p, n = p+width, n+1
				continue
			}
		}
		if starAt < 0 {
			return false
		}
		starName++
		p, n = starAt, starName
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// matchByte matches the pattern's first element, and returns that element's width.
func matchByte(pattern string, c byte) (width int, matched bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	case pattern[0] != '[':
		return 1, pattern[0] == c
	}
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		switch {
		case pattern[i] == '\\' && i+1 < len(pattern):
			i++
			matched = matched || pattern[i] == c
		case i+2 < len(pattern) && pattern[i+1] == '-':
			matched = matched || min(pattern[i], pattern[i+2]) <= c && c <= max(pattern[i], pattern[i+2])
			i += 2
		default:
			matched = matched || pattern[i] == c
		}
	}
	return min(i+1, len(pattern)), matched != negated
}

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Escape returns the pattern that matches exactly this name.
func Escape(name string) string { return escaper.Replace(name) }

// Literals splits a family's pattern at its stars and returns the unescaped text around them.
// A pattern with no star gives one part: the only name that it matches.
func Literals(pattern string) []string {
	var parts []string
	var part []byte
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '*' {
			parts, part = append(parts, string(part)), part[:0]
			continue
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		part = append(part, pattern[i])
	}
	return append(parts, string(part))
}

// OnlyName returns the one name that a pattern without wildcards matches.
func OnlyName(pattern string) (name string, single bool) {
	name = Literals(pattern)[0]
	return name, Escape(name) == pattern
}

// MayMatch rules out most names by their first byte alone, for less than a call of Match costs.
func MayMatch(pattern, name string) bool {
	if pattern == "" || name == "" {
		return true
	}
	first := pattern[0]
	return first == name[0] || first == '*' || first == '?' || first == '[' || first == '\\'
}
