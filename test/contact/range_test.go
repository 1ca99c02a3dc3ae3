package contact

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/controller"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestAStreamRunsFromAPoseThatSagsPastALimit(t *testing.T) {
	t.Parallel()
	const limit, sag = -2, 2 * math.Pi / 180
	for _, mode := range []string{"clamp", "reject"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			folded := heavy("joint2", limit-sag, sag)
			folded.Block(limit - sag) // it lies on its hard stop
			r, c := serve(t, "two_joints.urdf", fmt.Sprintf("[arm.limits]\non_violation = %q", mode), ideal("joint1", 0), folded)
			servo := r.servo()
			holdAndComeIn := func() {
				near(t, "the folded joint", r.state.Position[1], limit-sag, stillRad)
				// A policy asks for the pose that it reads, for longer than the watchdog would bear refusals.
				r.stream(servo, []float64{0, r.state.Position[1]}, r.after(1.5))
				r.stream(servo, []float64{0, limit + 0.2}, func() bool { return r.state.Position[1] > limit+0.2-sag-stillRad })
			}
			holdAndComeIn()
			cancel.cause(r)

			// With no hard stop, a stream that began inside folds it again.
			c.Change("joint2", (*controller.Joint).Free)
			servo = r.servo()
			r.stream(servo, []float64{0, limit}, func() bool { return r.state.Position[1] < limit-sag+stillRad })
			holdAndComeIn()
			near(t, "the lowest that the joint has been", c.Joint("joint2").Lowest, limit-sag, stillRad)
		})
	}
}

func TestSoftLimitsAndMimicJointsNarrowTheRange(t *testing.T) {
	t.Parallel()
	const lower, upper = -0.3, 0.5 // of joint2, in both files
	for _, urdf := range []string{"soft_limits.urdf", "narrow_mimic.urdf"} {
		t.Run(urdf, func(t *testing.T) {
			t.Parallel()
			r, c := serve(t, urdf, "", ideal("joint1", 0), ideal("joint2", 0))
			file := filepath.Join(t.TempDir(), "robot.toml")
			rig.Check(t, os.WriteFile(file, []byte(linkedArm(t, urdf)), 0o600))
			if listing := r.instance.Run("check", file); !regexp.MustCompile(`"joint2" +-0\.300 to +0\.500 rad`).MatchString(listing) {
				t.Errorf("check says:\n%s", listing)
			}

			servo := r.servo()
			r.stream(servo, []float64{0, 1}, r.after(1.5))
			cancel.cause(r)
			r.move(0, -1)
			r.pass(0.1)
			near(t, "the highest that a stream took joint2", c.Joint("joint2").Highest, upper, stillRad)
			near(t, "the lowest that a move took joint2", c.Joint("joint2").Lowest, lower, stillRad)
		})
	}
}
