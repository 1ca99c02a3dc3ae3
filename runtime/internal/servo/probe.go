package servo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/loopprobe"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
)

// playProbe stands in for a gateway, for `awp-edge bench loop`.
func playProbe(drivers hal.Drivers) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var request loopprobe.Request
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	robot, err := config.Builtin(drivers)
	if err != nil {
		return err
	}
	path, err := os.MkdirTemp("", "awp")
	if err != nil {
		return err
	}
	defer os.RemoveAll(path)
	dir, arm := statedir.Dir(path), robot.Arms[0]
	if err := errors.Join(os.Mkdir(dir.Agent(), 0o700), os.Mkdir(dir.Operator(), 0o700)); err != nil {
		return err
	}
	arm.Device.StateDir = dir.Operator()
	s, err := Start(ctx, Options{
		Arm: arm, Driver: drivers.Arms[arm.Driver], Dir: dir, Log: zerolog.Nop(), HangAfter: 5 * time.Second,
		Realtime: config.Realtime{ServoPriority: request.Priority, EarlyWake: time.Duration(request.EarlyWakeNS)},
	})
	if err != nil {
		return err
	}
	var result loopprobe.Result
	for _, refusal := range s.Stats().Refused {
		result.Refused = append(result.Refused, refusal.String())
	}
	result.LatenessNS, err = s.sway(ctx, request.Ticks)
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// sway streams to the first joint, and gathers the lateness of each tick from the first setpoint on.
func (s *Servo) sway(ctx context.Context, ticks int) (latenessNS []int64, err error) {
	const epoch, patience = 1, int64(10 * time.Second)
	arm, originNS := &s.options.Arm, rt.Now()
	s.Renew(originNS + patience)
	if err := s.Order(&motion.Order{Kind: motion.Stream, Epoch: epoch, ClockOriginNS: originNS, WatchdogNS: patience}); err != nil {
		return nil, err
	}
	setpoint := motion.Setpoint{Values: slices.Clone(config.Part(&arm.Groups[0], arm.Device.Rest))}
	streaming := false
	for len(latenessNS) < ticks && err == nil {
		time.Sleep(10 * time.Millisecond)
		err = ctx.Err()
		s.Renew(rt.Now() + patience)
		setpoint.Seq++
		setpoint.SessionNS = rt.Now() - originNS
		setpoint.Values[0] = arm.Device.Rest[0] + 0.1*math.Sin(2*float64(setpoint.SessionNS)/1e9)
		s.Put(epoch, &setpoint)
		s.Drain(func(report motion.Report) {
			if report.Event == motion.Ended {
				err = fmt.Errorf("the stream ended: %v", report.Cause)
			}
		})
		s.ReadAudit(func(record *shared.Record) {
			if record.Kind == shared.SetpointRecord {
				streaming = streaming || record.Verdict.Applied()
			} else if record.Group == 0 && streaming && len(latenessNS) < ticks {
				latenessNS = append(latenessNS, record.LatenessNS)
			}
		})
	}
	return latenessNS, err
}
