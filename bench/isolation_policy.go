package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/rt"
)

const tardyRole = "isolation-policy"

// waitingRobot waits for a policy's answer in each tick.
var waitingRobot = strings.Replace(isolatedRobot, "[arm.limits]", fmt.Sprintf("answer_wait_us = %d\n[arm.limits]", answerWait.Microseconds()), 1)

// addTardyPolicy gives a turn to a world of its own, whose arm is streamed to by a policy that takes so long over each state.
func (b *isolationBench) addTardyPolicy(condition string, delay time.Duration) {
	b.expect(condition)
	b.turns = append(b.turns, func(ctx context.Context, duration time.Duration, into *round) error {
		world, err := startIsolatedWorld(waitingRobot)
		if err != nil {
			return err
		}
		defer world.close()
		policy, err := world.start(tardyRole, delay.String())
		if err != nil {
			return err
		}
		defer policy.end()
		probe, err := openStopProbe(ctx, world, tardyMover{policy})
		if err != nil {
			return err
		}
		defer probe.close()
		return probe.measure(condition, duration/2, into)
	})
}

// tardyMover moves the arm through playTardyPolicy.
type tardyMover struct{ *helperProcess }

func (m tardyMover) start(goal []float64) error { return json.NewEncoder(m.input).Encode(goal) }

func (m tardyMover) cancel() (sentNS int64, err error) {
	fmt.Fprintln(m.input) // a failure shows in the answer
	_, err = fmt.Fscanln(m.output, &sentNS)
	return sentNS, errors.Join(err, m.awaitEnd())
}

func (m tardyMover) awaitEnd() error {
	_, err := m.output.ReadString('\n')
	return err
}

// playTardyPolicy streams to each goal of its input, and prints a line when that has ended.
// An empty line cancels, and is answered with the time.
func playTardyPolicy(args []string) error {
	ctx := context.Background()
	delay, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	session, err := client.Connect(ctx, client.Options{Binding: "shm", Log: new(zerolog.Nop())})
	if err != nil {
		return err
	}
	defer session.Close()
	arm, err := session.Arm(ctx, "")
	if err != nil {
		return err
	}
	fmt.Println("running")
	var servo *client.Servo
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if len(lines.Bytes()) == 0 {
			fmt.Println(rt.Now())
			if err := servo.Cancel(ctx); err != nil {
				return err
			}
			continue
		}
		var goal []float64
		if err := json.Unmarshal(lines.Bytes(), &goal); err != nil {
			return err
		}
		if servo, err = arm.Servo(ctx); err != nil {
			return err
		}
		go func(servo *client.Servo) {
			for state := new(client.JointState); servo.Send(goal) == nil && arm.Read(ctx, state) == nil; {
				for session.Now() < state.MonoTimeNS+int64(delay) {
				}
			}
			_ = servo.Wait(ctx) // it was stopped, as it was meant to be
			fmt.Println("ended")
		}(servo)
	}
	return nil
}
