package apply

import (
	"crypto/sha1"
	"embed"
	"encoding/hex"
)

// script is a fixed piece of Lua that looks at a key again and changes it, with nothing in between.
// WATCH cannot do that on a full server, which refuses every command inside MULTI.
type script struct{ text, sum string }

//go:embed scripts/*.lua
var scriptFiles embed.FS

var (
	expireScript  = loadScript("expire")
	deleteScript  = loadScript("delete")
	draftScript   = loadScript("draft")
	pruneScript   = loadScript("prune")
	unpruneScript = loadScript("unprune")
	trimScript    = loadScript("trim")
	groupScript   = loadScript("group")
)

func loadScript(name string) *script {
	// Both files are embedded.
	prelude, _ := scriptFiles.ReadFile("scripts/prelude.lua")
	body, _ := scriptFiles.ReadFile("scripts/" + name + ".lua")
	text := string(prelude) + string(body)
	return &script{text, digestOf(text)}
}

// digestOf is what redis.sha1hex gives.
func digestOf(text string) string {
	sum := sha1.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}

// on returns a call of the script on one key.
func (s *script) on(key string, args ...any) *call { return s.onAll([]string{key}, args...) }

// onAll returns a call of the script on keys of one slot.
func (s *script) onAll(keys []string, args ...any) *call {
	words := make([]any, 0, 3+len(keys)+len(args))
	words = append(words, "EVALSHA", s.sum, len(keys))
	for _, key := range keys {
		words = append(words, key)
	}
	return &call{key: keys[0], script: s, words: append(words, args...)}
}
