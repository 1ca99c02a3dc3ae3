package servo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

const (
	// A loop has hung once it stands still through this many looks. Counting looks instead of
	// time means that a gateway which was frozen itself, or a paused machine, blames nobody.
	looksUntilHung = 10
	// closeWithin is how long a driver's Close may take.
	closeWithin = 5 * time.Second

	firstBackoff = 50 * time.Millisecond
	lastBackoff  = 5 * time.Second
	// steadyAfter is how long a servo must have run for the backoff to start afresh.
	steadyAfter = 2 * time.Second
)

// supervise keeps a servo running until ctx ends, and then sees the last one out.
func (s *Servo) supervise(ctx context.Context, c *child) error {
	backoff := firstBackoff
	for {
		started := time.Now()
		cause := s.watch(ctx, c)
		s.running.Store(nil)
		if ctx.Err() != nil && cause == nil {
			c.kill()
			return nil
		}
		// A signal to every process may reach the servo first, which is no failure.
		loss, err := s.bury(c, cmp.Or(cause, ErrToldToEnd))
		if ctx.Err() != nil {
			return errors.Join(cause, err)
		}
		if time.Since(started) > steadyAfter {
			backoff = firstBackoff
		}
		for c = nil; c == nil; backoff = min(2*backoff, lastBackoff) {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(backoff):
			}
			c = s.restart(ctx, loss)
		}
	}
}

func (s *Servo) hangAfter(c *child) time.Duration {
	patience := 200 * time.Millisecond
	if c.info.Priority == 0 {
		patience = 500 * time.Millisecond // it queues for a CPU like any other process
	}
	return max(cmp.Or(s.options.HangAfter, patience), 10*s.options.Arm.Period())
}

// watch returns when the servo has exited or hung, with nil if it left in good order.
// When ctx ends it asks the servo to leave.
func (s *Servo) watch(ctx context.Context, c *child) error {
	hangAfter := s.hangAfter(c)
	interval := hangAfter / looksUntilHung
	look := time.NewTimer(interval)
	defer look.Stop()
	leave, ticks, stillFor := ctx.Done(), s.link.Ticks.Load(), time.Duration(0)
	for {
		select {
		case <-leave:
			leave = nil
			_ = c.cmd.Process.Signal(syscall.SIGTERM)
		case <-c.reaped:
			if c.cmd.ProcessState.Success() {
				return nil
			}
			return fmt.Errorf("the servo died (%v)", c.cmd.ProcessState)
		case <-look.C:
			look.Reset(interval)
			if now := s.link.Ticks.Load(); now != ticks {
				ticks, stillFor = now, 0
			} else if stillFor += interval; stillFor >= hangAfter && (!s.link.Closing.Load() || stillFor >= closeWithin) {
				return fmt.Errorf("the servo hung for %v", stillFor)
			}
		}
	}
}

// bury tells the gateway of a loss at once. It touches the device only when the servo cannot.
func (s *Servo) bury(c *child, cause error) (loss string, err error) {
	_ = c.cmd.Process.Kill()
	loss = cause.Error()
	s.setLossText(loss)
	s.lost.Add(1)
	s.bell.ring()

	c.kill()
	s.ports.forgetChild()
	if err = s.makeSafe(); err != nil {
		loss = fmt.Sprintf("%s, and the arm could not be made safe: %v", loss, err)
		s.setLossText(loss)
	}
	s.madeSafe.Add(1)
	s.bell.ring()
	s.options.Log.Error().Err(cause).Msg("lost the servo; the e-stop is engaged")
	return loss, err
}

func (s *Servo) makeSafe() error {
	err := s.options.Driver.MakeSafe(s.options.Arm.Device)
	if err != nil {
		s.options.Log.Error().Err(err).Msg("could not make the arm safe")
	}
	return err
}

// restart returns nil if it fails.
func (s *Servo) restart(ctx context.Context, loss string) *child {
	c, err := s.launch(ctx, true)
	switch {
	case err == nil:
		s.options.Log.Info().Int("pid", c.info.PID).Msg("restarted the servo; release the e-stop to go on")
	case ctx.Err() == nil:
		s.setLossText(fmt.Sprintf("%s; it cannot restart: %v", loss, err))
		s.options.Log.Error().Err(err).Msg("could not restart the servo")
	}
	return c
}

func (s *Servo) setLossText(text string) { s.lossText.Store(&text) }
