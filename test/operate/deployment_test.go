package operate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

func TestALocalPolicyNeedsNoArgumentsUnderTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	openssl := exec.Command(testenv.Tool(t, "openssl"), strings.Fields(`req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365
		-subj /CN=robot.local -addext subjectAltName=DNS:robot.local -keyout robot.key -out robot.crt`)...)
	openssl.Dir = dir
	rig.Check(t, rig.Spawn(t, openssl).Wait())
	network := fmt.Sprintf("[network]\ncert_file = '%s/robot.crt'\nkey_file = '%[1]s/robot.key'\nclient_ca_file = '%[1]s/robot.crt'", dir)
	i := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + network})

	policy := rig.Spawn(t, i.Command(testenv.Python(t, "python"), "-c", `
import awp_edge
with awp_edge.connect() as robot:
    print(len(robot.arm().read(60).q_rad), "joints on", robot.binding)`))
	if policy.Wait() != nil || !policy.Output.Has("7 joints on shm") {
		t.Error("the Python policy did not connect on shm")
	}
	session := rig.Must(client.Connect(rig.Context(t), client.Options{StateDir: string(i.Dir), Patience: rig.Patience}))(t)
	if session.Binding() != "shm" {
		t.Errorf("the Go policy is on %s", session.Binding())
	}
	rig.Check(t, session.Close())

	for name, options := range map[string]client.Options{"a wrong token": {Token: "wrong"}, "the port, without a certificate": {URL: i.URL}} {
		options.StateDir = string(i.Dir)
		if session, err := client.Connect(rig.Context(t), options); err == nil {
			t.Errorf("%s opens a session (%v)", name, session.Close())
		}
	}
}

func TestAMemberOfTheAgentGroupReadsTheStatusAndReleasesNothing(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Skip(t, "only root can start a process as another user")
	}
	nobody := rig.NewUser(t)
	binary := nobody.Copy(t, rig.Binary(t))
	for group, member := range map[string]bool{"65534": true, "65533": false} {
		i := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + "[network]\nagent_group = '" + group + "'"})
		status := rig.Spawn(t, nobody.Command(binary, "status", "--state-dir", string(i.Dir)))
		if answered := status.Wait() == nil && status.Output.Has("arm_01"); answered != member {
			t.Errorf("with group %s, status says %s", group, &status.Output)
		}
		record := rig.Spawn(t, nobody.Command(binary, "record", nobody.Home+"/a.mcap", "--state-dir", string(i.Dir)))
		if record.Wait() == nil || !record.Output.Has("run this as that user, or with sudo") {
			t.Errorf("with group %s, record says %s", group, &record.Output)
		}
		i.Run("estop")
		if rig.Spawn(t, nobody.Command(binary, "estop", "--release", "--state-dir", string(i.Dir))).Wait() == nil {
			t.Errorf("with group %s, the e-stop was released", group)
		}
	}
}

func TestDoctorNamesAControlGroupWithoutARealTimeBudget(t *testing.T) {
	t.Parallel()
	group := fmt.Sprintf("/sys/fs/cgroup/cpu/awp-edge-test.%d.service", os.Getpid())
	if err := os.Mkdir(group, 0o755); err != nil {
		testenv.Skip(t, "cannot make a group under cgroup v1: %v", err)
	}
	t.Cleanup(func() { rig.Eventually(t, "the group to empty", func() bool { return os.Remove(group) == nil }) })
	inGroup := []string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group}
	if exec.Command("sh", append(inGroup[1:], testenv.Tool(t, "chrt"), "--fifo", "1", "true")...).Run() == nil {
		testenv.Skip(t, "this kernel does not budget real-time tasks by group")
	}
	i := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant, Under: inGroup})
	// Under cgroup v2 there is no budget to read.
	hidden := append(inGroup, testenv.Tool(t, "unshare"), "--mount", "sh", "-c", `mount -t tmpfs none /sys/fs/cgroup && exec "$@"`, "sh")
	budget := filepath.Base(group) + "/cpu.rt_runtime_us"
	for _, c := range []struct {
		under      []string
		check, fix string
	}{
		{inGroup, "real-time priority", budget},
		{hidden, "real-time priority", "RestrictRealtime"},
		{[]string{"env"}, "running instance", budget}, // from a login, about a service
	} {
		doctor := rig.Spawn(t, i.Command(c.under[0], append(c.under[1:], rig.Binary(t), "doctor")...))
		_ = doctor.Wait()
		_, rest, _ := strings.Cut(doctor.Output.String(), "problem  "+c.check)
		finding, rest, _ := strings.Cut(rest, "\n")
		fix, _, _ := strings.Cut(rest, "\n")
		if !strings.Contains(finding, "RT_GROUP_SCHED") || !strings.Contains(fix, "sched_rt_runtime_us=-1") || !strings.Contains(fix, c.fix) {
			t.Errorf("%s:%s\n%s", c.check, finding, fix)
		}
	}
}
