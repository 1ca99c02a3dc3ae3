package edge_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/runtime/edge"
)

// A program serves the built-in robot and is also its agent. Its main has called Init first.
func ExampleRun() {
	dir, err := os.MkdirTemp("", "awp")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	err = edge.Run(ctx, edge.Options{StateDir: dir, Listen: "127.0.0.1:0", Ready: func(world edge.Instance) {
		defer stop() // Run brings the robot to rest, and returns
		session, err := client.Connect(ctx, client.Options{URL: world.URL, StateDir: world.StateDir, Observer: true})
		if err != nil {
			fmt.Println(err)
			return
		}
		defer session.Close()
		for _, embodiment := range session.Manifest().Embodiments {
			fmt.Println(embodiment.ID)
		}
	}})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// arm_01
	// gripper_01
}

func ExampleCheckConfig() {
	dir, err := os.MkdirTemp("", "awp")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "robot.toml")
	err = os.WriteFile(file, []byte(`[[arm]]
driver = "sim"
urdf = "builtin"

[arm.limits]
max_velocity = 0.5 # the key ends in its unit: max_velocity_radps
`), 0o600)
	if err != nil {
		log.Fatal(err)
	}

	report, err := edge.CheckConfig(file, edge.Drivers())
	if err != nil {
		log.Fatal(err)
	}
	for _, mistake := range report.Mistakes {
		fmt.Printf("line %d: %s\n", mistake.Line, mistake.Key)
	}
	// Output: line 6: arm.limits.max_velocity
}
