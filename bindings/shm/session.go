package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/shm"
)

// session is the world end of one authenticated connection.
type session struct {
	socket   *net.UnixConn
	peer     string // names the agent among a topic's readers
	originNS int64
	end      context.CancelCauseFunc
	ended    <-chan struct{}
	running  sync.WaitGroup

	// sealing lets one receipt be due at a time.
	sealing  sync.Mutex
	receipts chan struct{}
}

// serveAttachment returns once every channel has let go of the attachment, with nil after an orderly end.
func serveAttachment(ctx context.Context, socket *net.UnixConn, attachment bindings.Attachment) error {
	ctx, end := context.WithCancelCause(ctx)
	s := &session{socket: socket, peer: peerName(socket), originNS: attachment.ClockOriginNS(), end: end, ended: ctx.Done(), receipts: make(chan struct{}, 1)}
	if named, ok := attachment.(interface{ Name() string }); ok {
		s.peer = named.Name()
	}
	s.running.Go(s.watchHangUp)
	s.running.Go(func() {
		select {
		case <-attachment.Done():
			end(nil)
		case <-ctx.Done():
		}
		_ = socket.CloseRead()
	})
	end(s.offerChannels(ctx, attachment))
	s.running.Wait()
	cause := context.Cause(ctx)
	for _, orderly := range []error{context.Canceled, bindings.ErrClosed, io.EOF, unix.EPIPE, unix.ECONNRESET} {
		if errors.Is(cause, orderly) {
			return nil
		}
	}
	return cause
}

func peerName(socket *net.UnixConn) string {
	name := "shm agent"
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				name = fmt.Sprintf("shm agent, pid %d", peer.Pid)
			}
		})
	}
	return name
}

func (s *session) watchHangUp() {
	for buffer := make([]byte, len(receipt)); ; {
		n, _, err := shm.Receive(s.socket, buffer, 0)
		if err == nil && string(buffer[:n]) == receipt && len(s.receipts) == 0 {
			s.receipts <- struct{}{}
			continue
		}
		if err == nil || errors.Is(err, shm.ErrTruncated) {
			err = errors.New("an agent may send nothing on the socket after its hello, except receipts")
		}
		s.end(err)
		return
	}
}

func (s *session) offerChannels(ctx context.Context, attachment bindings.Attachment) error {
	for _, sink := range attachment.Sinks() {
		if err := s.offerSink(ctx, sink); err != nil {
			return fmt.Errorf("channel %s: %w", sink.Channel().Name, err)
		}
	}
	if err := s.send(message{kind: ready}); err != nil {
		return err
	}
	stops := map[string]func(){} // by name, since each subscription has a new id
	for {
		feed, err := attachment.NextFeed(ctx)
		if err != nil {
			return err
		}
		name := feed.Channel().Name
		// A channel's earlier feed gives up its place among the readers before the new one asks.
		if stop := stops[name]; stop != nil {
			stop()
		}
		feedCtx, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		stops[name] = func() { cancel(); <-done }
		s.running.Go(func() {
			defer close(done)
			defer feed.Close()
			if err := s.serveFeed(feedCtx, feed); err != nil && feedCtx.Err() == nil && !errors.Is(err, bindings.ErrClosed) {
				s.end(fmt.Errorf("channel %s: %w", name, err))
			}
		})
	}
}

func (s *session) send(m message, files ...*os.File) error {
	m.originNS = s.originNS
	_ = s.socket.SetWriteDeadline(time.Now().Add(peerTimeout))
	return shm.Send(s.socket, m.encode(), files...)
}

// offer passes a channel's descriptors. The agent's end of the doorbell is then its alone.
func (s *session) offer(m message, channel bindings.Channel, segment *os.File, agentEnd topic.Port) error {
	defer agentEnd.Doorbell.Close()
	m.channelID, m.text = channel.ID, channel.Name
	return s.send(m, segment, agentEnd.Segment, agentEnd.Doorbell)
}

// offerSealed is offer, and then seals what the agent writes, which has to wait until the agent has mapped it.
func (s *session) offerSealed(m message, channel bindings.Channel, segment *os.File, agentEnd topic.Port, written *os.File) error {
	s.sealing.Lock()
	defer s.sealing.Unlock()
	m.code = wantsReceipt
	if err := s.offer(m, channel, segment, agentEnd); err != nil {
		return err
	}
	select {
	case <-s.receipts:
		return topic.Seal(written)
	case <-s.ended:
		return bindings.ErrClosed
	}
}
