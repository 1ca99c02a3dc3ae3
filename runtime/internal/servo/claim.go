package servo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

// claimArm makes this the arm's only gateway, until the file is closed.
func claimArm(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// A child that a dead gateway had only just forked holds the lock until it executes.
	for range 20 {
		if err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, shared.ByteLock(shared.GatewayByte)); err == nil {
			return file, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	_ = file.Close()
	return nil, fmt.Errorf("another instance is running in this state directory: stop it, or pass another --state-dir (%s: %w)", path, err)
}

// lockHolder gives pid 0 for a servo in another PID namespace.
func lockHolder(claim *os.File) (pid int, held bool, err error) {
	lock := shared.ByteLock(shared.ServoByte)
	err = unix.FcntlFlock(claim.Fd(), unix.F_OFD_GETLK, lock)
	return int(lock.Pid), err == nil && lock.Type != unix.F_UNLCK, err
}

// evictOrphan removes the servo of a dead gateway, if there is one. It has patience to bring
// the arm to rest and leave by itself, and killed reports that it did not.
func evictOrphan(ctx context.Context, claim *os.File, patience time.Duration) (killed bool, err error) {
	pid, held, err := lockHolder(claim)
	if !held || pid <= 0 {
		return false, err // one that cannot be signalled is waited for by the next servo's ClaimDevice
	}
	orphan, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("reach the old servo, process %d: %w", pid, err)
	}
	defer unix.Close(orphan)
	// Only a second look proves that the descriptor names the holder, and not an heir to its pid.
	if again, held, err := lockHolder(claim); !held || again != pid {
		return false, err
	}

	// Its lease has expired, so a frozen servo can only brake when it thaws.
	_ = unix.PidfdSendSignal(orphan, unix.SIGTERM, nil, 0)
	_ = unix.PidfdSendSignal(orphan, unix.SIGCONT, nil, 0)
	if awaitExit(ctx, orphan, patience) || ctx.Err() != nil {
		return false, ctx.Err()
	}
	_ = unix.PidfdSendSignal(orphan, unix.SIGKILL, nil, 0)
	if !awaitExit(ctx, orphan, patience) {
		return true, fmt.Errorf("the old servo, process %d, survives SIGKILL: it may be stuck in a device's kernel driver", pid)
	}
	return true, nil
}

func awaitExit(ctx context.Context, pidfd int, patience time.Duration) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && ctx.Err() == nil; {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 50); ready > 0 {
			return true
		}
	}
	return false
}
