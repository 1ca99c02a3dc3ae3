package so101

import (
	"encoding/binary"
	"os/exec"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const (
	// transferBytes is what cdc_acm counts for each transfer in flight, however short.
	transferBytes = 20 * 64
	// In the kernel's serial_struct.
	serialFlagsAt, skipTestFlag, lowLatencyFlag = 16, 1 << 6, 1 << 13
)

// adapter answers, for one run of the binary, the ioctls in which a USB adapter differs from a pseudo-terminal.
type adapter struct {
	// inFlight is asked before each write.
	inFlight    func() bool
	cancelled   int
	serialFlags uint32
}

// trapIoctls hands those ioctls of this thread and its children to the descriptor that it returns.
func trapIoctls() (int, error) {
	const load, jumpIfEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	filter := []unix.SockFilter{
		{Code: load, K: 0}, // the call's number
		{Code: jumpIfEqual, K: unix.SYS_IOCTL, Jf: 5},
		{Code: load, K: 24}, // its second argument
		{Code: jumpIfEqual, K: unix.TIOCOUTQ, Jt: 4},
		{Code: jumpIfEqual, K: unix.TCFLSH, Jt: 3},
		{Code: jumpIfEqual, K: unix.TIOCGSERIAL, Jt: 2},
		{Code: jumpIfEqual, K: unix.TIOCSSERIAL, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// relax runs a command that writes twice in a row, as the servo's loop does.
func (a *adapter) relax(t *testing.T) {
	var output rig.Log
	cmd := exec.CommandContext(rig.Context(t), rig.Binary(t), "scan", newBench(t).Port, "--relax", "--timeout=5s")
	cmd.Stdout, cmd.Stderr = &output, &output
	var listener int
	trapped, exited := make(chan error), make(chan error, 1)
	go func() {
		runtime.LockOSThread() // for good, so that the filter ends with the goroutine
		var err error
		listener, err = trapIoctls()
		if trapped <- err; err == nil {
			exited <- cmd.Run()
		}
	}()
	if err := <-trapped; err != nil {
		testenv.Skip(t, "no seccomp listener: %v", err)
	}
	defer unix.Close(listener)
	for len(exited) == 0 {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, 20); n > 0 {
			a.answer(listener)
		}
	}
	if err := <-exited; err != nil {
		t.Fatalf("%v: %s", err, &output)
	}
}

func (a *adapter) answer(listener int) {
	var call struct { // seccomp_notif
		id       uint64
		thread   uint32
		_        [5]uint32
		argument [6]uint64
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
		return // a signal interrupted the call, which is made again
	}
	reply := struct { // seccomp_notif_resp
		id, _    uint64
		_, flags uint32
	}{id: call.id}
	word := make([]byte, 4)
	transfer := func(how func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), offset uint64, value uint32) uint32 {
		binary.NativeEndian.PutUint32(word, value)
		_, _ = how(int(call.thread), []unix.Iovec{{Base: &word[0], Len: 4}}, []unix.RemoteIovec{{Base: uintptr(call.argument[2] + offset), Len: 4}}, 0)
		return binary.NativeEndian.Uint32(word)
	}
	switch request := call.argument[1]; {
	case request == unix.TIOCOUTQ && a.inFlight():
		transfer(unix.ProcessVMWritev, 0, transferBytes)
	case request == unix.TCFLSH && call.argument[2] != unix.TCIFLUSH:
		a.cancelled++
	case request == unix.TIOCGSERIAL:
		transfer(unix.ProcessVMWritev, serialFlagsAt, a.serialFlags)
	case request == unix.TIOCSSERIAL:
		a.serialFlags = transfer(unix.ProcessVMReadv, serialFlagsAt, 0)
	default:
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply)))
}

func TestAWriteLeavesThePacketInFlightAlone(t *testing.T) {
	t.Parallel()
	var idleAt time.Time
	overlaps := 0
	a := adapter{inFlight: func() bool {
		if time.Since(idleAt) > 20*time.Millisecond {
			idleAt = time.Now()
			return false
		}
		overlaps++
		return true
	}}
	if a.relax(t); overlaps == 0 || a.cancelled > 0 {
		t.Errorf("%d writes met a packet in flight, and %d cancelled it", overlaps, a.cancelled)
	}
}

func TestAStalledAdapterIsEmptied(t *testing.T) {
	t.Parallel()
	writes := 0
	a := adapter{inFlight: func() bool {
		if writes++; writes == 2 {
			time.Sleep(100 * time.Millisecond)
		}
		return writes == 2 || writes == 3
	}}
	if a.relax(t); a.cancelled == 0 {
		t.Error("old packets stayed in the queue")
	}
}

func TestTheAdapterIsAskedForLowLatency(t *testing.T) {
	t.Parallel()
	a := adapter{inFlight: func() bool { return false }, serialFlags: skipTestFlag}
	if a.relax(t); a.serialFlags != skipTestFlag|lowLatencyFlag {
		t.Errorf("its flags are %#x", a.serialFlags)
	}
}
