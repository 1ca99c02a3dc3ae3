// Package haltest is the suite that every arm and camera driver passes. Run it
// against an emulator: it moves each joint by up to 0.05 rad or 5 mm.
package haltest

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

// patience bounds every wait. It is long so that a busy machine passes.
const patience = 20 * time.Second

const unknownOption = "no_such_option = 1\n"

// ArmRig is a driver with a device to open.
type ArmRig struct {
	Driver hal.ArmDriver
	Config hal.ArmConfig
	// DeviceAllocates is for an emulator that allocates in the test's own process,
	// where that cannot be told from the driver doing so.
	DeviceAllocates bool
}

// Arm checks a driver against the contract of hal.Arm for each kind of command that it takes, and of hal.Snapshotter if it
// implements that. newRig makes a fresh device for each check.
func Arm(t *testing.T, newRig func(*testing.T) ArmRig) {
	for _, c := range []struct {
		name  string
		check func(*testing.T, ArmRig)
	}{
		{"Describes", describesArm},
		{"OpensWithoutMotion", opensWithoutMotion},
		{"RefusesASecondWriter", refusesSecondWriter},
		{"FollowsEachJoint", followsEachJoint},
		{"YieldsUnderImpedances", yieldsUnderImpedances},
		{"MovesAtVelocities", movesAtVelocities},
		{"HoldsAcrossReopening", holdsAcrossReopening},
		{"AllocatesNothing", allocatesNothing},
		{"ReplaysFromSnapshots", replaysFromSnapshots},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(t, newRig(t)) })
	}
}

// loop plays the servo's part.
type loop struct {
	t       *testing.T
	arm     hal.Arm
	info    hal.ArmInfo
	base    bool
	joints  []hal.Joint
	period  time.Duration
	state   hal.State
	command hal.Command
}

// startLoop opens the arm and takes its first reading as the command.
func startLoop(t *testing.T, rig ArmRig) *loop {
	t.Helper()
	info, err := rig.Driver.Describe(rig.Config)
	must(t, "Describe", err)
	arm, err := rig.Driver.Open(rig.Config)
	must(t, "Open", err)
	vector := func() []float64 { return make([]float64, len(rig.Config.Joints)) }
	l := &loop{
		t: t, arm: arm, info: info, base: rig.Config.Base, joints: rig.Config.Joints, period: time.Duration(float64(time.Second) / info.RateHz),
		state: hal.State{Position: vector(), Velocity: vector(), Effort: vector()}, command: hal.Command{Position: vector(), Velocity: vector()},
	}
	t.Cleanup(l.close)
	l.read()
	copy(l.command.Position, l.state.Position)
	if takes := cmp.Or(info.Takes, hal.Positions); takes != hal.Positions {
		c := &l.command
		c.Kinds, c.Stiffness, c.Damping, c.Effort = make([]hal.Kinds, len(l.joints)), vector(), vector(), vector()
		l.use(takes & -takes)
	}
	return l
}

func must(t *testing.T, what string, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%s: %v", what, err)
	}
}

func (l *loop) close() {
	if arm := l.arm; arm != nil {
		l.arm = nil
		must(l.t, "Close", arm.Close())
	}
}

// read waits for a good reading.
func (l *loop) read() {
	err := hal.ErrNoSample
	for start := time.Now(); errors.Is(err, hal.ErrNoSample) && time.Since(start) < patience; {
		if clocked, ok := l.arm.(hal.Clocked); ok {
			clocked.AwaitCycle(rt.Now() + 2*int64(l.period))
		} else {
			time.Sleep(l.period)
		}
		err = l.arm.Read(rt.Now(), &l.state)
	}
	must(l.t, "Read", err)
	for i := range l.joints {
		if sum := l.state.Position[i] + l.state.Velocity[i] + l.state.Effort[i]; math.IsNaN(sum) || math.IsInf(sum, 0) {
			l.t.Fatalf("Read gave %v", l.state)
		}
	}
}

func (l *loop) cycle() {
	l.steer()
	must(l.t, "Write", l.arm.Write(rt.Now(), &l.command))
	l.read()
}

func stride(joint hal.Joint) float64 {
	if joint.Prismatic {
		return min(0.005, (joint.Max-joint.Min)/4)
	}
	return min(0.05, (joint.Max-joint.Min)/4)
}

func (l *loop) near(positions []float64) bool {
	for i, joint := range l.joints {
		if math.Abs(l.state.Position[i]-positions[i]) > stride(joint)/4 {
			return false
		}
	}
	return true
}

// step is one stride towards the side with room.
func (l *loop) step(i int) float64 {
	if l.joints[i].Max-l.command.Position[i] < l.command.Position[i]-l.joints[i].Min {
		return -stride(l.joints[i])
	}
	return stride(l.joints[i])
}

func (l *loop) nudge(i int, share float64) { l.command.Position[i] += share * l.step(i) }

// move ramps one joint, and waits until all are where they are told to be.
func (l *loop) move(joint int) {
	for range 10 {
		l.nudge(joint, 0.1)
		l.cycle()
	}
	l.await(l.command.Position, func() {})
}

// await cycles until the joints are at positions, and calls watch after each reading.
func (l *loop) await(positions []float64, watch func()) {
	for start := time.Now(); !l.near(positions); watch() {
		if l.cycle(); time.Since(start) > patience {
			l.t.Fatalf("told %v, the arm stays at %v", positions, l.state.Position)
		}
	}
}

func (l *loop) expectStill(at []float64, step func()) {
	l.t.Helper()
	for range 20 {
		if step(); !l.near(at) {
			l.t.Fatalf("the arm moved from %v to %v", at, l.state.Position)
		}
	}
}

func describesArm(t *testing.T, rig ArmRig) {
	startLoop(t, rig) // holds the device, which Describe must not need
	info, err := rig.Driver.Describe(rig.Config)
	if err != nil || !(info.RateHz > 0) {
		t.Errorf("Describe gave %+v, %v", info, err)
	}
	rig.Config.Options = unknownOption + rig.Config.Options
	if _, err := rig.Driver.Describe(rig.Config); err == nil {
		t.Error("Describe ignores an unknown option")
	}
}

func opensWithoutMotion(t *testing.T, rig ArmRig) {
	l := startLoop(t, rig)
	l.expectStill(l.command.Position, l.read)
	l.expectStill(l.command.Position, l.cycle)
}

func refusesSecondWriter(t *testing.T, rig ArmRig) {
	l := startLoop(t, rig)
	if second, err := rig.Driver.Open(rig.Config); err == nil {
		must(t, "Close", second.Close())
		t.Fatal("the device opened twice")
	}
	l.move(0)
}

func followsEachJoint(t *testing.T, rig ArmRig) {
	l := startLoop(t, rig)
	for i := range l.joints {
		l.move(i)
	}
}

func holdsAcrossReopening(t *testing.T, rig ArmRig) {
	l := startLoop(t, rig)
	l.move(0)
	l.close()
	must(t, "MakeSafe", rig.Driver.MakeSafe(rig.Config))
	again := startLoop(t, rig)
	again.expectStill(l.command.Position, again.read)
}

func allocatesNothing(t *testing.T, rig ArmRig) {
	if rig.DeviceAllocates {
		t.Skip("the device allocates in this process")
	}
	if allocations := testing.AllocsPerRun(50, startLoop(t, rig).cycle); allocations != 0 {
		t.Errorf("%g allocations in each cycle", allocations)
	}
}

func replaysFromSnapshots(t *testing.T, rig ArmRig) {
	l := startLoop(t, rig)
	arm, ok := l.arm.(hal.Snapshotter)
	if !ok {
		t.Skip("the arm is no hal.Snapshotter")
	}
	// play runs ticks in simulated time. Each command depends on its tick alone.
	play := func(first, last int) (trace []float64) {
		for tick := first; tick <= last; tick++ {
			nowNS := int64(tick) * int64(l.period)
			must(t, "Read", l.arm.Read(nowNS, &l.state))
			trace = slices.Concat(trace, l.state.Position, l.state.Velocity, l.state.Effort)
			copy(l.command.Position, rig.Config.Rest)
			l.nudge(0, float64(tick)/40)
			l.steer()
			must(t, "Write", l.arm.Write(nowNS, &l.command))
		}
		return trace
	}
	arm.Reset(7)
	opening := play(1, 20)
	snapshot := arm.Snapshot()
	ending := play(21, 40)
	must(t, "Restore", arm.Restore(snapshot))
	if arm.Restore(snapshot[:len(snapshot)/2]) == nil {
		t.Error("Restore takes half a snapshot")
	}
	if !slices.Equal(play(21, 40), ending) {
		t.Error("the run differs after Restore")
	}
	if arm.Reset(7); !slices.Equal(play(1, 20), opening) {
		t.Error("the run differs after Reset")
	}
}
