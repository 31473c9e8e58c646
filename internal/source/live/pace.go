package live

import (
	"cmp"
	"time"
)

// A batch is sized to hold the server for about a fifth of a millisecond. Work is counted in the elements
// of a collection that MEMORY USAGE visits.
const (
	namesPerScan     = 128
	commandsPerBatch = 135
	commandCost      = 5
	batchCost        = commandsPerBatch * commandCost
	// Batches of names longer than this are smaller in proportion.
	longName = 64

	// Where round trips take longer than batches do, several are sent in one flight, this far apart.
	batchSpacing = 300 * time.Microsecond
	// A first flight has no more packets than TCP lets out at once. Those that it held back would arrive together.
	firstFlight, longestFlight = 8, 360
	// Over a slow link, round trips are what the budget goes on.
	slowLink = 5 * time.Millisecond

	pingEvery = 25 * time.Millisecond
	// latencyRise is the least rise that counts, so that jitter on a fast link does not.
	latencyRise = 2 * time.Millisecond
	mostBackoff = 2
)

// pacer sizes the batches and the flights, and slows down while the server's latency is up.
type pacer struct {
	full bool
	// baseline is the fastest round trip seen.
	baseline time.Duration
	lastPing time.Time
	// slowPings counts the slow round trips in a row.
	slowPings int
	// Each step of backoff adds a rest as long as the batch took.
	backoff int
	// carried is the longest flight that the link is trusted with, or 0 before the first.
	carried int
	// narrow is set once replies have queued.
	narrow bool
	// nameLength is the mean length of the names last read.
	nameLength int
}

// size scales a batch to the length of names.
func (p *pacer) size(usual int) int { return max(usual*longName/max(p.nameLength, longName), 1) }

// sizeAlone scales a larger batch that shares its round trip with no other.
func (p *pacer) sizeAlone(usual int) int {
	switch {
	case p.full:
		// The batch and its reply must fit the 16 KB buffers that a client has anyway.
		usual /= 4
	case p.baseline > slowLink:
		usual *= 2
	}
	return p.size(usual >> p.backoff)
}

// namesPerLoneScan is for a cursor that no other can share the work with.
func (p *pacer) namesPerLoneScan() int {
	const alone = 700
	return min(p.size(namesPerScan)*p.mostInFlight(), p.sizeAlone(alone))
}

func (p *pacer) spacing() time.Duration { return batchSpacing * time.Duration(1+p.backoff) }

// mostInFlight is how many batches fill a round trip, and a few more. Replies to any later ones would
// wait in the server's memory until we read them.
func (p *pacer) mostInFlight() int {
	const more = 16
	if p.baseline < 3*batchSpacing/4 {
		return 1
	}
	fill := float64(p.baseline) / float64(p.spacing())
	return min(int(fill+min(2*fill, more))+1, longestFlight)
}

func (p *pacer) inFlight() int { return min(p.mostInFlight(), cmp.Or(p.carried, firstFlight)) }

// keysAtOnce is how many keys to ask about together, with so many questions for each.
func (p *pacer) keysAtOnce(questions int) int {
	batches := p.inFlight()
	if !p.narrow {
		// The flights will grow meanwhile.
		batches = min(4*batches, p.mostInFlight())
	}
	return p.size(max(commandsPerBatch*batches/questions, namesPerScan+namesPerScan/4))
}

// timeToSize is about how long a walk over a slow link takes to ask so many keys for their size.
func (p *pacer) timeToSize(keys int64, inFlight int) time.Duration {
	pages := max(inFlight/2, 1)
	batches := pages + pages*namesPerScan/commandsPerBatch
	return time.Duration(keys/int64(pages*p.size(namesPerScan))+1) * (p.baseline + time.Duration(batches)*p.spacing())
}

// noteFlight lets flights grow, unless the link is so narrow that replies queue.
func (p *pacer) noteFlight(batches int, took time.Duration) {
	window, due := p.inFlight(), p.baseline+time.Duration(batches)*p.spacing()
	if took > 2*due {
		// A flight of two keeps the pacer informed.
		p.carried, p.narrow = max(min(window, int(1.5*float64(batches)*due.Seconds()/took.Seconds())), 2), true
	} else {
		// SCANs alone fill half of a flight.
		p.carried = max(window, min(4*batches, 2*window))
		p.narrow = p.narrow && p.carried < p.mostInFlight()
	}
}

func (p *pacer) noteNames(names []string) {
	if len(names) > 0 {
		p.nameLength = totalLength(names) / len(names)
	}
}

func totalLength(names []string) (bytes int) {
	for _, name := range names {
		bytes += len(name)
	}
	return bytes
}

func (p *pacer) noteRoundTrip(took time.Duration) {
	if p.baseline == 0 || took < p.baseline {
		p.baseline = took
	}
}

// notePing moves the backoff by one step. One slow round trip is as likely our host's doing.
func (p *pacer) notePing(roundTrip time.Duration) {
	if p.noteRoundTrip(roundTrip); roundTrip < p.baseline+max(p.baseline, latencyRise) {
		p.slowPings, p.backoff = 0, max(p.backoff-1, 0)
	} else if p.slowPings++; p.slowPings > 1 {
		p.backoff = min(p.backoff+1, mostBackoff)
	}
}

// rest is how long to leave the server alone after a batch that took so long.
func (p *pacer) rest(took time.Duration) time.Duration {
	const longest = 100 * time.Millisecond
	return min(took*time.Duration(p.backoff), longest)
}
