package executor

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// scriptedServo records orders, and reports only what a test tells it to.
type scriptedServo struct {
	servo.Handle
	orders  []motion.Order
	refuse  error
	leaseNS int64
	reports []motion.Report
}

func (s *scriptedServo) Order(order *motion.Order) error {
	if s.refuse == nil {
		s.orders = append(s.orders, *order)
	}
	return s.refuse
}

func (s *scriptedServo) Drain(deliver func(motion.Report)) {
	for _, report := range s.reports {
		deliver(report)
	}
}

func (s *scriptedServo) Renew(deadlineNS int64) { s.leaseNS = deadlineNS }
func (s *scriptedServo) Fault() string          { return "servo 3 is too hot" }
func (s *scriptedServo) State(motion.Group, *packed.State) (servo.Stamp, bool) {
	return servo.Stamp{}, false
}

func (s *scriptedServo) kinds() (kinds []motion.Kind) {
	for _, order := range s.orders {
		kinds = append(kinds, order.Kind)
	}
	return kinds
}

// bench is an executor of two arms, and the machine that hears it.
type bench struct {
	Machine
	*testing.T
	executor *Executor
	robot    *catalog.Catalog
	servos   [2]*scriptedServo
	posted   chan func()
	heard    []string
	nowNS    int64
	preempt  wire.Preemption
}

func (b *bench) hear(format string, args ...any) {
	b.heard = append(b.heard, fmt.Sprintf(format, args...))
}

func (b *bench) Started(_ int64, key world.ActionKey) { b.hear("started %d", key) }
func (b *bench) AtRest(_ int64, key world.ActionKey)  { b.hear("at rest %d", key) }
func (b *bench) Ended(_ int64, key world.ActionKey, o world.Outcome) {
	b.hear("ended %d %s", key, o.Reason)
}
func (b *bench) Progressed(_ int64, key world.ActionKey, p world.Progress) {
	b.hear("progress %d: %d clamped", key, p.Stream.ClampedCount)
}
func (b *bench) EStopEngaged(_ int64, source, _ string, _ ...string) { b.hear("engaged by %s", source) }
func (b *bench) EStopReleased(int64, ...string)                      { b.hear("released") }
func (b *bench) ReleaseRefused(_ int64, why string)                  { b.hear("refused: %s", why) }

func newBench(t *testing.T) *bench {
	drivers := hal.Drivers{Arms: map[string]hal.ArmDriver{"sim": sim.ArmDriver{}}, Cameras: map[string]hal.CameraDriver{"sim": sim.CameraDriver{}}}
	text := string(config.BuiltinTOML) + "[[arm]]\nid = 'left'\ndriver = 'sim'\nurdf = 'builtin'\ntip = 'tool'\n"
	robot, err := config.Parse("robot.toml", []byte(text), drivers, false)
	b := &bench{T: t, servos: [2]*scriptedServo{{}, {}}, posted: make(chan func(), 2*maxPlansWaiting)}
	if err == nil {
		b.robot, err = catalog.New(robot, wire.Streaming, "test")
	}
	if err == nil {
		b.executor = New(b.robot, []servo.Handle{b.servos[0], b.servos[1]}, Options{
			Now:          func() int64 { return b.nowNS },
			Post:         func(work func()) bool { b.posted <- work; return true },
			EStopChanged: func(bool, string) {},
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	b.executor.Attach(b)
	t.Cleanup(b.executor.Close)
	return b
}

func (b *bench) start(key world.ActionKey, actionType, text string) *world.Action {
	schemas := b.robot.Manifest.ActionSchemas
	schema := &schemas[slices.IndexFunc(schemas, func(s wire.ActionSchema) bool { return s.Type == actionType })]
	action := &world.Action{Key: key, SessionID: "s", Embodiment: "arm_01", Schema: schema, Params: json.RawMessage(text), Preempt: b.preempt, ReceivedNS: b.nowNS}
	action.Verdict = b.executor.judge(b.executor.lanes["arm_01"], action)
	b.executor.Start(action)
	return action
}

func (b *bench) report(arm int, reports ...motion.Report) {
	b.servos[arm].reports = reports
	b.executor.Drain(arm)
}

func (b *bench) expect(heard ...string) {
	b.Helper()
	if !slices.Equal(b.heard, heard) {
		b.Fatalf("the machine heard %q, want %q", b.heard, heard)
	}
	b.heard = nil
}

func (b *bench) expectOrders(arm int, kinds ...motion.Kind) {
	b.Helper()
	if got := b.servos[arm].kinds(); !slices.Equal(got, kinds) {
		b.Fatalf("servo %d got orders %v, want %v", arm, got, kinds)
	}
}

const somePose = `{"pose": {"frame": "base", "p_m": [0.3, 0.2, 0.5], "q": [0, 0, 0, 1]}}`

func TestAPlanThatArrivesAfterItsCancelMovesNothing(t *testing.T) {
	b := newBench(t)
	action := b.start(1, actions.MoveToPose.Name, somePose)
	b.executor.Abort(action)
	(<-b.posted)()
	b.expectOrders(0, motion.Stop)
	b.report(0, motion.Report{Event: motion.Ended, Cause: motion.Completed, Epoch: 1})
	b.expect("at rest 1")
}

func TestALongOrHastyChunkIsJudgedOffTheControlThread(t *testing.T) {
	for _, c := range []struct {
		points   int
		radps    float64
		deferred bool
	}{{50, 0, false}, {2560, 0, true}, {2, 100, true}} {
		b, data := newBench(t), []byte(nil)
		l := b.executor.lanes["arm_01"]
		l.Limits.Reject = false
		for point := range c.points {
			seconds := float64(point) / 100
			data = packed.AppendFloats(packed.AppendFloats(data, []float64{seconds, c.radps * seconds}), l.Rest[1:])
		}
		params := fmt.Sprintf(`{"packed": %q}`, base64.StdEncoding.EncodeToString(data))
		verdict, deferred := b.executor.Check(&world.Action{Embodiment: l.ID, Schema: &wire.ActionSchema{Type: actions.FollowTrajectory.Name}, Params: json.RawMessage(params)})
		if verdict.Refusal != nil || deferred != c.deferred {
			t.Errorf("%+v: deferred %v, refusal %v", c, deferred, verdict.Refusal)
		}
	}
}

func TestAPoseIsPlannedOnlyOnceTheArmRests(t *testing.T) {
	b := newBench(t)
	b.start(1, actions.Servo.Name, `{}`)
	b.start(2, actions.MoveToPose.Name, somePose)
	b.expectOrders(0, motion.Stream, motion.Stop)
	b.report(0, motion.Report{Event: motion.Ended, Cause: motion.Superseded, Epoch: 1}, motion.Report{Event: motion.AtRest, Epoch: 2})
	(<-b.posted)()
	b.expectOrders(0, motion.Stream, motion.Stop, motion.Follow)
}

func TestABlendedPoseEndsAStreamBeforeItIsPlanned(t *testing.T) {
	b := newBench(t)
	b.start(1, actions.ServoPacked.Name, `{}`)
	b.preempt = wire.PreemptBlend
	b.start(2, actions.MoveToPose.Name, somePose)
	b.expectOrders(0, motion.Stream, motion.Stop)
}

func TestAnActionThatWaitedThroughALapsedLeaseMovesNothing(t *testing.T) {
	for _, renewedFirst := range []bool{false, true} {
		b := newBench(t)
		b.executor.Renew(100)
		b.start(1, actions.MoveToPose.Name, somePose)
		if b.nowNS = 500; renewedFirst {
			b.executor.Renew(600)
		}
		(<-b.posted)()
		b.expectOrders(0, motion.Stop)
		b.expect("ended 1 world_error")

		b.start(2, actions.Servo.Name, `{}`)
		b.expectOrders(0, motion.Stop, motion.Stream)
	}
}

func TestACancelledActionIsToldItsLastCounts(t *testing.T) {
	b := newBench(t)
	b.executor.Abort(b.start(1, actions.Servo.Name, `{}`))
	b.report(0, motion.Report{Event: motion.Ended, Cause: motion.Superseded, Epoch: 1, Clamped: 3}, motion.Report{Event: motion.AtRest, Epoch: 2})
	b.expect("progress 1: 3 clamped", "at rest 1")
}

func TestOneArmsPlansDoNotWaitForAnothers(t *testing.T) {
	b := newBench(t)
	stuck := make(chan struct{})
	defer close(stuck)
	for b.executor.offThread(b.executor.arms[1], func() func() { <-stuck; return nil }) {
	}
	b.start(1, actions.MoveToPose.Name, somePose)
	(<-b.posted)()
	b.expectOrders(0, motion.Follow)
}

func TestAStopThatCannotBeQueuedWithholdsTheLease(t *testing.T) {
	b := newBench(t)
	action := b.start(1, actions.Servo.Name, `{}`)
	b.executor.Renew(100)
	b.servos[0].refuse = servo.ErrBusy
	b.executor.Abort(action)
	b.executor.Renew(200)
	if b.servos[0].leaseNS != 0 || b.servos[1].leaseNS != 200 {
		t.Fatalf("the leases end at %d and %d", b.servos[0].leaseNS, b.servos[1].leaseNS)
	}
	b.servos[0].refuse = nil
	b.executor.Renew(300)
	b.expectOrders(0, motion.Stream, motion.Stop)
	if b.servos[0].leaseNS != 300 {
		t.Fatalf("the lease ends at %d", b.servos[0].leaseNS)
	}
}

func TestOnlyTheRunningStreamsSessionAndChannelHaveAnEpoch(t *testing.T) {
	b := newBench(t)
	action := b.start(1, actions.Servo.Name, `{}`)
	open := func(session, channel string) bool {
		_, ok := b.executor.StreamEpoch("arm_01", session, channel)
		return ok
	}
	if !open("s", actions.Servo.Channel.Name) || open("other", actions.Servo.Channel.Name) || open("s", actions.ServoPacked.Channel.Name) {
		t.Fatal("the gate is open to the wrong setpoints")
	}
	if b.executor.Abort(action); open("s", actions.Servo.Channel.Name) {
		t.Fatal("the gate stays open after a cancel")
	}
}

func TestOneArmsFaultStopsBothAndBlocksTheRelease(t *testing.T) {
	b := newBench(t)
	b.report(1, motion.Report{Event: motion.EStopEngaged, Cause: motion.DriverFault})
	b.report(0, motion.Report{Event: motion.EStopEngaged, Cause: motion.EStop})
	b.expect("engaged by left")

	b.executor.ReleaseEStop()
	b.report(0, motion.Report{Event: motion.EStopReleased})
	b.report(1, motion.Report{Event: motion.ReleaseRefused})
	b.expect("refused: left: servo 3 is too hot")
	b.expectOrders(0, motion.EngageEStop, motion.ReleaseEStop, motion.EngageEStop)

	b.executor.ReleaseEStop()
	b.report(0, motion.Report{Event: motion.EStopEngaged}, motion.Report{Event: motion.EStopReleased})
	b.expect()
	b.report(1, motion.Report{Event: motion.EStopReleased})
	b.expect("released")
}
