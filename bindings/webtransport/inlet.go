package webtransport

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	wt "github.com/quic-go/webtransport-go"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// inlet is the receiving half of a session, at either end.
type inlet struct {
	session  *wt.Session
	maxBytes int
	// deliver decodes message into frame. It may keep message, and returns the buffer for the next.
	// It may block only for a reliable frame.
	deliver func(message []byte, frame *wire.Frame, class wire.LossClass) ([]byte, error)
	// fail hears of a bad or refused frame, and of the session's end. The first cause stands.
	fail func(error)
	// headerToken is set if the header admitted the agent, which may greet with it all the same.
	headerToken string

	mu      sync.Mutex        // held while a latest-wins frame is delivered
	nextSeq map[uint16]uint64 // the lowest that is news
}

// run returns once the session and every reader have ended.
func (in *inlet) run() {
	in.nextSeq = map[uint16]uint64{}
	ctx := context.Background() // the end of the session interrupts each call
	var readers sync.WaitGroup
	defer readers.Wait()
	readers.Go(in.readDatagrams)
	readers.Go(func() {
		for {
			stream, err := in.session.AcceptStream(ctx)
			if err != nil {
				return
			}
			readers.Go(func() { in.readBidirectional(stream) })
		}
	})
	for {
		stream, err := in.session.AcceptUniStream(ctx)
		if err != nil {
			in.fail(err)
			return
		}
		readers.Go(func() { in.readStream(stream, nil) })
	}
}

func (in *inlet) readDatagrams() {
	var frame wire.Frame
	for {
		message, err := in.session.ReceiveDatagram(in.session.Context())
		if err != nil {
			return
		}
		if len(message) > in.maxBytes {
			err = bindings.ErrFrameTooLarge
		} else {
			_, err = in.deliverNewest(message, &frame)
		}
		if err != nil {
			in.fail(err)
			return
		}
	}
}

// readBidirectional tells a greeting by its start: read as a length, a token's letters are hundreds of megabytes.
func (in *inlet) readBidirectional(stream *wt.Stream) {
	defer stream.Close()
	reader := bufio.NewReaderSize(stream, lengthBytes)
	if start, err := reader.Peek(lengthBytes); err == nil && strings.HasPrefix(in.headerToken, string(start)) {
		_, _ = io.CopyN(io.Discard, reader, maxGreetingBytes)
		_, _ = io.WriteString(stream, answerAccepted) // a lost session shows in what follows
		return
	}
	in.readStream(reader, stream)
}

var receipt = []byte{0}

// readStream takes a reliable channel if there is nowhere to write receipts.
func (in *inlet) readStream(stream io.Reader, receipts io.Writer) {
	var message []byte
	var frame wire.Frame
	for {
		var err error
		switch message, err = in.readMessage(stream, message); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			err = fmt.Errorf("%w: a stream finished inside a frame", wire.ErrFrameMalformed)
		case errors.Is(err, bindings.ErrFrameTooLarge):
		case err != nil:
			return // finished, reset, or lost with the session
		case receipts == nil:
			message, err = in.deliver(message, &frame, wire.Reliable)
		default:
			if message, err = in.deliverNewest(message, &frame); err == nil {
				_, _ = receipts.Write(receipt) // the next read tells of a reset
			}
		}
		if err != nil {
			in.fail(err)
			return
		}
	}
}

func (in *inlet) readMessage(stream io.Reader, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], lengthBytes)[:lengthBytes]
	if _, err := io.ReadFull(stream, buffer); err != nil {
		return buffer, err
	}
	size := binary.LittleEndian.Uint32(buffer)
	if int64(size) > int64(in.maxBytes) {
		return buffer, bindings.ErrFrameTooLarge
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(stream, buffer)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return buffer, err
}

// deliverNewest drops a frame that another has overtaken, or that came before.
func (in *inlet) deliverNewest(message []byte, frame *wire.Frame) ([]byte, error) {
	if err := wire.DecodeFrame(message, frame); err != nil {
		return message, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if frame.Seq < in.nextSeq[frame.ChannelID] {
		return message, nil
	}
	in.nextSeq[frame.ChannelID] = frame.Seq + 1
	return in.deliver(message, frame, wire.LatestWins)
}
