package ststest

import (
	"encoding/binary"
	"math"
)

const (
	regID, regMin, regMax, regOffset = 5, 9, 11, 31
	regTorque, regGoal, regPosition  = 40, 42, 56
	regLoad, regTemperature          = 60, 63

	ticksPerSecond = 3400
)

// Servo is an STS3215. Touch it only inside Bus.With.
type Servo struct {
	Memory [128]byte
	// Shaft is the encoder's position in ticks, before the homing offset.
	Shaft float64
	// Sag is how many ticks below its goal a loaded servo settles.
	Sag float64
	// Blocked keeps the shaft still, and the load then rises with the distance to the goal.
	Blocked bool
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
	s := &Servo{Baud: 1_000_000, Shaft: 2048}
	s.Memory[0], s.Memory[1], s.Memory[regID] = 3, 10, id
	s.Memory[62], s.Memory[regTemperature] = 120, 30
	s.SetWord(3, 777)
	s.SetWord(regMax, 4095)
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

// Position is what the servo reports.
func (s *Servo) Position() int { return (int(math.Round(s.Shaft)) - s.signed(regOffset, 11)) & 4095 }

// Place moves the shaft by hand, to where it reports a position.
func (s *Servo) Place(position int) { s.Shaft = float64(position + s.signed(regOffset, 11)) }

// Goal is the last goal written. It is 0 after power-on, so torque without a goal is a jump.
func (s *Servo) Goal() int { return s.signed(regGoal, 15) }

// Holding reports whether torque is on.
func (s *Servo) Holding() bool { return s.Memory[regTorque] == 1 }

// Hold leaves the servo as another program would: with torque on, sagging below its goal.
func (s *Servo) Hold() {
	s.SetWord(regGoal, s.Position()+int(s.Sag))
	s.Memory[regTorque] = 1
}

// Reboot is a dip in the power.
func (s *Servo) Reboot() { clear(s.Memory[regTorque : regGoal+2]) }

// Heat sets the temperature in °C.
func (s *Servo) Heat(celsius byte) { s.Memory[regTemperature] = celsius }

func (s *Servo) wayToGoal() float64 {
	return float64(min(max(s.Goal(), s.Word(regMin)), s.Word(regMax)) - s.Position())
}

func (s *Servo) advance(seconds float64) {
	load := 0.0
	if s.Holding() {
		if reach := ticksPerSecond * seconds; !s.Blocked {
			s.Shaft += min(max(s.wayToGoal()-s.Sag, -reach), reach)
		}
		load = min(max(5*s.wayToGoal(), -1000), 1000)
	}
	s.SetWord(regPosition, s.Position())
	s.setSigned(regLoad, 10, int(load))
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
		s.WidestStep = max(s.WidestStep, math.Abs(s.wayToGoal()))
	} else if held {
		s.TorqueCuts++
	}
}
