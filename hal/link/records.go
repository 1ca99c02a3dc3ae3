package link

import (
	"unsafe"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/ringbuf"
)

// An arm's link has a pair of slots for each version of its records. The runtime listens on both, and answers
// in the version that it heard last. So any controller meets any configuration, and a mismatch has a reason.
const (
	maxJoints, version1Joints = 64, 32
	armBytes                  = 4 * pageBytes
)

// armPages is the whole of an arm's link.
type armPages struct {
	_         [pageBytes]byte // the page, with the slots of version 1
	toRuntime [pageBytes]byte
	toDevice  [2 * pageBytes]byte
}

type stateHead struct {
	// run changes whenever the controller has stopped following, and reason says why.
	run     uint64
	timeNS  int64
	joints  uint64 // fingerprint
	faulted uint64
	reason  [96]byte
}

type commandHead struct {
	// run is the controller's run that this command continues. Zero tells it to hold by itself.
	run      uint64
	timeNS   int64
	joints   uint64 // fingerprint
	eStopped uint64
}

// The records of version 2 end after the arm's last joint.
type stateRecord struct {
	stateHead
	takes, measuresEffort uint32
	joint                 [maxJoints]jointState
}

type commandRecord struct {
	commandHead
	takes, inCommand uint32
	joint            [maxJoints]jointCommand
}

type jointState struct{ position, velocity, effort float64 }

type jointCommand struct {
	kind                                           uint64
	position, velocity, stiffness, damping, effort float64
}

type version1Record[Head any] struct {
	head               Head
	position, velocity [version1Joints]float64
}

const (
	stateJointsAt, commandJointsAt = int(unsafe.Offsetof(stateRecord{}.joint)), int(unsafe.Offsetof(commandRecord{}.joint))
	stateJointBytes                = int(unsafe.Sizeof(jointState{}))
	commandJointBytes              = int(unsafe.Sizeof(jointCommand{}))
)

// Each element compiles only while its index is zero.
var _ = [...]struct{}{
	zero[unsafe.Sizeof(armPages{})-armBytes],
	zero[unsafe.Offsetof(stateHead{}.reason)-32],
	zero[unsafe.Sizeof(version1Record[stateHead]{})-640],
	zero[unsafe.Sizeof(version1Record[commandHead]{})-544],
	zero[stateJointsAt-136], zero[stateJointBytes-24],
	zero[commandJointsAt-40], zero[commandJointBytes-48],
}

// armEnd is the runtime's end of an arm's link. The slots of end are those of version 1.
type armEnd struct {
	*end
	commands *ringbuf.SlotWriter
	states   *ringbuf.SlotReader
	version1 bool // of the last state
	next     stateRecord
}

func openArmEnd(at place) (*armEnd, error) {
	first, err := openEnd(at, armKind)
	if err != nil {
		return nil, err
	}
	e, pages := &armEnd{end: first}, (*armPages)(unsafe.Pointer(first.page))
	e.commands, _ = ringbuf.NewSlotWriter(pages.toDevice[:]) // whole pages always make a slot
	e.states, _ = ringbuf.NewSlotReader(pages.toRuntime[:])
	return e, nil
}

// receiveState replaces state with the controller's newest, if that is unread and whole. A link
// that was just opened may hold a state of each version, and the later one counts.
func (e *armEnd) receiveState(state *stateRecord, joints int, fingerprint uint64) (news bool) {
	n, ok, _ := e.states.Read(bytesOf(&e.next))
	if ok && n >= stateJointsAt && (n == stateJointsAt+joints*stateJointBytes || e.next.joints != fingerprint) {
		copy(bytesOf(state), bytesOf(&e.next)[:n])
		news, e.version1 = true, false
	}
	if !e.in.Ready() {
		return news
	}
	var old version1Record[stateHead]
	if !receive(e.end, &old) || news && old.head.timeNS < state.timeNS {
		return news
	}
	state.stateHead, state.takes, state.measuresEffort, e.version1 = old.head, uint32(hal.Positions), 0, true
	for i := range min(joints, version1Joints) {
		state.joint[i] = jointState{position: old.position[i], velocity: old.velocity[i]}
	}
	return true
}

func (e *armEnd) sendCommand(command *commandRecord, joints int, version1 bool) {
	if !version1 {
		_ = e.commands.Write(nil, bytesOf(command)[:commandJointsAt+joints*commandJointBytes]) // the slot has room for all
		return
	}
	old := version1Record[commandHead]{head: command.commandHead}
	for i := range min(joints, version1Joints) {
		old.position[i], old.velocity[i] = command.joint[i].position, command.joint[i].velocity
	}
	send(e.end, &old)
}

// jointOf leaves out what a joint's kind of command does not use.
func jointOf(command *hal.Command, i int) jointCommand {
	joint := jointCommand{kind: uint64(hal.Positions), position: command.Position[i], velocity: command.Velocity[i]}
	if command.Kinds == nil {
		return joint
	}
	switch joint.kind = uint64(command.Kinds[i]); command.Kinds[i] {
	case hal.Impedances:
		joint.stiffness, joint.damping, joint.effort = command.Stiffness[i], command.Damping[i], command.Effort[i]
	case hal.Velocities:
		joint.position = 0
	case hal.Positions:
	}
	return joint
}

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
