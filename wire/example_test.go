package wire_test

import (
	"fmt"
	"log"

	"github.com/awp-edge/awp-edge/wire"
)

// The binary form of a frame is what the network bindings carry.
func ExampleAppendFrame() {
	data := wire.AppendFrame(nil, &wire.Frame{ChannelID: 3, Flags: wire.Keyframe, Seq: 42, MonoTimeNS: 1000, Payload: []byte("{}")})
	fmt.Printf("%s % x\n", data[:4], data[4:])

	var frame wire.Frame
	if err := wire.DecodeFrame(data, &frame); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("frame %d of channel %d: %s\n", frame.Seq, frame.ChannelID, frame.Payload)
	// Output:
	// AWPF 01 01 03 00 2a 00 00 00 00 00 00 00 e8 03 00 00 00 00 00 00 02 00 00 00 7b 7d
	// frame 42 of channel 3: {}
}

// A refusal keeps its code however it is wrapped.
func ExampleCodeOf() {
	err := fmt.Errorf("move_joints was refused: %w", wire.Errorf(wire.CodeStaleIntent, "the observation is 700 ms old"))
	if wire.CodeOf(err) == wire.CodeStaleIntent {
		fmt.Println("read a fresh frame, and submit again")
	}
	// Output: read a fresh frame, and submit again
}
