// Package pages builds programs from the manual's pages alone, outside the checkout.
package pages

import (
	"encoding/binary"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func page(name string) string { return filepath.Join(testenv.Root(), "docs", name) }

func TestAShmClientMovesTheArm(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t, "python")
	world := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + "require_basis = true\nmax_basis_age_ms = 500\n"})
	cmd := world.Command(python, "-I", "-", page("bindings/shm.md"))
	script := rig.Must(os.Open("testdata/shm_client.py"))(t)
	defer script.Close()
	cmd.Dir, cmd.Stdin = t.TempDir(), script
	rig.Check(t, rig.Spawn(t, cmd).Wait())
	if at := rig.AwaitRest(t, world.Panel("arm_01")).Position[0]; math.Abs(at-0.3) > 0.01 {
		t.Errorf("the first joint is at %v", at)
	}
	world.Connect(client.Options{Patience: -1})
}

// buildDriver saves the page's files in a new directory, and runs its commands there.
func buildDriver(t *testing.T) (dir string) {
	dir, text := t.TempDir(), rig.Must(os.ReadFile(page("drivers.md")))(t)
	for _, file := range regexp.MustCompile("(?s)\n`([a-z_.]+)`:\n\n```[a-z]+\n(.*?)```").FindAllSubmatch(text, -1) {
		rig.Check(t, os.WriteFile(filepath.Join(dir, string(file[1])), file[2], 0o600))
	}
	cmd := exec.Command("sh", "-ec", string(regexp.MustCompile("(?s)```sh\n(go mod init.*?)```").FindSubmatch(text)[1]))
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "AWP_EDGE_SOURCE="+testenv.Root(), "GOPROXY=off", "GOSUMDB=off")
	if output, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(`(?m)^ok\s+example.com/myarm`).Match(output) {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

func TestADriverInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	rig.Binary(t) // fetches the modules
	dir := buildDriver(t)
	config := filepath.Join(dir, "robot.toml")
	rig.Check(t, os.WriteFile(config, append(rig.Must(os.ReadFile(config))(t), rig.Tolerant+"max_basis_age_ms = 500\n"...), 0o600))

	world := rig.StartProgram(t, statedir.Dir(testenv.StateDir(t)), func(i *rig.Instance) *exec.Cmd {
		cmd := i.Command("./myarm", "-listen", "127.0.0.1:0")
		cmd.Dir = dir
		return cmd
	})
	world.Run("status")
	world.Run("estop", "--release")
	ctx, session := rig.Context(t), world.Connect(client.Options{})
	var state client.JointState
	rig.Check(t, rig.Must(session.Arm(ctx, ""))(t).Read(ctx, &state))
	rig.Check(t, session.Do(ctx, "move_joints", map[string]any{"q_rad": []float64{0.3, 0, 0, 0, 0, 0, 0}}))
	registers := rig.Must(os.ReadFile(filepath.Join(dir, "arm.registers")))(t)
	if at := math.Float64frombits(binary.LittleEndian.Uint64(registers)); math.Abs(at-0.3) > 1e-6 {
		t.Errorf("the device's first joint is at %v", at)
	}
	rig.Check(t, world.Stop())
}
