package ringbuf

// x86 keeps stores in order with stores and loads with loads, so only the compiler needs
// restraining. It moves no access across a call that it does not inline, or across an atomic load.

// storeRelease is a plain store. That of sync/atomic is a locked exchange, which would
// fetch a slot's cache lines one after the other instead of together.
//
//go:noinline
//go:nosplit
//go:norace
func storeRelease(word *uint64, value uint64) { *word = value }

//go:noinline
//go:nosplit
//go:norace
func storeRelease32(word *uint32, value uint32) { *word = value }

// storeFence always follows a storeRelease, and loadFence always precedes an atomic load.
func storeFence() {}

func loadFence() {}

// claimLines asks for two cache lines to write to. Stores alone would get them one after the
// other, and a polling reader would take the first back while the second was on its way.
//
//go:noescape
func claimLines(start *uint64)
