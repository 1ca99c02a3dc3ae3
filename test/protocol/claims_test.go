package protocol

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func check(t *testing.T, config string) string {
	file := filepath.Join(t.TempDir(), "robot.toml")
	rig.Check(t, os.WriteFile(file, []byte(config), 0o600))
	return string(rig.Must((&rig.Instance{}).Command(rig.Binary(t), "check", file).Output())(t))
}

func TestCheckPrintsTheClaimThatAFileSupports(t *testing.T) {
	t.Parallel()
	strict := rig.Robot(t, "[arm.limits]", "[arm.limits]\nreject_fast_setpoints = true") + "[safety]\nrequire_basis = true\n"
	for _, test := range []struct {
		config string
		lacks  []string
	}{
		{strict, nil},
		{rig.Robot(t), []string{"AWP-ROB-005", "AWP-CMD-006"}},
		{strict + "max_basis_age_ms = 501\n", []string{"AWP-ROB-005"}},
		{strict + "session_watchdog_ms = 60000\nreconnect_window_ms = 60000\n[network]\nbindings = [\"ws\"]\n", []string{"AWP-SAF-003", "AWP-ROB-006"}},
		{strict + "[network]\nbindings = [\"shm\", \"ws\"]\n[network.binding.shm]\nchannels = [\"joints\"]\n", []string{"AWP-ROB-006"}},
	} {
		said := check(t, test.config)
		right := strings.Contains(said, "self-assessed") && strings.Contains(said, "+ robotics (") == (test.lacks == nil)
		for _, id := range []string{"AWP-ROB-005", "AWP-CMD-006", "AWP-SAF-003", "AWP-ROB-006"} {
			right = right && strings.Contains(said, id) == strings.Contains(strings.Join(test.lacks, " "), id)
		}
		if !right {
			t.Errorf("want it to lack %v:\n%s", test.lacks, said)
		}
	}
}

func TestCheckLeavesASummaryLogOutOfTheClaim(t *testing.T) {
	t.Parallel()
	for frames, excepted := range map[string]bool{"each": false, "summary": true} {
		if said := check(t, rig.Robot(t)+"[audit]\nframes = \""+frames+"\"\n"); strings.Contains(said, "AWP-AUD-001") != excepted {
			t.Errorf("with frames = %q:\n%s", frames, said)
		}
	}
}

func TestPrismaticLimitsNameMetres(t *testing.T) {
	var manifest wire.Manifest
	rig.Check(t, start(t, wire.Streaming, "").Raw(arm).Call("world.manifest", struct{}{}, &manifest))
	limits := func(i int) map[string]any {
		return manifest.SafetyPolicy.Envelopes[i].Vendor[wire.VendorPrefix+"joint_limits"].(map[string]any)
	}
	for metres, radians := range map[string]string{
		"min_m": "min_rad", "max_m": "max_rad", "max_velocity_mps": "max_velocity_radps", "max_acceleration_mps2": "max_acceleration_radps2",
		"max_jerk_mps3": "max_jerk_radps3", "max_following_error_m": "max_following_error_rad",
	} {
		if finger := limits(1); finger[metres] == nil || !reflect.DeepEqual(finger[metres], finger[radians]) || limits(0)[metres] != nil {
			t.Errorf("%s: the finger has %v and the arm %v", metres, finger[metres], limits(0)[metres])
		}
	}
}
