package console_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// screenshots names a directory for a picture of each layout. Unlike a flag, it reaches a test in a network namespace.
var screenshots = os.Getenv("AWP_EDGE_SCREENSHOTS")

// fits is true if nothing is too wide, the e-stop is large, and all that needs attention is in view from either end of the page.
const fits = `[1e6, 0].every((top) => {
	scrollTo(0, top);
	const inView = (element) => {
		const {left, right, top, bottom} = element.getBoundingClientRect();
		return [top + 3, bottom - 3].every((y) => element.contains(document.elementFromPoint((left + right) / 2, y)));
	};
	const urgent = "#estop, #headline, #alarm, #reason, #release :is(h2, button, .error), #approvals > :first-child :is(h2, button, .error)";
	const {width, height} = document.getElementById("estop").getBoundingClientRect();
	return [...document.querySelectorAll(urgent)].filter((e) => e.checkVisibility() && e.textContent).every(inView) &&
		width >= 150 && height >= 60 && document.documentElement.scrollWidth <= innerWidth;
})`

func (c console) fitsEveryScreen(state string) {
	c.t.Helper()
	for _, screen := range []struct {
		name          string
		width, height int
	}{{"laptop", 1440, 800}, {"tablet", 900, 1100}, {"sideways", 667, 375}, {"phone", 375, 667}} {
		c.Resize(screen.width, screen.height)
		c.Await(fits)
		c.photograph(state + "-" + screen.name)
	}
}

func (c console) photograph(name string) {
	if screenshots != "" {
		time.Sleep(time.Second)
		rig.Check(c.t, os.WriteFile(filepath.Join(screenshots, name+".png"), c.Screenshot(), 0o644))
	}
}

func TestLayouts(t *testing.T) {
	robot := rig.Robot(t)
	if screenshots != "" {
		robot = rig.Robot(t, "width = 640", "width = 640", "height = 480", "height = 480")
	}
	instance := rig.Start(t, rig.Options{Config: robot + patient + "[network]\nbindings = [\"shm\", \"webtransport\", \"ws\"]\n"})
	c := open(t, link(instance))
	c.says("#headline", "Not moving")
	policy := instance.Connect(client.Options{Name: "sway-policy", Task: "Sway every joint, and turn the wrist in steps", Subscribe: []string{"camera"}})
	sway(t, policy)
	if screenshots != "" {
		time.Sleep(12 * time.Second) // fills the plots
	}
	c.says("#headline", "Moving")
	c.fitsEveryScreen("moving")

	rig.Check(t, policy.Close())
	policy = instance.Connect(client.Options{Name: "tidy-up", Task: "Put the arm away for the night"})
	rig.Must(policy.Submit(rig.Context(t), client.Request{Type: "park"}))(t)
	c.says("#approvals", "Approve park on arm_01?")
	c.fitsEveryScreen("approval")

	instance.Run("estop")
	c.says("#headline", "Stopped")
	c.Eval(`scrollTo(0, 1e6)`, nil)
	c.Click("#release-ask")
	c.says("#release-confirm", "Release now")
	c.Await(fits)
	c.fitsEveryScreen("stopped")
	c.lacks("#release-confirm", "Release now") // it disarms by itself
	c.says("#release-ask", "Release…")

	instance.Signal(syscall.SIGSTOP)
	c.says("#headline", "No contact")
	c.Click("#estop")
	c.says("#alarm", "NOT confirmed")
	c.fitsEveryScreen("lost")
}
