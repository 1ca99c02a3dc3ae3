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

// BenchmarkSubmitRoundTrip submits a stop to awp-edge and to the reference world in turn, with
// one client. Both keep their audit logs. Run it with -benchtime 200x.
func BenchmarkSubmitRoundTrip(b *testing.B) {
	const token, pause = "a-token-for-the-reference-world", 30 * time.Millisecond // the reference admits 20 a second
	reference := rig.Spawn(b, exec.Command(testenv.Python(b, "awp-sim"), "serve", "--port", "0", "--token", token, "--audit-dir", b.TempDir()))
	listening := regexp.MustCompile(`listening on (ws://\S+)\s`)
	rig.Eventually(b, "awp-sim to listen", func() bool { return listening.MatchString(reference.Output.String()) })
	instance := rig.Start(b, rig.Options{})
	sessions := []*client.Session{
		instance.Connect(client.Options{}),
		instance.Connect(client.Options{URL: listening.FindStringSubmatch(reference.Output.String())[1], Token: token}),
	}
	var took [2][]time.Duration
	for b.Loop() {
		for i, session := range sessions {
			time.Sleep(pause)
			start := time.Now()
			_, err := session.Submit(b.Context(), client.Request{Type: "stop"})
			took[i] = append(took[i], time.Since(start))
			rig.Check(b, err)
		}
	}
	median := func(samples []time.Duration) float64 {
		slices.Sort(samples)
		return float64(samples[len(samples)/2])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(took[0]), "awp-edge-p50-ns")
	b.ReportMetric(median(took[1]), "awp-sim-p50-ns")
	b.ReportMetric(median(took[1])/median(took[0]), "times-faster")
}
