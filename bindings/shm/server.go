package shm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// peerTimeout is how long an agent may take to send its hello, or to make room for a message.
	peerTimeout    = 5 * time.Second
	maxConnections = 128
)

var errBusy = fmt.Errorf("the world has its maximum of %d shm connections", maxConnections)

// Server is the world end.
type Server struct {
	path     string
	socket   statedir.Entry
	host     bindings.Host
	listener *net.UnixListener
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Listen serves host on a Unix socket until Close. Anyone who can enter the socket's
// directory may connect, and must then present a session token.
func Listen(path string, host bindings.Host) (*Server, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	listener, err := listenSocket(path)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	socket, err := statedir.Note(path)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{path: path, socket: socket, host: host, listener: listener, stop: stop}
	s.running.Go(func() { s.accept(ctx) })
	return s, nil
}

// Endpoint is the server's entry for stream_endpoints, without its channels.
func (s *Server) Endpoint() wire.StreamEndpoint {
	return wire.StreamEndpoint{Binding: Name, URL: (&url.URL{Scheme: "unix", Path: s.path}).String()}
}

// Close drops every connection, waits until their attachments are closed, and removes the socket.
func (s *Server) Close() error {
	s.stop()
	ours := s.socket.Check() == nil // and not that of a server which has taken the place
	err := s.listener.Close()
	if err == nil && ours {
		err = os.Remove(s.path)
	}
	s.running.Wait()
	return err
}

func (s *Server) accept(ctx context.Context) {
	places := make(chan struct{}, maxConnections)
	for {
		socket, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors or memory, which passes
			time.Sleep(50 * time.Millisecond)
			continue
		}
		select {
		case places <- struct{}{}:
			s.running.Go(func() {
				hangUp(socket, s.serve(ctx, socket))
				<-places
			})
		default:
			hangUp(socket, errBusy)
		}
	}
}

// serve returns what to tell the agent.
func (s *Server) serve(ctx context.Context, socket *net.UnixConn) error {
	_ = socket.SetReadDeadline(time.Now().Add(peerTimeout))
	unwatch := context.AfterFunc(ctx, func() { _ = socket.CloseRead() })
	hello := make([]byte, maxMessageBytes)
	n, _, err := shm.Receive(socket, hello, 0)
	unwatch()
	if err != nil {
		return fmt.Errorf("%w: %w", errBadHello, err)
	}
	_ = socket.SetReadDeadline(time.Time{})
	token, err := decodeHello(hello[:n])
	if err != nil {
		return err
	}
	attachment, err := s.host.Attach(Name, token)
	if err != nil {
		return err
	}
	err = serveAttachment(ctx, socket, attachment)
	attachment.Close(err)
	return err
}

func hangUp(socket *net.UnixConn, reason error) {
	if reason != nil {
		_ = socket.SetWriteDeadline(time.Now().Add(peerTimeout))
		_ = shm.Send(socket, failureOf(0, reason).encode())
	}
	_ = socket.Close()
}
