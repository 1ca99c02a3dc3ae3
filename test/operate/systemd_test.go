package operate

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// whileFrozen stops one thread of a child, as a debugger does.
func whileFrozen(t *testing.T, threadID int, work func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.PtraceSeize(threadID); err != nil {
		testenv.Skip(t, "ptrace: %v", err)
	}
	rig.Check(t, unix.PtraceInterrupt(threadID))
	rig.Must(unix.Wait4(threadID, nil, unix.WALL, nil))(t)
	defer func() { rig.Check(t, unix.PtraceDetach(threadID)) }()
	work()
}

func TestTheWatchdogIsFedOnlyWhileTheControlThreadLives(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(testenv.StateDir(t), "notify")
	manager := rig.Must(net.ListenPacket("unixgram", socket))(t)
	defer manager.Close()
	hear := func(within time.Duration) string {
		rig.Check(t, manager.SetReadDeadline(time.Now().Add(within)))
		buffer := make([]byte, 256)
		n, _, err := manager.ReadFrom(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return ""
		}
		rig.Check(t, err)
		return string(buffer[:n])
	}
	// Without the collector, which would wait for the frozen thread and so silence the watchdog by itself.
	i := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant, Env: []string{"NOTIFY_SOCKET=" + socket, "WATCHDOG_USEC=200000", "GOGC=off"}})
	if first, second := hear(rig.Patience), hear(rig.Patience); !strings.HasPrefix(first, "READY=1\n") || second != "WATCHDOG=1" {
		t.Fatalf("heard %q and %q", first, second)
	}

	whileFrozen(t, fetch(t, i).ControlThreadID, func() {
		rig.Eventually(t, "the feeding to end", func() bool { return hear(time.Second) == "" })
		awaitHealth(t, i, http.StatusServiceUnavailable)
		awaitStatus(t, i, "the control thread does not answer", nil)
	})
	if heard := hear(rig.Patience); heard != "WATCHDOG=1" {
		t.Errorf("after the thaw: %q", heard)
	}
	awaitStatus(t, i, "no session has bound it", nil)
	i.Signal(unix.SIGTERM)
	rig.Eventually(t, "the notice of stopping", func() bool { return hear(time.Second) == "STOPPING=1" })
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	text := string(rig.Must(os.ReadFile(filepath.Join(testenv.Root(), "packaging/awp-edge.service")))(t))
	unit := filepath.Join(t.TempDir(), "awp-edge.service")
	rig.Check(t, os.WriteFile(unit, []byte(strings.Replace(text, "/usr/local/bin/awp-edge", rig.Binary(t), 1)), 0o644))
	output, err := exec.Command(testenv.Tool(t, "systemd-analyze"), "verify", unit).CombinedOutput()
	if err != nil || strings.Contains(string(output), "awp-edge") {
		t.Errorf("%v: %s", err, output)
	}
}
