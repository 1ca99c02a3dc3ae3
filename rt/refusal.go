package rt

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

var (
	// cpuGroup finds the cpu controller's group under cgroup v1, in /proc/self/cgroup.
	cpuGroup = regexp.MustCompile(`(?m)^\d+:((?:\w+,)*cpu(?:,\w+)*):(.*)$`)
	// allUsers is the uid_map of the one namespace whose capabilities the scheduler heeds.
	allUsers = regexp.MustCompile(`^\s*0\s+0\s+4294967295\s*$`)
)

const (
	noBudget = "a kernel with CONFIG_RT_GROUP_SCHED gives this control group no real-time budget"
	// The kernel makes that check only while it throttles real-time tasks.
	liftBudgets = "run `sudo sysctl kernel.sched_rt_runtime_us=-1` and keep that in /etc/sysctl.d, which works under systemd and Docker too"
)

func priorityRefusal(priority int, err error) Refusal {
	r := Refusal{Setting: fmt.Sprintf("SCHED_FIFO priority %d", priority), Reason: err.Error()}
	switch budget := emptyBudget(); {
	case errors.Is(err, unix.EINVAL):
		r.Remedy = "choose a priority from 1 to 99"
	case !entitled(priority):
		r.Remedy = fmt.Sprintf("raise the rtprio limit to %[1]d (limits.conf `rtprio %[1]d`, systemd `LimitRTPRIO=%[1]d`, docker `--ulimit rtprio=%[1]d`) or grant CAP_SYS_NICE", priority)
	case budget != "":
		r.Reason, r.Remedy = noBudget, liftBudgets+"; or raise "+budget+" and its parents' (docker `--cpu-rt-runtime`)"
	default: // cgroup v2 shows no budget
		r.Reason += " despite the limit or capability: most likely " + noBudget
		r.Remedy = liftBudgets + "; or else lift a sandbox such as systemd's `RestrictRealtime`"
	}
	return r
}

// entitled reports whether this process's limit or capabilities allow a priority.
func entitled(priority int) bool {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_RTPRIO, &limit) == nil && limit.Cur >= uint64(priority) {
		return true
	}
	var capabilities [2]unix.CapUserData
	users, _ := os.ReadFile("/proc/self/uid_map")
	return unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]) == nil &&
		capabilities[0].Effective&(1<<unix.CAP_SYS_NICE) != 0 && allUsers.Match(users)
}

// emptyBudget is the file that gives this process's control group no real-time budget, if it can be seen.
func emptyBudget() string {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	if group := cpuGroup.FindSubmatch(groups); group != nil {
		file := fmt.Sprintf("/sys/fs/cgroup/%s%s/cpu.rt_runtime_us", group[1], group[2])
		if budget, _ := os.ReadFile(file); string(budget) == "0\n" {
			return file
		}
	}
	return ""
}
