package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/pace"
	"github.com/awp-edge/awp-edge/internal/wsframe"
	"github.com/awp-edge/awp-edge/wire"
)

// FrameWriter sends one channel's frames inline, for one goroutine that is not the control thread.
//
// Once a call's context has been cancelled on the thread, no frame of that call follows a later Send.
// Its methods return bindings.ErrClosed when the connection has ended. After any error the writer is spent.
type FrameWriter struct {
	conn   *Conn
	lane   *pace.Lane
	buffer []byte
	frame  outgoingFrame
	hand   func() // gives frame to the thread
}

// outgoingFrame belongs to the thread from the time it is handed over until done has its result.
type outgoingFrame struct {
	ctx   context.Context
	rest  []byte
	begun bool
	done  chan error
}

// NewFrameWriter may be called from any goroutine.
func (c *Conn) NewFrameWriter(class wire.LossClass) *FrameWriter {
	w := &FrameWriter{conn: c, lane: c.window.Lane(class), frame: outgoingFrame{done: make(chan error, 1)}}
	w.hand = func() {
		if c.frame = &w.frame; c.state != open {
			c.finishFrame(bindings.ErrClosed)
		}
	}
	return w
}

// Ready waits until the peer has read the channel's last frame, or for a reliable channel its last
// few. Choose the frame to write only afterwards.
func (w *FrameWriter) Ready(ctx context.Context) error {
	return w.conn.await(ctx, w.lane.Ready)
}

// Write encodes the frame as obs.frame, and returns once it is ahead of every later Send. A message
// that is sent meanwhile waits for at most this frame. Write does not keep the payload.
func (w *FrameWriter) Write(ctx context.Context, frame *wire.Frame) error {
	c := w.conn
	w.buffer = wire.AppendInlineFrame(slices.Grow(w.buffer[:0], wsframe.MaxHeaderBytes)[:wsframe.MaxHeaderBytes], "obs.frame", frame)
	size := len(w.buffer) - wsframe.MaxHeaderBytes
	var space [wsframe.MaxHeaderBytes]byte
	header := wsframe.AppendHeader(space[:0], wsframe.Text, size)
	start := len(space) - len(header)
	copy(w.buffer[start:], header)

	select {
	case c.frameTurn <- struct{}{}:
		defer func() { <-c.frameTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Large frames of different channels would otherwise pile up in the kernel, ahead of control.
	large := size >= pace.BatchBytes
	if large {
		if err := c.await(ctx, func(ctx context.Context) error { return c.window.Await(ctx, c.largeMark) }); err != nil {
			return err
		}
	}
	mark := w.lane.Sending(size)
	w.buffer = wsframe.AppendMark(w.buffer, mark)
	w.frame.ctx, w.frame.rest, w.frame.begun = ctx, w.buffer[start:], false
	if !c.thread.post(w.hand, true) {
		return bindings.ErrClosed
	}
	err := <-w.frame.done
	if err == nil && large {
		c.largeMark = mark
	}
	return err
}

// SendFeed writes a feed's frames inline until the feed, the connection or ctx ends, and closes the
// feed. It calls sent, unless nil, after each Write. It must not run on the control thread.
func (c *Conn) SendFeed(ctx context.Context, feed bindings.Feed, sent func(*wire.Frame)) error {
	defer feed.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ended, cancel)()
	writer := c.NewFrameWriter(feed.Channel().Class)
	var frame wire.Frame
	for {
		err := writer.lane.Ready(ctx)
		if err == nil {
			err = feed.Next(ctx, &frame)
		}
		if err == nil {
			err = writer.Write(ctx, &frame)
		}
		if errors.Is(err, bindings.ErrClosed) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if sent != nil {
			sent(&frame)
		}
	}
}

// await runs a wait that the connection's end also cuts short.
func (c *Conn) await(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.ended, func() { cancel(bindings.ErrClosed) })()
	return wait(ctx)
}

func (c *Conn) writeFrame() error {
	frame := c.frame
	if !frame.begun && (c.state != open || frame.ctx.Err() != nil) {
		c.finishFrame(cmp.Or(frame.ctx.Err(), bindings.ErrClosed))
		return nil
	}
	n, err := c.socket.write(frame.rest)
	frame.begun = frame.begun || n > 0
	if frame.rest = frame.rest[n:]; len(frame.rest) == 0 {
		c.finishFrame(nil)
	}
	return err
}

func (c *Conn) finishFrame(err error) {
	c.frame.done <- err
	c.frame = nil
}
