package servo

import (
	"errors"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	patience = 30 * time.Second
	forever  = int64(time.Hour)
)

// unplugged is a driver that fails while its state directory holds a file of that name.
type unplugged struct{ sim.ArmDriver }

func (d unplugged) Open(arm hal.ArmConfig) (hal.Arm, error) {
	if _, err := os.Stat(arm.StateDir + "/unplugged"); err == nil {
		return nil, errors.New("the cable is out")
	}
	return d.ArmDriver.Open(arm)
}

func (d unplugged) MakeSafe(arm hal.ArmConfig) error {
	if _, err := os.Stat(arm.StateDir + "/unplugged"); err == nil {
		return errors.New("no answer")
	}
	return d.ArmDriver.MakeSafe(arm)
}

var drivers = hal.Drivers{
	Arms:    map[string]hal.ArmDriver{"sim": unplugged{}},
	Cameras: map[string]hal.CameraDriver{"sim": sim.CameraDriver{}},
}

func TestMain(m *testing.M) {
	Play(drivers)
	role.Play(gatewayRole, playGateway)
	os.Exit(m.Run())
}

func optionsIn(dir statedir.Dir) Options {
	arm := must(config.Builtin(drivers)).Arms[0]
	arm.Device.StateDir = dir.Operator()
	return Options{Arm: arm, Driver: drivers.Arms["sim"], Dir: dir, Log: zerolog.Nop(), HangAfter: patience}
}

// rig is an arm, its fault panel and, once started, a servo with the test as its gateway.
type rig struct {
	*Servo
	t       *testing.T
	with    Options
	panel   *sim.Panel
	epoch   uint64
	seq     uint64
	agents  uint64
	waiting []motion.Report
}

func newRig(t *testing.T) *rig {
	t.Helper()
	dir := statedir.Dir(testenv.StateDir(t))
	r := &rig{t: t, with: optionsIn(dir)}
	r.check(errors.Join(os.Mkdir(dir.Agent(), 0o700), os.Mkdir(dir.Operator(), 0o700)))
	r.panel = must(sim.OpenPanel(dir.Operator(), r.with.Arm.Device.ID))
	t.Cleanup(func() { _ = r.panel.Close() })
	return r
}

func (r *rig) start() *rig {
	r.t.Helper()
	s, err := Start(r.t.Context(), r.with)
	r.check(err)
	r.t.Cleanup(func() { _ = s.Close() })
	r.Servo = s
	r.Renew(rt.Now() + forever)
	r.until("the first state", func() bool { return r.Stats().Ticks > 0 })
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) until(what string, condition func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (r *rig) passTicks(ticks uint64) {
	r.t.Helper()
	goal := r.Stats().Ticks + ticks
	r.until("ticks", func() bool { return r.Stats().Ticks > goal })
}

// await takes the oldest report of an event. It drains only when FD says so.
func (r *rig) await(event motion.Event, cause motion.Cause) motion.Report {
	r.t.Helper()
	at := -1
	r.until(event.String(), func() bool {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(r.FD()), Events: unix.POLLIN}}, 0); ready > 0 {
			r.Drain(func(report motion.Report) { r.waiting = append(r.waiting, report) })
		}
		at = slices.IndexFunc(r.waiting, func(report motion.Report) bool { return report.Event == event })
		return at >= 0
	})
	report := r.waiting[at]
	r.waiting = slices.Delete(r.waiting, at, at+1)
	if cause != 0 && report.Cause != cause {
		r.t.Fatalf("%v with cause %q, want %q", event, report.Cause, cause)
	}
	return report
}

func (r *rig) order(order motion.Order) {
	r.t.Helper()
	r.epoch++
	order.Epoch = r.epoch
	r.check(r.Order(&order))
}

// poseAt is the arm's rest pose with its first joint turned.
func poseAt(arm *config.Arm, turn float64) []float64 {
	pose := slices.Clone(config.Part(&arm.Groups[0], arm.Device.Rest))
	pose[0] += turn
	return pose
}

// slowMove takes over a minute.
func slowMove(arm *config.Arm) motion.Order {
	return motion.Order{Kind: motion.Move, Epoch: 1, SpeedScale: 0.01, Positions: poseAt(arm, 2)}
}

func (r *rig) setMoving() {
	r.t.Helper()
	r.order(slowMove(&r.with.Arm))
	r.untilMoving()
}

func (r *rig) untilMoving() {
	r.t.Helper()
	r.until("motion", func() bool { return r.lastWrite().Velocity[0] > 0.02 })
}

func (r *rig) lastWrite() sim.Write {
	r.t.Helper()
	var writes []sim.Write
	r.until("a write", func() bool {
		writes, _ = r.panel.Writes(max(r.panel.Written(), 1) - 1)
		return len(writes) > 0
	})
	return writes[len(writes)-1]
}

func (r *rig) requireRest() {
	r.t.Helper()
	if last := r.lastWrite(); slices.ContainsFunc(last.Velocity, func(v float64) bool { return v != 0 }) {
		r.t.Fatalf("the driver was last told to move at %v", last.Velocity)
	}
}

// requireStill checks that the driver's command stays as it is for a while.
func (r *rig) requireStill() {
	r.t.Helper()
	before := r.lastWrite()
	r.passTicks(30)
	r.requireRest()
	if after := r.lastWrite(); !slices.Equal(before.Position, after.Position) {
		r.t.Fatalf("moved from %v to %v", before.Position, after.Position)
	}
}

func (r *rig) untilAt(turn float64) {
	r.t.Helper()
	goal := poseAt(&r.with.Arm, turn)[0]
	r.until("the target", func() bool { return math.Abs(r.lastWrite().Position[0]-goal) < 1e-6 })
}

func (r *rig) stream(source uint64) {
	r.t.Helper()
	r.order(motion.Order{Kind: motion.Stream, Source: source, ClockOriginNS: clockOriginNS, WatchdogNS: forever})
	for r.await(motion.Started, 0).Epoch != r.epoch {
	}
}

const clockOriginNS = 12345

func (r *rig) engage() {
	r.t.Helper()
	request, err := estop.Send(r.with.Dir.EStopSocket(0))
	r.check(err)
	defer request.Close()
	r.check(request.Confirm(r.t.Context()))
}

func (r *rig) release() {
	r.t.Helper()
	r.until("a running servo", func() bool {
		r.Drain(func(report motion.Report) { r.waiting = append(r.waiting, report) })
		return r.Order(&motion.Order{Kind: motion.ReleaseEStop}) == nil
	})
	r.await(motion.EStopReleased, 0)
}

// agent is a command port that the servo has mapped.
type agent struct {
	*topic.CommandWriter
	source uint64
	id     uint32
	remove func()
}

func (r *rig) newAgent() agent {
	r.t.Helper()
	r.agents++
	return r.connect(r.agents)
}

func (r *rig) connect(source uint64) agent {
	r.t.Helper()
	port := must(topic.NewCommandPort("agent", packed.SetpointBytes(packed.MaxJoints)))
	defer port.Segment.Close()
	a := agent{CommandWriter: must(topic.OpenCommandWriter(port)), source: source}
	r.t.Cleanup(func() { _ = a.Close() })
	var err error
	a.id, a.remove, err = r.AddWriter(source, port)
	r.check(err)
	return a
}

func (r *rig) send(a agent, turn float64) {
	r.t.Helper()
	r.seq++
	r.check(a.Publish(&wire.Frame{Seq: r.seq, MonoTimeNS: rt.Now(), Payload: packed.AppendFloats(nil, poseAt(&r.with.Arm, turn))}))
}

func (r *rig) put(epoch uint64, turn float64) {
	r.seq++
	r.Put(epoch, &motion.Setpoint{Seq: r.seq, SessionNS: rt.Now() - clockOriginNS, Values: poseAt(&r.with.Arm, turn)})
}

func must[T any](value T, err error) T { return shared.Must(value, err) }
