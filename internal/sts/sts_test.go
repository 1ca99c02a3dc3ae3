package sts

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/internal/sts/ststest"
)

const patience = 250 * time.Millisecond

func open(t *testing.T, emulator *ststest.Bus) *Bus {
	bus, err := Open(emulator.Port, DefaultBaud)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = bus.Close() })
	return bus
}

func TestAReplyIsFoundAfterAnyNoise(t *testing.T) {
	reply := []byte{0xff, 0xff, 0x01, 0x04, 0x00, 0xff, 0xff, 0xfc}
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var input []byte
		for range random.IntN(4) {
			input = append(input, reply[:random.IntN(5)]...)
			input = append(input, 0x80|byte(random.Uint32()))
		}
		if packet, rest := nextReply(append(input, reply...), 2); !bytes.Equal(packet, reply) || len(rest) != 0 {
			t.Fatalf("after % x: % x", input, packet)
		}
	}
}

func TestScanTellsProblemsApart(t *testing.T) {
	for _, c := range []struct {
		name, want string
		ids        []byte
		change     func(*ststest.Servo) // of the last servo
	}{
		{"in order", "[1 2]", []byte{1, 2}, func(*ststest.Servo) {}},
		{"no power", "[] no_answer 0", []byte{1}, func(s *ststest.Servo) { s.Dead = true }},
		{"wrong baud", "[1] wrong_baud 2", []byte{1, 2}, func(s *ststest.Servo) { s.Baud = 76_800 }},
		{"stray", "[1 9] missing_id 2", []byte{1, 9}, func(*ststest.Servo) {}},
		{"duplicate", "[] duplicate_id 1 missing_id 2", []byte{1, 1}, func(*ststest.Servo) {}},
		{"overload", "[1 2] servo_error 2", []byte{1, 2}, func(s *ststest.Servo) { s.ErrorBits = 0x20 }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			emulator := ststest.Start(t, c.ids...)
			emulator.With(len(c.ids)-1, c.change)
			survey, err := open(t, emulator).Scan([]byte{1, 2}, DefaultBaud, patience)
			var found []int
			for _, servo := range survey.Servos {
				found = append(found, servo.ID)
			}
			got := fmt.Sprint(found)
			for _, problem := range survey.Problems {
				got += fmt.Sprintf(" %s %d", problem.Kind, problem.ID)
			}
			if err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestRelaxGetsPastFaultyServos(t *testing.T) {
	emulator := ststest.Start(t, 1, 2, 3)
	emulator.Each((*ststest.Servo).Hold)
	emulator.With(0, func(s *ststest.Servo) { s.Dead = true })
	emulator.With(1, func(s *ststest.Servo) { s.ErrorBits = 0x20 })
	err := open(t, emulator).Relax([]byte{1, 2, 3}, patience)
	if err == nil || err.Error() != "servo 1 may still have torque: cut its power" || emulator.Servo(1).Holding() || emulator.Servo(2).Holding() {
		t.Errorf("got %v, with servo 2 holding %v and servo 3 %v", err, emulator.Servo(1).Holding(), emulator.Servo(2).Holding())
	}
}

func TestOpenNamesTheFix(t *testing.T) {
	emulator := ststest.Start(t, 1)
	open(t, emulator)
	for path, want := range map[string]string{
		emulator.Port: "is in use: stop the program", emulator.Port + "2": "plug it in", "/dev/null": "is not a serial port",
	} {
		if _, err := Open(path, DefaultBaud); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestAClosedBusTouchesNoOtherFile(t *testing.T) {
	emulator := ststest.Start(t, 1)
	closed := open(t, emulator)
	_ = closed.Close()
	successor := open(t, emulator) // which gets the same descriptor
	if closed.SyncWrite(Torque, 1, []byte{1, 1}) == nil || closed.Close() == nil {
		t.Error("a closed bus still has a file")
	}
	if _, err := successor.Insist(1, Model, 2, patience); err != nil {
		t.Error(err)
	}
}
