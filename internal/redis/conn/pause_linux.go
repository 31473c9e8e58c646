package conn

import (
	"syscall"
	"time"
)

// Pause sleeps for a short time. On Linux, time.Sleep takes a millisecond at least.
func Pause(period time.Duration) {
	// The kernel may add this much.
	const slack = 50 * time.Microsecond
	left := syscall.NsecToTimespec(int64(period - slack))
	for period > slack && syscall.Nanosleep(&left, &left) == syscall.EINTR {
		continue
	}
}
