package ws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// maxUnsentBytes keeps old commands from piling up in the kernel while the link is down.
	maxUnsentBytes = 16 << 10
	// directBytes is a frame that a writable socket takes without blocking.
	directBytes = 2 << 10
)

func limitUnsent(_, _ string, socket syscall.RawConn) error {
	var refused error
	err := socket.Control(func(fd uintptr) {
		refused = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsentBytes)
	})
	return errors.Join(err, refused)
}

// sender writes from the caller's goroutine where it may. A latest-wins frame that could
// block waits in a slot, where the next one replaces it.
type sender struct {
	agent   *agent
	channel bindings.Channel
	raw     syscall.RawConn
	encoded []byte

	mu       sync.Mutex
	waiting  []byte // empty for none
	draining bool   // a goroutine is emptying the slot
}

func (a *agent) Sender(_ context.Context, channel bindings.Channel) (bindings.Sender, error) {
	raw, err := a.socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	return &sender{agent: a, channel: channel, raw: raw}, nil
}

// Send loses the connection if ctx ends part-way through a reliable frame.
func (s *sender) Send(ctx context.Context, frame *wire.Frame) error {
	a, own := s.agent, *frame
	if err := cmp.Or(a.Err(), ctx.Err()); err != nil {
		return err
	}
	if own.EncodedLen() > a.maxFrameBytes {
		return bindings.ErrFrameTooLarge
	}
	own.ChannelID = s.channel.ID
	s.encoded = wire.AppendFrame(s.encoded[:0], &own)
	if s.channel.Class != wire.Reliable {
		return s.sendNewest()
	}
	select {
	case a.writeTurn <- struct{}{}:
		return a.write(ctx, s.encoded)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sender) sendNewest() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.draining && len(s.encoded) <= directBytes && s.writable() {
		select {
		case s.agent.writeTurn <- struct{}{}:
			return s.agent.write(context.Background(), s.encoded)
		default:
		}
	}
	s.waiting, s.encoded = s.encoded, s.waiting
	if !s.draining {
		s.draining = true
		go s.drain()
	}
	return nil
}

func (s *sender) writable() (ready bool) {
	_ = s.raw.Control(func(fd uintptr) { // a closed socket is not writable
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0)
		ready = n > 0
	})
	return ready
}

func (s *sender) drain() {
	for message := []byte(nil); ; {
		s.agent.writeTurn <- struct{}{}
		s.mu.Lock()
		message, s.waiting = s.waiting, message[:0]
		s.draining = len(message) > 0
		s.mu.Unlock()
		if len(message) == 0 {
			<-s.agent.writeTurn
			return
		}
		_ = s.agent.write(context.Background(), message) // the next Send reports a lost connection
	}
}

// write gives up the turn that the caller took.
func (a *agent) write(ctx context.Context, message []byte) error {
	defer func() { <-a.writeTurn }()
	if err := a.conn.Write(ctx, websocket.MessageBinary, message); err != nil {
		return fmt.Errorf("%w: %w", bindings.ErrClosed, err)
	}
	return nil
}
