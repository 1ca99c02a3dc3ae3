package rt

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Thread is what a goroutine asks of the scheduler.
type Thread struct {
	// Name is what ps and top show. The kernel keeps 15 bytes.
	Name string
	// Priority is for SCHED_FIFO, from 1 to 99. 0 asks for none.
	Priority int
	// CPUs are those that the thread may run on. Empty leaves them as they are.
	CPUs []int
}

// Grant is what a thread got.
type Grant struct {
	ThreadID int
	Priority int   // 0 if none was asked for or given
	CPUs     []int // empty if not pinned
	Refused  []Refusal
}

// Refusal is a setting that the system denied, and how to grant it.
type Refusal struct {
	Setting string `json:"setting"`
	Reason  string `json:"reason"`
	Remedy  string `json:"remedy"`
}

func (r Refusal) String() string {
	return fmt.Sprintf("%s was refused (%s): %s", r.Setting, r.Reason, r.Remedy)
}

// Go runs work on an OS thread of its own, and returns once that thread is set up.
// The thread ends with work, so its settings never pass to another goroutine.
// The one thread on which it depends, the Go runtime's monitor, keeps the highest priority granted.
func Go(thread Thread, work func()) Grant {
	granted := make(chan Grant)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread names the process and cannot end. Holding it makes the retry land elsewhere.
			defer runtime.UnlockOSThread()
			granted <- Go(thread, work)
			return
		}
		granted <- thread.applyToSelf()
		work()
	}()
	return <-granted
}

func (t Thread) applyToSelf() Grant {
	// Neither the name nor the slack is worth a report. Without SCHED_FIFO the default slack makes each timer 50 µs late.
	if t.Name != "" {
		_ = os.WriteFile("/proc/thread-self/comm", []byte(t.Name), 0)
	}
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)

	grant := Grant{ThreadID: unix.Gettid()}
	if len(t.CPUs) > 0 {
		if err := pin(t.CPUs); err != nil {
			grant.Refused = append(grant.Refused, Refusal{
				Setting: fmt.Sprintf("pinning to CPUs %v", t.CPUs),
				Reason:  err.Error(),
				Remedy:  "name CPUs that are online and in this process's cpuset (see `taskset -cp $$`)",
			})
		} else {
			grant.CPUs = t.CPUs
		}
	}
	if t.Priority != 0 {
		// Programs started from this thread do not inherit its priority.
		if err := setFIFO(0, t.Priority, unix.SCHED_FLAG_RESET_ON_FORK); err != nil {
			grant.Refused = append(grant.Refused, priorityRefusal(t.Priority, err))
		} else {
			grant.Priority = t.Priority
			raiseMonitor(t.Priority)
		}
	}
	return grant
}

func pin(cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		if cpu >= 0 {
			set.Set(cpu)
		}
	}
	return unix.SchedSetaffinity(0, &set)
}

func setFIFO(threadID, priority int, flags uint64) error {
	return unix.SchedSetAttr(threadID, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: uint32(priority), Flags: flags}, 0)
}

// PrioritizeProcess gives every thread of this process, present and future, one SCHED_FIFO
// priority. Go's scheduler passes a locked goroutine through other threads now and then,
// so a loop is only as punctual as the least of them. Give the loop that same priority:
// the runtime waits for its own threads by yielding, which never lets a lower one run.
//
// It suits a process that does nothing else, and returns what was refused.
func PrioritizeProcess(priority int) []Refusal {
	if priority == 0 {
		return nil
	}
	// A thread born during a pass may have copied its parent too early, so repeat until none is new.
	done := map[int]bool{}
	for known := -1; known != len(done); {
		known = len(done)
		tasks, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return []Refusal{{Setting: "listing this process's threads", Reason: err.Error(), Remedy: "mount /proc"}}
		}
		for _, task := range tasks {
			id, _ := strconv.Atoi(task.Name())
			if err := setFIFO(id, priority, 0); err != nil && !errors.Is(err, unix.ESRCH) {
				return []Refusal{priorityRefusal(priority, err)}
			}
			done[id] = true
		}
	}
	return nil
}

// LockMemory keeps each page of this process in RAM from its first use, and returns what was refused.
func LockMemory() []Refusal {
	// Without MCL_ONFAULT, all that the runtime has merely reserved would become resident.
	if err := unix.Mlockall(unix.MCL_CURRENT | unix.MCL_FUTURE | unix.MCL_ONFAULT); err != nil {
		return []Refusal{{
			Setting: "locking memory",
			Reason:  err.Error(),
			Remedy:  "lift the memlock limit (limits.conf `memlock unlimited`, systemd `LimitMEMLOCK=infinity`, docker `--ulimit memlock=-1`) or grant CAP_IPC_LOCK",
		}}
	}
	return nil
}
