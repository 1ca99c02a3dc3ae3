package motion_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/coal"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

const wall = "[[obstacle]]\nid = 'wall'\nbox_min_m = [-1, 0.35, 0]\nbox_max_m = [1, 0.4, 1.5]\n"

// swing turns the first joint of an arm under impedance until its stream ends, and returns the least gap as it stops.
func (p *published) swing(speed float64) float64 {
	p.order(motion.Order{Kind: motion.Stream, Control: motion.Impede})
	for range 5000 {
		p.offer(slices.Concat(p.reading.Position[:7], make([]float64, 28)))
		p.now += 1e6
		if p.Sense(&p.reading, nil, p.now); !p.Act(p.now, p.now+1e8).InCommand {
			break
		}
		p.reading.Velocity[0] = min(p.reading.Velocity[0]+0.01, speed)
		p.reading.Position[0] += 1e-3 * p.reading.Velocity[0]
	}
	least := math.Inf(1)
	for p.reading.Velocity[0] = 0; !p.AtRest(); {
		p.tick()
		_, metres := p.nearest(p.reading.Position)
		least = min(least, metres)
	}
	return least
}

func TestASpringThatSkimsAShelfStopsBeforeTheWall(t *testing.T) {
	const shelf = "[[obstacle]]\nbox_min_m = [0.3, -1, -1]\nbox_max_m = [1, 1, 0.24]\n"
	p := publish(t, strings.Replace(coal.Panda(t).Config(shelf+wall), "max_tool_speed_mps = 2", "max_tool_speed_mps = 10", 1))
	if metres := p.swing(1.5); metres <= 0 || metres > 0.01 {
		t.Errorf("it came within %v m", metres)
	}
}

func TestNewSpringsGetNoDeeper(t *testing.T) {
	p := publish(t, coal.Panda(t).Config(wall))
	for range 300 {
		p.swing(0.3)
	}
	if pair, metres := p.nearest(p.reading.Position); metres <= 0 || metres > 0.01 {
		t.Error(p.scene.Describe(pair, metres))
	}
}
