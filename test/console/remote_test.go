package console_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/bindingtest"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/firefox"
	"github.com/awp-edge/awp-edge/test/internal/netns"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// farRobot starts the runtime in a network namespace other than the browser's.
func farRobot(t *testing.T, network, listen string) *rig.Instance {
	link := netns.NewLink(t)
	// A browser gathers no WebRTC candidate without a default route. The far end forwards nothing.
	rig.Check(t, exec.Command(testenv.Tool(t, "ip"), "route", "add", "default", "via", netns.Far).Run())
	return rig.Start(t, rig.Options{Config: rig.Robot(t) + patient + network, Under: link.Enter, Args: []string{"--listen", listen}})
}

func secureRobot(t *testing.T) (*rig.Instance, bindingtest.Identity) {
	identity := bindingtest.NewIdentity(t)
	return farRobot(t, fmt.Sprintf("[network]\ncert_file = %q\nkey_file = %q\n", identity.CertFile, identity.KeyFile), "0.0.0.0:8710"), identity
}

// policyOf connects to a URL, or with none as a policy on the robot's computer does under TLS.
func policyOf(t *testing.T, instance *rig.Instance, url string) func() *client.Session {
	t.Setenv("AWP_URL", "")
	return func() *client.Session {
		options := client.Options{StateDir: string(instance.Dir), URL: url, Token: instance.Token(), Patience: rig.Patience}
		session := rig.Must(client.Connect(rig.Context(t), options))(t)
		t.Cleanup(func() { _ = session.Close() })
		return session
	}
}

// operates watches over each binding, the first of which the page must choose by itself. Then it stops, releases and approves.
func (c console) operates(connect func() *client.Session, address string, bindings ...string) {
	c.t.Helper()
	policy := connect()
	ended := sway(c.t, policy)
	for i, binding := range bindings {
		if i > 0 {
			c.Navigate(strings.Replace(address, "#", "?binding="+binding+"#", 1))
		}
		c.says("#link", "live over "+binding)
		c.changes(firstJoint)
		c.changes(picture)
	}
	c.explains(`status.why[0].moving`)
	c.agrees(`status.world.sessions.length === 2`) // the pages before this one have closed theirs
	c.Click("#estop")
	endedBy(c.t, <-ended, wire.ReasonEStop)
	c.release()
	c.says("#headline", "Not moving")
	rig.Check(c.t, policy.Close())
	park := rig.Must(connect().Submit(rig.Context(c.t), client.Request{Type: "park"}))(c.t)
	c.says("#approvals", "Approve park")
	c.fitsEveryScreen(c.t.Name())
	c.Click(".approve")
	rig.Check(c.t, park.Wait(rig.Context(c.t)))
}

func TestOverTLSFromAnotherMachine(t *testing.T) {
	testenv.Tool(t, "chromium")
	if !netns.Isolate(t) {
		return
	}
	instance, identity := secureRobot(t)
	key := sha256.Sum256(identity.Certificate.Leaf.RawSubjectPublicKeyInfo)
	address := strings.Replace(link(instance), "localhost", "robot.test", 1)
	c := open(t, address, "--host-resolver-rules=MAP robot.test "+netns.Far+", MAP * ~NOTFOUND",
		"--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(key[:]))
	c.operates(policyOf(t, instance, ""), address, "webtransport", "webrtc", "ws")
}

func TestInFirefox(t *testing.T) {
	testenv.Tool(t, firefox.Program)
	if !netns.Isolate(t) {
		return
	}
	instance, _ := secureRobot(t)
	address := strings.Replace(link(instance), "localhost", netns.Far, 1)
	attend(t, firefox.Open(t, address)).operates(policyOf(t, instance, ""), address, "webtransport", "webrtc", "ws")
}

func TestThroughAForwardedPort(t *testing.T) {
	testenv.Tool(t, "chromium")
	if !netns.Isolate(t) {
		return
	}
	const robot, forwarded = "127.0.0.1:8710", "localhost:9000"
	instance := farRobot(t, "", robot)
	cut := forward(t, forwarded, instance.PID, robot)
	address := strings.Replace(link(instance), robot, forwarded, 1)
	c := open(t, address)
	c.operates(policyOf(t, instance, "ws://127.0.0.1:9000"), address, "") // inline, while it finds out that UDP does not pass
	c.says("#link", "live over ws")
	c.says(".session:last-child tbody", "ws")
	c.Await(`document.querySelector(".cover").hidden && !document.querySelector(".arm.stale")`)
	c.says(".fallback", "Not webtransport")

	cut()
	c.says("#headline", "No contact")
	c.Click("#estop")
	c.says("#alarm", "NOT confirmed")
	forward(t, forwarded, instance.PID, robot)
	c.says("#headline", "Not moving")
	c.says("#alarm", "is NOT engaged")
	c.Click("#estop")
	c.says("#headline", "Stopped")
	c.Await(`document.getElementById("alarm").hidden`)
}

// forward does what `ssh -L` does: it carries TCP from an address here to one in the network namespace of a process.
func forward(t *testing.T, from string, pid int, to string) (cut func()) {
	listener := rig.Must(net.Listen("tcp", from))(t)
	namespace := rig.Must(os.Open(fmt.Sprintf("/proc/%d/ns/net", pid)))(t)
	var carrying sync.WaitGroup
	carrying.Go(func() {
		defer namespace.Close()
		runtime.LockOSThread() // and never unlocked, so the thread ends with the goroutine
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			t.Error(err)
			return
		}
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			defer near.Close()
			if far, err := net.Dial("tcp", to); err == nil {
				go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
				go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
			}
		}
	})
	cut = func() { _ = listener.Close(); carrying.Wait() }
	t.Cleanup(cut)
	return cut
}
