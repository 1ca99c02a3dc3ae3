package safety

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

const lostItsDirectory = "was removed or replaced"

func TestArmStopsOnceTheEStopCannotReachIt(t *testing.T) {
	for name, harm := range map[string]func(dir statedir.Dir, elsewhere string) error{
		"directory deleted": func(dir statedir.Dir, _ string) error { return os.RemoveAll(string(dir)) },
		"directory moved":   func(dir statedir.Dir, elsewhere string) error { return os.Rename(string(dir), elsewhere) },
		"socket deleted":    func(dir statedir.Dir, _ string) error { return os.Remove(dir.EStopSocket(1)) },
		"socket replaced": func(dir statedir.Dir, elsewhere string) error {
			return errors.Join(os.WriteFile(elsewhere, nil, 0o600), os.Rename(elsewhere, dir.EStopSocket(0)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			elsewhere := testenv.StateDir(t) + "/other"
			s := newScene(t, rig.Options{Config: rig.SlowRobot(t) + secondArm + rig.Tolerant})
			cursor := s.arm.Written()
			s.brakesAfter(func() { rig.Check(t, harm(s.Dir, elsewhere)) })
			failsWith(t, s.action, wire.ReasonEStop, lostItsDirectory)
			if err := s.Wait(); err == nil || !s.Instance.Output.Has(lostItsDirectory) {
				t.Errorf("awp-edge ended with %v", err)
			}
			if writes, _ := s.arm.Writes(cursor); !stands(writes[len(writes)-1]) || !writes[len(writes)-1].EStopped {
				t.Errorf("the last command was %+v", writes[len(writes)-1])
			}
		})
	}
}

func TestRuntimeLeavesItsSuccessorsDirectoryAlone(t *testing.T) {
	config := rig.SlowRobot(t) + rig.Tolerant
	first := newScene(t, rig.Options{Config: config})
	first.Signal(syscall.SIGSTOP) // so that it never sees the place empty
	rig.Check(t, os.RemoveAll(string(first.Dir)))
	second := &scene{T: t, Instance: rig.Start(t, rig.Options{Config: config, Dir: first.Dir})}
	first.Signal(syscall.SIGCONT)
	if err := first.Wait(); err == nil || !first.Instance.Output.Has(lostItsDirectory) {
		t.Errorf("the first runtime ended with %v", err)
	}

	second.arm, second.session = second.Panel("arm_01"), second.Connect(client.Options{Binding: "shm"})
	second.move()
	rig.Must(os.Stat(second.Dir.FrameSocket()))(t)
	rig.Must(second.Dir.ReadInstance())(t)
	rig.Check(t, second.Stop())
	second.Instance = rig.Start(t, rig.Options{Config: config, Dir: first.Dir})
	if engaged(second.Instance) {
		t.Error("the first runtime left its e-stop to the second")
	}
}

func engaged(instance *rig.Instance) bool {
	return strings.Contains(instance.Run("status"), "the e-stop is engaged")
}

func TestEStopOutlastsARestart(t *testing.T) {
	estop := func(i *rig.Instance) { i.Run("estop") }
	for name, engageAndEnd := range map[string]func(t *testing.T, i *rig.Instance, servo int){
		"stopped": func(t *testing.T, i *rig.Instance, _ int) { estop(i); rig.Check(t, i.Stop()) },
		"killed":  func(_ *testing.T, i *rig.Instance, _ int) { estop(i); i.Signal(syscall.SIGKILL) },
		"killed before it heard": func(_ *testing.T, i *rig.Instance, _ int) {
			i.Signal(syscall.SIGSTOP)
			estop(i)
			i.Signal(syscall.SIGKILL)
		},
		"killed with its servo": func(t *testing.T, i *rig.Instance, servo int) {
			estop(i)
			rig.Eventually(t, "the record", func() bool { _, err := os.Stat(i.Dir.Operator() + "/estop"); return err == nil })
			i.Signal(syscall.SIGSTOP)
			rig.Check(t, syscall.Kill(servo, syscall.SIGKILL))
			i.Signal(syscall.SIGKILL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant}
			s := newScene(t, options)
			engageAndEnd(t, s.Instance, rig.AwaitCruise(t, s.arm).PID)
			options.Dir = s.Dir
			for range 2 {
				cursor := s.arm.Written()
				s.Instance = rig.Start(t, options)
				s.session = s.Connect(client.Options{})
				s.refuses(wire.CodeEStopActive, "")
				writes, _ := s.arm.Writes(cursor)
				for _, write := range writes {
					if !write.EStopped {
						t.Fatalf("the driver was told %+v", write)
					}
				}
				if status := s.Instance.Run("status"); strings.Count(status, "before the restart") != 2 { // the arm and its gripper
					t.Errorf("status says:\n%s", status)
				}
				rig.Check(t, s.Stop())
			}

			s.Instance = rig.Start(t, options)
			awaitRelease(t, s.Instance)
			rig.Check(t, s.Stop())
			if engaged(rig.Start(t, options)) {
				t.Error("the release did not outlast a restart")
			}
		})
	}
}

func TestOnlyASimulatedRobotInRealTimeKeepsItsEStop(t *testing.T) {
	t.Parallel()
	dir, simulated := statedir.Dir(testenv.StateDir(t)), rig.Robot(t)+rig.Tolerant
	hardware := "[[arm]]\ndriver = \"sim\"\nurdf = \"builtin\"\noptions = { like_hardware = true }\n" + rig.Tolerant
	run := func(config, mode string, wantEngaged, engage bool) {
		t.Helper()
		instance := rig.Start(t, rig.Options{Config: config, Dir: dir, Args: []string{"--mode", mode}})
		if engaged(instance) != wantEngaged {
			t.Fatalf("status says:\n%s", instance.Run("status"))
		}
		if engage {
			instance.Run("estop")
		}
		rig.Check(t, instance.Stop())
	}
	run(hardware, "streaming", true, false)
	run(simulated, "lockstep", false, true)
	run(simulated, "streaming", false, true)
	run(simulated, "lockstep", false, false)
	run(simulated, "streaming", true, false)
}

// When the computer shuts down, the servo may get its signal first.
func TestSignalToEveryProcessLeavesNoEStop(t *testing.T) {
	options := rig.Options{Config: rig.SlowRobot(t) + rig.Tolerant}
	s := newScene(t, options)
	rig.Check(t, syscall.Kill(rig.AwaitCruise(t, s.arm).PID, syscall.SIGTERM))
	rig.Eventually(t, "the gateway to miss its servo", func() bool { return s.Instance.Output.Has("e-stop engaged") })
	rig.Check(t, s.Stop())
	if options.Dir = s.Dir; engaged(rig.Start(t, options)) {
		t.Error("the e-stop is engaged")
	}
}
