package demo

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/role"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	policyRole       = "demo-policy"
	progressInterval = 250 * time.Millisecond
	pingInterval     = 10 * time.Millisecond
	// overtime bounds all that the policy does beyond the duration asked for.
	overtime = time.Minute
)

// Play runs the demo's policy if this process was started as it. Main calls it first.
func Play() { role.Play(policyRole, playPolicy) }

// line is what the policy prints: progress, and at last its measurements.
type line struct {
	Progress *Progress
	Report   *Report
}

// policy uses nothing but the public client library.
type policy struct {
	duration time.Duration
	session  *client.Session
	arm      *client.Arm
	camera   *client.Camera
	servo    *client.Servo
	state    client.JointState
	image    client.Frame

	stalled                   atomic.Bool
	stateAge, imageAge        *hdrhistogram.Histogram
	pingsBefore, pingsStalled *hdrhistogram.Histogram
	progress                  Progress
	interruptions             int
	output                    *json.Encoder
}

func playPolicy(args []string) error {
	duration, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), duration+overtime)
	defer cancel()
	p := &policy{
		duration: duration, output: json.NewEncoder(os.Stdout),
		stateAge: newHistogram(), imageAge: newHistogram(), pingsBefore: newHistogram(), pingsStalled: newHistogram(),
	}
	if p.session, err = client.Connect(ctx, client.Options{Name: "demo policy", Binding: "shm"}); err != nil {
		return err
	}
	defer p.session.Close()
	if p.arm, err = p.session.Arm(ctx, ""); err != nil {
		return err
	}
	if p.camera, err = p.session.Camera(ctx, "camera"); err != nil {
		return err
	}
	return p.run(ctx)
}

func (p *policy) run(ctx context.Context) error {
	if err := errors.Join(p.camera.Read(ctx, &p.image), p.arm.Read(ctx, &p.state)); err != nil {
		return err
	}
	var pinger sync.WaitGroup
	pinging, stopPinging := context.WithCancel(ctx)
	pinger.Go(func() { p.ping(pinging) })
	err := p.swing(ctx)
	stopPinging()
	if err != nil {
		return err
	}
	stop, err := p.stop(ctx)
	if err != nil {
		return err
	}
	pinger.Wait()
	return p.output.Encode(line{Report: &Report{
		Binding: p.servo.Binding(), PolicyPID: os.Getpid(),
		States: p.progress.States, Images: p.progress.Images, Setpoints: p.progress.Setpoints,
		Interruptions: p.interruptions, Stop: stop,
		Results: []Result{
			summarise(StateToPolicy, p.stateAge), summarise(ImageToPolicy, p.imageAge),
			summarise(ControlBefore, p.pingsBefore), summarise(ControlStalled, p.pingsStalled),
		},
	}})
}

// swing answers every state with a setpoint. Half-way it stops reading the camera,
// and keeps the last image borrowed.
func (p *policy) swing(ctx context.Context) error {
	centre, target := slices.Clone(p.state.Position), slices.Clone(p.state.Position)
	startNS, reported := p.session.Now(), time.Duration(0)
	for elapsed := time.Duration(0); elapsed < p.duration; elapsed = time.Duration(p.state.MonoTimeNS - startNS) {
		offset := swingOffset(elapsed, p.duration)
		target[0], target[len(target)-1] = centre[0]+offset, centre[len(centre)-1]-offset
		if err := p.send(ctx, target); err != nil {
			return err
		}
		if p.stalled.Store(elapsed >= p.duration/2); !p.stalled.Load() {
			if got, err := p.camera.Poll(&p.image); err != nil {
				return err
			} else if got {
				record(p.imageAge, p.session.Now()-p.image.MonoTimeNS)
				p.progress.Images++
			}
		}
		if elapsed-reported >= progressInterval {
			reported = elapsed
			p.progress.Elapsed, p.progress.Stalled, p.progress.FirstJointRad = elapsed, p.stalled.Load(), p.state.Position[0]
			if err := p.output.Encode(line{Progress: &p.progress}); err != nil {
				return err
			}
		}
		if err := p.arm.Read(ctx, &p.state); err != nil {
			return err
		}
		record(p.stateAge, p.session.Now()-p.state.MonoTimeNS)
		p.progress.States++
	}
	return nil
}

// swingOffset fades in, and is at its fastest when the duration ends, so that the stop has work to do.
func swingOffset(elapsed, duration time.Duration) float64 {
	const peakRadps, fadeSeconds = 0.8, 0.5
	period := duration.Seconds() / math.Ceil(duration.Seconds()/4)
	fade := math.Sin(math.Pi / 2 * min(1, max(0, elapsed.Seconds())/fadeSeconds))
	return fade * fade * peakRadps * period / (2 * math.Pi) * math.Sin(2*math.Pi*elapsed.Seconds()/period)
}

// send starts the stream, and starts it again if the machine stalled for long enough to trip a watchdog.
func (p *policy) send(ctx context.Context, target []float64) (err error) {
	if p.servo == nil {
		p.servo, err = p.arm.ServoWith(ctx, client.ServoOptions{Mode: client.Track})
	}
	if err == nil {
		err = p.servo.Send(target)
	}
	var ended *client.ActionError
	if stalled := errors.As(err, &ended) || wire.CodeOf(err) == wire.CodeStaleIntent; stalled && p.interruptions < maxInterruptions {
		p.interruptions++
		if p.servo = nil; p.arm.Read(ctx, &p.state) == nil {
			return p.send(ctx, target)
		}
	}
	p.progress.Setpoints++
	return err
}

const maxInterruptions = 10

// stop times the stop by the states that the servo itself stamped.
func (p *policy) stop(ctx context.Context) (stop Stop, err error) {
	stop.FromRadps = math.Abs(p.state.Velocity[0])
	stopped := make(chan error, 1)
	askedNS := p.session.Now()
	go func() { stopped <- p.session.Stop(ctx) }()
	for stop.AtRestNS == 0 {
		if err := p.arm.Read(ctx, &p.state); err != nil {
			return stop, err
		}
		if since := p.state.MonoTimeNS - askedNS; since > 0 && !p.state.Active {
			if stop.BrakingNS == 0 {
				stop.BrakingNS = since
			}
			if !p.state.Moving {
				stop.AtRestNS = since
			}
		}
	}
	return stop, <-stopped
}

func (p *policy) ping(ctx context.Context) {
	for ctx.Err() == nil {
		into := p.pingsBefore
		if p.stalled.Load() {
			into = p.pingsStalled
		}
		if roundTrip, err := p.session.Ping(ctx); err == nil {
			record(into, int64(roundTrip))
		}
		time.Sleep(pingInterval)
	}
}
