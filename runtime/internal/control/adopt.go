package control

import (
	"errors"
	"io"
	"math"
	"os"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/internal/wsframe"
)

// Transport carries whole control messages by some other means than a WebSocket. Its calls may block.
// One goroutine receives and another sends.
type Transport interface {
	// Receive lends the next message until the next call. It returns io.EOF at an orderly end.
	Receive() ([]byte, error)
	// Send does not keep the message.
	Send(message []byte) error
	// Close ends the transport, and should interrupt Receive and Send. It is called once.
	Close() error
}

// pacer is a Transport that may be able to tell what its peer has read (AWP-TRN-009).
type pacer interface {
	// Pace is called once, before any Receive. The sender then calls mark after a frame, and hears through
	// returned when the peer has read that far. It gives nil for a peer that cannot tell.
	Pace(returned func(mark uint64)) (mark func(uint64) error)
}

// Serve makes the transport a control connection, and returns when that has ended, with the
// transport closed. The caller has authenticated the peer. It must not run on the control thread.
//
// The transport is bridged to a socket pair, so that the thread knows one kind of connection,
// with one set of limits.
func (t *Thread) Serve(transport Transport, peer Peer) error {
	defer transport.Close()
	if t.arrivals[peer.Role].Wait(t.stopped) != nil {
		return ErrStopped
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	b := bridge{transport: transport, socket: os.NewFile(uintptr(pair[1]), "control bridge")}
	defer b.socket.Close()
	if err := t.reserve(peer.Role); err != nil {
		_ = unix.Close(pair[0])
		return err
	}
	conn, err := t.attach(&socket{fd: pair[0], readable: true, writable: true}, peer, false)
	if err != nil {
		return err
	}
	if paced, ok := transport.(pacer); ok {
		b.mark = paced.Pace(conn.window.Return)
	}
	if b.mark == nil { // what the transport has taken then counts as read
		b.mark = func(mark uint64) error { conn.window.Return(mark); return nil }
	}
	received, sent := make(chan error, 1), make(chan error, 1)
	go b.inbound(received)
	go func() { sent <- b.outbound() }()
	select {
	case err = <-sent:
	case <-conn.ended.Done():
		select {
		case err = <-sent:
		case <-time.After(time.Duration(lingerNS)):
			err = ErrNotReading
		}
	}
	select {
	case cause := <-received:
		return errors.Join(cause, err)
	default:
		return err
	}
}

type bridge struct {
	transport Transport
	socket    *os.File
	mark      func(uint64) error
}

// inbound reports a failure of the transport before it makes the thread close the connection.
func (b bridge) inbound(failed chan<- error) {
	var buffer []byte
	for {
		message, err := b.transport.Receive()
		if err != nil {
			code := websocket.StatusNormalClosure
			if !errors.Is(err, io.EOF) {
				code = websocket.StatusProtocolError
				failed <- err
			}
			_, _ = b.socket.Write(wsframe.AppendClose(nil, code, err.Error()))
			return
		}
		buffer = wsframe.Append(buffer[:0], wsframe.Text, message)
		if _, err := b.socket.Write(buffer); err != nil {
			return
		}
	}
}

func (b bridge) outbound() error {
	reader := wsframe.Reader{MaxMessageBytes: math.MaxInt32}
	for {
		message, whole, err := reader.Next()
		switch {
		case err != nil:
		case !whole:
			err = lost(reader.Fill(b.socket))
		case message.Opcode == wsframe.Text:
			err = b.transport.Send(message.Payload)
		case message.Opcode == wsframe.Ping:
			err = b.mark(wsframe.ParseMark(message.Payload))
		case message.Opcode == wsframe.Close:
			return abnormal(wsframe.ParseClose(message.Payload))
		}
		if err != nil {
			return err
		}
	}
}
