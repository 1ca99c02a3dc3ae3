package link

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/haltest"
	"github.com/awp-edge/awp-edge/hal/link"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const never = time.Minute // as a timeout

var exampleJoints = []string{"shoulder_yaw", "shoulder_pitch", "upper_arm_roll", "elbow", "forearm_roll", "wrist_pitch", "wrist_roll", "finger"}

func armConfig(name string, joints ...string) hal.ArmConfig {
	config := hal.ArmConfig{Options: hal.Options(fmt.Sprintf("name = %q\ntimeout_ms = %d\n", name, never.Milliseconds()))}
	for _, joint := range joints {
		config.Joints = append(config.Joints, hal.Joint{Name: joint, Min: -3, Max: 3})
	}
	return config
}

func cameraConfig(name string) hal.CameraConfig {
	return hal.CameraConfig{Width: 64, Height: 48, RateHz: 30, Options: hal.Options(fmt.Sprintf("name = %q\n", name))}
}

func TestArmContract(t *testing.T) {
	for _, clock := range []hal.Options{"servo", "controller"} {
		t.Run(string(clock), func(t *testing.T) {
			haltest.Arm(t, func(t *testing.T) haltest.ArmRig {
				name := newName(t)
				awaitOutput(t, rig.Spawn(t, exec.Command(compile(t, controllerSource), name, "60000")), "awp-edge is not running")
				config := armConfig(name, exampleJoints...)
				config.Options += "clock = '" + clock + "'"
				return haltest.ArmRig{Driver: link.ArmDriver{}, Config: config}
			})
		})
	}
}

func TestArmContractInVersion2(t *testing.T) {
	var many []string
	for i := range 64 {
		many = append(many, fmt.Sprint("j", i))
	}
	for _, c := range []struct {
		takes, options string
		joints         []string
	}{
		{"1", "", many},
		{"3", "takes = ['position', 'impedance']\nmeasures_effort = true\nclock = 'controller'", many[:2]},
		{"4", "takes = ['velocity']", many[:2]},
	} {
		t.Run(c.takes, func(t *testing.T) {
			haltest.Arm(t, func(t *testing.T) haltest.ArmRig {
				name := newName(t)
				awaitOutput(t, startMasses(t, name, c.takes, c.joints...), "awp-edge is not running")
				config := armConfig(name, c.joints...)
				config.Options += hal.Options(c.options)
				return haltest.ArmRig{Driver: link.ArmDriver{}, Config: config}
			})
		})
	}
}

func TestCameraContract(t *testing.T) {
	haltest.Camera(t, func(t *testing.T) haltest.CameraRig {
		name := newName(t)
		rig.Spawn(t, exec.Command(compile(t, cameraSource), name))
		return haltest.CameraRig{Driver: link.CameraDriver{}, Config: cameraConfig(name)}
	})
}

func TestCameraContractWithJPEGFromPython(t *testing.T) {
	name := newName(t)
	rig.Spawn(t, exec.Command(testenv.Python(t, "python"), inCheckout("test/link/testdata/jpeg.py"), name))
	config := cameraConfig(name)
	config.Options += `format = "jpeg"`
	haltest.Camera(t, func(*testing.T) haltest.CameraRig {
		return haltest.CameraRig{Driver: link.CameraDriver{}, Config: config}
	})
}

func TestTheHeaderIsCPlusPlusToo(t *testing.T) {
	cmd := exec.Command(testenv.Tool(t, "c++"), "-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", "-xc++", inCheckout("client/c/awp_link.h"))
	rig.Check(t, rig.Spawn(t, cmd).Wait())
}

// pair is the two ends of a link, each of which does a cycle only when told.
type pair struct {
	t       *testing.T
	name    string
	timeout time.Duration // the controller's
	arm     hal.Arm
	state   hal.State

	controller *exec.Cmd
	script     io.WriteCloser
	answers    *bufio.Scanner
}

func newPair(t *testing.T, timeout time.Duration, joints ...string) *pair {
	p := &pair{t: t, name: newName(t), timeout: timeout, state: hal.State{Position: make([]float64, 2), Velocity: make([]float64, 2)}}
	p.arm = rig.Must(link.ArmDriver{}.Open(armConfig(p.name, joints...)))(t)
	p.startController()
	t.Cleanup(func() { p.killController(); _ = p.arm.Close() })
	return p
}

func (p *pair) startController() {
	p.controller = exec.Command(compile(p.t, "test/link/testdata/scripted.c"), p.name, fmt.Sprint(int64(p.timeout)))
	p.controller.Stderr = os.Stderr
	p.script, p.answers = rig.Must(p.controller.StdinPipe())(p.t), bufio.NewScanner(rig.Must(p.controller.StdoutPipe())(p.t))
	rig.Check(p.t, p.controller.Start())
}

func (p *pair) killController() { _, _ = p.controller.Process.Kill(), p.controller.Wait() }

func (p *pair) exchange(line string) string {
	fmt.Fprintln(p.script, line)
	if !p.answers.Scan() {
		p.t.Fatal("the controller has ended")
	}
	return p.answers.Text()
}

func (p *pair) expect(line, answer string) {
	p.t.Helper()
	if got := p.exchange(line); !strings.HasPrefix(got, answer) {
		p.t.Fatalf("the controller says %q, not %q", got, answer)
	}
}

func (p *pair) read() error { return p.arm.Read(rt.Now(), &p.state) }

func (p *pair) write(position float64, eStopped bool) {
	rig.Check(p.t, p.arm.Write(rt.Now(), &hal.Command{Position: []float64{position, position}, Velocity: []float64{0, 0}, EStopped: eStopped}))
}

// drive tries again if a loaded machine broke the link meanwhile.
func (p *pair) drive() {
	rig.Eventually(p.t, "the controller to follow", func() bool {
		p.exchange("1")
		p.write(1, p.read() != nil)
		return p.exchange("1") == "follow 1"
	})
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || errors.Is(err, hal.ErrNoSample) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, not a fault about %q", err, text)
	}
}

func TestEveryBreakVoidsCommandsUntilTheRelease(t *testing.T) {
	const short = 100 * time.Millisecond
	for _, c := range []struct {
		fault   string
		timeout time.Duration
		breakIt func(*pair) error
	}{
		{"it has restarted", never, func(p *pair) error {
			p.killController()
			p.startController()
			p.write(2, false)
			p.expect("1", "hold")
			return p.read()
		}},
		{"it has closed the link", never, func(p *pair) error {
			rig.Check(p.t, errors.Join(p.script.Close(), p.controller.Wait()))
			defer p.startController()
			return p.read()
		}},
		{"its own loop stalled", short, func(p *pair) error {
			time.Sleep(2 * short)
			p.write(2, false)
			p.expect("1", "hold")
			return p.read()
		}},
		{"stopped following", short, func(p *pair) error { // the servo froze between Read and Write
			rig.Eventually(p.t, "the timeout", func() bool { return p.exchange("1") != "follow 1" })
			p.write(2, false)
			p.expect("1", "hold")
			return p.read()
		}},
		{"silent for 1m0s", never, func(p *pair) error { return p.arm.Read(rt.Now()+int64(never)+1, &p.state) }},
		{`"too hot\x1b"`, never, func(p *pair) error { // for one cycle, which the servo did not see
			p.expect("1 too hot\x1b", "hold")
			p.expect("1", "hold")
			return p.read()
		}},
		{strings.Repeat("x", 95) + `"`, never, func(p *pair) error {
			p.expect("1 "+strings.Repeat("x", 300), "hold")
			expectError(p.t, p.read(), "xxx")
			return p.read()
		}},
		{"not finite", never, func(p *pair) error {
			p.exchange("nan")
			return p.read()
		}},
	} {
		t.Run(c.fault[:min(len(c.fault), 24)], func(t *testing.T) {
			p := newPair(t, c.timeout, "a", "b")
			p.drive()
			expectError(t, c.breakIt(p), c.fault)
			for range 3 {
				p.write(2, true)
				p.expect("0.5", "hold")
				if err := p.read(); err != nil || !p.state.Passive || p.state.Position[1] != 0.5 {
					t.Fatalf("after the break: %+v, %v", p.state, err)
				}
			}
			p.drive()
		})
	}
}

func TestTheServoBrakesAnEStopItselfAndLetsGoWhenItEnds(t *testing.T) {
	p := newPair(t, never, "a", "b")
	expectError(t, p.read(), "no controller is running")
	p.drive()
	p.write(1.5, true)
	p.expect("1", "follow 1.5 e-stopped")
	if err := p.read(); err != nil || p.state.Passive {
		t.Fatalf("while driving: %+v, %v", p.state, err)
	}
	rig.Check(t, p.arm.Close())
	p.expect("1", "hold")
	p.arm = rig.Must(link.ArmDriver{}.Open(armConfig(p.name, "a", "b")))(t)
	p.expect("1", "hold: waiting for `awp-edge estop --release`")
}

func TestAForkedChildsCloseLeavesTheLinkAlone(t *testing.T) {
	p := newPair(t, never, "a", "b")
	p.drive()
	p.expect("fork", "forked")
	rig.Check(t, p.read())
	p.write(1.5, false)
	p.expect("1", "follow 1.5")
}

func TestAFaultWhoseTextChangesIsOneError(t *testing.T) {
	p := newPair(t, never, "a", "b")
	for _, degrees := range []string{"81", "91"} {
		p.drive()
		p.expect("1 at "+degrees, "hold")
		first := p.read()
		expectError(t, first, degrees)
		p.expect("1 at 100", "hold")
		if err := p.read(); !errors.Is(err, first) {
			t.Fatalf("the servo's loop made another error: %v", err)
		}
	}
}

func TestTheExampleStaysWhereASilentServoLeftIt(t *testing.T) {
	name := newName(t)
	controller := rig.Spawn(t, exec.Command(compile(t, controllerSource), name, "200"))
	arm := rig.Must(link.ArmDriver{}.Open(armConfig(name, exampleJoints...)))(t)
	defer arm.Close()
	vector := func() []float64 { return make([]float64, len(exampleJoints)) }
	state, command := hal.State{Position: vector(), Velocity: vector()}, hal.Command{Position: vector(), Velocity: vector()}
	command.Position[0], command.Velocity[0] = 1, 2
	rig.Eventually(t, "the controller to follow", func() bool {
		command.EStopped = arm.Read(rt.Now(), &state) != nil
		rig.Check(t, arm.Write(rt.Now(), &command))
		return state.Position[0] == 1
	})
	rig.Eventually(t, "the controller to hold by itself", func() bool {
		return arm.Read(rt.Now(), &state) == nil && state.Passive && state.Velocity[0] == 0
	})
	if state.Position[0] != 1 {
		t.Errorf("the arm went on from 1 to %v rad, and the controller said:\n%s", state.Position[0], controller.Output.String())
	}
}

func TestBothSidesRefuseJointsInAnotherOrder(t *testing.T) {
	p := newPair(t, never, "b", "a")
	p.expect("1", "hold: awp-edge has other joints")
	expectError(t, p.read(), `must name the joints ["b" "a"]`)
	p.write(1, false)
	p.expect("1", "hold")
}

func TestBothSidesRefuseAnotherKindOrVersion(t *testing.T) {
	for _, identity := range []string{"AWPL\x02\x00\x01\x00", "AWPL\x01\x00\x02\x00"} {
		name := newName(t)
		rig.Check(t, os.WriteFile("/dev/shm"+name, []byte(identity), 0o600))
		_, err := link.ArmDriver{}.Open(armConfig(name, "a"))
		expectError(t, err, "another kind or version")
		awaitOutput(t, rig.Spawn(t, exec.Command(compile(t, controllerSource), name)), "another kind or version")
	}
}

func TestBadOptionsNameTheirKey(t *testing.T) {
	for _, option := range []string{`name = "arm"`, `name = "/a/b"`, `name = "/a.pool"`, "rate_hz = 0", "rate_hz = nan", "timeout_ms = 1", "timeout_ms = inf", "takes = []", "takes = ['torque']"} {
		_, err := link.ArmDriver{}.Describe(hal.ArmConfig{ID: "arm_01", Options: hal.Options(option)})
		expectError(t, err, strings.Fields(option)[0]+": must")
	}
	_, err := link.CameraDriver{}.Describe(hal.CameraConfig{ID: "camera", Options: `format = "bgr8"`})
	expectError(t, err, "format: must")
}

func TestAStateStartsNoTickWhileACommandIsUntaken(t *testing.T) {
	p := newPair(t, never, "a", "b")
	p.reopen("clock = 'controller'")
	begins := func() bool {
		_, began := p.arm.(hal.Clocked).AwaitCycle(rt.Now())
		return began
	}
	if p.exchange("0"); !begins() || begins() {
		t.Fatal("one state did not start exactly one tick")
	}
	rig.Check(t, p.arm.Read(rt.Now(), &p.state))
	p.exchange("0") // the servo is late
	rig.Check(t, p.arm.Write(rt.Now(), &hal.Command{Position: []float64{1, 1}, Velocity: []float64{0, 0}}))
	if begins() {
		t.Fatal("a tick began, whose command would replace one that the controller has not seen")
	}
	if p.expect("0", "follow 1"); !begins() {
		t.Fatal("the cycle that took the command started no tick")
	}
}
