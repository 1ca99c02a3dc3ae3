package webrtc_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/bindings/webrtc"
	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/runtime/edge"
)

// A policy names the binding, and the client calls Dial for it. The example of package bindings drives a binding's two ends by hand.
func Example() {
	dir, err := os.MkdirTemp("", "awp")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	// This world stands in for `awp-edge run`.
	err = edge.Run(ctx, edge.Options{StateDir: dir, Listen: "127.0.0.1:0", Ready: func(world edge.Instance) {
		defer stop()
		if err := observe(ctx, world); err != nil {
			fmt.Println(err)
		}
	}})
	if err != nil {
		fmt.Println(err)
	}
	// Output: 7 joints over webrtc
}

func observe(ctx context.Context, world edge.Instance) error {
	session, err := client.Connect(ctx, client.Options{URL: world.URL, StateDir: world.StateDir, Observer: true, Binding: webrtc.Name})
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
	fmt.Println(len(state.Position), "joints over", arm.Joints.Binding())
	return nil
}
