package servo

import (
	"bytes"
	"errors"
	"math"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/loop"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

func TestSetpointsMoveTheArmAndAreAudited(t *testing.T) {
	r := newRig(t).start()
	reader := must(topic.Subscribe(r.Joints(0, false), "test"))
	defer reader.Close()
	a := r.newAgent()
	r.stream(a.source)
	r.send(a, 0.01)
	r.untilAt(0.01)
	r.put(r.epoch, 0.02)
	r.untilAt(0.02)
	r.check(a.Publish(&wire.Frame{Seq: 3, MonoTimeNS: rt.Now(), Payload: []byte("short")}))
	r.until("the refusal", func() bool { return r.Stats().SetpointsRefused == 1 })

	var frame bindings.Received
	var state packed.State
	r.check(reader.Receive(t.Context(), 0, &frame))
	r.check(state.Decode(frame.Payload))
	if state.Joints != 7 || state.SetpointSeq != 2 || state.Status&packed.Active == 0 {
		t.Fatalf("published %+v", state)
	}
	if _, ok := r.State(1, &state); !ok || state.Joints != 1 {
		t.Fatalf("the gripper's state has %d joints", state.Joints)
	}

	r.check(r.Close())
	var setpoints []shared.Record
	var states uint64
	r.ReadAudit(func(record *shared.Record) {
		if record.Kind == shared.SetpointRecord {
			setpoints = append(setpoints, *record)
			setpoints[len(setpoints)-1].Payload = slices.Clone(record.Payload)
		} else if record.Group > 0 {
			return
		} else if states++; record.Seq != states || record.Seq == frame.Seq && !bytes.HasPrefix(record.Payload, frame.Payload) {
			t.Fatalf("state record %d is %+v", states, record)
		}
	})
	want := []shared.Record{
		{Port: a.id, Verdict: motion.Taken, Payload: packed.AppendFloats(nil, poseAt(&r.with.Arm, 0.01))},
		{Port: 0, Verdict: motion.Taken, Payload: packed.AppendFloats(nil, poseAt(&r.with.Arm, 0.02))},
		{Port: a.id, Verdict: motion.Malformed, Payload: []byte("short")},
	}
	if !slices.EqualFunc(setpoints, want, func(a, b shared.Record) bool {
		return a.Port == b.Port && a.Verdict == b.Verdict && bytes.Equal(a.Payload, b.Payload) && a.Epoch == r.epoch
	}) {
		t.Fatalf("audited %+v", setpoints)
	}
	if stats := r.Stats(); states != stats.Ticks || stats.Lateness.Count() != stats.Ticks || stats.SetpointToDriver.Count() != 2 {
		t.Fatalf("%d states in %d ticks, %d timed setpoints", states, stats.Ticks, stats.SetpointToDriver.Count())
	}
}

func TestSetpointsOutsideTheirEpochMoveNothing(t *testing.T) {
	r := newRig(t).start()
	a, stranger := r.newAgent(), r.newAgent()
	// Dated ahead, so that only the moment of writing gives it away.
	r.check(a.Publish(&wire.Frame{Seq: 1, MonoTimeNS: rt.Now() + forever/2, Payload: packed.AppendFloats(nil, poseAt(&r.with.Arm, 0.3))}))
	r.stream(a.source)
	r.requireStill()

	r.send(stranger, 0.3)
	r.put(r.epoch-1, 0.3)
	r.requireStill()

	r.order(motion.Order{Kind: motion.Stop})
	r.await(motion.Ended, motion.Superseded)
	r.send(a, 0.3)
	r.put(r.epoch-1, 0.3)
	r.requireStill()

	a.remove()
	heir := r.newAgent()
	r.stream(a.source)
	r.send(heir, 0.3)
	r.send(a, 0.3)
	r.requireStill()
	if stats := r.Stats(); stats.SetpointsApplied+stats.SetpointsRefused != 0 {
		t.Fatalf("took %d setpoints and refused %d", stats.SetpointsApplied, stats.SetpointsRefused)
	}
}

func TestAStreamReadsItsAgentsNewestPort(t *testing.T) {
	r := newRig(t).start()
	first := r.newAgent()
	r.stream(first.source)
	second := r.connect(first.source)
	r.send(first, 0.3)
	r.requireStill()
	r.send(second, 0.01)
	r.untilAt(0.01)

	// What the older port holds is from before this action, however it is dated.
	r.check(first.Publish(&wire.Frame{Seq: 9, MonoTimeNS: rt.Now() + forever/2, Payload: packed.AppendFloats(nil, poseAt(&r.with.Arm, 0.3))}))
	r.stream(first.source)
	second.remove()
	r.passTicks(30)
	if applied := r.Stats().SetpointsApplied; applied != 1 {
		t.Fatalf("took %d setpoints", applied)
	}
}

func TestAnExpiredLeaseStopsTheArmAndRenewalRestartsNothing(t *testing.T) {
	r := newRig(t).start()
	r.setMoving()
	deadline := rt.Now() + int64(20*time.Millisecond)
	r.Renew(deadline)
	if ended := r.await(motion.Ended, motion.LeaseExpired); ended.TimeNS < deadline {
		t.Fatalf("ended %d ns early", deadline-ended.TimeNS)
	}
	r.Renew(rt.Now() + forever)
	r.await(motion.AtRest, 0)
	r.requireStill()
}

func TestAnEngageBeatsAReleaseThatWasAskedForEarlier(t *testing.T) {
	r := newRig(t).start()
	r.setMoving()
	r.engage()
	r.await(motion.EStopEngaged, motion.EStop)
	r.await(motion.Ended, motion.EStop)

	for _, engage := range []func(){r.engage, func() { r.order(motion.Order{Kind: motion.EngageEStop}); r.passTicks(1) }} {
		asked := rt.Now()
		engage()
		r.order(motion.Order{Kind: motion.ReleaseEStop, StartNS: asked})
		r.await(motion.ReleaseRefused, motion.EStop)
		if !r.lastWrite().EStopped {
			t.Fatal("released")
		}
	}
	r.await(motion.AtRest, 0)
	r.release()
	r.requireStill()
}

func TestAReleaseMayFollowTheGatewaysEngageWithinATick(t *testing.T) {
	r := newRig(t).start()
	for range 5 {
		r.engage()
		r.await(motion.EStopEngaged, motion.EStop)
		r.order(motion.Order{Kind: motion.EngageEStop}) // as the gateway passes it on to every arm
		r.release()
	}
}

func TestTheLoopTicksThroughAFloodOfDemands(t *testing.T) {
	r := newRig(t).start()
	r.setMoving()
	socket := must(net.Dial("unixgram", r.with.Dir.EStopSocket(0)))
	defer socket.Close()
	go func() {
		junk := make([]byte, 4096)
		for size, err := 0, error(nil); err == nil; size = (size + 511) % len(junk) {
			_, err = socket.Write(junk[:size])
		}
	}()
	r.await(motion.EStopEngaged, motion.EStop)
	r.await(motion.AtRest, 0)
	r.requireStill()
}

func TestHardwareStartsEStopped(t *testing.T) {
	r := newRig(t)
	r.with.Arm.Info.Simulated = false
	r.start().await(motion.EStopEngaged, motion.EStop)
	r.order(slowMove(&r.with.Arm))
	r.await(motion.Ended, motion.EStop)
	r.requireStill()
}

func TestADriverFaultLatchesWithItsText(t *testing.T) {
	r := newRig(t).start()
	r.panel.DropReads(2)
	r.until("the dropped reads", func() bool { return r.Stats().NoSamples == 2 })
	if r.Fault() != "" {
		t.Fatalf("two dropped reads are a fault: %s", r.Fault())
	}
	r.panel.Fault(true)
	r.await(motion.EStopEngaged, motion.DriverFault)
	text := r.Fault()
	r.order(motion.Order{Kind: motion.ReleaseEStop})
	r.await(motion.ReleaseRefused, 0)
	r.panel.Fault(false)
	r.passTicks(5)
	if !strings.Contains(text, "simulated") || r.Fault() != text {
		t.Fatalf("the fault was %q, then %q", text, r.Fault())
	}
	r.release()
	r.until("the text to clear", func() bool { return r.Fault() == "" })
}

// inProcess joins a handle to a loop that the test ticks by hand.
func inProcess(r *rig) (*loop.Helper, func()) {
	s := &Servo{options: r.with, bell: must(newBell())}
	r.check(s.createSegments())
	s.estopSocket = must(estop.Listen(r.with.Dir.EStopSocket(0)))
	h := new(loop.Helper)
	for _, file := range s.topics {
		writer := must(topic.OpenWriter(file))
		h.Topics = append(h.Topics, writer)
		r.t.Cleanup(func() { _ = writer.Close() })
	}
	core := must(loop.Open(&r.with.Arm, r.with.Driver, int(s.estopSocket.Fd()), false))
	lp := loop.New(core, s.link, &shared.LaunchSpec{Arm: r.with.Arm}, h, s.bell.fd)
	r.t.Cleanup(func() { _ = core.Device.Close(); s.release() })
	s.running.Store(new(incarnation))
	s.Renew(math.MaxInt64)
	r.Servo = s
	now, periodNS := rt.Now(), int64(r.with.Arm.Period())
	return h, func() {
		now += periodNS
		core.Tick(rt.Tick{DueNS: now - periodNS/2, WokeNS: now}, lp)
	}
}

func TestALeaseThatLapsesDuringTheWaitStopsThatTick(t *testing.T) {
	r := newRig(t)
	r.with.Arm.Info.RateHz, r.with.Arm.AnswerWait = 5, 100*time.Millisecond
	a := r.start().newAgent()
	reader := must(topic.Subscribe(r.Joints(0, false), "test"))
	defer reader.Close()
	var early []time.Duration
	for range 3 {
		r.Renew(rt.Now() + forever)
		r.stream(a.source)
		var frame bindings.Received
		for range 3 {
			r.send(a, 0)
			r.check(reader.Receive(t.Context(), 0, &frame))
		}
		deadline := frame.MonoTimeNS + int64(r.with.Arm.AnswerWait/2)
		r.Renew(deadline)
		early = append(early, time.Duration(deadline-r.await(motion.Ended, motion.LeaseExpired).TimeNS))
	}
	if slices.Sort(early); early[1] <= 0 {
		t.Fatalf("the ticks that stopped began %v before the lease's end", early)
	}
}

func TestTicksAndOrdersDoNotAllocate(t *testing.T) {
	r := newRig(t)
	r.with.Arm.AnswerWait = 50 * time.Microsecond
	h, tick := inProcess(r)
	port := must(topic.NewCommandPort("agent", 64))
	defer port.Segment.Close()
	writer := must(topic.OpenCommandWriter(port))
	defer writer.Close()
	r.check(h.Obey(shared.AddWriter, 1, 1, []*os.File{port.Segment}))
	defer h.Obey(shared.RemovePort, 1, 0, nil) //nolint:errcheck // it cannot fail
	defer must(topic.Subscribe(h.Topics[0], "test")).Close()

	pose := poseAt(&r.with.Arm, 0.01)
	orders := []motion.Order{
		{Kind: motion.Stream, Source: 1, WatchdogNS: forever},
		{Kind: motion.Move, SpeedScale: 1, Positions: pose},
		{Kind: motion.Follow, Times: []float64{0.1, 0.2}, Positions: slices.Concat(pose, pose)},
		{Kind: motion.Stop}, {Kind: motion.EngageEStop}, {Kind: motion.ReleaseEStop},
	}
	frame, setpoint := wire.Frame{Payload: packed.AppendFloats(nil, pose)}, motion.Setpoint{Values: pose}
	var state packed.State
	ended := 0
	allocations := testing.AllocsPerRun(1, func() {
		for i := range orders {
			r.epoch++
			orders[i].Epoch = r.epoch
			r.check(r.Order(&orders[i]))
			for range 1000 { // enough to overflow the audit ring
				stamp, _ := r.State(0, &state)
				frame.Seq, frame.MonoTimeNS = frame.Seq+2, stamp.TimeNS
				setpoint.Seq, setpoint.SessionNS = frame.Seq-1, stamp.TimeNS
				_ = writer.Publish(&frame)
				r.Put(r.epoch, &setpoint)
				tick()
				r.Drain(func(report motion.Report) {
					if report.Event == motion.Ended {
						ended++
					}
				})
			}
		}
	})
	stats := r.Stats()
	if allocations != 0 || ended != 8 || stats.SetpointsApplied < 3000 || stats.AuditDropped == 0 {
		t.Fatalf("%v allocations, %d epochs, %d setpoints, %d records dropped", allocations, ended, stats.SetpointsApplied, stats.AuditDropped)
	}
	if late := stats.RecentLate; len(late) < shared.LateTicksRemembered-1 || late[1].DueNS-late[0].DueNS != 1e6 || late[0].LatenessNS != 5e5 {
		t.Fatalf("recent late ticks: %v", late)
	}
}

func TestAGatewayThatFallsBehindLosesOnlyProgress(t *testing.T) {
	r := newRig(t)
	_, tick := inProcess(r)
	r.order(slowMove(&r.with.Arm))
	for range 40_000 {
		tick()
	}
	if r.Stats().ReportsDropped == 0 {
		t.Fatal("the report ring never filled")
	}

	chunk := motion.Order{Kind: motion.Follow}
	for i := range 256 {
		chunk.Times = append(chunk.Times, float64(i+1))
		chunk.Positions = append(chunk.Positions, poseAt(&r.with.Arm, 0)...)
	}
	for _, step := range []struct {
		order motion.Order
		limit uint64
	}{{chunk, shared.MaxOpenOrders}, {motion.Order{Kind: motion.Stop}, shared.MaxOpenStops}} {
		for r.epoch < step.limit {
			r.order(step.order)
		}
		step.order.Epoch = r.epoch + 1
		if err := r.Order(&step.order); !errors.Is(err, ErrBusy) {
			t.Fatalf("order %d: %v", step.order.Epoch, err)
		}
	}
	for range 1000 {
		tick()
	}
	for epoch := range uint64(shared.MaxOpenStops) {
		if ended := r.await(motion.Ended, 0); ended.Epoch != epoch+1 {
			t.Fatalf("epoch %d ended in place of %d", ended.Epoch, epoch+1)
		}
	}
	r.order(chunk)
}
