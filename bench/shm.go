package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

// The shm suite bounces a number between two pinned processes. Each is a world to the other,
// so both directions take the same path. A spinning path is too quick to time with one clock
// reading at each end, and half its round trip counts. On a blocking path the number is the
// time of sending, which waits until the receiver is really asleep.

const (
	echoRole = "bench-shm"
	// lastBounce ends a turn.
	lastBounce    = 1 << 62
	warmUpBounces = 20
	fallAsleepNS  = 50_000
)

func init() {
	register(suite{
		name: "shm", duration: 10 * time.Second, open: openSHM,
		roles: map[string]func([]string) error{echoRole: playEcho, endRole: playEnd},
	})
}

// path is one process's end of a way to the other process and back.
type path struct {
	name     string
	blocking bool
	send     func(number uint64) error
	receive  func() (number uint64, err error)
}

// side is one of the two processes.
type side struct {
	index   int // 0 measures and 1 echoes
	cpu     int
	dir     string
	control *net.UnixConn
	paths   []path // in the same order on both sides
	closers []func()
}

func (s *side) socket(index int) string { return filepath.Join(s.dir, strconv.Itoa(index)) }

func (s *side) onClose(do func()) { s.closers = append(s.closers, do) }

func (s *side) close() {
	for i := len(s.closers) - 1; i >= 0; i-- {
		s.closers[i]()
	}
}

// meet returns when the other side has called it too.
func (s *side) meet() error {
	if err := shm.Send(s.control, []byte{0}); err != nil {
		return err
	}
	_, _, err := shm.Receive(s.control, []byte{0}, 0)
	return err
}

// pinned runs work on this side's core.
func (s *side) pinned(work func() error) error {
	result := make(chan error, 1)
	grant := rt.Go(rt.Thread{Name: echoRole, CPUs: []int{s.cpu}}, func() { result <- work() })
	err := <-result
	if len(grant.Refused) > 0 {
		return errors.New(grant.Refused[0].String())
	}
	return err
}

func openSHM(ctx context.Context) (*plan, error) {
	cpus, err := twoCores()
	if err != nil {
		return nil, err
	}
	s := &side{cpu: cpus[0]}
	if err := s.startEcho(ctx, cpus[1]); err != nil {
		s.close()
		return nil, err
	}
	p := &plan{
		rounds: 41, // short turns are likelier to find the machine in the same state as their floor did
		close:  s.close,
		targets: []target{
			{name: "shm/spin/64B", baseline: "floor/spin", percentile: 50, atMost: 1.5},
			{name: "shm/spin/6MB", baseline: "shm/spin/64B", percentile: 50, atMost: 2},
			{name: "shm/wake/64B", baseline: "floor/wake", percentile: 50, atMost: 1.1},
			{name: "shm/spin/setpoint", baseline: "floor/spin", percentile: 50},
		},
		notes: []string{fmt.Sprintf("shm: one way between two processes on CPUs %d and %d. spin is half a back-to-back round trip; wake reaches a sleeping reader.\n"+
			"The 4kB and 6MB frames are lent, with one cache line written and read. floor/wake is a futex.", cpus[0], cpus[1])},
	}
	for i := range s.paths {
		p.turns = append(p.turns, func(_ context.Context, duration time.Duration, into *round) error {
			return s.pinned(func() error { return s.measure(i, duration, into) })
		})
	}
	return p, nil
}

func (s *side) startEcho(ctx context.Context, cpu int) (err error) {
	if s.dir, err = os.MkdirTemp("", "awp-bench"); err != nil {
		return err
	}
	s.onClose(func() { _ = os.RemoveAll(s.dir) })
	floor, err := shm.Create("floor", floorBytes)
	if err != nil {
		return err
	}
	s.onClose(func() { _ = floor.Close() })
	control, childEnd, err := shm.SocketPair()
	if err != nil {
		return err
	}
	s.control = control
	child := role.Command(echoRole, s.dir, strconv.Itoa(cpu))
	child.ExtraFiles = []*os.File{childEnd, floor.File()}
	err = child.Start()
	_ = childEnd.Close()
	if err != nil {
		_ = control.Close()
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	exited := make(chan struct{})
	go func() {
		cancel(fmt.Errorf("the echoing process ended: %v", child.Wait()))
		close(exited)
	}()
	s.onClose(func() { _ = child.Process.Kill(); <-exited; _ = control.Close() })
	return s.openPaths(ctx, floor)
}

func (s *side) openPaths(ctx context.Context, floor *shm.Segment) error {
	s.addFloors(ctx, floor.Bytes())
	return s.addFramePaths(ctx)
}

func (s *side) measure(index int, duration time.Duration, into *round) error {
	p := s.paths[index]
	if err := shm.Send(s.control, []byte{byte(index)}); err != nil {
		return err
	}
	latencies := into.histogram(p.name)
	return p.bounce(duration, func(ns int64) { record(latencies, ns) })
}

// bounce needs echo at the other end.
func (p path) bounce(duration time.Duration, sample func(ns int64)) error {
	if p.blocking {
		return timeWakeUps(p, duration, sample)
	}
	return timeRoundTrips(p, duration, sample)
}

func spinUntil(dueNS int64) (nowNS int64) {
	for nowNS < dueNS {
		nowNS = rt.Now()
	}
	return nowNS
}

func timeOnceAsleep() uint64 { return uint64(spinUntil(rt.Now() + fallAsleepNS)) }

func timeWakeUps(p path, duration time.Duration, sample func(ns int64)) error {
	deadline := rt.Now() + int64(duration)
	for bounces := 0; ; bounces++ {
		number := timeOnceAsleep()
		if bounces > warmUpBounces && int64(number) > deadline {
			number = lastBounce
		}
		if err := p.send(number); err != nil {
			return err
		}
		sent, err := p.receive()
		if err != nil || number == lastBounce {
			return err
		}
		if bounces >= warmUpBounces {
			sample(rt.Now() - int64(sent))
		}
	}
}

func timeRoundTrips(p path, duration time.Duration, sample func(ns int64)) error {
	var previous, deadline int64
	for number := uint64(1); ; number++ {
		if number > warmUpBounces+1 && previous > deadline {
			number = lastBounce
		}
		if err := p.send(number); err != nil {
			return err
		}
		// Timing from send to send does the bookkeeping while the number is under way.
		now := rt.Now()
		if number > warmUpBounces {
			sample((now - previous) / 2)
		} else {
			deadline = now + int64(duration)
		}
		previous = now
		echoed, err := p.receive()
		if err == nil && echoed != number {
			err = fmt.Errorf("%s returned %d for %d", p.name, echoed, number)
		}
		if err != nil || number == lastBounce {
			return err
		}
	}
}

func playEcho(args []string) error {
	cpu, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	s := &side{index: 1, cpu: cpu, dir: args[0]}
	if s.control, err = shm.FileConn(os.NewFile(3, "control")); err != nil {
		return err
	}
	floor, err := shm.Map(os.NewFile(4, "floor"), shm.ReadWrite)
	if err != nil {
		return err
	}
	if err := s.openPaths(context.Background(), floor); err != nil {
		return err
	}
	// This goroutine stays on the socket, so the process ends with its parent even in mid-spin.
	for index := []byte{0}; ; {
		if _, _, err := shm.Receive(s.control, index, 0); err != nil {
			return os.RemoveAll(s.dir)
		}
		p := s.paths[index[0]]
		rt.Go(rt.Thread{Name: echoRole, CPUs: []int{cpu}}, func() {
			if err := echo(p); err != nil {
				fmt.Fprintf(os.Stderr, "%s: %v\n", p.name, err)
				os.Exit(1)
			}
		})
	}
}

func echo(p path) error {
	for {
		number, err := p.receive()
		if p.blocking && number != lastBounce {
			number = timeOnceAsleep()
		}
		if err == nil {
			err = p.send(number)
		}
		if err != nil || number == lastBounce {
			return err
		}
	}
}
