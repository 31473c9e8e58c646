package library

import (
	"slices"
	"strings"
	"sync/atomic"
)

// Key is a key's name and TYPE.
type Key struct{ Name, Type string }

// Match says what a key is. Its Kind is nil for an ordinary key.
type Match struct {
	*Kind
	// Prefix is what comes before the library's own part of the name. Bull's includes the queue.
	Prefix string
}

// Identify says what each of one server's keys is. It takes them together because a name such as
// app:retry is Sidekiq's only when other Sidekiq keys share its prefix.
func Identify(keys []Key) []Match {
	latest := &recent[len(keys)%len(recent)]
	answer := latest.Load()
	if answer == nil || !slices.Equal(answer.keys, keys) {
		answer = &identified{slices.Clone(keys), identify(keys)}
		latest.Store(answer)
	}
	return slices.Clone(answer.matches)
}

// recent spares most of the work, since each rule asks about the same keys at each step of a replay.
var recent [7]atomic.Pointer[identified]

type identified struct {
	keys    []Key
	matches []Match
}

func identify(keys []Key) []Match {
	// prefixes holds, for each library, the prefixes behind which it is surely in use.
	prefixes := map[string]map[string]bool{}
	named := map[string]Match{}
	for _, key := range keys {
		sure, captured := provenFit(key)
		if sure.Kind == nil {
			continue
		}
		if prefixes[sure.Library] == nil {
			prefixes[sure.Library] = map[string]bool{}
		}
		prefixes[sure.Library][sure.Prefix] = true
		if sure.names != nil {
			named[sure.Prefix+captured] = Match{sure.names, sure.Prefix}
		}
	}
	matches := make([]Match, len(keys))
	for i, key := range keys {
		owner, found := named[key.Name]
		if at := strings.LastIndexByte(key.Name, ':'); !found && at >= 0 && key.Type == "list" && isDigit(key.Name[at+1:]) {
			// Celery's documentation suggests a colon before a queue's priority.
			owner, found = named[key.Name[:at]]
		}
		if found && owner.allows(key.Type) {
			matches[i] = owner
		} else if matches[i] = fitBehind(key, prefixes); matches[i].Kind == nil {
			matches[i].Kind = lookalike(key)
		}
	}
	return matches
}

// provenFit finds the first row that the key's name and type prove by themselves.
func provenFit(key Key) (match Match, captured string) {
	for _, row := range rows() {
		if !row.proof.mayMatch(key.Name) {
			continue
		}
		if parts := row.fit(key); parts != nil && row.proof.MatchString(parts[1]) {
			return Match{row.Kind, parts[1]}, strings.Join(parts[2:], "")
		}
	}
	return Match{}, ""
}

// fitBehind finds the first row that fits the key behind a prefix at which its library is in use.
func fitBehind(key Key, prefixes map[string]map[string]bool) Match {
	for _, row := range rows() {
		if inUse := prefixes[row.Library]; inUse != nil {
			if parts := row.fit(key); parts != nil && inUse[parts[1]] {
				return Match{row.Kind, parts[1]}
			}
		}
	}
	return Match{}
}

func isDigit(text string) bool { return len(text) == 1 && '0' <= text[0] && text[0] <= '9' }

func (k *Kind) allows(keyType string) bool {
	return k.types == "" || slices.Contains(strings.Fields(k.types), keyType)
}
