package snapshot

import "github.com/rmemdiag/rmemdiag/diagnose"

// Redactor is Redact for evidence that comes a piece at a time. It changes what it is given.
type Redactor struct{ names standIns }

// NewRedactor returns a Redactor with the user's Secret.
func NewRedactor() (*Redactor, error) {
	secret, err := Secret()
	if err != nil {
		return nil, err
	}
	return &Redactor{standIns{secret: secret, kept: map[string]bool{}}}, nil
}

// Evidence hides the names in evidence that is not redacted yet. A nil Redactor hides nothing.
func (r *Redactor) Evidence(e *diagnose.Evidence) {
	if r != nil && e.Source.Redaction == "" {
		r.names.keepLibraryWords([]*diagnose.Evidence{e})
		r.names.hideNode(e)
	}
}

// Reading hides the names in a reading.
func (r *Redactor) Reading(reading *diagnose.Reading) { r.names.hideReading(reading) }

// Address returns the stand-in for a server's address.
func (r *Redactor) Address(address string) string { return r.names.label("node", address) }
