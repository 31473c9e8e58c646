//go:build !amd64

package engine

import "unsafe"

func prefetch(_, _, _, _ unsafe.Pointer) {}

func prefetchDrawn([]sampledPart, []uint32) {}
