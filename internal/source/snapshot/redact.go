package snapshot

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

const redactedNote = "This snapshot is redacted: names and addresses are stand-ins, so the printed commands need the real ones. Its notes were left out."

// Redact returns a copy in which every name and address is a stand-in. The same secret gives the same
// stand-ins, and without it no guess at a name can be checked.
func Redact(s Snapshot, secret []byte) (Snapshot, error) {
	var hidden Snapshot
	text, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(text, &hidden)
	}
	if err != nil {
		return Snapshot{}, err
	}
	names := &standIns{secret: secret, kept: map[string]bool{}}
	names.keepLibraryWords(hidden.Nodes)
	for _, node := range hidden.Nodes {
		// Its stand-ins would change, and no longer match those of its owner's other snapshots.
		if node.Source.Redaction == "" {
			names.hideNode(node)
		}
	}
	return hidden, nil
}

func (s *standIns) hideNode(e *diagnose.Evidence) {
	s.hideSource(&e.Source)
	for i := range e.Shard.Replicas {
		s.hideSource(&e.Shard.Replicas[i].Source)
	}
	e.Shard.ID = s.label("id", e.Shard.ID)
	// A sentence can quote a host, a user or a key in any form, so none is kept.
	e.Notes, e.Gaps = []string{redactedNote}, nil
	if e.Unreachable != "" {
		e.Unreachable = "the reason is redacted"
	}
	e.Process.RunID.Value, e.Replication.ID.Value = s.label("id", e.Process.RunID.Value), s.label("id", e.Replication.ID.Value)
	s.hideClients(e.Clients.Largest.Value)
	for i := range e.Readings {
		s.hideReading(&e.Readings[i])
	}
	for i := range e.SlowLog.Value {
		slow := &e.SlowLog.Value[i]
		slow.ClientName, slow.ClientAddr = diagnose.Name(s.label("client", string(slow.ClientName))), s.label("address", slow.ClientAddr)
	}
	if e.Keyspace != nil {
		s.hideKeyspace(e.Keyspace)
	}
	if e.Reuse != nil {
		for i := range e.Reuse.Families {
			e.Reuse.Families[i].Pattern = s.name(e.Reuse.Families[i].Pattern)
		}
	}
	if summary := e.KeySummary; summary != nil {
		for i := range summary.Largest {
			summary.Largest[i].Name = diagnose.Name(s.name(string(summary.Largest[i].Name)))
		}
	}
	// A module can put the name of an index into that of a field.
	for i := range e.OtherMemory {
		e.OtherMemory[i].Name = s.label("field", e.OtherMemory[i].Name)
	}
}

func (s *standIns) hideClients(clients []diagnose.Client) {
	for i := range clients {
		client := &clients[i]
		client.Name, client.Addr = diagnose.Name(s.label("client", string(client.Name))), s.label("address", client.Addr)
	}
}

func (s *standIns) hideReading(r *diagnose.Reading) {
	r.RunID, r.ReplicationID = s.label("id", r.RunID), s.label("id", r.ReplicationID)
	c := r.Capture
	if c == nil {
		return
	}
	s.hideClients(c.Clients)
	c.Claims = nil
	for i := range c.Families {
		c.Families[i].Pattern = s.name(c.Families[i].Pattern)
	}
	for i := range c.BigKeys {
		c.BigKeys[i].Name, c.BigKeys[i].Stream.Value.Detail = diagnose.Name(s.name(string(c.BigKeys[i].Name))), nil
	}
}

func (s *standIns) hideSource(source *diagnose.Source) {
	source.Name = s.label("node", source.Name)
	source.Redaction = s.label("redaction", "in use")
	// With no arguments at all, a pasted fix would reach the reader's own local server.
	source.ClientArgs = []string{"-h", source.Name + ".invalid"}
}

func (s *standIns) hideKeyspace(k *diagnose.Keyspace) {
	// A slot is a checksum of a name, against which a guess could be checked. It moves with its name.
	moved := map[int]int{}
	for _, key := range namedKeys(k) {
		hidden := s.name(string(key.Name))
		if slot := keyslot.Of(string(key.Name)); moved[slot] == 0 {
			moved[slot] = keyslot.Of(hidden)
		}
		key.Name = diagnose.Name(hidden)
		s.hideGroups(key.Stream.Value.Detail)
	}
	for i := range k.References {
		s.hideReference(&k.References[i])
	}
	for i := range slices.Backward(k.HashTags) {
		tag := &k.HashTags[i]
		hidden := s.name(string(tag.Tag))
		moved[keyslot.Of(string(tag.Tag))] = keyslot.Of(hidden)
		tag.Tag, tag.Pattern = diagnose.Name(hidden), s.name(tag.Pattern)
	}
	for i := range k.Slots {
		slot, named := moved[k.Slots[i].Slot]
		if !named {
			slot = keyslot.Of(s.label("slot", strconv.Itoa(k.Slots[i].Slot)))
		}
		k.Slots[i].Slot = slot
	}
	for i := range k.Families {
		k.Families[i].Pattern = s.name(k.Families[i].Pattern)
		k.Families[i].Claimed = nil
		s.hideFields(k.Families[i].Fields)
	}
	k.Claims = nil
	k.Part = s.name(k.Part)
	for i := range k.Inside {
		inside := &k.Inside[i]
		s.hideFields(inside.Largest)
		for j := range inside.Parts {
			inside.Parts[j].Name = s.name(inside.Parts[j].Name)
		}
	}
	for i := range k.Patterns {
		k.Patterns[i] = s.name(k.Patterns[i])
	}
	for i := range k.HiddenPatterns {
		k.HiddenPatterns[i] = s.name(k.HiddenPatterns[i])
	}
	for i := range k.Storms {
		storm := &k.Storms[i]
		storm.Pattern = s.name(storm.Pattern)
		if storm.Parts != nil {
			for j, part := range *storm.Parts {
				(*storm.Parts)[j].Pattern = s.name(part.Pattern)
			}
		}
	}
}

func (s *standIns) hideFields(fields []diagnose.Field) {
	for i := range fields {
		fields[i].Name = diagnose.Name(s.name(string(fields[i].Name)))
	}
}

func (s *standIns) hideGroups(stream *diagnose.StreamDetail) {
	if stream == nil {
		return
	}
	for i := range stream.Groups {
		stream.Groups[i].Name = diagnose.Name(s.label("group", string(stream.Groups[i].Name)))
	}
}

func (s *standIns) hideReference(r *diagnose.Reference) {
	link := &r.Link
	link.Collections, link.Keys = s.name(link.Collections), s.name(link.Keys)
	link.Prefix, link.Suffix = diagnose.Name(s.name(string(link.Prefix))), diagnose.Name(s.name(string(link.Suffix)))
	for i := range r.Families {
		r.Families[i] = s.name(r.Families[i])
	}
}

// namedKeys lists every key that is known by name, the largest first.
func namedKeys(k *diagnose.Keyspace) (keys []*diagnose.Key) {
	lists := [][]diagnose.Key{k.Biggest, k.Streams}
	for i := range k.Families {
		lists = append(lists, k.Families[i].Examples)
	}
	for _, list := range lists {
		for i := range list {
			keys = append(keys, &list[i])
		}
	}
	for i := range k.Inside {
		keys = append(keys, &k.Inside[i].Key)
	}
	return keys
}
