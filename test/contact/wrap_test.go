package contact

import (
	"math"
	"testing"

	"github.com/awp-edge/awp-edge/test/internal/controller"
)

func TestAWrappedAngleIsReadInTheNearestTurn(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]float64{"upwards": 1, "downwards": -1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			roll := ideal("roll", 3*sign)
			roll.Wraps = true
			r, c := serve(t, "one_roll.urdf", "", roll)
			r.move(3.3 * sign)
			for _, s := range []stop{cancel, watchdog, eStop} {
				r.pass(0.1)
				from := c.Joint("roll").Position
				near(t, "the angle that the policy reads", r.state.Position[0], from, stillRad)
				c.Change("roll", (*controller.Joint).Mark)
				r.interrupt(s, []float64{from + 0.1*sign}, []float64{from + sign}, func() bool { return math.Abs(r.state.Applied[0]-from) > 0.02 })
				r.resume()
				stayed(t, "through the "+s.name, c.Joint("roll"), from+0.5*sign, 0.5+stillRad)
			}
			r.move(3 * sign)
			r.pass(0.1)
			near(t, "back across the wrap, the joint", c.Joint("roll").Position, 3*sign, stillRad)
		})
	}
}
