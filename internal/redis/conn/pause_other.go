//go:build !linux

package conn

import "time"

// Pause sleeps for a short time.
func Pause(period time.Duration) { time.Sleep(period) }
