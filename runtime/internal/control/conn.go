package control

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/pace"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

const (
	// lingerNS is how long a closing connection has to take its last messages.
	lingerNS = int64(time.Second)
	// keptQueueBytes is the most memory that an empty queue keeps.
	keptQueueBytes = 64 << 10
)

type state uint8

const (
	open     state = iota
	closing        // the close frame is queued; input is discarded, since unread input would reset the socket
	dead           // nothing more can be sent
	released       // the socket is closed
)

// Peer describes the other end of a connection.
type Peer struct {
	Role auth.Role
	// Address is for logs.
	Address string
	// Host is the host and port that the peer dialled, or empty if it came by another transport.
	Host string
	// Local is true for a peer on this machine.
	Local bool
}

// Conn is one control connection.
type Conn struct {
	// ID counts from 1. It and Peer never change, and any goroutine may read them.
	ID uint64
	Peer

	thread *Thread
	ended  context.Context
	end    context.CancelFunc
	window pace.Window
	// frameTurn is held by the one frame that is being written. It guards largeMark.
	frameTurn chan struct{}
	largeMark uint64

	// The rest belongs to the thread.
	socket           *socket
	reader           wsframe.Reader
	unparsed         bool // the reader may hold a whole frame
	muted            bool
	queue            []byte
	backlog          []byte // the mapping that holds a long queue
	written          int    // bytes of queue that have gone
	fresh            bool   // the queue grew during this turn
	frame            *outgoingFrame
	reading, writing account
	state            state
	cause            error
	reported         bool
	lingerNS         int64
}

// Send queues a copy of the message, and never blocks. It drops a peer whose queue is
// full, and does nothing on a connection that is closing.
func (c *Conn) Send(message []byte) { c.enqueue(wsframe.Text, message) }

// Close ends the connection after the messages already sent, with a WebSocket close code.
// No further message from it is delivered.
func (c *Conn) Close(code int, reason string) {
	c.closeWith(websocket.CloseError{Code: websocket.StatusCode(code), Reason: reason}, nil)
}

// Favor gives a connection that may have to stop an arm a share of the thread that no flood of others can shrink much.
func (c *Conn) Favor(on bool) { c.reading.favored, c.writing.favored = on, on }

func (c *Conn) enqueue(opcode wsframe.Opcode, payload []byte) {
	switch {
	case c.state != open:
	case len(c.queue)-c.written+len(payload) > c.thread.options.MaxQueuedBytes:
		c.thread.dropped.Add(1)
		c.fail(ErrNotReading)
	default:
		if c.backlog == nil && len(c.queue) > keptQueueBytes {
			c.mapBacklog()
		}
		c.queue, c.fresh = wsframe.Append(c.queue, opcode, payload), true
	}
}

// mapBacklog moves a long queue out of the heap, where growing it would cost
// this thread ever longer copies and the collector's work.
func (c *Conn) mapBacklog() {
	room := 2 * c.thread.options.MaxQueuedBytes // the written part is never longer than the rest
	if mem, err := unix.Mmap(-1, 0, room, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err == nil {
		c.backlog, c.queue = mem, append(mem[:0], c.queue...)
	}
}

func (c *Conn) dropQueue() {
	if mem := c.backlog; mem != nil {
		go func() { _ = unix.Munmap(mem) }()
	}
	c.queue, c.backlog = nil, nil
}

func (c *Conn) closeWith(farewell websocket.CloseError, cause error) {
	if c.state != open {
		return
	}
	c.queue, c.fresh = wsframe.AppendClose(c.queue, farewell.Code, farewell.Reason), true
	c.state, c.cause, c.lingerNS = closing, cause, rt.Now()+lingerNS
	c.thread.timerStale = true // for another turn, which reports it
}

func (c *Conn) fail(cause error) {
	if c.state == open {
		c.cause = cause
	}
	c.state, c.thread.timerStale = max(c.state, dead), true
}

func (c *Conn) canRead() bool { return c.state < dead && (c.unparsed || c.socket.canRead()) }

// mute keeps the packets of a paused connection from waking the thread, at a cost that no account would bear.
func (c *Conn) mute(muted bool) {
	if muted == c.muted {
		return
	}
	events := uint32(allEvents)
	if c.muted = muted; muted {
		events = outputEvents
	}
	c.thread.poller.change(c.socket.fd, events)
}

// readTurn reads at most once and handles at most one frame.
func (c *Conn) readTurn() {
	c.mute(false)
	if c.state == closing {
		if c.unparsed = false; c.socket.discard() != nil {
			c.fail(nil)
		}
		return
	}
	if !c.unparsed {
		if err := c.reader.Fill(c.socket); err == errWouldBlock {
			return
		} else if err != nil {
			c.fail(lost(err))
			return
		}
	}
	message, whole, err := c.reader.Next()
	c.unparsed = whole && c.reader.Buffered()
	if err != nil {
		c.closeWith(err.(websocket.CloseError), err)
	} else if whole {
		c.handle(message)
	}
}

func (c *Conn) handle(message wsframe.Message) {
	switch message.Opcode {
	case wsframe.Text:
		c.thread.handler.Message(c, message.Payload, rt.Now())
		c.thread.timerStale = true
	case wsframe.Binary:
		refusal := websocket.CloseError{Code: websocket.StatusUnsupportedData, Reason: "control messages are text"}
		c.closeWith(refusal, refusal)
	case wsframe.Ping:
		c.enqueue(wsframe.Pong, message.Payload)
	case wsframe.Pong:
		c.window.Return(wsframe.ParseMark(message.Payload))
	case wsframe.Close:
		c.closeWith(websocket.CloseError{Code: websocket.StatusNormalClosure}, abnormal(wsframe.ParseClose(message.Payload)))
	}
}

// abnormal is nil for the codes of an orderly end.
func abnormal(farewell websocket.CloseError) error {
	switch farewell.Code {
	case websocket.StatusNormalClosure, websocket.StatusGoingAway, websocket.StatusNoStatusRcvd:
		return nil
	}
	return farewell
}

func (c *Conn) canWrite() bool {
	return c.state < dead && c.socket.writable && (len(c.queue) > 0 || c.frame != nil || c.socket.backlogged())
}

// writeTurn writes at most once. Messages go before a frame, unless the frame has begun.
func (c *Conn) writeTurn() {
	var err error
	switch {
	case c.socket.backlogged():
		err = c.socket.flush()
	case c.frame != nil && (c.frame.begun || len(c.queue) == 0):
		err = c.writeFrame()
	default:
		err = c.writeQueue()
	}
	if err != nil {
		c.fail(lost(err))
	} else if c.state == closing && len(c.queue) == 0 && !c.socket.backlogged() {
		_ = unix.Shutdown(c.socket.fd, unix.SHUT_WR) // a failure shows at the next read
	}
}

func (c *Conn) writeQueue() error {
	n, err := c.socket.write(c.queue[c.written:])
	if c.written += n; c.written >= len(c.queue)-c.written {
		c.queue, c.written = c.queue[:copy(c.queue, c.queue[c.written:])], 0
	}
	if len(c.queue) == 0 && cap(c.queue) > keptQueueBytes {
		c.dropQueue()
	}
	return err
}

func (c *Conn) reportClosed(nowNS int64) {
	if c.reported {
		return
	}
	c.reported = true
	c.end()
	c.thread.handler.Closed(c, c.cause, nowNS)
	c.thread.timerStale = true
}

func (c *Conn) release() {
	if c.frame != nil {
		c.finishFrame(bindings.ErrClosed)
	}
	c.thread.poller.remove(c.socket.fd)
	_ = unix.Close(c.socket.fd)
	c.dropQueue()
	c.state, c.reader = released, wsframe.Reader{}
	c.thread.admitted.Add(-1)
}

var errHungUp = errors.New("the peer hung up without closing")

func lost(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	return err
}
