// Package ringbuf passes data between processes through plain bytes: a
// latest-wins slot, a reliable ring and a pool of lent buffers. It makes no
// system calls, takes no locks and never waits.
//
// Each end keeps its geometry and cursors in private memory and bounds every
// value that it reads, so a peer that scribbles spoils only the data. Memory
// starts zeroed and 8-byte aligned, and is fastest when 128-byte aligned.
// An end belongs to one goroutine at a time.
package ringbuf

import (
	"errors"
	"unsafe"
)

var (
	// ErrTooLarge reports a record that could never fit.
	ErrTooLarge = errors.New("record is larger than the shared buffer")
	// ErrFull reports a ring that has no room until its reader moves on.
	ErrFull = errors.New("ring is full")
	// ErrCorrupt reports shared memory that no correct peer would have written.
	ErrCorrupt = errors.New("the peer corrupted shared memory")
	// ErrGeometry reports memory of the wrong size or alignment for a structure.
	ErrGeometry = errors.New("memory has the wrong size or alignment")
)

const (
	cacheLineBytes = 64
	// Processors fetch lines in pairs, so words with different writers stay this far apart.
	linePairBytes = 2 * cacheLineBytes
)

func roundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }

func aligned(mem []byte) bool { return uintptr(unsafe.Pointer(unsafe.SliceData(mem)))%8 == 0 }

func word64(mem []byte, offset int) *uint64 {
	return (*uint64)(unsafe.Pointer((*[8]byte)(mem[offset:])))
}

func word32(mem []byte, offset int) *uint32 {
	return (*uint32)(unsafe.Pointer((*[4]byte)(mem[offset:])))
}
