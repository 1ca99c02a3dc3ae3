// Package starter tests what `awp-edge init` makes of vendors' URDF files.
package starter

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

type arm struct {
	Kind, Tip string
	Joints    []string
	Gripper   struct {
		Joints       []string
		Closed, Open []float64
		Limits       map[string]float64
	}
}

func run(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, notes strings.Builder
	cmd := exec.CommandContext(rig.Context(t), rig.Binary(t), args...)
	cmd.Stdout, cmd.Stderr = &out, &notes
	err = cmd.Run()
	return out.String(), notes.String(), err
}

func start(t *testing.T, urdf string, flags ...string) (got arm, notes string) {
	t.Helper()
	text, notes, err := run(t, append([]string{"init", "--urdf", urdf}, flags...)...)
	if err != nil {
		t.Fatal(notes)
	}
	var file struct{ Arm []arm }
	rig.Check(t, toml.Unmarshal([]byte(text), &file))
	return file.Arm[0], notes
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	rig.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// find takes a file from testdata, or else from example-robot-data.
func find(t *testing.T, name string) string {
	path := rig.Must(filepath.Abs("testdata/" + name + ".urdf"))(t)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	pattern := "../../lib/python*/site-packages/cmeel.prefix/share/example-robot-data/robots/*/*/" + name + ".urdf"
	found := rig.Must(filepath.Glob(filepath.Join(testenv.Python(t, "python"), pattern)))(t)
	if len(found) == 0 {
		testenv.Skip(t, "example-robot-data has no %s", name)
	}
	return found[0]
}

func TestInitFindsTheToolAndTheGripper(t *testing.T) {
	for _, want := range []struct {
		file, tip    string
		joints       int
		closed, open []float64
		squeeze      float64
		leftOut      []string
	}{
		{"numbered_fingers", "link2", 2, []float64{0, 0}, []float64{-0.03, 0.03}, 0.003, nil},
		{"fixed_jaw", "fixed_jaw", 3, []float64{0}, []float64{1}, 0.1, nil},
		{"still_fingers", "grasp_point", 2, nil, nil, 0, []string{"finger_a", "finger_b"}},
		{"many_jointed_hand", "arm_tool", 2, slices.Repeat([]float64{1}, 33), make([]float64, 33), 0.1, nil},
		{"panda", "panda_hand_tcp", 7, []float64{0}, []float64{0.04}, 0.004, nil},
		{"so100", "gripper", 5, []float64{-0.2}, []float64{2}, 0.22, nil},
		{"z1", "gripperStator", 6, []float64{0}, []float64{-1.5707}, 0.16, nil},
		{"ur5_robot", "tool0", 6, nil, nil, 0, nil},
		{"finger_edu", "finger_tip_link", 3, nil, nil, 0, nil},
		{"alex_nub_hands", "RightGripperYawLink", 10, nil, nil, 0, []string{"NeckYaw", "LeftGripperYaw"}},
		{"baxter", "left_gripper", 7, []float64{0}, []float64{0.020833}, 0.0021, []string{"head_pan", "right_s0", "r_gripper_l_finger_joint"}},
	} {
		t.Run(want.file, func(t *testing.T) {
			got, notes := start(t, find(t, want.file))
			gripper := got.Gripper
			if got.Tip != want.tip || len(got.Joints) != want.joints || !slices.Equal(gripper.Closed, want.closed) || !slices.Equal(gripper.Open, want.open) ||
				gripper.Limits["max_squeeze_m"]+gripper.Limits["max_squeeze_rad"] != want.squeeze {
				t.Errorf("got %+v, want %+v", got, want)
			}
			for _, name := range slices.Concat([]string{want.tip}, gripper.Joints, want.leftOut) {
				if !strings.Contains(notes, `"`+name+`"`) {
					t.Errorf("no word of %s in %q", name, notes)
				}
			}
			if strings.Contains(notes, "Left out") != (want.leftOut != nil) {
				t.Error(notes)
			}
		})
	}
}

func TestALeggedRobotIsABodyUnlessATipIsNamed(t *testing.T) {
	for file, joints := range map[string]int{"bolt": 6, "go2": 12, "g1_29dof_rev_1_0": 29, "anymal-kinova": 18} {
		if got, notes := start(t, find(t, file)); got.Kind != "body" || len(got.Joints) != joints || !strings.Contains(notes, "a body") {
			t.Errorf("%s: %+v\n%s", file, got, notes)
		}
	}
	if got, notes := start(t, find(t, "bolt"), "--tip", "FL_FOOT"); got.Kind != "" || len(got.Joints) != 3 || !strings.Contains(notes, "FR_KFE") {
		t.Errorf("%+v\n%s", got, notes)
	}
}

func TestAFileWithoutATipIsGuessedAsBeforeUnlessThatWasAFinger(t *testing.T) {
	for file, tip := range map[string]string{
		"panda": "panda_hand_tcp", "bolt": "FR_FOOT", "baxter": "left_gripper", "z1": "gripperStator", "many_jointed_hand": "arm_tool",
	} {
		summary, problem, _ := run(t, "check", write(t, "robot.toml", "[[arm]]\ndriver = 'sim'\nurdf = '"+find(t, file)+"'\n[arm.gripper]"))
		if !strings.Contains(summary, `tool "`+tip+`"`) {
			t.Errorf("%s: %s%s", file, summary, problem)
		}
	}
}

func TestCommentsThatROSAcceptsLoadAndKeepTheirLines(t *testing.T) {
	text := string(rig.Must(os.ReadFile(find(t, "fixed_jaw")))(t))
	text = strings.Replace(text, "\n", "<!------><!-- a -- b\n<link name='no'/> ---><gazebo><![CDATA[<!--]]></gazebo>\n", 1) + "<!-- end -->"
	if got, _ := start(t, write(t, "arm.urdf", text)); len(got.Joints)+len(got.Gripper.Joints) != 4 {
		t.Errorf("%+v", got)
	}
	if _, problem, _ := run(t, "init", "--urdf", write(t, "arm.urdf", strings.Replace(text, "revolute", "ball", 1))); !strings.Contains(problem, "line 5:") {
		t.Error(problem)
	}
}
