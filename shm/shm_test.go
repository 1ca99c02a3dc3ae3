package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/rt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSegmentIsReservedSealedAndPrivate(t *testing.T) {
	const size = 1 << 20
	s := must(Create(strings.Repeat("long", 100), size))
	defer s.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(s.File().Fd()), &stat); err != nil || stat.Blocks*512 < size || stat.Mode&0o777 != 0o600 {
		t.Errorf("%d blocks, mode %o, %v", stat.Blocks, stat.Mode, err)
	}
	if s.File().Truncate(size-1) == nil || s.File().Truncate(size+1) == nil {
		t.Error("the segment can be resized")
	}
	readOnly := must(s.OpenReadOnly())
	defer readOnly.Close()
	if _, err := Map(readOnly, ReadWrite); !errors.Is(err, unix.EACCES) {
		t.Errorf("mapping a read-only descriptor for writing: %v", err)
	}
	view := must(Map(readOnly, ReadOnly))
	defer view.Close()
	if s.Bytes()[size-1] = 7; view.Bytes()[size-1] != 7 {
		t.Error("the mappings differ")
	}
}

func TestShortageNamesTheBytes(t *testing.T) {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_FSIZE, &limit)
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_FSIZE, &limit) }()
	_ = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: limit.Max})
	if _, err := Create("big", 2<<20); err == nil || !strings.Contains(err.Error(), "2097152 bytes") {
		t.Fatal(err)
	}
}

func TestNamedSegmentOutlivesItsCreator(t *testing.T) {
	name := fmt.Sprintf("/awp-edge-test-%d", os.Getpid())
	defer func() { _ = Unlink(name) }()
	first := must(CreateNamed(name, 100))
	first.Bytes()[99] = 7
	_ = first.Close()
	for _, again := range []*Segment{must(OpenNamed(name)), must(CreateNamed(name, 200))} {
		if again.Bytes()[99] != 7 || must(again.File().Stat()).Mode() != 0o600 {
			t.Error("the contents or the mode changed")
		}
		_ = again.Close()
	}
	_ = os.Chmod("/dev/shm"+name, 0o666)
	if _, err := CreateNamed(name, 100); err == nil || !strings.Contains(err.Error(), "0600") {
		t.Errorf("an object open to all: %v", err)
	}
	for _, bad := range []string{"", "/", "a/b", "/.."} {
		if _, err := namedPath(bad); err == nil {
			t.Errorf("%q passes for a name", bad)
		}
	}
}

func TestDescriptorsPassWithinLimits(t *testing.T) {
	near, farFile, err := SocketPair()
	if err != nil {
		t.Fatal(err)
	}
	far := must(FileConn(farFile))
	_ = farFile.Close()
	defer far.Close()
	s := must(Create("passed", 10))
	defer s.Close()
	for range 3 {
		if err := Send(near, []byte("hi"), s.File(), s.File()); err != nil {
			t.Fatal(err)
		}
	}
	_ = near.Close()
	buffer := make([]byte, 2)
	n, files, err := Receive(far, buffer, 2)
	if err != nil || string(buffer[:n]) != "hi" || len(files) != 2 || !os.SameFile(must(files[1].Stat()), must(s.File().Stat())) {
		t.Fatal(n, files, err)
	}
	_, _, tooManyFiles := Receive(far, buffer, 1)
	_, _, tooLong := Receive(far, buffer[:1], 2)
	_, _, hungUp := Receive(far, buffer, 2)
	if tooManyFiles != ErrTruncated || tooLong != ErrTruncated || hungUp != io.EOF {
		t.Fatal(tooManyFiles, tooLong, hungUp)
	}
}

func doorbell(t *testing.T, mode WaitMode) (*Ringer, *Waiter) {
	ringerEnd, waiterEnd, err := NewDoorbell()
	if err != nil {
		t.Fatal(err)
	}
	defer ringerEnd.Close()
	defer waiterEnd.Close()
	wakeMe := new(WakeMe)
	wakeMe.socket.Store(1<<32 - 100)
	waiter := must(NewWaiter(waiterEnd, wakeMe, mode))
	t.Cleanup(func() { _ = waiter.Close() })
	return must(NewRinger(ringerEnd, wakeMe, ReadWrite)), waiter
}

func await(ctx context.Context, w *Waiter, ready func() bool) (err error) {
	for err == nil && !ready() {
		if w.Arm(); !ready() {
			err = w.Sleep(ctx)
		}
	}
	return err
}

func TestDoorbellLosesNoWakeUpAndShowsEveryEnd(t *testing.T) {
	for _, mode := range []WaitMode{ParkGoroutine, BlockThread} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		ping, pinged := doorbell(t, mode)
		pong, ponged := doorbell(t, mode)
		const bounces = 1000
		var sent, echoed atomic.Int32
		go func() {
			defer pong.Close()
			for n := int32(1); n <= bounces && await(ctx, pinged, func() bool { return sent.Load() == n }) == nil; n++ {
				echoed.Add(1)
				pong.Ring()
			}
		}()
		for n := int32(1); n <= bounces; n++ {
			sent.Add(1)
			ping.Ring()
			if err := await(ctx, ponged, func() bool { return echoed.Load() == n }); err != nil && echoed.Load() != n {
				t.Fatalf("mode %d, bounce %d: %v", mode, n, err)
			}
		}
		never := func() bool { return false }
		if mode == ParkGoroutine {
			if err := await(ctx, ponged, never); err != io.EOF {
				t.Errorf("after the ringer closed: %v", err)
			}
		}
		_ = ping.Close()

		idle, waiter := doorbell(t, mode)
		for range 3 {
			brief, cancel := context.WithTimeout(ctx, time.Millisecond)
			if err := await(brief, waiter, never); err != context.DeadlineExceeded {
				t.Errorf("mode %d, past the deadline: %v", mode, err)
			}
			cancel()
		}
		time.AfterFunc(time.Millisecond, waiter.HangUp)
		if err := await(ctx, waiter, never); err != io.EOF {
			t.Errorf("mode %d, after hanging up: %v", mode, err)
		}
		_ = idle.Close()
	}
}

func TestADeadlineEndsShortAndLongSleepsAndWithdrawsTheRequest(t *testing.T) {
	ringer, w := doorbell(t, BlockThread)
	defer ringer.Close()
	for range 3 {
		deadline := rt.Now() + 3*longSleepNS
		for expired := false; !expired; { // a signal may end a sleep
			expired = rt.Now() >= deadline
			w.ArmUntil(deadline)
			if err := w.Sleep(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if w.wakeMe.futex.Load() != 0 {
			t.Error("the request stands")
		}
		w.lastSleepNS = 2 * longSleepNS
	}
}

func TestRingerNeverBlocksAndRingsOnlyWhenAsked(t *testing.T) {
	ringer, waiter := doorbell(t, ParkGoroutine)
	defer ringer.Close()
	for range 10 {
		ringer.Ring()
	}
	if n := must(waiter.socket.Read(make([]byte, 10))); n != 1 {
		t.Errorf("%d rings for one request", n)
	}
	for range 5000 { // far more than the socket holds
		waiter.Arm()
		ringer.Ring()
	}
}
