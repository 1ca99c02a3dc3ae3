package link

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/link"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func startMasses(t *testing.T, name, takes string, joints ...string) *rig.Process {
	return rig.Spawn(t, exec.Command(compile(t, "test/link/testdata/masses.c"), append([]string{name, takes}, joints...)...))
}

func (p *pair) reopen(options hal.Options) {
	rig.Check(p.t, p.arm.Close())
	config := armConfig(p.name, "a", "b")
	config.Options += options
	p.arm = rig.Must(link.ArmDriver{}.Open(config))(p.t)
}

func TestAControllerOfVersion1GetsNothingThatItWouldIgnore(t *testing.T) {
	for options, reason := range map[hal.Options]string{
		"takes = ['position', 'impedance']": `must take all of ["position" "impedance"]`,
		"measures_effort = true":            "reports no effort",
	} {
		p := newPair(t, never, "a", "b")
		p.reopen(options)
		p.expect("1", "hold")
		expectError(t, p.read(), reason)
		p.write(1, false)
		p.expect("1", "hold")
	}
}

func TestBothSidesOfVersion2NameAMismatch(t *testing.T) {
	for _, c := range []struct {
		takes               string
		joints              []string
		runtime, controller string
	}{
		{"5", []string{"a", "b"}, `must take all of ["impedance"]`, "kinds of command that this controller does not take"},
		{"2", []string{"a", "b", "c"}, "must name the joints", "other joints"},
	} {
		p := newPair(t, never, "a", "b")
		p.killController()
		p.reopen("takes = ['impedance']")
		controller := startMasses(t, p.name, c.takes, c.joints...)
		awaitOutput(t, controller, c.controller)
		expectError(t, p.read(), c.runtime)
	}
}

func TestTheVersionsTakeTurnsOnOneLink(t *testing.T) {
	p := newPair(t, never, "a", "b")
	for range 2 {
		p.drive()
		p.killController()
		second := startMasses(t, p.name, "3", "a", "b")
		awaitOutput(t, second, "estop --release")
		expectError(t, p.read(), "it has restarted")
		p.reopen("") // with a state of each version in the link
		rig.Eventually(t, "version 2 to follow", func() bool {
			err := p.read()
			rig.Check(t, p.arm.Write(rt.Now(), &hal.Command{Position: []float64{2, 2}, Velocity: []float64{0, 0}, EStopped: err != nil, InCommand: true}))
			return p.state.Position[1] == 2
		})
		awaitOutput(t, second, "kind 1, stiffness 0, in command 1")
		second.Signal(syscall.SIGKILL)
		_ = second.Wait()
		p.startController()
		p.expect("1", "hold")
		expectError(t, p.read(), "it has restarted")
	}
}
