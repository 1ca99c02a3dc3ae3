package client_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/runtime/edge"
	"github.com/awp-edge/awp-edge/wire"
)

// A policy answers each state with a setpoint, until the first joint has arrived.
func Example() {
	withWorld(wire.Streaming, func(ctx context.Context, options client.Options) error {
		session, err := client.Connect(ctx, options)
		if err != nil {
			return err
		}
		defer session.Close() // stops the arm
		arm, err := session.Arm(ctx, "")
		if err != nil {
			return err
		}
		var state client.JointState
		if err := arm.Read(ctx, &state); err != nil { // hardware takes no action from a policy that has not looked
			return err
		}
		target := append([]float64{0.1}, state.Position[1:]...)

		servo, err := arm.Servo(ctx)
		if err != nil {
			return err
		}
		for math.Abs(state.Position[0]-target[0]) > 0.001 {
			if err := servo.Send(target); err != nil {
				return err // says why the arm no longer follows
			}
			if err := arm.Read(ctx, &state); err != nil { // one state for each tick
				return err
			}
		}
		fmt.Printf("the first joint is at %.2f rad\n", state.Position[0])
		return nil
	})
	// Output: the first joint is at 0.10 rad
}

// In lockstep an action runs only while the policy advances time.
func ExampleSession_Tick() {
	withWorld(wire.Lockstep, func(ctx context.Context, options client.Options) error {
		options.Embodiments = []string{"gripper_01"}
		session, err := client.Connect(ctx, options)
		if err != nil {
			return err
		}
		defer session.Close()
		grip, err := session.Submit(ctx, client.Request{Type: "gripper_set", Params: map[string]any{"opening": 0.5}})
		if err != nil {
			return err
		}
		tick, err := session.Tick(ctx, 100) // two seconds
		if err != nil {
			return err
		}
		fmt.Println("at tick", tick, "the action is", grip.Status().State)
		return nil
	})
	// Output: at tick 100 the action is completed
}

// The watchdogs are long, so that a busy machine stops no example.
const exampleRobot = `
[[arm]]
driver = "sim"
urdf = "builtin"
gripper = { joints = ["finger"] }

[safety]
command_watchdog_ms = 10000
session_watchdog_ms = 10000
reconnect_window_ms = 10000
max_basis_age_ms = 10000
lease_ms = 10000
servo_hang_ms = 10000
`

// withWorld stands in for `awp-edge run`, beside which the zero Options would do. It needs edge.Init at the top of main.
func withWorld(mode wire.TimeModel, policy func(context.Context, client.Options) error) {
	dir, err := os.MkdirTemp("", "awp")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "robot.toml")
	if err := os.WriteFile(file, []byte(exampleRobot), 0o600); err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	err = edge.Run(ctx, edge.Options{ConfigFile: file, Mode: mode, StateDir: dir, Listen: "127.0.0.1:0", Ready: func(world edge.Instance) {
		defer stop()
		if err := policy(ctx, client.Options{URL: world.URL, StateDir: world.StateDir}); err != nil {
			fmt.Println(err)
		}
	}})
	if err != nil {
		fmt.Println(err)
	}
}
