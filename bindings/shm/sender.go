package shm

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/wire"
)

type sender struct {
	conn     *conn
	originNS int64

	mapped sync.Mutex           // keeps Close from unmapping under a Send
	writer *topic.CommandWriter // nil once closed
	// newest is the highest seq written to a slot, where an older frame must not replace it (AWP-CMD-007).
	newest uint64
}

func openSender(c *conn, m message, files []*os.File) (*sender, error) {
	writer, err := topic.OpenCommandWriter(topic.Port{Segment: files[0]})
	if err != nil {
		return nil, fmt.Errorf("channel %s: %w", m.text, err)
	}
	if err := writer.Notify(topic.Port{Segment: files[1], Doorbell: files[2]}); err != nil {
		_ = writer.Close()
		return nil, fmt.Errorf("channel %s: %w", m.text, err)
	}
	return &sender{conn: c, originNS: m.originNS, writer: writer}, nil
}

func (s *sender) Send(ctx context.Context, frame *wire.Frame) error {
	shifted := *frame
	shiftClock(&shifted, s.originNS)
	return publishInOrder(ctx, func() error { return s.publish(&shifted) })
}

func (s *sender) publish(frame *wire.Frame) error {
	if err := s.conn.Err(); err != nil {
		return err
	}
	s.mapped.Lock()
	defer s.mapped.Unlock()
	if s.writer == nil || s.writer.Ended() {
		return bindings.ErrClosed
	}
	if s.writer.LatestWins() && frame.Seq < s.newest {
		return nil
	}
	err := s.writer.Publish(frame)
	if err == nil {
		s.newest = frame.Seq
	}
	return err
}

func (s *sender) close() {
	s.mapped.Lock()
	defer s.mapped.Unlock()
	if s.writer != nil {
		_ = s.writer.Close()
		s.writer = nil
	}
}
