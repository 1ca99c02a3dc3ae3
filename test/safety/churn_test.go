package safety

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var attaches = flag.Int("attaches", 1000, "how many times TestAttachesLeaveNothingBehind attaches")

const attachesPerSession = 10

// footprint is what a process holds.
type footprint struct{ Descriptors, SharedMappings, PrivateKiB int }

func footprintOf(t *testing.T, pid int) (f footprint) {
	read := func(name string) string {
		return string(rig.Must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)))(t))
	}
	f.Descriptors = len(rig.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))(t))
	f.SharedMappings = strings.Count(read("maps"), "memfd:")
	_, anonymous, _ := strings.Cut(read("status"), "RssAnon:")
	rig.Must(fmt.Sscan(anonymous, &f.PrivateKiB))(t)
	return f
}

// Each attachment gives the servo a reader and a writer to map, and the gateway a pool's reader and two copied channels.
func TestAttachesLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	processes := map[string]int{"gateway": instance.PID, "servo": rig.AwaitRest(t, instance.Panel("arm_01")).PID}
	churn(t, instance, attachesPerSession) // the camera's driver opens its files after the start
	idle := map[string]footprint{}
	for name, pid := range processes {
		idle[name] = footprintOf(t, pid)
	}
	// settle waits until no more is held than after the first agent.
	settle := func(name string) (now footprint) {
		defer func() { t.Logf("%s: %+v, and %+v at the start", name, now, idle[name]) }()
		rig.Eventually(t, "the "+name+" to let go", func() bool {
			now = footprintOf(t, processes[name])
			return now.Descriptors <= idle[name].Descriptors && now.SharedMappings <= idle[name].SharedMappings
		})
		return now
	}

	churn(t, instance, *attaches/2)
	halfway := map[string]footprint{"gateway": settle("gateway"), "servo": settle("servo")}
	churn(t, instance, *attaches/2)
	// This is what the collectors' timing may add, however many attaches there are.
	for name, slackKiB := range map[string]int{"gateway": 16 << 10, "servo": 2 << 10} {
		if grown := settle(name).PrivateKiB - halfway[name].PrivateKiB; grown > slackKiB {
			t.Errorf("the %s grew by %d KiB", name, grown)
		}
	}
}

func churn(t *testing.T, instance *rig.Instance, count int) {
	for range count / attachesPerSession {
		agent := instance.Raw(wire.SessionOpen{
			Mode: wire.Streaming, Embodiment: "arm_01", Subscribe: []wire.Subscription{{Channel: "camera"}, {Channel: "arm_state"}, {Channel: "joints"}},
		})
		for range attachesPerSession {
			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
			conn := rig.Must(shm.Dial(ctx, agent.Endpoint("shm"), bindings.DialOptions{SessionToken: agent.Ready.SessionToken}))(t)
			joints := rig.Must(conn.Receiver(ctx, bindings.Channel{ID: agent.ChannelID("joints")}))(t)
			rig.Check(t, joints.Receive(ctx, 0, new(bindings.Received)))
			rig.Check(t, conn.Close())
			cancel()
		}
		rig.Check(t, agent.Call(wire.MethodSessionClose, struct{}{}, nil))
		_ = agent.CloseNow()
	}
}
