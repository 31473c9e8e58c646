package diagnose

// SavingKind is a way to hold the same data in less memory.
type SavingKind string

// The kinds of saving.
const (
	SaveByRelease     SavingKind = "release"
	SaveByEncoding    SavingKind = "encoding"
	SaveByNames       SavingKind = "key-names"
	SaveBySizeClass   SavingKind = "size-class"
	SaveByCompression SavingKind = "compression"
	SaveByDuplicates  SavingKind = "duplicates"
)

// Saving is one change that would free memory and lose no data. Savings overlap, so they do not add up.
type Saving struct {
	Kind SavingKind
	// Pattern is the family, or empty for a change to the whole server.
	Pattern string
	Bytes   Estimate
	// Summary says what to change, and Cost what that takes. Each is a phrase in printable text.
	Summary, Cost string
	// Set holds the NAME=VALUE pairs with which simulate replays the change, where it can.
	Set []string
}

// Savings lists what would make the keys smaller, most bytes first.
func (e *Evidence) Savings() []Saving { return nil }
