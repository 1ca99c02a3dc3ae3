// Package soak measures a long run: go test ./test/soak -bench . -timeout 1h
package soak

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var length = flag.Duration("soak", 30*time.Minute, "how long BenchmarkSoak runs")

const secondCamera = `
[[camera]]
id = "wrist"
driver = "sim"
width = 1920
height = 1080
`

// BenchmarkSoak streams at 1 kHz beside two 1080p cameras, with the audit log on and cyclictest running.
func BenchmarkSoak(b *testing.B) {
	config := strings.NewReplacer("width = 160", "width = 1920", "height = 120", "height = 1080").Replace(rig.Robot(b))
	instance := rig.Start(b, rig.Options{Config: config + secondCamera})
	session := instance.Connect(client.Options{Binding: "shm"})
	report := func() *status.Document { return rig.Must(status.Fetch(b.Context(), instance.Dir))(b) }
	before := report()

	ctx, cancel := context.WithTimeout(b.Context(), *length)
	defer cancel()
	var running sync.WaitGroup
	run := func(work func() error) {
		running.Go(func() {
			if err := work(); ctx.Err() == nil {
				b.Error(err)
				cancel()
			}
		})
	}
	var pictures [2]tally
	var states tally
	for name, count := range map[string]*tally{"camera": &pictures[0], "wrist": &pictures[1], "arm_state": &states} {
		run(func() error { return count.read(ctx, session, name) })
	}
	run(func() error { return wave(ctx, session) })
	cyclictest := startCyclictest(b, before.Arms[0].Priority)
	for ticker := time.Tick(*length / 6); ctx.Err() == nil; {
		select {
		case <-ticker:
		case <-ctx.Done():
		}
		b.Logf("private memory: gateway %d KiB, servo %d KiB", privateKiB(b, before.PID), privateKiB(b, before.Arms[0].PID))
	}
	running.Wait()

	after := report()
	if states.lost > 0 || after.Audit.LostRecords > 0 {
		b.Errorf("lost %d reliable frames and %d audit records", states.lost, after.Audit.LostRecords)
	}
	b.ReportMetric(0, "ns/op")
	for unit, value := range map[string]uint64{
		"ticks":                after.Arms[0].Ticks - before.Arms[0].Ticks,
		"missed-ticks":         after.Arms[0].MissedTicks - before.Arms[0].MissedTicks,
		"cyclictest-missed":    cyclictest(),
		"setpoints":            after.Arms[0].SetpointsApplied,
		"pictures":             pictures[0].frames + pictures[1].frames,
		"reliable-frames":      states.frames,
		"reliable-frames-lost": states.lost,
		"audit-records":        after.Audit.Records,
		"audit-records-lost":   after.Audit.LostRecords,
	} {
		b.ReportMetric(float64(value), unit)
	}
}

type tally struct{ frames, lost uint64 }

func (t *tally) read(ctx context.Context, session *client.Session, name string) error {
	channel, err := session.Channel(ctx, name)
	var frame client.Frame
	for err == nil {
		previous := frame.Seq
		if err = channel.Read(ctx, &frame); err == nil {
			// The move from inline to shm resynchronizes once, at the start.
			if t.frames++; t.frames > 2 || t.frames > 1 && frame.Flags&wire.Resync == 0 {
				t.lost += frame.Seq - previous - 1
			}
		}
	}
	return err
}

func wave(ctx context.Context, session *client.Session) error {
	arm, err := session.Arm(ctx, "")
	if err != nil {
		return err
	}
	var state client.JointState
	if err := arm.Read(ctx, &state); err != nil {
		return err
	}
	target, centre := slices.Clone(state.Position), state.Position[0]
	servo, err := arm.Servo(ctx)
	for err == nil {
		target[0] = centre + 0.5*math.Sin(float64(state.MonoTimeNS)/1e9)
		if err = servo.Send(target); err == nil {
			err = arm.Read(ctx, &state)
		}
	}
	return err
}

func privateKiB(b *testing.B, pid int) (kib int) {
	_, rest, _ := bytes.Cut(rig.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(b), []byte("RssAnon:"))
	rig.Must(fmt.Sscan(string(rest), &kib))(b)
	return kib
}

// startCyclictest returns what ends it and counts the whole periods by which it was late, as the servo does.
// A wake-up more than 100 ms late is left out, to cyclictest's credit.
func startCyclictest(b *testing.B, priority int) (missed func() uint64) {
	cmd := exec.Command(testenv.Tool(b, "cyclictest"), "--quiet", "--mlockall", "--default-system",
		"--priority", fmt.Sprint(priority), "--interval", "1000", "--histogram", "100000")
	var histogram strings.Builder
	cmd.Stdout = &histogram
	process := rig.Spawn(b, cmd)
	return func() (periods uint64) {
		rig.Check(b, process.Stop())
		for line := range strings.Lines(histogram.String()) {
			var microseconds, count float64 // as integers, the leading zeros would mean octal
			if _, err := fmt.Sscan(line, &microseconds, &count); err == nil {
				periods += uint64(microseconds/1000) * uint64(count)
			}
		}
		return periods
	}
}
