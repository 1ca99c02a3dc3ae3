package ringbuf

import "sync/atomic"

// storeRelease is STLR: it follows every earlier access, and precedes every later LDAR.
func storeRelease(word *uint64, value uint64) { atomic.StoreUint64(word, value) }

func storeRelease32(word *uint32, value uint32) { atomic.StoreUint32(word, value) }

// storeFence keeps earlier stores before later ones. STLR does not: a later plain store
// may pass it, and a reader would see new bytes under the old, even version.
func storeFence()

// loadFence keeps earlier loads before later ones. LDAR does not: an earlier plain load
// may complete after it, and a reader would accept bytes written after its last check.
func loadFence()

func claimLines(*uint64) {}
