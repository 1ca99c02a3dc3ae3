// Package link has the drivers for which an outside process is the arm's controller, or the
// camera. They meet it in named POSIX shared memory. The other end is client/c/awp_link.h,
// and docs/link.md draws the layouts.
package link

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/shm"
)

const poolSuffix = ".pool"

var validName = regexp.MustCompile(`^/[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

// place is where a link is, and the user of its other end.
type place struct {
	name string // for shm_open
	peer int
}

// readPlace takes the options name and user. They default to a name made from the device's id, and this process's user.
func readPlace(name, username, id string) (p place, err error) {
	p = place{cmp.Or(name, "/awp-edge."+id), os.Geteuid()}
	if !validName.MatchString(p.name) || strings.HasSuffix(p.name, poolSuffix) {
		return p, &hal.OptionError{Key: "name", Problem: `must be like "/my-robot.arm": a slash, then at most 63 letters, digits, ".", "_" and "-", not ending in ".pool"`}
	}
	if username == "" {
		return p, nil
	}
	if account, err := user.Lookup(username); err == nil {
		username = account.Uid
	}
	uid, err := strconv.ParseUint(username, 10, 32)
	if err != nil {
		return p, &hal.OptionError{Key: "user", Problem: `must be a name in /etc/passwd, or a user's number such as "1000"`}
	}
	p.peer = int(uid)
	return p, nil
}

// end is the runtime's end of a link.
type end struct {
	place
	segment *shm.Segment
	page    *page
	out     *ringbuf.SlotWriter
	in      *ringbuf.SlotReader
}

// openEnd makes the object unless the other side has, and locks the runtime's half of it.
func openEnd(at place, kind uint64) (*end, error) {
	size := pageBytes
	if kind == armKind {
		size = armBytes
	}
	segment, err := shm.CreateNamedWith(at.name, size, at.peer)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; stop its users and remove it. A device that runs as another user needs the option user, and AWP_EDGE_STATE_DIR if it starts first", err)
	} else if err != nil {
		return nil, err
	}
	e := &end{place: at, segment: segment, page: (*page)(unsafe.Pointer(&segment.Bytes()[0]))}
	if err := e.attach(magic | layoutVersion<<32 | kind<<48); err != nil {
		_ = segment.Close()
		return nil, fmt.Errorf("link %s: %w", at.name, err)
	}
	return e, nil
}

func (e *end) attach(identity uint64) (err error) {
	if !e.page.identity.CompareAndSwap(0, identity) && e.page.identity.Load() != identity {
		return fmt.Errorf("it holds another kind or version of link: use another name, or stop its users and remove /dev/shm%s", e.name)
	}
	if err := e.lock(); err != nil {
		return err
	}
	if e.out, err = ringbuf.NewSlotWriter(e.page.toDevice[:]); err != nil {
		return err
	}
	e.in, err = ringbuf.NewSlotReader(e.page.toRuntime[:])
	return err
}

// lock tries for a while, since a child that was only just forked holds its parent's locks until it executes.
func (e *end) lock() (err error) {
	for range 20 {
		err = unix.FcntlFlock(e.segment.File().Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: runtimeLockByte, Len: 1})
		if !errors.Is(err, unix.EAGAIN) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("another arm, camera or instance is using it: give each its own name in its options")
}

// removed reports whether an object has lost its name, as when systemd cleans up after a user who
// logs out. Those who have it open go on, but nobody else can join them. It does not allocate.
func removed(object *shm.Segment) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(object.File().Fd()), &stat) == nil && stat.Nlink == 0
}

// deviceAttached reports whether a controller or camera has this object open. It does not allocate.
func (e *end) deviceAttached() bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: deviceLockByte, Len: 1}
	return unix.FcntlFlock(e.segment.File().Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type != unix.F_UNLCK
}

// errAbsent allows for a device that is left with an older object, which neither side can tell from none.
func (e *end) errAbsent(device string) error {
	return fmt.Errorf("no %s is running on link %s; if one is, /dev/shm%[2]s was removed after it started: restart it", device, e.name)
}

func (e *end) errRemoved(device string) error {
	return fmt.Errorf("the %s on link %s is silent, and /dev/shm%[2]s was removed while in use: stop any old %[1]s, and start it again", device, e.name)
}

func bytesOf[R any](record *R) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(record)), unsafe.Sizeof(*record))
}

func send[R any](e *end, record *R) {
	_ = e.out.Write(nil, bytesOf(record)) // the layout asserts that it fits
}

// receive replaces record with the other side's newest, if that is unread and whole.
func receive[R any](e *end, record *R) bool {
	var next R
	n, ok, _ := e.in.Read(bytesOf(&next))
	if ok = ok && n == int(unsafe.Sizeof(next)); ok {
		*record = next
	}
	return ok
}

// bell is a futex. A camera's counts rings: a sleeper loads it, looks for news, and sleeps unless it has changed.
// An arm's is 1 while a sleeper asks for a ring, so that a side which never waits costs the other no system call.
type bell struct{ atomic.Uint32 }

const futexWait, futexWake = 0, 1

func (b *bell) ring() {
	b.Add(1)
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(b)), futexWake, 1, 0, 0, 0)
}

func (b *bell) sleep(loaded uint32, timeout time.Duration) {
	limit := unix.NsecToTimespec(int64(timeout))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(b)), futexWait, uintptr(loaded), uintptr(unsafe.Pointer(&limit)), 0, 0)
}

// ask precedes the look for news, and reports whether the last request is still unanswered.
func (b *bell) ask() bool { return b.Swap(1) != 0 }

// answer follows the news. Both swap, so either the sleeper sees the news or this sees the request.
func (b *bell) answer() {
	if b.Swap(0) != 0 {
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(b)), futexWake, 1, 0, 0, 0)
	}
}

// nap sleeps until the answer at most. It keeps the P, as rt.Timer does.
func (b *bell) nap(ns int64) {
	limit := unix.NsecToTimespec(ns)
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(b)), futexWait, 1, uintptr(unsafe.Pointer(&limit)), 0, 0)
}
