package console_test

import (
	"flag"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

var screenshots = flag.String("screenshots", "", "save a picture of each layout in this directory")

// fits is true if nothing is too wide, and the e-stop is large and within reach from the bottom of the page.
const fits = `(() => {
	scrollTo(0, 1e6);
	const button = document.getElementById("estop"), box = button.getBoundingClientRect();
	const reachable = button.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
	scrollTo(0, 0);
	return reachable && box.width >= 150 && box.height >= 60 && document.documentElement.scrollWidth <= innerWidth;
})()`

func (c console) fitsEveryScreen(state string) {
	c.t.Helper()
	for _, screen := range []struct {
		name          string
		width, height int
	}{{"laptop", 1440, 800}, {"tablet", 900, 1100}, {"phone", 375, 812}} {
		c.Resize(screen.width, screen.height, 1)
		c.Await(fits)
		if *screenshots != "" {
			time.Sleep(time.Second)
			rig.Check(c.t, os.WriteFile(filepath.Join(*screenshots, state+"-"+screen.name+".png"), c.Screenshot(), 0o644))
		}
	}
}

func TestLayouts(t *testing.T) {
	robot := rig.Robot(t)
	if *screenshots != "" {
		robot = rig.Robot(t, "width = 640", "width = 640", "height = 480", "height = 480")
	}
	instance := rig.Start(t, rig.Options{Config: robot + patient + "[network]\nbindings = [\"shm\", \"webtransport\", \"ws\"]\n"})
	c := open(t, link(instance))
	c.says("#headline", "Not moving")
	policy := instance.Connect(client.Options{Name: "sway-policy", Task: "Sway every joint, and turn the wrist in steps", Subscribe: []string{"camera"}})
	sway(t, policy)
	if *screenshots != "" {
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
	c.fitsEveryScreen("stopped")

	instance.Signal(syscall.SIGSTOP)
	c.says("#headline", "No contact")
	c.fitsEveryScreen("lost")
}
