// Package netns runs tests in network namespaces of their own, which vanish with their processes.
package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

const variable = "AWP_EDGE_ISOLATED_TEST"

// Isolate runs the test again in a process whose only interface is loopback, and reports true there.
// In the first process it reports false once that run has ended, and the test then returns.
func Isolate(t *testing.T) bool {
	t.Helper()
	if os.Getenv(variable) == t.Name() {
		run(t, nil, "ip link set lo up")
		return true
	}
	testenv.Tool(t, "ip")
	levels := strings.Split(regexp.QuoteMeta(t.Name()), "/")
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+strings.Join(levels, "$/^")+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.Name(), rig.BinaryVariable+"="+rig.Binary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	_, exited := errors.AsType[*exec.ExitError](err)
	switch text := string(output); {
	case err != nil && !exited:
		testenv.Skip(t, "no network namespace can be made: %v", err)
	case strings.Contains(text, "--- SKIP: "+t.Name()):
		t.Skip(text)
	case err != nil || !strings.Contains(text, "--- PASS: "+t.Name()):
		t.Fatalf("in its namespace: %v\n%s", err, text)
	}
	t.Logf("in its namespace:\n%s", output)
	return false
}

// The addresses at the ends of a Link.
const (
	Near = "192.0.2.1"
	Far  = "192.0.2.2"
)

// Link joins an isolated test's namespace to a second one.
type Link struct {
	// Enter goes before a command line to run it, as the same process, in the far namespace.
	Enter []string
	t     *testing.T
}

// NewLink makes the far namespace. Isolate must have reported true.
func NewLink(t *testing.T) *Link {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Fatal("a link is made only inside Isolate")
	}
	holder := exec.Command("cat") // ends when this process does
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input := rig.Must(holder.StdinPipe())(t)
	pid := strconv.Itoa(rig.Spawn(t, holder).PID)
	t.Cleanup(func() { _ = input.Close() })
	l := &Link{Enter: []string{testenv.Tool(t, "nsenter"), "--net", "--target", pid}, t: t}
	run(t, nil, "ip link add wire type veth peer name wire netns "+pid)
	run(t, nil, "ip address add "+Near+"/24 dev wire")
	run(t, l.Enter, "ip address add "+Far+"/24 dev wire")
	// Without offloading, what is lost or queued is one packet, as on a real link.
	l.onBothSides("ip link set lo up", "ip link set wire gso_max_segs 1 up")
	return l
}

// Lose drops a share of the packets in each direction, at random.
func (l *Link) Lose(percent int) {
	l.t.Helper()
	l.onBothSides("nft add table ip loss", "nft add chain ip loss input { type filter hook input priority 0 ; }",
		fmt.Sprintf("nft add rule ip loss input iifname wire numgen random mod 100 < %d counter drop", percent))
}

// Lost counts the packets that Lose has dropped on their way here.
func (l *Link) Lost() int {
	l.t.Helper()
	counter := regexp.MustCompile(`counter packets (\d+)`).FindStringSubmatch(run(l.t, nil, "nft list table ip loss"))
	return rig.Must(strconv.Atoi(counter[1]))(l.t)
}

// Narrow limits each direction to a rate, behind a queue of 50 ms.
func (l *Link) Narrow(bitsPerSecond int) {
	l.t.Helper()
	l.onBothSides(fmt.Sprintf("tc qdisc add dev wire root tbf rate %dbit burst 16kb latency 50ms", bitsPerSecond))
}

func (l *Link) onBothSides(commands ...string) {
	l.t.Helper()
	for _, command := range commands {
		run(l.t, nil, command)
		run(l.t, l.Enter, command)
	}
}

func run(t *testing.T, enter []string, command string) string {
	t.Helper()
	words := strings.Fields(command)
	words[0] = testenv.Tool(t, words[0])
	words = append(enter[:len(enter):len(enter)], words...)
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}
