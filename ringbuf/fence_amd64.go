package ringbuf

// x86 keeps stores in order with stores and loads with loads, so only the compiler
// needs restraining, and it moves no access across a call into assembly.

// storeRelease is a plain store. That of sync/atomic is a locked exchange, which would
// fetch a slot's cache lines one after the other instead of together.
//
//go:noescape
func storeRelease(word *uint64, value uint64)

//go:noescape
func storeRelease32(word *uint32, value uint32)

// storeFence always follows a storeRelease, which has restrained the compiler already.
func storeFence() {}

func loadFence()
