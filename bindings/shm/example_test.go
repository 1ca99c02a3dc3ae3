package shm_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"net/url"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/runtime/edge"
	"github.com/awp-edge/awp-edge/wire"
)

// The client holds the session, and other code, which may be in another process, reads its frames from shared memory.
func ExampleDial() {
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
		if err := readState(ctx, world); err != nil {
			fmt.Println(err)
		}
	}})
	if err != nil {
		fmt.Println(err)
	}
	// Output: a state of 7 joints in 296 bytes
}

func readState(ctx context.Context, world edge.Instance) error {
	session, err := client.Connect(ctx, client.Options{URL: world.URL, StateDir: world.StateDir, Observer: true, Binding: "inline", Subscribe: []string{"joints"}})
	if err != nil {
		return err
	}
	defer session.Close()
	socket, token, err := session.SharedMemory()
	if err != nil {
		return err
	}

	endpoint := wire.StreamEndpoint{Binding: shm.Name, URL: (&url.URL{Scheme: "unix", Path: socket}).String()}
	conn, err := shm.Dial(ctx, endpoint, bindings.DialOptions{SessionToken: token})
	if err != nil {
		return err
	}
	defer conn.Close()
	joints, err := conn.Receiver(ctx, bindings.Channel{ID: session.Granted().Channels[0].ChannelID, Name: "joints", Class: wire.LatestWins})
	if err != nil {
		return err
	}
	var frame bindings.Received
	defer frame.Release()
	if err := joints.Receive(ctx, 0, &frame); err != nil {
		return err
	}
	fmt.Println("a state of", binary.LittleEndian.Uint32(frame.Payload), "joints in", len(frame.Payload), "bytes")
	return nil
}
