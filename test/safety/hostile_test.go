package safety

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var stops = flag.Int("stops", 15, "how many stops are timed under each attack")

const (
	secondArm = "[[arm]]\nid = \"arm_02\"\ndriver = \"sim\"\nurdf = \"builtin\"\ntip = \"tool\"\n" +
		"[arm.gripper]\nid = \"gripper_02\"\njoints = [\"finger\"]\n"
	// promptTicks is far more than a stop takes, and far less than any attack's backlog would.
	promptTicks = 10
)

// A loaded machine may stall any one stop, so most stops under each attack must be prompt.
// All must arrive, and the attack must outlast them.
func TestHostileAgentDelaysNeitherAStopNorTheServo(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(attacks)) {
		t.Run(name, func(t *testing.T) {
			robot := rig.Robot(t, "max_velocity_radps = 2.5", "max_velocity_radps = 0.05\nmax_action_rate_hz = 10000", "400.0", "40000.0")
			instance := rig.Start(t, rig.Options{Config: robot + secondArm + rig.Tolerant})
			arm, victim := instance.Panel("arm_01"), instance.Raw(wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01"})
			cmd := role.Command(hostileRole, name)
			cmd.Env = append(cmd.Env, instance.Command("").Env...)
			rig.Must(cmd.StdinPipe())(t)
			hostile := rig.Spawn(t, cmd)
			rig.Eventually(t, "the attack", func() bool { return hostile.Output.Has(underWay) || hostile.Exited() })

			times, ticks := make([]time.Duration, *stops), make([]int, *stops)
			for i := range *stops {
				times[i], ticks[i] = timeStop(t, victim, arm, fmt.Sprint(i))
			}
			if t.Logf("ticks to braking: %v", ticks); rig.Median(ticks) > promptTicks {
				t.Errorf("most stops took over %d ticks", promptTicks)
			}
			if hostile.Exited() || instance.Output.Has("lost the servo") {
				t.Fatal("the attack has ended, or the servo")
			}
			logTimes(t, "cancel to braking", times)
			logLateness(t, instance)
		})
	}
}

// timeStop also counts the ticks from when the cancel had left.
func timeStop(t *testing.T, victim *rig.Raw, arm *sim.Panel, id string) (took time.Duration, ticks int) {
	t.Helper()
	rig.Check(t, victim.Call(wire.MethodSubmit, wire.Submit{ActionID: id, Type: longMove.Type, Params: longMove.Params.(json.RawMessage)}, nil))
	rig.AwaitCruise(t, arm)
	time.Sleep(rand.N(2 * time.Millisecond))
	ctx, cancel := rig.Context(t), fmt.Appendf(nil, `{"jsonrpc":"2.0","id":"stop","method":"action.cancel","params":{"action_id":%q}}`, id)
	cursor, sentNS := arm.Written(), rt.Now()
	rig.Check(t, victim.Write(ctx, websocket.MessageText, cancel))
	leftNS := rt.Now()
	braking := rig.AwaitWrite(t, arm, cursor, "braking", func(w sim.Write) bool { return !cruises(w) })
	ticks = rig.TicksBetween(arm, cursor, leftNS, braking)
	var status wire.ActionStatus
	rig.Eventually(t, "the move to end", func() bool {
		rig.Check(t, victim.Call(wire.MethodActionStatus, wire.ActionRef{ActionID: id}, &status))
		return status.State.Terminal()
	})
	if status.State != wire.Cancelled {
		t.Fatalf("the move ended as %+v", status)
	}
	return time.Duration(braking.ArrivedNS - sentNS), ticks
}

func logLateness(t *testing.T, instance *rig.Instance) {
	request := rig.Must(http.NewRequestWithContext(rig.Context(t), http.MethodGet, "http"+strings.TrimPrefix(instance.URL, "ws")+"/status", nil))(t)
	request.Header.Set("Authorization", "Bearer "+instance.Token())
	response := rig.Must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	var status struct {
		Arms [1]struct {
			Ticks    int
			Missed   int `json:"missed_ticks"`
			Lateness struct {
				P99 time.Duration `json:"p99_ns"`
				Max time.Duration `json:"max_ns"`
			}
		}
	}
	rig.Check(t, json.NewDecoder(response.Body).Decode(&status))
	t.Logf("servo: %+v", status.Arms[0])
}
