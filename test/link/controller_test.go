package link

import (
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// linkedRobot is the C example's robot, so slow that a move lasts for most of a minute.
func linkedRobot(t *testing.T, arm, camera string) string {
	return example(t, "controller", "/awp-edge.arm_01", arm, "/awp-edge.camera", camera, "timeout_ms = 50", "timeout_ms = 60000",
		"[arm.gripper]", "[arm.limits]\nmax_velocity_radps = 0.05\nmax_following_error_rad = 3\n[arm.gripper]",
		"[camera.options]", "width = 64\nheight = 48\nstale_after_ms = 60000\n[camera.options]")
}

// policy moves the first joint, and watches.
type policy struct {
	t       *testing.T
	session *client.Session
	arm     *client.Arm
	state   client.JointState
}

func connect(t *testing.T, instance *rig.Instance) *policy {
	session := instance.Connect(client.Options{Binding: "shm"})
	return &policy{t: t, session: session, arm: rig.Must(session.Arm(rig.Context(t), ""))(t)}
}

func (p *policy) readUntil(holds func() bool) {
	p.t.Helper()
	for ctx := rig.Context(p.t); ; {
		if rig.Check(p.t, p.arm.Read(ctx, &p.state)); holds() {
			return
		}
	}
}

// cruise returns while the arm moves, with where it began.
func (p *policy) cruise() (from float64) {
	p.readUntil(func() bool { return !p.state.EStopped })
	from = p.state.Position[0]
	target := slices.Clone(p.state.Position)
	target[0] = 2.5
	rig.Must(p.session.Submit(rig.Context(p.t), client.Request{Type: "move_joints", Params: map[string]any{"q_rad": target}}))(p.t)
	p.readUntil(func() bool { return p.state.Position[0] > from+0.01 })
	return from
}

// staysAt watches 200 ticks.
func (p *policy) staysAt(position float64) {
	p.t.Helper()
	for range 200 {
		p.readUntil(func() bool { return true })
		if math.Abs(p.state.Position[0]-position) > 1e-12 {
			p.t.Fatalf("the arm moved from %v to %v", position, p.state.Position[0])
		}
	}
}

func TestTheControllerOutlivesAwpEdge(t *testing.T) {
	t.Parallel()
	name := newName(t)
	controller := rig.Spawn(t, exec.Command(compile(t, controllerSource), name, "60000"))
	awaitOutput(t, controller, "awp-edge is not running")
	options := rig.Options{Config: linkedRobot(t, name, newName(t))}
	first := rig.Start(t, options)
	awaitOutput(t, controller, "estop --release")
	release(t, first)
	connect(t, first).cruise()

	servo := statusOf(t, first).Arms[0].PID
	first.Signal(syscall.SIGSTOP) // so that neither of them can tidy up
	rig.Check(t, syscall.Kill(servo, syscall.SIGKILL))
	first.Signal(syscall.SIGKILL)
	options.Dir = first.Dir
	second := rig.Start(t, options)
	p := connect(t, second)
	p.readUntil(func() bool { return p.state.Velocity[0] == 0 })
	stopped := p.state.Position[0]
	if stopped < 0.01 || !p.state.EStopped {
		t.Fatalf("after the restart: %+v", p.state)
	}
	release(t, second)
	p.staysAt(stopped)
	p.cruise()
}

func TestAwpEdgeOutlivesTheController(t *testing.T) {
	t.Parallel()
	name := newName(t)
	instance := rig.Start(t, rig.Options{Config: linkedRobot(t, name, newName(t))})
	if output, err := tryRelease(t, instance); err == nil || !strings.Contains(string(output), "no controller is running") {
		t.Fatalf("a release without a controller: %v: %s", err, output)
	}
	p := connect(t, instance)
	first := rig.Spawn(t, exec.Command(compile(t, controllerSource), name, "60000"))
	release(t, instance)
	home := p.cruise()

	// The new controller stands at home, far from the last command.
	first.Signal(syscall.SIGKILL)
	_ = first.Wait()
	rig.Spawn(t, exec.Command(compile(t, controllerSource), name, "60000"))
	p.readUntil(func() bool { return p.state.EStopped && !p.state.Faulted })
	if fault := statusOf(t, instance).Arms[0].Fault; !strings.Contains(fault, "it has restarted") {
		t.Errorf("the fault is %q", fault)
	}
	p.staysAt(home)
	release(t, instance)
	p.staysAt(home)
	p.cruise()
}

func TestAnotherUserCannotOpenALink(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "only root can start a process as another user")
	}
	const nobody = 65534
	asNobody := func(program string, args ...string) *rig.Process {
		cmd := exec.Command(program, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return rig.Spawn(t, cmd)
	}
	arm, camera := newName(t), newName(t)
	instance := rig.Start(t, rig.Options{Config: linkedRobot(t, arm, camera)})
	awaitOutput(t, asNobody(compile(t, controllerSource), arm), "only the user of awp-edge may open it")
	awaitOutput(t, asNobody(compile(t, cameraSource), camera), "only the user of awp-edge may open it")
	for _, name := range []string{arm, camera, camera + ".pool"} {
		if mode := rig.Must(os.Stat("/dev/shm" + name))(t).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
	rig.Check(t, instance.Stop())

	// Nor does it help to come first.
	early := newName(t)
	awaitOutput(t, asNobody(compile(t, controllerSource), early), "awp-edge is not running")
	expectRefusal(t, nil, linkedRobot(t, early, camera), "/dev/shm"+early)
	awaitOutput(t, rig.Spawn(t, exec.Command(compile(t, controllerSource), early)), "user")
}

// expectRefusal runs awp-edge, under a command if there is one, and wants it to fail with some words.
func expectRefusal(t *testing.T, under []string, config string, words ...string) {
	t.Helper()
	file := t.TempDir() + "/robot.toml"
	rig.Check(t, os.WriteFile(file, []byte(config), 0o600))
	args := append(under, rig.Binary(t), "run", "--listen", "127.0.0.1:0", "--state-dir", testenv.StateDir(t), file)
	process := rig.Spawn(t, exec.Command(args[0], args[1:]...))
	if process.Wait() == nil {
		t.Error("awp-edge exited with 0")
	}
	for _, word := range words {
		awaitOutput(t, process, word)
	}
}
