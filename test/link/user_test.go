package link

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestTheOptionUserLetsOneOtherUserRunTheDevices(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "only root can start a process as another user")
	}
	const service, engineer, stranger = 65534, 65533, 65532
	// Each process has a /var/lib of its own, in which the state directory is where the service has it.
	home := rig.NewUser(t)
	rig.Check(t, os.Chmod(home.Home, 0o711))
	binary, dir := home.Home+"/runtime", statedir.Dir(home.Home+"/awp-edge")
	rig.Check(t, os.Rename(home.Copy(t, rig.Binary(t)), binary))
	rig.Check(t, errors.Join(os.Mkdir(string(dir), 0o711), os.Chown(string(dir), service, service))) // as the unit has it made
	as := func(uid int, env string, args ...string) *rig.Process {
		script := fmt.Sprintf(`mount --bind "$0" /var/lib && exec setpriv --reuid %d --regid %[1]d --clear-groups "$@"`, uid)
		cmd := exec.Command(testenv.Tool(t, "unshare"), append([]string{"--mount", "sh", "-c", script, home.Home}, args...)...)
		cmd.Env = append(os.Environ(), "AWP_EDGE_STATE_DIR="+env)
		return rig.Spawn(t, cmd)
	}
	serve := func(arm, camera string) *rig.Process {
		config := linkedRobot(t, arm, camera)
		for _, name := range []string{arm, camera} {
			config = strings.Replace(config, `"`+name+`"`, fmt.Sprintf("%q\nuser = '%d'", name, engineer), 1)
		}
		rig.Check(t, os.WriteFile(home.Home+"/robot.toml", []byte(config), 0o644))
		instance := as(service, string(dir), binary, "run", "--listen", "127.0.0.1:0", home.Home+"/robot.toml")
		rig.Eventually(t, "the instance", func() bool {
			if instance.Exited() {
				t.Fatal("awp-edge exited")
			}
			_, err := dir.ReadInstance()
			return err == nil
		})
		return instance
	}
	awaitController := func() {
		rig.Eventually(t, "a release, which needs the controller", func() bool {
			return exec.Command(binary, "estop", "--release", "--state-dir", string(dir)).Run() == nil
		})
	}

	arm, camera := newName(t), newName(t)
	instance := serve(arm, camera)
	awaitOutput(t, as(stranger, "", compile(t, controllerSource), arm), "only the user of awp-edge may open it")
	awaitOutput(t, as(engineer, "/nowhere", compile(t, controllerSource), arm), "AWP_EDGE_STATE_DIR")
	as(engineer, "", compile(t, controllerSource), arm, "60000")
	as(engineer, "", compile(t, cameraSource), camera)
	awaitController()
	session := rig.Must(client.Connect(rig.Context(t), client.Options{StateDir: string(dir), Observer: true}))(t)
	rig.Check(t, rig.Must(session.Camera(rig.Context(t), "camera"))(t).Read(rig.Context(t), new(client.Frame)))
	rig.Check(t, session.Close())
	instance.Signal(syscall.SIGTERM)
	rig.Check(t, instance.Wait())

	early := newName(t)
	awaitOutput(t, as(engineer, string(dir), compile(t, controllerSource), early, "60000"), "awp-edge is not running")
	instance = serve(early, camera)
	awaitController()
	instance.Signal(syscall.SIGTERM)
	rig.Check(t, instance.Wait())

	// A third user's link is refused, although it is open to the service.
	planted := newName(t)
	awaitOutput(t, as(stranger, string(dir), compile(t, controllerSource), planted), "awp-edge is not running")
	rig.Check(t, os.WriteFile(home.Home+"/robot.toml", []byte(strings.Replace(readFile(t, home.Home+"/robot.toml"), early, planted, 1)), 0o644))
	awaitOutput(t, as(service, string(dir), binary, "run", "--listen", "127.0.0.1:0", home.Home+"/robot.toml"), "must be open to users 65534 and 65533 alone")
}
