// Package bindings is the contract between AWP's channels and whatever carries
// their frames. Each binding has a world end, which serves a Host, and an agent
// end, which is a Conn.
package bindings

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

var (
	// ErrUnauthorized reports a session token that names no live session.
	ErrUnauthorized = errors.New("unknown or expired session token")
	// ErrClosed reports a stream or connection that has ended.
	ErrClosed = errors.New("stream closed")
	// ErrFrameTooLarge reports a frame beyond the endpoint's max_frame_bytes.
	ErrFrameTooLarge = errors.New("frame is larger than max_frame_bytes")
)

// Channel is an observation or command channel as one session was granted it.
type Channel struct {
	// ID is new for each subscription. Keep by Name what should outlast one.
	ID    uint16
	Name  string
	Class wire.LossClass
	// MaxPayloadBytes is zero at an agent that was not told; the endpoint's limit then applies.
	MaxPayloadBytes int
}

// Host is the world as a binding sees it. Its methods are safe for concurrent use.
type Host interface {
	// Attach moves the session's channels that this binding carries onto a new connection.
	Attach(binding, sessionToken string) (Attachment, error)
}

// Attachment is one authenticated stream connection at the world end.
type Attachment interface {
	// ClockOriginNS is the CLOCK_MONOTONIC time at which the session clock reads zero.
	ClockOriginNS() int64
	// Sinks lists the session's command channels on this connection.
	Sinks() []Sink
	// NextFeed waits for an observation channel to move here, at attachment or by a
	// later subscription. It returns ErrClosed once the attachment has ended.
	NextFeed(ctx context.Context) (Feed, error)
	// Done is closed when the attachment ends. The binding then drops the connection.
	Done() <-chan struct{}
	// Close ends the attachment and all its feeds. Cause is nil for an orderly hang-up.
	Close(cause error)
}

// Feed yields one channel's frames to one sender goroutine.
type Feed interface {
	Channel() Channel
	// Next waits for a frame: the newest on a latest-wins channel, the next in order on
	// a reliable one. Call it only when the frame can be sent at once, since the feed
	// does the dropping and queueing. The payload is lent until the next call or Close.
	// It returns ErrClosed when the channel has left this connection.
	Next(ctx context.Context, frame *wire.Frame) error
	// Close returns the lent payload. The sender calls it when it stops.
	Close()
}

// Sink takes one command channel's frames.
type Sink interface {
	Channel() Channel
	// Put never blocks and does not keep the payload. An error ends the connection.
	Put(frame *wire.Frame) error
}

// DialOptions are what an agent needs beside the endpoint.
type DialOptions struct {
	SessionToken string
	TLS          *tls.Config // nil for the system's defaults
	// OnArrival, unless nil, sees each frame that comes over a network before a newer one can
	// replace it. It runs on the connection's reader and must not keep the frame.
	OnArrival func(*wire.Frame)
}

// Dialer opens a binding's agent end.
type Dialer func(ctx context.Context, endpoint wire.StreamEndpoint, options DialOptions) (Conn, error)

// Conn is one stream connection at the agent end.
type Conn interface {
	// Receiver opens an observation channel. Frames that came before the call are kept:
	// the newest of a latest-wins channel, all of a reliable one. It may end the receiver
	// of an earlier subscription to the channel.
	Receiver(ctx context.Context, channel Channel) (Receiver, error)
	// Sender opens a command channel.
	Sender(ctx context.Context, channel Channel) (Sender, error)
	// Done is closed when the connection is lost, and Err then says why.
	Done() <-chan struct{}
	Err() error
	Close() error
}

// Receiver reads one channel, from one goroutine at a time.
type Receiver interface {
	// Poll takes a frame if one is ready. It never blocks.
	Poll(into *Received) (bool, error)
	// Receive spins for at most spin, then blocks until a frame comes.
	Receive(ctx context.Context, spin time.Duration, into *Received) error
}

// Sender writes one channel, from one goroutine at a time.
type Sender interface {
	// Send does not keep the payload. It blocks only on a full reliable channel.
	Send(ctx context.Context, frame *wire.Frame) error
}

// Received is a frame whose payload stays unchanged until Release, or until the
// same Received is filled again, which releases it and reuses its storage.
type Received struct {
	wire.Frame
	// Storage is space that a receiver may copy the payload into, and grow.
	Storage []byte
	// Lender is set by a receiver whose payload is borrowed, and Loan identifies it.
	Lender Lender
	Loan   uint64
}

// Lender takes back a borrowed payload.
type Lender interface{ Return(loan uint64) }

// Release gives the payload back. Releasing twice is harmless.
func (r *Received) Release() {
	if r.Lender != nil {
		r.Lender.Return(r.Loan)
		r.Lender = nil
	}
	r.Payload = nil
}
