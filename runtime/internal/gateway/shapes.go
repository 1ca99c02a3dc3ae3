package gateway

import (
	"net/http"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
)

// drawing is what the console needs to draw an arm's shapes in any pose. Its layout is private to the console.
type drawing struct {
	Groups []string
	Frames []drawnFrame
	Bodies []collision.Body
}

type drawnFrame struct {
	kinematics.Frame
	kinematics.Hinge
	AtZero kinematics.Pose
}

func (g *Gateway) serveShapes(w http.ResponseWriter, _ *http.Request) {
	drawings := []drawing{}
	for _, arm := range g.Robot.Arms {
		if arm.Collision == nil {
			continue
		}
		chain, _, err := arm.Kinematics()
		if err != nil {
			writeJSON(w, http.StatusInternalServerError, map[string]string{"error": err.Error()})
			return
		}
		d := drawing{Bodies: arm.Collision.Bodies}
		for _, group := range arm.Groups {
			d.Groups = append(d.Groups, group.ID)
		}
		for i, frame := range chain.Frames() {
			d.Frames = append(d.Frames, drawnFrame{frame, chain.Hinge(i), chain.LocalPose(i, make([]float64, len(arm.Device.Joints)))})
		}
		drawings = append(drawings, d)
	}
	writeJSON(w, http.StatusOK, drawings)
}

func (g *Gateway) warnOfUnguarded() {
	for _, arm := range g.Robot.Arms {
		for _, what := range arm.Unguarded {
			g.Log.Warn().Str("arm", arm.Device.ID).Msg("not checked for collisions: " + what)
		}
	}
}
