package shm

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// maxWaitingTopics bounds the topics kept for a channel that nobody reads. All but the last have ended.
const maxWaitingTopics = 16

// source is one of the topics that carry a channel in turn, as when its rate changes.
type source struct {
	reader    *topic.Reader
	originNS  int64
	seqOffset uint64
}

// receiver follows one channel from topic to topic.
type receiver struct {
	conn    *conn
	id      uint16
	changed chan struct{}
	shown   bool // the current topic has yielded a frame

	// Written under conn.mu. Only the reading goroutine writes current, so it may read it freely.
	current source
	waiting []source
	refusal error
}

func (r *receiver) Poll(into *bindings.Received) (bool, error) {
	for {
		if r.current.reader != nil {
			ok, err := r.current.reader.Poll(into)
			if ok {
				r.present(into)
			}
			if err != bindings.ErrClosed {
				return ok, err
			}
		}
		if ok, err := r.advance(); !ok {
			return false, err
		}
	}
}

func (r *receiver) Receive(ctx context.Context, spin time.Duration, into *bindings.Received) error {
	return r.follow(ctx, into, func(reader *topic.Reader) error { return reader.Receive(ctx, spin, into) })
}

// ReceiveTimed is Receive that wakes ahead of a periodic channel's frames.
func (r *receiver) ReceiveTimed(ctx context.Context, into *bindings.Received) error {
	return r.follow(ctx, into, func(reader *topic.Reader) error { return reader.ReceiveTimed(ctx, into) })
}

func (r *receiver) follow(ctx context.Context, into *bindings.Received, receive func(*topic.Reader) error) error {
	for {
		if r.current.reader != nil {
			err := receive(r.current.reader)
			if err == nil {
				r.present(into)
			}
			if err != bindings.ErrClosed {
				return err
			}
		}
		if ok, err := r.advance(); err != nil {
			return err
		} else if ok {
			continue
		}
		select {
		case <-r.changed:
		case <-r.conn.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// present turns a topic's frame into this session's.
func (r *receiver) present(into *bindings.Received) {
	if !r.shown && into.Flags&wire.Keyframe != 0 {
		into.Flags |= wire.Resync // whatever came before this topic is no loss
	}
	r.shown = true
	into.ChannelID = r.id
	into.Seq += r.current.seqOffset
	shiftClock(&into.Frame, -r.current.originNS)
}

// advance leaves a topic that has ended for the next one, if that has arrived.
func (r *receiver) advance() (bool, error) {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	if r.current.reader != nil {
		r.current.reader.Close()
		r.current = source{}
	}
	switch {
	case len(r.waiting) > 0:
		r.current, r.waiting, r.shown = r.waiting[0], r.waiting[1:], false
		r.current.reader.Touch()
		return true, nil
	case r.refusal != nil:
		return false, r.refusal
	}
	return false, r.conn.Err()
}

// The remaining methods need conn.mu.

func (r *receiver) arrive(m message, files []*os.File) error {
	reader, err := topic.OpenReader(files[0], topic.Port{Segment: files[1], Doorbell: files[2]}, shm.BlockThread)
	if err != nil {
		return fmt.Errorf("channel %s: %w", m.text, err)
	}
	reader.SkipBefore(m.firstSeq, m.originNS)
	if len(r.waiting) == maxWaitingTopics {
		r.waiting[0].reader.Close()
		r.waiting = r.waiting[1:]
	}
	r.waiting = append(r.waiting, source{reader, m.originNS, m.seqOffset})
	r.refuse(nil)
	return nil
}

func (r *receiver) refuse(reason error) {
	r.refusal = reason
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *receiver) each(do func(*topic.Reader)) {
	if r.current.reader != nil {
		do(r.current.reader)
	}
	for _, s := range r.waiting {
		do(s.reader)
	}
}

func (r *receiver) end()   { r.each((*topic.Reader).End) }
func (r *receiver) close() { r.each((*topic.Reader).Close) }
