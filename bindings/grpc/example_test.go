package grpc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/bindings/grpc"
	"github.com/awp-edge/awp-edge/runtime/edge"
	"github.com/awp-edge/awp-edge/wire"
)

// An agent fetches the manifest over gRPC by hand. Package client does the same when its URL begins with grpc://.
func ExampleDialControl() {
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
		if err := listEmbodiments(ctx, world); err != nil {
			fmt.Println(err)
		}
	}})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// arm_01
	// gripper_01
}

func listEmbodiments(ctx context.Context, world edge.Instance) error {
	token, err := os.ReadFile(filepath.Join(world.StateDir, "agent", "token"))
	if err != nil {
		return err
	}
	control, err := grpc.DialControl(ctx, strings.Replace(world.URL, "ws", "grpc", 1), strings.TrimSpace(string(token)), nil)
	if err != nil {
		return err
	}
	defer control.Close()

	err = control.Send([]byte(`{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocol_versions": ["0.1"],
		"agent": {"name": "example", "version": "1", "vendor": "example"}, "consumes_modalities": ["proprio/json"]}}`))
	if err != nil {
		return err
	}
	var answer struct{ Result *wire.Manifest }
	for answer.Result == nil { // a ping may come first
		message, err := control.Receive()
		if err != nil {
			return err
		}
		if err := json.Unmarshal(message, &answer); err != nil {
			return err
		}
	}
	for _, embodiment := range answer.Result.Embodiments {
		fmt.Println(embodiment.ID)
	}
	return nil
}
