package diagnose

import "time"

// Inside is what one key is made of.
type Inside struct {
	Key Key `json:"key"`
	// Examined counts the elements that were looked at. The other figures are scaled up from those.
	Examined int64 `json:"examined"`
	// Parts groups the fields or members by their names, as families group keys. It is largest first.
	Parts []KeyPart `json:"parts,omitempty"`
	// Sizes is by the length of an element, its name included. Its Keys count elements.
	Sizes Histogram `json:"sizes,omitempty"`
	// Largest holds the largest fields or members seen.
	Largest []Field `json:"largest,omitempty"`
	// Age is known where scores or ids are times.
	Age Maybe[Age] `json:"age,omitzero"`
	// Limits say what could not be looked at, and what would show it. They hold no name.
	Limits []string `json:"limits,omitempty"`
}

// KeyPart is the elements of a key whose names share a shape.
type KeyPart struct {
	// Name is a glob. A part that has no names has a Kind instead, such as "pending entries".
	Name     string `json:"name"`
	Kind     string `json:"kind,omitempty"`
	Elements int64  `json:"elements"`
	Bytes    int64  `json:"bytes"`
}

// Age is how old a key's elements are.
type Age struct {
	Oldest time.Time `json:"oldest"`
	Newest time.Time `json:"newest"`
	// Bands runs from the newest elements to the oldest. It is empty when they could not be counted.
	Bands []AgeBand `json:"bands,omitempty"`
}

// AgeBand counts the elements that are older than those of the band before it, up to some age.
type AgeBand struct {
	// UpToSeconds is 0 for times in the future, and unknown for the band that has no end.
	UpToSeconds Maybe[int64] `json:"up_to_seconds"`
	Elements    int64        `json:"elements"`
}

// StreamParts lists what a stream holds beside its entries, if that is known.
func (k *Key) StreamParts() (parts []KeyPart) {
	if state := k.Stream.Value; state.Detail != nil {
		if state.Pending > 0 {
			parts = append(parts, KeyPart{"", "pending entries", state.Pending, state.Detail.PendingBytes})
		}
		if state.Consumers.Value > 0 {
			parts = append(parts, KeyPart{"", "consumers", state.Consumers.Value, state.Detail.ConsumerBytes})
		}
	}
	return parts
}

// SizeBucket returns the empty bucket of a [Histogram] that holds the value.
func SizeBucket(value int64) Bucket {
	bucket := bucketOf(value)
	return Bucket{From: bucketStart(bucket), To: bucketStart(bucket + 1)}
}
