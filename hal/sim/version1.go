package sim

import (
	"encoding/binary"
	"os"

	"github.com/awp-edge/awp-edge/hal"
)

// Version 1 of boards and snapshots had 32 joints, which took positions only.
const version1Joints = 32

// adoptVersion1 moves an arm's place from the board of version 1, if there is one.
func (b *board) adoptVersion1(stateDir, id string) error {
	file, err := os.Open(boardPath(stateDir, id, 1))
	if err != nil {
		return nil //nolint:nilerr // the arm starts at rest
	}
	defer file.Close()
	var old struct {
		_                          [408]byte
		Identity, Joints, MadeSafe uint64
		Position                   [version1Joints]float64
	}
	if binary.Read(file, binary.NativeEndian, &old) == nil && old.Joints <= version1Joints {
		for i, position := range old.Position {
			b.position[i].store(position)
		}
		b.joints.Store(old.Joints)
		b.identity.Store(old.Identity)
	}
	return os.Remove(file.Name())
}

func decodeVersion1(snapshot []byte) (state armState, ok bool) {
	var old struct {
		Version uint64
		ReadNS  int64
		Joints  [version1Joints][4]float64
	}
	if !decode(snapshot, &old) || old.Version != 1 {
		return state, false
	}
	state = armState{Version: snapshotVersion, ReadNS: old.ReadNS}
	for i, j := range old.Joints {
		state.Joints[i] = jointState{Position: j[0], Velocity: j[1], TargetPosition: j[2], TargetVelocity: j[3], Kind: hal.Positions}
	}
	return state, true
}
