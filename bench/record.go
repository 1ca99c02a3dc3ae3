package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/status"
)

func init() {
	register(suite{name: "record", duration: 30 * time.Second, open: func(ctx context.Context) (*plan, error) { return openRecord(ctx, false) }})
	register(suite{name: "record-long", duration: 10 * time.Second, open: func(ctx context.Context) (*plan, error) { return openRecord(ctx, true) }})
}

const recordedRobot = lagSafety + `
[audit]
frames = "summary"

[[camera]]
id = "left"
driver = "sim"
width = 640
height = 480

[[camera]]
id = "right"
driver = "sim"
width = 640
height = 480
`

// recordBench records two cameras and an arm, to which a policy answers every state.
type recordBench struct {
	plan
	world    *isolatedWorld
	session  *client.Session
	arm      *client.Arm
	panel    *sim.Panel
	dueNS    int64 // one of the servo's deadlines
	recorder *recorder
	totals   recorded
}

// openRecord plans one recording throughout, or short ones that take turns with none.
func openRecord(ctx context.Context, throughout bool) (_ *plan, err error) {
	b := &recordBench{}
	if b.world, err = startIsolatedWorld(recordedRobot + fmt.Sprintf(lagArmTable, "arm_01", 2.5, 15.0, 400.0)); err != nil {
		return nil, err
	}
	b.close = b.end
	if err := b.connect(ctx); err != nil {
		b.end()
		return nil, err
	}
	if b.notes = []string{""}; throughout {
		b.turns = []turn{b.recordOn(minRounds)}
		return &b.plan, nil
	}
	b.turns = []turn{b.underLoad("servo/load"), b.recordBriefly}
	b.targets = []target{{name: "servo/load/recording", baseline: "servo/load", percentile: 99, atMost: 1.2}}
	return &b.plan, nil
}

func (b *recordBench) connect(ctx context.Context) error {
	dir := b.world.dir
	document, err := status.Fetch(ctx, dir)
	if err != nil {
		return err
	}
	b.dueNS = document.Arms[0].DueNS
	token, err := dir.ReadToken(dir.AgentToken())
	if err != nil {
		return err
	}
	options := client.Options{URL: document.URL, Token: token, StateDir: string(dir), Binding: "shm", Log: new(zerolog.Nop())}
	if b.session, err = client.Connect(ctx, options); err != nil {
		return err
	}
	if b.arm, err = b.session.Arm(ctx, "arm_01"); err != nil {
		return err
	}
	b.panel, err = sim.OpenPanel(dir.Operator(), "arm_01")
	return err
}

func (b *recordBench) end() {
	if b.recorder != nil {
		_ = b.recorder.stop(&b.totals)
	}
	if b.panel != nil {
		_ = b.panel.Close()
	}
	if b.session != nil {
		_ = b.session.Close()
	}
	b.world.close()
}

func (b *recordBench) underLoad(name string) turn {
	return func(ctx context.Context, duration time.Duration, into *round) error {
		stop, err := startCPULoad()
		if err != nil {
			return err
		}
		defer stop()
		return b.stream(ctx, name, duration, into)
	}
}

func (b *recordBench) recordBriefly(ctx context.Context, duration time.Duration, into *round) (err error) {
	if b.recorder, err = startRecorder(b.world); err != nil {
		return err
	}
	if err := b.underLoad("servo/load/recording")(ctx, duration, into); err != nil {
		return err
	}
	return b.stopRecorder()
}

func (b *recordBench) stopRecorder() error {
	r := b.recorder
	b.recorder = nil
	err := r.stop(&b.totals)
	t := &b.totals
	b.notes[0] = fmt.Sprintf("In %.0f s the recorder wrote %.0f MB, with %d states and %d + %d pictures, and dropped %d messages.",
		t.Seconds, float64(t.Bytes)/1e6, t.Messages["/joints"], t.Messages["/left_jpeg"], t.Messages["/right_jpeg"], t.dropped())
	return err
}

// recordOn notes the memory after each round, and the audit log's growth after the last.
func (b *recordBench) recordOn(rounds int) turn {
	var before *status.Document
	var gatewayKiB, recorderKiB []int
	return func(ctx context.Context, duration time.Duration, into *round) (err error) {
		if before == nil {
			if b.recorder, err = startRecorder(b.world); err != nil {
				return err
			}
			if before, err = status.Fetch(ctx, b.world.dir); err != nil {
				return err
			}
		}
		if err := b.stream(ctx, "servo/recording", duration, into); err != nil {
			return err
		}
		gatewayKiB, recorderKiB = append(gatewayKiB, anonymousKiB(before.PID)), append(recorderKiB, anonymousKiB(b.recorder.Process.Pid))
		if len(gatewayKiB) < rounds {
			return nil
		}
		after, err := status.Fetch(ctx, b.world.dir)
		if err != nil {
			return err
		}
		hours := time.Duration(after.UptimeNS - before.UptimeNS).Hours()
		b.notes = append(b.notes,
			fmt.Sprintf("Meanwhile the servo made %d ticks and applied %d setpoints, and the cameras took %d + %d pictures.",
				after.Arms[0].Ticks-before.Arms[0].Ticks, after.Arms[0].SetpointsApplied-before.Arms[0].SetpointsApplied,
				after.Cameras[0].Captures-before.Cameras[0].Captures, after.Cameras[1].Captures-before.Cameras[1].Captures),
			fmt.Sprintf("Anonymous resident KiB after each round: gateway %v, recorder %v.", gatewayKiB, recorderKiB),
			fmt.Sprintf("The summary audit log grew by %.1f MB an hour; the target is 50.", float64(after.Audit.DiskBytes-before.Audit.DiskBytes)/1e6/hours))
		return b.stopRecorder()
	}
}

// stream answers each state with a setpoint, and records how late each tick began.
func (b *recordBench) stream(ctx context.Context, name string, duration time.Duration, into *round) error {
	var state client.JointState
	if err := b.arm.Read(ctx, &state); err != nil {
		return err
	}
	servo, err := b.arm.Servo(ctx)
	if err != nil {
		return err
	}
	lateness, cursor, lastNS := into.histogram(name), b.panel.Written(), int64(0)
	for began := time.Now(); time.Since(began) < duration; {
		if err := b.arm.Read(ctx, &state); err != nil {
			return err
		}
		state.Applied[0] = 0.5 * math.Sin(time.Since(began).Seconds())
		if err := servo.Send(state.Applied); err != nil {
			return err
		}
		writes, next := b.panel.Writes(cursor)
		if uint64(len(writes)) != next-cursor {
			return errors.New("the policy has fallen too far behind the servo")
		}
		for _, write := range writes {
			if lastNS != 0 {
				record(lateness, write.TimeNS-dueAfter(lastNS, b.dueNS))
			}
			lastNS = write.TimeNS
		}
		cursor = next
	}
	return b.session.Stop(ctx)
}
