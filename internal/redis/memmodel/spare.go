package memmodel

// A running server holds room that a load from a file gives back: the unused end of each stream's last
// node, which XADD allocates whole, and the old array of a table that has not finished growing.

// Spare returns the room that a key gives back by being loaded into the other server, and how far that
// may be off. [Server.Reload] leaves it out.
func (from Server) Spare(s *Specimen, to Server) (bytes, doubt float64) {
	switch {
	case from.options.Loaded || !to.options.Loaded:
	case s.Type == "stream":
		return float64(s.Room), float64(s.RoomDoubt)
	case s.InTable() && !s.Guessed && from.layout != bucketedKeys && to.encodingOnLoad(s, from.Limits) == s.Encoding:
		old := float64(from.buckets(s.Elements) / 2 * pointerBytes)
		if excess := float64(s.Bytes) - from.price(s, s.Encoding); excess > old/2 {
			return min(excess, 1.5*old), 0
		}
	}
	return 0, 0
}

// AssumesWholeLastNode reports whether FromUsage adds the room in a stream's last node on trust. Such
// a server reports the part in use, and has no more than that if it loaded the stream.
func (m *Model) AssumesWholeLastNode() bool { return !m.roundsPacked() }

// inferStream takes the room and the pending lists from a running server's MEMORY USAGE.
func (m *Model) inferStream(s *Specimen, key Observed, usage int64) {
	_, nodes, pending, _ := m.streamParts(key, float64(usage)-m.Key(key.NameLen, key.TTL).Usage)
	m.SetPendingBytes(s, round(pending))
	if m.AssumesWholeLastNode() {
		// The key's bytes may have been cut to fit the memory that there is.
		_, room := m.realStreamNodes(key.Elements, nodes)
		s.Room = max(round(room)+min(s.Bytes-m.FromUsage(key, usage), 0), 0)
		return
	}
	const nextClass, header, meanFill = 3840, 24, 0.93
	n, link := key.Elements, m.nodeLink().Usage
	closed := max(n-1, 0) / streamNodeEntries
	eachClosed := (nodes-streamNodeBytes)/float64(max(closed, 1)) - link
	used := int64(streamNodeBytes / 2)
	switch {
	case nodes < nextClass, n > 0 && nodes/float64(n) > streamNodeBytes+link/2:
		// It was loaded, or each entry outgrows its node.
		return
	case nodes < streamNodeBytes+link && n > 0:
		used = min(header+n*typicalStreamEntry, nextClass)
	case closed > 0 && eachClosed > 0 && eachClosed < nextClass:
		used = header + round(meanFill*eachClosed*float64(n-closed*streamNodeEntries)/streamNodeEntries)
	}
	m.setRoom(s, used)
}

// setRoom takes the part of the last node that is in use. Trimmed entries stay in a node, and no
// command tells of them, so it could always be full.
func (m *Model) setRoom(s *Specimen, used int64) {
	s.Room = max(streamNodeBytes-m.Alloc(used), 0)
	s.RoomDoubt = max(s.Room, streamNodeBytes-s.Room)
}

// SetStreamHead works the room out anew from the stream's first entries, which pack into so many bytes
// behind a node's header.
func (m *Model) SetStreamHead(s *Specimen, header, bytes, entries int64) {
	perNode := min(max((streamNodeBytes-header)*entries/max(bytes, 1), 1), streamNodeEntries)
	last := (max(s.Elements, entries)-1)%perNode + 1
	m.setRoom(s, header+bytes*last/entries)
}
