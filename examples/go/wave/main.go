// Wave swings an arm's first joint for three seconds. Start `awp-edge run`, then:
//
//	go run ./examples/go/wave
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/client"
)

func main() {
	if err := wave(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func wave(ctx context.Context) error {
	session, err := client.Connect(ctx, client.Options{})
	if err != nil {
		return err
	}
	defer session.Close()
	arm, err := session.Arm(ctx, "")
	if err != nil {
		return err
	}
	var state client.JointState
	if err := arm.Read(ctx, &state); err != nil {
		return err
	}
	centre, startNS, target := state.Position[0], state.MonoTimeNS, slices.Clone(state.Position)

	servo, err := arm.ServoWith(ctx, client.ServoOptions{Mode: client.Track})
	if err != nil {
		return err
	}
	for seconds := 0.0; seconds < 3; seconds = float64(state.MonoTimeNS-startNS) / 1e9 {
		target[0] = centre + 0.2*math.Sin(2*math.Pi*seconds/3)
		if err := servo.Send(target); err != nil {
			return err
		}
		if err := arm.Read(ctx, &state); err != nil { // paces the loop: one state per servo tick
			return err
		}
	}
	fmt.Printf("sent %d setpoints over %s\n", servo.Seq(), servo.Binding())
	return session.Stop(ctx)
}
