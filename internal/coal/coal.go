// Package coal has published robots for tests of collision checking, and Coal to judge their real meshes.
package coal

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
)

// Robot is a URDF with the shapes that awp_edge.shapes fitted to it.
type Robot struct {
	Name, URDF, Shapes string
	// Reach, in metres, sizes its surroundings. Settings continue its [[arm]] table, and Checks its [arm.collision].
	Reach            float64
	Settings, Checks string
}

func testdata(name string) string {
	return filepath.Join(testenv.Root(), "internal/coal/testdata", name)
}

// Published is the path of a file among the robots of example-robot-data.
func Published(t testing.TB, file string) string {
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(), ".cache/venv/lib/*/site-packages/cmeel.prefix/share/example-robot-data/robots", file))
	if len(paths) == 0 {
		testenv.Skip(t, "example-robot-data is missing: scripts/test installs it")
	}
	return paths[0]
}

// Panda has its SRDF.
func Panda(t testing.TB) Robot {
	return Robot{
		Name: "panda", URDF: Published(t, "panda_description/urdf/panda.urdf"), Shapes: testdata("panda.toml"), Reach: 0.85,
		Settings: "tip = 'panda_hand_tcp'\nrest = [0, 0, 0, -2.2, 0, 2.2, 0.785]\ngripper = {}",
		Checks:   fmt.Sprintf("srdf = %q", Published(t, "panda_description/srdf/panda.srdf")),
	}
}

// Robots are the Panda, the UR5 and the SO-101.
func Robots(t testing.TB) []Robot {
	return []Robot{Panda(t), {
		Name: "ur5", URDF: Published(t, "ur_description/urdf/ur5_robot.urdf"), Shapes: testdata("ur5.toml"), Reach: 0.85,
		Settings: "tip = 'tool0'\nrest = [0, -1.9, 1.6, -1.27, -1.57, 0]",
	}, {
		Name: "so101", URDF: Published(t, "so_arm_description/urdf/so101.urdf"), Shapes: testdata("so101.toml"), Reach: 0.55,
		Settings: "tip = 'gripper_frame_link'\nrest = [0, -0.5, 0, 0.5, 0]\ngripper = {}",
	}}
}

// Table is the obstacle that a robot stands on.
const Table = "[[obstacle]]\nid = 'table'\nplane_point_m = [0, 0, 0]\nplane_normal = [0, 0, 1]\n"

// Config simulates the robot, at brisk limits.
func (r Robot) Config(obstacles string) string {
	return fmt.Sprintf(`[[arm]]
driver = "sim"
urdf = %q
%s
[arm.limits]
max_velocity_radps = 2
max_acceleration_radps2 = 10
max_jerk_radps3 = 300
max_tool_speed_mps = 2
[arm.collision]
shapes = %q
%s
%s`, r.URDF, r.Settings, r.Shapes, r.Checks, obstacles)
}

// Clutter is the table, and a ring of boxes, spheres and cylinders within reach.
func (r Robot) Clutter(count int) string {
	text := Table
	for i := range count - 1 {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + 0.5) / float64(count-1))
		x, y, z, size := 0.85*r.Reach*cos, 0.85*r.Reach*sin, r.Reach*(0.1+0.2*float64(i*3%5)), 0.05*r.Reach
		text += "[[obstacle]]\n" + [3]string{
			fmt.Sprintf("box_min_m = [%f, %f, %f]\nbox_max_m = [%f, %f, %f]\n", x-size, y-size, z-size, x+size, y+size, z+3*size),
			fmt.Sprintf("sphere_centre_m = [%f, %f, %f]\nradius_m = %f\n", x, y, z, size),
			fmt.Sprintf("cylinder_from_m = [%f, %f, %f]\ncylinder_to_m = [%f, %f, %f]\nradius_m = %f\n", x, y, z, x, y+size, z+4*size, size),
		}[i%3]
	}
	return text
}

// Scene is a configuration, which the judge reads for itself.
type Scene struct {
	Config string
	Joints []string
}

// Distances are the least between the real bodies in each pose, in metres, or 0 where they touch.
// They leave out the pairs that none of the poses sets 5 cm apart.
func (s Scene) Distances(t testing.TB, poses [][]float64) []float64 {
	return s.ask(t, "distance", poses)
}

// Contacts counts the poses in which the real bodies touch.
func (s Scene) Contacts(t testing.TB, poses [][]float64) (count int) {
	for _, touches := range s.ask(t, "contact", poses) {
		count += int(touches)
	}
	return count
}

func (s Scene) ask(t testing.TB, question string, poses [][]float64) []float64 {
	t.Helper()
	scene, _ := json.Marshal(s)
	var input []byte
	for _, pose := range poses {
		input, _ = binary.Append(input, binary.LittleEndian, pose)
	}
	var problems strings.Builder
	cmd := exec.Command(testenv.Python(t, "python"), testdata("judge.py"), question, string(scene))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &problems
	output, err := cmd.Output()
	answers := make([]float64, len(poses))
	if err == nil {
		_, err = binary.Decode(output, binary.LittleEndian, answers)
	}
	if err != nil {
		t.Fatalf("the judge: %v\n%s", err, &problems)
	}
	return answers
}
