package diagnose

import "time"

// History is what the readings of a server show.
type History struct {
	From, To time.Time
	// Events are in the order in which they began.
	Events []Event
}

// Forecast says when memory reaches the limit, from growth that was measured.
type Forecast struct {
	// FullAfterSeconds counts from the last reading, to the first peak that reaches the limit.
	FullAfterSeconds Estimate
	// BytesPerSecond is the growth, with any cycle taken out.
	BytesPerSecond float64
	// Basis says what was measured, as a sentence.
	Basis string
	// Node names the first of several servers to fill.
	Node string
}
