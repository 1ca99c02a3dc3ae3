package link

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/link"
	"github.com/awp-edge/awp-edge/internal/testenv"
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

func runPolicy(t *testing.T, instance *rig.Instance, script string) {
	rig.Check(t, rig.Spawn(t, instance.Command(testenv.Python(t, "python"), "-c", "import awp_edge\nwith awp_edge.connect() as robot:"+script)).Wait())
}

func TestABaseDrivesOverALinkOnceItsControllerTakesVelocities(t *testing.T) {
	t.Parallel()
	name := newName(t)
	wrong := startMasses(t, name, "1", "x", "y", "yaw")
	instance := rig.Start(t, rig.Options{Config: fmt.Sprintf("[[base]]\ndriver = 'link'\noptions = { name = %q, timeout_ms = 60000 }", name) + rig.Tolerant})
	awaitOutput(t, wrong, "does not take")
	rig.Eventually(t, "the reason", func() bool {
		return strings.Contains(statusOf(t, instance).Arms[0].Fault, `must take all of ["velocity"]`)
	})
	if output, err := tryRelease(t, instance); err == nil {
		t.Errorf("the e-stop was released: %s", output)
	}
	wrong.Signal(syscall.SIGKILL)
	_ = wrong.Wait()

	controller := startMasses(t, name, "4", "x", "y", "yaw")
	release(t, instance)
	runPolicy(t, instance, `
    base = robot.arm()
    with base.servo(control="twist") as servo:
        while (state := base.read()).q_rad[0] < 0.02:
            servo.send([0.1, 0, 0, 0, 0, 0.2])
    assert state.q_rad[1] == 0 and state.q_rad[2] > 0.02, state.q_rad`)
	rig.Eventually(t, "the policy to be out of command", func() bool {
		return strings.HasSuffix(controller.Output.String(), "kind 4, stiffness 0, in command 1\nkind 4, stiffness 0, in command 0\n")
	})
}

func TestImpedancesReachTheLastOf64JointsAndItsEffortComesBack(t *testing.T) {
	t.Parallel()
	name, file, urdf := newName(t), filepath.Join(t.TempDir(), "body.urdf"), `<robot name="body"><link name="root"/>`
	var joints []string
	for i := range 64 {
		joints = append(joints, fmt.Sprint("j", i))
		urdf += fmt.Sprintf(`<link name="l%d"/><joint name="j%[1]d" type="revolute"><parent link="root"/><child link="l%[1]d"/><limit lower="-3" upper="3"/></joint>`, i)
	}
	rig.Check(t, os.WriteFile(file, []byte(urdf+"</robot>"), 0o600))
	controller := startMasses(t, name, "3", joints...)
	instance := rig.Start(t, rig.Options{Config: fmt.Sprintf(`[[arm]]
kind = "body"
driver = "link"
urdf = %q
options = { name = %q, timeout_ms = 60000, rate_hz = 250, takes = ["position", "impedance"], measures_effort = true }`, file, name) + rig.Tolerant})
	release(t, instance)
	runPolicy(t, instance, `
    robot.channel("joints_full")
    body, felt = robot.arm(), False
    with body.servo(control="impedance") as servo:
        while (state := body.read()).q_rad[63] < 0.1:
            servo.send([0] * 63 + [0.2], stiffness=7, damping=5)
            felt |= state.effort[63] != 0
    assert felt and not state.q_rad[:63].any() and not state.effort[:63].any(), state.q_rad`)
	awaitOutput(t, controller, "kind 2, stiffness 7, in command 1")
	rig.Eventually(t, "a hold by position", func() bool {
		return strings.HasSuffix(controller.Output.String(), "kind 1, stiffness 0, in command 0\n")
	})
}
