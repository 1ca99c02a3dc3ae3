// Package guides follows README.md and every page of docs/guides from top to bottom, as a reader does.
//
//   - A block of sh is run, and must succeed.
//   - A block of text is what the last command printed, with … for any part of a line.
//   - Any other block is saved in the file that the sentence before it ends in, which a later command must name.
//
// Notes before a block, such as <!-- test: moves the arm -->, say the rest: page_test.go lists them.
// testdata/bin has stand-ins for the few programs that need a real system.
package guides

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/internal/sts/ststest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/netns"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// scenes give a reader what the page takes for granted, and check what it leaves behind.
var scenes = map[string]func(r *reader, follow func()){
	"README": readme, "own-arm": ownArm, "so101": so101, "controller": controller,
	"teleoperate": teleoperate, "remote": remote, "service": service, "symptoms": symptoms,
}

func TestAReaderFollows(t *testing.T) {
	root := os.DirFS(testenv.Root())
	for _, page := range append([]string{"README.md"}, rig.Must(fs.Glob(root, "docs/guides/*.md"))(t)...) {
		name := strings.TrimSuffix(path.Base(page), ".md")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := rig.Must(parse(string(rig.Must(fs.ReadFile(root, page))(t))))(t)
			if len(steps) == 0 || !netns.Isolate(t) {
				return
			}
			r := newReader(t)
			if scene := scenes[name]; scene != nil {
				scene(r, func() { r.follow(steps) })
			} else {
				r.follow(steps)
			}
		})
	}
}

func readme(r *reader, follow func()) {
	t := r.t
	rig.Check(t, os.Symlink(filepath.Join(testenv.Root(), ".cache/venv"), filepath.Join(r.home, ".venv")))
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOROOT"} {
		r.env = append(r.env, name+"="+strings.TrimSpace(string(rig.Must(exec.Command("go", "env", name).Output())(t))))
	}
	r.env = append(r.env, "CHECKOUT="+testenv.Root())
	follow()
	r.sh("go/bin/awp-edge --version")
}

// vendorsURDF is Unitree's Z1, which has both meshes and plain shapes.
func (r *reader) vendorsURDF() {
	r.sh(`ln -s "$(python -c 'import site; print(site.getsitepackages()[0])')/cmeel.prefix/share/example-robot-data" .
		cp example-robot-data/robots/z1_description/urdf/z1.urdf robot.urdf`)
}

func (r *reader) expectEpisodes(file, want string) {
	if got := r.sh("python " + rig.Must(filepath.Abs("testdata/episodes.py"))(r.t) + " " + file); got != want {
		r.t.Errorf("%s has the episodes\n%swant\n%s", file, got, want)
	}
}

func ownArm(r *reader, follow func()) {
	r.vendorsURDF()
	r.own = []string{"awp_edge.shapes", "awp_edge.shapes --tolerance 0.03"} // in a fifth of the time
	follow()
	r.expectEpisodes("first.mcap", "swing the first joint: success; /camera_jpeg /joints changed\n")
}

func so101(r *reader, follow func()) {
	bus, calibration := ststest.StartSO101(r.t)
	r.env = append(r.env, "HF_LEROBOT_CALIBRATION="+filepath.Join(calibration, "../../.."))
	// The rate is one that the emulator keeps on a loaded machine, and no real camera is opened.
	r.own = []string{`"/dev/ttyACM0"`, fmt.Sprintf("%q\nrate_hz = 20", bus.Port), "/dev/ttyACM0", bus.Port,
		"my_follower", "follower", "/dev/video0", filepath.Join(r.home, "unplugged")}
	follow()
	for i := range ststest.SO101 {
		if bus.Servo(i).Holding() {
			r.t.Errorf("servo %d is not limp", i+1)
		}
	}
}

func controller(r *reader, follow func()) {
	testenv.Tool(r.t, "cc")
	r.own = []string{"timeout_ms = 50", "timeout_ms = 5000", "./controller\n", "./controller /awp-edge.arm_01 5000\n"}
	follow()
}

func teleoperate(r *reader, follow func()) {
	r.keys = "\nc" + strings.Repeat("r", 100) + "\n" + "\n" + strings.Repeat("a", 100) + "xq"
	follow()
	r.expectEpisodes("demos.mcap", "lift the cube: success; /camera_jpeg /joints /joints.gripper_01 changed\n"+
		"lift the cube: discard; /camera_jpeg /joints changed\n")
}

func remote(r *reader, follow func()) {
	testenv.Tool(r.t, "openssl")
	r.toOther = netns.NewLink(r.t).Enter
	r.sh("echo " + netns.Near + " robot.local > hosts; mount --bind hosts /etc/hosts")
	follow()
}

func service(r *reader, follow func()) {
	if os.Geteuid() != 0 || exec.Command(testenv.Tool(r.t, "setpriv"), "--reuid=nobody", "true").Run() != nil {
		testenv.Skip(r.t, "only root can start a process as another user")
	}
	testenv.Tool(r.t, "systemd-analyze")
	// What the page installs goes into layers that end with the test.
	r.sh(`mount -t tmpfs none /run
		for dir in /etc /usr/local/bin /var/lib; do
			mkdir -p /run/upper$dir /run/work$dir
			mount -t overlay none -o lowerdir=$dir,upperdir=/run/upper$dir,workdir=/run/work$dir $dir
		done
		mount -t tmpfs none /etc/systemd/system
		rm -rf /etc/awp-edge /var/lib/awp-edge`)
	r.vendorsURDF()
	r.sh("awp-edge init --urdf robot.urdf > robot.toml")
	r.save(filepath.Join(r.home, "robot.toml"), tolerant)
	r.env, r.stateDir = append(r.env, "USER=nobody"), fmt.Sprintf("/proc/%d/root/var/lib/awp-edge", r.mounts)
	follow()
	// The page ran as root, since the tests' Python may be closed to other users.
	r.sh(`member() { AWP_EDGE_STATE_DIR=/var/lib/awp-edge setpriv --reuid=nobody --regid="$(id -g nobody)" --init-groups /usr/local/bin/awp-edge "$@"; }
		member status
		member estop
		! member estop --release`)
}

func symptoms(r *reader, follow func()) {
	r.run(step{text: "awp-edge run", runsOn: "serving"})
	follow()
}
