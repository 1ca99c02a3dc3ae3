package schedtrace

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// Unavailable is Start's error when the system does not allow tracing.
type Unavailable struct{ Missing, Remedy string }

func (u *Unavailable) Error() string { return "tracing needs " + u.Missing + ": " + u.Remedy }

func explain(err error) error {
	if lacking := lackingCapabilities(); len(lacking) > 0 {
		return &Unavailable{strings.Join(lacking, " and "), "run it with sudo, or in a container with `--cap-add BPF --cap-add PERFMON`"}
	}
	if errors.Is(err, unix.EPERM) {
		return &Unavailable{fmt.Sprintf("leave to call bpf (%v)", err), "run it as the machine's root, outside any user namespace, seccomp filter or kernel lockdown"}
	}
	return &Unavailable{fmt.Sprintf("a kernel that takes its programs (%v)", err), "use Linux 5.8 or later, built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS"}
}

func lackingCapabilities() (names []string) {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // cannot fail for this thread
	has := func(capability int) bool { return sets[capability/32].Effective&(1<<(capability%32)) != 0 }
	if has(unix.CAP_SYS_ADMIN) {
		return nil
	}
	if !has(unix.CAP_BPF) {
		names = append(names, "CAP_BPF")
	}
	if !has(unix.CAP_PERFMON) {
		names = append(names, "CAP_PERFMON")
	}
	return names
}
