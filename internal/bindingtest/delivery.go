package bindingtest

import (
	"errors"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/wire"
)

// variedSize crosses the lengths at which transports change their framing.
func variedSize(seq uint64) int {
	if seq%50 == 0 {
		return []int{1200, 16 << 10, 65535 - 40, 65536, 100 << 10}[seq/50%5]
	}
	return int(seq % 200)
}

const burst = 1000

func reliableObservations(_ *testing.T, r *rig) {
	r.start()
	feed, receiver := r.subscribe(events)
	for seq := uint64(1); seq <= burst; seq++ {
		feed.Publish(sample(events, seq, variedSize(seq)))
	}
	for seq := uint64(1); seq <= burst; seq++ {
		r.same(r.receive(receiver), sample(events, seq, variedSize(seq)))
	}
}

func reliableCommands(_ *testing.T, r *rig) {
	r.start()
	sender := r.sender(orders)
	for seq := uint64(1); seq <= burst; seq++ {
		r.send(sender, sample(orders, seq, variedSize(seq)))
	}
	for i, got := range r.commandsThrough(orders, burst) {
		r.same(got, sample(orders, uint64(i+1), variedSize(uint64(i+1))))
	}
}

// send spoils the payload afterwards, to expose a binding that kept it.
func (r *rig) send(sender bindings.Sender, frame wire.Frame) {
	r.t.Helper()
	r.must(sender.Send(r.ctx, &frame))
	clear(frame.Payload)
}

func (r *rig) commandsThrough(channel bindings.Channel, seq uint64) (frames []wire.Frame) {
	r.t.Helper()
	Eventually(r.t, "a command", func() bool {
		frames = r.world.Sink(channel).Frames()
		return len(frames) > 0 && frames[len(frames)-1].Seq >= seq
	})
	return frames
}

func newestObservation(t *testing.T, r *rig) {
	r.start()
	feed, receiver := r.subscribe(joints)
	const last = 200
	for seq := uint64(1); seq <= last; seq++ {
		feed.Publish(sample(joints, seq, 64))
		r.awaitTaken(feed)
	}
	// All but the few still under way have been replaced by now.
	count := 0
	for seq := uint64(0); seq < last; count++ {
		got := r.receive(receiver)
		if got.Seq <= seq {
			t.Fatalf("frame %d came after %d", got.Seq, seq)
		}
		seq = got.Seq
		r.same(got, sample(joints, seq, 64))
	}
	if count > last/4 {
		t.Errorf("a late reader got %d of %d frames", count, last)
	}
}

func (r *rig) awaitTaken(feed *Feed) {
	r.t.Helper()
	Eventually(r.t, "the binding to take a frame", func() bool { _, waiting, _ := feed.Progress(); return waiting == 0 })
}

func newestCommand(t *testing.T, r *rig) {
	r.start()
	sender := r.sender(setpoints)
	for seq := uint64(1); seq <= burst; seq++ {
		r.send(sender, sample(setpoints, seq, 64))
	}
	var seq uint64
	for _, got := range r.commandsThrough(setpoints, burst) {
		if got.Seq <= seq {
			t.Fatalf("command %d came after %d", got.Seq, seq)
		}
		seq = got.Seq
		r.same(got, sample(setpoints, seq, 64))
	}
}

func olderCommand(t *testing.T, r *rig) {
	r.start()
	sender := r.sender(setpoints)
	for seq := uint64(2); seq <= 40; seq += 2 {
		r.send(sender, sample(setpoints, seq, 64))
		r.send(sender, sample(setpoints, seq-1, 64))
		Eventually(t, "the newer command", func() bool {
			return slices.ContainsFunc(r.world.Sink(setpoints).Frames(), func(f wire.Frame) bool { return f.Seq == seq })
		})
	}
}

// everyFrameOnce shows that the binding neither lowers a channel's rate nor raises it.
func everyFrameOnce(t *testing.T, r *rig) {
	r.start()
	feed, receiver := r.subscribe(joints)
	r.exchange(feed, receiver, r.sender(setpoints), 1, 200)
	if got, err := receiver.Poll(new(bindings.Received)); got || err != nil {
		t.Errorf("a poll with nothing new gave %v, %v", got, err)
	}
	if got := len(r.world.Sink(setpoints).Frames()); got != 200 {
		t.Errorf("%d commands arrived, want 200", got)
	}
}

// exchange is a policy's loop: one state in, one setpoint out.
func (r *rig) exchange(feed *Feed, receiver bindings.Receiver, sender bindings.Sender, first, last uint64) {
	r.t.Helper()
	for seq := first; seq <= last; seq++ {
		feed.Publish(sample(joints, seq, 64))
		r.same(r.receive(receiver), sample(joints, seq, 64))
		r.send(sender, sample(setpoints, seq, 64))
		r.commandsThrough(setpoints, seq)
	}
}

func earlyFrames(_ *testing.T, r *rig) {
	r.start()
	newest, all := r.world.Subscribe(joints), r.world.Subscribe(events)
	newest.Publish(sample(joints, 1, 64))
	for seq := uint64(1); seq <= 10; seq++ {
		all.Publish(sample(events, seq, 64))
	}
	probe, probed := r.subscribe(camera) // gives the others time to arrive
	for seq := uint64(1); seq <= 5; seq++ {
		probe.Publish(sample(camera, seq, 64))
		r.receive(probed)
	}
	r.same(r.receive(r.receiver(joints)), sample(joints, 1, 64))
	receiver := r.receiver(events)
	for seq := uint64(1); seq <= 10; seq++ {
		r.same(r.receive(receiver), sample(events, seq, 64))
	}
}

func channelLeaves(t *testing.T, r *rig) {
	r.start()
	staying, stays := r.subscribe(joints)
	leaving, receiver := r.subscribe(events)
	leaving.Publish(sample(events, 1, 64))
	r.receive(receiver)
	leaving.End()
	Eventually(t, "the feed to be closed", func() bool { _, _, closed := leaving.Progress(); return closed })
	r.exchange(staying, stays, r.sender(setpoints), 1, 5)
	back, receiver := r.subscribe(events)
	back.Publish(sample(events, 2, 64))
	r.same(r.receive(receiver), sample(events, 2, 64))
}

func heldFrame(_ *testing.T, r *rig) {
	r.start()
	feed, receiver := r.subscribe(camera)
	feed.Publish(sample(camera, 1, 200_000))
	var held bindings.Received
	r.must(receiver.Receive(r.ctx, 0, &held))
	defer held.Release()
	for seq := uint64(2); seq <= 20; seq++ {
		feed.Publish(sample(camera, seq, 200_000))
		r.same(r.receive(receiver), sample(camera, seq, 200_000))
	}
	r.same(held.Frame, sample(camera, 1, 200_000))
}

// sized is a frame of exactly this encoded length.
func sized(channel bindings.Channel, seq uint64, encodedBytes int) wire.Frame {
	empty := sample(channel, seq, 0)
	return sample(channel, seq, encodedBytes-empty.EncodedLen())
}

func largestObservation(_ *testing.T, r *rig) {
	r.start()
	cloud := bindings.Channel{ID: 9, Name: "cloud", Class: wire.LatestWins}
	frame := sized(cloud, 1, wire.DefaultMaxFrameBytes)
	cloud.MaxPayloadBytes = len(frame.Payload)
	feed, receiver := r.subscribe(cloud)
	feed.Publish(frame)
	r.same(r.receive(receiver), frame)
}

func largestCommand(_ *testing.T, r *rig) {
	upload := bindings.Channel{ID: 9, Name: "upload", Class: wire.Reliable}
	frame := sized(upload, 1, wire.DefaultMaxFrameBytes)
	upload.MaxPayloadBytes = len(frame.Payload)
	r.serve(wire.DefaultMaxFrameBytes, upload)
	r.connect()
	r.must(r.sender(upload).Send(r.ctx, &frame))
	r.same(r.commandsThrough(upload, 1)[0], frame)
}

func frameLimit(t *testing.T, r *rig) {
	const limit = 8 << 10
	fitting := sized(orders, 2, limit)
	commands, observations := orders, events
	commands.MaxPayloadBytes, observations.MaxPayloadBytes = len(fitting.Payload), len(fitting.Payload)
	r.serve(limit, commands)
	r.connect()
	sender, beyond := r.sender(commands), sized(commands, 1, limit+1)
	if err := sender.Send(r.ctx, &beyond); !errors.Is(err, bindings.ErrFrameTooLarge) {
		t.Fatalf("a command beyond the limit gave %v", err)
	}
	r.must(sender.Send(r.ctx, &fitting))
	r.same(r.commandsThrough(commands, 2)[0], fitting)

	r.world.Subscribe(observations).Publish(sized(observations, 1, limit+1))
	Await(t, "the attachment to end", r.world.Done())
	if !errors.Is(r.world.Cause(), bindings.ErrFrameTooLarge) {
		t.Errorf("an observation beyond the limit ended the attachment with %v", r.world.Cause())
	}
}
