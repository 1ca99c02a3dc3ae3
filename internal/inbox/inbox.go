// Package inbox holds the frames that an agent has received and not yet read, per
// channel, so that whoever reads the connection never waits for the application.
package inbox

import (
	"errors"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// A reliable channel holds at most this much, and always one frame.
const (
	MaxFrames = 4096
	MaxBytes  = 64 << 20
)

const (
	// maxUnopened bounds the channels that a world can make an agent hold frames for unasked.
	maxUnopened = 256
	// maxUnopenedBytes bounds each of them, since most turn out to be latest-wins.
	maxUnopenedBytes = 4 << 20
	// swapBytes is the payload size from which trading buffers beats copying.
	swapBytes = 16 << 10
)

// ErrOverflow is returned once by a receiver, in place of the reliable frames that were
// dropped because it fell too far behind. Later frames follow.
var ErrOverflow = errors.New("frames of a reliable channel were lost: the agent read it too slowly")

// Inbox is one connection's channels. Its methods are safe for concurrent use.
type Inbox struct {
	mu       sync.Mutex
	channels map[uint16]*queue
	// retired has the ids of replaced subscriptions, whose late frames are discarded.
	retired map[uint16]bool
	err     error
}

// New returns an empty inbox.
func New() *Inbox { return &Inbox{channels: map[uint16]*queue{}, retired: map[uint16]bool{}} }

// Receiver opens a channel, with the frames that came before the call. Each subscription has
// a new id, so it ends the receiver of an earlier one to that channel, and lets go of its frames.
func (b *Inbox) Receiver(channel bindings.Channel) bindings.Receiver {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, q := range b.channels {
		if q.name != "" && (q.name == channel.Name) != (id == channel.ID) {
			q.close(bindings.ErrClosed)
			delete(b.channels, id)
			b.retired[id] = true
		}
	}
	delete(b.retired, channel.ID)
	q := b.channels[channel.ID]
	if q == nil {
		q = b.addLocked(channel.ID)
	}
	q.name = channel.Name
	q.open(channel.Class)
	return q
}

// Expect tells a channel's class ahead of its receiver.
func (b *Inbox) Expect(channelID uint16, class wire.LossClass) {
	if q := b.queue(channelID); q != nil {
		q.open(class)
	}
}

// Put stores a copy of the frame. It never blocks.
func (b *Inbox) Put(frame *wire.Frame) {
	if q := b.queue(frame.ChannelID); q != nil {
		q.put(frame, nil)
	}
}

// Swap is Put for a frame whose payload lies in buffer. It may keep the buffer in place
// of copying, and returns the one, possibly nil, that the caller may use from now on.
func (b *Inbox) Swap(frame *wire.Frame, buffer []byte) []byte {
	q := b.queue(frame.ChannelID)
	if q == nil {
		return buffer
	}
	if len(frame.Payload) < swapBytes {
		q.put(frame, nil)
		return buffer
	}
	return q.put(frame, buffer)
}

// AwaitRoom lets a slow reader push back: it waits while an open reliable channel is full,
// for at most patience. It does not wait for a reader that is already losing frames.
func (b *Inbox) AwaitRoom(channelID uint16, patience time.Duration) {
	if q := b.queue(channelID); q != nil {
		q.awaitRoom(patience)
	}
}

// Close makes each receiver return cause, once it has read what it holds. The first cause stands.
func (b *Inbox) Close(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	if b.err = cause; cause == nil {
		b.err = bindings.ErrClosed
	}
	for _, q := range b.channels {
		q.close(b.err)
	}
}

// queue is nil for a channel whose frames are discarded.
func (b *Inbox) queue(id uint16) *queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.channels[id]
	if q == nil && !b.retired[id] && len(b.channels) < maxUnopened {
		q = b.addLocked(id)
	}
	return q
}

func (b *Inbox) addLocked(id uint16) *queue {
	b.channels[id] = &queue{err: b.err, filled: make(chan struct{}, 1), drained: make(chan struct{}, 1)}
	return b.channels[id]
}
