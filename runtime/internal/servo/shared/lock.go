package shared

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// An arm's lock file has a byte for its gateway and a byte for its servo. The kernel drops
// a lock when its holder dies, so nothing is ever left to clean.
const (
	GatewayByte = iota
	ServoByte
)

// ByteLock describes an exclusive lock on one of those bytes.
func ByteLock(offset int64) *unix.Flock_t {
	return &unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
}

// ClaimDevice waits until this process is the arm's only servo, which it stays until it exits.
// Its lock is of the classic kind, which names its holder.
func ClaimDevice(path string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	for {
		if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLKW, ByteLock(ServoByte)); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
