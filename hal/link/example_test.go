package link_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/link"
	"github.com/awp-edge/awp-edge/ringbuf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
)

// Both ends of a sensor's link. The outside one, which is usually awp_sensor.h or Python's link.Sensor, follows the layout in docs/link.md.
func ExampleSensorDriver() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	config := hal.SensorConfig{ID: fmt.Sprint("touch_", os.Getpid()), DType: "uint8", Shape: []int{3}, RateHz: 100}
	name := "/awp-edge." + config.ID
	sensor, err := link.SensorDriver{}.Open(config)
	check(err)
	defer func() { check(shm.Unlink(name)) }()
	defer sensor.Close()

	pool, err := shm.OpenNamed(name + ".pool")
	check(err)
	defer pool.Close()
	outside, err := ringbuf.NewSlotWriter(pool.Bytes())
	check(err)
	head := binary.LittleEndian.AppendUint64(nil, 1)                // count
	head = binary.LittleEndian.AppendUint64(head, uint64(rt.Now())) // captured_ns
	check(outside.Write(head, []byte{7, 8, 9}))

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	buffer := make([]byte, config.Bytes())
	sample, err := sensor.Read(ctx, buffer)
	check(err)
	fmt.Printf("%d\n", buffer[:sample.Bytes])
	// Output: [7 8 9]
}
