package ststest

import (
	"os/exec"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

func TestFeetechsSDKDrivesTheEmulator(t *testing.T) {
	bus, _ := StartSO101(t)
	bus.With(1, func(s *Servo) { s.Heat(41) })
	bus.With(4, func(s *Servo) { s.Shaft.Weight = -500; s.Hold() })
	bus.With(5, func(s *Servo) { s.ErrorBits = 0x24 })
	if output, err := exec.Command(testenv.Python(t, "python"), "testdata/vendor_sdk.py", bus.Port).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if first, second := bus.Servo(0), bus.Servo(1); first.Holding() || first.Position() != 2100 || !second.Holding() || second.Goal() != 1902 {
		t.Errorf("the SDK left %+v and %+v", first, second)
	}
}
