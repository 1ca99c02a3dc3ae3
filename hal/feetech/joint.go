package feetech

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/sts"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

const (
	// LeRobot divides a turn by 4095, not 4096, and its datasets are recorded so.
	radiansPerTick = 2 * math.Pi / (sts.Ticks - 1)
	// A joint whose encoder wrapped during calibration seems to have a range near a full turn.
	wrappedSpanTicks = 3700
	minSpanTicks     = 100
	// No goal comes this near to the wrap: a servo that overshot it would go all the way round.
	seamTicks = 32
	// A URDF's range may be off the calibrated travel by this much, 20°, and still have the same zero.
	zeroSlackRadians = 0.35
	// storedBytes reaches from the model to the mode.
	storedBytes = sts.Mode + 1 - sts.Model
)

// joint is one servo's calibration. Positions in ticks are as the servo reports them,
// with the homing offset already applied.
type joint struct {
	name         string
	id           byte
	mirrored     bool
	grasping     bool
	homingOffset int
	low, high    int
	// radians = (ticks - zeroTicks) * scale
	zeroTicks, scale float64
}

func (j joint) String() string { return fmt.Sprintf("servo %d (%s)", j.id, j.name) }

func (j *joint) checkRange() error {
	switch span := j.high - j.low; {
	case span < minSpanTicks:
		return fmt.Errorf("the range %d to %d leaves no travel: run lerobot-calibrate, and move every joint to both ends", j.low, j.high)
	case span > wrappedSpanTicks && !strings.HasSuffix(j.name, "wrist_roll"):
		return fmt.Errorf("the range %d to %d is nearly a full turn, so the encoder wraps inside the joint's travel: "+
			"run lerobot-calibrate, starting with the joint in the middle of its travel", j.low, j.high)
	}
	return nil
}

// setScale follows LeRobot. An angle is zero at mid-range and ignores drive_mode. A gripper's
// 0 to 100 becomes its range in the URDF, which the configuration cannot rescale by narrowing it.
func (j *joint) setScale(described hal.Joint, travel *urdf.Joint) error {
	if !strings.HasSuffix(j.name, "gripper") {
		if described.Prismatic {
			return errors.New("only a gripper can be prismatic")
		}
		j.zeroTicks, j.scale = float64(j.low+j.high)/2, radiansPerTick
		return j.checkZero(travel)
	}
	if math.IsInf(travel.Upper-travel.Lower, 0) {
		return errors.New("needs limits in the URDF")
	}
	closed, open := j.low, j.high
	if j.mirrored {
		closed, open = open, closed
	}
	j.scale = (travel.Upper - travel.Lower) / float64(open-closed)
	j.zeroTicks = float64(closed) - travel.Lower/j.scale
	return nil
}

// checkZero refuses a URDF that counts this joint's angle from somewhere else. A range within
// the calibrated travel may have been narrowed on purpose, and one around it may be generous.
func (j *joint) checkZero(travel *urdf.Joint) error {
	end, reach := j.radians(j.high), max(travel.Upper, -travel.Lower)
	var advice string
	switch {
	case math.IsInf(reach, 0) || reach <= end+zeroSlackRadians:
		return nil
	case math.Abs(travel.Lower+travel.Upper)/2 > zeroSlackRadians:
		advice = "use a URDF whose zero is the middle of each joint's travel, as LeRobot's is"
	case reach > 2*end && j.high-j.low <= wrappedSpanTicks:
		advice = "run lerobot-calibrate and move the joint to both ends, or give the URDF the true range"
	default:
		return nil
	}
	return fmt.Errorf("the URDF's range of %.2f to %.2f rad cannot be the calibrated travel of ±%.2f rad: %s", travel.Lower, travel.Upper, end, advice)
}

func (j *joint) radians(ticks int) float64 { return (float64(ticks) - j.zeroTicks) * j.scale }

func (j *joint) ticks(radians float64) int {
	return int(math.Round(min(max(radians/j.scale+j.zeroTicks, -sts.Ticks), 2*sts.Ticks)))
}

// clamp makes a goal safe to send.
func (j *joint) clamp(ticks int) int {
	return min(max(ticks, j.low, seamTicks), j.high, sts.Ticks-1-seamTicks)
}

// checkStored compares the servo's EEPROM with the file.
func (j *joint) checkStored(stored *sts.Reply) error {
	offset, low, high := stored.Signed(sts.HomingOffset, 11), stored.Word(sts.MinPosition), stored.Word(sts.MaxPosition)
	switch {
	case stored.Word(sts.Model) != sts.ModelSTS3215:
		return fmt.Errorf("%v is model %d, and this driver knows only the STS3215, model %d", j, stored.Word(sts.Model), sts.ModelSTS3215)
	case stored.Byte(sts.Mode) != 0:
		return fmt.Errorf("%v is in mode %d, not position mode: lerobot-calibrate sets it", j, stored.Byte(sts.Mode))
	case offset != j.homingOffset || low != j.low || high != j.high:
		return fmt.Errorf("%v has homing offset %d and range %d to %d, but the calibration file says %d and %d to %d: "+
			"check that the port and the file are this arm's, or run lerobot-calibrate", j, offset, low, high, j.homingOffset, j.low, j.high)
	}
	return nil
}
