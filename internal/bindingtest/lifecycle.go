package bindingtest

import (
	"context"
	"errors"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// expectResync checks that both classes start again on the current connection.
func (r *rig) expectResync(seq uint64) {
	r.t.Helper()
	for _, channel := range []bindings.Channel{joints, events} {
		feed, receiver := r.subscribe(channel)
		for next, want := range []wire.Flags{wire.Resync, 0} {
			frame := sample(channel, seq+uint64(next), 64)
			feed.Publish(frame)
			got := r.receive(receiver)
			if r.same(got, frame); got.Flags&wire.Resync != want {
				r.t.Fatalf("frame %d on the connection has flags %04b", next+1, got.Flags)
			}
		}
	}
}

func reconnection(t *testing.T, r *rig) {
	r.start()
	r.expectResync(1)
	r.must(r.conn.Close())
	Await(t, "the attachment to end", r.world.Done())
	r.connect()
	r.expectResync(100)
}

func resumption(t *testing.T, r *rig) {
	r.start()
	r.expectResync(1)
	sender := r.sender(orders)
	r.world.Close(nil)
	Await(t, "the connection to end", r.conn.Done())
	frame := sample(orders, 1, 8)
	if r.conn.Err() == nil || sender.Send(r.ctx, &frame) == nil {
		t.Error("a lost connection reports no error")
	}
	r.connect()
	r.expectResync(100)
}

func wrongToken(t *testing.T, r *rig) {
	r.start()
	for _, token := range []string{"", "wrong", Token + "x"} {
		if _, err := r.Dial(r.ctx, r.endpoint, bindings.DialOptions{SessionToken: token, TLS: r.TLS}); !errors.Is(err, bindings.ErrUnauthorized) {
			t.Errorf("token %q gave %v", token, err)
		}
	}
	r.expectResync(1) // the rightful connection is untouched
}

func malformedFrame(t *testing.T, r *rig) {
	r.serve(wire.DefaultMaxFrameBytes, setpoints, orders)
	r.SendMalformed(t, r.endpoint)
	world := Await(t, "the attachment", r.host.Attachments)
	Await(t, "the attachment to end", world.Done())
	if errors.Is(world.Cause(), context.Canceled) {
		t.Error("the attachment ended with no cause")
	}
	if len(world.Sink(setpoints).Frames())+len(world.Sink(orders).Frames()) > 0 {
		t.Error("a malformed frame was delivered")
	}
	r.connect()
	r.expectResync(1)
}

func refusedCommand(t *testing.T, r *rig) {
	r.start()
	refusal := errors.New("refused")
	r.world.Sink(setpoints).Refuse(refusal)
	r.send(r.sender(setpoints), sample(setpoints, 1, 64))
	Await(t, "the connection to end", r.conn.Done())
	if Await(t, "the attachment to end", r.world.Done()); !errors.Is(r.world.Cause(), refusal) {
		t.Errorf("the attachment ended with %v", r.world.Cause())
	}
}

func closeInterrupts(t *testing.T, r *rig) {
	r.serve(wire.DefaultMaxFrameBytes)
	for name, interrupt := range map[string]func(cancel func()){
		"the context": func(cancel func()) { cancel() },
		"the agent":   func(func()) { _ = r.conn.Close() },
		"the world":   func(func()) { r.world.Close(nil) },
	} {
		r.connect()
		feed, receiver := r.subscribe(joints)
		feed.Publish(sample(joints, 1, 64))
		r.receive(receiver)
		ctx, cancel := context.WithCancel(context.Background())
		result := make(chan error, 1)
		go func() { result <- receiver.Receive(ctx, 0, new(bindings.Received)) }()
		interrupt(cancel)
		if Await(t, "Receive to return when ended by "+name, result) == nil {
			t.Errorf("ended by %s, Receive returned no error", name)
		}
		cancel()
	}
}

func noLeaks(t *testing.T, r *rig) {
	r.serve(wire.DefaultMaxFrameBytes, setpoints, orders)
	var feeds []*Feed
	cycle := func(worldFirst bool) {
		r.connect()
		feed, receiver := r.subscribe(joints)
		r.exchange(feed, receiver, r.sender(setpoints), 1, 2)
		unread := r.world.Subscribe(camera)
		unread.Publish(sample(camera, 1, 300_000))
		r.awaitTaken(unread)
		if feeds = append(feeds, feed, unread); worldFirst {
			r.world.Close(nil)
			Await(t, "the connection to end", r.conn.Done())
		}
		_ = r.conn.Close()
		Await(t, "the attachment to end", r.world.Done())
	}
	cycle(false) // starts whatever lives as long as the endpoint
	noneLeft := CheckLeaks(t)
	for i := range 20 {
		cycle(i%2 == 0)
	}
	noneLeft()
	for _, feed := range feeds {
		Eventually(t, "every feed to be closed", func() bool { _, _, closed := feed.Progress(); return closed })
	}
}

func strayFrame(t *testing.T, r *rig) {
	r.start()
	frame := sample(events, 1, 8)
	r.must(r.sender(events).Send(r.ctx, &frame))
	if id := Await(t, "the stray frame", r.world.strays); id != events.ID || r.world.Cause() != nil {
		t.Errorf("channel %d; the attachment ended with %v", id, r.world.Cause())
	}
}
