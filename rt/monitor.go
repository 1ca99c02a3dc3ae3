package rt

import (
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

var raisingMonitor sync.Mutex

// raiseMonitor keeps Go's monitor thread, sysmon, at or above a priority. The monitor briefly holds
// each goroutine that is in a system call, and one that returns meanwhile spins until it lets go.
// A real-time thread that had just preempted the monitor would spin for up to a second.
func raiseMonitor(priority int) {
	raisingMonitor.Lock()
	defer raisingMonitor.Unlock()
	if id, ok := monitorID(); ok {
		if now, err := unix.SchedGetAttr(id, 0); err == nil && int(now.Priority) < priority {
			// The threads that it starts stay ordinary. What was granted to the caller is granted here too.
			_ = setFIFO(id, priority, unix.SCHED_FLAG_RESET_ON_FORK)
		}
	}
}

// monitorID relies on the runtime starting the monitor first, and on /proc listing threads by age.
func monitorID() (id int, ok bool) {
	tasks, err := os.Open("/proc/self/task")
	if err != nil {
		return 0, false
	}
	defer tasks.Close()
	oldest, _ := tasks.Readdirnames(2)
	if len(oldest) < 2 {
		return 0, false
	}
	id, err = strconv.Atoi(oldest[1])
	return id, err == nil
}
