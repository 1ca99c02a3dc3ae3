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

// ownGeometry sizes a topic that serves one session.
func ownGeometry(channel bindings.Channel, latestWins topic.Kind) topic.Geometry {
	g := topic.Geometry{MaxPayloadBytes: channel.MaxPayloadBytes, Kind: latestWins}
	if g.MaxPayloadBytes == 0 {
		g.MaxPayloadBytes = wire.DefaultMaxFrameBytes
	}
	if channel.Class == wire.Reliable {
		g.Kind = topic.Ring
	}
	return g
}

// serveFeed gives the agent an observation channel until the feed or ctx ends.
func (s *session) serveFeed(ctx context.Context, feed bindings.Feed) error {
	channel := feed.Channel()
	if direct, ok := feed.(topic.DirectFeed); ok {
		if shared, seqOffset := direct.Direct(); shared != nil {
			m := message{seqOffset: seqOffset, firstSeq: direct.FirstSeq()}
			return s.share(channel, m, shared, shared.ReadOnly(), func() error {
				return feed.Next(ctx, new(wire.Frame))
			})
		}
	}
	writer, err := topic.New(channel.Name, ownGeometry(channel, topic.BySize))
	if err != nil {
		return s.send(failureOf(channel.ID, err))
	}
	defer writer.Close()
	segment := writer.ReadOnly()
	if channel.Class == wire.Reliable {
		segment = writer.File()
	}
	return s.share(channel, message{}, writer, segment, func() error { return s.copyFeed(ctx, feed, writer) })
}

// share makes the agent a reader of a topic while run runs. A refusal costs it only this channel.
func (s *session) share(channel bindings.Channel, m message, shared topic.Shared, segment *os.File, run func() error) error {
	link, err := topic.NewLink(s.peer)
	if err != nil {
		return s.send(failureOf(channel.ID, err))
	}
	defer link.Close()
	m.kind = observationChannel
	_, realTime := shared.(topic.RealTime)
	if realTime {
		if err := s.offerSealed(m, channel, segment, link.ReaderEnd, link.ReaderEnd.Segment); err != nil {
			link.End()
			return err
		}
	}
	remove, err := shared.AddReader(link.WriterEnd)
	if err != nil {
		link.End()
		return s.send(failureOf(channel.ID, err))
	}
	defer remove()
	defer link.End()
	if !realTime {
		if err := s.offer(m, channel, segment, link.ReaderEnd); err != nil {
			return err
		}
	}
	return run()
}

func (s *session) copyFeed(ctx context.Context, feed bindings.Feed, writer *topic.Writer) error {
	var frame, shifted wire.Frame
	for {
		if err := feed.Next(ctx, &frame); err != nil {
			return err
		}
		shifted = frame
		shiftClock(&shifted, s.originNS)
		if err := publishInOrder(ctx, func() error { return writer.Publish(&shifted) }); err != nil {
			return err
		}
	}
}

// offerSink gives the agent a command channel until ctx ends.
func (s *session) offerSink(ctx context.Context, sink bindings.Sink) error {
	channel := sink.Channel()
	segment, err := topic.Create(channel.Name, ownGeometry(channel, topic.Slot))
	if err != nil {
		return err
	}
	file := segment.Unmap()
	link, err := topic.NewLink(s.peer)
	if err != nil {
		_ = file.Close()
		return err
	}
	consume, err := s.offerCommands(ctx, sink, file, link)
	s.running.Go(func() {
		if consume != nil {
			consume()
		}
		link.End()
		link.Close()
		_ = file.Close()
	})
	return err
}

// offerCommands passes a command topic to the agent, sets up whatever reads it, and returns a function that runs until ctx ends.
func (s *session) offerCommands(ctx context.Context, sink bindings.Sink, file *os.File, link *topic.Link) (func(), error) {
	reader, err := topic.OpenReader(file, link.ReaderEnd, shm.ParkGoroutine) // before the agent can rewrite its geometry
	if err != nil {
		return nil, err
	}
	m := message{kind: commandChannel}
	if direct, ok := sink.(topic.DirectSink); !ok {
		err = s.offer(m, sink.Channel(), file, link.WriterEnd)
	} else if err = s.offerSealed(m, sink.Channel(), file, link.WriterEnd, file); err == nil {
		var remove func()
		if remove, ok, err = direct.AddWriter(topic.Port{Name: s.peer, Segment: file}); ok && sink.Channel().Class == wire.Reliable {
			return func() {
				defer reader.Close()
				defer remove()
				if err := makeRoom(ctx, reader); ctx.Err() == nil {
					s.end(fmt.Errorf("channel %s: %w", sink.Channel().Name, err))
				}
			}, nil
		} else if ok {
			reader.Close()
			return func() { <-ctx.Done(); remove() }, nil
		}
	}
	if err != nil {
		reader.Close()
		return nil, err
	}
	return func() {
		defer reader.Close()
		if err := s.copyCommands(ctx, reader, sink); ctx.Err() == nil {
			s.end(fmt.Errorf("channel %s: %w", sink.Channel().Name, err))
		}
	}, nil
}

// maxRingFrames is more than a command ring holds. As a bound, it stops an agent that writes on.
const maxRingFrames = 1 << 13

// makeRoom empties a ring now and then, for a consumer that reads it in place and cannot store its cursor past the seal.
func makeRoom(ctx context.Context, reader *topic.Reader) (err error) {
	const period = 10 * time.Millisecond
	var received bindings.Received
	for err == nil && ctx.Err() == nil {
		err = reader.Receive(ctx, 0, &received)
		for n, more := 0, true; more && err == nil && n < maxRingFrames; n++ {
			more, err = reader.Poll(&received)
		}
		time.Sleep(period)
	}
	return err
}

func (s *session) copyCommands(ctx context.Context, reader *topic.Reader, sink bindings.Sink) error {
	var received bindings.Received
	channel := sink.Channel()
	put := func() error {
		received.ChannelID = channel.ID
		shiftClock(&received.Frame, -s.originNS)
		if !inRange(&received.Frame) {
			return wire.ErrFrameIntegerRange
		}
		return sink.Put(&received.Frame)
	}
	for ctx.Err() == nil {
		err := reader.Receive(ctx, 0, &received)
		if err == nil {
			err = put()
		}
		if err != nil && err != ctx.Err() {
			return err
		}
	}
	// What an agent sent reliably before it hung up still counts.
	for n := 0; channel.Class == wire.Reliable && n < maxRingFrames; n++ {
		if ok, _ := reader.Poll(&received); !ok || put() != nil {
			break
		}
	}
	return ctx.Err()
}

// inRange holds a command to the integers that every other binding, and the audit log, can carry.
func inRange(f *wire.Frame) bool {
	const limit = 1 << 53
	return (f.Seq|f.Tick|uint64(f.MonoTimeNS)|uint64(f.SendTimeNS)) < limit && -limit < f.SimTimeNS && f.SimTimeNS < limit
}
