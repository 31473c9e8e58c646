package engine

import "unsafe"

// prefetch starts loading memory that will be needed soon. It never faults, whatever the addresses.
//
//go:noescape
func prefetch(a, b, c, d unsafe.Pointer)

// prefetchDrawn starts loading the keys that lie at these fractions of their number.
//
//go:noescape
func prefetchDrawn(keys []sampledPart, drawn []uint32)
