// Package packed encodes the fixed-layout payloads of the fast path. All fields
// are little-endian, and nothing here allocates.
package packed

import (
	"encoding/binary"
	"errors"
	"math"
)

// The modalities under which the manifest declares these payloads.
const (
	StateModality = "x-awpedge.joints_packed"
	// FullStateModality is a state followed by its detail.
	FullStateModality = "x-awpedge.joints_full"
	SetpointModality  = "x-awpedge.servo_packed"
)

// MaxJoints bounds the joints of one arm, gripper included.
const MaxJoints = 64

// Status says what the servo was doing when it wrote a state.
type Status uint32

// The status bits.
const (
	EStopped Status = 1 << iota // the e-stop is engaged
	Active                      // an action may move the arm
	Moving                      // the commanded velocity is not zero
	Clamped                     // an envelope altered this tick's request
	Faulted                     // the driver has a standing fault
	Damped                      // the joints only resist motion, since the group stops by damping
)

// ErrLength reports a payload whose size does not match its joint count.
var ErrLength = errors.New("payload length does not match the joint count")

// State is one tick of an arm. With n joints its payload is:
//
//	0   u32     n
//	4   u32     Status
//	8   u64     SetpointSeq
//	16  f64[3]  ToolPosition
//	40  f64[4]  ToolOrientation (x, y, z, w)
//	72  f64[n]  Position, then Velocity, Applied and Requested
type State struct {
	Joints          int
	Status          Status
	SetpointSeq     uint64 // of the last setpoint taken
	ToolPosition    [3]float64
	ToolOrientation [4]float64
	Position        [MaxJoints]float64 // measured
	Velocity        [MaxJoints]float64 // measured
	Applied         [MaxJoints]float64 // what the driver was told
	Requested       [MaxJoints]float64 // what the action asked for

	// The rest is not in that payload, but in the one of AppendDetail.
	LagS   float64            // by which Applied trails the request
	Effort [MaxJoints]float64 // measured, or 0
	Limits [MaxJoints]uint8   // the motion.Envelope that holds each joint back, or 0

	// Near is in no payload. Only the gateway hears of it.
	Near Near
}

// Near is the pair of bodies that holds a group back, counted from 1, and their distance.
type Near struct {
	Pair   int32
	Metres float64
}

const stateHeaderBytes = 72

// StateBytes is the size of a state's payload.
func StateBytes(joints int) int { return stateHeaderBytes + 4*8*joints }

// SetpointBytes is the size of a setpoint's payload: one f64 position per joint.
func SetpointBytes(joints int) int { return 8 * joints }

// MaxSetpointValues is what any setpoint has room for: the five values per joint of an impedance.
const MaxSetpointValues = 5 * MaxJoints

// MaxSetpointBytes is the size of the largest setpoint for so many joints, which may also be a pose.
func MaxSetpointBytes(joints int) int { return SetpointBytes(max(5*joints, 7)) }

// Append adds the state's payload to dst.
func (s *State) Append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(s.Joints))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(s.Status))
	dst = binary.LittleEndian.AppendUint64(dst, s.SetpointSeq)
	for _, values := range s.vectors() {
		dst = AppendFloats(dst, values)
	}
	return dst
}

// Decode reads a state's payload.
func (s *State) Decode(payload []byte) error {
	if len(payload) < stateHeaderBytes {
		return ErrLength
	}
	joints := binary.LittleEndian.Uint32(payload)
	if joints > MaxJoints || len(payload) != StateBytes(int(joints)) {
		return ErrLength
	}
	s.Joints = int(joints)
	s.Status = Status(binary.LittleEndian.Uint32(payload[4:]))
	s.SetpointSeq = binary.LittleEndian.Uint64(payload[8:])
	payload = payload[16:]
	for _, values := range s.vectors() {
		readFloats(values, payload)
		payload = payload[8*len(values):]
	}
	return nil
}

// DetailBytes is the size of what AppendDetail adds.
func DetailBytes(joints int) int { return 8 + 9*joints }

// FullStateBytes is the size of a state with its detail.
func FullStateBytes(joints int) int { return StateBytes(joints) + DetailBytes(joints) }

// AppendDetail adds f64 LagS, f64[n] Effort and u8[n] Limits to dst.
func (s *State) AppendDetail(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(s.LagS))
	return append(AppendFloats(dst, s.Effort[:s.Joints]), s.Limits[:s.Joints]...)
}

// DecodeDetailed reads a state's payload that is followed by its detail.
func (s *State) DecodeDetailed(payload []byte) error {
	if len(payload) < stateHeaderBytes {
		return ErrLength
	}
	joints := int(min(binary.LittleEndian.Uint32(payload), MaxJoints))
	if len(payload) != FullStateBytes(joints) {
		return ErrLength
	}
	detail := payload[StateBytes(joints):]
	s.LagS = math.Float64frombits(binary.LittleEndian.Uint64(detail))
	readFloats(s.Effort[:joints], detail[8:])
	copy(s.Limits[:], detail[8+8*joints:])
	return s.Decode(payload[:StateBytes(joints)])
}

func (s *State) vectors() [6][]float64 {
	n := s.Joints
	return [6][]float64{s.ToolPosition[:], s.ToolOrientation[:], s.Position[:n], s.Velocity[:n], s.Applied[:n], s.Requested[:n]}
}

// AppendFloats adds values to dst. Given joint positions, it makes a setpoint.
func AppendFloats(dst []byte, values []float64) []byte {
	for _, v := range values {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
	}
	return dst
}

// DecodeSetpoint appends a setpoint's values. It allocates only if they do not fit.
func DecodeSetpoint(values []float64, payload []byte) ([]float64, error) {
	if len(payload)%8 != 0 {
		return nil, ErrLength
	}
	for ; len(payload) > 0; payload = payload[8:] {
		values = append(values, math.Float64frombits(binary.LittleEndian.Uint64(payload)))
	}
	return values, nil
}

func readFloats(values []float64, src []byte) {
	for i := range values {
		values[i] = math.Float64frombits(binary.LittleEndian.Uint64(src[8*i:]))
	}
}

// NearBytes is the size of an encoded Near.
const NearBytes = 12

// Append adds the encoding to dst.
func (n Near) Append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(dst, uint32(n.Pair)), math.Float64bits(n.Metres))
}

// DecodeNear reads NearBytes.
func DecodeNear(src []byte) Near {
	return Near{int32(binary.LittleEndian.Uint32(src)), math.Float64frombits(binary.LittleEndian.Uint64(src[4:]))}
}
