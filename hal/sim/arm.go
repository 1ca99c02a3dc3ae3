// Package sim drives simulated arms and cameras. A Panel makes them fail on demand.
package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/internal/kinds"
	"github.com/awp-edge/awp-edge/rt"
)

const maxJoints = 64

var errFaulted = errors.New("simulated fault")

// ArmDriver makes arms and bases. Their joints follow positions and velocities with a
// first-order lag, and under an impedance each is a small mass without gravity.
// Like a real arm, one stays where it was left when its process ends.
type ArmDriver struct{}

type armOptions struct {
	RateHz       float64  `toml:"rate_hz"`
	LagMS        float64  `toml:"lag_ms"`
	LikeHardware bool     `toml:"like_hardware"`
	Takes        []string `toml:"takes"`
	kinds        hal.Kinds
}

func readArmOptions(config hal.ArmConfig) (armOptions, error) {
	options := armOptions{RateHz: 1000, LagMS: 10}
	problems := []error{config.Options.Decode(&options)}
	takes, err := kinds.Read(options.Takes, config, hal.Positions|hal.Impedances)
	options.kinds, problems = takes, append(problems, err)
	if !(options.RateHz >= 10 && options.RateHz <= 10000) {
		problems = append(problems, &hal.OptionError{Key: "rate_hz", Problem: "must be from 10 to 10000"})
	}
	if !(options.LagMS >= 0 && options.LagMS <= 1000) {
		problems = append(problems, &hal.OptionError{Key: "lag_ms", Problem: "must be from 0 to 1000"})
	}
	if len(config.Joints) > maxJoints || len(config.Rest) != len(config.Joints) {
		problems = append(problems, fmt.Errorf("an arm has at most %d joints, each with a rest position", maxJoints))
	}
	return options, errors.Join(problems...)
}

// Describe implements hal.ArmDriver.
func (ArmDriver) Describe(config hal.ArmConfig) (hal.ArmInfo, error) {
	options, err := readArmOptions(config)
	return hal.ArmInfo{RateHz: options.RateHz, Simulated: !options.LikeHardware, Takes: options.kinds, MeasuresEffort: !config.Base}, err
}

// Open implements hal.ArmDriver. The arm is a hal.Snapshotter.
func (ArmDriver) Open(config hal.ArmConfig) (hal.Arm, error) {
	options, err := readArmOptions(config)
	if err != nil {
		return nil, err
	}
	m, err := lockBoard(config.StateDir, config.ID)
	if err != nil {
		return nil, err
	}
	if err := m.adoptVersion1(config.StateDir, config.ID); err != nil {
		return nil, errors.Join(err, m.close())
	}
	a := &arm{board: m, joints: config.Joints, base: config.Base, rest: config.Rest, lagNS: options.LagMS * 1e6, pid: int64(os.Getpid())}
	m.hung.Store(false)
	hash := fnv.New64a()
	fmt.Fprint(hash, config.Joints, config.Rest)
	if m.identity.Load() == hash.Sum64() {
		a.standAt(loadAll(m.position[:len(a.rest)]))
	} else {
		a.standAt(a.rest)
		m.joints.Store(uint64(len(a.rest)))
		m.identity.Store(hash.Sum64())
	}
	return a, nil
}

// MakeSafe implements hal.ArmDriver. A simulated arm stands still once nobody reads it.
func (ArmDriver) MakeSafe(config hal.ArmConfig) error {
	m, err := lockBoard(config.StateDir, config.ID)
	if err != nil {
		return err
	}
	m.madeSafe.Add(1)
	return m.close()
}

type arm struct {
	board  *mapping
	joints []hal.Joint
	base   bool
	rest   []float64
	lagNS  float64
	pid    int64
	state  armState
}

// armState is all that the arm's future depends on. A snapshot is its little-endian encoding.
type armState struct {
	Version uint64
	ReadNS  int64 // of the last Read
	Joints  [maxJoints]jointState
}

const snapshotVersion = 2

func (a *arm) standAt(positions []float64) {
	a.state = armState{Version: snapshotVersion}
	for i, position := range positions {
		a.state.Joints[i] = jointState{Position: position, TargetPosition: position, Kind: hal.Positions}
		a.board.position[i].store(position)
	}
}

func (a *arm) Read(nowNS int64, state *hal.State) error {
	for a.board.hung.Load() {
		time.Sleep(time.Millisecond)
	}
	a.advance(nowNS)
	if a.board.faulted.Load() {
		return errFaulted
	}
	if left := a.board.readsToDrop.Load(); left > 0 {
		a.board.readsToDrop.CompareAndSwap(left, left-1)
		return hal.ErrNoSample
	}
	for i := range a.rest {
		state.Position[i], state.Velocity[i] = a.state.Joints[i].Position, a.state.Joints[i].Velocity
	}
	for i := range state.Effort {
		state.Effort[i] = a.state.Joints[i].effort(mechanicsOf(a.joints[i]))
	}
	return nil
}

// advance lags the commanded velocity instead of differencing positions, which
// would turn the servo's timing jitter into spikes.
func (a *arm) advance(nowNS int64) {
	elapsed := float64(nowNS - a.state.ReadNS)
	a.state.ReadNS = nowNS
	if elapsed <= 0 {
		return
	}
	remaining, seconds := math.Exp(-elapsed/a.lagNS), elapsed/1e9
	for i := range a.rest {
		switch joint := &a.state.Joints[i]; {
		case a.board.pushed[i].Load():
			before := joint.Position
			joint.Position = approach(before, a.board.pushedTo[i].load(), remaining)
			joint.Velocity = (joint.Position - before) / elapsed * 1e9
		case joint.Kind == hal.Impedances:
			joint.yield(mechanicsOf(a.joints[i]), seconds)
		case joint.Kind == hal.Velocities:
			joint.Velocity = approach(joint.Velocity, joint.TargetVelocity, remaining)
			a.travel(i, joint.Velocity*seconds)
		default:
			joint.Position = approach(joint.Position, joint.TargetPosition, remaining)
			joint.Velocity = approach(joint.Velocity, joint.TargetVelocity, remaining)
		}
	}
	a.show()
}

// travel moves a joint. A base's x and y are along its own axes, and its positions are odometry.
func (a *arm) travel(joint int, distance float64) {
	const x, y, yaw = 0, 1, 2
	joints := &a.state.Joints
	if !a.base || joint == yaw {
		joints[joint].Position += distance
		return
	}
	sin, cos := math.Sincos(joints[yaw].Position)
	if joint == y {
		sin, cos = cos, -sin
	}
	joints[x].Position += distance * cos
	joints[y].Position += distance * sin
}

func (a *arm) show() {
	for i := range a.rest {
		a.board.position[i].store(a.state.Joints[i].Position)
	}
}

func (a *arm) Write(nowNS int64, command *hal.Command) error {
	if a.board.recording.Load() {
		a.record(nowNS, command)
	}
	if a.board.faulted.Load() {
		return errFaulted
	}
	for i := range a.rest {
		joint := &a.state.Joints[i]
		joint.Kind, joint.TargetPosition, joint.TargetVelocity = hal.Positions, command.Position[i], command.Velocity[i]
		if command.Kinds != nil {
			joint.Kind, joint.Stiffness, joint.Damping, joint.Effort = command.Kinds[i], command.Stiffness[i], command.Damping[i], command.Effort[i]
		}
	}
	return nil
}

func (a *arm) record(nowNS int64, command *hal.Command) {
	arrivedNS, n := rt.Now(), a.board.written.Load()
	e, joints := a.board.entry(n, uint64(len(a.rest)))
	e.arrivedNS.Store(arrivedNS)
	e.timeNS.Store(nowNS)
	e.pid.Store(a.pid)
	e.eStopped.Store(command.EStopped)
	e.inCommand.Store(command.InCommand)
	for i := range joints {
		j := &joints[i]
		j.position.store(command.Position[i])
		j.velocity.store(command.Velocity[i])
		if command.Kinds == nil {
			j.kind.Store(0)
			continue
		}
		j.kind.Store(uint64(command.Kinds[i]))
		j.stiffness.store(command.Stiffness[i])
		j.damping.store(command.Damping[i])
		j.effort.store(command.Effort[i])
	}
	a.board.written.Store(n + 1)
}

func (a *arm) Close() error { return a.board.close() }

// Reset returns to the rest pose. Nothing here is random, so the seed changes nothing.
func (a *arm) Reset(uint64) { a.standAt(a.rest) }

func (a *arm) Snapshot() []byte {
	snapshot, _ := binary.Append(nil, binary.LittleEndian, &a.state) // fails only for a type without a fixed size
	return snapshot
}

func (a *arm) Restore(snapshot []byte) error {
	state, ok := decodeVersion1(snapshot)
	if !ok && (!decode(snapshot, &state) || state.Version != snapshotVersion) {
		return errors.New("not a snapshot of a simulated arm")
	}
	a.state = state
	a.show()
	return nil
}

func decode(snapshot []byte, state any) bool {
	n, err := binary.Decode(snapshot, binary.LittleEndian, state)
	return err == nil && n == len(snapshot)
}
