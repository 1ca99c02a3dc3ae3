// Package panda simulates a Franka Panda in MuJoCo, as the controller of a link. It stands on a table
// whose top is z = 0, with a cube of 4 cm and 100 g. The model is built from the URDF that awp-edge is given.
package panda

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/controller"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const (
	// RateHz is the rate of the servo and of the physics.
	RateHz = 500
	// FingerNPerM is the stiffness of each finger.
	FingerNPerM = 1000
)

// Sample is MuJoCo's own record after a command.
type Sample struct {
	// Tool is the point between the fingertips, and Cube the cube's centre.
	Tool, Cube [3]float64
	// OnCubeN and OnTableN sum the normal forces of the robot's contacts.
	OnCubeN, OnTableN float64
}

// Panda runs until the test ends.
type Panda struct {
	link, wrist, urdf string

	mu      sync.Mutex
	samples []Sample
}

// Start returns once the model is built. The hand is open and points down, above the cube.
func Start(t testing.TB) *Panda {
	p := &Panda{link: controller.NewLinkName(t), wrist: controller.NewLinkName(t)}
	script := filepath.Join(testenv.Root(), "test/internal/panda/testdata/simulate.py")
	rig.Must(os.ReadFile(script))(t) // for go test's cache
	cmd := exec.Command(testenv.Python(t, "python"), script, p.link, p.wrist, fmt.Sprint(RateHz))
	output, input, err := os.Pipe()
	rig.Check(t, err)
	t.Cleanup(func() { _ = output.Close() })
	cmd.Stdout = input
	rig.Spawn(t, cmd)
	rig.Check(t, input.Close())
	lines := json.NewDecoder(output)
	rig.Check(t, lines.Decode(&p.urdf))
	go p.record(lines)
	return p
}

func (p *Panda) record(lines *json.Decoder) {
	for {
		var sample Sample
		if lines.Decode(&sample) != nil {
			return
		}
		p.mu.Lock()
		p.samples = append(p.samples, sample)
		p.mu.Unlock()
	}
}

// Config is the arm's configuration, in which settings continue the [[arm]] table.
func (p *Panda) Config(settings string) string {
	return fmt.Sprintf("[[arm]]\ndriver = \"link\"\nurdf = %q\ntip = \"panda_hand_tcp\"\n%s\n[arm.options]\nname = %q\nrate_hz = %d\ntimeout_ms = 60000\n",
		p.urdf, settings, p.link, RateHz)
}

// Wrist is the table of the sensor "wrist": the force and the torque of the arm on the hand, in the hand's frame.
func (p *Panda) Wrist() string {
	return fmt.Sprintf("[[sensor]]\nid = \"wrist\"\ndriver = \"link\"\ndtype = \"float64\"\nshape = [6]\nrate_hz = %d\noptions.name = %q\n", RateHz, p.wrist)
}

// Take returns the samples since the last call.
func (p *Panda) Take() []Sample {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.samples
	p.samples = nil
	return taken
}
