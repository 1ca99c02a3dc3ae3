package doctor

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	cpuDir = "sys/devices/system/cpu/"
	// slowIdleUS is the exit latency from which a sleep state shows in a 1 kHz loop's lateness.
	slowIdleUS = 50
	// socketBytes is what the QUIC library asks for. WebRTC asks for less.
	socketBytes = 7 << 20
	// minAvailableKiB holds the runtime, a camera's pool and the audit log's queue.
	minAvailableKiB = 256 << 10
)

func (m machine) examine() []Finding {
	return []Finding{m.preemption(), m.hypervisor(), m.governor(), m.idleStates(), m.isolation(), m.socketBuffers(), m.memory()}
}

func (m machine) preemption() Finding {
	const check, realtimeKernel = "kernel preemption", "install a PREEMPT_RT kernel (Debian: linux-image-rt-amd64 or -arm64)"
	built := strings.Fields(m.read("proc/sys/kernel/version"))
	// debugfs has the mode in force, but is root's alone.
	mode := m.read("sys/kernel/debug/sched/preempt")
	full := strings.Contains(mode, "(full)") || mode == "" && slices.Contains(strings.Fields(m.read("proc/cmdline")), "preempt=full")
	switch dynamic := slices.Contains(built, "PREEMPT_DYNAMIC"); {
	case slices.Contains(built, "PREEMPT_RT"):
		return Finding{check, OK, "PREEMPT_RT", ""}
	case slices.Contains(built, "PREEMPT"), dynamic && full:
		return Finding{check, Advice, "full, but interrupts and locks can still delay a tick", realtimeKernel}
	case dynamic:
		return Finding{check, Advice, "chosen at boot, and not set to full there", "boot with `preempt=full`, or " + realtimeKernel}
	}
	return Finding{check, Advice, "none, so kernel work can delay a tick by milliseconds", realtimeKernel}
}

func (m machine) hypervisor() Finding {
	const check = "hypervisor"
	if slices.Contains(strings.Fields(m.read("proc/cpuinfo")), "hypervisor") {
		return Finding{check, Advice, "this is a virtual machine, whose host can stop any CPU at any time", "drive real hardware from a physical machine"}
	}
	return Finding{check, OK, "the CPU reports none", ""}
}

func (m machine) governor() Finding {
	const check = "CPU governor"
	files, _ := fs.Glob(m.root, cpuDir+"cpu[0-9]*/cpufreq/scaling_governor")
	if len(files) == 0 {
		return Finding{check, OK, "the kernel does not scale the frequency", ""}
	}
	for _, file := range files {
		if governor := m.read(file); governor != "performance" {
			return Finding{check, Advice, governor + ", so ticks may run at a low frequency", "`sudo cpupower frequency-set -g performance`"}
		}
	}
	return Finding{check, OK, "performance", ""}
}

func (m machine) idleStates() Finding {
	const check = "CPU idle states"
	files, _ := fs.Glob(m.root, cpuDir+"cpu[0-9]*/cpuidle/state*/latency")
	slowestUS := 0
	for _, file := range files {
		if latencyUS, _ := strconv.Atoi(m.read(file)); m.read(path.Dir(file)+"/disable") != "1" {
			slowestUS = max(slowestUS, latencyUS)
		}
	}
	if slowestUS >= slowIdleUS {
		return Finding{check, Advice, fmt.Sprintf("the deepest takes %d µs to leave", slowestUS),
			"set realtime.keep_cpus_awake, which needs write access to /dev/cpu_dma_latency, or run `sudo cpupower idle-set -D 10`, or set realtime.early_wake_us"}
	}
	return Finding{check, OK, "none is slow to leave", ""}
}

func (m machine) isolation() Finding {
	const check = "CPU isolation"
	if isolated := m.read(cpuDir + "isolated"); isolated != "" {
		return Finding{check, OK, "CPUs " + isolated + " are kept free for realtime.servo_cpus", ""}
	}
	return Finding{check, Advice, "no CPU is kept free for the servo",
		"with a core to spare, boot with the like of `isolcpus=3 irqaffinity=0-2` and set realtime.servo_cpus = [3]"}
}

func (m machine) socketBuffers() Finding {
	const check = "socket buffers"
	fix := fmt.Sprintf("on the host, `sudo sysctl -w net.core.rmem_max=%[1]d net.core.wmem_max=%[1]d`, and keep that in /etc/sysctl.d", socketBytes)
	receive, err := strconv.Atoi(m.read("proc/sys/net/core/rmem_max"))
	if err != nil {
		return Finding{check, Advice, "the limits cannot be read from here", fix}
	}
	send, _ := strconv.Atoi(m.read("proc/sys/net/core/wmem_max"))
	text := fmt.Sprintf("up to %d KiB in and %d KiB out", receive>>10, send>>10)
	if min(receive, send) < socketBytes {
		return Finding{check, Advice, text + ", so WebTransport and WebRTC may lose large frames", fix}
	}
	return Finding{check, OK, text, ""}
}

// memory bounds the agents' segments, which are memfds and so not limited by /dev/shm.
func (m machine) memory() Finding {
	const check = "memory"
	_, rest, _ := strings.Cut(m.read("proc/meminfo"), "MemAvailable:")
	var availableKiB int
	if _, err := fmt.Sscan(rest, &availableKiB); err != nil {
		return Finding{check, Advice, "/proc/meminfo does not say how much is available", "mount /proc"}
	}
	text := fmt.Sprintf("%d MiB available for frames shared with policies", availableKiB>>10)
	if availableKiB < minAvailableKiB {
		return Finding{check, Advice, text, "stop other programs, or lower each camera's size or max_readers"}
	}
	return Finding{check, OK, text, ""}
}
