// Package yield lets a loop choose when it passes through Go's scheduler. To Go, a goroutine that only ever
// sleeps in system calls is hogging its P, and after 10 ms it is preempted just as it wakes to do its work.
package yield

import (
	"runtime"
	"time"
)

const everyNS = int64(7 * time.Millisecond)

// Early belongs to one goroutine. The zero value is ready.
type Early struct{ lastNS int64 }

// BeforeSleep yields if the goroutine would otherwise be near preemption at wakeNS, and reports whether it did.
// A caller that does not know when it will wake passes nowNS for both.
func (e *Early) BeforeSleep(nowNS, wakeNS int64) bool {
	if wakeNS-e.lastNS < everyNS {
		return false
	}
	e.lastNS = nowNS
	runtime.Gosched()
	return true
}
