package control

import (
	"errors"
	"math"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/yield"
	"github.com/awp-edge/awp-edge/rt"
)

const never = math.MaxInt64

// poller is an epoll with an alarm and a doorbell. Only wake may be called from other goroutines.
type poller struct {
	epoll, doorbell, alarm int
	alarmNS                int64
	handlers               map[int32]func(events uint32)
	events                 [64]unix.EpollEvent
	yield                  yield.Early
}

func newPoller() (*poller, error) {
	p := &poller{alarmNS: never, handlers: map[int32]func(uint32){}}
	var failures [3]error
	p.epoll, failures[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	p.doorbell, failures[1] = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	p.alarm, failures[2] = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	err := errors.Join(failures[:]...)
	if err == nil {
		// Each write to the one and each expiry of the other is an edge, so neither needs reading.
		err = errors.Join(
			p.add(p.doorbell, unix.EPOLLIN|unix.EPOLLET, func(uint32) {}),
			p.add(p.alarm, unix.EPOLLIN|unix.EPOLLET, func(uint32) { p.alarmNS = never }))
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) add(fd int, events uint32, handle func(events uint32)) error {
	if err := unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}); err != nil {
		return err
	}
	p.handlers[int32(fd)] = handle
	return nil
}

// change fails only for a descriptor that is not watched.
func (p *poller) change(fd int, events uint32) {
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_MOD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (p *poller) remove(fd int) {
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, fd, nil) // fails only if fd is not watched
	delete(p.handlers, int32(fd))
}

var doorbellRing = [8]byte{1}

func (p *poller) wake() { _, _ = unix.Write(p.doorbell, doorbellRing[:]) }

// wait handles the events that come by untilNS. It may return early. With zero it does not block.
func (p *poller) wait(untilNS int64) {
	timeout := -1
	if untilNS == 0 {
		timeout = 0
	} else if untilNS < p.alarmNS { // setting the alarm costs more than a needless wake-up
		p.alarmNS = untilNS
		_ = unix.TimerfdSettime(p.alarm, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(untilNS)}, nil)
	}
	if timeout != 0 {
		now := rt.Now()
		p.yield.BeforeSleep(now, now)
	}
	n, err := unix.EpollWait(p.epoll, p.events[:], timeout)
	if err != nil && err != unix.EINTR {
		panic("control: epoll_wait: " + err.Error())
	}
	for _, event := range p.events[:max(n, 0)] {
		if handle := p.handlers[event.Fd]; handle != nil {
			handle(event.Events)
		}
	}
}

func (p *poller) close() {
	for _, fd := range []int{p.epoll, p.doorbell, p.alarm} {
		_ = unix.Close(fd)
	}
}
