// Package bindingtest is the test suite that every stream binding passes, and the mock world that it uses.
package bindingtest

import (
	"bytes"
	"context"
	"crypto/tls"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// patience bounds every wait. Nothing in the suite asserts a speed.
const patience = 30 * time.Second

// Binding is both ends of a binding under test.
type Binding struct {
	// Serve starts the world's end, and stops it in a cleanup of t.
	Serve func(t *testing.T, host bindings.Host, maxFrameBytes int) wire.StreamEndpoint
	Dial  bindings.Dialer
	TLS   *tls.Config
	// SendMalformed connects with Token by its own means and sends what is no frame. It keeps
	// the connection open until a cleanup of t.
	SendMalformed func(t *testing.T, endpoint wire.StreamEndpoint)
	// Independent says that each channel has its own flow control. Otherwise the binding must pace.
	Independent bool
	// NoFrameLimit is for inline, which declares no max_frame_bytes.
	NoFrameLimit bool
	// NoStrays says that the agent's end has no way to send on a channel that was not granted.
	NoStrays bool
}

// Run runs the suite. It counts goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, binding Binding) {
	for _, test := range []struct {
		name    string
		run     func(*testing.T, *rig)
		applies bool
	}{
		{"reliable observations arrive whole and in order", reliableObservations, true},
		{"reliable commands arrive whole and in order", reliableCommands, true},
		{"the newest observation wins", newestObservation, true},
		{"the newest command wins", newestCommand, true},
		{"an older command replaces no newer one", olderCommand, true},
		{"a reader that keeps up gets every frame once", everyFrameOnce, true},
		{"frames from before the receiver are kept", earlyFrames, true},
		{"a channel leaves and returns", channelLeaves, true},
		{"subscribing again costs no memory", subscribingAgain, true},
		{"a held frame does not change", heldFrame, true},
		{"an observation of 16 MiB passes", largestObservation, true},
		{"a command of 16 MiB passes", largestCommand, !binding.NoFrameLimit},
		{"a frame beyond max_frame_bytes is refused", frameLimit, !binding.NoFrameLimit},
		{"reconnection starts with a resync", reconnection, true},
		{"resumption starts with a resync", resumption, true},
		{"a wrong token is refused", wrongToken, true},
		{"a malformed frame ends the connection", malformedFrame, true},
		{"a refused command ends the connection", refusedCommand, true},
		{"the host hears of a frame on a channel that was not granted", strayFrame, !binding.NoStrays},
		{"closing interrupts a receiver", closeInterrupts, true},
		{"a stalled reader costs bounded memory", stalledReader, true},
		{"a frozen agent resumes on fresh frames", frozenAgent, !binding.Independent},
		{"stalled channels hold up no other", independentFlow, binding.Independent},
		{"connections leave nothing behind", noLeaks, true},
	} {
		if test.applies {
			t.Run(test.name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
				defer cancel()
				test.run(t, &rig{Binding: binding, t: t, ctx: ctx})
			})
		}
	}
}

var (
	joints    = bindings.Channel{ID: 1, Name: "joints", Class: wire.LatestWins, MaxPayloadBytes: 1 << 10}
	events    = bindings.Channel{ID: 2, Name: "events", Class: wire.Reliable, MaxPayloadBytes: 100 << 10}
	camera    = bindings.Channel{ID: 3, Name: "camera", Class: wire.LatestWins, MaxPayloadBytes: 1920 * 1080 * 3}
	setpoints = bindings.Channel{ID: 4, Name: "setpoints", Class: wire.LatestWins, MaxPayloadBytes: 1 << 10}
	orders    = bindings.Channel{ID: 5, Name: "orders", Class: wire.Reliable, MaxPayloadBytes: 100 << 10}
)

// rig is one test's world, and its newest connection.
type rig struct {
	Binding
	t         *testing.T
	ctx       context.Context
	host      *Host
	endpoint  wire.StreamEndpoint
	onArrival func(*wire.Frame)
	conn      bindings.Conn
	world     *Attachment
}

func (r *rig) serve(maxFrameBytes int, commands ...bindings.Channel) {
	r.host = NewHost(commands...)
	r.endpoint = r.Serve(r.t, r.host, maxFrameBytes)
	r.endpoint.MaxFrameBytes = maxFrameBytes
}

func (r *rig) start() {
	r.serve(wire.DefaultMaxFrameBytes, setpoints, orders)
	r.connect()
}

func (r *rig) connect() {
	r.t.Helper()
	conn, err := r.Dial(r.ctx, r.endpoint, bindings.DialOptions{SessionToken: Token, TLS: r.TLS, OnArrival: r.onArrival})
	r.must(err)
	r.t.Cleanup(func() { _ = conn.Close() })
	r.conn, r.world = conn, Await(r.t, "the attachment", r.host.Attachments)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) receiver(channel bindings.Channel) bindings.Receiver {
	r.t.Helper()
	receiver, err := r.conn.Receiver(r.ctx, channel)
	r.must(err)
	return receiver
}

func (r *rig) subscribe(channel bindings.Channel) (*Feed, bindings.Receiver) {
	r.t.Helper()
	feed := r.world.Subscribe(channel)
	return feed, r.receiver(channel)
}

func (r *rig) sender(channel bindings.Channel) bindings.Sender {
	r.t.Helper()
	sender, err := r.conn.Sender(r.ctx, channel)
	r.must(err)
	return sender
}

// receive returns a copy of the next frame.
func (r *rig) receive(receiver bindings.Receiver) wire.Frame {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	var received bindings.Received
	r.must(receiver.Receive(ctx, 0, &received))
	defer received.Release()
	frame := received.Frame
	frame.Payload = bytes.Clone(frame.Payload)
	return frame
}

// same ignores Resync, which the feed adds and the tests of resynchronisation check.
func (r *rig) same(got, want wire.Frame) {
	r.t.Helper()
	equal := bytes.Equal(got.Payload, want.Payload)
	got.Payload, want.Payload, got.Flags = nil, nil, got.Flags&^wire.Resync
	if !equal || !reflect.DeepEqual(got, want) {
		r.t.Fatalf("got %+v, want %+v; payloads equal: %v", got, want, equal)
	}
}

// sample is a frame whose every field follows from its channel and seq.
func sample(channel bindings.Channel, seq uint64, size int) wire.Frame {
	frame := wire.Frame{
		ChannelID: channel.ID, Seq: seq, Flags: wire.Keyframe, MonoTimeNS: int64(seq) * 1000,
		Has: wire.HasSendTime, SendTimeNS: int64(seq)*1000 + 7, Payload: make([]byte, size),
	}
	if seq%3 == 0 {
		frame.Flags |= wire.EndOfBurst
		frame.Has |= wire.HasTick | wire.HasSimTime
		frame.Tick, frame.SimTimeNS = seq+5, -int64(seq)
	}
	_, _ = rand.NewChaCha8([32]byte{byte(channel.ID), byte(seq), byte(seq >> 8)}).Read(frame.Payload)
	return frame
}

// Await takes a value from a channel, or fails the test after a long wait.
func Await[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("waited in vain for %s", what)
	}
	return value
}

// Eventually waits for a condition, or fails the test after a long wait.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// CheckLeaks counts the process's goroutines and descriptors, and returns a function that waits until there are no more than now.
func CheckLeaks(t testing.TB) func() {
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(open)
	}
	goroutines, open := runtime.NumGoroutine(), descriptors()
	return func() {
		t.Helper()
		Eventually(t, "goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
		Eventually(t, "descriptors to close", func() bool { return descriptors() <= open })
	}
}
