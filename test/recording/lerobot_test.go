//go:build lerobot

package recording

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// This needs the environment that scripts/test-lerobot makes.
func TestLeRobotReadsARecordingAsThePluginSawIt(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	cmd := instance.Command(os.Getenv("LEROBOT_PYTHON"), rig.Must(filepath.Abs("testdata/dataset_check.py"))(t), rig.Binary(t))
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Env, "HF_HUB_OFFLINE=1", "HF_HOME="+t.TempDir())
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	rig.Check(t, err)
}
