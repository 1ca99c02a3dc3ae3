package ststest

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/awp-edge/awp-edge/internal/plant"
)

const (
	regID, regMin, regMax, regOffset = 5, 9, 11, 31
	regTorque, regGoal, regPosition  = 40, 42, 56
	regLoad, regTemperature          = 60, 63

	regMaxTorque, regTorqueLimit                           = 16, 48     // 0.1 %
	regTorqueAfterOverload, regOverloadTime, regOverloadAt = 34, 35, 36 // %, 10 ms, %
	regAcceleration, regMaxAcceleration                    = 41, 85     // 100 ticks/s²

	overloadBit    = 0x20
	ticksPerSecond = 3400
	stepSeconds    = 0.002
)

// Servo is an STS3215. Touch it only inside Bus.With.
type Servo struct {
	Memory [128]byte
	// Shaft is in the encoder's ticks, before the homing offset, and its torques are in 0.1 %.
	// The registers set its limits of torque and acceleration.
	Shaft       plant.Joint
	overloadedS float64
	// Dead servos hear nothing. One that LosesGoals misses only the writes of a goal.
	Dead, LosesGoals bool
	Baud             int
	ErrorBits        byte

	// EEPROMWrites, TorqueCuts and WidestStep count what a careful host avoids. WidestStep is
	// the longest way, in ticks, from the position to a goal that took effect.
	EEPROMWrites, TorqueCuts int
	WidestStep               float64
}

func newServo(id byte) *Servo {
	s := &Servo{Baud: 1_000_000, Shaft: plant.Joint{Position: 2048, Stiffness: 5, MaxVelocity: ticksPerSecond}}
	s.Memory[0], s.Memory[1], s.Memory[regID] = 3, 10, id
	s.Memory[62], s.Memory[regTemperature] = 120, 30
	s.SetWord(3, 777)
	s.SetWord(regMax, 4095)
	s.Memory[regTorqueAfterOverload], s.Memory[regOverloadTime], s.Memory[regMaxAcceleration] = 20, 200, 50
	s.LimitTorque(100, 80)
	return s
}

// Word reads two bytes of memory.
func (s *Servo) Word(address int) int { return int(binary.LittleEndian.Uint16(s.Memory[address:])) }

// SetWord writes two bytes of memory.
func (s *Servo) SetWord(address, value int) {
	binary.LittleEndian.PutUint16(s.Memory[address:], uint16(value))
}

func (s *Servo) setSigned(address, signBit, value int) {
	if value < 0 {
		value = -value | 1<<signBit
	}
	s.SetWord(address, value)
}

func (s *Servo) signed(address, signBit int) int {
	magnitude := s.Word(address) & (1<<signBit - 1)
	if s.Word(address)&(1<<signBit) != 0 {
		return -magnitude
	}
	return magnitude
}

// Calibrate stores what LeRobot stores.
func (s *Servo) Calibrate(homingOffset, low, high int) {
	s.setSigned(regOffset, 11, homingOffset)
	s.SetWord(regMin, low)
	s.SetWord(regMax, high)
}

// LimitTorque stores the most torque that the servo gives, and the load that it takes for an overload.
func (s *Servo) LimitTorque(maxPercent, overloadPercent byte) {
	s.SetWord(regMaxTorque, 10*int(maxPercent))
	s.SetWord(regTorqueLimit, 10*int(maxPercent))
	s.Memory[regOverloadAt] = overloadPercent
}

// Overloaded reports whether the servo's own protection has cut in.
func (s *Servo) Overloaded() bool { return s.ErrorBits&overloadBit != 0 }

// Position is what the servo reports.
func (s *Servo) Position() int {
	return (int(math.Round(s.Shaft.Position)) - s.signed(regOffset, 11)) & 4095
}

// Place moves the shaft by hand, to where it reports a position.
func (s *Servo) Place(position int) { s.Shaft.Place(float64(position + s.signed(regOffset, 11))) }

// Goal is the last goal written. It is 0 after power-on, so torque without a goal is a jump.
func (s *Servo) Goal() int { return s.signed(regGoal, 15) }

// Holding reports whether torque is on.
func (s *Servo) Holding() bool { return s.Memory[regTorque] == 1 }

// Hold leaves the servo as another program would: with torque on, sagging below its goal.
func (s *Servo) Hold() {
	s.SetWord(regGoal, s.Position()+int(s.Shaft.Sag()))
	s.Memory[regTorque] = 1
}

// Reboot is a dip in the power.
func (s *Servo) Reboot() {
	clear(s.Memory[regTorque : regGoal+2])
	s.SetWord(regTorqueLimit, s.Word(regMaxTorque))
	s.ErrorBits &^= overloadBit
}

// Heat sets the temperature in °C.
func (s *Servo) Heat(celsius byte) { s.Memory[regTemperature] = celsius }

func (s *Servo) allowedGoal() int { return min(max(s.Goal(), s.Word(regMin)), s.Word(regMax)) }

func (s *Servo) advance(seconds float64) {
	if !s.Holding() {
		s.Shaft.Place(s.Shaft.Position) // the gears keep a limp joint from falling
		s.SetWord(regLoad, 0)
	}
	for ; s.Holding() && seconds > 0; seconds -= stepSeconds {
		s.drive(min(seconds, stepSeconds))
	}
	s.SetWord(regPosition, s.Position())
}

// drive takes the worst account of an overload: the bit and the lesser torque last until the power is cycled.
func (s *Servo) drive(seconds float64) {
	shaft := &s.Shaft
	shaft.TorqueLimit = float64(max(s.Word(regTorqueLimit), 1))
	if s.Overloaded() {
		shaft.TorqueLimit = min(shaft.TorqueLimit, 10*float64(s.Memory[regTorqueAfterOverload]))
	}
	shaft.MaxAcceleration = 100 * float64(min(cmp.Or(s.Memory[regAcceleration], 255), s.Memory[regMaxAcceleration]))
	shaft.Step(float64(s.allowedGoal()+s.signed(regOffset, 11)), seconds)

	// The load is the motor's duty, which in free motion goes into the weight and the speed.
	load := shaft.Torque
	if shaft.Push() == 0 {
		load = min(max(shaft.Sag()*shaft.Stiffness+1000*shaft.Velocity/ticksPerSecond, -shaft.TorqueLimit), shaft.TorqueLimit)
	}
	s.setSigned(regLoad, 10, int(load))
	if s.overloadedS += seconds; math.Abs(load) <= 10*float64(s.Memory[regOverloadAt]) {
		s.overloadedS = 0
	} else if s.overloadedS >= float64(s.Memory[regOverloadTime])/100 {
		s.ErrorBits |= overloadBit
	}
}

// write takes the worse of the two accounts of real servos: a goal turns torque on.
func (s *Servo) write(address int, data []byte) {
	setsGoal := address > regTorque && address <= regGoal && address+len(data) > regGoal
	if address+len(data) > len(s.Memory) || setsGoal && s.LosesGoals {
		return
	}
	held := s.Holding()
	copy(s.Memory[address:], data)
	if address < regTorque {
		s.EEPROMWrites++
	}
	if setsGoal {
		s.Memory[regTorque] = 1
	}
	if s.Holding() {
		s.WidestStep = max(s.WidestStep, math.Abs(float64(s.allowedGoal()-s.Position())))
	} else if held {
		s.TorqueCuts++
	}
}
