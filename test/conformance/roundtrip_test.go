package conformance

import (
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
)

// BenchmarkSubmitRoundTrip moves the gripper of awp-edge and of the reference world in alternating
// rounds, with one client. The reference limits the rate of its arm, but not of its gripper. Both
// keep their audit logs. A ping shows what the client and the machine's wake-ups cost.
// Run it with -benchtime 10x.
func BenchmarkSubmitRoundTrip(b *testing.B) {
	const token, callsPerRound = "a-token-for-the-reference-world", 20
	reference := rig.Spawn(b, exec.Command(testenv.Python(b, "awp-sim"), "serve", "--port", "0", "--token", token,
		"--features", "gripper", "--audit-dir", b.TempDir()))
	listening := regexp.MustCompile(`listening on (ws://\S+)\s`)
	rig.Eventually(b, "awp-sim to listen", func() bool { return listening.MatchString(reference.Output.String()) })
	instance := rig.Start(b, rig.Options{Config: rig.Robot(b, "[arm.limits]", "[arm.limits]\nmax_action_rate_hz = 10000")})
	gripper := []string{"gripper_01"}
	ours := instance.Connect(client.Options{Embodiments: gripper})
	theirs := instance.Connect(client.Options{Embodiments: gripper, URL: listening.FindStringSubmatch(reference.Output.String())[1], Token: token})

	submit := func(session *client.Session, kind, field string) func() {
		request := client.Request{Type: kind, Params: map[string]float64{field: 0.05}}
		return func() { rig.Must(session.Submit(b.Context(), request))(b) }
	}
	calls := []func(){
		submit(ours, "gripper_set", "opening"),
		submit(theirs, "gripper_move", "width_m"),
		func() { rig.Must(ours.Ping(b.Context()))(b) },
	}
	for _, pause := range []time.Duration{150 * time.Microsecond, 20 * time.Millisecond} {
		b.Run("pause="+pause.String(), func(b *testing.B) {
			took := make([][]time.Duration, len(calls))
			for b.Loop() {
				for i, call := range calls {
					for range callsPerRound {
						time.Sleep(pause)
						start := time.Now()
						call()
						took[i] = append(took[i], time.Since(start))
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(took[0]), "awp-edge-p50-ns")
			b.ReportMetric(median(took[1]), "awp-sim-p50-ns")
			b.ReportMetric(median(took[2]), "ping-p50-ns")
			b.ReportMetric(median(took[1])/median(took[0]), "times-faster")
		})
	}
}

func median(samples []time.Duration) float64 {
	slices.Sort(samples)
	return float64(samples[len(samples)/2])
}
