// Package rt gives Go code what a real-time loop needs from Linux: the monotonic clock,
// threads with a fixed priority and CPU, locked memory and a periodic timer.
// Nothing here fails for want of a privilege. It carries on, and says what was refused.
package rt

import _ "unsafe" // for go:linkname

// The runtime reads the clock through the vDSO, and the Go project keeps this name linkable.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

// Now is CLOCK_MONOTONIC in nanoseconds, the same in every process of a time namespace.
func Now() int64 { return nanotime() }
