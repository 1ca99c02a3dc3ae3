package sim_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func armConfig(t testing.TB) hal.ArmConfig {
	config := hal.ArmConfig{ID: "arm_01", URDF: urdf.Builtin, Tip: "tool", Rest: urdf.BuiltinRest, StateDir: t.TempDir()}
	model := must(urdf.Parse(urdf.Builtin))
	for _, name := range model.Actuated() {
		joint := model.Joint(name)
		config.Joints = append(config.Joints, hal.Joint{Name: name, Prismatic: joint.Type == urdf.Prismatic, Min: joint.Lower, Max: joint.Upper})
	}
	return config
}

func TestArmContract(t *testing.T) {
	for name, configure := range map[string]func(*hal.ArmConfig){
		"arm":        func(*hal.ArmConfig) {},
		"impedances": func(c *hal.ArmConfig) { c.Options = `takes = ["impedance"]` },
		"base":       asBase,
		"64 joints": func(c *hal.ArmConfig) {
			c.Joints, c.Rest, c.Options = slices.Repeat(c.Joints, 8), slices.Repeat(c.Rest, 8), "takes = ['position']\nlag_ms = 0"
		},
	} {
		t.Run(name, func(t *testing.T) {
			haltest.Arm(t, func(t *testing.T) haltest.ArmRig {
				config := armConfig(t)
				configure(&config)
				return haltest.ArmRig{Driver: sim.ArmDriver{}, Config: config}
			})
		})
	}
}

func asBase(c *hal.ArmConfig) {
	c.Base, c.Rest = true, []float64{0, 0, 2}
	c.Joints = []hal.Joint{{Name: "x", Prismatic: true, Min: -9, Max: 9}, {Name: "y", Prismatic: true, Min: -9, Max: 9}, {Name: "yaw", Min: -9, Max: 9}}
}

func TestTheStiffestSpringSettlesAtTheSlowestRate(t *testing.T) {
	b := newBench(t)
	c := &b.command
	c.Kinds, c.Stiffness, c.Damping, c.Effort = slices.Repeat([]hal.Kinds{hal.Impedances}, 8), slices.Repeat([]float64{1e6}, 8), make([]float64, 8), make([]float64, 8)
	c.Position[0], c.Effort[0], c.InCommand = 1, 1e5, true
	for range 20 {
		b.nowNS += 100e6
		if err := b.run(1); err != nil {
			t.Fatal(err)
		}
	}
	writes, _ := b.Writes(0)
	if last := writes[len(writes)-1]; math.Abs(b.state.Position[0]-1.1) > 1e-9 || !last.InCommand || !slices.Equal(last.Kinds, c.Kinds) ||
		!slices.Equal(last.Stiffness, c.Stiffness) || !slices.Equal(last.Effort, c.Effort) {
		t.Errorf("at %g after %+v", b.state.Position[0], last)
	}
}

func TestVersion1OfABoardAndOfASnapshotPlaceTheArm(t *testing.T) {
	config := armConfig(t)
	identity := fnv.New64a()
	fmt.Fprint(identity, config.Joints, config.Rest)
	board := must(binary.Append(make([]byte, 408), binary.LittleEndian, []uint64{identity.Sum64(), 8, 0, math.Float64bits(0.5)}))
	if err := os.WriteFile(config.StateDir+"/sim-arm_01.v1.panel", append(board, make([]byte, 4096)...), 0o600); err != nil {
		t.Fatal(err)
	}
	arm, state := must(sim.ArmDriver{}.Open(config)), hal.State{Position: make([]float64, 8), Velocity: make([]float64, 8)}
	defer arm.Close()
	if err := arm.Read(1, &state); err != nil || state.Position[0] != 0.5 {
		t.Errorf("from the board: %v, %v", state.Position, err)
	}
	// Version 1 at time 0, with the first joint at 0.25 and told to be at 1.
	snapshot := must(binary.Append(nil, binary.LittleEndian, [2 + 4*32]uint64{1, 0, math.Float64bits(0.25), 0, math.Float64bits(1)}))
	if err := errors.Join(arm.(hal.Snapshotter).Restore(snapshot), arm.Read(10e6, &state)); err != nil || math.Abs(state.Position[0]-(1-0.75/math.E)) > 1e-9 {
		t.Errorf("from the snapshot: %v, %v", state.Position, err)
	}
}

// bench runs an arm in simulated time, with its panel open.
type bench struct {
	*sim.Panel
	arm     hal.Arm
	nowNS   int64
	state   hal.State
	command hal.Command
}

func newBench(t *testing.T) *bench {
	config := armConfig(t)
	b := &bench{
		Panel: must(sim.OpenPanel(config.StateDir, config.ID)), arm: must(sim.ArmDriver{}.Open(config)),
		state:   hal.State{Position: make([]float64, 8), Velocity: make([]float64, 8)},
		command: hal.Command{Position: slices.Clone(config.Rest), Velocity: make([]float64, 8)},
	}
	t.Cleanup(func() { _ = errors.Join(b.arm.Close(), b.Close()) })
	return b
}

// run returns the error of the last tick.
func (b *bench) run(ticks int) (err error) {
	for range ticks {
		b.nowNS += 1e6
		err = errors.Join(b.arm.Read(b.nowNS, &b.state), b.arm.Write(b.nowNS, &b.command))
	}
	return err
}

func TestArmLagsByItsTimeConstant(t *testing.T) {
	b := newBench(t)
	b.command.Position[0] = 1
	if err := b.run(11); err != nil || math.Abs(b.state.Position[0]-(1-1/math.E)) > 1e-9 {
		t.Errorf("at %g after 10 ms: %v", b.state.Position[0], err)
	}
	if err := b.run(300); err != nil || !slices.Equal(b.Position(), b.command.Position) {
		t.Errorf("settled at %v: %v", b.Position(), err)
	}
}

func TestPanelDropsReadsAndFaults(t *testing.T) {
	b := newBench(t)
	b.DropReads(2)
	if second, third := b.run(2), b.run(1); !errors.Is(second, hal.ErrNoSample) || third != nil {
		t.Errorf("got %v, then %v", second, third)
	}
	b.Fault(true)
	if err := b.run(1); err == nil || errors.Is(err, hal.ErrNoSample) {
		t.Errorf("a fault gave %v", err)
	}
	if b.Fault(false); b.run(1) != nil {
		t.Error("the fault stands")
	}
}

func TestPanelPushesUntilItLetsGo(t *testing.T) {
	b := newBench(t)
	b.Push(0, 0.5)
	if err := b.run(300); err != nil || b.state.Position[0] != 0.5 {
		t.Errorf("pushed to %g: %v", b.state.Position[0], err)
	}
	b.LetGo()
	if err := b.run(300); err != nil || b.state.Position[0] != 0 {
		t.Errorf("returned to %g: %v", b.state.Position[0], err)
	}
}

func TestPanelHangsRead(t *testing.T) {
	b, done := newBench(t), make(chan error)
	b.Hang(true)
	go func() { done <- b.run(1) }()
	select {
	case err := <-done:
		t.Fatalf("Read returned %v", err)
	case <-time.After(20 * time.Millisecond):
	}
	if b.Hang(false); <-done != nil {
		t.Error("Read failed after the hang")
	}
}

func TestPanelKeepsTheNewestWritesWithoutGaps(t *testing.T) {
	b := newBench(t)
	b.command.Velocity[7], b.command.EStopped = 0.25, true
	if err := b.run(10_000); err != nil {
		t.Fatal(err)
	}
	writes, next := b.Writes(0)
	if next != 10_000 || len(writes) < 8000 {
		t.Fatalf("%d writes, up to %d", len(writes), next)
	}
	for i, w := range writes {
		if w.TimeNS != int64(10_001-len(writes)+i)*1e6 || w.PID != os.Getpid() || !w.EStopped || w.Velocity[7] != 0.25 || !slices.Equal(w.Position, urdf.BuiltinRest) {
			t.Fatalf("write %d is %+v", i, w)
		}
	}
	if writes, _ := b.Writes(next - 3); len(writes) != 3 {
		t.Errorf("%d writes since the cursor", len(writes))
	}
}

func TestAnotherRobotStartsAtItsOwnRestPose(t *testing.T) {
	config := armConfig(t)
	_ = must(sim.ArmDriver{}.Open(config)).Close()
	config.Joints, config.Rest = config.Joints[:2], []float64{1, 1}
	defer must(sim.ArmDriver{}.Open(config)).Close()
	panel := must(sim.OpenPanel(config.StateDir, config.ID))
	defer panel.Close()
	if !slices.Equal(panel.Position(), config.Rest) {
		t.Errorf("at %v", panel.Position())
	}
	if (sim.ArmDriver{}).MakeSafe(config) == nil || panel.MadeSafe() != 0 {
		t.Error("MakeSafe touched an arm that has a writer")
	}
}
