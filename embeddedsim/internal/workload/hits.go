package workload

// lookups ties what a run finds absent to the server's own hits and misses. All are per second.
type lookups struct {
	reads, misses float64
	// arrivals is the rate at which the keys that are read are found absent now, out of all their requests.
	// A run of the unchanged server finds them absent at the usual rate, which differs by the model's error.
	arrivals, requests, usual float64
	// found is the most that a smaller cache can add to the arrivals.
	found float64
	// gain and loss are the shares of reads among the requests that more memory would save, and less would lose.
	gain, loss float64
}

func (m *Model) countLookups(f *flow) {
	l := lookups{reads: f.hits + f.misses, misses: f.misses}
	var unreadUses, cycling float64
	for _, g := range m.Groups {
		switch p := g.Popular; {
		case p == nil:
		case p.Unread:
			unreadUses += p.requests() - g.Writes
		default:
			l.arrivals, l.requests = l.arrivals+g.Writes, l.requests+p.requests()
			for _, band := range p.Bands {
				if band.InTurn && band.Keys < endless {
					cycling += band.Requests
				}
			}
		}
	}
	overwrites := max(f.overwrites-unreadUses, 0)
	l.usual, l.loss = l.arrivals, f.hits/max(f.hits+overwrites, 1/endless)
	// Where keys are read in turn, none is hot, and a cache that is too small loses every hit.
	const nearlyAll = 0.8
	if l.found = l.requests - l.arrivals; cycling > nearlyAll*(f.hits+overwrites+l.arrivals) {
		l.found, l.requests = f.hits+overwrites, cycling
	}
	l.gain = min(f.misses/max(l.arrivals, 1/endless), 1)
	if len(m.fits) > 0 && l.arrivals > 0 {
		// Writes that come back to a key leave both overwrites, and new keys that no miss explains.
		l.gain = max(l.gain, l.loss)
		l.loss = l.gain
	}
	m.lookups, m.Workload.ReadsPerSecond = l, l.reads
}

// EvictionAge is the seconds that an unused key stays today, where reuse times were fitted to that. It is 0 otherwise.
func (m *Model) EvictionAge() float64 {
	if len(m.fits) == 0 {
		return 0
	}
	return m.evictionAge
}

// Calibrate takes the rate at which a run of the unchanged server finds the keys that are read absent.
func (m *Model) Calibrate(absent float64) {
	if l := &m.lookups; absent > l.arrivals/4 && absent < l.arrivals*4 {
		l.usual = absent
	}
}

// Misses returns the reads a second that miss, when the keys that are read are found absent at this rate.
func (m *Model) Misses(absent float64) float64 {
	l := &m.lookups
	if absent < l.usual {
		return max(l.misses-l.gain*l.arrivals*(1-absent/l.usual), 0)
	}
	lost := absent - l.usual
	if l.requests > l.usual {
		lost *= l.found / (l.requests - l.usual)
	}
	return min(l.misses+l.loss*lost, l.reads)
}

func (m *Model) hitRatio(absent float64) float64 { return 1 - m.Misses(absent)/m.lookups.reads }
