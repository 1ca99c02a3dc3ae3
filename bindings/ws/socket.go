package ws

import (
	"context"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
)

// agentSocket lets a pong share its write with the command that answers the frame before the ping.
// That spares the agent a system call, and the world a wake-up and a wait for the pong.
type agentSocket struct {
	*net.TCPConn
	pongIsNext, holding atomic.Bool

	mu   sync.Mutex // held for a whole write
	held []byte
}

func (s *agentSocket) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Control: limitUnsent}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.TCPConn = conn.(*net.TCPConn)
	return s, nil
}

// pinged runs on the reader. If a command's write is held in the pong's place, the pong takes it along.
func (s *agentSocket) pinged(context.Context, []byte) bool {
	s.pongIsNext.Store(true)
	return true
}

func (s *agentSocket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hold := s.pongIsNext.Swap(false)
	if !hold && len(s.held) == 0 {
		return s.TCPConn.Write(p)
	}
	s.held = append(s.held, p...)
	if s.holding.Store(hold); hold {
		return len(p), nil
	}
	if _, err := s.TCPConn.Write(s.held); err != nil {
		return 0, err
	}
	s.held = s.held[:0]
	return len(p), nil
}

// Read never waits with a pong held, since the world sends nothing more on that channel without it.
func (s *agentSocket) Read(p []byte) (int, error) {
	if s.holding.Load() {
		runtime.Gosched() // the receiver goes first
	}
	if s.holding.Load() {
		if _, err := s.Write(nil); err != nil {
			return 0, err
		}
	}
	return s.TCPConn.Read(p)
}
