package bench

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

const requestBytes, largestAnswerBytes = 64, 6_000_000

// answer is lent as every payload, as a camera's buffer is.
var answer [largestAnswerBytes]byte

var (
	requestChannel = bindings.Channel{ID: 1, Name: "request", Class: wire.LatestWins, MaxPayloadBytes: requestBytes}
	answerChannels = [...]bindings.Channel{
		{ID: 2, Name: "one", Class: wire.LatestWins, MaxPayloadBytes: largestAnswerBytes},
		{ID: 3, Name: "burst", Class: wire.Reliable, MaxPayloadBytes: largestAnswerBytes},
	}
)

// request asks for count frames of a size.
type request struct{ size, count int }

// channel is an index into answerChannels.
func (r request) channel() int { return min(r.count-1, 1) }

func (r request) payload() []byte { return answer[:r.size] }

func (r request) encode(buffer []byte) []byte {
	buffer = slices.Grow(buffer[:0], requestBytes)[:requestBytes]
	binary.LittleEndian.PutUint32(buffer, uint32(r.size))
	binary.LittleEndian.PutUint32(buffer[4:], uint32(r.count))
	return buffer
}

// decodeRequest reads anything else as a request for one empty frame.
func decodeRequest(message []byte) request {
	if len(message) != requestBytes {
		return request{0, 1}
	}
	size, count := binary.LittleEndian.Uint32(message), binary.LittleEndian.Uint32(message[4:])
	return request{int(min(size, largestAnswerBytes)), int(min(max(count, 1), burstFrames))}
}

// answeringWorld is the host, attachment and sink of a world with one connection, which answers each request.
type answeringWorld struct {
	feeds     [len(answerChannels)]*answeringFeed
	unclaimed chan bindings.Feed
}

func newAnsweringWorld() *answeringWorld {
	w := &answeringWorld{unclaimed: make(chan bindings.Feed, len(answerChannels))}
	for i, channel := range answerChannels {
		w.feeds[i] = &answeringFeed{channel: channel, requests: make(chan request, 1)}
		w.unclaimed <- w.feeds[i]
	}
	return w
}

func (w *answeringWorld) Attach(string, string) (bindings.Attachment, error) { return w, nil }
func (w *answeringWorld) ClockOriginNS() int64                               { return 0 }
func (w *answeringWorld) Sinks() []bindings.Sink                             { return []bindings.Sink{w} }
func (w *answeringWorld) Done() <-chan struct{}                              { return nil }
func (w *answeringWorld) Close(error)                                        {}
func (w *answeringWorld) Channel() bindings.Channel                          { return requestChannel }
func (w *answeringWorld) NextFeed(context.Context) (bindings.Feed, error)    { return <-w.unclaimed, nil }

func (w *answeringWorld) Put(frame *wire.Frame) error {
	r := decodeRequest(frame.Payload)
	w.feeds[r.channel()].requests <- r // the agent has only one under way
	return nil
}

type answeringFeed struct {
	channel  bindings.Channel
	requests chan request
	owed     request
	seq      uint64
}

func (f *answeringFeed) Channel() bindings.Channel { return f.channel }
func (f *answeringFeed) Close()                    {}

func (f *answeringFeed) Next(_ context.Context, frame *wire.Frame) error {
	if f.owed.count == 0 {
		f.owed = <-f.requests
	}
	f.owed.count--
	f.seq++
	*frame = wire.Frame{ChannelID: f.channel.ID, Flags: wire.Keyframe, Has: wire.HasSendTime, Seq: f.seq, Payload: f.owed.payload()}
	return nil
}
