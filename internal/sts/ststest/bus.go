// Package ststest emulates a bus of STS3215 servos on a pseudo-terminal. It shares no code
// with package sts, and Feetech's own SDK checks it.
package ststest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/rt"
)

// Mishap is what can befall a reply.
type Mishap int

// The mishaps.
const (
	Dropped Mishap = iota
	Corrupt
	Truncated
	Split
	// Late replies come just before those to the next request.
	Late
	Mishaps
)

// Bus is the servos and their USB adapter.
type Bus struct {
	// Port is a link to the serial port, which lasts across Unplug and Plug.
	Port string
	t    testing.TB
	stop func()

	mu       sync.Mutex
	servos   []*Servo
	advanced time.Time
	random   *rand.Rand
	odds     [Mishaps]float64
	befallen [Mishaps]int
	// Once these have grown, the bus allocates nothing.
	reply, output, late []byte
	pauseAt             int // in output, or 0
}

// Start plugs in a bus of limp, uncalibrated servos, until the test ends.
func Start(t testing.TB, ids ...byte) *Bus {
	b := &Bus{Port: filepath.Join(t.TempDir(), "tty"), t: t, advanced: time.Now(), random: rand.New(rand.NewPCG(1, 2))}
	for i, id := range ids {
		b.servos = append(b.servos, newServo(id))
		b.servos[i].Shaft.Position += float64(37 * i)
	}
	b.Plug()
	t.Cleanup(b.Unplug)
	return b
}

// With lends the servo at an index of Start's list.
func (b *Bus) With(index int, use func(*Servo)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.advance()
	use(b.servos[index])
}

// Each lends every servo in turn.
func (b *Bus) Each(use func(*Servo)) {
	for i := range b.servos {
		b.With(i, use)
	}
}

// Servo is a copy of one.
func (b *Bus) Servo(index int) *Servo {
	var copied Servo
	b.With(index, func(s *Servo) { copied = *s })
	return &copied
}

// Afflict sets the share of replies that a mishap befalls, and returns how many it has so far.
func (b *Bus) Afflict(mishap Mishap, share float64) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.odds[mishap] = share
	return b.befallen[mishap]
}

func (b *Bus) advance() {
	now := time.Now()
	for _, s := range b.servos {
		s.advance(now.Sub(b.advanced).Seconds())
	}
	b.advanced = now
}

func (b *Bus) check(err error) {
	if err != nil {
		b.t.Fatal(err)
	}
}

// Plug makes a new port.
func (b *Bus) Plug() {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	b.check(err)
	b.check(unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	b.check(err)
	path := fmt.Sprint("/dev/pts/", number)
	// While this end stays open, a host may come and go without a hang-up.
	slave, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	b.check(err)
	b.check(os.Symlink(path, b.Port))
	var unplugged atomic.Bool
	done := make(chan struct{})
	// A real bus does not queue for a CPU, so ask not to. It works without.
	rt.Go(rt.Thread{Name: "servo-bus", Priority: 10}, func() {
		defer close(done)
		b.serve(master, slave, &unplugged)
	})
	b.stop = sync.OnceFunc(func() {
		unplugged.Store(true)
		<-done
		_, lost := os.Stat(b.Port)
		if err := errors.Join(lost, os.Remove(b.Port), unix.Close(master), unix.Close(slave)); err != nil {
			b.t.Errorf("something else removed the emulator's link or closed its descriptors: %v", err)
		}
	})
}

// Unplug takes the port away. The servos keep their power.
func (b *Bus) Unplug() { b.stop() }

func (b *Bus) serve(master, slave int, unplugged *atomic.Bool) {
	var input [4096]byte
	for kept := 0; !unplugged.Load(); {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(master), Events: unix.POLLIN}}, 20)
		// A real port forgets TIOCEXCL when its holder is killed. A pseudo-terminal does not.
		_ = unix.IoctlSetInt(slave, unix.TIOCNXCL, 0)
		n, err := unix.Read(master, input[kept:])
		if err != nil {
			continue
		}
		settings, err := unix.IoctlGetTermios(slave, unix.TCGETS2)
		if err != nil {
			continue
		}
		b.mu.Lock()
		b.advance()
		b.output, b.pauseAt = b.output[:0], 0
		kept = copy(input[:], b.hear(input[:kept+n], int(settings.Ospeed)))
		b.mu.Unlock()
		if b.pauseAt > 0 {
			_, _ = unix.Write(master, b.output[:b.pauseAt])
			time.Sleep(time.Millisecond)
		}
		_, _ = unix.Write(master, b.output[b.pauseAt:])
	}
}
